#include "lab/qemu.h"

#include <inttypes.h>

#include "lab/channel.h"
#include "lab/initramfs.h"
#include "lab/tool.h"
#include "system/architecture_machine.h"

/*
 * A panic reboots at once, which ends QEMU. An oops is a panic, as the guest would otherwise tend
 * to hang. The kernel hands a setting that it does not know to init, as a variable.
 */
#define KERNEL_ARGUMENTS                                                                           \
    MACHINE_KERNEL_ARGUMENTS " quiet panic=-1 oops=panic cryptomgr.notests "                       \
                             "LD_LIBRARY_PATH=" INITRAMFS_LIBRARIES " rdinit=" INITRAMFS_INIT
#define INIT_ARGUMENTS " -- lab --init"

struct line {
    string_vector words;
    struct arena *arena;
};

#define add(line, option, ...) add_pair(line, option, arena_format((line)->arena, __VA_ARGS__))

static void add_pair(struct line *line, const char *option, const char *value)
{
    arena_push(line->arena, &line->words, option);
    arena_push(line->arena, &line->words, value);
}

/* Within an option's value, QEMU takes two commas for one. */
static const char *quote(const char *value, struct arena *arena)
{
    AUTO_TEXT struct text quoted = {0};
    for (; *value; value++)
        text_repeat(&quoted, *value, *value == ',' ? 2 : 1);
    return arena_string(arena, text_string(&quoted));
}

static void add_export(struct line *line, const char *tag, const char *path, bool writable)
{
    /* Without remapping, files on two of the host's filesystems could share an inode number. */
    add(line, "-fsdev", "local,id=%s,path=%s,security_model=none,multidevs=remap,readonly=%s", tag,
        quote(path, line->arena), writable ? "off" : "on");
    add(line, "-device", "virtio-9p-pci,fsdev=%s,mount_tag=%s", tag, tag);
}

static void add_machine(struct line *line, const struct qemu_plan *plan)
{
    add(line, "-machine", MACHINE_BOARD);
    /*
     * With a thread for each CPU, QEMU 7.2 lets one CPU run stale code that another has patched.
     * Attaching a probe is such a patch, and would panic a busy guest within a second.
     */
    add(line, "-accel", "%s", plan->kvm ? "kvm" : "tcg,thread=single");
    add(line, "-cpu", "%s", plan->kvm ? "host" : MACHINE_EMULATED_CPU);
    add(line, "-smp", "%u", plan->options->cpus);
    add(line, "-m", "%" PRIu64 "M", plan->options->memory_bytes >> 20);
    add(line, "-display", "none");
    add(line, "-nic", "none");
    add(line, "-serial", "stdio");
    add(line, "-kernel", "%s", plan->kernel);
    add(line, "-initrd", "/proc/self/fd/%d", plan->initramfs);
    add(line, "-append", KERNEL_ARGUMENTS "%s" INIT_ARGUMENTS,
        plan->kvm ? "" : " " MACHINE_EMULATED_KERNEL_ARGUMENTS);
}

static void add_disk(struct line *line, const struct qemu_plan *plan)
{
    add(line, "-drive",
        "id=disk,if=none,format=raw,file=/proc/self/fd/%d,cache=writeback,discard=unmap,"
        "werror=report",
        plan->disk);
    for (const char *const *device = plan->options->device->emulation; *device; device++)
        add_pair(line, "-device", *device);
}

const char *const *qemu_arguments(const struct qemu_plan *plan, struct arena *arena)
{
    struct line line = {.arena = arena};
    tool_add_arguments(
        &line.words,
        TOOL_ARGUMENTS(MACHINE_EMULATOR, "-nodefaults", "-no-user-config", "-no-reboot"), arena);
    add_machine(&line, plan);
    add(&line, "-chardev", "socket,id=channel,fd=%d", plan->channel);
    add(&line, "-device", "virtio-serial-pci,max_ports=2");
    add(&line, "-device", "virtserialport,chardev=channel,name=" CHANNEL_PORT_NAME);
    add_export(&line, QEMU_HOST_TAG, "/", false);
    for (size_t i = 0; i < plan->shares.count; i++)
        add_export(&line, arena_format(arena, QEMU_SHARE_TAG, i), plan->shares.items[i], true);
    if (plan->disk >= 0)
        add_disk(&line, plan);
    arena_push(arena, &line.words, NULL);
    return line.words.items;
}
