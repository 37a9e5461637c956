/*
 * The type information of the kernel or of a module, used where it lies. libbpf copies all of it
 * and searches it from the start for every name, which would be most of a short run's time.
 */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>

#include "base/failure.h"
#include "base/vector.h"

#define BTF_DIRECTORY "/sys/kernel/btf"

/* The names in one of these are indexed when it is first searched. */
enum btf_namespace {
    BTF_TAGS,     /* of structs, unions and enums */
    BTF_TYPEDEFS, /* and of basic types */
    BTF_FUNCTIONS,
    BTF_ENUMERATORS,
    BTF_NAMESPACE_COUNT,
};

struct btf_name {
    uint32_t name_offset, id;
};

struct btf_index {
    struct btf_name *slots; /* NULL until it is built; a free slot's ID is 0 */
    uint32_t mask;
};

struct btf_file {
    const struct btf_file *base; /* a module's IDs and strings continue the kernel's */
    void *bytes;
    size_t size;
    bool is_mapped;
    const char *types, *strings;
    uint32_t first_string, strings_size;
    uint32_t first_id, end_id;
    uint32_t *offsets; /* of each type, from first_id on */
    uint32_t name_counts[BTF_NAMESPACE_COUNT];
    struct btf_index indexes[BTF_NAMESPACE_COUNT];
};

/* `base` is NULL unless this is a module's. Close the file even if this fails. */
bool btf_file_open(struct btf_file *file, const char *path, const struct btf_file *base,
                   struct failure *failure);
void btf_file_close(struct btf_file *file);

/* ID 0, and any that is out of range, is void. */
const struct btf_type *btf_file_type(const struct btf_file *file, uint32_t id);
const char *btf_file_string(const struct btf_file *file, uint32_t offset);
const char *btf_file_name(const struct btf_file *file, uint32_t id);
/* What the ID stands for, behind any typedefs and qualifiers. */
const struct btf_type *btf_file_resolve(const struct btf_file *file, uint32_t id);

/*
 * The first type of this name in the file itself, not in its base, or 0. For an enumerator, that is
 * its enum. `kinds` has a bit for each BTF_KIND_* that will do.
 */
uint32_t btf_file_find(struct btf_file *file, enum btf_namespace space, uint32_t kinds,
                       const char *name);
uint32_t btf_file_find_function(struct btf_file *file, const char *name);

/* Of an enum of either width. The value is sign-extended if the enum is signed. */
uint32_t btf_enumerator_name_offset(const struct btf_type *type, uint32_t index);
uint64_t btf_enumerator_value(const struct btf_type *type, uint32_t index);

/* A descriptor of the kernel's own copy of a module's BTF, or -1 and errno. */
int btf_module_descriptor(const char *module);
