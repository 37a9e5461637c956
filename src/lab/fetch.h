/* Gets a kernel from the distribution, through the user's own apt configuration and without root.
 */
#pragma once

#include "base/arena.h"
#include "base/failure.h"

/* What a fetched kernel's directory holds. */
#define FETCH_IMAGE "kernel"
#define FETCH_MODULES "lib/modules"

struct fetch {
    const char *series; /* NULL for the newest */
    const char *cache;  /* a release that has a directory here is not fetched again */
    const char *work;   /* the current directory: empty, and on the same filesystem */
    int cancel;         /* gives up when this becomes readable */
    struct arena *arena;
};

/* Sets *release, whose directory appears in the cache whole or not at all. */
bool fetch_kernel(const struct fetch *fetch, const char **release, struct failure *failure);
