/* Starts a command in the guest as root, on pipes or on a terminal. */
#pragma once

#include <sys/ioctl.h>
#include <sys/types.h>

#include "base/failure.h"
#include "lab/channel.h"

struct launch {
    pid_t pid;      /* leads a session */
    int streams[3]; /* our ends of its input, output and errors; non-blocking; the last may be -1 */
    bool terminal;
    int error; /* errno if it could not be executed; it then exits at once */
};

/* Takes the host's MESSAGE_RUN. */
bool launch_command(const struct message *request, const struct winsize *window,
                    struct launch *launch, struct failure *failure);
