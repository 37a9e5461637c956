#include "lab/guest/root.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "lab/qemu.h"

#define NINE_P_OPTIONS "trans=virtio,version=9p2000.L,msize=512000"
#define DEVICE_WAIT_NS (10 * NS_PER_SECOND)

static bool mount_at(const char *source, const char *target, const char *type, unsigned long flags,
                     const char *options, struct failure *failure)
{
    return (file_make_directories(target) && mount(source, target, type, flags, options) == 0) ||
           fail(failure, "the guest cannot mount %s on %s: %m", type ?: source, target);
}

bool root_mount_devices(struct failure *failure)
{
    return mount_at("devtmpfs", "/dev", "devtmpfs", 0, NULL, failure);
}

int root_await_device(const char *pattern, int flags)
{
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + DEVICE_WAIT_NS;
    for (;;) {
        glob_t matches;
        int device = glob(pattern, 0, NULL, &matches) == 0
                         ? open(matches.gl_pathv[0], flags | O_CLOEXEC)
                         : -1;
        globfree(&matches);
        if (device >= 0 || clock_ns(CLOCK_MONOTONIC) > deadline)
            return device;
        poll(NULL, 0, 2);
    }
}

/* The overlay is moved over the old root, since user namespaces are refused in a mere chroot. */
static bool enter_overlay(struct failure *failure)
{
    if (!mount_at(QEMU_HOST_TAG, "/host", "9p", MS_RDONLY, NINE_P_OPTIONS ",cache=loose",
                  failure) ||
        !mount_at("changes", "/changes", "tmpfs", 0, NULL, failure))
        return false;
    mkdir("/changes/upper", 0755);
    mkdir("/changes/work", 0755);
    if (!mount_at("overlay", "/overlay", "overlay", 0,
                  "lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work,redirect_dir=on",
                  failure))
        return false;
    return (chdir("/overlay") == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0 &&
            chroot(".") == 0) ||
           fail(failure, "the guest cannot enter its root: %m");
}

static bool mount_kernel_filesystems(struct failure *failure)
{
    static const struct {
        const char *type, *target, *options;
        bool optional; /* a kernel may be built without it */
    } mounts[] = {
        {"proc", "/proc", NULL, false},
        {"sysfs", "/sys", NULL, false},
        {"devtmpfs", "/dev", NULL, false},
        {"devpts", "/dev/pts", "mode=620,ptmxmode=666", false},
        {"tmpfs", "/dev/shm", NULL, false},
        {"tracefs", "/sys/kernel/tracing", NULL, true},
        {"debugfs", "/sys/kernel/debug", NULL, true},
        {"cgroup2", "/sys/fs/cgroup", NULL, true},
        {"bpf", "/sys/fs/bpf", NULL, true},
    };
    for (size_t i = 0; i < COUNT_OF(mounts); i++)
        if (!mount_at(mounts[i].type, mounts[i].target, mounts[i].type, 0, mounts[i].options,
                      failure) &&
            !mounts[i].optional)
            return false;
    return true;
}

static bool link_at(const char *target, const char *path, struct failure *failure)
{
    return symlink(target, path) == 0 || errno == EEXIST ||
           fail(failure, "the guest cannot make the link %s: %m", path);
}

static bool link_standard_streams(struct failure *failure)
{
    return link_at("/proc/self/fd", "/dev/fd", failure) && link_at("fd/0", "/dev/stdin", failure) &&
           link_at("fd/1", "/dev/stdout", failure) && link_at("fd/2", "/dev/stderr", failure);
}

/* Puts the modules and the configuration where tools look for those of the running kernel. */
static bool install_kernel(const struct message *request, struct arena *arena,
                           struct failure *failure)
{
    const char *modules = message_field(request, "modules", arena);
    const char *configuration = message_field(request, "configuration", arena);
    struct utsname system;
    uname(&system);
    /* A convenience only: /boot may be closed to the user. */
    if (configuration && file_make_directories("/boot"))
        link_at(configuration, arena_format(arena, "/boot/config-%s", system.release), failure);
    return !modules || mount_at(modules, arena_format(arena, "/lib/modules/%s", system.release),
                                NULL, MS_BIND, NULL, failure);
}

static bool install_sonde(const char *program, struct failure *failure)
{
    if (!file_make_directories(ROOT_PROGRAMS))
        return fail(failure, "the guest cannot make " ROOT_PROGRAMS ": %m");
    unlink(ROOT_PROGRAMS "/sonde"); /* the host may be a guest itself */
    return !program || link_at(program, ROOT_PROGRAMS "/sonde", failure);
}

bool root_enter(const struct message *request, struct arena *arena, struct failure *failure)
{
    return enter_overlay(failure) && install_kernel(request, arena, failure) &&
           mount_kernel_filesystems(failure) && link_standard_streams(failure) &&
           install_sonde(message_field(request, "program", arena), failure);
}

/* Shares have no cache, so whatever was written is on the host however the guest ends. */
bool root_share(const struct message *request, struct arena *arena, struct failure *failure)
{
    string_vector shares = message_fields(request, "share", arena);
    for (size_t i = 0; i < shares.count; i++)
        if (!mount_at(arena_format(arena, QEMU_SHARE_TAG, i), shares.items[i], "9p", 0,
                      NINE_P_OPTIONS, failure))
            return false;
    return true;
}
