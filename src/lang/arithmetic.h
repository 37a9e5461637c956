/* What the language's operators mean, written once for folding and for code. */
#pragma once

#include "bpf/ir.h"
#include "lang/syntax/syntax.h"

struct number {
    struct operand operand;
    bool is_signed;
};

/* The caller rules out a zero divisor. With constants it adds nothing to `function`. */
struct operand arithmetic_emit(struct ir_function *function, enum operator_kind operation,
                               struct number left, struct number right);
uint64_t arithmetic_compute(enum operator_kind operation, uint64_t left, bool is_left_signed,
                            uint64_t right, bool is_right_signed);
/* BPF's operation for the operator, as if all were unsigned. */
uint32_t arithmetic_operation(enum operator_kind operation);
uint32_t arithmetic_condition(enum operator_kind operation, bool is_signed);
/* Cuts a number to `size` bytes and extends it again. */
struct operand arithmetic_wrap(struct ir_function *function, struct operand value, uint32_t size,
                               bool is_signed);
