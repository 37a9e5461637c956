/* The entries of a map at one moment, with its CPUs, tiers and epochs merged. */
#pragma once

#include "trace/resources.h"

struct entry {
    const void *key; /* NULL in a map without keys */
    uint64_t *value;
};

struct snapshot {
    struct arena arena;
    VECTOR(struct entry) entries;
};

/*
 * Reads the entries up to an epoch, and unless `ending` is MAP_KEEP clears or zeroes exactly what
 * it has read.
 */
bool snapshot_take(struct snapshot *snapshot, const struct resources *resources,
                   const struct map *map, uint64_t epoch, enum map_ending ending,
                   struct failure *failure);
/* Combines two values of an aggregation. */
void snapshot_merge(const struct map *map, uint64_t *total, const uint64_t *part);
