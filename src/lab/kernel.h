/* Chooses the guest's kernel, and finds the modules that it needs before it can see the host. */
#pragma once

#include "lab/lab.h"

struct kernel {
    const char *image, *release;
    const char *modules;        /* the directory for this release; NULL if there is none */
    const char *configuration;  /* the file; NULL if there is none */
    string_vector boot_modules; /* files, in the order of loading */
};

bool kernel_choose(const struct lab_options *options, struct arena *arena, struct kernel *kernel,
                   struct failure *failure);
