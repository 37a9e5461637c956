#include "bpf/ir.h"

#include <assert.h>

#include "base/memory.h"

const struct opcode_traits ir_opcodes[IR_OPCODES] = {
    [IR_NOTHING] = {"nothing", .is_pure = true},
    [IR_LABEL] = {"label"},
    [IR_JUMP] = {"jump"},
    [IR_BRANCH] = {"branch"},
    [IR_RETURN] = {"return"},
    [IR_PARAMETER] = {"parameter", .is_pure = true},
    [IR_MOVE] = {"move", .is_pure = true},
    [IR_ARITHMETIC] = {"arithmetic", .is_pure = true},
    [IR_SWAP_BYTES] = {"swap", .is_pure = true},
    [IR_FORGET] = {"forget", .is_pure = true},
    [IR_INDEX] = {"index", .is_pure = true},
    [IR_LOAD] = {"load", .is_pure = true},
    [IR_STORE] = {"store"},
    [IR_ATOMIC] = {"atomic"},
    [IR_COMPARE_EXCHANGE] = {"exchange", .clobbers = true},
    [IR_HELPER] = {"helper", .clobbers = true},
    [IR_CALL] = {"call", .clobbers = true},
};

struct ir_function *ir_function_new(struct arena *arena, enum function_kind kind)
{
    struct ir_function *function = arena_new(arena, struct ir_function);
    function->arena = arena;
    function->kind = kind;
    ir_register(function); /* number 0 stands for no register */
    return function;
}

struct operand ir_constant(int64_t value)
{
    return (struct operand){.kind = OPERAND_CONSTANT, .value = value};
}

struct operand ir_frame(int64_t offset)
{
    return (struct operand){.kind = OPERAND_FRAME, .value = offset};
}

struct operand ir_globals(int64_t offset)
{
    return (struct operand){.kind = OPERAND_GLOBALS, .value = offset};
}

struct operand ir_context(int64_t offset)
{
    return (struct operand){.kind = OPERAND_CONTEXT, .value = offset};
}

struct operand ir_map(uint32_t index)
{
    return (struct operand){.kind = OPERAND_MAP, .index = index};
}

struct operand ir_callback(struct ir_function *function)
{
    return (struct operand){.kind = OPERAND_CALLBACK, .function = function};
}

struct operand ir_callback_data(void)
{
    return (struct operand){.kind = OPERAND_CALLBACK_DATA};
}

struct operand ir_at(struct operand address, int64_t offset)
{
    address.value += offset;
    return address;
}

bool ir_is_constant(struct operand operand)
{
    return operand.kind == OPERAND_CONSTANT;
}

static struct operand new_register(struct ir_function *function, bool holds_pointer)
{
    arena_push(function->arena, &function->holds_pointer, holds_pointer);
    return (struct operand){.kind = OPERAND_REGISTER, .index = function->holds_pointer.count - 1};
}

struct operand ir_register(struct ir_function *function)
{
    return new_register(function, false);
}

struct operand ir_pointer_register(struct ir_function *function)
{
    return new_register(function, true);
}

ir_label ir_label_new(struct ir_function *function)
{
    return function->label_count++;
}

static void add(struct ir_function *function, struct instruction instruction,
                const struct operand *operands, size_t count)
{
    instruction.operand_count = count;
    instruction.operands = count ? arena_array(function->arena, struct operand, count) : NULL;
    for (size_t i = 0; i < count; i++)
        instruction.operands[i] = operands[i];
    instruction.origin = function->origin;
    arena_push(function->arena, &function->instructions, instruction);
}

static struct operand produce(struct ir_function *function, struct instruction instruction,
                              const struct operand *operands, size_t count, bool is_pointer)
{
    struct operand result = new_register(function, is_pointer);
    instruction.result = result.index;
    add(function, instruction, operands, count);
    return result;
}

void ir_place(struct ir_function *function, ir_label label)
{
    add(function, (struct instruction){.opcode = IR_LABEL, .label = label}, NULL, 0);
}

void ir_jump(struct ir_function *function, ir_label label)
{
    add(function, (struct instruction){.opcode = IR_JUMP, .label = label}, NULL, 0);
}

void ir_branch(struct ir_function *function, uint32_t condition, struct operand left,
               struct operand right, ir_label label)
{
    add(function, (struct instruction){.opcode = IR_BRANCH, .operation = condition, .label = label},
        (struct operand[]){left, right}, 2);
}

