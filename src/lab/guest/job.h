/* The guest's side of a command: carries its input, output, signals and status. */
#pragma once

#include <poll.h>

#include "lab/guest/launch.h"

#define JOB_WATCHED 4

struct job {
    struct channel *channel;
    struct launch command; /* its PID is 0 between commands */
    int children;          /* readable when a child of init has ended */
    struct text input;     /* not yet written to the command */
    bool input_ended;
    struct winsize window;
};

bool job_prepare(struct job *job, struct channel *channel, struct failure *failure);
bool job_take_message(struct job *job, const struct message *message, struct failure *failure);
/* Fills in what to poll for, and then acts on the result. */
void job_watch(const struct job *job, struct pollfd watched[JOB_WATCHED]);
void job_act(struct job *job, const struct pollfd watched[JOB_WATCHED]);
