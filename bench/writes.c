/*
 * bench-writes CPU COUNT: writes a byte to /dev/null that many times on that CPU, and prints the
 * nanoseconds that one write took in the fastest of ten equal rounds.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

enum { ROUNDS = 10 };

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    long writes = strtol(arguments[2], NULL, 10) / ROUNDS;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(strtol(arguments[1], NULL, 10), &cpus);
    int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (writes <= 0 || sink < 0 || sched_setaffinity(0, sizeof cpus, &cpus) != 0)
        return 1;
    uint64_t best = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = clock_ns(CLOCK_MONOTONIC);
        for (long i = 0; i < writes; i++)
            if (write(sink, "", 1) != 1)
                return 1;
        uint64_t taken = clock_ns(CLOCK_MONOTONIC) - start;
        best = taken < best ? taken : best;
    }
    fprintf(stderr, "ns a write: %.1f\n", (double)best / (double)writes);
    return 0;
}
