/* Finds a way into a mounted filesystem. */
#pragma once

#include <sys/types.h>

/* Opens a directory of the filesystem that mountinfo lists under `device`; -1 if none is in view.
 */
int mounts_open(dev_t device);
