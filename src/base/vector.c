#include "base/vector.h"

#include <string.h>

#include "base/memory.h"

void *vector_grow(struct arena *arena, void *items, size_t *capacity, size_t item_size)
{
    size_t used = *capacity * item_size;
    *capacity = *capacity ? *capacity * 2 : 2;
    if (!arena)
        return memory_resize(items, *capacity, item_size);
    void *grown = arena_allocate(arena, *capacity * item_size);
    return used ? memcpy(grown, items, used) : grown;
}

int vector_compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}
