/* A function's parameters and where they are, from DWARF. The site's file must be ELF. */
#pragma once

#include "trace/probes/user/site.h"

/* Fills in the named arguments, or why there are none. */
void dwarf_describe_arguments(struct probes *probes, const struct site *site,
                              struct signature *signature);
void dwarf_list_arguments(const struct site *site, struct text *out);
const char *dwarf_missing_hint(struct arena *arena, struct binary *binary);
