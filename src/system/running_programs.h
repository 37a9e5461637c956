/* The functions of the BPF programs that are loaded, to which fentry and fexit can attach. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct program_function {
    uint32_t program; /* its ID */
    uint32_t type;    /* the function's ID in the program's BTF */
    const char *name;
};

typedef VECTOR(struct program_function) program_function_vector;

/* Leaves out programs without BTF, and those that are themselves attached in this way. */
program_function_vector running_programs_list(struct arena *arena);
