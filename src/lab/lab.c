#include "lab/lab.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "lab/initramfs.h"
#include "lab/machine.h"
#include "lab/relay.h"
#include "lab/terminal.h"
#include "system/architecture_machine.h"

/* Long enough for a guest that is itself inside an emulated guest. */
#define KVM_TRIAL_SECONDS 30
#define BOOT_SECONDS 120
#define BOOT_ATTEMPTS 3

struct lab {
    struct arena arena;
    struct kernel kernel;
    struct qemu_plan plan;
    struct machine machine;
};

struct lab_options lab_default_options(void)
{
    return (struct lab_options){
        .device = storage_devices,
        .filesystem = storage_filesystems,
        .disk_bytes = UINT64_C(4) << 30,
        .memory_bytes = UINT64_C(2) << 30,
        .cpus = 2,
        .signals = -1,
    };
}

static bool resolve_shares(struct lab *lab, struct failure *failure)
{
    vector_each (share, &lab->plan.options->shares) {
        AUTO_CLOSE int directory = open(*share, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        AUTO_FREE char *path = directory < 0 ? NULL : realpath(*share, NULL);
        if (!path)
            return fail(failure, "cannot share %s: %m", *share);
        const char *below = string_after(STORAGE_MOUNT_POINT "/", path);
        if (below && (*below == '/' || string_equal(path, "/")))
            return fail(failure, "cannot share %s, which would hide " STORAGE_MOUNT_POINT, *share);
        arena_push(&lab->arena, &lab->plan.shares, arena_string(&lab->arena, path));
    }
    /* A directory is then mounted before any within it, which it would otherwise hide. */
    vector_sort(&lab->plan.shares, vector_compare_strings);
    return true;
}

static int open_nameless(const char *directory)
{
    int file = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file >= 0 || errno != EOPNOTSUPP)
        return file;
    /* As on NFS, and on the overlays of many containers. */
    AUTO_FREE char *path = memory_format("%s/sonde-disk-XXXXXX", directory);
    file = mkostemp(path, O_CLOEXEC);
    if (file >= 0)
        unlink(path);
    return file;
}

/* The image has no name, so it goes when the last descriptor does. /tmp is often in memory. */
static bool make_disk(struct lab *lab, struct failure *failure)
{
    const struct lab_options *options = lab->plan.options;
    if (options->disk_bytes >> 20 < options->filesystem->minimum_mib)
        return fail(failure, "%s needs a --size of at least %" PRIu64 "M",
                    options->filesystem->name, options->filesystem->minimum_mib);
    if (storage_is_in_memory(options->device))
        return true;
    const char *directory = getenv("TMPDIR");
    if (!directory || !*directory)
        directory = "/var/tmp";
    lab->plan.disk = open_nameless(directory);
    return (lab->plan.disk >= 0 && ftruncate(lab->plan.disk, (off_t)options->disk_bytes) == 0) ||
           fail(failure, "cannot make the disk image in %s: %m; TMPDIR chooses another place",
                directory);
}

static void send_set_up(struct lab *lab)
{
    const struct lab_options *options = lab->plan.options;
    AUTO_TEXT struct text fields = {0};
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (program)
        message_add_field(&fields, "program", program);
    if (lab->kernel.modules)
        message_add_field(&fields, "modules", lab->kernel.modules);
    if (lab->kernel.configuration)
        message_add_field(&fields, "configuration", lab->kernel.configuration);
    message_add_field(&fields, "device", options->device->name);
    message_add_field(&fields, "mebibytes",
                      arena_format(&lab->arena, "%" PRIu64, options->disk_bytes >> 20));
    message_add_field(&fields, "filesystem", options->filesystem->name);
    if (options->mount_options)
        message_add_field(&fields, "mount-options", options->mount_options);
    vector_each (share, &lab->plan.shares)
        message_add_field(&fields, "share", *share);
    channel_send(&lab->machine.channel, MESSAGE_SET_UP, fields.bytes, fields.length);
}

static bool is_interrupted(const struct lab *lab)
{
    return poll(&(struct pollfd){lab->plan.options->signals, POLLIN, 0}, 1, 0) > 0;
}

