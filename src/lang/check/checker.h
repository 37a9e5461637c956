/*
 * From syntax to a typed tree.
 *
 * Macros and `comptime` depend on types, and a map's type may come from a later probe. So each pass
 * builds the whole tree afresh, and only the types of variables and maps carry over. What has no
 * type yet is taken for a provisional integer. An error abandons just its statement, and counts
 * only in a pass that learnt nothing new. Most scripts take one pass or two.
 */
#pragma once

#include "base/table.h"
#include "lang/c/definitions.h"
#include "lang/compile.h"
#include "lang/tree.h"
#include "lang/type_rules.h"

struct inferred_map {
    struct map map; /* first, so that a node's map leads back here */
    struct slot key, value;
    enum { SHAPE_UNKNOWN, SHAPE_SCALAR, SHAPE_KEYED } shape;
    struct span first_mention; /* in this pass, or its declaration */
    unsigned last_pass, mentions;
    bool is_assigned, is_updated_live, is_ended_live;
    struct call *advancer; /* a clear() that no mention has followed yet */
    const struct variant *advancing_variant;
};

/* What a macro's parameter stands for. */
struct binding {
    const char *name;
    const struct syntax *argument;
    struct variable *variable;
    struct inferred_map *map;
};

struct expansion {
    VECTOR(struct binding) bindings;
    struct scope *caller;
    const struct span *call;
    bool is_library;
    unsigned depth;
};

struct scope {
    struct scope *parent;        /* NULL at the top of an action or a macro */
    struct expansion *expansion; /* NULL outside macros */
    const void *identity;        /* the same in every pass */
    struct table variables;
    struct node *block;
    const struct syntax *statement; /* being checked */
    unsigned loop_depth;
};

/* The part of the checker's state that an error must restore. */
struct checker_place {
    struct scope *scope;
    unsigned depth, loop_depth;
    bool repeats; /* in a loop, or unrolled */
    bool is_dead; /* behind a condition that is constant and false */
};

enum argument_list { ARGUMENTS_NUMBERED, ARGUMENTS_STACKED, ARGUMENTS_NAMED, ARGUMENTS_RESULT };

/* Another target can share a variant if it agrees on all of these. */
struct dependence {
    VECTOR(struct argument_use {
        enum argument_list list;
        size_t number;
        const struct argument *argument;
    })
    arguments;
    bool on_all_arguments, on_identity;
};

struct named_parameter {
    const char *name, *description;
};

struct checker {
    const struct compile_options *options;
    struct diagnostics *diagnostics;
    struct c_definitions *definitions;
    const struct script *script;
    struct program *program;
    struct arena *lasting, *arena; /* the second is emptied before each pass */
    jmp_buf *abandon;              /* leaves the compiler altogether */

    struct table maps, identities, variables, macros, builtins, library, automata, signatures;
    VECTOR(struct inferred_map *) map_list;
    VECTOR(struct named_parameter) named_parameters;

    unsigned pass;
    bool has_changed, has_failed;
    bool trusts_guesses; /* no more is to be learnt, so what is still provisional is an integer */
    bool wants_guesses;
    unsigned hoisted_count, hoist_searches; /* in all, and in this pass */
    struct diagnostic first_error;
    size_t node_count, total_node_count;

    struct tree *tree;
    struct variant *variant;
    const target_vector *block_targets;
    struct dependence dependence;
    struct checker_place place;
};

/* check_script.c */
void check_script(struct checker *checker, const target_vector *targets_by_block);
const struct target *checker_target(const struct checker *checker);
const struct signature *checker_signature(struct checker *checker, struct span span);
/* NULL if the probe has no such argument. `name` is for ARGUMENTS_NAMED. */
struct node *check_argument(struct checker *checker, struct span span, enum argument_list list,
                            size_t number, const char *name);

/* node.c */
struct span checker_span(const struct checker *checker, const struct syntax *syntax);
#define check_error(checker, span, ...) diagnose_error((checker)->diagnostics, span, __VA_ARGS__)
/* For a limit that has been passed, which no further pass could mend. */
#define check_fatal(checker, span, ...)                                                            \
    ((checker)->diagnostics->escape = (checker)->abandon, check_error(checker, span, __VA_ARGS__))
const char *checker_type_name(struct checker *checker, const struct type *type);
void checker_count_nodes(struct checker *checker, struct span span, size_t count);
void checker_limit_type(struct checker *checker, struct span span, const struct type *type);
struct node *node_new(struct checker *checker, enum node_kind kind, struct span span,
                      const struct type *type);
struct node *node_add(struct checker *checker, struct node *parent, struct node *child);
struct node *node_wrap(struct checker *checker, enum node_kind kind, const struct type *type,
                       struct node *child);
struct node *node_constant(struct checker *checker, struct span span, const struct type *type,
                           uint64_t value);
struct node *node_literal(struct checker *checker, struct span span, uint64_t value,
                          bool is_negative);
struct node *node_bool(struct checker *checker, struct span span, bool value);
struct node *node_text(struct checker *checker, struct span span, const char *text, size_t length);
struct node *node_string(struct checker *checker, struct span span, const char *text);
struct node *node_nothing(struct checker *checker, struct span span);
/* A tuple, or a record if there are names. */
struct node *node_composite(struct checker *checker, struct span span, struct node **members,
                            const char **names, size_t count);
bool node_is_text(const struct node *node);
/* A constant, a known string, or a tuple or record of only such. */
bool node_is_known(const struct node *node);

