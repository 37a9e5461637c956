#include "trace/probes/attach.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "system/closer.h"
#include "system/features.h"

struct attachment {
    const struct target *target; /* NULL unless there is a perf event */
    int link, event;             /* -1 for none */
    enum closing closing;
    bool waits_for_start;
};

typedef VECTOR(struct attachment) attachment_vector;

static void stop_event(const struct attachment *attachment)
{
    if (attachment->waits_for_start)
        ioctl(attachment->event, PERF_EVENT_IOC_DISABLE, 0);
}

static void detach_all(void *state)
{
    attachment_vector *attachments = state;
    descriptor_vector links = {0}, events = {0};
    vector_each (attachment, attachments) {
        stop_event(attachment);
        if (attachment->closing == CLOSES_AT_ONCE) {
            memory_close_variable(&attachment->link);
            memory_close_variable(&attachment->event);
        }
        if (attachment->link >= 0)
            vector_push(&links, attachment->link);
        if (attachment->event >= 0)
            vector_push(&events, attachment->event);
    }
    /* Links go first, as they keep the programs and through those the maps. */
    closer_hand_over(&links, &events);
    vector_free(&links);
    vector_free(&events);
}

static attachment_vector *attachments_of(struct probes *probes)
{
    return probes_state(probes, "attachments", sizeof(attachment_vector), detach_all);
}

void attach_keep(struct probes *probes, int descriptor, enum closing closing)
{
    attachment_vector *attachments = attachments_of(probes);
    arena_push(&probes->arena, attachments,
               (struct attachment){.link = descriptor, .event = -1, .closing = closing});
}

int attach_load(const struct attach_job *job, enum bpf_prog_type type,
                enum bpf_attach_type attach_type, struct failure *failure)
{
    return job->load(job->self, &(struct load_request){.type = type, .attach_type = attach_type},
                     failure);
}

bool attach_is_possible(const struct load_request *request)
{
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = request->attach_type,
                .attach_btf_id = request->attach_btf_id,
                .attach_btf_obj_fd = request->attach_btf_descriptor,
                .attach_prog_fd = request->attach_program_descriptor);
    return feature_accepts_program(request->type, &options);
}

bool attach_tracing(struct probes *probes, const struct attach_job *job,
                    const struct target *target, const struct load_request *request, int *link,
                    struct failure *failure)
{
    *link = -1;
    AUTO_CLOSE int program = job->load(job->self, request, failure);
    if (program < 0)
        return !attach_is_possible(request) && attach_tolerate_errno(job, target, failure);
    bool is_iterator = request->attach_type == BPF_TRACE_ITER;
    LIBBPF_OPTS(bpf_link_create_opts, options, .tracing.cookie = is_iterator ? 0 : target->cookie);
    *link = bpf_link_create(program, 0, request->attach_type, &options);
    if (*link < 0 && errno == EBUSY) {
        failure_set(
            failure,
            "The function is marked as not to be traced, or something else has patched it.");
        return attach_tolerate(job, target, failure);
    }
    if (*link < 0)
        return attach_tolerate_errno(job, target, failure);
    attach_keep(probes, *link, is_iterator ? CLOSES_AT_ONCE : CLOSES_SLOWLY);
    return true;
}

/* Reads the number that follows `prefix` in one of an event source's files. */
static bool read_source_number(const char *source, const char *file, const char *prefix,
                               unsigned *number)
{
    AUTO_FREE char *path = memory_format("/sys/bus/event_source/devices/%s/%s", source, file);
    AUTO_TEXT struct text contents = {0};
    if (!file_read(path, &contents))
        return false;
    const char *digits = string_after(text_string(&contents), prefix);
    *number = digits ? strtoul(digits, NULL, 10) : 0;
    errno = EINVAL;
    return digits != NULL;
}

bool attach_prepare_probe(struct probes *probes, const char *source, bool is_return,
                          struct perf_event_attr *attributes, struct failure *failure)
{
    struct event_source {
        bool is_known;
        unsigned type, return_bit;
    } *known = probes_state(probes, source, sizeof *known, NULL);
    known->is_known = known->is_known || (read_source_number(source, "type", "", &known->type) &&
                                          read_source_number(source, "format/retprobe",
                                                             "config:", &known->return_bit));
    if (!known->is_known)
        return fail(failure, "this kernel has no %ss (/sys/bus/event_source/devices/%s: %m)",
                    source, source);
    *attributes = (struct perf_event_attr){.type = known->type,
                                           .config = (uint64_t)is_return << known->return_bit};
    return true;
}

