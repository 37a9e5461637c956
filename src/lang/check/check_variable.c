/* Scopes and scratch variables. */
#include <string.h>

#include "lang/check/checker.h"
#include "lang/limits.h"

const void *scope_identify(struct checker *checker, const struct scope *scope, const void *origin)
{
    const void *key[] = {scope ? scope->identity : NULL, origin};
    void **identity = table_place(checker->lasting, &checker->identities, key, sizeof key);
    if (!*identity)
        *identity = arena_allocate(checker->lasting, 1);
    return *identity;
}

/* A scope is known across passes by its way down from the action: the blocks and calls entered. */
void scope_enter(struct checker *checker, struct scope *scope, const void *origin,
                 struct expansion *expansion)
{
    struct scope *outer = checker->place.scope;
    *scope = (struct scope){
        .parent = expansion ? NULL : outer,
        .expansion = expansion || !outer ? expansion : outer->expansion,
        .identity = scope_identify(checker, outer, origin),
        .loop_depth = checker->place.loop_depth,
    };
    checker->place.scope = scope;
}

const struct binding *scope_binding(const struct scope *scope, const char *name)
{
    if (scope->expansion)
        vector_each (binding, &scope->expansion->bindings)
            if (string_equal(binding->name, name))
                return binding;
    return NULL;
}

static bool is_provisional(const struct type *type)
{
    return type->is_provisional;
}

const struct type *slot_read(struct checker *checker, struct slot *slot)
{
    const struct type *type = slot->type ? slot->type : &type_provisional;
    slot->last_read = checker->pass;
    if (!type_contains(type, is_provisional))
        return type;
    checker->wants_guesses = !checker->trusts_guesses;
    return checker->trusts_guesses ? type_deep_copy(checker->arena, type, true) : type;
}

bool slot_widen(struct checker *checker, struct slot *slot, const struct type *type,
                struct span span)
{
    const struct type *joined = slot->type ? type_join(checker->arena, slot->type, type) : type;
    if (!joined || (slot->type && type_equal(joined, slot->type)))
        return joined != NULL;
    checker_limit_type(checker, span, joined);
    slot->type = type_deep_copy(checker->lasting, joined, false);
    checker->has_changed |= slot->last_read == checker->pass;
    return true;
}

static struct variable **lasting_variable(struct checker *checker, const struct scope *scope,
                                          const char *name)
{
    const char *key = arena_format(checker->arena, "%p%s", scope->identity, name);
    return (struct variable **)table_place(checker->lasting, &checker->variables, key, strlen(key));
}

static struct variable *declare_in(struct checker *checker, struct scope *scope, const char *name)
{
    struct variable **place = lasting_variable(checker, scope, name);
    if (!*place)
        *place = arena_new(checker->lasting, struct variable);
    struct variable *variable = *place;
    variable->name = name;
    variable->assignments = 0;
    variable->only_value = NULL;
    variable->loop_depth = scope->loop_depth;
    table_set(checker->arena, &scope->variables, name, variable);
    if (scope->block)
        arena_push(checker->arena, &scope->block->variables->list, variable);
    return variable;
}

struct variable *scope_declare(struct checker *checker, const char *name)
{
    return declare_in(checker, checker->place.scope, name);
}

struct variable *scope_find(struct checker *checker, const char *name)
{
    const struct binding *binding = scope_binding(checker->place.scope, name);
    struct variable *variable = binding ? binding->variable : NULL;
    for (const struct scope *scope = checker->place.scope; scope && !variable;
         scope = scope->parent)
        variable = table_get(&scope->variables, name);
    if (variable && variable->loop_depth != checker->place.loop_depth)
        variable->lives_in_frame = true;
    return variable;
}

/* Whether the statement first assigns the name on every way through it. */
static bool always_assigns(const struct node *node, const char *name)
{
    if (node->kind == NODE_IF)
        return !node->diverges &&
               (node_child(node, 1)->diverges || always_assigns(node_child(node, 1), name)) &&
               (node_child(node, 2)->diverges || always_assigns(node_child(node, 2), name));
    if (node->kind != NODE_BLOCK || !node->variables)
        return false;
    vector_each (variable, &node->variables->list)
        if (string_equal((*variable)->name, name))
            return !(*variable)->is_declared;
    vector_each (statement, &node->children)
        if ((*statement)->kind == NODE_IF && always_assigns(*statement, name))
            return true;
    return false;
}

/* Older scripts use a variable after an if and else that both assign it. The next pass allows it.
 */
static void hoist_if_assigned(struct checker *checker, const struct syntax *syntax)
{
    /* A search reads the whole block, so a pass makes only so many and leaves the rest. */
    if (checker->hoist_searches++ > LIMIT_NAMES)
        return;
    for (struct scope *scope = checker->place.scope; scope; scope = scope->parent) {
        if (!scope->block || !always_assigns(scope->block, syntax->name))
            continue;
        struct variable *variable = declare_in(checker, scope, syntax->name);
        checker->has_changed |= !variable->is_hoisted;
        checker->hoisted_count += !variable->is_hoisted;
        variable->is_hoisted = true;
        if (checker->hoisted_count > LIMIT_NAMES)
            check_fatal(checker, checker_span(checker, syntax),
                        "at most %d variables can outlive the `if` that assigns them; declare them "
                        "with `let` before it",
                        LIMIT_NAMES);
        return;
    }
}

static bool declares_within(const struct node *node, const char *name)
{
    if (node->kind == NODE_BLOCK && node->variables)
        vector_each (variable, &node->variables->list)
            if (string_equal((*variable)->name, name))
                return true;
    vector_each (child, &node->children)
        if (declares_within(*child, name))
            return true;
    return false;
}

