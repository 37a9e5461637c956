/* Types as a script writes them, and casts. */
#include <string.h>

#include "lang/check/checker.h"
#include "lang/limits.h"

static const struct type *find_tagged(struct checker *checker, enum type_tag tag, const char *name)
{
    const struct environment *environment = checker->options->environment;
    const struct target *target = checker_target(checker);
    bool sees_user_data =
        target->family->is_user || string_after(target->name, "tracepoint:syscalls:");
    const struct type *type =
        (sees_user_data ? c_find_user_type : c_find_type)(checker->definitions, tag, name);
    if (!type && tag == TAG_NONE)
        type = c_basic_type(name);
    if (type && (type->kind != TYPE_STRUCT || type->members))
        return type;
    const struct type *known = environment->find_type(environment->self, target, tag, name);
    return known ? known : type;
}

const struct type *checker_find_type(struct checker *checker, enum type_tag tag, const char *name)
{
    const struct type *type = tag == TAG_NONE ? type_of_language(name) : NULL;
    if (!type)
        type = find_tagged(checker, tag, name);
    /* Older scripts leave the word `struct` out. */
    if (!type && tag == TAG_NONE)
        type = find_tagged(checker, TAG_STRUCT, name);
    return type;
}

static const struct type *type_of_argument(struct checker *checker, const struct binding *binding)
{
    struct scope *scope = checker->place.scope;
    checker->place.scope = scope->expansion->caller;
    const struct type *type = check_type_of(checker, binding->argument);
    checker->place.scope = scope;
    return type;
}

static const struct type *check_type_name(struct checker *checker, const struct syntax *syntax)
{
    static const char *const tags[] = {"", "struct ", "union ", "enum "};
    static const char *const scalars[] = {"int8",   "int16",  "int32",  "int64", "uint8",
                                          "uint16", "uint32", "uint64", "bool",  "string"};
    enum type_tag tag = syntax->value;
    const struct type *type = checker_find_type(checker, tag, syntax->name);
    if (type)
        return type;
    /* In a macro, the word after `struct` may be a parameter. */
    const struct binding *binding = scope_binding(checker->place.scope, syntax->name);
    if (binding)
        return type_of_argument(checker, binding);
    const struct environment *environment = checker->options->environment;
    struct nearest nearest = {.wanted = syntax->name};
    for (size_t i = 0; tag == TAG_NONE && i < sizeof scalars / sizeof *scalars; i++)
        nearest_offer(&nearest, scalars[i]);
    if (!checker->has_failed)
        environment->offer_type_names(environment->self, tag, &nearest);
    diagnose_error_hint(checker->diagnostics, checker_span(checker, syntax),
                        nearest_hint(&nearest, checker->arena),
                        "Cannot resolve unknown type \"%s%s\"", tags[tag], syntax->name);
}

static const struct type *check_array_type(struct checker *checker, const struct syntax *syntax)
{
    const struct type *element = check_type(checker, syntax->children.items[0]);
    const struct syntax *written = syntax->children.items[1];
    uint64_t count = written ? check_constant(checker, written)->value : 0;
    if (count > LIMIT_VALUE_BYTES || count * element->size > LIMIT_VALUE_BYTES)
        check_error(checker, checker_span(checker, syntax), "a value can take at most %d bytes",
                    LIMIT_VALUE_BYTES);
    if (element->kind == TYPE_STRING && !element->size)
        return type_string(checker->arena, count);
    if (element->kind == TYPE_BUFFER && !element->size)
        return type_buffer(checker->arena, count);
    if (element->kind == TYPE_INET)
        return element;
    if (!element->size || element->kind > TYPE_STRING)
        check_error(checker, checker_span(checker, syntax), "there are no arrays of %s",
                    checker_type_name(checker, element));
    return type_array(checker->arena, element, count);
}

/* A map with keys, named without one, has the type of its keys. */
static struct node *sample_of_map(struct checker *checker, const struct syntax *syntax)
{
    struct node *node = check_map_reference(checker, syntax);
    struct inferred_map *map = inferred(node);
    map->key.last_read = checker->pass;
    node->type =
        map->shape == SHAPE_KEYED ? slot_read(checker, &map->key) : map_read_type(checker, node);
    return node;
}

static const struct type *type_of_expression(struct checker *checker, const struct syntax *syntax)
{
    const struct node *node =
        syntax->kind == SYNTAX_MAP && !syntax->children.items[0]
            ? sample_of_map(checker, syntax)
            : (syntax->kind == SYNTAX_TYPE_NAME ? check_name : check_any)(checker, syntax, true);
    /* Nothing may be decided on a guess. A later pass has the real type, or confirms this one. */
    if (node->type->is_provisional)
        check_error(checker, node->span, "the type of this is not known");
    return node->type;
}

/* A bare name may be a macro's parameter, a type, or failing those a value such as `comm`. */
static const struct type *check_bare_name(struct checker *checker, const struct syntax *syntax,
                                          bool may_be_value)
{
    const struct binding *binding = scope_binding(checker->place.scope, syntax->name);
    if (binding)
        return type_of_argument(checker, binding);
    bool is_value = may_be_value && !type_of_language(syntax->name) &&
                    !c_basic_type(syntax->name) &&
                    (checker_is_callable(checker, syntax->name) ||
                     !checker_find_type(checker, TAG_NONE, syntax->name));
    if (!is_value)
        return check_type_name(checker, syntax);
    return type_of_expression(checker, syntax);
}

