/* Runs the programs that the lab relies on, such as QEMU, apt and mkfs. None outlives its caller.
 */
#pragma once

#include <sys/types.h>

#include "base/failure.h"
#include "base/text.h"
#include "base/vector.h"

#define TOOL_ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* Where administrators' programs live; a user's PATH often lacks them. */
#define TOOL_SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Only the arguments are needed. A descriptor of 0 stands for none. */
struct tool {
    const char *const *arguments;
    const char *package; /* what to install if the program is missing */
    int input;
    int cancel;           /* tool_run gives up when this becomes readable */
    const int *inherited; /* descriptors that it keeps; ends with 0 */
};

/* Appends the words up to their NULL. */
void tool_add_arguments(string_vector *arguments, const char *const *words, struct arena *arena);
/*
 * Forks a child that calls `execute`, which returns only if its exec fails. *error is then the
 * child's errno, and otherwise 0. Returns the PID, or -1.
 */
pid_t tool_fork(void (*execute)(const void *context), const void *context, int *error);
/* Starts it in a session of its own, away from the terminal's signals. Returns its PID, or -1. */
pid_t tool_start(const struct tool *tool, int output, int errors, struct failure *failure);
/* Kills it with all that it started, unless it has ended, and returns its status from waitpid. */
int tool_stop(pid_t pid);
/* Runs it to the end, and appends its output unless that is NULL. A failure quotes its errors. */
bool tool_run(const struct tool *tool, struct text *output, struct failure *failure);
/* Appends the bytes, unpacked if they are in one of the formats of kernels and modules. */
bool tool_decompress(const char *bytes, size_t size, struct text *output, struct failure *failure);
/* A file in memory with these contents, positioned at its start; -1 on failure. */
int tool_memory_file(const char *bytes, size_t size, struct failure *failure);
/* The last whole lines that fit in `limit` bytes, without trailing space or carriage returns. */
const char *tool_last_lines(struct text *text, size_t limit);
