/* Finding, adding, reading and deleting a map's entries, in either of its tiers. */
#include <errno.h>

#include "lang/arithmetic.h"
#include "lang/lower/lowerer.h"

struct operand map_key(struct lowerer *lowerer, const struct node *entry)
{
    struct ir_function *function = lowerer->function;
    const struct map *map = entry->map;
    if (map->storage != STORAGE_HASH)
        return (struct operand){OPERAND_NONE};
    bool was_in_key = lowerer->is_in_key;
    lowerer->is_in_key = true;
    struct value value = map->key ? lower_value(lowerer, node_child(entry, 0)) : (struct value){0};
    lowerer->is_in_key = was_in_key;
    if (map->key && map->key->size && !map->has_epoch)
        return value_settle(lowerer, value, map->key).operand;
    struct operand key = frame_allocate(lowerer, map->key_size);
    if (map->key && map->key->size)
        value_store(lowerer, value, (struct destination){key, map->key, true});
    else
        memory_zero(lowerer, key, WORD_SIZE);
    if (map->has_epoch)
        ir_store(function, ir_at(key, map->key_size - WORD_SIZE),
                 ir_load(function, map_field(map, epoch), WORD_SIZE), WORD_SIZE);
    return key;
}

static void skip_unless_overflowed(struct lowerer *lowerer, const struct map *map, ir_label label)
{
    struct ir_function *function = lowerer->function;
    ir_branch(function, BPF_JEQ, ir_load(function, map_field(map, has_overflowed), WORD_SIZE),
              ir_constant(0), label);
}

static void find_into(struct lowerer *lowerer, const struct map *map, struct operand key,
                      struct operand entry, ir_label found)
{
    struct ir_function *function = lowerer->function;
    ir_label absent = ir_label_new(function);
    for (uint32_t tier = 0; tier < map->tier_count; tier++) {
        if (tier)
            skip_unless_overflowed(lowerer, map, absent);
        ir_move(function, entry,
                ir_pointer_helper(function, map_lookup_elem, ir_map(map->tiers[tier]), key));
        ir_branch(function, BPF_JNE, entry, ir_constant(0), found);
    }
    ir_place(function, absent);
}

struct operand map_find(struct lowerer *lowerer, const struct map *map, struct operand key)
{
    struct operand entry = ir_pointer_register(lowerer->function);
    ir_label done = ir_label_new(lowerer->function);
    find_into(lowerer, map, key, entry, done);
    ir_place(lowerer->function, done);
    return entry;
}

/* Returns 0 or a negative errno. */
static struct operand put(struct lowerer *lowerer, const struct map *map, struct operand key,
                          struct operand value, int mode)
{
    struct ir_function *function = lowerer->function;
    struct operand result =
        ir_copy(function, ir_helper(function, map_update_elem, ir_map(map->tiers[0]), key, value,
                                    ir_constant(mode)));
    /* Before Linux 6.4 an inlined update leaves the top half of its result undefined. */
    ir_move(function, result, arithmetic_wrap(function, result, 4, true));
    if (map->tier_count == 1)
        return result;
    ir_label is_full = ir_label_new(function), done = ir_label_new(function);
    ir_branch(function, BPF_JEQ, result, ir_constant(-E2BIG), is_full);
    if (mode == BPF_ANY) {
        skip_unless_overflowed(lowerer, map, done);
        ir_branch(function, BPF_JNE, result, ir_constant(0), done);
        ir_helper(function, map_delete_elem, ir_map(map->tiers[1]), key);
    }
    ir_jump(function, done);
    ir_place(function, is_full);
    ir_store(function, map_field(map, has_overflowed), ir_constant(1), WORD_SIZE);
    struct operand second =
        ir_helper(function, map_update_elem, ir_map(map->tiers[1]), key, value, ir_constant(mode));
    ir_move(function, result, arithmetic_wrap(function, second, 4, true));
    ir_place(function, done);
    return result;
}

static void count_drop(struct lowerer *lowerer, const struct map *map, struct operand error)
{
    ir_store(lowerer->function, map_field(map, last_error), error, WORD_SIZE);
    memory_increment(lowerer, map_field(map, dropped));
}

