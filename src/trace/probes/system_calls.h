/*
 * Serves many of the syscalls tracepoints from the two raw tracepoints behind them. The kernel
 * takes a tenth of a second to remove each of the former, and no time for the latter.
 */
#pragma once

#include "trace/probes/family.h"

/* For fewer, it is not worth slowing down the calls that are not traced. */
enum { SYSTEM_CALLS_MANY = 32 };

/* Whether this is an event of the syscalls category, as "category:name", whose number is known. */
bool system_calls_can_serve(struct probes *probes, const char *event);
/* Moves the event's arguments from its record to where the raw tracepoint has them. */
void system_calls_relocate(const char *event, struct argument *argument);
/* For targets whose details are their events. */
bool system_calls_attach(struct probes *probes, const struct attach_job *job,
                         struct failure *failure);
