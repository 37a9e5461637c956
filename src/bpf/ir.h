/*
 * The three-address code that the front end writes and the back end turns into BPF.
 *
 * Jumps only go forward: a loop is a function that a kernel helper calls back. A register may be
 * written more than once, but must have been written on every path to a read.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

/* The maps that every program has, by their index. */
enum { IR_MAP_GLOBALS, IR_MAP_SCRATCH, IR_FIXED_MAPS };

enum operand_kind {
    OPERAND_NONE,
    OPERAND_CONSTANT,
    OPERAND_REGISTER, /* as an address, it has an offset too */
    /* Addresses. */
    OPERAND_FRAME, /* memory of this run, shared by a function and its callbacks */
    OPERAND_GLOBALS,
    OPERAND_CONTEXT,
    /* Only as arguments of a call. */
    OPERAND_MAP,
    OPERAND_CALLBACK,
    OPERAND_CALLBACK_DATA,
};

struct operand {
    enum operand_kind kind;
    uint32_t index; /* of a register or a map */
    union {
        int64_t value; /* a constant, or an address's offset */
        struct ir_function *function;
    };
};

enum opcode {
    IR_NOTHING,
    IR_LABEL,
    IR_JUMP,
    IR_BRANCH,    /* to `label` if operands 0 and 1 satisfy `operation` */
    IR_RETURN,    /* a constant */
    IR_PARAMETER, /* a callback's index or key; must come first */
    IR_MOVE,
    IR_ARITHMETIC,
    IR_SWAP_BYTES,
    IR_FORGET, /* a copy that the verifier takes for an unknown number, even of a pointer */
    IR_INDEX,  /* address 0 plus operand 1, which is at most `limit` */
    IR_LOAD,
    IR_STORE,
    IR_ATOMIC,           /* applies `operation` at address 0; the result is the old value */
    IR_COMPARE_EXCHANGE, /* at address 0, expecting operand 1; the result is the old value */
    IR_HELPER,           /* number `operation`; if there is a `limit`, operand 1 is at most that */
    IR_CALL,             /* of operand 0's function, which has a frame of its own */
    IR_OPCODES,
};

struct opcode_traits {
    const char *name;
    bool is_pure;  /* may go if its result is unused */
    bool clobbers; /* r0 to r5 */
};

extern const struct opcode_traits ir_opcodes[IR_OPCODES];

typedef uint32_t ir_label;

struct instruction {
    enum opcode opcode;
    uint32_t operation; /* BPF_ADD, BPF_JEQ, BPF_FUNC_... */
    uint32_t result;    /* a register; 0 for none */
    ir_label label;
    uint32_t limit;
    uint8_t size; /* of a memory access; what an index is a multiple of, if that matters */
    uint8_t operand_count;
    struct operand *operands;
    const void *origin; /* the front end's; reported for an instruction that the kernel refuses */
};

enum function_kind {
    FUNCTION_ROOT, /* takes the context and owns a frame */
    FUNCTION_LOOP_CALLBACK,
    FUNCTION_MAP_CALLBACK,
};

struct ir_function {
    struct arena *arena;
    enum function_kind kind;
    VECTOR(struct instruction) instructions;
    VECTOR(bool) holds_pointer; /* by register: whether the verifier knows it as a pointer */
    uint32_t label_count;
    const void *origin; /* of the instructions being added */

    /* Of a root. */
    uint32_t frame_size;
    bool needs_scratch; /* the verifier must know nothing about what is in the frame */
    int32_t result_without_scratch;

    struct placement *placement; /* the back end's */
};

struct ir_function *ir_function_new(struct arena *arena, enum function_kind kind);

struct operand ir_constant(int64_t value);
struct operand ir_frame(int64_t offset);
struct operand ir_globals(int64_t offset);
struct operand ir_context(int64_t offset);
struct operand ir_map(uint32_t index);
struct operand ir_callback(struct ir_function *function);
struct operand ir_callback_data(void);
struct operand ir_at(struct operand address, int64_t offset);
bool ir_is_constant(struct operand operand);

struct operand ir_register(struct ir_function *function);
struct operand ir_pointer_register(struct ir_function *function);
ir_label ir_label_new(struct ir_function *function);

void ir_place(struct ir_function *function, ir_label label);
void ir_jump(struct ir_function *function, ir_label label);
void ir_branch(struct ir_function *function, uint32_t condition, struct operand left,
               struct operand right, ir_label label);
void ir_return(struct ir_function *function, int32_t value);
struct operand ir_parameter(struct ir_function *function);
void ir_move(struct ir_function *function, struct operand to, struct operand from);
struct operand ir_copy(struct ir_function *function, struct operand from);
/* Division is unsigned, and the caller rules out a zero divisor and shifts past 63. */
struct operand ir_arithmetic(struct ir_function *function, uint32_t operation, struct operand left,
                             struct operand right);
struct operand ir_swap_bytes(struct ir_function *function, struct operand value, uint8_t size);
struct operand ir_forget(struct ir_function *function, struct operand value);
struct operand ir_index(struct ir_function *function, struct operand address, struct operand offset,
                        uint32_t limit);
/* The same for an offset in whole words, as the verifier wants proof of that for atomics. */
struct operand ir_index_words(struct ir_function *function, struct operand address,
                              struct operand offset, uint32_t limit);
struct operand ir_load(struct ir_function *function, struct operand address, uint8_t size);
struct operand ir_load_pointer(struct ir_function *function, struct operand address);
void ir_store(struct ir_function *function, struct operand address, struct operand value,
              uint8_t size);
struct operand ir_atomic(struct ir_function *function, uint32_t operation, struct operand address,
                         struct operand value);
struct operand ir_compare_exchange(struct ir_function *function, struct operand address,
                                   struct operand expected, struct operand desired);
void ir_call(struct ir_function *function, struct ir_function *callee);

struct helper_call {
    enum bpf_func_id helper;
    struct operand arguments[5];
    uint32_t size_limit; /* of the second argument, where that is a size that varies */
    bool returns_pointer;
};

struct operand ir_helper_call(struct ir_function *function, const struct helper_call *call);

#define ir_helper(function, name, ...)                                                             \
    ir_helper_call(function,                                                                       \
                   &(struct helper_call){.helper = BPF_FUNC_##name, .arguments = {__VA_ARGS__}})
#define ir_pointer_helper(function, name, ...)                                                     \
    ir_helper_call(function, &(struct helper_call){.helper = BPF_FUNC_##name,                      \
                                                   .arguments = {__VA_ARGS__},                     \
                                                   .returns_pointer = true})
#define IR_NO_ARGUMENTS                                                                            \
    {                                                                                              \
        OPERAND_NONE                                                                               \
    }

/* What the instructions compute, for folding. */
uint64_t ir_compute(uint32_t operation, uint64_t left, uint64_t right);
bool ir_holds(uint32_t condition, uint64_t left, uint64_t right);
uint32_t ir_negate_condition(uint32_t condition);
/* If the result is one of the operands or a constant, sets *result to it. */
bool ir_fold(uint32_t operation, struct operand left, struct operand right, struct operand *result);
