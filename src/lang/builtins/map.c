/* What is done to a map as a whole, or to its keys. */
#include <string.h>

#include "lang/builtins/builtin.h"
#include "lang/check/checker.h"
#include "lang/lower/lowerer.h"

/* How far back a clear() looks for the print() that it belongs to. */
enum { MOST_STATEMENTS_BETWEEN = 64 };

static struct node *check_order(struct checker *checker, struct node *call,
                                const struct syntax *written)
{
    (void)written;
    const struct node *reference = node_child(call, 0);
    enum map_ending ending = call->call->builtin->variant;
    enum phase phase = checker_target(checker)->family->phase;
    call->call->event = (struct event){EVENT_MAP, .map = reference->map,
                                       .prints = ending == MAP_KEEP, .ending = ending};
    call->value = inferred(reference)->mentions;
    checker->tree->has_orders |= phase != PHASE_END;
    inferred(reference)->is_ended_live |=
        ending != MAP_KEEP && (phase == PHASE_LIVE || phase == PHASE_SIGNAL);
    return call;
}

static bool is_order_on(const struct node *node, const struct map *map)
{
    return node->kind == NODE_CALL && node->call->event.kind == EVENT_MAP &&
           node->call->event.map == map;
}

/* Whether something in the node may skip what follows it, or give an order on the map. */
static bool comes_between(const struct node *node, const struct map *map)
{
    if (node->diverges || is_order_on(node, map))
        return true;
    vector_each (child, &node->children)
        if (*child && comes_between(*child, map))
            return true;
    return false;
}

/* The print() of this map that is sure to have run, and to be followed by the present statement. */
static struct node *preceding_print(const struct scope *scope, const struct map *map)
{
    size_t count = scope->block->children.count;
    for (size_t back = 1; back <= count && back <= MOST_STATEMENTS_BETWEEN; back++) {
        struct node *statement = node_child(scope->block, count - back);
        if (is_order_on(statement, map))
            return statement->call->event.ending == MAP_KEEP ? statement : NULL;
        if (comes_between(statement, map))
            return NULL;
    }
    return NULL;
}

/*
 * A print() and the clear() after it become one order, so that what is printed is what is cleared.
 * The probe itself then ends the interval, unless the action goes on to use the map: in bpftrace
 * that would still see the old values.
 */
static struct node *check_ending(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    struct scope *scope = checker->place.scope;
    struct inferred_map *map = inferred(node_child(check_order(checker, call, written), 0));
    struct node *print =
        scope->block && scope->statement == written ? preceding_print(scope, &map->map) : NULL;
    struct node *order = print ? print : call;
    order->call->event.ending = call->call->event.ending;
    order->call->advances_epoch =
        !checker->place.repeats && order->value + (print != NULL) == map->mentions;
    map->advancer = order->call;
    map->advancing_variant = checker->variant;
    return print ? node_nothing(checker, call->span) : call;
}

static struct value lower_order(struct lowerer *lowerer, const struct node *call)
{
    struct ir_function *function = lowerer->function;
    struct event event = call->call->event;
    struct operand top =
        node_child(call, 1) ? lower_scalar(lowerer, node_child(call, 1)) : ir_constant(0);
    struct operand divisor =
        node_child(call, 2) ? lower_scalar(lowerer, node_child(call, 2)) : ir_constant(0);
    event.payload = type_array(lowerer->arena, &type_uint64, sizeof(struct map_order) / WORD_SIZE);
    struct record record = event_open(lowerer, call, event);
    struct operand epoch =
        event.map->has_epoch && call->call->advances_epoch
            ? ir_atomic(function, BPF_ADD, map_field(event.map, epoch), ir_constant(1))
            : ir_load(function, map_field(event.map, epoch), WORD_SIZE);
    ir_store(function, ir_at(record.payload, offsetof(struct map_order, epoch)), epoch, WORD_SIZE);
    ir_store(function, ir_at(record.payload, offsetof(struct map_order, top)), top, WORD_SIZE);
    ir_store(function, ir_at(record.payload, offsetof(struct map_order, divisor)), divisor,
             WORD_SIZE);
    event_close(lowerer, record);
    return (struct value){0};
}

static void require_keys(struct checker *checker, const struct node *call)
{
    struct inferred_map *map = inferred(node_child(call, 0));
    map->key.last_read = checker->pass;
    const char *usage = call->call->builtin->usage;
    if (map->shape == SHAPE_SCALAR)
        check_error(checker, call->span,
                    "call to %.*s() expects a map with explicit keys (non-scalar map)",
                    (int)strcspn(usage, "("), usage);
}

/* Turns the map and the key into the call's one child, an entry. */
static struct node *check_keyed(struct checker *checker, struct node *call,
                                const struct syntax *written)
{
    (void)written;
    require_keys(checker, call);
    call->children.items[0] = node_map_entry(checker, node_child(call, 0), node_child(call, 1));
    call->children.count = 1;
    return call;
}

static struct value lower_has_key(struct lowerer *lowerer, const struct node *call)
{
    const struct node *entry = node_child(call, 0);
    struct operand found = map_find(lowerer, entry->map, map_key(lowerer, entry));
    return value_scalar(call->type, lower_test(lowerer, BPF_JNE, found, ir_constant(0)));
}

