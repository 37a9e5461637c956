/* Turns allocated IR into BPF instructions. */
#include <assert.h>

#include "bpf/allocate.h"
#include "bpf/assemble.h"

enum { VALUE_TEMPORARY = BPF_REG_0, ADDRESS_TEMPORARY = BPF_REG_5 };

/* A whole call chain has 512 bytes. A program that calls its actions keeps only a little. */
enum { STACK_SIZE = 512, CALLER_STACK_SIZE = 96 };

/*
 * The verifier follows the fall-through of a branch first, and can have only 8,192 other sides
 * waiting. In a function this long, branches are turned round so that it skips blocks first.
 */
enum { LONG_FUNCTION = 4000 };

struct reference {
    size_t instruction;
    struct ir_function *function;
};

struct encoder {
    struct assembler assembler;
    const struct code_options *options;
    struct ir_function *function;
    VECTOR(struct ir_function *) queue;
    VECTOR(struct reference) references;
};

struct memory {
    int base;
    int32_t offset;
};

static bool fits_immediate(struct operand operand)
{
    return ir_is_constant(operand) && operand.value == (int32_t)operand.value;
}

static struct home home_of(const struct encoder *encoder, uint32_t virtual)
{
    return encoder->function->placement->homes[virtual];
}

/* The machine register that an operand is, or is based on; -1 if there is none. */
static int register_of(const struct encoder *encoder, struct operand operand)
{
    if (operand.kind != OPERAND_REGISTER || home_of(encoder, operand.index).kind != HOME_REGISTER)
        return -1;
    return home_of(encoder, operand.index).where;
}

static int spill_base(struct home home)
{
    return home.kind == HOME_STACK ? BPF_REG_10 : SCRATCH_REGISTER;
}

static void add_constant(struct encoder *encoder, int destination, int32_t value)
{
    if (value)
        assemble(&encoder->assembler, BPF_ALU64 | BPF_ADD, destination, 0, 0, value);
}

static void refer_to(struct encoder *encoder, struct ir_function *function)
{
    struct arena *arena = encoder->assembler.arena;
    arena_push(arena, &encoder->references, {assemble_position(&encoder->assembler), function});
    if (!function->placement->is_queued)
        arena_push(arena, &encoder->queue, function);
    function->placement->is_queued = true;
}

/* Gets an operand into a register, apart from an offset. Touches only `temporary`. */
static struct memory locate(struct encoder *encoder, struct operand operand, int temporary)
{
    struct assembler *assembler = &encoder->assembler;
    const struct placement *placement = encoder->function->placement;
    struct home home;
    switch (operand.kind) {
    case OPERAND_REGISTER:
        home = home_of(encoder, operand.index);
        if (home.kind == HOME_REGISTER)
            return (struct memory){home.where, (int32_t)operand.value};
        assemble_load(assembler, temporary, spill_base(home), home.where, 8);
        return (struct memory){temporary, (int32_t)operand.value};
    case OPERAND_FRAME:
        return (struct memory){placement->in_scratch ? SCRATCH_REGISTER : BPF_REG_10,
                               placement->frame_offset + (int32_t)operand.value};
    case OPERAND_CONTEXT:
        assemble_load(assembler, temporary, BPF_REG_10, STACK_CONTEXT, 8);
        return (struct memory){temporary, (int32_t)operand.value};
    case OPERAND_CALLBACK_DATA:
        return (struct memory){BPF_REG_10, STACK_SCRATCH};
    case OPERAND_GLOBALS:
        assemble_wide(assembler, temporary, BPF_PSEUDO_MAP_IDX_VALUE,
                      (uint64_t)operand.value << 32 | IR_MAP_GLOBALS);
        break;
    case OPERAND_MAP:
        assemble_wide(assembler, temporary, BPF_PSEUDO_MAP_IDX, operand.index);
        break;
    case OPERAND_CALLBACK:
        refer_to(encoder, operand.function);
        assemble_wide(assembler, temporary, BPF_PSEUDO_FUNC, 0);
        break;
    default:
        assert(ir_is_constant(operand));
        assemble_constant(assembler, temporary, operand.value);
    }
    return (struct memory){temporary, 0};
}

