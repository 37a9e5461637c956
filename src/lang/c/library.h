/*
 * The system's headers. BTF and the table of constants answer for them, so they need not be
 * installed; those that are get read when a name is wanted that only they can supply.
 */
#pragma once

#include "lang/c/expression.h"
#include "lang/c/headers.h"

struct c_definitions *c_library_new(const struct c_options *options);
void c_request_from_library(struct c_definitions *unit, struct c_request request);
/* The unit's library with every request read, or NULL if it has none. */
struct c_definitions *c_library(struct c_definitions *unit);
/* A header that cannot be read to its end gives a warning, and what came before the fault. */
void c_library_read(struct c_definitions *library, struct c_request request);
/* False unless the name is an enumerator, or a macro that stands for an integer. */
bool c_library_constant(struct c_definitions *library, const char *name, struct c_value *value);
