#include "system/features.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/memory.h"

bool feature_has_kprobes(void)
{
    return access("/sys/bus/event_source/devices/kprobe", F_OK) == 0;
}

bool feature_has_uprobes(void)
{
    return access("/sys/bus/event_source/devices/uprobe", F_OK) == 0;
}

bool feature_has_function_tracing(void)
{
    return access("/proc/sys/kernel/ftrace_enabled", F_OK) == 0;
}

static int load_nothing(enum bpf_prog_type type, struct bpf_prog_load_opts *options)
{
    static const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                              {.code = BPF_JMP | BPF_EXIT}};
    return bpf_prog_load(type, NULL, "GPL", nothing, COUNT_OF(nothing), options);
}

bool feature_accepts_program(enum bpf_prog_type type, struct bpf_prog_load_opts *options)
{
    AUTO_CLOSE int program = load_nothing(type, options);
    return program >= 0;
}

/* A kernel that knows the kind of link gets as far as reading from the bad addresses. */
static bool follows_bad_addresses(unsigned attach_type, const void *request, size_t size)
{
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type);
    AUTO_CLOSE int program = load_nothing(BPF_PROG_TYPE_KPROBE, &options);
    struct {
        uint32_t program, target, attach_type, flags;
        uint64_t particulars[5];
    } link = {.program = program, .attach_type = attach_type};
    memcpy(link.particulars, request, size);
    return program >= 0 && syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link) < 0 &&
           errno == EFAULT;
}

static bool has_kprobe_link(unsigned attach_type)
{
    struct {
        uint32_t flags, count;
        uint64_t names, addresses;
    } request = {.count = 1, .addresses = 1};
    return follows_bad_addresses(attach_type, &request, sizeof request);
}

bool feature_has_kprobe_multi(void)
{
    return has_kprobe_link(BPF_TRACE_KPROBE_MULTI);
}

bool feature_has_kprobe_session(void)
{
    return has_kprobe_link(ATTACH_KPROBE_SESSION);
}

bool feature_has_uprobe_multi(void)
{
    struct {
        uint64_t path, offsets, semaphores, cookies;
        uint32_t count, flags;
    } request = {.path = 1, .offsets = 1, .count = 1};
    return follows_bad_addresses(ATTACH_UPROBE_MULTI, &request, sizeof request);
}

bool feature_has_hardware_counters(void)
{
    struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE,
                                     .size = sizeof cycles,
                                     .config = PERF_COUNT_HW_CPU_CYCLES,
                                     .disabled = true,
                                     .exclude_kernel = true};
    AUTO_CLOSE int event =
        (int)syscall(SYS_perf_event_open, &cycles, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return event >= 0;
}

bool feature_is_release_at_least(unsigned major, unsigned minor)
{
    struct utsname system;
    uname(&system);
    char *rest;
    unsigned long running = strtoul(system.release, &rest, 10);
    return running != major ? running > major : strtoul(rest + 1, NULL, 10) >= minor;
}
