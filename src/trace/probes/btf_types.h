/* BTF's types as the language's. A struct's members are converted only when they are used. */
#pragma once

#include "base/table.h"
#include "lang/environment.h"
#include "system/btf_file.h"

/* The kernel's types, or a module's together with the kernel's. */
struct btf_scope {
    struct arena *arena;
    const char *name;         /* "vmlinux", or the module's */
    struct btf_scope *kernel; /* NULL in the kernel's own */
    struct btf_file file;
    struct table converted; /* by ID */
};

const struct type *btf_scope_convert(struct btf_scope *scope, uint32_t id);
/* A bit for each BTF_KIND_* that the tag stands for. */
uint32_t btf_kinds_of_tag(enum type_tag tag);

/* These two look only at what the scope itself defines, and return NULL if that has no such. */
const struct type *btf_scope_find_type(struct btf_scope *scope, enum type_tag tag,
                                       const char *name);
const struct type *btf_scope_find_enumerator(struct btf_scope *scope, const char *name,
                                             uint64_t *value);
