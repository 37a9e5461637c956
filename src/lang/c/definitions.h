/* The C in a script: directives, structs, unions, enums and typedefs, with no C compiler. */
#pragma once

#include "lang/diagnostic.h"
#include "lang/environment.h"

struct c_options {
    struct diagnostics *diagnostics; /* its arena holds everything */
    const struct environment *environment;
    const struct files *files;
    string_vector include_directories;
};

struct c_definitions *c_definitions_new(const struct c_options *options);

/*
 * Reads the one directive or declaration that starts at `offset`, along with any text that a
 * conditional skips, and returns the offset after it.
 */
size_t c_read_item(struct c_definitions *definitions, const struct source *source, size_t offset);
/* As #include "path". `span` is blamed if it cannot be read. */
void c_include(struct c_definitions *definitions, const char *path, struct span span);
/* At the end of a script: a conditional that is still open is an error. */
void c_finish(struct c_definitions *definitions);

/*
 * If a #define is invoked by the name at `name`, returns its full expansion and sets *end to the
 * offset after the invocation. Otherwise NULL.
 */
const char *c_expand_macro(struct c_definitions *definitions, struct span name, size_t *end);

/*
 * What the script and its own headers define, or else what an included system header defines and
 * the kernel does not, such as struct dirent. NULL otherwise.
 */
const struct type *c_find_type(struct c_definitions *definitions, enum type_tag tag,
                               const char *name);
/*
 * The same for a probe that sees a program's data (a uprobe, a USDT probe or a system call). There
 * libc's struct sigaction or struct msghdr is meant, even though the kernel has its own.
 */
const struct type *c_find_user_type(struct c_definitions *definitions, enum type_tag tag,
                                    const char *name);
/* Only what the script and its own headers define; NULL otherwise. */
const struct type *c_find_enumerator(struct c_definitions *definitions, const char *name,
                                     uint64_t *value);
/* Types that need no definition: "unsigned long", "uint32_t", "size_t", "u64" and the like. */
const struct type *c_basic_type(const char *name);
/*
 * The last resort for a name: constants of the system's headers, and kernel flags that derive from
 * an enum, as REQ_SYNC does from __REQ_SYNC. Returns the type that C gives it, which tells
 * UINT64_MAX from -1, or NULL if there is no such name.
 */
const struct type *c_find_constant(struct c_definitions *definitions, const char *name,
                                   uint64_t *value);