static void load_into(struct encoder *encoder, int destination, struct operand operand)
{
    struct memory memory = locate(encoder, operand, destination);
    assemble_move(&encoder->assembler, destination, memory.base);
    add_constant(encoder, destination, memory.offset);
}

static int source(struct encoder *encoder, struct operand operand, int temporary)
{
    if (register_of(encoder, operand) >= 0 && operand.value == 0)
        return register_of(encoder, operand);
    load_into(encoder, temporary, operand);
    return temporary;
}

static struct memory reach(struct encoder *encoder, struct operand address)
{
    struct memory memory = locate(encoder, address, ADDRESS_TEMPORARY);
    if (memory.offset == (int16_t)memory.offset)
        return memory;
    assemble_move(&encoder->assembler, ADDRESS_TEMPORARY, memory.base);
    add_constant(encoder, ADDRESS_TEMPORARY, memory.offset);
    return (struct memory){ADDRESS_TEMPORARY, 0};
}

/* The register in which to compute a result, before keep_result. */
static int work_register(const struct encoder *encoder, const struct instruction *instruction)
{
    struct home home = home_of(encoder, instruction->result);
    return home.kind == HOME_REGISTER ? home.where : VALUE_TEMPORARY;
}

static void keep_result(struct encoder *encoder, const struct instruction *instruction, int from)
{
    struct home home = home_of(encoder, instruction->result);
    if (!instruction->result)
        return;
    if (home.kind == HOME_REGISTER)
        assemble_move(&encoder->assembler, home.where, from);
    else
        assemble_store(&encoder->assembler, spill_base(home), home.where, from, 8);
}

/* An instruction whose second operand may be an immediate. */
static void apply(struct encoder *encoder, uint8_t code, int left, struct operand right,
                  int32_t offset)
{
    if (fits_immediate(right))
        assemble(&encoder->assembler, code | BPF_K, left, 0, offset, (int32_t)right.value);
    else
        assemble(&encoder->assembler, code | BPF_X, left, source(encoder, right, ADDRESS_TEMPORARY),
                 offset, 0);
}

static void encode_branch(struct encoder *encoder, const struct instruction *instruction)
{
    int left = source(encoder, instruction->operands[0], VALUE_TEMPORARY);
    if (encoder->function->instructions.count < LONG_FUNCTION) {
        apply(encoder, BPF_JMP | instruction->operation, left, instruction->operands[1], 0);
    } else {
        apply(encoder, BPF_JMP | ir_negate_condition(instruction->operation), left,
              instruction->operands[1], 1);
        assemble(&encoder->assembler, BPF_JMP | BPF_JA, 0, 0, 0, 0);
    }
    assemble_aim(&encoder->assembler, instruction->label);
    encoder->assembler.is_reachable = true;
}

static void encode_arithmetic(struct encoder *encoder, const struct instruction *instruction)
{
    int work = work_register(encoder, instruction);
    if (work == register_of(encoder, instruction->operands[1]))
        work = VALUE_TEMPORARY;
    load_into(encoder, work, instruction->operands[0]);
    apply(encoder, BPF_ALU64 | instruction->operation, work, instruction->operands[1], 0);
    keep_result(encoder, instruction, work);
}

/* A conversion to the machine's own byte order does nothing, but the verifier cannot follow it. */
static void encode_unary(struct encoder *encoder, const struct instruction *instruction)
{
    int work = work_register(encoder, instruction);
    load_into(encoder, work, instruction->operands[0]);
    if (instruction->opcode == IR_SWAP_BYTES)
        assemble(&encoder->assembler, BPF_ALU | BPF_END | BPF_TO_BE, work, 0, 0,
                 instruction->size * 8);
    else if (instruction->opcode == IR_FORGET)
        assemble(&encoder->assembler, BPF_ALU | BPF_END, work, 0, 0, 64);
    keep_result(encoder, instruction, work);
}

/* Proves a bound right before its use, as older verifiers forget bounds across a spill. */
static void clamp(struct encoder *encoder, int value, uint32_t limit)
{
    struct assembler *assembler = &encoder->assembler;
    if ((limit & (limit + 1)) == 0) {
        assemble(assembler, BPF_ALU64 | BPF_AND | BPF_K, value, 0, 0, (int32_t)limit);
        return;
    }
    assemble(assembler, BPF_JMP | BPF_JLE | BPF_K, value, 0, 1, (int32_t)limit);
    assemble_constant(assembler, value, limit);
}

