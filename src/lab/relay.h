/* The host's side of one command: carries its input, output, signals and status. */
#pragma once

#include "lab/machine.h"

/* As lab_run. */
bool relay_command(struct machine *machine, const struct lab_command *command, int signals,
                   struct lab_outcome *outcome, struct failure *failure);
