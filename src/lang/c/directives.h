/* Reads files, obeying the lines that start with #. */
#pragma once

#include "lang/c/unit.h"

/* The next token that is not part of a directive or skipped by one. */
struct c_token c_next_in_file(struct c_definitions *unit);
/* The top frame stands after the #. It is left at the end of the last line that this takes. */
void c_run_directive(struct c_definitions *unit);
/* The input stands after the word _Pragma. */
void c_run_pragma_operator(struct c_definitions *unit);
/* It is an error if more than `count` conditionals are open. */
void c_check_conditionals(struct c_definitions *unit, size_t count);
bool c_is_defined(struct c_definitions *unit, struct c_token name);