/* check_expression.c */
/* Unless `is_wanted`, the value is discarded, and an if may have branches of unlike types. */
struct node *check_any(struct checker *checker, const struct syntax *syntax, bool is_wanted);
struct node *check_value(struct checker *checker, const struct syntax *syntax);
struct node *check_integer(struct checker *checker, const struct syntax *syntax);
struct node *check_constant(struct checker *checker, const struct syntax *syntax);
struct node *check_condition(struct checker *checker, const struct syntax *syntax);
struct node *require_integer(struct checker *checker, struct node *node);
struct node *require_condition(struct checker *checker, struct node *node);
/* Reads a pointer to characters as str() would. */
struct node *require_string(struct checker *checker, struct node *node);

/* check_operator.c */
struct node *check_unary(struct checker *checker, const struct syntax *syntax);
struct node *check_binary(struct checker *checker, const struct syntax *syntax);
struct node *node_binary(struct checker *checker, struct span span, enum operator_kind operation,
                         struct node *left, struct node *right);
struct node *node_match(struct checker *checker, struct span span, struct node *string,
                        const struct node *pattern, bool is_literal);

/* check_access.c */
struct node *check_field(struct checker *checker, const struct syntax *syntax);
struct node *check_index(struct checker *checker, const struct syntax *syntax);
struct node *node_dereference(struct checker *checker, struct span span, struct node *pointer);
struct node *node_address(struct checker *checker, const struct syntax *syntax,
                          struct node *operand);
struct field checker_find_field(struct checker *checker, struct span span, const struct type *type,
                                const char *name);

/* check_type.c */
const struct type *check_type(struct checker *checker, const struct syntax *syntax);
/* An expression is checked but not evaluated. */
const struct type *check_type_of(struct checker *checker, const struct syntax *syntax);
const struct type *checker_find_type(struct checker *checker, enum type_tag tag, const char *name);
struct node *check_cast(struct checker *checker, const struct syntax *syntax);
struct node *node_convert(struct checker *checker, struct span span, const struct type *type,
                          struct node *operand);

/* check_variable.c */
/* What stands for `origin` within the scope, the same in every pass. */
const void *scope_identify(struct checker *checker, const struct scope *scope, const void *origin);
void scope_enter(struct checker *checker, struct scope *scope, const void *origin,
                 struct expansion *expansion);
const struct binding *scope_binding(const struct scope *scope, const char *name);
struct variable *scope_find(struct checker *checker, const char *name);
struct variable *scope_require(struct checker *checker, const struct syntax *syntax);
struct variable *scope_declare(struct checker *checker, const char *name);
struct node *check_variable(struct checker *checker, const struct syntax *syntax);
struct node *check_let(struct checker *checker, const struct syntax *syntax);
struct node *assign_variable(struct checker *checker, const struct syntax *target,
                             struct node *value);
const struct type *slot_read(struct checker *checker, struct slot *slot);
/* False if the slot cannot hold the type as well. */
bool slot_widen(struct checker *checker, struct slot *slot, const struct type *type,
                struct span span);

/* check_map.c */
void check_map_declarations(struct checker *checker);
void check_maps_finish(struct checker *checker);
struct inferred_map *checker_find_map(struct checker *checker, const struct syntax *syntax);
struct inferred_map *inferred(const struct node *node);
struct node *check_map_reference(struct checker *checker, const struct syntax *syntax);
/* An entry of the map, with `key` or none, whose type is not set yet. */
struct node *node_map_entry(struct checker *checker, struct node *reference, struct node *key);
struct node *check_map_entry(struct checker *checker, const struct syntax *syntax);
struct node *check_map_read(struct checker *checker, const struct syntax *syntax);
const struct type *map_read_type(struct checker *checker, const struct node *node);
struct node *assign_map(struct checker *checker, struct node *entry, struct node *value);
void map_accept_value(struct checker *checker, struct node *entry, enum aggregation aggregation,
                      const struct type *type);
void map_note_update(struct checker *checker, const struct node *entry);

/* check_statement.c */
struct node *check_block(struct checker *checker, const struct syntax *syntax, bool is_wanted);
struct node *check_if(struct checker *checker, const struct syntax *syntax, bool is_wanted);
struct node *check_assignment(struct checker *checker, const struct syntax *syntax);
struct node *check_step(struct checker *checker, const struct syntax *syntax);
struct node *check_loop(struct checker *checker, const struct syntax *syntax);
struct node *check_unroll(struct checker *checker, const struct syntax *syntax);
struct node *check_jump(struct checker *checker, const struct syntax *syntax);
/* NULL if it has an error, which is kept in case this pass proves to be the last. */
struct node *check_guarded(struct checker *checker, const struct syntax *syntax, bool is_wanted);

/* check_call.c */
void check_index_callables(struct checker *checker);
struct node *check_name(struct checker *checker, const struct syntax *syntax, bool is_wanted);
struct node *check_call(struct checker *checker, const struct syntax *syntax, bool is_wanted);
/* Follows a macro's parameter to what was written for it, and moves *scope to where that was. */
const struct syntax *checker_resolve(const struct syntax *syntax, struct scope **scope);
/* The bare word that an argument is, or NULL. */
const char *checker_word(struct checker *checker, const struct syntax *syntax);
bool checker_is_callable(struct checker *checker, const char *name);
/* A call of a builtin, with arguments that are checked already. */
struct node *node_call(struct checker *checker, struct span span, const char *name,
                       struct node **arguments, size_t count);
/* The same arguments, given to another builtin. */
struct node *check_as_builtin(struct checker *checker, const char *name,
                              const struct syntax *written);
