/* Gives a program to the kernel, and turns a refusal into words about the script. */
#pragma once

#include "trace/probes/probes.h"
#include "trace/resources.h"

struct loader {
    const struct resources *resources;
    struct btf *btf; /* describes every function alike; made when first needed */
    bool shows_log;
    struct span refused; /* where in the script the last refusal points */
};

/* Returns a descriptor, or -1. */
int loader_load(struct loader *loader, const struct unit *unit, const struct load_request *request,
                struct failure *failure);
void loader_close(struct loader *loader);