void ir_return(struct ir_function *function, int32_t value)
{
    add(function, (struct instruction){.opcode = IR_RETURN}, (struct operand[]){ir_constant(value)},
        1);
}

struct operand ir_parameter(struct ir_function *function)
{
    assert(function->instructions.count == 0);
    return produce(function, (struct instruction){.opcode = IR_PARAMETER}, NULL, 0,
                   function->kind == FUNCTION_MAP_CALLBACK);
}

void ir_move(struct ir_function *function, struct operand to, struct operand from)
{
    assert(to.kind == OPERAND_REGISTER);
    add(function, (struct instruction){.opcode = IR_MOVE, .result = to.index}, &from, 1);
}

struct operand ir_copy(struct ir_function *function, struct operand from)
{
    return produce(function, (struct instruction){.opcode = IR_MOVE}, &from, 1, false);
}

struct operand ir_arithmetic(struct ir_function *function, uint32_t operation, struct operand left,
                             struct operand right)
{
    struct operand folded;
    if (ir_fold(operation, left, right, &folded))
        return folded;
    return produce(function, (struct instruction){.opcode = IR_ARITHMETIC, .operation = operation},
                   (struct operand[]){left, right}, 2, false);
}

struct operand ir_swap_bytes(struct ir_function *function, struct operand value, uint8_t size)
{
    return produce(function, (struct instruction){.opcode = IR_SWAP_BYTES, .size = size}, &value, 1,
                   false);
}

struct operand ir_forget(struct ir_function *function, struct operand value)
{
    return produce(function, (struct instruction){.opcode = IR_FORGET}, &value, 1, false);
}

static struct operand add_index(struct ir_function *function, struct operand address,
                                struct operand offset, uint32_t limit, uint8_t alignment)
{
    if (ir_is_constant(offset) && (uint64_t)offset.value <= limit)
        return ir_at(address, offset.value);
    return produce(function,
                   (struct instruction){.opcode = IR_INDEX, .limit = limit, .size = alignment},
                   (struct operand[]){address, offset}, 2, true);
}

struct operand ir_index(struct ir_function *function, struct operand address, struct operand offset,
                        uint32_t limit)
{
    return add_index(function, address, offset, limit, 0);
}

struct operand ir_index_words(struct ir_function *function, struct operand address,
                              struct operand offset, uint32_t limit)
{
    return add_index(function, address, offset, limit, 8);
}

struct operand ir_load(struct ir_function *function, struct operand address, uint8_t size)
{
    return produce(function, (struct instruction){.opcode = IR_LOAD, .size = size}, &address, 1,
                   false);
}

struct operand ir_load_pointer(struct ir_function *function, struct operand address)
{
    return produce(function, (struct instruction){.opcode = IR_LOAD, .size = 8}, &address, 1, true);
}

void ir_store(struct ir_function *function, struct operand address, struct operand value,
              uint8_t size)
{
    add(function, (struct instruction){.opcode = IR_STORE, .size = size},
        (struct operand[]){address, value}, 2);
}

struct operand ir_atomic(struct ir_function *function, uint32_t operation, struct operand address,
                         struct operand value)
{
    return produce(function, (struct instruction){.opcode = IR_ATOMIC, .operation = operation},
                   (struct operand[]){address, value}, 2, false);
}

struct operand ir_compare_exchange(struct ir_function *function, struct operand address,
                                   struct operand expected, struct operand desired)
{
    return produce(function, (struct instruction){.opcode = IR_COMPARE_EXCHANGE},
                   (struct operand[]){address, expected, desired}, 3, false);
}

void ir_call(struct ir_function *function, struct ir_function *callee)
{
    add(function, (struct instruction){.opcode = IR_CALL}, (struct operand[]){ir_callback(callee)},
        1);
}

struct operand ir_helper_call(struct ir_function *function, const struct helper_call *call)
{
    size_t count = 0;
    while (count < COUNT_OF(call->arguments) && call->arguments[count].kind != OPERAND_NONE)
        count++;
    struct instruction instruction = {
        .opcode = IR_HELPER, .operation = call->helper, .limit = call->size_limit};
    return produce(function, instruction, call->arguments, count, call->returns_pointer);
}