static void encode_index(struct encoder *encoder, const struct instruction *instruction)
{
    load_into(encoder, VALUE_TEMPORARY, instruction->operands[1]);
    clamp(encoder, VALUE_TEMPORARY, instruction->limit);
    if (instruction->size)
        apply(encoder, BPF_ALU64 | BPF_AND, VALUE_TEMPORARY, ir_constant(-instruction->size), 0);
    load_into(encoder, ADDRESS_TEMPORARY, instruction->operands[0]);
    assemble(&encoder->assembler, BPF_ALU64 | BPF_ADD | BPF_X, ADDRESS_TEMPORARY, VALUE_TEMPORARY,
             0, 0);
    keep_result(encoder, instruction, ADDRESS_TEMPORARY);
}

static void encode_load(struct encoder *encoder, const struct instruction *instruction)
{
    struct memory memory = reach(encoder, instruction->operands[0]);
    int work = work_register(encoder, instruction);
    assemble_load(&encoder->assembler, work, memory.base, memory.offset, instruction->size);
    keep_result(encoder, instruction, work);
}

static void encode_store(struct encoder *encoder, const struct instruction *instruction)
{
    struct operand value = instruction->operands[1];
    struct memory memory = reach(encoder, instruction->operands[0]);
    if (fits_immediate(value))
        assemble(&encoder->assembler, BPF_ST | BPF_MEM | assemble_size(instruction->size),
                 memory.base, 0, memory.offset, (int32_t)value.value);
    else
        assemble_store(&encoder->assembler, memory.base, memory.offset,
                       source(encoder, value, VALUE_TEMPORARY), instruction->size);
}

static void encode_atomic(struct encoder *encoder, const struct instruction *instruction)
{
    struct memory memory = reach(encoder, instruction->operands[0]);
    /* The JIT's loop for a fetching and, or or xor needs r0 for itself, and makes way for it. */
    load_into(encoder, VALUE_TEMPORARY, instruction->operands[1]);
    assemble(&encoder->assembler, BPF_STX | BPF_ATOMIC | BPF_DW, memory.base, VALUE_TEMPORARY,
             memory.offset,
             (int32_t)instruction->operation | (instruction->result ? BPF_FETCH : 0));
    keep_result(encoder, instruction, VALUE_TEMPORARY);
}

static bool is_awaited(const int *sources, size_t count, size_t argument)
{
    for (size_t i = 0; i < count; i++)
        if (i != argument && sources[i] == BPF_REG_1 + (int)argument)
            return true;
    return false;
}

/* Moves registers into r1 and up as if all at once, breaking cycles through r0. */
static void shuffle(struct encoder *encoder, int *sources, size_t count)
{
    for (;;) {
        size_t blocked = count, ready = count;
        for (size_t i = 0; i < count; i++)
            if (sources[i] >= 0)
                *(is_awaited(sources, count, i) && sources[i] != BPF_REG_1 + (int)i ? &blocked
                                                                                    : &ready) = i;
        if (ready < count) {
            assemble_move(&encoder->assembler, BPF_REG_1 + (int)ready, sources[ready]);
            sources[ready] = -1;
        } else if (blocked < count) {
            assemble_move(&encoder->assembler, VALUE_TEMPORARY, sources[blocked]);
            sources[blocked] = VALUE_TEMPORARY;
        } else {
            return;
        }
    }
}

static void load_arguments(struct encoder *encoder, const struct instruction *instruction)
{
    int sources[5];
    for (size_t i = 0; i < instruction->operand_count; i++)
        sources[i] = register_of(encoder, instruction->operands[i]);
    shuffle(encoder, sources, instruction->operand_count);
    for (int i = 0; i < instruction->operand_count; i++) {
        struct operand operand = instruction->operands[i];
        if (register_of(encoder, operand) >= 0)
            add_constant(encoder, BPF_REG_1 + i, (int32_t)operand.value);
        else
            load_into(encoder, BPF_REG_1 + i, operand);
    }
}