/* Before bpftrace 0.22 a variable outlived its block, so older scripts need to be told. */
static const char *hint_at_scope(struct checker *checker, const char *name)
{
    for (const struct scope *scope = checker->place.scope; scope && !checker->has_failed;
         scope = scope->parent)
        if (scope->block && declares_within(scope->block, name))
            return arena_format(checker->arena,
                                "It ended with the block that assigned it. To keep it, write "
                                "`let %s;` before that block.",
                                name);
    return NULL;
}

struct variable *scope_require(struct checker *checker, const struct syntax *syntax)
{
    struct variable *variable = scope_find(checker, syntax->name);
    if (variable)
        return variable;
    struct nearest nearest = {.wanted = syntax->name};
    for (const struct scope *scope = checker->place.scope; scope && !checker->has_failed;
         scope = scope->parent)
        for (size_t i = 0; i < scope->variables.capacity; i++)
            if (scope->variables.entries[i].key)
                nearest_offer(&nearest, scope->variables.entries[i].key);
    const char *hint = hint_at_scope(checker, syntax->name);
    hoist_if_assigned(checker, syntax);
    diagnose_error_hint(checker->diagnostics, checker_span(checker, syntax),
                        hint ? hint : nearest_hint(&nearest, checker->arena),
                        "Undefined or undeclared variable: %s", syntax->name);
}

static struct node *node_variable(struct checker *checker, struct span span,
                                  struct variable *variable, const struct type *type)
{
    struct node *node = node_new(checker, NODE_VARIABLE, span, type);
    node->variable = variable;
    return node;
}

struct node *check_variable(struct checker *checker, const struct syntax *syntax)
{
    struct variable *variable = scope_require(checker, syntax);
    return node_variable(checker, checker_span(checker, syntax), variable,
                         slot_read(checker, &variable->slot));
}

/* A declared type does not widen: numbers are cut to it, and all else must fit. */
static struct node *fit(struct checker *checker, const struct variable *variable,
                        struct node *value)
{
    const struct type *type = variable->slot.type;
    if (type->kind == TYPE_INTEGER && value->type->kind == TYPE_INTEGER) {
        bool is_negative = node_is_signed(value) && (int64_t)value->value < 0;
        if (value->is_literal &&
            (type_wrap(type, value->value) != value->value || (is_negative && !type->is_signed)))
            return NULL;
        return node_convert(checker, value->span, type, value);
    }
    const struct type *joined = type_join(checker->arena, type, value->type);
    return joined && joined->size == type->size ? value : NULL;
}

static struct node *assign(struct checker *checker, struct span span, struct variable *variable,
                           struct node *value)
{
    struct node *fitted = value;
    if (variable->slot.type && variable->slot.is_fixed)
        fitted = fit(checker, variable, value);
    else if (!slot_widen(checker, &variable->slot, value->type, value->span))
        fitted = NULL;
    if (!fitted)
        check_error(checker, value->span,
                    "Type mismatch for %s: trying to assign value of type '%s' when variable "
                    "already has a type '%s'",
                    variable->name, checker_type_name(checker, value->type),
                    checker_type_name(checker, variable->slot.type));
    variable->only_value = variable->assignments++ || variable->is_hoisted ? NULL : fitted;
    struct node *node = node_new(checker, NODE_ASSIGN, span, &type_void);
    node->has_effects = true;
    node_add(checker, node, node_variable(checker, span, variable, variable->slot.type));
    return node_add(checker, node, fitted);
}

static struct scope *home_of_new_variable(struct checker *checker, const char *name)
{
    for (struct scope *scope = checker->place.scope; scope && checker->hoisted_count;
         scope = scope->parent) {
        const char *key = arena_format(checker->arena, "%p%s", scope->identity, name);
        const struct variable *variable = table_get(&checker->variables, key);
        if (variable && variable->is_hoisted)
            return scope;
    }
    return checker->place.scope;
}

struct node *assign_variable(struct checker *checker, const struct syntax *target,
                             struct node *value)
{
    if (!scope_find(checker, target->name))
        declare_in(checker, home_of_new_variable(checker, target->name), target->name);
    return assign(checker, checker_span(checker, target), scope_find(checker, target->name), value);
}

struct node *check_let(struct checker *checker, const struct syntax *syntax)
{
    const struct syntax *written_type = syntax->children.items[0],
                        *written = syntax->children.items[1];
    struct span span = checker_span(checker, syntax);
    if (scope_find(checker, syntax->name))
        check_error(checker, span,
                    "Variable %s was already declared. Variable shadowing is not allowed.",
                    syntax->name);
    const struct type *type = written_type ? check_type(checker, written_type) : NULL;
    struct node *value = written ? check_value(checker, written) : NULL;
    struct variable *variable = scope_declare(checker, syntax->name);
    variable->is_declared = true;
    if (type && type->kind == TYPE_VOID)
        check_error(checker, span, "a variable cannot be void");
    if (type && type->size) {
        checker_limit_type(checker, span, type);
        variable->slot =
            (struct slot){type_deep_copy(checker->lasting, type, false), .is_fixed = true};
    } else if (type && type->kind == TYPE_STRING) {
        slot_widen(checker, &variable->slot, type_own_text(checker->arena, 1), span);
    }
    if (!value)
        value = node_new(checker, NODE_ZERO, span,
                         variable->slot.type ? variable->slot.type : &type_provisional);
    return assign(checker, span, variable, value);
}