const struct type *check_type_of(struct checker *checker, const struct syntax *syntax)
{
    if (syntax->kind == SYNTAX_NAME ||
        (syntax->kind == SYNTAX_TYPE_NAME && syntax->value == TAG_NONE))
        return check_bare_name(checker, syntax, true);
    return syntax_is_type(syntax) ? check_type(checker, syntax)
                                  : type_of_expression(checker, syntax);
}

const struct type *check_type(struct checker *checker, const struct syntax *syntax)
{
    const struct type *type;
    if (++checker->place.depth > LIMIT_NESTING + 2)
        check_fatal(checker, checker_span(checker, syntax), "this type is nested too deeply");
    checker_count_nodes(checker, syntax->span, 1);
    if (syntax->kind == SYNTAX_TYPE_POINTER)
        type = type_pointer(checker->arena, check_type(checker, syntax->children.items[0]));
    else if (syntax->kind == SYNTAX_TYPE_ARRAY)
        type = check_array_type(checker, syntax);
    else if (syntax->kind == SYNTAX_TYPE_OF)
        type = check_type_of(checker, syntax->children.items[0]);
    else
        type = syntax->value == TAG_NONE ? check_bare_name(checker, syntax, false)
                                         : check_type_name(checker, syntax);
    checker->place.depth--;
    /* A type that is named promises nothing about the values that it will hold. */
    return type->is_flexible || type->is_provisional ? type_integer(type->size, type->is_signed)
                                                     : type;
}

struct node *node_convert(struct checker *checker, struct span span, const struct type *type,
                          struct node *operand)
{
    if (operand->type == type && !operand->is_literal)
        return operand;
    if (operand->kind == NODE_CONSTANT && type_is_scalar(type))
        return node_constant(checker, span, type, type_wrap(type, operand->value));
    if (node_is_text(operand) && type->kind == TYPE_BOOL)
        return node_bool(checker, span, *operand->bytes);
    return node_add(checker, node_new(checker, NODE_CONVERT, span, type), operand);
}

static bool is_plain_array(const struct type *type)
{
    return type->kind == TYPE_ARRAY && type_is_scalar(type->target);
}

static bool can_cast(const struct type *to, const struct node *operand)
{
    const struct type *from = operand->type;
    if (type_is_scalar(to) && type_is_scalar(from))
        return true;
    if (to->kind == TYPE_BOOL)
        return from->kind == TYPE_STRING;
    /* As in C, an array in memory stands for its address. */
    if (to->kind == TYPE_POINTER)
        return from->kind == TYPE_ARRAY || from->kind == TYPE_STRING;
    if (to->kind == TYPE_INTEGER)
        return (is_plain_array(from) || from->is_char_array) && from->size == to->size;
    if (is_plain_array(to) && from->kind == TYPE_INTEGER)
        return to->size == from->size || (to->size <= WORD_SIZE && to->size > from->size);
    if (is_plain_array(to))
        return (is_plain_array(from) || from->kind == TYPE_STRING) && from->size == to->size;
    if (to->kind == TYPE_STRING && is_plain_array(from))
        return from->target->size == 1 && from->size <= to->size;
    if (to->kind == TYPE_STRING || to->kind == TYPE_BUFFER)
        return from->kind == to->kind && from->size <= to->size;
    return type_equal(to, from);
}

/* (int8[]) and (string) take their size from the operand. */
static const struct type *size_from(struct checker *checker, const struct type *type,
                                    const struct type *from)
{
    if (type->kind == TYPE_ARRAY && type->count == 0 && from->size % type->target->size == 0)
        return type_array(checker->arena, type->target, from->size / type->target->size);
    if (type->kind == TYPE_STRING && type->size == 0)
        return type_string(checker->arena,
                           from->size + (from->kind != TYPE_STRING || from->is_char_array));
    return type;
}

struct node *check_cast(struct checker *checker, const struct syntax *syntax)
{
    const struct type *type = check_type(checker, syntax->children.items[0]);
    struct node *operand = check_value(checker, syntax->children.items[1]);
    struct span span = checker_span(checker, syntax);
    type = size_from(checker, type, operand->type);
    if (!can_cast(type, operand))
        diagnose_error_hint(checker->diagnostics, span,
                            type->kind == TYPE_STRUCT ? "Cast to a pointer to it, with a *." : NULL,
                            "Cannot cast from \"%s\" to \"%s\"",
                            checker_type_name(checker, operand->type),
                            checker_type_name(checker, type));
    /* As in bpftrace, a narrow number is not sign-extended on its way to an address. */
    if (type->kind == TYPE_POINTER && operand->type->kind == TYPE_INTEGER)
        operand = node_convert(checker, span, type_integer(operand->type->size, false), operand);
    return node_convert(checker, span, type, operand);
}
