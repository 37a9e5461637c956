/* Parses what follows struct, union or enum. */
#pragma once

#include "lang/c/scope.h"

bool c_starts_tag(struct c_token token);
/* From the keyword to the name, or to the attributes after the closing brace. */
struct c_tag *c_parse_tag(struct c_definitions *unit);
