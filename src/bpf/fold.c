/* The meaning of BPF's operations, so that what is folded equals what the kernel computes. */
#include <assert.h>

#include "bpf/ir.h"

uint64_t ir_compute(uint32_t operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case BPF_ADD:
        return left + right;
    case BPF_SUB:
        return left - right;
    case BPF_MUL:
        return left * right;
    case BPF_DIV:
        return right ? left / right : 0;
    case BPF_MOD:
        return right ? left % right : left;
    case BPF_AND:
        return left & right;
    case BPF_OR:
        return left | right;
    case BPF_XOR:
        return left ^ right;
    case BPF_LSH:
        return left << (right & 63);
    case BPF_RSH:
        return left >> (right & 63);
    default:
        assert(operation == BPF_ARSH);
        return (uint64_t)((int64_t)left >> (right & 63));
    }
}

bool ir_holds(uint32_t condition, uint64_t left, uint64_t right)
{
    switch (condition) {
    case BPF_JEQ:
        return left == right;
    case BPF_JGT:
        return left > right;
    case BPF_JLT:
        return left < right;
    case BPF_JSGT:
        return (int64_t)left > (int64_t)right;
    case BPF_JSLT:
        return (int64_t)left < (int64_t)right;
    default:
        return !ir_holds(ir_negate_condition(condition), left, right);
    }
}

uint32_t ir_negate_condition(uint32_t condition)
{
    static const uint32_t opposites[] = {BPF_JEQ, BPF_JNE,  BPF_JGT,  BPF_JLE,  BPF_JLT,
                                         BPF_JGE, BPF_JSGT, BPF_JSLE, BPF_JSLT, BPF_JSGE};
    size_t at = 0;
    while (opposites[at] != condition)
        at++;
    return opposites[at ^ 1];
}

/* Whether `x operation value` is x. */
static bool is_neutral(uint32_t operation, int64_t value)
{
    if (operation == BPF_MUL || operation == BPF_DIV)
        return value == 1;
    return operation == BPF_AND ? value == -1 : operation != BPF_MOD && value == 0;
}

bool ir_fold(uint32_t operation, struct operand left, struct operand right, struct operand *result)
{
    if (!ir_is_constant(right)) {
        bool commutes = operation == BPF_ADD || operation == BPF_MUL || operation == BPF_AND ||
                        operation == BPF_OR || operation == BPF_XOR;
        return commutes && ir_is_constant(left) && ir_fold(operation, right, left, result);
    }
    if (ir_is_constant(left))
        *result = ir_constant((int64_t)ir_compute(operation, left.value, right.value));
    else if (is_neutral(operation, right.value))
        *result = left;
    else if (right.value == 0 && (operation == BPF_MUL || operation == BPF_AND))
        *result = right;
    else
        return false;
    return true;
}
