/* The types of operators, and their values where the operands are known. */
#include <string.h>

#include "lang/arithmetic.h"
#include "lang/check/checker.h"
#include "lang/regex/regex.h"

static bool is_number(const struct node *node)
{
    return node->type->kind == TYPE_INTEGER || node->type->kind == TYPE_BOOL;
}

static _Noreturn void refuse(struct checker *checker, struct span span,
                             enum operator_kind operation, const struct node *left,
                             const struct node *right)
{
    const char *hint = NULL;
    if ((left->type->kind == TYPE_STRING) != (right->type->kind == TYPE_STRING) &&
        (left->type->kind == TYPE_POINTER || right->type->kind == TYPE_POINTER))
        hint = "str() reads the string that a pointer points to.";
    diagnose_error_hint(checker->diagnostics, span, hint,
                        "The %s operator can not be used on expressions of types %s, %s",
                        operators[operation].spelling, checker_type_name(checker, left->type),
                        checker_type_name(checker, right->type));
}

static struct node *combine(struct checker *checker, struct span span, enum operator_kind operation,
                            const struct type *type, struct node *left, struct node *right)
{
    struct node *node = node_new(checker, NODE_BINARY, span, type);
    node->operation = operation;
    return node_add(checker, node_add(checker, node, left), right);
}

/* All arithmetic is done in 64 bits. It is signed if an operand is, and so is a difference. */
static const struct type *arithmetic_type(struct checker *checker, enum operator_kind operation,
                                          const struct node *left, const struct node *right)
{
    bool is_shift = operation == OPERATOR_SHIFT_LEFT || operation == OPERATOR_SHIFT_RIGHT;
    bool is_signed = operation == OPERATOR_SUBTRACT ||
                     (nodes_are_signed(left, right) && (!is_shift || left->type->is_signed));
    const struct type *type = is_signed ? &type_int64 : &type_uint64;
    if (!left->type->is_provisional && !right->type->is_provisional)
        return type;
    struct type *guess = type_copy(checker->arena, type);
    guess->is_provisional = true;
    return guess;
}

static struct node *arithmetic(struct checker *checker, struct span span,
                               enum operator_kind operation, struct node *left, struct node *right)
{
    const struct type *type = arithmetic_type(checker, operation, left, right);
    bool divides = operation == OPERATOR_DIVIDE || operation == OPERATOR_REMAINDER;
    if (left->kind != NODE_CONSTANT || right->kind != NODE_CONSTANT || (divides && !right->value))
        return combine(checker, span, operation, type, left, right);
    uint64_t value = arithmetic_compute(operation, left->value, node_is_signed(left), right->value,
                                        node_is_signed(right));
    if (!left->is_literal || !right->is_literal)
        return node_constant(checker, span, type, value);
    /* What is taken from a number that only uint64 can hold may well be such a number still. */
    bool stays_large = operation == OPERATOR_SUBTRACT && !left->type->is_signed &&
                       !node_is_signed(right) && left->value >= right->value;
    return node_literal(checker, span, value,
                        type->is_signed && (int64_t)value < 0 && !stays_large);
}

static struct node *pointer_arithmetic(struct checker *checker, struct span span,
                                       enum operator_kind operation, struct node *pointer,
                                       struct node *other)
{
    const struct type *target = pointer->type->target;
    uint32_t size = target->size ? target->size : 1;
    struct node *step = node_constant(checker, span, &type_int64, size);
    if (other->type->kind == TYPE_POINTER)
        return arithmetic(checker, span, OPERATOR_DIVIDE,
                          combine(checker, span, operation, &type_int64, pointer, other), step);
    struct node *offset = arithmetic(checker, span, OPERATOR_MULTIPLY, other, step);
    return combine(checker, span, operation, pointer->type, pointer, offset);
}

static struct node *compare_scalars(struct checker *checker, struct span span,
                                    enum operator_kind operation, struct node *left,
                                    struct node *right)
{
    if (left->kind != NODE_CONSTANT || right->kind != NODE_CONSTANT)
        return combine(checker, span, operation, &type_bool, left, right);
    uint32_t condition = arithmetic_condition(operation, nodes_are_signed(left, right));
    return node_bool(checker, span, ir_holds(condition, left->value, right->value));
}

