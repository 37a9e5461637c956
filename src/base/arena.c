#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { BLOCK_SIZE = 64 * 1024, LARGE_SIZE = BLOCK_SIZE / 4 };

struct arena_block {
    struct arena_block *previous;
    alignas(max_align_t) char bytes[];
};

static char *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = memory_zeroed(1, sizeof *block + size);
    block->previous = arena->blocks;
    arena->blocks = block;
    arena->total += size;
    return block->bytes;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size = round_up(size ? size : 1, alignof(max_align_t));
    if (size > LARGE_SIZE)
        return add_block(arena, size);
    if (size > arena->room) {
        arena->next = add_block(arena, BLOCK_SIZE);
        arena->room = BLOCK_SIZE;
    }
    char *piece = arena->next;
    arena->next += size;
    arena->room -= size;
    return piece;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *string)
{
    return arena_copy(arena, string, strlen(string));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *string = arena_allocate(arena, size);
    va_start(arguments, format);
    vsnprintf(string, size, format, arguments);
    va_end(arguments);
    return string;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *previous = arena->blocks->previous;
        free(arena->blocks);
        arena->blocks = previous;
    }
    *arena = (struct arena){0};
}
