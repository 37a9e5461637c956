/* The way from any node to its rule, and operators. */
#include "lang/arithmetic.h"
#include "lang/builtins/builtin.h"
#include "lang/limits.h"
#include "lang/lower/lowerer.h"

static struct value lower_literal(struct lowerer *lowerer, const struct node *node)
{
    (void)lowerer;
    if (node->kind == NODE_CONSTANT)
        return value_scalar(node->type, ir_constant((int64_t)node->value));
    return (struct value){node->kind == NODE_BYTES ? VALUE_BYTES : VALUE_ZERO, node->type,
                          .bytes = node->bytes};
}

static struct value lower_composite(struct lowerer *lowerer, const struct node *node)
{
    return (struct value){VALUE_MEMBERS, node->type, .members = lower_children(lowerer, node, 0)};
}

static struct value lower_call(struct lowerer *lowerer, const struct node *node)
{
    return node->call->builtin->lower(lowerer, node);
}

struct operand lower_test(struct lowerer *lowerer, uint32_t condition, struct operand left,
                          struct operand right)
{
    struct ir_function *function = lowerer->function;
    struct operand result = ir_copy(function, ir_constant(1));
    ir_label done = ir_label_new(function);
    ir_branch(function, condition, left, right, done);
    ir_move(function, result, ir_constant(0));
    ir_place(function, done);
    return result;
}

/* As in bpftrace, a division by zero gives 1. Here it is counted as well. */
struct operand lower_arithmetic(struct lowerer *lowerer, const struct node *node,
                                struct operand left, struct operand right)
{
    struct ir_function *function = lowerer->function;
    struct number first = {left, node_is_signed(node_child(node, 0))};
    struct number second = {right, node_is_signed(node_child(node, 1))};
    bool divides = node->operation == OPERATOR_DIVIDE || node->operation == OPERATOR_REMAINDER;
    if (!divides || (ir_is_constant(right) && right.value))
        return arithmetic_emit(function, node->operation, first, second);
    struct operand result = ir_register(function);
    ir_label is_zero = ir_label_new(function), done = ir_label_new(function);
    ir_branch(function, BPF_JEQ, right, ir_constant(0), is_zero);
    ir_move(function, result, arithmetic_emit(function, node->operation, first, second));
    ir_jump(function, done);
    ir_place(function, is_zero);
    memory_increment(lowerer, globals_fault(lowerer, FAULT_DIVISION, node));
    ir_move(function, result, ir_constant(1));
    ir_place(function, done);
    return result;
}

static struct value lower_binary(struct lowerer *lowerer, const struct node *node)
{
    struct ir_function *function = lowerer->function;
    if (node->operation < OPERATOR_EQUAL) {
        struct operand left = lower_scalar(lowerer, node_child(node, 0));
        struct operand right = lower_scalar(lowerer, node_child(node, 1));
        return value_scalar(node->type, lower_arithmetic(lowerer, node, left, right));
    }
    struct operand result = ir_copy(function, ir_constant(1));
    ir_label done = ir_label_new(function);
    lower_branch(lowerer, node, true, done);
    ir_move(function, result, ir_constant(0));
    ir_place(function, done);
    return value_scalar(node->type, result);
}

static void branch_logical(struct lowerer *lowerer, const struct node *node, bool when,
                           ir_label label)
{
    bool decisive = node->operation == OPERATOR_EITHER;
    ir_label after = ir_label_new(lowerer->function);
    lower_branch(lowerer, node_child(node, 0), decisive, decisive == when ? label : after);
    lower_branch(lowerer, node_child(node, 1), when, label);
    ir_place(lowerer->function, after);
}

static void branch_comparison(struct lowerer *lowerer, const struct node *node, bool when,
                              ir_label label)
{
    const struct node *left = node_child(node, 0), *right = node_child(node, 1);
    if (left->type->kind == TYPE_BOOL && node->operation == OPERATOR_EQUAL &&
        right->kind == NODE_CONSTANT && right->value == 0) {
        lower_branch(lowerer, left, !when, label);
        return;
    }
    uint32_t mark = lowerer->frame_used;
    uint32_t condition = arithmetic_condition(node->operation, nodes_are_signed(left, right));
    struct value *values = lower_children(lowerer, node, 0);
    if (!type_is_scalar(left->type)) {
        values[0].operand = lower_difference(lowerer, values[0], values[1], UINT32_MAX);
        values[1].operand = ir_constant(0);
    }
    ir_branch(lowerer->function, when ? condition : ir_negate_condition(condition),
              values[0].operand, values[1].operand, label);
    lowerer->frame_used = mark;
}

