/* watchpoint: the CPU's debug registers, set for one process or for the whole machine. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <string.h>

#include "base/memory.h"
#include "system/architecture.h"
#include "trace/probes/attach.h"
#include "trace/probes/number.h"

static target_vector *attached_watchpoints(struct probes *probes)
{
    return probes_state(probes, "watchpoints", sizeof(target_vector), NULL);
}

static uint32_t parse_mode(const char *mode)
{
    if (string_equal(mode, "rw") || string_equal(mode, "wr"))
        return HW_BREAKPOINT_RW;
    if (string_equal(mode, "r"))
        return HW_BREAKPOINT_R;
    if (string_equal(mode, "w"))
        return HW_BREAKPOINT_W;
    return string_equal(mode, "x") ? HW_BREAKPOINT_X : HW_BREAKPOINT_EMPTY;
}

static enum search_outcome find(struct probes *probes, const struct family *family,
                                struct search *search)
{
    const char *const *parts = search->parts.items;
    if (search->parts.count != 4)
        return search_refuse_form(probes, search, "watchpoint:ADDRESS:LENGTH:MODE");
    uint64_t address, length;
    uint32_t mode = parse_mode(parts[3]);
    if (!number_parse(parts[1], &address))
        return search_refuse(probes, search, "%s is not an address", parts[1]);
    if (!number_parse(parts[2], &length) || length > 8 || __builtin_popcountll(length) != 1)
        return search_refuse(probes, search, "watchpoint length must be one of (1,2,4,8)");
    if (mode == HW_BREAKPOINT_EMPTY)
        return search_refuse(probes, search, "watchpoint mode must be one of (r,w,rw,x)");
    if (mode == HW_BREAKPOINT_R && !ARCHITECTURE_WATCHES_READS_ALONE) {
        search->hint = "Use the mode rw.";
        return search_refuse(probes, search, "This CPU cannot watch reads without writes.");
    }
    if (mode != HW_BREAKPOINT_X && address % length)
        return search_refuse(probes, search,
                             "A watchpoint's address must be a multiple of its length.");
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .sample_period = 1,
        .bp_type = mode,
        .bp_addr = address,
        .bp_len = mode == HW_BREAKPOINT_X ? ARCHITECTURE_BREAKPOINT_LENGTH : length};
    search_add(probes, search, family, arena_copy(&probes->arena, &attributes, sizeof attributes),
               "0x%" PRIx64 ":%" PRIu64 ":%s", address, length, parts[3]);
    return SEARCH_FOUND;
}

/* An event follows one thread, and those that it starts later. */
static bool watch_process(struct probes *probes, const struct target *target, int program,
                          pid_t pid)
{
    struct event_request request = {*(struct perf_event_attr *)target->details, .cpu = -1,
                                    .start = EVENT_AT_START};
    request.attributes.inherit = true;
    request.attributes.inherit_thread = pid == probes->options.pid;
    AUTO_FREE char *path = memory_format("/proc/%d/task", pid);
    AUTO_FREE struct dirent **threads = NULL;
    int count = scandir(path, &threads, NULL, NULL);
    int error = count < 0 ? ESRCH : 0;
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *thread = threads[i];
        request.pid = (pid_t)strtol(thread->d_name, NULL, 10);
        if (request.pid && !error && !attach_perf_event(probes, target, program, &request) &&
            errno != ESRCH)
            error = errno;
    }
    errno = error;
    return !error;
}

static bool attach(struct probes *probes, const struct attach_job *job, struct failure *failure)
{
    AUTO_CLOSE int program = attach_load(job, BPF_PROG_TYPE_PERF_EVENT, 0, failure);
    if (program < 0)
        return false;
    pid_t pid = probes->options.pid ? probes->options.pid : probes->options.child_pid;
    target_vector *attached = attached_watchpoints(probes);
    vector_each (each, &job->targets) {
        struct target *target = *each;
        arena_push(&probes->arena, attached, target);
        if (pid ? watch_process(probes, target, program, pid)
                : attach_on_cpus(probes, target, program, target->details, true))
            continue;
        bool is_full = errno == ENOSPC;
        if (is_full)
            failure_set(failure, "All of the CPU's debug registers are in use");
        if (!(is_full ? attach_tolerate : attach_tolerate_errno)(job, target, failure))
            return false;
    }
    return true;
}

void probes_remove_watchpoint(struct probes *probes, uint64_t address)
{
    vector_each (target, attached_watchpoints(probes))
        if (((struct perf_event_attr *)(*target)->details)->bp_addr == address)
            attach_stop_events(probes, *target);
}

/* It has no cookie, as a new thread's copy of an event loses that. */
const struct family watchpoint_family = {
    .traits = {.name = "watchpoint", .context = CONTEXT_SAMPLE, .follows_pid = true},
    .aliases = {"w"},
    .find = find,
    .attach = attach,
    .list = search_conclude,
};
