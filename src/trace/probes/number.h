/* The numbers in a probe's name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* As the language writes integers: 4096, 0x1000, 1_000 or 1e6. Returns what follows, or NULL. */
const char *number_parse_start(const char *string, uint64_t *number);
bool number_parse(const char *string, uint64_t *number);