static void encode_helper(struct encoder *encoder, const struct instruction *instruction)
{
    load_arguments(encoder, instruction);
    if (instruction->limit)
        clamp(encoder, BPF_REG_2, instruction->limit);
    assemble(&encoder->assembler, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)instruction->operation);
    keep_result(encoder, instruction, BPF_REG_0);
}

static void encode_compare_exchange(struct encoder *encoder, const struct instruction *instruction)
{
    load_arguments(encoder, instruction);
    assemble_move(&encoder->assembler, BPF_REG_0, BPF_REG_2);
    assemble(&encoder->assembler, BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_1, BPF_REG_3, 0,
             BPF_CMPXCHG);
    keep_result(encoder, instruction, BPF_REG_0);
}

static void encode_call(struct encoder *encoder, const struct instruction *instruction)
{
    load_into(encoder, BPF_REG_1, ir_context(0));
    refer_to(encoder, instruction->operands[0].function);
    assemble(&encoder->assembler, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 0);
}

static void leave(struct encoder *encoder, int64_t result)
{
    assemble_constant(&encoder->assembler, BPF_REG_0, result);
    assemble(&encoder->assembler, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void encode_return(struct encoder *encoder, const struct instruction *instruction)
{
    if (encoder->function->kind == FUNCTION_ROOT && encoder->function->placement->in_scratch)
        assemble(&encoder->assembler, BPF_ST | BPF_MEM | BPF_DW, SCRATCH_REGISTER, 0, 0, 0);
    leave(encoder, instruction->operands[0].value);
}

static void encode_jump(struct encoder *encoder, const struct instruction *instruction)
{
    assemble(&encoder->assembler, BPF_JMP | BPF_JA, 0, 0, 0, 0);
    assemble_aim(&encoder->assembler, instruction->label);
}

static void encode_label(struct encoder *encoder, const struct instruction *instruction)
{
    assemble_label(&encoder->assembler, instruction->label);
}

static void encode_parameter(struct encoder *encoder, const struct instruction *instruction)
{
    keep_result(encoder, instruction,
                encoder->function->kind == FUNCTION_LOOP_CALLBACK ? BPF_REG_1 : BPF_REG_2);
}

static void (*const encoders[IR_OPCODES])(struct encoder *, const struct instruction *) = {
    [IR_LABEL] = encode_label,
    [IR_JUMP] = encode_jump,
    [IR_BRANCH] = encode_branch,
    [IR_RETURN] = encode_return,
    [IR_PARAMETER] = encode_parameter,
    [IR_MOVE] = encode_unary,
    [IR_ARITHMETIC] = encode_arithmetic,
    [IR_SWAP_BYTES] = encode_unary,
    [IR_FORGET] = encode_unary,
    [IR_INDEX] = encode_index,
    [IR_LOAD] = encode_load,
    [IR_STORE] = encode_store,
    [IR_ATOMIC] = encode_atomic,
    [IR_COMPARE_EXCHANGE] = encode_compare_exchange,
    [IR_HELPER] = encode_helper,
    [IR_CALL] = encode_call,
};

/*
 * Takes the first free one of this CPU's slots. One slot a CPU would not do: a probe can interrupt
 * or preempt another, and they need not finish in order.
 */
static void claim_scratch(struct encoder *encoder, ir_label claimed, ir_label exhausted)
{
    struct assembler *assembler = &encoder->assembler;
    assemble(assembler, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_get_smp_processor_id);
    assemble_move(assembler, BPF_REG_6, BPF_REG_0);
    assemble_constant(assembler, BPF_REG_7, CODE_MOST_SCRATCH_SLOTS_PER_CPU);
    size_t retry = assemble_position(assembler);
    assemble_store(assembler, BPF_REG_10, STACK_SCRATCH, BPF_REG_6, 4);
    load_into(encoder, BPF_REG_1, ir_map(IR_MAP_SCRATCH));
    load_into(encoder, BPF_REG_2, ir_callback_data());
    assemble(assembler, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_map_lookup_elem);
    apply(encoder, BPF_JMP | BPF_JEQ, BPF_REG_0, ir_constant(0), 0);
    assemble_aim(assembler, exhausted);
    assemble_constant(assembler, BPF_REG_1, 1);
    assemble(assembler, BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_0, BPF_REG_1, 0, BPF_XCHG);
    apply(encoder, BPF_JMP | BPF_JEQ, BPF_REG_1, ir_constant(0), 0);
    assemble_aim(assembler, claimed);
    add_constant(encoder, BPF_REG_6, (int32_t)encoder->options->cpu_count);
    add_constant(encoder, BPF_REG_7, -1);
    apply(encoder, BPF_JMP | BPF_JNE, BPF_REG_7, ir_constant(0),
          (int32_t)retry - (int32_t)assemble_position(assembler) - 1);

    assemble_label(assembler, exhausted);
    load_into(encoder, BPF_REG_1, ir_globals(encoder->options->skipped_runs));
    assemble_constant(assembler, BPF_REG_2, 1);
    assemble(assembler, BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_1, BPF_REG_2, 0, BPF_ADD);
    leave(encoder, encoder->function->result_without_scratch);

    assemble_label(assembler, claimed);
    assemble_move(assembler, SCRATCH_REGISTER, BPF_REG_0);
    /* Leaves no trace of the number of tries, so the verifier takes them all for one. */
    assemble_constant(assembler, BPF_REG_6, 0);
    assemble_constant(assembler, BPF_REG_7, 0);
}

static void encode_prologue(struct encoder *encoder)
{
    struct assembler *assembler = &encoder->assembler;
    const struct ir_function *function = encoder->function;
    if (function->kind == FUNCTION_ROOT) {
        assemble_store(assembler, BPF_REG_10, STACK_CONTEXT, BPF_REG_1, 8);
        if (!function->placement->in_scratch)
            return;
        claim_scratch(encoder, function->label_count, function->label_count + 1);
    } else {
        int data = function->kind == FUNCTION_LOOP_CALLBACK ? BPF_REG_2 : BPF_REG_4;
        assemble_load(assembler, SCRATCH_REGISTER, data, 0, 8);
        assemble_load(assembler, BPF_REG_0, data, STACK_CONTEXT - STACK_SCRATCH, 8);
        assemble_store(assembler, BPF_REG_10, STACK_CONTEXT, BPF_REG_0, 8);
    }
    assemble_store(assembler, BPF_REG_10, STACK_SCRATCH, SCRATCH_REGISTER, 8);
}

static void encode_function(struct encoder *encoder, struct ir_function *function)
{
    encoder->function = function;
    function->placement->first_instruction = assemble_position(&encoder->assembler);
    if (encoder->options->dump)
        code_dump_function(encoder->options->dump, function);
    assemble_begin_function(&encoder->assembler, function->label_count + 2);
    encoder->assembler.origin = NULL;
    encode_prologue(encoder);
    vector_each (instruction, &function->instructions) {
        encoder->assembler.origin = instruction->origin;
        assemble_island_if_due(&encoder->assembler);
        encoders[instruction->opcode](encoder, instruction);
    }
}

static bool allocate(struct ir_function *root, uint32_t stack_room, struct code *code)
{
    uint32_t scratch_size;
    bool fits = allocate_root(root, stack_room, &scratch_size);
    if (scratch_size > code->scratch_size)
        code->scratch_size = scratch_size;
    return fits;
}

static bool allocate_program(struct ir_function *main, struct code *code)
{
    uint32_t stack_room = STACK_SIZE;
    vector_each (instruction, &main->instructions) {
        if (instruction->opcode != IR_CALL)
            continue;
        stack_room = CALLER_STACK_SIZE;
        if (!allocate(instruction->operands[0].function, STACK_SIZE - CALLER_STACK_SIZE, code))
            return false;
    }
    return allocate(main, stack_room, code);
}

bool code_generate(struct arena *arena, struct ir_function *main,
                   const struct code_options *options, struct code *code)
{
    struct encoder encoder = {.assembler = {.arena = arena, .code = code}, .options = options};
    if (!allocate_program(main, code))
        return false;
    arena_push(arena, &encoder.queue, main);
    for (size_t i = 0; i < encoder.queue.count; i++)
        encode_function(&encoder, encoder.queue.items[i]);
    vector_each (reference, &encoder.references)
        code->instructions.items[reference->instruction].imm =
            (int32_t)(reference->function->placement->first_instruction - reference->instruction -
                      1);
    return true;
}
