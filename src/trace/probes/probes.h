/* Every probe family behind one door: finding, listing, attaching and detaching. */
#pragma once

#include <linux/bpf.h>
#include <sys/types.h>

#include "lang/environment.h"

struct probe_options {
    pid_t pid;       /* -p, or 0 */
    pid_t child_pid; /* -c, or 0; the child has not executed its command yet */
    const char *child_path;
    bool unsafe;
    const char *traceable_functions; /* a file to use in place of the kernel's list, or NULL */
    string_vector debug_directories;
    string_vector disabled_features;
};

/* Reads nothing until it is needed. */
struct probes *probes_open(const struct probe_options *options);
struct environment probes_environment(struct probes *probes);

/* For -l: probes, structs and enums that match any of the comma-separated patterns. */
bool probes_list(struct probes *probes, const char *patterns, bool verbose, struct text *out,
                 struct failure *failure);
void probes_list_target(struct probes *probes, const struct target *target, bool verbose,
                        struct text *out);
/* For --info: the kernel's features. */
void probes_write_features(struct probes *probes, struct text *out);

struct load_request {
    enum bpf_prog_type type;
    enum bpf_attach_type attach_type;
    uint32_t attach_btf_id;
    int attach_btf_descriptor, attach_program_descriptor; /* 0 for none */
};

/* One compiled program and the targets, all of one family, that run it. */
struct attach_job {
    target_vector targets;
    void *self;
    /* Loads the program once more, and returns a descriptor that the caller owns, or -1. */
    int (*load)(void *self, const struct load_request *request, struct failure *failure);
    /* Told of a target that the kernel refuses. Returns whether to go on; else it rewords `why`. */
    bool (*tolerate)(void *self, const struct target *target, struct failure *why);
    bool needs_typed_arguments;
    bool looks_at_task; /* as in struct unit */
};

/* For PHASE_LIVE and PHASE_ITERATOR. Timers and samplers stay off until probes_start. */
bool probes_attach(struct probes *probes, const struct attach_job *job, struct failure *failure);
/* Starts timers and samplers; runs an iterator to its end, or pins it and says so in `out`. */
bool probes_start(struct probes *probes, struct text *out, struct failure *failure);
void probes_remove_watchpoint(struct probes *probes, uint64_t address);
/* The signal of a PHASE_SIGNAL target. */
int probes_signal_number(const struct target *target);
/* Runs that the kernel skipped, where it tells: recursion, and kretprobes without room. */
uint64_t probes_count_missed(struct probes *probes);

/*
 * Detaches everything and frees `probes`. It does not wait for the kernel's grace periods: what is
 * slow to close goes to a short-lived process that holds no terminal or pipe.
 */
void probes_close(struct probes *probes);
