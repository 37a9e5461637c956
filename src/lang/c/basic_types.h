/* The types that C spells with keywords. c_basic_type adds the names that everyone assumes. */
#pragma once

#include "lang/c/scanner.h"
#include "lang/type.h"

/* The keywords of one type, which may come in any order. Zero is none so far. */
struct c_keywords {
    unsigned count, longs;
    bool is_short, is_signed, is_unsigned, is_complex, has_int, is_invalid;
    const struct type *base; /* from a keyword such as char or double */
};

/* False if the word is not such a keyword. */
bool c_add_keyword(struct c_keywords *keywords, struct c_token word);
/* NULL if they make no type. _Complex is left to the caller. */
const struct type *c_keyword_type(const struct c_keywords *keywords);