struct operand map_find_or_add(struct lowerer *lowerer, const struct map *map, struct operand key,
                               ir_label dropped)
{
    struct ir_function *function = lowerer->function;
    if (map->storage == STORAGE_WORD)
        return map_field(map, word);
    if (map->storage == STORAGE_STRIPES)
        return globals_stripe(lowerer, map->stripes, map->stripe_size,
                              ir_helper(function, get_smp_processor_id, IR_NO_ARGUMENTS));
    struct operand entry = ir_pointer_register(function);
    ir_label found = ir_label_new(function);
    find_into(lowerer, map, key, entry, found);
    struct operand error =
        put(lowerer, map, key, globals_zeros(lowerer, map->value_size), BPF_NOEXIST);
    find_into(lowerer, map, key, entry, found);
    count_drop(lowerer, map, error);
    ir_jump(function, dropped);
    ir_place(function, found);
    return entry;
}

void map_assign(struct lowerer *lowerer, const struct node *entry, struct value value)
{
    struct ir_function *function = lowerer->function;
    const struct map *map = entry->map;
    if (map->storage == STORAGE_WORD) {
        value_store(lowerer, value, (struct destination){map_field(map, word), map->value, true});
        ir_store(function, map_field(map, is_set), ir_constant(1), WORD_SIZE);
        return;
    }
    struct operand address =
        map->value->size
            ? (entry->has_effects ? value_copy : value_settle)(lowerer, value, map->value).operand
            : globals_zeros(lowerer, WORD_SIZE);
    struct operand error = put(lowerer, map, map_key(lowerer, entry), address, BPF_ANY);
    ir_label done = ir_label_new(function);
    ir_branch(function, BPF_JEQ, error, ir_constant(0), done);
    count_drop(lowerer, map, error);
    ir_place(function, done);
}

static void merge(struct lowerer *lowerer, const struct map *map, struct operand total,
                  struct operand part)
{
    struct ir_function *function = lowerer->function;
    for (uint32_t at = 0; at < map->value_size; at += WORD_SIZE) {
        struct operand ours = ir_load(function, ir_at(total, at), WORD_SIZE);
        struct operand theirs = ir_load(function, ir_at(part, at), WORD_SIZE);
        ir_label done = ir_label_new(function);
        if (at == 0 && aggregation_is_extreme(map->aggregation))
            ir_branch(function, BPF_JLE, theirs, ours, done);
        else
            theirs = ir_arithmetic(function, BPF_ADD, ours, theirs);
        ir_store(function, ir_at(total, at), theirs, WORD_SIZE);
        ir_place(function, done);
    }
}

static void merge_if_found(struct lowerer *lowerer, const struct map *map, struct operand total,
                           struct operand part)
{
    ir_label done = ir_label_new(lowerer->function);
    ir_branch(lowerer->function, BPF_JEQ, part, ir_constant(0), done);
    merge(lowerer, map, total, part);
    ir_place(lowerer->function, done);
}

static void merge_cpus(struct lowerer *lowerer, const struct map *map, struct operand total,
                       struct operand key)
{
    struct callback callback = callback_begin(lowerer, FUNCTION_LOOP_CALLBACK);
    if (map->storage == STORAGE_STRIPES)
        merge(lowerer, map, total,
              globals_stripe(lowerer, map->stripes, map->stripe_size, callback.parameter));
    else
        merge_if_found(lowerer, map, total,
                       ir_pointer_helper(callback.function, map_lookup_percpu_elem,
                                         ir_map(map->tiers[0]), key, callback.parameter));
    callback_end(lowerer, callback);
    callback_repeat(lowerer, callback, ir_constant(lowerer->program->cpu_count));
}

static struct value read_aggregation(struct lowerer *lowerer, const struct map *map,
                                     struct operand key)
{
    struct ir_function *function = lowerer->function;
    const struct type *type = map->value->is_signed ? &type_int64 : &type_uint64;
    struct operand total = frame_allocate(lowerer, map->value_size);
    memory_zero(lowerer, total, map->value_size);
    if (map->storage == STORAGE_STRIPES)
        merge_cpus(lowerer, map, total, key);
    for (uint32_t tier = 0; tier < map->tier_count; tier++) {
        if (kernel_map_is_per_cpu(&lowerer->program->kernel_maps.items[map->tiers[tier]]))
            merge_cpus(lowerer, map, total, key);
        else
            merge_if_found(
                lowerer, map, total,
                ir_pointer_helper(function, map_lookup_elem, ir_map(map->tiers[tier]), key));
    }
    struct operand result = ir_copy(function, ir_load(function, total, WORD_SIZE));
    if (map->aggregation == AGGREGATE_COUNT || map->aggregation == AGGREGATE_SUM)
        return value_scalar(type, result);
    struct operand count = ir_load(function, ir_at(total, WORD_SIZE), WORD_SIZE);
    ir_label is_empty = ir_label_new(function);
    ir_branch(function, BPF_JEQ, count, ir_constant(0), is_empty);
    ir_move(
        function, result,
        map->aggregation == AGGREGATE_AVERAGE
            ? arithmetic_emit(function, OPERATOR_DIVIDE, (struct number){result, type->is_signed},
                              (struct number){count, false})
            : ir_arithmetic(function, BPF_XOR, result,
                            ir_constant((int64_t)extreme_mask(map->aggregation, type->is_signed))));
    ir_place(function, is_empty);
    return value_scalar(type, result);
}

