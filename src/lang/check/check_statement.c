/* Blocks, conditionals, assignments and loops. */
#include "lang/check/checker.h"
#include "lang/limits.h"

struct node *check_guarded(struct checker *checker, const struct syntax *syntax, bool is_wanted)
{
    jmp_buf here, *outer = checker->diagnostics->escape;
    const struct checker_place place = checker->place;
    struct node *node = NULL;
    checker->diagnostics->escape = &here;
    if (setjmp(here) == 0) {
        node = check_any(checker, syntax, is_wanted);
    } else {
        if (!checker->has_failed)
            checker->first_error = checker->diagnostics->error;
        checker->has_failed = true;
        checker->place = place;
        node = NULL;
    }
    checker->diagnostics->escape = outer;
    return node;
}

static void check_statements(struct checker *checker, const struct syntax *syntax, bool is_wanted)
{
    struct scope *scope = checker->place.scope;
    struct node *block = scope->block;
    bool has_warned = false;
    for (size_t i = 0; i < syntax->children.count; i++) {
        bool gives_value = is_wanted && syntax->value && i + 1 == syntax->children.count;
        scope->statement = syntax->children.items[i];
        if (block->diverges && !has_warned)
            diagnose_warning(checker->diagnostics, checker_span(checker, scope->statement),
                             "Unreachable statement.");
        has_warned = block->diverges;
        struct node *statement = check_guarded(checker, scope->statement, gives_value);
        if (!statement)
            continue;
        node_add(checker, block, statement);
        block->diverges |= statement->diverges;
        block->value = gives_value;
        if (gives_value)
            block->type = statement->type;
    }
}

struct node *check_block(struct checker *checker, const struct syntax *syntax, bool is_wanted)
{
    struct scope scope, *outer = checker->place.scope;
    struct node *block = node_nothing(checker, checker_span(checker, syntax));
    block->variables = arena_new(checker->arena, struct block_variables);
    scope_enter(checker, &scope, syntax, NULL);
    scope.block = block;
    check_statements(checker, syntax, is_wanted);
    checker->place.scope = outer;
    /* A block that is just a value is that value, so that a macro can give a constant. */
    bool is_plain = block->value && block->children.count == 1 && !block->variables->list.count;
    return is_plain ? node_child(block, 0) : block;
}

static struct node *check_branch(struct checker *checker, const struct syntax *syntax,
                                 struct span span, bool is_dead, bool is_wanted)
{
    bool was_dead = checker->place.is_dead;
    checker->place.is_dead |= is_dead;
    struct node *branch =
        syntax ? check_any(checker, syntax, is_wanted) : node_nothing(checker, span);
    checker->place.is_dead = was_dead;
    return branch;
}

static const struct type *join_branches(struct checker *checker, struct span span,
                                        const struct node *first, const struct node *second)
{
    if (first->diverges != second->diverges)
        return first->diverges ? second->type : first->type;
    const struct type *type = type_join(checker->arena, first->type, second->type);
    if (!type)
        check_error(checker, span, "Branches must return the same type: have '%s' and '%s'",
                    checker_type_name(checker, first->type),
                    checker_type_name(checker, second->type));
    return type;
}

static struct node *check_branches(struct checker *checker, const struct syntax *syntax,
                                   struct node *condition, struct node *first, bool is_wanted)
{
    struct span span = checker_span(checker, syntax);
    bool is_known = condition->kind == NODE_CONSTANT;
    if (!first)
        first = check_branch(checker, syntax->children.items[1], span,
                             is_known && !condition->value, is_wanted);
    struct node *second = check_branch(checker, syntax->children.items[2], span,
                                       is_known && condition->value, is_wanted);
    const struct type *type = is_wanted ? join_branches(checker, span, first, second) : &type_void;
    struct node *chosen = condition->value ? first : second;
    if (is_known && is_wanted && (chosen->kind == NODE_CONSTANT || chosen->kind == NODE_BYTES))
        return chosen->kind == NODE_BYTES || type->is_flexible
                   ? chosen
                   : node_convert(checker, span, type, chosen);
    struct node *node = node_add(checker, node_new(checker, NODE_IF, span, type), condition);
    node->diverges = first->diverges && second->diverges;
    return node_add(checker, node_add(checker, node, first), second);
}

