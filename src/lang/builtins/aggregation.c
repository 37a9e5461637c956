/*
 * count, sum, hist and the like. Each CPU has its own copy, so they never contend, but a probe can
 * interrupt another on the same CPU, so every update is atomic all the same.
 */
#include <string.h>

#include "base/memory.h"
#include "lang/builtins/builtin.h"
#include "lang/check/checker.h"
#include "lang/limits.h"
#include "lang/lower/lowerer.h"

enum { MOST_HISTOGRAM_BITS = 5, MOST_INTERVALS = 1000, EXTREME_TRIES = 4 };

static void accept(struct checker *checker, const struct node *call, struct node *entry)
{
    const struct node *number = node_child(call, 0);
    const struct type *type =
        number && number->type->kind == TYPE_INTEGER ? number->type : &type_uint64;
    /* A literal alone counts as signed, but gives way to an unsigned number elsewhere. */
    if (!type->is_flexible && !type->is_provisional)
        type = type->is_signed ? &type_int64 : &type_uint64;
    map_accept_value(checker, entry, call->call->builtin->variant, type);
}

static void accept_scale(struct checker *checker, const struct node *call, struct node *entry)
{
    struct map *map = entry->map;
    struct histogram_scale scale = {.linear = call->children.count == 4};
    if (scale.linear) {
        scale.minimum = (int64_t)node_child(call, 1)->value;
        scale.maximum = (int64_t)node_child(call, 2)->value;
        scale.step = (int64_t)node_child(call, 3)->value;
    } else if (call->children.count == 2) {
        scale.bits = node_child(call, 1)->value;
    }
    const struct histogram_scale *old = &map->scale;
    if (map->aggregation == AGGREGATE_HISTOGRAM &&
        (old->linear != scale.linear || old->bits != scale.bits || old->minimum != scale.minimum ||
         old->maximum != scale.maximum || old->step != scale.step))
        check_error(checker, call->span, "%s is a histogram with other buckets elsewhere",
                    map->name);
    accept(checker, call, entry);
    map->scale = scale;
}

static enum aggregation series_reduction(struct checker *checker, const struct node *name)
{
    static const char *const names[] = {[AGGREGATE_SUM] = "sum",
                                        [AGGREGATE_AVERAGE] = "avg",
                                        [AGGREGATE_MINIMUM] = "min",
                                        [AGGREGATE_MAXIMUM] = "max"};
    for (size_t i = 0; name && i < COUNT_OF(names); i++)
        if (names[i] && string_equal(names[i], name->bytes))
            return i;
    if (name)
        check_error(checker, name->span,
                    "an interval's values can be combined by avg, max, min or sum");
    return AGGREGATE_NONE;
}

static void accept_series(struct checker *checker, const struct node *call, struct node *entry)
{
    struct map *map = entry->map;
    struct series_shape shape = {node_child(call, 1)->value, node_child(call, 2)->value,
                                 series_reduction(checker, node_child(call, 3))};
    if (map->aggregation == AGGREGATE_SERIES &&
        (map->series.interval_ns != shape.interval_ns ||
         map->series.interval_count != shape.interval_count ||
         map->series.reduction != shape.reduction))
        check_error(checker, call->span, "%s is a time series of another shape elsewhere",
                    map->name);
    accept(checker, call, entry);
    map->series = shape;
}

static struct node *check_plain(struct checker *checker, struct node *call,
                                const struct syntax *written)
{
    (void)checker, (void)written;
    call->call->aggregate = accept;
    call->has_effects = true;
    return call;
}

static struct node *check_histogram(struct checker *checker, struct node *call,
                                    const struct syntax *written)
{
    if (call->children.count == 2 && node_child(call, 1)->value > MOST_HISTOGRAM_BITS)
        check_error(checker, node_child(call, 1)->span, "hist: bits must be from 0 to %d",
                    MOST_HISTOGRAM_BITS);
    check_plain(checker, call, written)->call->aggregate = accept_scale;
    return call;
}

static struct node *check_linear(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    int64_t minimum = (int64_t)node_child(call, 1)->value,
            maximum = (int64_t)node_child(call, 2)->value;
    int64_t step = (int64_t)node_child(call, 3)->value;
    uint64_t range = (uint64_t)maximum - (uint64_t)minimum;
    if (step <= 0 || maximum <= minimum || range < (uint64_t)step)
        check_error(
            checker, call->span,
            "lhist() needs a minimum below its maximum, and a step from 1 to their difference");
    if (range / step > LIMIT_LINEAR_BUCKETS)
        check_error(checker, call->span,
                    "lhist() too many buckets, must be <= %d (would need %llu)",
                    LIMIT_LINEAR_BUCKETS, (unsigned long long)(range / step));
    check_plain(checker, call, written)->call->aggregate = accept_scale;
    return call;
}

