/* A regular expression as a nondeterministic automaton: the first half of regex_compile. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

enum step_kind { STEP_ACCEPT, STEP_BYTE, STEP_FORK, STEP_AT_START, STEP_AT_END };

struct byte_set {
    uint64_t words[4];
};

struct step {
    enum step_kind kind;
    uint32_t next, other;
    const struct byte_set *bytes;
};

struct pattern {
    VECTOR(struct step) steps; /* the first accepts */
    VECTOR(const struct byte_set *) sets;
    uint32_t start;
};

/* Returns NULL, or the problem. */
const char *pattern_parse(struct arena *arena, const char *text, bool is_literal,
                          struct pattern *pattern);

static inline bool byte_set_has(const struct byte_set *set, unsigned byte)
{
    return set->words[byte / 64] >> byte % 64 & 1;
}
