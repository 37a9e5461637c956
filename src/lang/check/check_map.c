/* Maps: their declarations, and the types of their keys and values. */
#include <string.h>

#include "lang/builtins/builtin.h"
#include "lang/check/checker.h"

struct inferred_map *inferred(const struct node *node)
{
    return (struct inferred_map *)node->map;
}

static struct inferred_map *map_named(struct checker *checker, const char *name)
{
    struct inferred_map *map = table_get(&checker->maps, name);
    if (map)
        return map;
    map = arena_new(checker->lasting, struct inferred_map);
    map->map.name = name;
    map->map.capacity = checker->program->settings.max_map_keys;
    table_set(checker->lasting, &checker->maps, name, map);
    arena_push(checker->lasting, &checker->map_list, map);
    return map;
}

void check_map_declarations(struct checker *checker)
{
    vector_each (declaration, &checker->script->maps) {
        /* Aggregations are kept for each CPU, and other values are not, whatever is declared. */
        const char *kind = string_after(declaration->kind, "percpu");
        kind = kind ? kind : declaration->kind;
        struct inferred_map *map = map_named(checker, declaration->name);
        if (map->map.is_declared)
            check_error(checker, declaration->span, "%s is declared twice", declaration->name);
        if (!string_equal(kind, "hash") && !string_equal(kind, "lruhash"))
            check_error(
                checker, declaration->span,
                "Invalid bpf map type: %s. It can be hash, lruhash, percpuhash or percpulruhash",
                declaration->kind);
        if (declaration->capacity == 0 || declaration->capacity > 1 << 27)
            check_error(checker, declaration->span, "a map can have from 1 to %d keys", 1 << 27);
        map->map.is_declared = true;
        map->map.evicts = *kind == 'l';
        map->map.capacity = declaration->capacity;
        map->first_mention = declaration->span;
    }
}

struct inferred_map *checker_find_map(struct checker *checker, const struct syntax *syntax)
{
    const struct scope *scope = checker->place.scope;
    const struct binding *binding = scope_binding(scope, syntax->name);
    if (!binding && scope->expansion)
        check_error(
            checker, checker_span(checker, syntax),
            "Unhygienic access to map: %s. Maps must be passed into the macro as arguments.",
            syntax->name);
    return binding ? binding->map : map_named(checker, syntax->name);
}

static struct node *mention(struct checker *checker, const struct syntax *syntax)
{
    struct inferred_map *map = checker_find_map(checker, syntax);
    struct node *node =
        node_new(checker, NODE_MAP_REFERENCE, checker_span(checker, syntax), &type_void);
    node->map = &map->map;
    if (map->last_pass != checker->pass)
        map->first_mention = node->span;
    else if (map->advancer && map->advancing_variant == checker->variant)
        map->advancer->advances_epoch = false;
    map->advancer = NULL;
    map->last_pass = checker->pass;
    map->mentions++;
    return node;
}

struct node *check_map_reference(struct checker *checker, const struct syntax *syntax)
{
    struct scope *scope = checker->place.scope;
    syntax = checker_resolve(syntax, &checker->place.scope);
    if (syntax->kind != SYNTAX_MAP || syntax->children.items[0])
        check_error(checker, checker_span(checker, syntax),
                    "a whole map is needed here, such as @name");
    struct node *node = mention(checker, syntax);
    checker->place.scope = scope;
    return node;
}

struct node *node_map_entry(struct checker *checker, struct node *reference, struct node *key)
{
    struct inferred_map *map = inferred(reference);
    if (map->shape == (key ? SHAPE_SCALAR : SHAPE_KEYED))
        check_error(checker, reference->span,
                    key ? "%s is used with a key here, but without one elsewhere"
                        : "%s is used without a key here, but with one elsewhere",
                    map->map.name);
    checker->has_changed |= map->shape == SHAPE_UNKNOWN && map->key.last_read == checker->pass;
    map->shape = key ? SHAPE_KEYED : SHAPE_SCALAR;
    struct node *node = node_new(checker, NODE_MAP, reference->span, &type_void);
    node->map = reference->map;
    if (!key)
        return node;
    if (!slot_widen(checker, &map->key, type_normalise(checker->arena, key->type), key->span))
        check_error(checker, key->span,
                    "Argument mismatch for %s: trying to access with arguments: '%s' when map "
                    "expects arguments: '%s'",
                    map->map.name, checker_type_name(checker, key->type),
                    checker_type_name(checker, map->key.type));
    return node_add(checker, node, key);
}

struct node *check_map_entry(struct checker *checker, const struct syntax *syntax)
{
    const struct syntax *key = syntax->children.items[0];
    struct node *reference = mention(checker, syntax);
    return node_map_entry(checker, reference, key ? check_value(checker, key) : NULL);
}

