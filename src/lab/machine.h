/* A running QEMU: its process, its channel to the guest, and the end of what its console said. */
#pragma once

#include <sys/types.h>

#include "lab/channel.h"
#include "lab/qemu.h"

struct machine {
    pid_t pid; /* 0 when it is not running */
    struct channel channel;
    int console; /* poll it, and call machine_read_console */
    struct text console_end;
    bool crashed; /* QEMU itself was ended by a fault */
};

/* Fills in the plan's channel. */
bool machine_start(struct machine *machine, struct qemu_plan *plan, struct failure *failure);
void machine_read_console(struct machine *machine);
/* For when the channel has closed: stops it, says why it ended, and is false. */
bool machine_died(struct machine *machine, struct failure *failure);
/* Stops it, gives the reason with the end of the console, and is false. */
bool machine_fail(struct machine *machine, const char *reason, struct failure *failure);
/* The same, for MESSAGE_FAILED or a message that is out of place. */
bool machine_reject(struct machine *machine, const struct message *message,
                    struct failure *failure);
void machine_stop(struct machine *machine);
