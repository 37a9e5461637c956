/*
 * Serves many of the syscalls tracepoints from the two raw tracepoints behind them. The kernel
 * takes a tenth of a second to remove each of the former, and no time for the latter.
 */
#pragma once

#include "trace/probes/family.h"

/* For fewer, it is not worth slowing down the calls that are not traced. */
enum { SYSTEM_CALLS_MANY = 32 };

struct system_call {
    uint32_t number;
    bool is_exit;
};

/* Where a program finds the call's number. */
extern const struct location system_calls_number;

/* False unless this "category:name" is the event of a system call whose number is known. */
bool system_calls_find(struct probes *probes, const char *event, struct system_call *call);
/* Moves the event's arguments from its record to where the raw tracepoint has them. */
void system_calls_relocate(const char *event, struct argument *argument);
/* For targets whose details are their events, and whose keys are their numbers. */
bool system_calls_attach(struct probes *probes, const struct attach_job *job,
                         struct failure *failure);
