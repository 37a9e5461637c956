/*
 * All that the compiler can ask about the machine. It makes no system call of its own, so it can
 * be tested without privileges. Whatever an answer points to outlives the compilation.
 */
#pragma once

#include "base/failure.h"
#include "base/nearest.h"
#include "base/text.h"
#include "lang/target.h"

enum type_tag { TAG_NONE /* a typedef or a basic type */, TAG_STRUCT, TAG_UNION, TAG_ENUM };

enum search_outcome {
    SEARCH_FOUND,
    SEARCH_MISSING, /* well formed, but nothing matches: `missing_probes` decides */
    SEARCH_INVALID,
};

struct search {
    /* The probe as written, split at its colons, with quotes removed and parameters filled in. */
    string_vector parts;
    target_vector targets; /* in an arena of the environment's */
    const char *message;   /* unless found */
    const char *hint;      /* may be NULL */
    const char *warning;   /* may be NULL */
};

struct user_symbol {
    uint64_t address, size;
    /*
     * Where the file is position-independent: the link-time address of the target itself, against
     * which the instruction pointer gives the load address. Otherwise 0.
     */
    uint64_t anchor;
};

struct environment {
    void *self; /* the first argument of every function here */

    enum search_outcome (*find_targets)(void *self, struct search *search);
    /* Called only for a probe that reads its arguments. NULL on failure. */
    const struct signature *(*describe)(void *self, const struct target *target,
                                        struct failure *failure);

    /* These two look where `target` (may be NULL) lives first, then in the kernel. */
    const struct type *(*find_type)(void *self, const struct target *target, enum type_tag tag,
                                    const char *name);
    /* Returns the enum that has this enumerator, or NULL. */
    const struct type *(*find_enumerator)(void *self, const struct target *target, const char *name,
                                          uint64_t *value);
    void (*offer_type_names)(void *self, enum type_tag tag, struct nearest *nearest);
    bool (*has_kernel_function)(void *self, const char *name);

    bool (*find_kernel_symbol)(void *self, const char *name, uint64_t *address,
                               struct failure *failure);
    bool (*find_user_symbol)(void *self, const struct target *target, const char *name,
                             struct user_symbol *symbol, struct failure *failure);
};

/* Files that a script names, which is all that the compiler reads. */
struct files {
    /* Both leave the cause of a failure in errno. */
    bool (*read)(const char *path, size_t limit, struct text *contents);
    bool (*list)(struct arena *arena, const char *directory, string_vector *names);
    /* The path without links, so that a file is imported once. */
    const char *(*resolve)(struct arena *arena, const char *path);
    bool (*is_world_writable)(const char *directory);
    bool (*cgroup_id)(const char *path, uint64_t *id);
};
