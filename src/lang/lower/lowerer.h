/*
 * From the typed tree to IR.
 *
 * A value that does not fit a register is not copied until its destination is known, so a string
 * goes straight from the traced process into the ring or a key. No pointer that the verifier tracks
 * is kept while another expression is evaluated, which bounds the stack that a function needs.
 */
#pragma once

#include "base/table.h"
#include "lang/compile.h"
#include "lang/tree.h"
#include "lang/type_rules.h"
#include "system/architecture.h"

struct lowerer;

/* struct bpf_perf_event_data: the registers, the period and the address. */
enum { SAMPLE_COPY_SIZE = ARCHITECTURE_REGISTERS_SIZE + 2 * WORD_SIZE };

/* Where a value is to be written. */
struct destination {
    struct operand address;
    const struct type *type;
    bool is_padded; /* false in the ring, where nothing looks past a string's end */
};

enum value_form {
    VALUE_NOTHING,
    VALUE_SCALAR,  /* `operand`, widened to 64 bits */
    VALUE_STORED,  /* in the program's own memory, at address `operand` */
    VALUE_FOREIGN, /* in the kernel's or a process's memory, at the number `operand` */
    VALUE_BYTES,
    VALUE_ZERO,
    VALUE_MEMBERS,
    VALUE_DEFERRED, /* `write` makes it, from `operand` and `extra` */
};

struct value {
    enum value_form form;
    const struct type *type;
    struct operand operand, extra;
    bool is_packed; /* stored in C's layout: not aligned, widened or padded */
    bool is_kernel; /* foreign, and known not to be in a process */
    const char *bytes;
    const struct value *members;
    void (*write)(struct lowerer *lowerer, const struct value *value, struct destination to);
    const struct node *node; /* that it came from */
};

struct loop {
    struct loop *outer;
    struct operand outcome; /* an enum loop_outcome, in the frame */
    bool may_return;
};

struct lowerer {
    const struct compile_options *options;
    struct diagnostics *diagnostics;
    struct program *program;
    const struct tree *tree;
    struct arena *arena; /* emptied after each unit */
    struct table constants, label_numbers, sites;
    uint32_t zeros, zeros_size; /* a piece of the globals that is never written */
    /* How much the ring must hold: a flood, and what begin, end and timers print. */
    bool streams;
    uint64_t occasional_bytes;

    const target_vector *targets; /* of the unit */
    struct ir_function *root, *function;
    uint32_t frame_used;
    size_t instruction_count; /* in the unit, outside the current function */
    size_t total_instruction_count;
    ir_label finish; /* of the action or predicate */
    struct loop *loop;
    bool uses_typed_arguments, reads_context;
    bool is_in_key;   /* of a map */
    ir_label on_null; /* while a typed pointer is being followed */
};

/* lower_unit.c */
void lower_program(struct lowerer *lowerer);

/* globals.c */
uint32_t globals_reserve(struct lowerer *lowerer, size_t size, size_t alignment);
/* Equal data is stored once. */
struct operand globals_constant(struct lowerer *lowerer, const void *bytes, size_t size);
struct operand globals_zeros(struct lowerer *lowerer, uint32_t size);
uint32_t globals_label(struct lowerer *lowerer, const char *text);
/* This CPU's piece of an array in the globals. */
struct operand globals_stripe(struct lowerer *lowerer, uint32_t start, uint32_t stride,
                              struct operand cpu);
/* Where to count a fault at the node. */
struct operand globals_fault(struct lowerer *lowerer, enum fault_kind kind,
                             const struct node *node);
#define control_field(member) ir_globals(offsetof(struct control, member))

/* layout.c */
void layout_maps(struct lowerer *lowerer);
void layout_finish(struct lowerer *lowerer);

/* memory.c */
struct operand frame_allocate(struct lowerer *lowerer, uint32_t size);
void memory_zero(struct lowerer *lowerer, struct operand address, uint32_t size);
void memory_copy(struct lowerer *lowerer, struct operand to, struct operand from, uint32_t size);
void memory_increment(struct lowerer *lowerer, struct operand address);

struct foreign_read {
    struct operand to, size, from;
    uint32_t size_limit; /* if the size is not constant */
    bool is_string, is_kernel;
    const struct node *node; /* where a failure is counted */
};

/* Returns the helper's result. What cannot be read is left as zeros. */
struct operand memory_read(struct lowerer *lowerer, struct foreign_read read);

/* value.c */
struct value value_scalar(const struct type *type, struct operand operand);
struct value value_stored(const struct type *type, struct operand address);
struct value value_deferred(const struct node *node, struct operand operand, struct operand extra,
                            void (*write)(struct lowerer *, const struct value *,
                                          struct destination));
/* A value of `type` whose bytes are these words. */
struct value value_words(struct lowerer *lowerer, const struct type *type,
                         const struct operand *words, size_t count);
