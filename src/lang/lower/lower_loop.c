/*
 * Loops, and leaving them. A loop's body is a function that the kernel calls for each turn, so the
 * verifier checks it once however many turns there are.
 */
#include "lang/limits.h"
#include "lang/lower/lowerer.h"

enum loop_outcome { LOOP_RAN_OUT, LOOP_STOPPED, LOOP_RETURNED };

struct callback callback_begin(struct lowerer *lowerer, enum function_kind kind)
{
    struct callback callback = {
        ir_function_new(lowerer->arena, kind), lowerer->function, {OPERAND_NONE}};
    callback.function->origin = callback.caller->origin;
    callback.parameter = ir_parameter(callback.function);
    lowerer->instruction_count += callback.caller->instructions.count;
    lowerer->function = callback.function;
    return callback;
}

void callback_end(struct lowerer *lowerer, struct callback callback)
{
    ir_return(callback.function, 0);
    lowerer->instruction_count +=
        callback.function->instructions.count - callback.caller->instructions.count;
    lowerer->function = callback.caller;
}

void callback_repeat(struct lowerer *lowerer, struct callback callback, struct operand count)
{
    /*
     * If the verifier can tell that there is no turn, Linux 6.12 deletes the callback as dead code,
     * and then fails with a warning in its log unless the reference to it is dead too.
     */
    ir_label done = ir_label_new(lowerer->function);
    ir_branch(lowerer->function, BPF_JEQ, count, ir_constant(0), done);
    ir_helper(lowerer->function, loop, count, ir_callback(callback.function), ir_callback_data(),
              ir_constant(0));
    ir_place(lowerer->function, done);
}

static void stop(struct lowerer *lowerer, enum loop_outcome outcome)
{
    ir_store(lowerer->function, lowerer->loop->outcome, ir_constant(outcome), WORD_SIZE);
    ir_return(lowerer->function, 1);
}

void lower_leave(struct lowerer *lowerer)
{
    if (!lowerer->loop) {
        ir_jump(lowerer->function, lowerer->finish);
        return;
    }
    lowerer->loop->may_return = true;
    stop(lowerer, LOOP_RETURNED);
}

/* The request is in memory, where it cannot be lost, and it stops all live probes at once. */
void lower_exit(struct lowerer *lowerer, const struct node *node, struct operand code)
{
    struct ir_function *function = lowerer->function;
    ir_label has_code = ir_label_new(function);
    ir_branch(function, BPF_JEQ, code, ir_constant(0), has_code);
    ir_store(function, control_field(exit_code), code, WORD_SIZE);
    ir_place(function, has_code);
    ir_store(function, control_field(is_live), ir_constant(0), WORD_SIZE);
    memory_increment(lowerer, control_field(exit_requests));
    if (lowerer->targets->items[0]->family->phase == PHASE_LIVE)
        event_send(lowerer, node, (struct event){EVENT_EXIT, .text = NULL}, NULL, 0);
    lower_leave(lowerer);
}

struct value lower_jump(struct lowerer *lowerer, const struct node *node)
{
    if (node->kind == NODE_CONTINUE) {
        ir_return(lowerer->function, 0);
    } else if (node->kind == NODE_BREAK) {
        stop(lowerer, LOOP_STOPPED);
    } else {
        struct operand result =
            node->children.count ? lower_scalar(lowerer, node_child(node, 0)) : ir_constant(0);
        if (lowerer->targets->items[0]->family->phase == PHASE_TEST)
            ir_store(lowerer->function, control_field(result), result, WORD_SIZE);
        lower_leave(lowerer);
    }
    return (struct value){0};
}

static void enter_loop(struct lowerer *lowerer, struct loop *loop)
{
    struct operand outcome = ir_constant(LOOP_RAN_OUT);
    *loop = (struct loop){lowerer->loop, value_words(lowerer, &type_uint64, &outcome, 1).operand,
                          false};
    lowerer->loop = loop;
}

/* Lowers the body, and goes back to the function that has the loop. */
static void finish_body(struct lowerer *lowerer, const struct node *node, struct callback callback)
{
    lower_place(lowerer, node_child(node, node->children.count - 1));
    callback_end(lowerer, callback);
    lowerer->loop = lowerer->loop->outer;
}