/* Of two known values whose types can be joined. */
static bool are_equal(const struct node *left, const struct node *right)
{
    if (left->kind != NODE_COMPOSITE)
        return node_is_text(left) ? string_equal(left->bytes, right->bytes)
                                  : left->value == right->value;
    for (size_t i = 0; i < left->children.count; i++)
        if (!are_equal(node_child(left, i),
                       node_child(right, type_matching_member(right->type, left->type, i))))
            return false;
    return true;
}

static struct node *compare_others(struct checker *checker, struct span span,
                                   enum operator_kind operation, struct node *left,
                                   struct node *right)
{
    if (left->type->kind == TYPE_STRING && right->is_parameter)
        right = require_string(checker, right);
    if (right->type->kind == TYPE_STRING && left->is_parameter)
        left = require_string(checker, left);
    if (node_is_text(left) && node_is_text(right))
        return node_bool(
            checker, span,
            ir_holds(arithmetic_condition(operation, true), strcmp(left->bytes, right->bytes), 0));
    bool is_equality = operation == OPERATOR_EQUAL || operation == OPERATOR_NOT_EQUAL;
    if (!is_equality || left->type->kind != right->type->kind ||
        !type_join(checker->arena, left->type, right->type))
        refuse(checker, span, operation, left, right);
    if (node_is_known(left) && node_is_known(right))
        return node_bool(checker, span, are_equal(left, right) == (operation == OPERATOR_EQUAL));
    return combine(checker, span, operation, &type_bool, left, right);
}

/* Joins two known strings, or skips the start of one. NULL if this is another kind of sum. */
static struct node *add_to_text(struct checker *checker, struct span span, struct node *left,
                                struct node *right)
{
    if (node_is_text(left) && node_is_text(right)) {
        const char *joined = arena_format(checker->arena, "%s%s", left->bytes, right->bytes);
        struct node *node = node_string(checker, span, joined);
        checker_count_nodes(checker, span, node->type->size / 64);
        checker_limit_type(checker, span, node->type);
        return node;
    }
    if ((!node_is_text(left) && !left->is_parameter) || right->kind != NODE_CONSTANT ||
        right->value > strlen(left->bytes))
        return NULL;
    if (node_is_text(left))
        return node_string(checker, span, left->bytes + right->value);
    /* A parameter that reads as a number is still text to str(), as in str($1 + 2). */
    struct node *sum = arithmetic(checker, span, OPERATOR_ADD, left, right);
    sum->bytes = left->bytes + right->value;
    sum->is_parameter = true;
    return sum;
}

struct node *node_binary(struct checker *checker, struct span span, enum operator_kind operation,
                         struct node *left, struct node *right)
{
    bool are_scalars = type_is_scalar(left->type) && type_is_scalar(right->type);
    if (operation >= OPERATOR_EQUAL)
        return (are_scalars ? compare_scalars : compare_others)(checker, span, operation, left,
                                                                right);
    struct node *text = operation == OPERATOR_ADD ? add_to_text(checker, span, left, right) : NULL;
    if (text)
        return text;
    if (!are_scalars)
        refuse(checker, span, operation, left, right);
    bool is_bitwise = operation >= OPERATOR_AND && operation <= OPERATOR_XOR;
    if (is_bitwise && left->type->kind == TYPE_BOOL && right->type->kind == TYPE_BOOL)
        return node_convert(checker, span, &type_bool,
                            arithmetic(checker, span, operation, left, right));
    if ((is_number(left) && is_number(right)) || operation > OPERATOR_SUBTRACT)
        return arithmetic(checker, span, operation, left, right);
    if (operation == OPERATOR_ADD && is_number(left))
        return pointer_arithmetic(checker, span, operation, right, left);
    if (is_number(left) || (operation == OPERATOR_ADD && !is_number(right)))
        refuse(checker, span, operation, left, right);
    return pointer_arithmetic(checker, span, operation, left, right);
}

