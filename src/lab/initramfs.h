/* The guest's first files: sonde itself as init, its shared libraries, and the boot modules. */
#pragma once

#include "lab/kernel.h"

#define INITRAMFS_INIT "/sonde"
#define INITRAMFS_LIBRARIES "/libraries"
/* Their names sort in the order of loading. */
#define INITRAMFS_MODULES "/modules"

/* Returns the descriptor of a file in memory, or -1. */
int initramfs_build(const struct kernel *kernel, struct failure *failure);
