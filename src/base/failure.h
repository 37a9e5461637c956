/*
 * Why something failed, in words for the user. A module that can fail takes a failure, fills it in
 * and returns false; only a command prints it.
 */
#pragma once

#include <stdbool.h>

struct failure {
    char message[4096];
};

__attribute__((format(printf, 2, 3))) void failure_set(struct failure *failure, const char *format,
                                                       ...);
/* Prints "sonde: MESSAGE" on stderr, with control characters escaped. */
void failure_print(const struct failure *failure);

/* Sets the message and is false. "%m" in the format stands for errno. */
#define fail(failure, ...) (failure_set(failure, __VA_ARGS__), false)