static struct node *check_delete(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    struct scope *scope = checker->place.scope;
    const struct syntax *entry = checker_resolve(written->children.items[0], &checker->place.scope);
    if (entry->kind != SYNTAX_MAP)
        check_error(checker, call->span, "delete() is called as %s", call->call->builtin->usage);
    if (!entry->children.items[0] && checker_find_map(checker, entry)->shape == SHAPE_KEYED)
        diagnose_error_hint(checker->diagnostics, call->span, "clear() deletes all keys.",
                            "delete() needs a key for %s", entry->name);
    node_add(checker, call, check_map_entry(checker, entry));
    checker->place.scope = scope;
    return call;
}

/* Older scripts name several entries at once, as in delete(@start[tid], @size[tid]). */
static struct node *check_deletes(struct checker *checker, struct node *call,
                                  const struct syntax *written)
{
    struct scope *scope = checker->place.scope;
    const struct syntax *first = checker_resolve(written->children.items[0], &scope);
    bool is_entry = first->kind == SYNTAX_MAP && first->children.items[0];
    if (!is_entry && written->children.count > 2)
        check_error(checker, call->span, "delete() is called as %s", call->call->builtin->usage);
    if (!is_entry)
        return check_as_builtin(checker, "__delete_key", written);
    struct node *block = node_nothing(checker, call->span);
    for (size_t i = 0; i < written->children.count; i++) {
        struct syntax single = *written;
        single.children.items += i;
        single.children.count = 1;
        node_add(checker, block, check_as_builtin(checker, "delete", &single));
    }
    return block;
}

static void clear_stripes(struct lowerer *lowerer, const struct map *map)
{
    memory_zero(lowerer, ir_globals(map->stripes), map->stripe_size * lowerer->program->cpu_count);
}

static struct value lower_delete(struct lowerer *lowerer, const struct node *call)
{
    const struct node *entry = node_child(call, 0);
    const struct map *map = entry->map;
    if (map->storage == STORAGE_HASH)
        return value_scalar(call->type, map_delete(lowerer, map, map_key(lowerer, entry)));
    if (map->storage == STORAGE_STRIPES)
        clear_stripes(lowerer, map);
    memory_zero(lowerer, map_field(map, word), 2 * WORD_SIZE);
    return value_scalar(call->type, ir_constant(1));
}

static struct node *check_length(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    struct scope *scope = checker->place.scope;
    const struct syntax *first = checker_resolve(written->children.items[0], &scope);
    if (first->kind != SYNTAX_MAP || first->children.items[0])
        return check_as_builtin(checker, "__stack_depth", written);
    const struct inferred_map *map = inferred(node_child(
        node_add(checker, call, check_map_reference(checker, written->children.items[0])), 0));
    if (map->shape == SHAPE_SCALAR && map->value.type && map->value.type->kind == TYPE_STACK)
        return check_as_builtin(checker, "__stack_depth", written);
    require_keys(checker, call);
    return call;
}

static struct value lower_length(struct lowerer *lowerer, const struct node *call)
{
    const struct map *map = node_child(call, 0)->map;
    struct operand zero = ir_constant(0),
                   count = value_words(lowerer, call->type, &zero, 1).operand;
    struct callback callback = map_callback_begin(lowerer, map);
    struct operand before = ir_load(callback.function, count, WORD_SIZE);
    ir_store(callback.function, count,
             ir_arithmetic(callback.function, BPF_ADD, before, ir_constant(1)), WORD_SIZE);
    callback_end(lowerer, callback);
    map_visit(lowerer, map, callback, (struct operand){OPERAND_NONE});
    return value_stored(call->type, count);
}

const struct builtin map_builtins[] = {
    {"__print_map", "m|ii", "print(@map, [top], [divisor])", .check = check_order,
     .lower = lower_order, .variant = MAP_KEEP, .has_effects = true, .is_hidden = true},
    {"clear", "m", "clear(@map)", "Deletes all keys.", .check = check_ending, .lower = lower_order,
     .variant = MAP_CLEAR, .has_effects = true},
    {"zero", "m", "zero(@map)", "Sets all values to zero.", .check = check_ending,
     .lower = lower_order, .variant = MAP_ZERO, .has_effects = true},
    {"delete", "ww|w*", "delete(@map, key) or delete(@map[key])",
     "Deletes a key; true if it was there.", .check = check_deletes},
    {"__delete_key", "mv", "delete(@map, key)", .result = &type_bool, .check = check_keyed,
     .lower = lower_delete, .has_effects = true, .is_hidden = true},
    {"delete", "w", "delete(@map, key) or delete(@map[key])", .result = &type_bool,
     .check = check_delete, .lower = lower_delete, .has_effects = true, .is_hidden = true},
    {"has_key", "mv", "has_key(@map, key)", "Whether the key is there.", &type_bool, check_keyed,
     .lower = lower_has_key},
    {"find", "mvv", "find(@map, key, $result)",
     "If the key is there, sets the variable to its value and is true.",
     .macro = "(@map, key, $result) { $key = key; $found = has_key(@map, $key); if ($found) { "
              "$result = @map[$key]; } $found }"},
    {"len", "w", "len(@map) or len(stack)", "The number of keys, or of frames.", &type_int64,
     check_length, .lower = lower_length},
    {0},
};
