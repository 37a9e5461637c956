/* Numbers as people read them. Each result is a value, so several fit in one call of printf. */
#pragma once

#include <stdint.h>

struct figure {
    char text[32];
};

/* Exact, with commas: "1,234,567". */
struct figure units_count(uint64_t count);
/* These three round to three significant digits: "3.91 MiB", "12.5 ms", "0.25". */
struct figure units_bytes(uint64_t bytes);
struct figure units_time(uint64_t nanoseconds);
struct figure units_ratio(double ratio);
