#include "base/table.h"

#include <string.h>

uint32_t table_hash(const void *key, size_t size)
{
    const char *bytes = key;
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        if (size - at >= 8)
            memcpy(&word, bytes + at, 8);
        else
            memcpy(&word, bytes + at, size - at);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return (uint32_t)((hash * 0x9e3779b97f4a7c15U) >> 32);
}

static struct table_entry *probe(const struct table *table, const void *key, size_t size,
                                 uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct table_entry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->key ||
            (entry->hash == hash && entry->key_size == size && !memcmp(entry->key, key, size)))
            return entry;
    }
}

static void grow(struct arena *arena, struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 8;
    table->entries = arena_array(arena, struct table_entry, table->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct table_entry *entry = &old.entries[i];
        if (entry->key)
            *probe(table, entry->key, entry->key_size, entry->hash) = *entry;
    }
}

void *table_find(const struct table *table, const void *key, size_t size)
{
    return table->count ? probe(table, key, size, table_hash(key, size))->value : NULL;
}

void **table_place(struct arena *arena, struct table *table, const void *key, size_t size)
{
    if (table->count * 2 >= table->capacity)
        grow(arena, table);
    uint32_t hash = table_hash(key, size);
    struct table_entry *entry = probe(table, key, size, hash);
    if (!entry->key) {
        *entry = (struct table_entry){arena_copy(arena, key, size), (uint32_t)size, hash, NULL};
        table->count++;
    }
    return &entry->value;
}

void *table_get(const struct table *table, const char *name)
{
    return table_find(table, name, strlen(name));
}

void table_set(struct arena *arena, struct table *table, const char *name, void *value)
{
    *table_place(arena, table, name, strlen(name)) = value;
}
