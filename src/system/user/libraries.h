/* Shared libraries by name, as the dynamic linker's cache lists them. */
#pragma once

#include "base/text.h"
#include "base/vector.h"

#define LIBRARY_CACHE_PATH "/etc/ld.so.cache"

/* Whether "libssl", "libssl.so" or "libssl.so.3", with or without wildcards, names this file. */
bool library_is_named(const char *file_name, const char *pattern);
/* Appends the paths of the libraries for this architecture that a pattern names. */
void libraries_find(const struct text *cache, const char *pattern, struct arena *arena,
                    string_vector *paths);
