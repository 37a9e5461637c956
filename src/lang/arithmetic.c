#include "lang/arithmetic.h"

uint32_t arithmetic_operation(enum operator_kind operation)
{
    static const uint32_t operations[] = {
        [OPERATOR_ADD] = BPF_ADD,        [OPERATOR_SUBTRACT] = BPF_SUB,
        [OPERATOR_MULTIPLY] = BPF_MUL,   [OPERATOR_DIVIDE] = BPF_DIV,
        [OPERATOR_REMAINDER] = BPF_MOD,  [OPERATOR_AND] = BPF_AND,
        [OPERATOR_OR] = BPF_OR,          [OPERATOR_XOR] = BPF_XOR,
        [OPERATOR_SHIFT_LEFT] = BPF_LSH, [OPERATOR_SHIFT_RIGHT] = BPF_RSH};
    return operations[operation];
}

uint32_t arithmetic_condition(enum operator_kind operation, bool is_signed)
{
    static const uint32_t conditions[][2] = {[OPERATOR_EQUAL] = {BPF_JEQ, BPF_JEQ},
                                             [OPERATOR_NOT_EQUAL] = {BPF_JNE, BPF_JNE},
                                             [OPERATOR_LESS] = {BPF_JLT, BPF_JSLT},
                                             [OPERATOR_LESS_OR_EQUAL] = {BPF_JLE, BPF_JSLE},
                                             [OPERATOR_GREATER] = {BPF_JGT, BPF_JSGT},
                                             [OPERATOR_GREATER_OR_EQUAL] = {BPF_JGE, BPF_JSGE}};
    return conditions[operation][is_signed];
}

/* All ones for a negative number, else zero. */
static struct operand sign_of(struct ir_function *function, struct number number)
{
    return number.is_signed ? ir_arithmetic(function, BPF_ARSH, number.operand, ir_constant(63))
                            : ir_constant(0);
}

static struct operand apply_sign(struct ir_function *function, struct operand value,
                                 struct operand sign)
{
    return ir_arithmetic(function, BPF_SUB, ir_arithmetic(function, BPF_XOR, value, sign), sign);
}

/* BPF has no signed division before Linux 6.6, so this divides the magnitudes. */
static struct operand divide(struct ir_function *function, uint32_t operation, struct number left,
                             struct number right)
{
    struct operand left_sign = sign_of(function, left), right_sign = sign_of(function, right);
    struct operand dividend = apply_sign(function, left.operand, left_sign);
    struct operand divisor = apply_sign(function, right.operand, right_sign);
    struct operand result = ir_arithmetic(function, operation, dividend, divisor);
    if (operation == BPF_DIV)
        left_sign = ir_arithmetic(function, BPF_XOR, left_sign, right_sign);
    return apply_sign(function, result, left_sign);
}

struct operand arithmetic_emit(struct ir_function *function, enum operator_kind operation,
                               struct number left, struct number right)
{
    uint32_t code = arithmetic_operation(operation);
    if (code == BPF_DIV || code == BPF_MOD)
        return divide(function, code, left, right);
    if (code == BPF_LSH || code == BPF_RSH)
        right.operand = ir_arithmetic(function, BPF_AND, right.operand, ir_constant(63));
    return ir_arithmetic(function, code == BPF_RSH && left.is_signed ? BPF_ARSH : code,
                         left.operand, right.operand);
}

uint64_t arithmetic_compute(enum operator_kind operation, uint64_t left, bool is_left_signed,
                            uint64_t right, bool is_right_signed)
{
    return arithmetic_emit(NULL, operation,
                           (struct number){ir_constant((int64_t)left), is_left_signed},
                           (struct number){ir_constant((int64_t)right), is_right_signed})
        .value;
}

struct operand arithmetic_wrap(struct ir_function *function, struct operand value, uint32_t size,
                               bool is_signed)
{
    struct operand unused = ir_constant(64 - 8 * size);
    if (!is_signed && size < 4)
        return ir_arithmetic(function, BPF_AND, value, ir_constant((1 << 8 * size) - 1));
    return ir_arithmetic(function, is_signed ? BPF_ARSH : BPF_RSH,
                         ir_arithmetic(function, BPF_LSH, value, unused), unused);
}
