/*
 * Runs programs periodically from a thread. The kernel drops the tick of a perf timer that lands in
 * a tracepoint's or kprobe's program, as many do under load, and does not count that.
 */
#pragma once

#include "trace/probes/family.h"

/* Takes over the descriptor, of a raw tracepoint program. A tick may be late, but is never lost. */
void ticker_add(struct probes *probes, int program, uint64_t period_ns);
/* The thread ends when the probes close. */
bool ticker_start(struct probes *probes, struct failure *failure);
