/* QEMU's command line for a guest. */
#pragma once

#include "lab/lab.h"

/* The 9p tags: of the host's root, and of a share by its position. */
#define QEMU_HOST_TAG "host"
#define QEMU_SHARE_TAG "share%zu"

struct qemu_plan {
    const struct lab_options *options;
    const char *kernel;
    string_vector shares; /* absolute */
    bool kvm;
    int initramfs, disk, channel; /* descriptors that QEMU inherits; the disk may be -1 */
};

/* The list ends with NULL. The guest's console is QEMU's standard output. */
const char *const *qemu_arguments(const struct qemu_plan *plan, struct arena *arena);
