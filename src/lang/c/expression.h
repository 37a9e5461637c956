/* C's integer constant expressions, with C's own widths and conversions. */
#pragma once

#include "lang/c/unit.h"

struct c_value {
    uint64_t bits; /* extended by its sign */
    const struct type *type;
};

struct c_value c_evaluate(struct c_definitions *unit);
/* The tokens must be one whole expression. Whatever was being parsed is left as it was. */
struct c_value c_evaluate_list(struct c_definitions *unit, c_token_vector tokens);
/* With the first type of int, unsigned and the long ones that holds it. */
struct c_value c_value_of(uint64_t bits, bool is_signed);
bool c_is_negative(struct c_value value);
