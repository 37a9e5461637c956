/*
 * The user's cache of distribution kernels. It has a directory for each release, and a link to one
 * for each series that was asked for. Runs may share it, and may be killed at any moment.
 */
#pragma once

#include "lab/lab.h"

/* Sets *directory to that of the series, or of the default kernel, which it fetches if need be. */
bool cache_get_kernel(const char *series, const struct lab_options *options, struct arena *arena,
                      const char **directory, struct failure *failure);
