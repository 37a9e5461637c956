/* A whole map: sorted by value, then by key. */
#include <string.h>

#include "lang/arithmetic.h"
#include "lang/type_rules.h"
#include "trace/printer.h"

enum { FLUSH_SIZE = 256 << 10 };

struct row {
    uint64_t rank; /* in unsigned order */
    const void *key;
    uint64_t *value;
    const char *name; /* the key as printed, where that was needed early */
};

struct listing {
    struct printer *printer;
    const struct map *map;
    struct arena *arena;
    VECTOR(struct row) rows;
    uint64_t divisor, last_interval;
    struct style style;
    struct text name;
    struct table json_keys;
};

static uint64_t divide(uint64_t value, bool is_signed, uint64_t divisor)
{
    return divisor > 1 ? arithmetic_compute(OPERATOR_DIVIDE, value, is_signed, divisor, false)
                       : value;
}

uint64_t aggregate_result(enum aggregation aggregation, bool is_signed, const uint64_t *words)
{
    if (aggregation == AGGREGATE_AVERAGE || aggregation == AGGREGATE_STATS)
        return divide(words[0], is_signed, words[1]);
    if (aggregation_is_extreme(aggregation) && (words[0] || words[1]))
        return words[0] ^ extreme_mask(aggregation, is_signed);
    return words[0];
}

static uint64_t rank_of(const struct map *map, const uint64_t *value)
{
    uint64_t total = 0;
    if (map->aggregation == AGGREGATE_HISTOGRAM)
        for (size_t i = 0; i < map->value_size / WORD_SIZE; i++)
            total += value[i];
    else if (map->aggregation != AGGREGATE_SERIES && type_is_scalar(map->value))
        total = aggregate_result(map->aggregation, map->value->is_signed, value) ^
                extreme_mask(AGGREGATE_MAXIMUM, map->value->is_signed);
    return total;
}

