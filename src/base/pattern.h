/* Names with wildcards, as a shell has them: *, ? and [...]. */
#pragma once

#include <stdbool.h>

bool pattern_has_wildcard(const char *pattern);
/* A name always matches itself, whatever characters it has. */
bool pattern_matches(const char *pattern, const char *name);