void lower_branch(struct lowerer *lowerer, const struct node *condition, bool when, ir_label label)
{
    if (condition->kind == NODE_CONVERT && condition->type->kind == TYPE_BOOL &&
        type_is_scalar(node_child(condition, 0)->type))
        condition = node_child(condition, 0);
    if (condition->kind != NODE_BINARY || condition->operation < OPERATOR_EQUAL)
        ir_branch(lowerer->function, when ? BPF_JNE : BPF_JEQ, lower_scalar(lowerer, condition),
                  ir_constant(0), label);
    else if (condition->operation >= OPERATOR_BOTH)
        branch_logical(lowerer, condition, when, label);
    else
        branch_comparison(lowerer, condition, when, label);
}

/* What stands for the value of an expression that never gives one, as it returns or exits. */
static struct value unreachable_value(const struct node *node)
{
    return type_is_scalar(node->type) ? value_scalar(node->type, ir_constant(0))
                                      : (struct value){VALUE_ZERO, node->type, .node = node};
}

struct value lower_place(struct lowerer *lowerer, const struct node *node)
{
    static struct value (*const rules[NODE_KINDS])(struct lowerer *, const struct node *) = {
        [NODE_CONSTANT] = lower_literal,  [NODE_BYTES] = lower_literal,
        [NODE_ZERO] = lower_literal,      [NODE_VARIABLE] = lower_variable,
        [NODE_MAP] = lower_map_read,      [NODE_ARGUMENT] = lower_argument,
        [NODE_MEMBER] = lower_member,     [NODE_ELEMENT] = lower_element,
        [NODE_ADDRESS] = lower_address,   [NODE_DEREFERENCE] = lower_dereference,
        [NODE_CONVERT] = lower_convert,   [NODE_BINARY] = lower_binary,
        [NODE_MATCH] = lower_match,       [NODE_COMPOSITE] = lower_composite,
        [NODE_BLOCK] = lower_block,       [NODE_IF] = lower_if,
        [NODE_ASSIGN] = lower_assignment, [NODE_UPDATE] = lower_update,
        [NODE_CALL] = lower_call,         [NODE_WHILE] = lower_while,
        [NODE_FOR_MAP] = lower_for_map,   [NODE_FOR_RANGE] = lower_for_range,
        [NODE_BREAK] = lower_jump,        [NODE_CONTINUE] = lower_jump,
        [NODE_RETURN] = lower_jump,
    };
    struct ir_function *function = lowerer->function;
    const void *outer = function->origin;
    if (lowerer->instruction_count + function->instructions.count > LIMIT_INSTRUCTIONS)
        diagnose_error(lowerer->diagnostics, node->span,
                       "the probe grows past %d instructions here", LIMIT_INSTRUCTIONS);
    function->origin = &node->span;
    struct value value = rules[node->kind](lowerer, node);
    function->origin = outer;
    if (value.form == VALUE_NOTHING && node->type->kind != TYPE_VOID)
        return unreachable_value(node);
    if (!value.node || node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT)
        value.node = value.form == VALUE_DEFERRED ? value.node : node;
    return value;
}

struct value lower_value(struct lowerer *lowerer, const struct node *node)
{
    return value_load(lowerer, lower_place(lowerer, node));
}

struct operand lower_scalar(struct lowerer *lowerer, const struct node *node)
{
    return lower_value(lowerer, node).operand;
}

struct value *lower_children(struct lowerer *lowerer, const struct node *node, size_t first)
{
    size_t count = node->children.count, undisturbed = count;
    while (undisturbed > first && !node_child(node, undisturbed - 1)->has_effects)
        undisturbed--;
    struct value *values = arena_array(lowerer->arena, struct value, count - first);
    for (size_t i = first; i < count; i++) {
        struct value value = lower_value(lowerer, node_child(node, i));
        bool is_fixed = value.form == VALUE_SCALAR || value.form == VALUE_BYTES;
        values[i - first] =
            i + 1 < undisturbed && !is_fixed ? value_copy(lowerer, value, value.type) : value;
    }
    return values;
}
