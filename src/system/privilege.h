/* Whether this process may trace, and what to tell a user who may not. */
#pragma once

#include "base/failure.h"

bool privilege_check_tracing(struct failure *failure);
