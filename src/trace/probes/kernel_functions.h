/* Which of the kernel's functions can be probed. The kernel's lists are slow to read. */
#pragma once

#include "trace/probes/family.h"

struct kernel_function {
    const char *name, *module;
    uint64_t address;                       /* only from kernel_functions_locate */
    const struct kernel_function *namesake; /* the next function of the same name, or NULL */
};

struct function_list {
    VECTOR(struct kernel_function *) distinct; /* the first of each name */
    struct table by_name;
};

/* Adds lines of the form "NAME [MODULE]", or with `has_addresses`, those of /proc/kallsyms. */
void function_list_parse(struct arena *arena, struct function_list *list, const char *lines,
                         bool has_addresses);
/* From `function` on, the first namesake in a module that matches the pattern, or NULL. */
const struct kernel_function *kernel_function_in(const struct kernel_function *function,
                                                 const char *modules);

/* Those that ftrace can hook, or that --traceable-functions names. NULL on failure. */
const struct function_list *kernel_functions_traceable(struct probes *probes,
                                                       struct failure *failure);
/* Every function of this name. NULL if there is none, or if the kernel hides addresses. */
const struct kernel_function *kernel_functions_locate(struct probes *probes, const char *name);

/* Whether the kernel forbids kprobes in the function. False where it does not tell. */
bool kernel_functions_is_forbidden(struct probes *probes, const char *name);
/* Whether running a probe calls the function, so that a probe on it can hang the machine. */
bool kernel_functions_is_hazardous(const char *name);
/* A hint for a function that does not exist: what took its place, and the nearest names. */
const char *kernel_functions_suggest(struct probes *probes, const char *name);
