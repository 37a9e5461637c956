/* The IR and the final instructions as text, for -d. */
#include "bpf/code.h"

static const char *const arithmetic_names[16] = {
    [BPF_ADD >> 4] = "+",   [BPF_SUB >> 4] = "-", [BPF_MUL >> 4] = "*",  [BPF_DIV >> 4] = "/",
    [BPF_OR >> 4] = "|",    [BPF_AND >> 4] = "&", [BPF_LSH >> 4] = "<<", [BPF_RSH >> 4] = ">>",
    [BPF_MOD >> 4] = "%",   [BPF_XOR >> 4] = "^", [BPF_MOV >> 4] = "",   [BPF_ARSH >> 4] = "s>>",
    [BPF_END >> 4] = "end",
};

static const char *const condition_names[16] = {
    [BPF_JEQ >> 4] = "==",   [BPF_JNE >> 4] = "!=",   [BPF_JGT >> 4] = ">",
    [BPF_JGE >> 4] = ">=",   [BPF_JLT >> 4] = "<",    [BPF_JLE >> 4] = "<=",
    [BPF_JSGT >> 4] = "s>",  [BPF_JSGE >> 4] = "s>=", [BPF_JSLT >> 4] = "s<",
    [BPF_JSLE >> 4] = "s<=",
};

static void dump_operand(struct text *out, struct operand operand)
{
    static const char *const names[] = {[OPERAND_FRAME] = "frame",
                                        [OPERAND_GLOBALS] = "globals",
                                        [OPERAND_CONTEXT] = "context",
                                        [OPERAND_CALLBACK] = "function",
                                        [OPERAND_CALLBACK_DATA] = "data"};
    if (ir_is_constant(operand))
        text_append_signed(out, operand.value);
    else if (operand.kind == OPERAND_REGISTER || operand.kind == OPERAND_MAP)
        text_printf(out, "%s%u", operand.kind == OPERAND_MAP ? "map" : "v", operand.index);
    else
        text_append(out, names[operand.kind]);
    if (!ir_is_constant(operand) && operand.kind != OPERAND_CALLBACK && operand.value)
        text_printf(out, "%+lld", (long long)operand.value);
}

static void dump_instruction(struct text *out, const struct instruction *instruction)
{
    enum opcode opcode = instruction->opcode;
    text_append(out, opcode == IR_LABEL ? "" : "    ");
    if (instruction->result)
        text_printf(out, "v%u = ", instruction->result);
    text_append(out, ir_opcodes[opcode].name);
    if (instruction->size)
        text_printf(out, "%u", instruction->size * 8);
    if (opcode == IR_ARITHMETIC || opcode == IR_ATOMIC)
        text_printf(out, " %s", arithmetic_names[instruction->operation >> 4]);
    else if (opcode == IR_BRANCH)
        text_printf(out, " %s", condition_names[instruction->operation >> 4]);
    else if (opcode == IR_HELPER)
        text_printf(out, " #%u", instruction->operation);
    for (size_t i = 0; i < instruction->operand_count; i++) {
        text_append(out, i ? ", " : " ");
        dump_operand(out, instruction->operands[i]);
    }
    if (opcode == IR_LABEL || opcode == IR_JUMP || opcode == IR_BRANCH)
        text_printf(out, " L%u", instruction->label);
    text_append_char(out, '\n');
}

void code_dump_function(struct text *out, const struct ir_function *function)
{
    text_printf(out, "%s:\n", function->kind == FUNCTION_ROOT ? "function" : "callback");
    vector_each (instruction, &function->instructions)
        dump_instruction(out, instruction);
}

static void disassemble_source(struct text *out, struct bpf_insn instruction)
{
    if (BPF_SRC(instruction.code) == BPF_X && BPF_CLASS(instruction.code) != BPF_ALU)
        text_printf(out, "r%d", instruction.src_reg);
    else
        text_append_signed(out, instruction.imm);
}

static void disassemble_jump(struct text *out, struct bpf_insn instruction)
{
    unsigned operation = BPF_OP(instruction.code);
    if (operation == BPF_EXIT) {
        text_append(out, "exit");
    } else if (operation == BPF_CALL) {
        text_printf(out, instruction.src_reg ? "call %+d" : "call #%d", instruction.imm);
    } else if (operation == BPF_JA) {
        text_printf(out, "goto %+d", instruction.off);
    } else {
        text_printf(out, "if r%d %s ", instruction.dst_reg, condition_names[operation >> 4]);
        disassemble_source(out, instruction);
        text_printf(out, " goto %+d", instruction.off);
    }
}

static void disassemble(struct text *out, const struct bpf_insn *at)
{
    static const int bits[] = {32, 16, 8, 64};
    int size = bits[BPF_SIZE(at->code) >> 3];
    switch (BPF_CLASS(at->code)) {
    case BPF_LD:
        text_printf(out, "r%d = wide/%d %d:%d", at->dst_reg, at->src_reg, at[1].imm, at->imm);
        break;
    case BPF_LDX:
        text_printf(out, "r%d = u%d[r%d%+d]", at->dst_reg, size, at->src_reg, at->off);
        break;
    case BPF_ST:
        text_printf(out, "u%d[r%d%+d] = %d", size, at->dst_reg, at->off, at->imm);
        break;
    case BPF_STX:
        if (BPF_MODE(at->code) == BPF_ATOMIC)
            text_printf(out, "atomic/%#x ", (unsigned)at->imm);
        text_printf(out, "u%d[r%d%+d] = r%d", size, at->dst_reg, at->off, at->src_reg);
        break;
    case BPF_JMP:
        disassemble_jump(out, *at);
        break;
    default:
        text_printf(out, "r%d %s= ", at->dst_reg, arithmetic_names[BPF_OP(at->code) >> 4]);
        disassemble_source(out, *at);
    }
}

void code_disassemble(struct text *out, const struct code *code)
{
    for (size_t at = 0; at < code->instructions.count; at++) {
        text_printf(out, "%6zu: ", at);
        disassemble(out, &code->instructions.items[at]);
        text_append_char(out, '\n');
        at += BPF_CLASS(code->instructions.items[at].code) == BPF_LD;
    }
}
