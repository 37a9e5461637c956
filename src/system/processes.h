/* The processes that this one can see. */
#pragma once

#include <sys/types.h>

#include "base/failure.h"
#include "base/vector.h"

struct process {
    pid_t pid, parent;
};

typedef VECTOR(struct process) process_vector;

/* Appends them in the order of their IDs. The caller frees the vector. */
bool processes_list(process_vector *processes, struct failure *failure);
