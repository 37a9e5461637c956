/* Growable arrays of any type. Zero is an empty vector. One lives on the heap or in an arena. */
#pragma once

#include <stdlib.h>

#include "base/arena.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Appends an item, which is computed first and so may itself read or grow the vector. */
#define arena_push(arena, vector, ...)                                                             \
    do {                                                                                           \
        __typeof__(*(vector)->items) pushed_item = __VA_ARGS__;                                    \
        if ((vector)->count == (vector)->capacity)                                                 \
            (vector)->items =                                                                      \
                vector_grow(arena, (vector)->items, &(vector)->capacity, sizeof pushed_item);      \
        (vector)->items[(vector)->count++] = pushed_item;                                          \
    } while (0)

#define vector_push(vector, ...) arena_push(NULL, vector, __VA_ARGS__)

/* Only for a vector filled by vector_push. */
#define vector_free(vector) (free((vector)->items), *(vector) = (__typeof__(*(vector))){0})

/* Declares `item` as a pointer to each element in turn. The body must not grow the vector. */
#define vector_each(item, vector)                                                                  \
    for (__typeof__((vector)->items + 0)(item) = (vector)->items;                                  \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define vector_sort(vector, compare)                                                               \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare)   \
                     : (void)0)

typedef VECTOR(const char *) string_vector;

__attribute__((returns_nonnull)) void *vector_grow(struct arena *arena, void *items,
                                                   size_t *capacity, size_t item_size);
/* Orders a string_vector, for vector_sort. */
int vector_compare_strings(const void *left, const void *right);
