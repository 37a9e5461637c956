/* Stacks and addresses as text. */
#pragma once

#include <sys/types.h>

#include "base/text.h"
#include "lang/type.h"

struct symbol_options {
    bool user; /* the script has user stacks or symbols, so follow what processes map */
    pid_t pid; /* only this process matters; 0 for all */
    bool demangle, show_debug_info;
    string_vector debug_directories;
};

/* Call before probes go live. Symbol tables are read only when first needed. */
struct symbols *symbols_open(const struct symbol_options *options);
/* Readable when symbols_update has work to do; -1 if it never will. */
int symbols_descriptor(const struct symbols *symbols);
void symbols_update(struct symbols *symbols);
/* Reports of forks, execs and mappings that the kernel dropped. Some addresses may lack names. */
uint64_t symbols_count_lost(const struct symbols *symbols);
void symbols_close(struct symbols *symbols);

/* The function's name, or the address in hex if it has none. Not for PROCESS_LABEL. */
void symbols_write_name(struct symbols *symbols, struct text *out, struct symbol_value symbol);
/* A newline, then a line a frame in the type's mode, indented unless it is for JSON. */
void symbols_write_stack(struct symbols *symbols, struct text *out, const struct type *type,
                         const struct stack_value *stack, bool indent);
