/* A hash table from byte strings to pointers, living in an arena. Zero is an empty table. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct table_entry {
    const void *key; /* NULL in a free entry */
    uint32_t key_size, hash;
    void *value;
};

struct table {
    struct table_entry *entries;
    size_t count, capacity;
};

uint32_t table_hash(const void *key, size_t size);
void *table_find(const struct table *table, const void *key, size_t size);
/* Where the key's value is kept, until the next insertion. A new key is copied and holds NULL. */
void **table_place(struct arena *arena, struct table *table, const void *key, size_t size);

void *table_get(const struct table *table, const char *name);
void table_set(struct arena *arena, struct table *table, const char *name, void *value);
