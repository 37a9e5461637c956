/* Kernel releases, as boot images and package lists name them. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

#define RELEASE_OLDEST "6.1"

/* Whether the string is two numbers, as in "6.12". */
bool release_is_series(const char *string);
bool release_is_supported(const char *release);
/* The release of a bzImage or an uncompressed vmlinux; NULL if the bytes are neither. */
const char *release_of_image(const char *bytes, size_t size, struct arena *arena);

/* `packages` holds one package name a line. Only general-purpose, supported kernels count. */

/* The newest release in the series, or in any if that is NULL; NULL if there is none. */
const char *release_choose(const char *packages, const char *series, struct arena *arena);
/* For a message: "6.1, 6.12". */
const char *release_list_series(const char *packages, struct arena *arena);
