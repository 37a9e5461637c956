/* The kernel's tracing and debugging filesystems, whether or not they are mounted. */
#pragma once

#include "base/failure.h"

/*
 * Returns a descriptor of the root, for openat, or -1. Where the filesystem is not mounted, the
 * descriptor holds a mount that is in no namespace, and that ends when it is closed.
 */
int tracefs_open(struct failure *failure);
/* The same for debugfs, with the cause of a failure in errno. */
int debugfs_open(void);
