/* How families attach programs. Whatever is attached through here stays until the probes close. */
#pragma once

#include <linux/perf_event.h>

#include "trace/probes/family.h"

/* Loads the job's program. The caller closes the descriptor, as a link keeps its program. */
int attach_load(const struct attach_job *job, enum bpf_prog_type type,
                enum bpf_attach_type attach_type, struct failure *failure);

/* Whether the kernel takes any program at all for this request. If not, errno says why. */
bool attach_is_possible(const struct load_request *request);
/*
 * For programs that are loaded for one target, which the kernel may refuse then already. Sets *link
 * to one that stays until the probes close, or to -1 if the target is to be left out.
 */
bool attach_tracing(struct probes *probes, const struct attach_job *job,
                    const struct target *target, const struct load_request *request, int *link,
                    struct failure *failure);

/* Makes a perf_event_attr of one of the kernel's dynamic event sources, "kprobe" or "uprobe". */
bool attach_prepare_probe(struct probes *probes, const char *source, bool is_return,
                          struct perf_event_attr *attributes, struct failure *failure);

enum event_start {
    EVENT_NEVER, /* a tracepoint or kprobe runs its program even so, and at less cost */
    EVENT_NOW,
    EVENT_AT_START, /* in probes_start */
};

struct event_request {
    struct perf_event_attr attributes; /* `size` and `disabled` are set here */
    pid_t pid;                         /* -1 for every process */
    int cpu;                           /* -1 for every CPU; one of the two must be given */
    enum event_start start;
};

/* Opens a perf event and links the program to it with the target's cookie. Fails with errno. */
bool attach_perf_event(struct probes *probes, const struct target *target, int program,
                       struct event_request *request);
/* The same on every CPU that is online, or on the first of them. */
bool attach_on_cpus(struct probes *probes, const struct target *target, int program,
                    const struct perf_event_attr *attributes, bool on_all);

enum closing {
    CLOSES_AT_ONCE,
    CLOSES_SLOWLY, /* waits for a grace period */
};

/* Takes over a link that the family made itself, or whatever else must stay open. */
void attach_keep(struct probes *probes, int descriptor, enum closing closing);

/* For probes_count_missed. It is already done for whatever a job loads. */
void attach_watch_program(struct probes *probes, int program);

/*
 * Reports that the kernel refused a target, for the cause in `failure`. Returns whether to go on
 * without it.
 */
bool attach_tolerate(const struct attach_job *job, const struct target *target,
                     struct failure *failure);
/* The same for the cause in errno, with advice where there is some. */
bool attach_tolerate_errno(const struct attach_job *job, const struct target *target,
                           struct failure *failure);

/* For probes.c. */
void attach_raise_descriptor_limit(void);
bool attach_start_events(struct probes *probes, struct failure *failure);
/* Stops the target's perf events. */
void attach_stop_events(struct probes *probes, const struct target *target);