const struct type *map_read_type(struct checker *checker, const struct node *node)
{
    struct inferred_map *map = inferred(node);
    const struct type *type = slot_read(checker, &map->value);
    if (map->map.aggregation == AGGREGATE_NONE)
        return type;
    if (map->map.aggregation == AGGREGATE_STATS || map->map.aggregation >= AGGREGATE_HISTOGRAM)
        check_error(checker, node->span,
                    "%s holds a summary, which print() can show but an expression cannot use",
                    map->map.name);
    return type->is_signed ? &type_int64 : &type_uint64;
}

struct node *check_map_read(struct checker *checker, const struct syntax *syntax)
{
    struct node *node = check_map_entry(checker, syntax);
    node->type = map_read_type(checker, node);
    return node;
}

static const char *content_name(struct checker *checker, enum aggregation aggregation,
                                const struct type *type)
{
    static const char *const names[] = {NULL,    "count_t", "sum_t",  "avg_t",    "stats_t",
                                        "min_t", "max_t",   "hist_t", "tseries_t"};
    return aggregation ? names[aggregation] : checker_type_name(checker, type);
}

void map_accept_value(struct checker *checker, struct node *entry, enum aggregation aggregation,
                      const struct type *type)
{
    struct inferred_map *map = inferred(entry);
    bool is_first = !map->is_assigned;
    if ((!is_first && map->map.aggregation != aggregation) ||
        !slot_widen(checker, &map->value, type, entry->span))
        check_error(checker, entry->span,
                    "Type mismatch for %s: trying to assign value of type '%s' when map already "
                    "has a type '%s'",
                    map->map.name, content_name(checker, aggregation, type),
                    content_name(checker, map->map.aggregation, map->value.type));
    checker->has_changed |= is_first && aggregation && map->value.last_read == checker->pass;
    map->is_assigned = true;
    map->map.aggregation = aggregation;
    entry->type = map->value.type;
    checker->variant->effect_count += 1 + checker->place.repeats;
}

void map_note_update(struct checker *checker, const struct node *entry)
{
    if (checker_target(checker)->family->phase != PHASE_LIVE)
        return;
    inferred(entry)->is_updated_live = true;
    arena_push(checker->arena, &checker->variant->updated_maps, entry->map);
}

/* The aggregation that an assignment's value is, or ends with. */
static struct node *final_aggregation(struct node *value)
{
    while (value->kind == NODE_BLOCK && value->value)
        value = node_child(value, value->children.count - 1);
    return value->kind == NODE_CALL && value->call->aggregate ? value : NULL;
}

struct node *assign_map(struct checker *checker, struct node *entry, struct node *value)
{
    struct node *call = final_aggregation(value);
    if (call && !call->call->destination) {
        call->call->destination = entry;
        call->call->aggregate(checker, call, entry);
        map_note_update(checker, entry);
        return value;
    }
    if (value->type->kind == TYPE_VOID)
        check_error(checker, value->span, "a value is needed here, but this gives none");
    map_accept_value(checker, entry, AGGREGATE_NONE, value->type);
    struct node *node = node_new(checker, NODE_ASSIGN, entry->span, &type_void);
    node->has_effects = true;
    return node_add(checker, node_add(checker, node, entry), value);
}

static void warn_if_unassigned(struct checker *checker, const struct inferred_map *map)
{
    enum { MOST_HINTS = 100 }; /* each takes a look at every map */
    if (map->is_assigned)
        return;
    struct nearest nearest = {.wanted = map->map.name};
    if (checker->diagnostics->warnings.count < MOST_HINTS)
        vector_each (other, &checker->map_list)
            if ((*other)->is_assigned)
                nearest_offer(&nearest, (*other)->map.name);
    const char *hint = nearest_hint(&nearest, checker->arena);
    diagnose_warning(checker->diagnostics, map->first_mention, "Nothing is ever assigned to %s. %s",
                     map->map.name, hint ? hint : "It reads as 0.");
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(struct map *const *)left)->name, (*(struct map *const *)right)->name);
}

void check_maps_finish(struct checker *checker)
{
    vector_each (entry, &checker->map_list) {
        struct inferred_map *map = *entry;
        if (map->last_pass != checker->pass) {
            if (map->map.is_declared && !map->last_pass)
                diagnose_warning(checker->diagnostics, map->first_mention, "Unused map: %s",
                                 map->map.name);
            continue;
        }
        warn_if_unassigned(checker, map);
        map->map.key = map->shape == SHAPE_KEYED ? map->key.type : NULL;
        map->map.value = slot_read(checker, &map->value);
        /* Taken word by word, these could have a value in one interval and its count in the next.
         */
        bool is_pair =
            map->map.aggregation >= AGGREGATE_AVERAGE && map->map.aggregation <= AGGREGATE_MAXIMUM;
        map->map.has_epoch =
            (map->map.key || is_pair) && map->is_updated_live && map->is_ended_live;
        arena_push(checker->lasting, &checker->program->maps, &map->map);
    }
    vector_sort(&checker->program->maps, compare_names);
}
