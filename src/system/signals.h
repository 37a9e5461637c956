/* The signals that ask a command to stop, delivered as input so that it can finish its work. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/failure.h"

/*
 * Blocks SIGINT, SIGTERM, SIGHUP and `extra` (0 for none), and sets *descriptor to one that is
 * readable while any is pending. SIGPIPE is blocked too, so a closed pipe is a write error.
 */
bool signals_open(int extra, int *descriptor, struct failure *failure);
bool signals_open_with(const sigset_t *extra, int *descriptor, struct failure *failure);
/* Takes one pending signal; 0 if there is none. */
int signals_take(int descriptor);
/* For a forked child: undoes the blocking, which exec would pass on. */
void signals_restore(void);