struct value map_read(struct lowerer *lowerer, const struct node *node, struct operand key)
{
    struct ir_function *function = lowerer->function;
    const struct map *map = node->map;
    if (map->aggregation != AGGREGATE_NONE)
        return read_aggregation(lowerer, map, key);
    if (map->storage == STORAGE_WORD)
        return value_load(lowerer, value_stored(map->value, map_field(map, word)));
    struct value result = type_is_scalar(map->value)
                              ? value_scalar(map->value, ir_register(function))
                              : value_stored(map->value, frame_allocate(lowerer, map->value_size));
    struct operand entry = ir_pointer_register(function);
    ir_label found = ir_label_new(function), done = ir_label_new(function);
    find_into(lowerer, map, key, entry, found);
    if (lowerer->options->reports_each_failure)
        event_send(lowerer, node, (struct event){EVENT_MISSING_KEY, .text = NULL}, NULL, 0);
    if (result.form == VALUE_SCALAR)
        ir_move(function, result.operand, ir_constant(0));
    else
        memory_zero(lowerer, result.operand, map->value_size);
    ir_jump(function, done);
    ir_place(function, found);
    if (result.form == VALUE_SCALAR)
        ir_move(function, result.operand, ir_load(function, entry, WORD_SIZE));
    else
        memory_copy(lowerer, result.operand, entry, map->value_size);
    ir_place(function, done);
    return result;
}

struct value lower_map_read(struct lowerer *lowerer, const struct node *node)
{
    uint32_t mark = lowerer->frame_used;
    struct value value = map_read(lowerer, node, map_key(lowerer, node));
    if (value.form == VALUE_SCALAR)
        lowerer->frame_used = mark;
    return value;
}

struct operand map_delete(struct lowerer *lowerer, const struct map *map, struct operand key)
{
    struct ir_function *function = lowerer->function;
    struct operand error =
        ir_copy(function, ir_helper(function, map_delete_elem, ir_map(map->tiers[0]), key));
    if (map->tier_count > 1) {
        ir_label done = ir_label_new(function);
        skip_unless_overflowed(lowerer, map, done);
        ir_move(function, error,
                ir_arithmetic(function, BPF_AND, error,
                              ir_helper(function, map_delete_elem, ir_map(map->tiers[1]), key)));
        ir_place(function, done);
    }
    return lower_test(lowerer, BPF_JEQ, arithmetic_wrap(function, error, 4, false), ir_constant(0));
}

struct callback map_callback_begin(struct lowerer *lowerer, const struct map *map)
{
    struct callback callback = callback_begin(lowerer, FUNCTION_MAP_CALLBACK);
    struct ir_function *function = callback.function;
    if (!map->has_epoch)
        return callback;
    ir_label is_current = ir_label_new(function);
    struct operand epoch =
        ir_load(function, ir_at(callback.parameter, map->key_size - WORD_SIZE), WORD_SIZE);
    ir_branch(function, BPF_JEQ, epoch, ir_load(function, map_field(map, epoch), WORD_SIZE),
              is_current);
    ir_return(function, 0);
    ir_place(function, is_current);
    return callback;
}

void map_visit(struct lowerer *lowerer, const struct map *map, struct callback callback,
               struct operand stop)
{
    struct ir_function *function = lowerer->function;
    ir_label done = ir_label_new(function);
    for (uint32_t tier = 0; tier < map->tier_count; tier++) {
        if (tier)
            skip_unless_overflowed(lowerer, map, done);
        if (tier && stop.kind != OPERAND_NONE)
            ir_branch(function, BPF_JNE, ir_load(function, stop, WORD_SIZE), ir_constant(0), done);
        ir_helper(function, for_each_map_elem, ir_map(map->tiers[tier]),
                  ir_callback(callback.function), ir_callback_data(), ir_constant(0));
    }
    ir_place(function, done);
}