static struct node *check_series(struct checker *checker, struct node *call,
                                 const struct syntax *written)
{
    if (checker->program->settings.unstable_tseries == POLICY_ERROR)
        check_error(checker, call->span, "tseries is switched off by unstable_tseries=error");
    if ((int64_t)node_child(call, 1)->value <= 0 || node_child(call, 2)->value == 0 ||
        node_child(call, 2)->value > MOST_INTERVALS)
        check_error(checker, call->span,
                    "tseries() needs a positive interval, and from 1 to %d of them",
                    MOST_INTERVALS);
    check_plain(checker, call, written)->call->aggregate = accept_series;
    return call;
}

/* A binary search with no branch, so the verifier sees one path and the CPU mispredicts nothing. */
static struct operand floor_log2(struct ir_function *function, struct operand value)
{
    struct operand result = ir_constant(0);
    for (int64_t width = 32; width; width /= 2) {
        struct operand high = ir_arithmetic(function, BPF_RSH, value, ir_constant(width));
        struct operand any =
            ir_arithmetic(function, BPF_ARSH,
                          ir_arithmetic(function, BPF_SUB, ir_constant(0), high), ir_constant(63));
        struct operand shift = ir_arithmetic(function, BPF_AND, any, ir_constant(width));
        value = ir_arithmetic(function, BPF_RSH, value, shift);
        result = ir_arithmetic(function, BPF_OR, result, shift);
    }
    return result;
}

static struct operand logarithmic_bucket(struct ir_function *function, unsigned bits,
                                         struct operand value)
{
    /* Setting this bit gives the values below it, which have a bucket each, a shift of zero. */
    struct operand top =
        floor_log2(function, ir_arithmetic(function, BPF_OR, value, ir_constant(1 << bits)));
    struct operand shift = ir_arithmetic(function, BPF_SUB, top, ir_constant(bits));
    struct operand start = ir_arithmetic(function, BPF_LSH, shift, ir_constant(bits));
    return ir_arithmetic(function, BPF_ADD, start, ir_arithmetic(function, BPF_RSH, value, shift));
}

/* As in bpftrace, a number with its top bit set is negative, such as an error in an unsigned
 * retval. */
static struct operand bucket_offset(struct lowerer *lowerer, const struct histogram_scale *scale,
                                    struct operand value)
{
    struct ir_function *function = lowerer->function;
    struct operand bucket = ir_copy(function, ir_constant(0));
    ir_label done = ir_label_new(function);
    ir_branch(function, BPF_JSLT, value, ir_constant(scale->minimum), done);
    struct operand index =
        scale->linear
            ? ir_arithmetic(function, BPF_DIV,
                            ir_arithmetic(function, BPF_SUB, value, ir_constant(scale->minimum)),
                            ir_constant(scale->step))
            : logarithmic_bucket(function, scale->bits, value);
    if (scale->linear) {
        struct operand last = ir_constant((int64_t)histogram_bucket_count(scale) - 1);
        ir_move(function, bucket, last);
        ir_branch(function, BPF_JGE, index, last, done);
    }
    ir_move(function, bucket, ir_arithmetic(function, BPF_ADD, index, ir_constant(1)));
    ir_place(function, done);
    return ir_arithmetic(function, BPF_MUL, bucket, ir_constant(WORD_SIZE));
}

/* A try fails only if another probe raised the word meanwhile, so a few are plenty. */
static void raise_to(struct lowerer *lowerer, const struct map *map, struct operand word,
                     struct operand value)
{
    struct ir_function *function = lowerer->function;
    struct operand seen = ir_load(function, word, WORD_SIZE);
    ir_label done = ir_label_new(function);
    for (int i = 0; i < EXTREME_TRIES; i++) {
        ir_branch(function, BPF_JLE, value, seen, done);
        struct operand found = ir_compare_exchange(function, word, seen, value);
        ir_branch(function, BPF_JEQ, found, seen, done);
        seen = found;
    }
    memory_increment(lowerer, map_field(map, dropped));
    ir_place(function, done);
}

/* Adds to a pair of words: a total or an extreme, and a count. */
static void accumulate(struct lowerer *lowerer, const struct map *map, enum aggregation aggregation,
                       struct operand pair, struct operand value)
{
    struct ir_function *function = lowerer->function;
    struct operand mask = ir_constant((int64_t)extreme_mask(aggregation, map->value->is_signed));
    if (aggregation_is_extreme(aggregation))
        raise_to(lowerer, map, pair, ir_arithmetic(function, BPF_XOR, value, mask));
    else
        ir_atomic(function, BPF_ADD, pair, value);
    /* Only an average needs the count itself; for the others it says that there is a value. */
    if (aggregation == AGGREGATE_AVERAGE || aggregation == AGGREGATE_STATS)
        memory_increment(lowerer, ir_at(pair, WORD_SIZE));
    else
        ir_store(function, ir_at(pair, WORD_SIZE), ir_constant(1), WORD_SIZE);
}