void value_store(struct lowerer *lowerer, struct value value, struct destination to);
/* A copy of its own in the frame, as `type`. */
struct value value_copy(struct lowerer *lowerer, struct value value, const struct type *type);
/* In the program's memory as `type`, which takes a copy only if it is not there already. */
struct value value_settle(struct lowerer *lowerer, struct value value, const struct type *type);
/* The same bytes as a foreign value, so that they can be read in any way. */
struct value value_expose(struct lowerer *lowerer, struct value value);
struct value value_member(struct lowerer *lowerer, struct value object, const struct field *field);
/* Reads a scalar that is still in memory; leaves anything else as it is. */
struct value value_load(struct lowerer *lowerer, struct value value);

/* lower_expression.c */
struct value lower_value(struct lowerer *lowerer, const struct node *node);
struct operand lower_scalar(struct lowerer *lowerer, const struct node *node);
/* The node's children from `first` on, in order, each safe from the effects of the later ones. */
struct value *lower_children(struct lowerer *lowerer, const struct node *node, size_t first);
/* Goes to `label` if the condition's truth is `when`. */
void lower_branch(struct lowerer *lowerer, const struct node *condition, bool when, ir_label label);
struct operand lower_test(struct lowerer *lowerer, uint32_t condition, struct operand left,
                          struct operand right);
struct operand lower_arithmetic(struct lowerer *lowerer, const struct node *node,
                                struct operand left, struct operand right);

/* lower_access.c */
/* Like lower_value, but a scalar in memory stays there. */
struct value lower_place(struct lowerer *lowerer, const struct node *node);
struct value lower_argument(struct lowerer *lowerer, const struct node *node);
struct value lower_member(struct lowerer *lowerer, const struct node *node);
struct value lower_element(struct lowerer *lowerer, const struct node *node);
struct value lower_dereference(struct lowerer *lowerer, const struct node *node);
struct value lower_address(struct lowerer *lowerer, const struct node *node);
struct value lower_convert(struct lowerer *lowerer, const struct node *node);
struct operand lower_context_word(struct lowerer *lowerer, int64_t offset);

/* lower_compare.c */
/* Zero exactly if the two are equal in their first `most` bytes. */
struct operand lower_difference(struct lowerer *lowerer, struct value left, struct value right,
                                uint32_t most);
struct value lower_match(struct lowerer *lowerer, const struct node *node);

/* lower_statement.c */
struct value lower_block(struct lowerer *lowerer, const struct node *node);
struct value lower_if(struct lowerer *lowerer, const struct node *node);
struct value lower_variable(struct lowerer *lowerer, const struct node *node);
struct value lower_assignment(struct lowerer *lowerer, const struct node *node);
struct value lower_update(struct lowerer *lowerer, const struct node *node);
void variable_bind(struct lowerer *lowerer, struct variable *variable);
void variable_store(struct lowerer *lowerer, const struct variable *variable, struct value value);

/* lower_loop.c */
struct value lower_while(struct lowerer *lowerer, const struct node *node);
struct value lower_for_range(struct lowerer *lowerer, const struct node *node);
struct value lower_for_map(struct lowerer *lowerer, const struct node *node);
struct value lower_jump(struct lowerer *lowerer, const struct node *node);
/* Ends this run of the action, from inside any loop. */
void lower_leave(struct lowerer *lowerer);
void lower_exit(struct lowerer *lowerer, const struct node *node, struct operand code);

struct callback {
    struct ir_function *function, *caller;
    struct operand parameter;
};

/* Code goes into the new function until callback_end, which makes it ask for the next turn. */
struct callback callback_begin(struct lowerer *lowerer, enum function_kind kind);
void callback_end(struct lowerer *lowerer, struct callback callback);
void callback_repeat(struct lowerer *lowerer, struct callback callback, struct operand count);

/* lower_map.c */
#define map_field(map, member) ir_globals((map)->state + offsetof(struct map_state, member))
/* The key of a NODE_MAP, in the frame; nothing for a map that is kept in the globals. */
struct operand map_key(struct lowerer *lowerer, const struct node *entry);
struct operand map_find(struct lowerer *lowerer, const struct map *map, struct operand key);
/* The address of the value, which starts as zeros. With no room, goes to `dropped`. */
struct operand map_find_or_add(struct lowerer *lowerer, const struct map *map, struct operand key,
                               ir_label dropped);
void map_assign(struct lowerer *lowerer, const struct node *entry, struct value value);
struct value map_read(struct lowerer *lowerer, const struct node *node, struct operand key);
struct value lower_map_read(struct lowerer *lowerer, const struct node *node);
struct operand map_delete(struct lowerer *lowerer, const struct map *map, struct operand key);
/* The callback skips keys of another epoch. Once `stop` in the frame is set, no more are visited.
 */
struct callback map_callback_begin(struct lowerer *lowerer, const struct map *map);
void map_visit(struct lowerer *lowerer, const struct map *map, struct callback callback,
               struct operand stop);

/* lower_event.c */
struct record {
    struct operand payload;
    ir_label done;
};

/* Code up to event_close runs if the ring had room. */
struct record event_open(struct lowerer *lowerer, const struct node *node, struct event event);
void event_close(struct lowerer *lowerer, struct record record);
void event_send(struct lowerer *lowerer, const struct node *node, struct event event,
                const struct value *values, size_t count);

/* builtins/process.c: whose address space the current task's addresses are in. */
struct operand lower_process(struct lowerer *lowerer);
struct operand lower_pid(struct lowerer *lowerer);
