#include "trace/probes/attach.h"

#include <bpf/bpf.h>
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
    AUTO_CLOSE int event = (int)syscall(SYS_perf_event_open, &request->attributes, request->pid,
                                        request->cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return false;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = target->cookie);
    AUTO_CLOSE int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
    if (link < 0 || (request->start == EVENT_NOW && ioctl(event, PERF_EVENT_IOC_ENABLE, 0) != 0))
        return false;
    bool is_sampler = request->start == EVENT_AT_START;
    struct attachment attachment = {.target = target,
                                    .link = link,
                                    .event = event,
                                    .closing = is_sampler ? CLOSES_AT_ONCE : CLOSES_SLOWLY,
                                    .waits_for_start = is_sampler};
    attachment_vector *attachments = attachments_of(probes);
    arena_push(&probes->arena, attachments, attachment);
    link = event = -1;
    return true;
}

bool attach_start_events(struct probes *probes, struct failure *failure)
{
    vector_each (attachment, attachments_of(probes))
        if (attachment->waits_for_start && ioctl(attachment->event, PERF_EVENT_IOC_ENABLE, 0) != 0)
            return fail(failure, "cannot start %s: %m", attachment->target->name);
    return true;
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
        failure_set(failure, "%m. This needs root, and a kernel that is not locked down "
                             "(/sys/kernel/security/lockdown); `sonde lab` gives both");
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
