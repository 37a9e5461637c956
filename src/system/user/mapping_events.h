/* The kernel's running account of forks, execs and executable mappings, from perf's side band. */
#pragma once

#include "system/user/process_files.h"

enum mapping_event_kind { MAPPING_FORK, MAPPING_EXEC, MAPPING_MAP };

struct mapping_event {
    enum mapping_event_kind kind;
    uint64_t time;             /* on CLOCK_REALTIME, to compare with the times of files */
    pid_t pid;                 /* in our namespace */
    pid_t parent;              /* of a fork */
    struct code_region region; /* of a mapping */
};

struct mapping_batch {
    struct arena arena;
    VECTOR(struct mapping_event) events; /* in order */
    bool has_gap;                        /* the kernel may have dropped some */
};

/* For one process, or all if the PID is 0. NULL, with errno, if the kernel refuses. */
struct mapping_events *mapping_events_open(pid_t pid);
void mapping_events_close(struct mapping_events *events);

/* Readable from when there are events until mapping_events_acknowledge. */
int mapping_events_descriptor(const struct mapping_events *events);
void mapping_events_acknowledge(struct mapping_events *events);
/* Fills a zeroed batch. Makes no system call and takes no memory if there is nothing. */
void mapping_events_take(struct mapping_events *events, struct mapping_batch *batch);
/* How many the kernel has dropped for want of room. */
uint64_t mapping_events_lost(const struct mapping_events *events);
