/* Heap allocation that never returns NULL, and scope-bound release of memory and descriptors. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A variable marked with one of these is released when it goes out of scope. */
#define AUTO_FREE __attribute__((cleanup(memory_free_variable)))
#define AUTO_CLOSE __attribute__((cleanup(memory_close_variable)))

/* When memory runs out these say so and end the process, as nothing useful can follow. */
__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t count, size_t size);
__attribute__((returns_nonnull)) char *memory_copy_string(const char *string);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *memory_format(const char *format, ...);

void memory_free_variable(void *variable);
/* Closes *descriptor unless it is negative, and sets it to -1. Keeps errno. */
void memory_close_variable(int *descriptor);

static inline size_t round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}
