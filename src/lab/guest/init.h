/* The guest's first process: sets the guest up as the host asks, and runs the host's commands. */
#pragma once

#include "base/failure.h"

/* Returns only on a failure that it could not tell the host about. */
void guest_init(struct failure *failure);
