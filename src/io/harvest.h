/* Reads the collectors' tables into an observation, adding up what each CPU counted. */
#pragma once

#include "io/collector.h"

/* Each of these replaces what an earlier call read. */
bool io_harvest_volumes(const struct io_collector *collector, const io_census *census,
                        struct io_observation *observation, struct failure *failure);
/* The disks, the submitters, the losses and the missing layers. For stopped collectors. */
bool io_harvest_rest(const struct io_collector *collector, struct io_observation *observation,
                     struct failure *failure);
