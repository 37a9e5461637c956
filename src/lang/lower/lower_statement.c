/* Blocks, conditionals, variables and assignments. */
#include "lang/arithmetic.h"
#include "lang/lower/lowerer.h"

/* Past this many registers, a function's variables go to the frame, where offsets have no limit. */
enum { MOST_REGISTERS_FOR_VARIABLES = 2000 };

void variable_bind(struct lowerer *lowerer, struct variable *variable)
{
    const struct type *type = variable->slot.type;
    bool fits_register = type_is_scalar(type) && !variable->lives_in_frame &&
                         lowerer->function->holds_pointer.count < MOST_REGISTERS_FOR_VARIABLES;
    variable->home =
        fits_register ? ir_register(lowerer->function) : frame_allocate(lowerer, type->size);
    if (variable->is_hoisted)
        variable_store(lowerer, variable, (struct value){VALUE_ZERO, type, .node = NULL});
}

void variable_store(struct lowerer *lowerer, const struct variable *variable, struct value value)
{
    const struct type *type = variable->slot.type;
    if (variable->home.kind == OPERAND_REGISTER) {
        ir_move(lowerer->function, variable->home,
                value.form == VALUE_SCALAR ? value.operand : ir_constant(0));
        return;
    }
    /* Something like `$t = ($t.1, $t.0)` must read all of the old value before it writes any. */
    bool is_within = value.form == VALUE_STORED && value.operand.kind == OPERAND_FRAME &&
                     value.operand.value >= variable->home.value &&
                     value.operand.value < variable->home.value + type->size;
    bool may_refer =
        value.form == VALUE_MEMBERS || value.is_kernel ||
        (variable->has_address && (value.form == VALUE_FOREIGN || value.form == VALUE_DEFERRED));
    if (is_within || may_refer)
        value = value_copy(lowerer, value, type);
    value_store(lowerer, value, (struct destination){variable->home, type, true});
}

struct value lower_variable(struct lowerer *lowerer, const struct node *node)
{
    const struct variable *variable = node->variable;
    if (variable->home.kind == OPERAND_REGISTER)
        return value_scalar(node->type, ir_copy(lowerer->function, variable->home));
    return value_stored(node->type, variable->home);
}

struct value lower_block(struct lowerer *lowerer, const struct node *node)
{
    uint32_t outside = lowerer->frame_used;
    struct value value = {0};
    if (node->variables)
        vector_each (variable, &node->variables->list)
            variable_bind(lowerer, *variable);
    for (size_t i = 0; i < node->children.count; i++) {
        uint32_t mark = lowerer->frame_used;
        if (node->type->kind != TYPE_VOID && i + 1 == node->children.count) {
            value = lower_value(lowerer, node_child(node, i));
        } else {
            lower_place(lowerer, node_child(node, i));
            lowerer->frame_used = mark;
        }
    }
    /* The result may lie in the block's own variables, and then they last to the statement's end.
     */
    if (node->type->kind == TYPE_VOID ||
        (node->type->kind != TYPE_POINTER && type_is_scalar(node->type)))
        lowerer->frame_used = outside;
    return value;
}

static void lower_arm(struct lowerer *lowerer, const struct node *arm, struct value result)
{
    uint32_t mark = lowerer->frame_used;
    struct value value =
        result.form == VALUE_NOTHING ? lower_place(lowerer, arm) : lower_value(lowerer, arm);
    if (result.form == VALUE_SCALAR)
        ir_move(lowerer->function, result.operand,
                value.form == VALUE_SCALAR ? value.operand : ir_constant(0));
    else if (result.form == VALUE_STORED && !arm->diverges)
        value_store(lowerer, value, (struct destination){result.operand, result.type, true});
    lowerer->frame_used = mark;
}

struct value lower_if(struct lowerer *lowerer, const struct node *node)
{
    struct ir_function *function = lowerer->function;
    const struct node *condition = node_child(node, 0);
    struct value result = {0};
    if (type_is_scalar(node->type))
        result = value_scalar(node->type, ir_register(function));
    else if (node->type->kind != TYPE_VOID)
        result = value_stored(node->type, frame_allocate(lowerer, node->type->size));
    if (condition->kind == NODE_CONSTANT) {
        lower_arm(lowerer, node_child(node, condition->value ? 1 : 2), result);
        return result;
    }
    ir_label otherwise = ir_label_new(function), done = ir_label_new(function);
    lower_branch(lowerer, condition, false, otherwise);
    lower_arm(lowerer, node_child(node, 1), result);
    if (node_child(node, 2)->kind != NODE_BLOCK || node_child(node, 2)->children.count)
        ir_jump(function, done);
    ir_place(function, otherwise);
    lower_arm(lowerer, node_child(node, 2), result);
    ir_place(function, done);
    return result;
}

struct value lower_assignment(struct lowerer *lowerer, const struct node *node)
{
    const struct node *target = node_child(node, 0);
    struct value value = lower_value(lowerer, node_child(node, 1));
    if (target->kind == NODE_VARIABLE)
        variable_store(lowerer, target->variable, value);
    else
        map_assign(lowerer, target, value);
    return (struct value){0};
}

static struct value update_variable(struct lowerer *lowerer, const struct node *node,
                                    struct operand operand)
{
    const struct node *target = node_child(node, 0);
    struct operand before = lower_scalar(lowerer, target);
    struct operand after = lower_arithmetic(lowerer, node, before, operand);
    after = arithmetic_wrap(lowerer->function, after, node->type->size, node->type->is_signed);
    variable_store(lowerer, target->variable, value_scalar(node->type, after));
    return value_scalar(node->type, node->value ? before : after);
}

/* Returns the old value. BPF has atomic forms of + - & | and ^, and those are the ones that count.
 */
static struct operand update_word(struct lowerer *lowerer, const struct node *node,
                                  struct operand word, struct operand operand)
{
    struct ir_function *function = lowerer->function;
    uint32_t operation = arithmetic_operation(node->operation);
    if (operation == BPF_SUB)
        return ir_atomic(function, BPF_ADD, word,
                         ir_arithmetic(function, BPF_SUB, ir_constant(0), operand));
    if (operation == BPF_ADD || operation == BPF_AND || operation == BPF_OR || operation == BPF_XOR)
        return ir_atomic(function, operation, word, operand);
    struct operand before = ir_load(function, word, WORD_SIZE);
    ir_store(function, word, lower_arithmetic(lowerer, node, before, operand), WORD_SIZE);
    return before;
}

struct value lower_update(struct lowerer *lowerer, const struct node *node)
{
    struct ir_function *function = lowerer->function;
    const struct node *target = node_child(node, 0);
    struct operand operand = lower_scalar(lowerer, node_child(node, 1));
    if (target->kind == NODE_VARIABLE)
        return update_variable(lowerer, node, operand);
    struct operand key = map_key(lowerer, target), before = ir_copy(function, ir_constant(0));
    ir_label done = ir_label_new(function);
    ir_move(function, before,
            update_word(lowerer, node, map_find_or_add(lowerer, target->map, key, done), operand));
    if (target->map->storage == STORAGE_WORD)
        ir_store(function, map_field(target->map, is_set), ir_constant(1), WORD_SIZE);
    ir_place(function, done);
    /* Only ++ and -- have a value. */
    uint32_t step = node->operation == OPERATOR_SUBTRACT ? BPF_SUB : BPF_ADD;
    return value_scalar(node->type,
                        node->value ? before : ir_arithmetic(function, step, before, operand));
}
