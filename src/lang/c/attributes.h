/* Reads attributes and alignment specifiers, keeping those that bear on layout. */
#pragma once

#include "lang/c/layout.h"

/* Adds as many as come next to `attributes`, and returns whether there were any. */
bool c_parse_attributes(struct c_definitions *unit, struct c_attributes *attributes);
bool c_starts_attribute(struct c_token token);