static struct node *negate(struct checker *checker, struct span span, struct node *condition)
{
    return compare_scalars(checker, span, OPERATOR_EQUAL, condition,
                           node_bool(checker, span, false));
}

struct node *node_match(struct checker *checker, struct span span, struct node *string,
                        const struct node *pattern, bool is_literal)
{
    if (!node_is_text(pattern))
        check_error(checker, pattern->span,
                    "a regular expression must be known before the script runs");
    const char *key = arena_format(checker->arena, "%d%s", is_literal, pattern->bytes);
    struct automaton *automaton = table_get(&checker->automata, key);
    if (!automaton) {
        const char *problem = NULL;
        automaton = regex_compile(checker->lasting, pattern->bytes, is_literal, &problem);
        if (!automaton)
            check_fatal(checker, pattern->span, "this regular expression %s", problem);
        checker_count_nodes(checker, pattern->span, automaton->transitions_size / 64);
        table_set(checker->lasting, &checker->automata, key, automaton);
    }
    if (node_is_text(string))
        return node_bool(checker, span, regex_matches(automaton, string->bytes));
    struct node *node = node_add(checker, node_new(checker, NODE_MATCH, span, &type_bool), string);
    node->automaton = automaton;
    return node;
}

static struct node *check_logical(struct checker *checker, const struct syntax *syntax)
{
    struct node *left = check_condition(checker, syntax->children.items[0]);
    bool is_known = left->kind == NODE_CONSTANT, was_dead = checker->place.is_dead;
    bool decides = is_known && left->value == (syntax->operation == OPERATOR_EITHER);
    checker->place.is_dead |= decides;
    struct node *right = check_condition(checker, syntax->children.items[1]);
    checker->place.is_dead = was_dead;
    if (is_known)
        return decides ? left : right;
    return combine(checker, checker_span(checker, syntax), syntax->operation, &type_bool, left,
                   right);
}

struct node *check_binary(struct checker *checker, const struct syntax *syntax)
{
    enum operator_kind operation = syntax->operation;
    if (operation == OPERATOR_BOTH || operation == OPERATOR_EITHER)
        return check_logical(checker, syntax);
    struct node *left = check_value(checker, syntax->children.items[0]);
    struct node *right = check_value(checker, syntax->children.items[1]);
    struct span span = checker_span(checker, syntax);
    if (operation != OPERATOR_MATCH && operation != OPERATOR_NOT_MATCH)
        return node_binary(checker, span, operation, left, right);
    struct node *match = node_match(checker, span, require_string(checker, left), right, false);
    return operation == OPERATOR_MATCH ? match : negate(checker, span, match);
}

/* As in C and bpftrace, an unsigned number has only as many bits to flip as its type has. */
static struct node *complement(struct checker *checker, struct span span, struct node *operand)
{
    const struct type *type = operand->type;
    bool keeps_width = type->kind == TYPE_INTEGER && !type->is_signed;
    uint64_t ones = keeps_width ? type_wrap(type, UINT64_MAX) : UINT64_MAX;
    return arithmetic(checker, span, OPERATOR_XOR, operand,
                      node_literal(checker, span, ones, false));
}

struct node *check_unary(struct checker *checker, const struct syntax *syntax)
{
    struct node *operand = check_value(checker, syntax->children.items[0]);
    struct span span = checker_span(checker, syntax);
    switch (syntax->operation) {
    case OPERATOR_NOT:
        return negate(checker, span, require_condition(checker, operand));
    case OPERATOR_MULTIPLY:
        return node_dereference(checker, span, operand);
    case OPERATOR_AND:
        return node_address(checker, syntax, operand);
    case OPERATOR_SUBTRACT:
        return arithmetic(checker, span, OPERATOR_SUBTRACT, node_literal(checker, span, 0, false),
                          require_integer(checker, operand));
    case OPERATOR_COMPLEMENT:
        return complement(checker, span, require_integer(checker, operand));
    default:
        return require_integer(checker, operand);
    }
}
