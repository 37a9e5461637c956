#include "lab/guest/init.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "lab/guest/disk.h"
#include "lab/guest/job.h"
#include "lab/guest/root.h"
#include "lab/initramfs.h"
#include "lab/tool.h"

#define HOST_NAME "sonde-lab"

static bool load_module(const char *path, struct failure *failure)
{
    /* The disk in memory is made later, through configfs, which can give it any size. */
    const char *parameters = string_ends_with(path, "-null_blk") ? "nr_devices=0" : "";
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    /* ENODEV comes from one of several implementations, which needs another CPU. */
    if (syscall(SYS_finit_module, file, parameters, 0) != 0 && errno != ENODEV && errno != EEXIST)
        return fail(failure, "cannot load the module %s: %m", strchr(path, '-') + 1);
    unlink(path);
    return true;
}

static bool load_modules(struct failure *failure)
{
    glob_t modules;
    bool loaded = true;
    glob(INITRAMFS_MODULES "/*", 0, NULL, &modules);
    for (size_t i = 0; loaded && i < modules.gl_pathc; i++)
        loaded = load_module(modules.gl_pathv[i], failure);
    globfree(&modules);
    return loaded;
}

/* The port is the only one, but its device's number depends on the order of probing. */
static int open_port(struct failure *failure)
{
    int port = root_await_device("/dev/vport*p1", O_RDWR | O_NONBLOCK);
    if (port < 0)
        failure_set(failure, "the kernel has no driver for virtio's serial ports on PCI");
    return port;
}

static bool raise_loopback(struct failure *failure)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    AUTO_CLOSE int handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return (ioctl(handle, SIOCSIFFLAGS, &loopback) == 0 &&
            sethostname(HOST_NAME, strlen(HOST_NAME)) == 0) ||
           fail(failure, "cannot set up the loopback interface: %m");
}

static bool set_up(const struct message *request, struct failure *failure)
{
    struct arena arena = {0};
    bool ready = root_enter(request, &arena, failure) && raise_loopback(failure) &&
                 disk_set_up(request, &arena, failure) && root_share(request, &arena, failure);
    arena_free(&arena);
    return ready;
}

static void send_failure(struct channel *channel, const struct failure *failure)
{
    channel_send(channel, MESSAGE_FAILED, failure->message, strlen(failure->message));
}

static void take_message(struct channel *channel, struct job *job, const struct message *message)
{
    struct failure failure;
    if (message->kind != MESSAGE_SET_UP) {
        if (!job_take_message(job, message, &failure))
            send_failure(channel, &failure);
    } else if (set_up(message, &failure)) {
        channel_send(channel, MESSAGE_READY, NULL, 0);
    } else {
        send_failure(channel, &failure);
    }
}

static void serve(struct channel *channel, struct job *job)
{
    channel_send(channel, MESSAGE_ALIVE, NULL, 0);
    for (;;) {
        struct pollfd watched[1 + JOB_WATCHED] = {
            {channel->descriptor, channel_events(channel, true), 0}};
        job_watch(job, watched + 1);
        poll(watched, COUNT_OF(watched), -1);
        job_act(job, watched + 1);
        /* The port reads as closed until QEMU has told the driver of the host's end. */
        if (!channel_transfer(channel, watched[0].revents))
            poll(NULL, 0, 1);
        for (struct message message; channel_next(channel, &message);)
            take_message(channel, job, &message);
    }
}

void guest_init(struct failure *failure)
{
    clearenv();
    setenv("PATH", TOOL_SYSTEM_PATH, true);
    if (!root_mount_devices(failure) || !load_modules(failure))
        return;
    struct channel channel = {.descriptor = open_port(failure)};
    struct job job;
    if (channel.descriptor >= 0 && job_prepare(&job, &channel, failure))
        serve(&channel, &job);
}
