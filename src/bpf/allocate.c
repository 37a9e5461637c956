#include "bpf/allocate.h"

#include "base/memory.h"
#include "bpf/optimise.h"

/*
 * The verifier gives up after a million steps. A function whose paths are this short in all
 * passes even if none is pruned, and leaves room for the others in its program.
 */
enum { UNPRUNED_STEPS_ALLOWED = 20000 };

/* r0 and r5 are the encoder's temporaries. */
enum {
    CALLER_SAVED = 1 << BPF_REG_1 | 1 << BPF_REG_2 | 1 << BPF_REG_3 | 1 << BPF_REG_4,
    CALLEE_SAVED = 1 << BPF_REG_6 | 1 << BPF_REG_7 | 1 << BPF_REG_8 | 1 << BPF_REG_9,
};

/* With no backward jump, a register lives from its first write to its last mention. */
struct lifetime {
    uint32_t start, end;
    uint32_t calls_before, labels_before;
    bool exists, crosses_call, crosses_label;
};

struct free_slot {
    int32_t offset;
    uint32_t since;
};

struct spill_area {
    int32_t next, step;
    VECTOR(struct free_slot) free;
};

struct allocator {
    struct ir_function *function;
    struct placement *placement;
    struct lifetime *lifetimes;
    uint32_t occupants[MAX_BPF_REG];
    struct spill_area stack, scratch;
};

static struct lifetime *measure_lifetimes(const struct ir_function *function)
{
    struct lifetime *lifetimes =
        arena_array(function->arena, struct lifetime, function->holds_pointer.count);
    uint32_t calls = 0, labels = 0, at = 0;
    vector_each (instruction, &function->instructions) {
        for (size_t i = 0; i < instruction->operand_count; i++) {
            if (instruction->operands[i].kind != OPERAND_REGISTER)
                continue;
            struct lifetime *read = &lifetimes[instruction->operands[i].index];
            read->end = at;
            read->crosses_call = calls != read->calls_before;
            read->crosses_label = labels != read->labels_before;
        }
        calls += ir_opcodes[instruction->opcode].clobbers;
        labels += instruction->opcode == IR_LABEL;
        if (!lifetimes[instruction->result].exists)
            lifetimes[instruction->result] = (struct lifetime){
                .start = at, .calls_before = calls, .labels_before = labels, .exists = true};
        at++;
    }
    return lifetimes;
}

/* A pointer must stay on the stack, where the verifier keeps track of it. */
static void spill(struct allocator *allocator, uint32_t virtual)
{
    bool on_stack =
        !allocator->placement->in_scratch || allocator->function->holds_pointer.items[virtual];
    struct spill_area *area = on_stack ? &allocator->stack : &allocator->scratch;
    struct home *home = &allocator->placement->homes[virtual];
    home->kind = on_stack ? HOME_STACK : HOME_SCRATCH;
    /* The whole lifetime moves, so the slot must have been free for all of it. */
    for (size_t i = area->free.count; i-- > 0;) {
        if (area->free.items[i].since > allocator->lifetimes[virtual].start)
            continue;
        home->where = area->free.items[i].offset;
        area->free.items[i] = area->free.items[--area->free.count];
        return;
    }
    home->where = area->next;
    area->next += area->step;
}

static void release(struct allocator *allocator, uint32_t virtual, uint32_t at)
{
    struct home home = allocator->placement->homes[virtual];
    struct spill_area *area = home.kind == HOME_STACK ? &allocator->stack : &allocator->scratch;
    allocator->lifetimes[virtual].exists = false;
    if (home.kind == HOME_REGISTER)
        allocator->occupants[home.where] = 0;
    else
        arena_push(allocator->function->arena, &area->free, {home.where, at});
}

static unsigned usable_registers(const struct allocator *allocator, uint32_t virtual)
{
    const struct lifetime *lifetime = &allocator->lifetimes[virtual];
    unsigned usable = CALLEE_SAVED | (lifetime->crosses_call ? 0 : CALLER_SAVED);
    if (!allocator->placement->in_scratch)
        return usable;
    if (lifetime->crosses_label && !allocator->function->holds_pointer.items[virtual])
        return 0;
    return usable & ~(1U << SCRATCH_REGISTER);
}

/* How much is gained by spilling a register. Pointers go last, as stack is scarce. */
static uint64_t spill_benefit(const struct allocator *allocator, uint32_t virtual)
{
    uint64_t is_number = !allocator->function->holds_pointer.items[virtual];
    return is_number << 32 | allocator->lifetimes[virtual].end;
}

