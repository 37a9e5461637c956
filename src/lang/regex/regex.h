/*
 * POSIX extended regular expressions, over bytes, compiled to a table that a BPF program can walk
 * with no branch. Libraries keep their automata to themselves, so this one is ours.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

/*
 * A state is the byte offset of its row in `transitions`, and a class that of its column. The
 * string's terminator leads to one of two states that are never left.
 */
struct automaton {
    uint16_t classes[256];
    uint32_t *transitions;
    uint32_t transitions_size; /* a power of two */
    uint32_t start, accepted;  /* the state that has rejected is 0, and none lies between the two */
};

/* A literal pattern has no special characters. On failure, *problem continues "this expression". */
struct automaton *regex_compile(struct arena *arena, const char *pattern, bool is_literal,
                                const char **problem);
bool regex_matches(const struct automaton *automaton, const char *text);
