/* The kernel's types written as C, for listings. */
#pragma once

#include "trace/probes/kernel_types.h"

/* Writes "    TYPE NAME" on a line. */
void declarations_write_argument(struct probes *probes, struct kernel_entity type, const char *name,
                                 struct text *out);
/* Lists the types that match; with `verbose`, their definitions. */
bool declarations_list(struct probes *probes, enum type_tag tag, const char *pattern, bool verbose,
                       struct text *out, struct failure *failure);
/* "struct", "union" or "enum". */
const char *declarations_keyword(enum type_tag tag);
