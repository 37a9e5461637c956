/* What may follow the workload: forcing its data to the devices, or waiting until it goes there. */
#pragma once

#include "io/collector.h"

/* Syncs each watched volume that the workload changed, and goes on past one that fails. */
bool io_aftermath_sync(const struct io_observation *observation, struct failure *failure);

/* Told what is left while the wait lasts, and at its end with `done` set. */
typedef void io_progress(struct io_unwritten left, uint64_t waited_ns, bool done);

/*
 * Returns when none of the workload's data on watched volumes is left only in memory, or when
 * `signals` becomes readable, which marks the aftermath as incomplete. `progress` may be NULL.
 */
bool io_aftermath_wait(const struct io_collector *collector, struct io_observation *observation,
                       int signals, io_progress *progress, struct failure *failure);
