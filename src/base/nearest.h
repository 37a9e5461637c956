/* Finds the names closest to a mistyped one. Offer every candidate, then ask for the hint. */
#pragma once

#include "base/arena.h"

enum { NEAREST_COUNT = 3 };

struct nearest {
    const char *wanted;
    const char *names[NEAREST_COUNT]; /* best first; they must outlive the search */
    unsigned distances[NEAREST_COUNT];
};

void nearest_offer(struct nearest *nearest, const char *candidate);
/* "Did you mean 'a' or 'b'?", or NULL if nothing came close. */
const char *nearest_hint(const struct nearest *nearest, struct arena *arena);