static int compare_numbers(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static int compare_keys(const struct type *type, const char *left, const char *right)
{
    if (type_is_scalar(type)) {
        uint64_t mask = extreme_mask(AGGREGATE_MAXIMUM, type->is_signed);
        return compare_numbers(value_read_integer(type, left) ^ mask,
                               value_read_integer(type, right) ^ mask);
    }
    int order = 0;
    if (type->kind == TYPE_ARRAY) {
        for (size_t at = 0; at < type->size && !order; at += type->target->size)
            order = compare_keys(type->target, left + at, right + at);
        return order;
    }
    if (!type_is_composite(type))
        return type->kind == TYPE_STRING ? strncmp(left, right, type->size)
                                         : memcmp(left, right, type->size);
    vector_each (field, &type_members(type)->fields)
        if (!order)
            order = compare_keys(field->type, left + field->offset, right + field->offset);
    return order;
}

static int compare_rows(const void *first, const void *second, void *key_type)
{
    const struct row *left = first, *right = second;
    if (left->rank != right->rank)
        return compare_numbers(left->rank, right->rank);
    return left->name ? strcmp(left->name, right->name)
                      : compare_keys(key_type, left->key, right->key);
}

/* Two addresses in one function, or one stack in two processes, print alike. */
static bool may_print_alike(const struct type *type)
{
    return type->kind == TYPE_STACK || type->kind == TYPE_SYMBOL || type->kind == TYPE_TIMESTAMP;
}

static const char *name_of(struct listing *listing, const struct row *row)
{
    if (row->name)
        return row->name;
    listing->name.length = 0;
    print_key(listing->printer, &listing->name, listing->map->key, row->key, listing->style);
    return text_string(&listing->name);
}

static void gather_rows(struct listing *listing, const struct snapshot *snapshot)
{
    const struct map *map = listing->map;
    bool merges =
        map->key && map->aggregation != AGGREGATE_NONE && type_contains(map->key, may_print_alike);
    struct table by_name = {0};
    vector_each (entry, &snapshot->entries) {
        struct row row = {.key = entry->key, .value = entry->value};
        if (merges) {
            const char *name = name_of(listing, &row);
            void **place = table_place(listing->arena, &by_name, name, listing->name.length);
            if (*place) {
                snapshot_merge(map, *place, row.value);
                continue;
            }
            *place = row.value;
            row.name = arena_string(listing->arena, name);
        }
        arena_push(listing->arena, &listing->rows, row);
    }
    vector_each (row, &listing->rows) {
        row->rank = rank_of(map, row->value);
        const struct series_interval *intervals = (const struct series_interval *)row->value;
        for (size_t i = 0; map->aggregation == AGGREGATE_SERIES && i < map->series.interval_count;
             i++)
            if (intervals[i].number > listing->last_interval)
                listing->last_interval = intervals[i].number;
    }
    if (listing->rows.count > 1)
        qsort_r(listing->rows.items, listing->rows.count, sizeof(struct row), compare_rows,
                (void *)map->key);
}

static void print_typed(struct listing *listing, struct json *json, const struct type *type,
                        const void *bytes)
{
    if (json)
        print_json_value(listing->printer, json, type, bytes);
    else
        print_value(listing->printer, &listing->printer->out, type, bytes, listing->style);
}

static void print_number(struct listing *listing, struct json *json, const uint64_t *words)
{
    const struct map *map = listing->map;
    bool is_signed = map->value->is_signed;
    const struct type *type = is_signed ? &type_int64 : &type_uint64;
    uint64_t number =
        divide(aggregate_result(map->aggregation, is_signed, words), is_signed, listing->divisor);
    if (map->aggregation != AGGREGATE_STATS) {
        print_typed(listing, json, type, &number);
        return;
    }
    struct field fields[] = {{"count", &type_uint64, .offset = 0},
                             {"average", type, .offset = 8},
                             {"total", type, .offset = 16}};
    struct members members = {.fields = {fields, 3, 3}};
    print_typed(listing, json, &(struct type){TYPE_RECORD, .members = &members},
                (uint64_t[]){words[1], number, words[0]});
}

/* To `json`, or as text if that is NULL. */
static void print_content(struct listing *listing, struct json *json, uint64_t *value)
{
    const struct map *map = listing->map;
    size_t words = map->value_size / WORD_SIZE;
    if (map->aggregation == AGGREGATE_HISTOGRAM) {
        for (size_t i = 0; i < words; i++)
            value[i] = divide(value[i], false, listing->divisor);
        if (json)
            histogram_write_json(json, &map->scale, value, words);
        else
            histogram_write_text(&listing->printer->out, &map->scale, value, words);
    } else if (map->aggregation == AGGREGATE_SERIES) {
        print_series(listing->printer, json, map, (const struct series_interval *)value,
                     listing->last_interval);
    } else if (map->aggregation != AGGREGATE_NONE ||
               (map->value->kind == TYPE_INTEGER && listing->divisor > 1)) {
        print_number(listing, json, value);
    } else {
        print_typed(listing, json, map->value, value);
    }
}

static void print_text_row(struct listing *listing, const struct row *row)
{
    struct text *out = &listing->printer->out;
    text_append(out, listing->map->name);
    if (listing->map->key) {
        text_append_char(out, '[');
        text_append(out, name_of(listing, row));
        text_append_char(out, ']');
    }
    text_append(out, listing->map->aggregation >= AGGREGATE_HISTOGRAM ? ":\n" : ": ");
    print_content(listing, NULL, row->value);
    text_append_char(out, '\n');
}

/* Keys such as ("a,b", "c") and ("a", "b,c") print alike, and a JSON parser would keep only one. */
static void print_json_key(struct listing *listing, struct json *json, const struct row *row)
{
    const char *first = name_of(listing, row), *name = first;
    for (unsigned number = 2; !type_is_scalar(listing->map->key); number++) {
        AUTO_TEXT struct text encoded = {0};
        json_string(&(struct json){.out = &encoded}, name);
        void **place =
            table_place(listing->arena, &listing->json_keys, encoded.bytes, encoded.length);
        if (!*place) {
            *place = listing;
            break;
        }
        name = arena_format(listing->arena, "%s (%u)", first, number);
    }
    json_key(json, name);
}

static void print_rows(struct listing *listing, struct json *json, size_t first)
{
    for (size_t i = first; i < listing->rows.count; i++) {
        const struct row *row = &listing->rows.items[i];
        if (json && listing->map->key)
            print_json_key(listing, json, row);
        if (json)
            print_content(listing, json, row->value);
        else
            print_text_row(listing, row);
        if (listing->printer->out.length > FLUSH_SIZE)
            printer_flush(listing->printer);
    }
}

static void print_json_map(struct listing *listing, size_t first)
{
    const struct map *map = listing->map;
    const char *type =
        map->aggregation == AGGREGATE_HISTOGRAM                                        ? "hist"
        : map->aggregation == AGGREGATE_SERIES                                         ? "tseries"
        : map->aggregation == AGGREGATE_AVERAGE || map->aggregation == AGGREGATE_STATS ? "stats"
                                                                                       : "map";
    struct json json = printer_begin_json(listing->printer, type);
    json_key(&json, "data");
    json_begin_object(&json);
    json_key(&json, map->name);
    if (map->key)
        json_begin_object(&json);
    print_rows(listing, &json, first);
    if (map->key)
        json_end_object(&json);
    json_end_object(&json);
    printer_end_json(&json);
}

void print_map(struct printer *printer, const struct map *map, struct snapshot *snapshot,
               uint64_t top, uint64_t divisor)
{
    struct listing listing = {
        printer, map, &snapshot->arena, .divisor = divisor,
        .style = {printer->is_terminal && !printer->is_json, printer->is_json}};
    gather_rows(&listing, snapshot);
    size_t count = listing.rows.count, first = top && top < count ? count - top : 0;
    if (count && printer->is_json)
        print_json_map(&listing, first);
    else
        print_rows(&listing, NULL, first);
    text_free(&listing.name);
}
