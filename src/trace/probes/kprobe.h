/* What the two halves of the kprobe and kretprobe families share: finding, and attaching. */
#pragma once

#include "trace/probes/kernel_functions.h"

struct kprobe {
    const char *function; /* NULL for a bare address */
    const char *module;   /* NULL unless the probe names one */
    uint64_t offset;      /* from the function, or the address */
    bool is_from_wildcard;
    bool is_system_call; /* the function is a wrapper whose one argument is the registers */
};

bool kprobe_attach(struct probes *probes, const struct attach_job *job, struct failure *failure);
