#include "bpf/optimise.h"

/* What is known about a register at the current instruction. */
struct knowledge {
    uint32_t writes, writes_seen;
    struct operand copy_of; /* OPERAND_NONE if it is not a copy */
    bool is_lasting;        /* otherwise it holds only until a label, or a write to the source */
    uint32_t block, source_writes_seen;
};

struct simplifier {
    struct knowledge *registers;
    uint32_t *references; /* by label */
    uint32_t block;
    bool is_reachable;
    struct instruction *last; /* that was kept */
};

static void substitute(const struct simplifier *simplifier, struct operand *operand)
{
    if (operand->kind != OPERAND_REGISTER)
        return;
    const struct knowledge *known = &simplifier->registers[operand->index];
    struct operand copy = known->copy_of;
    bool is_current = known->block == simplifier->block &&
                      (copy.kind != OPERAND_REGISTER ||
                       simplifier->registers[copy.index].writes_seen == known->source_writes_seen);
    if (copy.kind != OPERAND_NONE && (known->is_lasting || is_current))
        *operand = copy;
}

static void learn(struct simplifier *simplifier, const struct ir_function *function,
                  const struct instruction *instruction)
{
    struct knowledge *known = &simplifier->registers[instruction->result];
    known->copy_of.kind = OPERAND_NONE;
    /* A pointer is never replaced: a null one is guarded only by a branch that might then stay. */
    if (instruction->opcode == IR_MOVE && !function->holds_pointer.items[instruction->result]) {
        struct operand source = instruction->operands[0];
        const struct knowledge *origin = &simplifier->registers[source.index];
        known->copy_of = source;
        known->is_lasting = known->writes == 1 && (ir_is_constant(source) || origin->writes == 1);
        known->block = simplifier->block;
        known->source_writes_seen = origin->writes_seen;
    }
    known->writes_seen++;
}

static void reduce_strength(struct instruction *instruction)
{
    struct operand *right = &instruction->operands[1];
    uint64_t value = right->value;
    if (!ir_is_constant(*right) || value == 0 || (value & (value - 1)))
        return;
    if (instruction->operation == BPF_MOD) {
        instruction->operation = BPF_AND;
        right->value = (int64_t)(value - 1);
    } else if (instruction->operation == BPF_MUL || instruction->operation == BPF_DIV) {
        instruction->operation = instruction->operation == BPF_MUL ? BPF_LSH : BPF_RSH;
        right->value = __builtin_ctzll(value);
    }
}

static void fold(struct instruction *instruction)
{
    struct operand *operands = instruction->operands;
    if (instruction->opcode == IR_ARITHMETIC) {
        if (ir_fold(instruction->operation, operands[0], operands[1], &operands[0])) {
            instruction->opcode = IR_MOVE;
            instruction->operand_count = 1;
        } else {
            reduce_strength(instruction);
        }
    } else if (instruction->opcode == IR_BRANCH && ir_is_constant(operands[0]) &&
               ir_is_constant(operands[1])) {
        bool taken = ir_holds(instruction->operation, operands[0].value, operands[1].value);
        instruction->opcode = taken ? IR_JUMP : IR_NOTHING;
        instruction->operand_count = 0;
    }
}

static bool goes_to_label(const struct instruction *instruction)
{
    return instruction->opcode == IR_JUMP || instruction->opcode == IR_BRANCH;
}

static void simplify_label(struct simplifier *simplifier, struct instruction *label)
{
    struct instruction *last = simplifier->last;
    if (last && goes_to_label(last) && last->label == label->label) {
        *last = (struct instruction){.opcode = IR_NOTHING};
        simplifier->references[label->label]--;
        simplifier->is_reachable = true;
    }
    if (simplifier->references[label->label] == 0) {
        label->opcode = IR_NOTHING;
        return;
    }
    simplifier->is_reachable = true;
    simplifier->block++;
}

/* Jumps go forward, so one pass has seen every way into a label by the time it gets there. */
static void simplify(struct ir_function *function)
{
    struct simplifier simplifier = {
        .registers = arena_array(function->arena, struct knowledge, function->holds_pointer.count),
        .references = arena_array(function->arena, uint32_t, function->label_count),
        .is_reachable = true,
    };
    vector_each (instruction, &function->instructions)
        simplifier.registers[instruction->result].writes++;
    vector_each (instruction, &function->instructions) {
        if (instruction->opcode == IR_LABEL)
            simplify_label(&simplifier, instruction);
        else if (!simplifier.is_reachable)
            *instruction = (struct instruction){.opcode = IR_NOTHING};
        for (size_t i = 0; i < instruction->operand_count; i++)
            substitute(&simplifier, &instruction->operands[i]);
        fold(instruction);
        if (instruction->result)
            learn(&simplifier, function, instruction);
        if (goes_to_label(instruction))
            simplifier.references[instruction->label]++;
        if (instruction->opcode == IR_JUMP || instruction->opcode == IR_RETURN)
            simplifier.is_reachable = false;
        if (instruction->opcode != IR_NOTHING)
            simplifier.last = instruction;
    }
}

/* Backwards, so that a result is judged when all that could read it has been. */
static void remove_dead_code(struct ir_function *function)
{
    bool *is_read = arena_array(function->arena, bool, function->holds_pointer.count);
    for (size_t at = function->instructions.count; at-- > 0;) {
        struct instruction *instruction = &function->instructions.items[at];
        if (!is_read[instruction->result])
            instruction->result = 0;
        if (!instruction->result && ir_opcodes[instruction->opcode].is_pure)
            *instruction = (struct instruction){.opcode = IR_NOTHING};
        for (size_t i = 0; i < instruction->operand_count; i++)
            if (instruction->operands[i].kind == OPERAND_REGISTER)
                is_read[instruction->operands[i].index] = true;
    }
}

static void compact(struct ir_function *function)
{
    size_t kept = 0;
    vector_each (instruction, &function->instructions)
        if (instruction->opcode != IR_NOTHING)
            function->instructions.items[kept++] = *instruction;
    function->instructions.count = kept;
}

void optimise_function(struct ir_function *function)
{
    simplify(function);
    remove_dead_code(function);
    compact(function);
}