static bool await(struct lab *lab, enum message_kind kind, int seconds, struct failure *failure)
{
    struct machine *machine = &lab->machine;
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + (uint64_t)seconds * NS_PER_SECOND;
    struct message message;
    while (!channel_next(&machine->channel, &message)) {
        struct pollfd watched[] = {
            {machine->channel.descriptor, channel_events(&machine->channel, true), 0},
            {machine->console, POLLIN, 0},
            {lab->plan.options->signals, POLLIN, 0},
        };
        if (poll(watched, COUNT_OF(watched), clock_ms_until(deadline)) == 0)
            return machine_fail(
                machine, arena_format(&lab->arena, "the guest was not ready after %d s", seconds),
                failure);
        if (watched[2].revents)
            return fail(failure, "interrupted");
        if (watched[1].revents)
            machine_read_console(machine);
        if (!channel_transfer(&machine->channel, watched[0].revents))
            return machine_died(machine, failure);
    }
    return message.kind == kind || machine_reject(machine, &message, failure);
}

/* Only the guest's first message shows that KVM works: some accept a guest and never run it. */
static bool bring_to_life(struct lab *lab, struct failure *failure)
{
    bool trial = lab->plan.kvm && lab->plan.options->accelerator == LAB_AUTOMATIC;
    machine_stop(&lab->machine);
    return machine_start(&lab->machine, &lab->plan, failure) &&
           await(lab, MESSAGE_ALIVE, trial ? KVM_TRIAL_SECONDS : BOOT_SECONDS, failure);
}

static bool boot(struct lab *lab, struct failure *failure)
{
    const struct lab_options *options = lab->plan.options;
    bool alive = bring_to_life(lab, failure);
    if (!alive && lab->plan.kvm && options->accelerator == LAB_AUTOMATIC && !is_interrupted(lab)) {
        if (options->progress)
            options->progress("the guest did not start under KVM; trying emulation");
        lab->plan.kvm = false;
        alive = bring_to_life(lab, failure);
    }
    if (!alive)
        return false;
    send_set_up(lab);
    return await(lab, MESSAGE_READY, BOOT_SECONDS, failure);
}

static bool prepare(struct lab *lab, struct failure *failure)
{
    const struct lab_options *options = lab->plan.options;
    if (!resolve_shares(lab, failure) || !make_disk(lab, failure) ||
        !kernel_choose(options, &lab->arena, &lab->kernel, failure))
        return false;
    lab->plan.kernel = lab->kernel.image;
    lab->plan.kvm = options->accelerator == LAB_KVM ||
                    (options->accelerator == LAB_AUTOMATIC && machine_has_virtualization() &&
                     access("/dev/kvm", R_OK | W_OK) == 0);
    lab->plan.initramfs = initramfs_build(&lab->kernel, failure);
    return lab->plan.initramfs >= 0;
}

struct lab *lab_start(const struct lab_options *options, struct failure *failure)
{
    struct lab *lab = memory_zeroed(1, sizeof *lab);
    lab->plan = (struct qemu_plan){.options = options, .initramfs = -1, .disk = -1};
    lab->machine = (struct machine){.channel.descriptor = -1, .console = -1};
    bool prepared = prepare(lab, failure);
    /* QEMU's emulator crashes now and then. Nothing of the user's has run yet, so try again. */
    for (int attempt = 0; prepared && attempt < BOOT_ATTEMPTS; attempt++) {
        if (boot(lab, failure))
            return lab;
        if (!lab->machine.crashed)
            break;
    }
    if (prepared && !lab->kernel.modules)
        failure_set(failure,
                    "no modules were found for Linux %s, in lib/modules beside or above its image "
                    "or in /lib/modules, so it needs the lab's drivers built in.\n%s",
                    lab->kernel.release, failure->message);
    lab_stop(lab);
    return NULL;
}

const char *lab_kernel_release(const struct lab *lab)
{
    return lab->kernel.release;
}

bool lab_uses_kvm(const struct lab *lab)
{
    return lab->plan.kvm;
}

bool lab_is_interactive(const struct lab_command *command)
{
    return terminal_is_ours(command->input) && isatty(command->output);
}

bool lab_run(struct lab *lab, const struct lab_command *command, struct lab_outcome *outcome,
             struct failure *failure)
{
    return relay_command(&lab->machine, command, lab->plan.options->signals, outcome, failure);
}

void lab_stop(struct lab *lab)
{
    machine_stop(&lab->machine);
    memory_close_variable(&lab->plan.initramfs);
    memory_close_variable(&lab->plan.disk);
    arena_free(&lab->arena);
    free(lab);
}
