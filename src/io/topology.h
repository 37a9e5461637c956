/* How the machine's block devices are named and stacked, from sysfs. */
#pragma once

#include "base/failure.h"
#include "io/observation.h"

/*
 * Adds a disk to the observation's chosen ones and sets *device to its number. `given` is a name
 * such as "sda", or a device file. A partition stands for its disk.
 */
bool io_topology_choose(struct io_observation *observation, const char *given, uint32_t *device,
                        struct failure *failure);
/* Names each volume, and finds the disks under it. */
void io_topology_place_volumes(struct io_observation *observation);
/* Links the stacked disks, and adds the idle ones that were chosen or hold a changed volume. */
void io_topology_place_disks(struct io_observation *observation);