/* `a ?: b` evaluates `a` once, into a variable of its own. */
static struct node *check_fallback(struct checker *checker, const struct syntax *syntax)
{
    struct node *first = check_value(checker, syntax->children.items[0]);
    if (first->kind == NODE_CONSTANT || first->kind == NODE_BYTES)
        return check_branches(checker, syntax, require_condition(checker, first), first, true);
    struct node *held = node_new(checker, NODE_VARIABLE, first->span, first->type);
    held->variable = arena_new(checker->arena, struct variable);
    *held->variable = (struct variable){.name = "?:", .slot.type = first->type};
    struct node *choice =
        check_branches(checker, syntax, require_condition(checker, held), held, true);
    struct node *block =
        node_wrap(checker, NODE_BLOCK, choice->type,
                  node_add(checker, node_wrap(checker, NODE_ASSIGN, &type_void, held), first));
    block->variables = arena_new(checker->arena, struct block_variables);
    arena_push(checker->arena, &block->variables->list, held->variable);
    return node_add(checker, block, choice);
}

struct node *check_if(struct checker *checker, const struct syntax *syntax, bool is_wanted)
{
    if (!syntax->children.items[1])
        return check_fallback(checker, syntax);
    struct node *condition = check_condition(checker, syntax->children.items[0]);
    if (syntax->children.items[0]->kind != SYNTAX_COMPTIME)
        return check_branches(checker, syntax, condition, NULL, is_wanted);
    return check_branch(checker, syntax->children.items[condition->value ? 1 : 2],
                        checker_span(checker, syntax), false, is_wanted);
}

static const struct syntax *resolve_target(struct checker *checker, const struct syntax *syntax)
{
    const struct syntax *target = syntax->children.items[0];
    if (target->kind != SYNTAX_VARIABLE && target->kind != SYNTAX_MAP)
        check_error(checker, checker_span(checker, target),
                    "only a $variable or an @map can be assigned to");
    return target;
}

static struct node *check_update(struct checker *checker, const struct syntax *syntax,
                                 struct node *operand)
{
    const struct syntax *written = resolve_target(checker, syntax);
    struct span span = checker_span(checker, syntax);
    struct node *target = check_value(checker, written);
    if (!type_is_scalar(target->type) || !type_is_scalar(operand->type))
        check_error(checker, span, "The %s operator can not be used on expressions of types %s, %s",
                    operators[syntax->operation].spelling, checker_type_name(checker, target->type),
                    checker_type_name(checker, operand->type));
    struct node *result = node_binary(checker, span, syntax->operation, target, operand);
    const struct type *type = result->type;
    if (target->kind == NODE_MAP) {
        map_accept_value(checker, target, AGGREGATE_NONE, type);
        map_note_update(checker, target);
    } else {
        struct node *sample = node_new(checker, NODE_ZERO, span, type);
        assign_variable(checker, written, sample);
        target->type = target->variable->slot.type;
    }
    struct node *node = node_new(checker, NODE_UPDATE, span, target->type);
    node->operation = syntax->operation;
    node->has_effects = true;
    bool is_scaled = result->type->kind == TYPE_POINTER && node_child(result, 0) == target;
    return node_add(checker, node_add(checker, node, target),
                    is_scaled ? node_child(result, 1) : operand);
}

struct node *check_step(struct checker *checker, const struct syntax *syntax)
{
    struct node *node = check_update(
        checker, syntax, node_literal(checker, checker_span(checker, syntax), 1, false));
    node->value = syntax->value;
    return node;
}

struct node *check_assignment(struct checker *checker, const struct syntax *syntax)
{
    const struct syntax *target = resolve_target(checker, syntax),
                        *value = syntax->children.items[1];
    if (syntax->operation)
        return node_wrap(checker, NODE_BLOCK, &type_void,
                         check_update(checker, syntax, check_value(checker, value)));
    if (target->kind == SYNTAX_VARIABLE)
        return assign_variable(checker, target, check_value(checker, value));
    struct node *checked = check_any(checker, value, true);
    return assign_map(checker, check_map_entry(checker, target), checked);
}

static const struct type *check_range(struct checker *checker, const struct syntax *syntax,
                                      struct node *loop)
{
    struct node *start = check_integer(checker, syntax->children.items[0]);
    struct node *end = check_integer(checker, syntax->children.items[1]);
    node_add(checker, node_add(checker, loop, start), end);
    const struct type *type = type_join(checker->arena, start->type, end->type);
    if (!type || type->kind != TYPE_INTEGER)
        check_error(checker, start->span, "a range goes from one integer to another");
    /* A guess must not give way to the other end's type, which may be too narrow for it. */
    if (start->type->is_provisional || end->type->is_provisional)
        return start->type->is_provisional ? start->type : end->type;
    return type->members ? type_integer(type->size, type->is_signed) : type;
}

