/* The signals that ask a command to stop, delivered as input so that it can finish its work. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/failure.h"

/*
 * Blocks SIGINT, SIGTERM, SIGHUP and `extra` (0 for none), and sets *descriptor to one that is
 * readable while any is pending. SIGPIPE is blocked too, so a closed pipe is a write error.
 */
bool signals_open(int extra, int *descriptor, struct failure *failure);
bool signals_open_with(const sigset_t *extra, int *descriptor, struct failure *failure);
/*
 * For a command that can be stuck, as in a write to a full pipe. SIGINT and SIGTERM, unless they
 * are in `except`, zero *flag at once and are passed on as SIGNAL_STOP_REQUEST, which the caller
 * watches. One that comes a second or more after the first kills the process.
 */
#define SIGNAL_STOP_REQUEST SIGRTMAX
void signals_stop_at_once(const sigset_t *except, uint64_t *flag);
/* Before the flag goes away. */
void signals_forget_flag(void);
/* Takes one pending signal; 0 if there is none. */
int signals_take(int descriptor);
/* For a forked child: undoes the blocking, which exec would pass on. */
void signals_restore(void);
