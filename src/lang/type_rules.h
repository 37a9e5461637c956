/* How the language combines types. */
#pragma once

#include "lang/type.h"

extern const struct type type_uint32, type_uint64, type_int64;
/* What an unassigned variable or map is taken for. */
extern const struct type type_provisional;

/* "uint8", "bool", "string" and the like; NULL for any other name. */
const struct type *type_of_language(const char *name);
/* The smallest signed type that holds the value; flexible unless it is negative. */
const struct type *type_of_literal(uint64_t value, bool is_negative);
const struct type *type_own_text(struct arena *arena, uint32_t size);
const struct type *type_buffer(struct arena *arena, uint32_t capacity);

/* A type that holds the values of both, or NULL if there is none. */
const struct type *type_join(struct arena *arena, const struct type *left,
                             const struct type *right);
/* As a key needs it: with char arrays turned into strings, so that equal text has equal bytes. */
const struct type *type_normalise(struct arena *arena, const struct type *type);
/* Whether values of the two have the same bytes, so that a copy converts one to the other. */
bool type_same_layout(const struct type *left, const struct type *right);
/* The member of `from` that goes to member `index` of `to`: by name in records, else by position.
 */
size_t type_matching_member(const struct type *from, const struct type *to, size_t index);
/* A copy that needs nothing but `arena` and C's types. `confirms` turns its guesses into facts. */
const struct type *type_deep_copy(struct arena *arena, const struct type *type, bool confirms);
unsigned type_depth(const struct type *type);
bool type_contains(const struct type *type, bool (*test)(const struct type *));
