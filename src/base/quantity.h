/* Sizes and durations as people write them in options: "4G", "1.5GiB", "30", "500ms". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* K, M, G and T are powers of 1024, with or without "B" or "iB". A bare number counts `unit`s. */
bool quantity_parse_size(const char *string, uint64_t unit, uint64_t *bytes);
/* Takes ns, us, ms, s, m and h. A bare number is seconds. */
bool quantity_parse_duration(const char *string, uint64_t *nanoseconds);
/* Decimal digits and nothing else. */
bool quantity_parse_count(const char *string, uint64_t *count);
