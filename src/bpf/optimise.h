/* Folding, copy propagation and the removal of code that is unreachable or has no effect. */
#pragma once

#include "bpf/ir.h"

/* Not optional: the verifier refuses unreachable code. */
void optimise_function(struct ir_function *function);
