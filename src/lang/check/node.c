/* Making nodes, within the limits. */
#include <string.h>

#include "lang/check/checker.h"
#include "lang/limits.h"

struct span checker_span(const struct checker *checker, const struct syntax *syntax)
{
    const struct expansion *expansion =
        checker->place.scope ? checker->place.scope->expansion : NULL;
    struct span span = syntax->span;
    /* The library's text is not the user's, so all that happens in it is put down to the call. */
    if (expansion && expansion->is_library)
        return *expansion->call;
    span.expanded_from = expansion ? expansion->call : NULL;
    return span;
}

const char *checker_type_name(struct checker *checker, const struct type *type)
{
    return type_name(checker->arena, type);
}

void checker_count_nodes(struct checker *checker, struct span span, size_t count)
{
    checker->node_count += count;
    checker->total_node_count += count;
    if (checker->node_count > LIMIT_NODES)
        check_fatal(checker, span,
                    "with macros expanded and loops unrolled, the script has more than %d "
                    "expressions and statements",
                    LIMIT_NODES);
    if (checker->total_node_count > LIMIT_INFERENCE_NODES)
        check_fatal(checker, span,
                    "the types of the script's maps have not settled after %u passes over it; "
                    "assign each map before the statements that read it",
                    checker->pass);
}

void checker_limit_type(struct checker *checker, struct span span, const struct type *type)
{
    if (type->size > LIMIT_VALUE_BYTES)
        check_fatal(checker, span, "this value takes %u bytes, and the limit is %d", type->size,
                    LIMIT_VALUE_BYTES);
    if (type_is_composite(type))
        checker_count_nodes(checker, span, type->size / 256);
    if (type_depth(type) > LIMIT_TYPE_DEPTH)
        check_fatal(checker, span,
                    "this type is nested more than %d levels deep, or contains itself",
                    LIMIT_TYPE_DEPTH);
}

struct node *node_new(struct checker *checker, enum node_kind kind, struct span span,
                      const struct type *type)
{
    checker_count_nodes(checker, span, 1);
    struct node *node = arena_new(checker->arena, struct node);
    node->kind = kind;
    node->span = span;
    node->type = type;
    return node;
}

struct node *node_add(struct checker *checker, struct node *parent, struct node *child)
{
    arena_push(checker->arena, &parent->children, child);
    parent->has_effects |= child->has_effects;
    return parent;
}

struct node *node_wrap(struct checker *checker, enum node_kind kind, const struct type *type,
                       struct node *child)
{
    return node_add(checker, node_new(checker, kind, child->span, type), child);
}

struct node *node_constant(struct checker *checker, struct span span, const struct type *type,
                           uint64_t value)
{
    struct node *node = node_new(checker, NODE_CONSTANT, span, type);
    node->value = value;
    return node;
}

struct node *node_literal(struct checker *checker, struct span span, uint64_t value,
                          bool is_negative)
{
    struct node *node = node_constant(checker, span, type_of_literal(value, is_negative), value);
    node->is_literal = true;
    return node;
}

struct node *node_bool(struct checker *checker, struct span span, bool value)
{
    return node_constant(checker, span, &type_bool, value);
}

/* Later stages copy the text for each use, so a long one counts as many nodes. */
struct node *node_text(struct checker *checker, struct span span, const char *text, size_t length)
{
    checker_count_nodes(checker, span, length / 64);
    struct node *node =
        node_new(checker, NODE_BYTES, span, type_own_text(checker->arena, length + 1));
    checker_limit_type(checker, span, node->type);
    node->bytes = text;
    return node;
}

struct node *node_string(struct checker *checker, struct span span, const char *text)
{
    return node_text(checker, span, text, strlen(text));
}

struct node *node_nothing(struct checker *checker, struct span span)
{
    return node_new(checker, NODE_BLOCK, span, &type_void);
}

struct node *node_composite(struct checker *checker, struct span span, struct node **members,
                            const char **names, size_t count)
{
    struct node *node = node_new(checker, NODE_COMPOSITE, span, NULL);
    struct field *fields = arena_array(checker->arena, struct field, count);
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++) {
        fields[i] = (struct field){.name = names ? names[i] : NULL, .type = members[i]->type};
        node_add(checker, node, members[i]);
        if ((size += members[i]->type->size) > LIMIT_VALUE_BYTES)
            check_fatal(checker, span, "this value takes more than %d bytes", LIMIT_VALUE_BYTES);
    }
    node->type = type_composite(checker->arena, names ? TYPE_RECORD : TYPE_TUPLE, fields, count);
    checker_limit_type(checker, span, node->type);
    return node;
}

bool node_is_text(const struct node *node)
{
    return node->kind == NODE_BYTES && node->type->kind == TYPE_STRING;
}

bool node_is_known(const struct node *node)
{
    if (node->kind != NODE_COMPOSITE)
        return node->kind == NODE_CONSTANT || node_is_text(node);
    vector_each (member, &node->children)
        if (!node_is_known(*member))
            return false;
    return true;
}
