/* The USDT probes that a binary declares in its notes. */
#pragma once

#include "system/user/binary.h"

/* One site. A probe has several if its code was written or inlined more than once. */
struct static_probe {
    const char *provider, *name;
    const char *arguments; /* "-4@%eax 8@16(%rsp)" */
    uint64_t address;
    uint64_t semaphore; /* the address of a count of tracers, or 0 */
};

typedef VECTOR(struct static_probe) static_probe_vector;

/* They live as long as the binary. */
static_probe_vector static_probes_read(struct binary *binary);
