/* Memory with one lifetime: allocated piece by piece, released at once. Zero is an empty arena. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t room;
    size_t total; /* bytes taken from the heap, for callers that enforce a limit */
};

/* The memory is zeroed and aligned for any type. */
__attribute__((returns_nonnull)) void *arena_allocate(struct arena *arena, size_t size);
/* The copy is followed by a zero byte, so a copied slice of text is a string. */
__attribute__((returns_nonnull)) void *arena_copy(struct arena *arena, const void *bytes,
                                                  size_t size);
__attribute__((returns_nonnull)) char *arena_string(struct arena *arena, const char *string);
__attribute__((returns_nonnull, format(printf, 2, 3))) char *arena_format(struct arena *arena,
                                                                          const char *format, ...);
void arena_free(struct arena *arena);

#define arena_new(arena, type) ((type *)arena_allocate(arena, sizeof(type)))
#define arena_array(arena, type, count) ((type *)arena_allocate(arena, sizeof(type) * (count)))
