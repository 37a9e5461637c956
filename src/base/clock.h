/* Time as one number. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* A timeout for poll that ends at a time on CLOCK_MONOTONIC, or as far towards it as one can. */
static inline int clock_ms_until(uint64_t deadline_ns)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    uint64_t left = deadline_ns > now ? (deadline_ns - now - 1) / NS_PER_MS + 1 : 0;
    return left < INT_MAX ? (int)left : INT_MAX;
}
