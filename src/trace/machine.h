/* This machine, as the compiler needs to know it. */
#pragma once

#include "lang/compile.h"

/* Fills in the files, the number of CPUs and the PID namespace. */
bool machine_describe(struct compile_options *options, struct failure *failure);