static int choose_register(struct allocator *allocator, uint32_t virtual, int preferred)
{
    unsigned usable = usable_registers(allocator, virtual);
    if (preferred > 0 && (usable >> preferred & 1) && !allocator->occupants[preferred])
        return preferred;
    int victim = -1;
    uint64_t benefit = spill_benefit(allocator, virtual);
    for (int physical = 0; physical < MAX_BPF_REG; physical++) {
        uint32_t occupant = allocator->occupants[physical];
        if (!(usable >> physical & 1))
            continue;
        if (!occupant)
            return physical;
        if (spill_benefit(allocator, occupant) > benefit) {
            benefit = spill_benefit(allocator, occupant);
            victim = physical;
        }
    }
    if (victim >= 0)
        spill(allocator, allocator->occupants[victim]);
    return victim;
}

static void place_result(struct allocator *allocator, const struct instruction *instruction)
{
    struct home *homes = allocator->placement->homes;
    int preferred = -1;
    if (instruction->operand_count && instruction->operands[0].kind == OPERAND_REGISTER &&
        homes[instruction->operands[0].index].kind == HOME_REGISTER)
        preferred = homes[instruction->operands[0].index].where;
    int physical = choose_register(allocator, instruction->result, preferred);
    if (physical < 0) {
        spill(allocator, instruction->result);
        return;
    }
    homes[instruction->result] = (struct home){HOME_REGISTER, physical};
    allocator->occupants[physical] = instruction->result;
}

/* Linear scan. Returns the bytes of stack used, and advances *scratch_end past its spills. */
static uint32_t scan(struct ir_function *function, bool in_scratch, uint32_t *scratch_end)
{
    struct placement *placement = function->placement;
    placement->homes = arena_array(function->arena, struct home, function->holds_pointer.count);
    placement->in_scratch = in_scratch;
    struct allocator allocator = {
        .function = function,
        .placement = placement,
        .lifetimes = measure_lifetimes(function),
        .stack = {.next = (in_scratch ? STACK_SCRATCH : STACK_CONTEXT) - 8, .step = -8},
        .scratch = {.next = (int32_t)*scratch_end, .step = 8},
    };
    uint32_t at = 0;
    vector_each (instruction, &function->instructions) {
        for (size_t i = 0; i < instruction->operand_count; i++) {
            struct operand operand = instruction->operands[i];
            if (operand.kind == OPERAND_REGISTER && allocator.lifetimes[operand.index].exists &&
                allocator.lifetimes[operand.index].end == at)
                release(&allocator, operand.index, at);
        }
        if (instruction->result && allocator.lifetimes[instruction->result].start == at)
            place_result(&allocator, instruction);
        at++;
    }
    *scratch_end = allocator.scratch.next;
    return -(allocator.stack.next + 8);
}

static bool has_few_paths(const struct ir_function *function)
{
    uint64_t *arriving = arena_array(function->arena, uint64_t, function->label_count);
    uint64_t paths = 1, steps = 0;
    vector_each (instruction, &function->instructions) {
        if (instruction->opcode == IR_LABEL)
            paths += arriving[instruction->label];
        if (instruction->opcode == IR_JUMP || instruction->opcode == IR_BRANCH)
            arriving[instruction->label] += paths;
        if (instruction->opcode == IR_JUMP || instruction->opcode == IR_RETURN)
            paths = 0;
        steps += paths;
        if (steps > UNPRUNED_STEPS_ALLOWED)
            return false;
    }
    return true;
}

typedef VECTOR(struct ir_function *) function_vector;

static void gather(struct ir_function *function, function_vector *functions)
{
    optimise_function(function);
    function->placement = arena_new(function->arena, struct placement);
    arena_push(function->arena, functions, function);
    vector_each (instruction, &function->instructions)
        for (size_t i = 0; instruction->opcode == IR_HELPER && i < instruction->operand_count; i++)
            if (instruction->operands[i].kind == OPERAND_CALLBACK &&
                !instruction->operands[i].function->placement)
                gather(instruction->operands[i].function, functions);
}

static bool fit_on_stack(struct ir_function *root, uint32_t stack_room)
{
    uint32_t unused = 0;
    if (root->needs_scratch || root->frame_size > stack_room || !has_few_paths(root))
        return false;
    uint32_t size = scan(root, false, &unused) + root->frame_size;
    root->placement->frame_offset = -(int32_t)size;
    return size <= stack_room;
}

bool allocate_root(struct ir_function *root, uint32_t stack_room, uint32_t *scratch_size)
{
    function_vector functions = {0};
    gather(root, &functions);
    *scratch_size = 0;
    if (functions.count == 1 && fit_on_stack(root, stack_room))
        return true;
    uint32_t spills_end = SCRATCH_HEADER_SIZE;
    vector_each (function, &functions)
        scan(*function, true, &spills_end);
    vector_each (function, &functions)
        (*function)->placement->frame_offset = (int32_t)spills_end;
    *scratch_size = spills_end + root->frame_size;
    return spills_end <= INT16_MAX;
}
