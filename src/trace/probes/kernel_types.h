/* The types of the running kernel and its modules. Each file is read when it is first needed. */
#pragma once

#include "trace/probes/btf_types.h"
#include "trace/probes/family.h"

#define KERNEL_MODULE "vmlinux"

/* A function or type, and whose BTF has it. */
struct kernel_entity {
    struct btf_scope *scope; /* NULL if there is none */
    uint32_t id;
};

/* NULL if the kernel has no BTF, and then `failure` (may be NULL) says so. */
struct btf_scope *kernel_scope(struct probes *probes, struct failure *failure);
/*
 * Goes through the scopes whose names match: the kernel's, and then the modules'. Start with
 * *cursor at 0. Returns NULL at the end.
 */
struct btf_scope *kernel_scope_next(struct probes *probes, const char *pattern, size_t *cursor);

/* These look in `home` (may be NULL) first, then in the kernel, and then in every module. */
const struct type *kernel_find_type(struct probes *probes, struct btf_scope *home,
                                    enum type_tag tag, const char *name);
const struct type *kernel_find_enumerator(struct probes *probes, struct btf_scope *home,
                                          const char *name, uint64_t *value);
/* In the modules that match a pattern. */
struct kernel_entity kernel_find_function(struct probes *probes, const char *modules,
                                          const char *name);
void kernel_offer_type_names(struct probes *probes, enum type_tag tag, struct nearest *nearest);

/* The BTF_KIND_FUNC_PROTO of a function. */
const struct btf_type *kernel_prototype(struct kernel_entity function);
