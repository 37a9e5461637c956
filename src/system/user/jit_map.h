/* The names that a just-in-time compiler gives its code in /tmp/perf-PID.map. */
#pragma once

#include "system/user/mapped_files.h"

struct jit_symbol {
    uint64_t address, size;
    const char *name;
    size_t sequence;
};

/*
 * Call while the process lives, if possible: one in a container has another PID there, and another
 * /tmp. A file older than `born` (on CLOCK_REALTIME) is some earlier process's.
 */
__attribute__((returns_nonnull)) struct jit_map *jit_map_open(struct mapped_files *files, pid_t pid,
                                                              uint64_t born);
void jit_map_close(struct mapped_files *files, struct jit_map *map);
/* Reads what has been written since the last time. Returns whether there was anything. */
bool jit_map_refresh(struct jit_map *map);
/* Where code was replaced, the newest. Valid until the next refresh. NULL if there is none. */
const struct jit_symbol *jit_map_find(const struct jit_map *map, uint64_t address);
/* As the process knows it. */
const char *jit_map_path(const struct jit_map *map);