bool attach_perf_event(struct probes *probes, const struct target *target, int program,
                       struct event_request *request)
{
    request->attributes.size = sizeof request->attributes;
    request->attributes.disabled = true;
    bool is_sampler = request->start == EVENT_AT_START;
    struct attachment attachment = {.target = target,
                                    .closing = is_sampler ? CLOSES_AT_ONCE : CLOSES_SLOWLY,
                                    .waits_for_start = is_sampler};
    attachment.event = (int)syscall(SYS_perf_event_open, &request->attributes, request->pid,
                                    request->cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (attachment.event < 0)
        return false;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = target->cookie);
    attachment.link = bpf_link_create(program, attachment.event, BPF_PERF_EVENT, &options);
    if (attachment.link < 0 ||
        (request->start == EVENT_NOW && ioctl(attachment.event, PERF_EVENT_IOC_ENABLE, 0) != 0)) {
        memory_close_variable(&attachment.link);
        memory_close_variable(&attachment.event);
        return false;
    }
    attachment_vector *attachments = attachments_of(probes);
    arena_push(&probes->arena, attachments, attachment);
    return true;
}

bool attach_on_cpus(struct probes *probes, const struct target *target, int program,
                    const struct perf_event_attr *attributes, bool on_all)
{
    struct event_request request = {*attributes, .pid = -1, .start = EVENT_AT_START};
    bool has_any = false;
    for (; request.cpu < libbpf_num_possible_cpus() && (on_all || !has_any); request.cpu++) {
        if (attach_perf_event(probes, target, program, &request))
            has_any = true;
        else if (errno != ENODEV) /* the CPU is offline */
            return false;
    }
    return has_any;
}

void attach_stop_events(struct probes *probes, const struct target *target)
{
    vector_each (attachment, attachments_of(probes))
        if (attachment->target == target)
            stop_event(attachment);
}

bool attach_start_events(struct probes *probes, struct failure *failure)
{
    vector_each (attachment, attachments_of(probes))
        if (attachment->waits_for_start && ioctl(attachment->event, PERF_EVENT_IOC_ENABLE, 0) != 0)
            return fail(failure, "cannot start %s: %m", attachment->target->name);
    return true;
}

/* The kernel has told this since 6.7, in a part of bpf_link_info that older headers lack. */
static uint64_t missed_by_link(const struct attachment *attachment)
{
    enum { KPROBE_MULTI_WORD = 4, KPROBE_WORD = 6, EVENT_KPROBE = 3, EVENT_KRETPROBE = 4 };
    union {
        struct bpf_link_info common;
        uint64_t words[8];
    } info = {.words = {0}};
    uint32_t size = sizeof info.words;
    if (bpf_obj_get_info_by_fd(attachment->link, &info, &size) != 0)
        return 0;
    if (info.common.type == BPF_LINK_TYPE_KPROBE_MULTI)
        return info.words[KPROBE_MULTI_WORD];
    uint32_t event_type = (uint32_t)info.words[2];
    bool is_kprobe = info.common.type == BPF_LINK_TYPE_PERF_EVENT &&
                     (event_type == EVENT_KPROBE || event_type == EVENT_KRETPROBE);
    return is_kprobe ? info.words[KPROBE_WORD] : 0;
}

static void close_programs(void *state)
{
    vector_each (program, (descriptor_vector *)state)
        close(*program);
}

static descriptor_vector *programs_of(struct probes *probes)
{
    return probes_state(probes, "programs", sizeof(descriptor_vector), close_programs);
}

void attach_watch_program(struct probes *probes, int program)
{
    int copy = fcntl(program, F_DUPFD_CLOEXEC, 0);
    descriptor_vector *programs = programs_of(probes);
    if (copy >= 0)
        arena_push(&probes->arena, programs, copy);
}

uint64_t probes_count_missed(struct probes *probes)
{
    uint64_t missed = 0;
    vector_each (attachment, attachments_of(probes))
        missed += missed_by_link(attachment);
    vector_each (program, programs_of(probes)) {
        struct bpf_prog_info info = {0};
        uint32_t size = sizeof info;
        if (bpf_obj_get_info_by_fd(*program, &info, &size) == 0)
            missed += info.recursion_misses;
    }
    return missed;
}

bool attach_tolerate(const struct attach_job *job, const struct target *target,
                     struct failure *failure)
{

    return job->tolerate(job->self, target, failure);
}

bool attach_tolerate_errno(const struct attach_job *job, const struct target *target,
                           struct failure *failure)
{
    /* This is no fault of the target's, and going on would leave out probes at random. */
    if (errno == EMFILE || errno == ENFILE)
        return fail(failure,
                    "cannot attach %s: %m. Each probe takes two file descriptors: use fewer "
                    "probes, or raise the limit (ulimit -Hn)",
                    target->name);
    if (errno == EACCES || errno == EPERM)
        failure_set(failure,
                    "%m. This takes root, and a kernel that neither lockdown nor a security "
                    "policy restricts. A guest has both: sonde lab -- sonde ...");
    else
        failure_set(failure, "%m");
    return attach_tolerate(job, target, failure);
}

void attach_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}
