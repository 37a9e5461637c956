/* The standard library. One row describes each builtin: how it is called, checked and lowered. */
#pragma once

#include "lang/tree.h"

struct checker;
struct lowerer;

struct builtin {
    const char *name;
    /*
     * A letter an argument. Those after `|` are optional, and `*` repeats the last.
     *   i integer          c constant integer     p pointer or integer
     *   s string           S constant string      v any value
     *   m whole map        t type or expression   w left to `check`, as written
     */
    const char *parameters;
    const char *usage, *help;

    const struct type *result; /* void if NULL, unless `check` sets it */
    /* May be NULL. Returns the call with its type set, or a node to stand in its place. */
    struct node *(*check)(struct checker *checker, struct node *call, const struct syntax *written);
    struct value (*lower)(struct lowerer *lowerer, const struct node *call);

    /* In place of all that, it may be a macro in the language itself: its parameters and body. */
    const char *macro;

    int variant; /* tells rows apart that share their functions */
    bool is_unsafe, has_effects, is_hidden;
};

/* Each ends with a row that has no name. */
extern const struct builtin aggregation_builtins[], context_builtins[], map_builtins[],
    meta_builtins[], output_builtins[], process_builtins[], string_builtins[], address_builtins[];

/* The row after `previous`, or the first for NULL; NULL after the last. */
const struct builtin *builtin_next(const struct builtin *previous);
bool builtin_accepts(const struct builtin *builtin, size_t argument_count);
/* The letter of an argument that builtin_accepts allows. */
char builtin_parameter(const struct builtin *builtin, size_t index);

/* output.c: parses the call's first argument, and fits the others to it. */
const struct format *check_format(struct checker *checker, struct node *call);
/* string.c: what str() gives. It has room for one byte past max_strlen, which shows a cut. */
const struct type *type_of_read_string(struct arena *arena, const struct settings *settings);
