/* A command that has its PID but does not run until released, so that probes can be ready first. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/failure.h"

struct child {
    pid_t pid;  /* 0 when there is no child, or it has been waited for */
    int exited; /* readable once the child has ended */
    int gate;
    const char *name;
    char path[PATH_MAX]; /* where the command was found; its name if nowhere */
};

/* Forks; arguments[0] is looked up on PATH. A child that is never released runs nothing. */
bool child_hold(struct child *child, char *const arguments[], struct failure *failure);
/* Returns once the command has been executed. If it could not be, errno says why. */
bool child_release(struct child *child, struct failure *failure);
/* Waits for the end. The status is a shell's: the exit code, or 128 plus the signal. */
int child_wait(struct child *child);
/* Kills and reaps the child, if there is one. */
void child_kill(struct child *child);
