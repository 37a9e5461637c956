/* One live run of `sonde io`: starts the collectors, follows the workload, and observes it all. */
#pragma once

#include "io/aftermath.h"
#include "system/child.h"

struct io_plan {
    char **command;       /* to run; or else */
    pid_t pid;            /* to follow; with neither, the whole system */
    uint64_t duration_ns; /* zero for no limit */
    string_vector devices;
    enum io_aftermath aftermath;
    io_progress *progress;
};

struct io_watch {
    const struct io_plan *plan;
    struct io_observation observation;
    struct io_collector collector;
    struct child child;
    int signals, process;
    int launch_error; /* why the command could not be run, as an errno */
    bool observed;    /* the observation is complete, even if the aftermath failed */
};

/* Does all that can fail before the workload starts. Close the watch whatever this returns. */
bool io_watch_open(struct io_watch *watch, const struct io_plan *plan, struct failure *failure);
bool io_watch_run(struct io_watch *watch, struct failure *failure);
void io_watch_close(struct io_watch *watch);