static const struct type *check_iterated_map(struct checker *checker, const struct syntax *syntax,
                                             struct node *loop)
{
    struct node *reference = check_map_reference(checker, syntax->children.items[0]);
    struct inferred_map *map = inferred(reference);
    if (map->shape == SHAPE_SCALAR)
        check_error(checker, reference->span, "%s has no keys to loop over", map->map.name);
    node_add(checker, loop, reference);
    struct field *fields = arena_array(checker->arena, struct field, 2);
    fields[0].type = slot_read(checker, &map->key);
    fields[1].type = map_read_type(checker, reference);
    return type_composite(checker->arena, TYPE_TUPLE, fields, 2);
}

static void declare_loop_variable(struct checker *checker, const struct syntax *syntax,
                                  struct node *loop, const struct type *type)
{
    if (scope_find(checker, syntax->name))
        check_error(checker, loop->span, "Loop declaration shadows existing variable: %s",
                    syntax->name);
    loop->variable = scope_declare(checker, syntax->name);
    loop->variable->is_declared = true;
    if (!slot_widen(checker, &loop->variable->slot, type, loop->span))
        check_error(checker, loop->span, "Type mismatch for %s", syntax->name);
}

struct node *check_loop(struct checker *checker, const struct syntax *syntax)
{
    const struct checker_place outside = checker->place;
    bool is_while = syntax->kind == SYNTAX_WHILE;
    enum node_kind kind = is_while                    ? NODE_WHILE
                          : syntax->children.items[1] ? NODE_FOR_RANGE
                                                      : NODE_FOR_MAP;
    struct node *loop = node_new(checker, kind, checker_span(checker, syntax), &type_void);
    const struct type *type =
        is_while ? NULL
                 : (kind == NODE_FOR_MAP ? check_iterated_map : check_range)(checker, syntax, loop);
    const struct expansion *expansion = checker->place.scope->expansion;
    if (++checker->place.loop_depth > LIMIT_LOOP_DEPTH && !(expansion && expansion->is_library))
        check_error(checker, loop->span, "loops can be nested at most %d deep", LIMIT_LOOP_DEPTH);
    checker->place.repeats = true;
    struct scope scope;
    scope_enter(checker, &scope, syntax, NULL);
    if (is_while)
        node_add(checker, loop, check_condition(checker, syntax->children.items[0]));
    else
        declare_loop_variable(checker, syntax, loop, type);
    node_add(checker, loop,
             check_any(checker, syntax->children.items[syntax->children.count - 1], false));
    checker->place = outside;
    return loop;
}

struct node *check_unroll(struct checker *checker, const struct syntax *syntax)
{
    const struct node *count = check_constant(checker, syntax->children.items[0]);
    if ((int64_t)count->value < 1)
        check_error(checker, count->span, "unroll minimum value is 1");
    if (count->value > LIMIT_UNROLL)
        check_error(checker, count->span, "unroll maximum value is %d", LIMIT_UNROLL);
    size_t before = checker->node_count;
    bool repeated = checker->place.repeats;
    checker->place.repeats = true;
    struct node *body = check_any(checker, syntax->children.items[1], false);
    checker->place.repeats = repeated;
    checker_count_nodes(checker, count->span, (checker->node_count - before) * (count->value - 1));
    struct node *block = node_nothing(checker, checker_span(checker, syntax));
    for (uint64_t i = 0; i < count->value; i++)
        node_add(checker, block, body);
    return block;
}

struct node *check_jump(struct checker *checker, const struct syntax *syntax)
{
    enum node_kind kind = syntax->kind == SYNTAX_BREAK      ? NODE_BREAK
                          : syntax->kind == SYNTAX_CONTINUE ? NODE_CONTINUE
                                                            : NODE_RETURN;
    struct node *node = node_new(checker, kind, checker_span(checker, syntax), &type_void);
    node->diverges = node->has_effects = true;
    if (kind != NODE_RETURN && checker->place.loop_depth == 0)
        check_error(checker, node->span, "'%s' is allowed only in a loop",
                    kind == NODE_BREAK ? "break" : "continue");
    if (kind == NODE_RETURN && syntax->children.items[0])
        node_add(checker, node, check_integer(checker, syntax->children.items[0]));
    return node;
}