/* `wanted` is how many turns the script asked for. */
static struct value after_loop(struct lowerer *lowerer, const struct node *node,
                               const struct loop *loop, struct operand wanted)
{
    struct ir_function *function = lowerer->function;
    struct operand outcome = ir_load(function, loop->outcome, WORD_SIZE);
    ir_label goes_on = ir_label_new(function), is_whole = ir_label_new(function);
    if (loop->may_return) {
        ir_branch(function, BPF_JNE, outcome, ir_constant(LOOP_RETURNED), goes_on);
        lower_leave(lowerer);
        ir_place(function, goes_on);
    }
    if (ir_is_constant(wanted) && (uint64_t)wanted.value <= LIMIT_ITERATIONS)
        return (struct value){0};
    ir_branch(function, BPF_JLE, wanted, ir_constant(LIMIT_ITERATIONS), is_whole);
    ir_branch(function, BPF_JNE, outcome, ir_constant(LOOP_RAN_OUT), is_whole);
    memory_increment(lowerer, globals_fault(lowerer, FAULT_LOOP, node));
    lower_exit(lowerer, node, ir_constant(1));
    ir_place(function, is_whole);
    return (struct value){0};
}

struct value lower_while(struct lowerer *lowerer, const struct node *node)
{
    struct loop loop;
    enter_loop(lowerer, &loop);
    struct callback callback = callback_begin(lowerer, FUNCTION_LOOP_CALLBACK);
    ir_label holds = ir_label_new(callback.function);
    lower_branch(lowerer, node_child(node, 0), true, holds);
    stop(lowerer, LOOP_STOPPED);
    ir_place(callback.function, holds);
    finish_body(lowerer, node, callback);
    callback_repeat(lowerer, callback, ir_constant(LIMIT_ITERATIONS));
    return after_loop(lowerer, node, &loop, ir_constant(-1));
}

/* `value` if the condition holds, else `otherwise`. */
static struct operand choose(struct ir_function *function, uint32_t condition, struct operand left,
                             struct operand right, struct operand value, struct operand otherwise)
{
    if (ir_is_constant(left) && ir_is_constant(right))
        return ir_holds(condition, left.value, right.value) ? value : otherwise;
    struct operand result = ir_copy(function, value);
    ir_label done = ir_label_new(function);
    ir_branch(function, condition, left, right, done);
    ir_move(function, result, otherwise);
    ir_place(function, done);
    return result;
}

struct value lower_for_range(struct lowerer *lowerer, const struct node *node)
{
    struct ir_function *function = lowerer->function;
    struct operand start = lower_scalar(lowerer, node_child(node, 0));
    struct operand end = lower_scalar(lowerer, node_child(node, 1)),
                   most = ir_constant(LIMIT_ITERATIONS);
    bool is_signed = nodes_are_signed(node_child(node, 0), node_child(node, 1));
    struct operand wanted = choose(function, is_signed ? BPF_JSLT : BPF_JLT, start, end,
                                   ir_arithmetic(function, BPF_SUB, end, start), ir_constant(0));
    struct operand first = value_words(lowerer, &type_uint64, &start, 1).operand;
    struct loop loop;
    enter_loop(lowerer, &loop);
    struct callback callback = callback_begin(lowerer, FUNCTION_LOOP_CALLBACK);
    variable_bind(lowerer, node->variable);
    start = ir_is_constant(start) ? start : ir_load(callback.function, first, WORD_SIZE);
    variable_store(lowerer, node->variable,
                   value_scalar(&type_int64, ir_arithmetic(callback.function, BPF_ADD,
                                                           callback.parameter, start)));
    finish_body(lowerer, node, callback);
    callback_repeat(lowerer, callback, choose(function, BPF_JLE, wanted, most, wanted, most));
    return after_loop(lowerer, node, &loop, wanted);
}

struct value lower_for_map(struct lowerer *lowerer, const struct node *node)
{
    const struct node *reference = node_child(node, 0);
    const struct map *map = reference->map;
    if (!map->key)
        return (struct value){0};
    struct loop loop;
    enter_loop(lowerer, &loop);
    struct callback callback = map_callback_begin(lowerer, map);
    variable_bind(lowerer, node->variable);
    uint32_t mark = lowerer->frame_used;
    struct operand key = frame_allocate(lowerer, map->key_size);
    memory_copy(lowerer, key, callback.parameter, map->key_size);
    struct value members[] = {value_stored(map->key, key), map_read(lowerer, reference, key)};
    struct field fields[] = {{.type = members[0].type}, {.type = members[1].type}};
    const struct type *type = node->variable->slot.type;
    struct value entry = {VALUE_MEMBERS, type_composite(lowerer->arena, TYPE_TUPLE, fields, 2),
                          .members = members};
    value_store(lowerer, entry, (struct destination){node->variable->home, type, true});
    lowerer->frame_used = mark;
    finish_body(lowerer, node, callback);
    map_visit(lowerer, map, callback, loop.outcome);
    return after_loop(lowerer, node, &loop, ir_constant(0));
}