static struct operand series_clock(struct lowerer *lowerer)
{
    vector_each (map, &lowerer->program->maps)
        if ((*map)->storage == STORAGE_WORD &&
            string_equal((*map)->name, lowerer->program->settings.dummy_ts_map))
            return ir_load(lowerer->function, map_field(*map, word), WORD_SIZE);
    return ir_helper(lowerer->function, ktime_get_tai_ns, IR_NO_ARGUMENTS);
}

static void add_to_series(struct lowerer *lowerer, const struct map *map, struct operand intervals,
                          struct operand value)
{
    struct ir_function *function = lowerer->function;
    enum { SIZE = sizeof(struct series_interval) };
    struct operand now = series_clock(lowerer);
    struct operand number =
        ir_arithmetic(function, BPF_DIV, now, ir_constant((int64_t)map->series.interval_ns));
    struct operand slot =
        ir_arithmetic(function, BPF_MOD, number, ir_constant((int64_t)map->series.interval_count));
    struct operand interval = ir_index_words(
        function, intervals, ir_arithmetic(function, BPF_MUL, slot, ir_constant(SIZE)),
        map->value_size - SIZE);
    struct operand pair = ir_at(interval, offsetof(struct series_interval, value));
    ir_label is_current = ir_label_new(function);
    number = ir_arithmetic(function, BPF_ADD, number, ir_constant(1));
    ir_branch(function, BPF_JEQ, ir_load(function, interval, WORD_SIZE), number, is_current);
    memory_zero(lowerer, pair, 2 * WORD_SIZE);
    ir_store(function, interval, number, WORD_SIZE);
    ir_place(function, is_current);
    if (map->series.reduction != AGGREGATE_NONE) {
        accumulate(lowerer, map, map->series.reduction, pair, value);
        return;
    }
    ir_store(function, pair, value, WORD_SIZE);
    ir_store(function, ir_at(pair, WORD_SIZE), now, WORD_SIZE);
}

static struct value lower_aggregation(struct lowerer *lowerer, const struct node *call)
{
    const struct node *entry = call->call->destination;
    if (!entry)
        diagnose_error(lowerer->diagnostics, call->span,
                       "%s() must be assigned directly to a map, as in @name = %s",
                       call->call->builtin->name, call->call->builtin->usage);
    const struct map *map = entry->map;
    struct operand value =
        call->children.count ? lower_scalar(lowerer, node_child(call, 0)) : ir_constant(0);
    struct operand key = map_key(lowerer, entry);
    if (map->aggregation == AGGREGATE_HISTOGRAM)
        value = bucket_offset(lowerer, &map->scale, value);
    ir_label done = ir_label_new(lowerer->function);
    struct operand words = map_find_or_add(lowerer, map, key, done);
    if (map->aggregation == AGGREGATE_COUNT || map->aggregation == AGGREGATE_HISTOGRAM)
        memory_increment(
            lowerer, ir_index_words(lowerer->function, words, value, map->value_size - WORD_SIZE));
    else if (map->aggregation == AGGREGATE_SERIES)
        add_to_series(lowerer, map, words, value);
    else
        accumulate(lowerer, map, map->aggregation, words, value);
    ir_place(lowerer->function, done);
    return (struct value){0};
}

#define AGGREGATION(name, parameters, usage, help, checker, kind)                                  \
    {                                                                                              \
        name, parameters, usage, help, .check = (checker), .lower = lower_aggregation,             \
                                       .variant = AGGREGATE_##kind                                 \
    }

const struct builtin aggregation_builtins[] = {
    AGGREGATION("count", "", "count()", "How often.", check_plain, COUNT),
    AGGREGATION("sum", "i", "sum(n)", "The total.", check_plain, SUM),
    AGGREGATION("avg", "i", "avg(n)", "The mean.", check_plain, AVERAGE),
    AGGREGATION("min", "i", "min(n)", "The least.", check_plain, MINIMUM),
    AGGREGATION("max", "i", "max(n)", "The greatest.", check_plain, MAXIMUM),
    AGGREGATION("stats", "i", "stats(n)", "The count, the mean and the total.", check_plain, STATS),
    AGGREGATION("hist", "i|c", "hist(n, [bits])",
                "A histogram with 2^bits buckets for each power of two.", check_histogram,
                HISTOGRAM),
    AGGREGATION("lhist", "iccc", "lhist(n, minimum, maximum, step)",
                "A histogram with buckets of one width.", check_linear, HISTOGRAM),
    AGGREGATION("tseries", "icc|S",
                "tseries(n, interval, count, [\"avg\"|\"max\"|\"min\"|\"sum\"])",
                "The values of the last intervals, as a graph.", check_series, SERIES),
    {0},
};
