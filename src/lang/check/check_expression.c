/* Literals, parameters and tuples, and the way from any piece of syntax to its rule. */
#include <string.h>

#include "lang/check/checker.h"
#include "lang/limits.h"
#include "lang/syntax/lexer.h"

static struct node *check_string(struct checker *checker, const struct syntax *syntax)
{
    return node_text(checker, checker_span(checker, syntax), syntax->name, syntax->value);
}

/* A parameter is a number if it reads as one, and 0 if it was not given; str() gives its text. */
static struct node *check_parameter(struct checker *checker, const struct syntax *syntax)
{
    const string_vector *parameters = &checker->options->parameters;
    struct span span = checker_span(checker, syntax);
    if (syntax->value == 0)
        check_error(checker, span, "parameters start at $1");
    bool is_given = syntax->value <= parameters->count;
    const char *text = is_given ? parameters->items[syntax->value - 1] : "";
    bool is_negative = *text == '-';
    uint64_t value = 0;
    struct node *node;
    if (is_given && (lexer_parse_integer(text + is_negative, &value) ||
                     (is_negative && value > UINT64_C(1) << 63)))
        node = node_string(checker, span, text);
    else
        node = node_literal(checker, span, is_negative ? -value : value, is_negative && value);
    node->bytes = text;
    node->is_parameter = true;
    return node;
}

static struct node *check_composite(struct checker *checker, const struct syntax *syntax)
{
    size_t count = syntax->children.count;
    bool is_record = syntax->kind == SYNTAX_RECORD;
    struct node **members = arena_array(checker->arena, struct node *, count);
    const char **names = is_record ? arena_array(checker->arena, const char *, count) : NULL;
    struct table seen = {0};
    if (is_record && count > LIMIT_NAMES)
        check_error(checker, checker_span(checker, syntax), "a record can have at most %d members",
                    LIMIT_NAMES);
    for (size_t i = 0; i < count; i++) {
        const struct syntax *member = syntax->children.items[i];
        if (is_record) {
            if (table_get(&seen, member->name))
                check_error(checker, checker_span(checker, member),
                            "this record already has a member '%s'", member->name);
            table_set(checker->arena, &seen, member->name, members);
            names[i] = member->name;
            member = member->children.items[0];
        }
        members[i] = check_value(checker, member);
    }
    return node_composite(checker, checker_span(checker, syntax), members, names, count);
}

static struct node *check_comptime(struct checker *checker, const struct syntax *syntax)
{
    struct node *node = check_value(checker, syntax->children.items[0]);
    if (!node_is_known(node) && node->kind != NODE_BYTES)
        check_error(checker, node->span,
                    "comptime needs a value that is known before the script runs");
    return node;
}

static struct node *check_discard(struct checker *checker, const struct syntax *syntax)
{
    return node_wrap(checker, NODE_BLOCK, &type_void,
                     check_any(checker, syntax->children.items[0], false));
}

static struct node *check_leaf(struct checker *checker, const struct syntax *syntax)
{
    struct span span = checker_span(checker, syntax);
    if (syntax_is_type(syntax))
        return node_new(checker, NODE_TYPE, span, check_type(checker, syntax));
    if (syntax->kind == SYNTAX_BOOL)
        return node_bool(checker, span, syntax->value);
    bool is_count = syntax->kind == SYNTAX_PARAMETER_COUNT;
    return node_literal(checker, span,
                        is_count ? checker->options->parameters.count : syntax->value, false);
}

static struct node *dispatch(struct checker *checker, const struct syntax *syntax, bool is_wanted)
{
    static struct node *(*const rules[SYNTAX_KINDS])(struct checker *, const struct syntax *) = {
        [SYNTAX_STRING] = check_string,     [SYNTAX_VARIABLE] = check_variable,
        [SYNTAX_MAP] = check_map_read,      [SYNTAX_PARAMETER] = check_parameter,
        [SYNTAX_INDEX] = check_index,       [SYNTAX_FIELD] = check_field,
        [SYNTAX_UNARY] = check_unary,       [SYNTAX_BINARY] = check_binary,
        [SYNTAX_STEP] = check_step,         [SYNTAX_CAST] = check_cast,
        [SYNTAX_TUPLE] = check_composite,   [SYNTAX_RECORD] = check_composite,
        [SYNTAX_COMPTIME] = check_comptime, [SYNTAX_ASSIGN] = check_assignment,
        [SYNTAX_DISCARD] = check_discard,   [SYNTAX_LET] = check_let,
        [SYNTAX_WHILE] = check_loop,        [SYNTAX_FOR] = check_loop,
        [SYNTAX_UNROLL] = check_unroll,     [SYNTAX_BREAK] = check_jump,
        [SYNTAX_CONTINUE] = check_jump,     [SYNTAX_RETURN] = check_jump,
    };
    switch (syntax->kind) {
    case SYNTAX_NAME:
        return check_name(checker, syntax, is_wanted);
    case SYNTAX_CALL:
        return check_call(checker, syntax, is_wanted);
    case SYNTAX_BLOCK:
        return check_block(checker, syntax, is_wanted);
    case SYNTAX_IF:
        return check_if(checker, syntax, is_wanted);
    default:
        return rules[syntax->kind] ? rules[syntax->kind](checker, syntax)
                                   : check_leaf(checker, syntax);
    }
}

struct node *check_any(struct checker *checker, const struct syntax *syntax, bool is_wanted)
{
    if (++checker->place.depth > LIMIT_NESTING + 2)
        check_fatal(checker, checker_span(checker, syntax),
                    "with macros expanded, this is nested more than %d levels deep", LIMIT_NESTING);
    checker_count_nodes(checker, syntax->span,
                        syntax->kind == SYNTAX_NAME || syntax->kind == SYNTAX_CALL);
    struct node *node = dispatch(checker, syntax, is_wanted);
    checker->place.depth--;
    if (node->kind == NODE_TYPE)
        check_error(checker, node->span, "a value is needed here, but %s is a type",
                    checker_type_name(checker, node->type));
    return node;
}

struct node *check_value(struct checker *checker, const struct syntax *syntax)
{
    struct node *node = check_any(checker, syntax, true);
    if (node->kind == NODE_CALL && node->type->kind == TYPE_VOID)
        check_error(checker, node->span, "this call gives no value that an expression can use");
    if (node->type->kind == TYPE_VOID)
        check_error(checker, node->span, "a value is needed here, but this gives none");
    return node;
}

struct node *require_integer(struct checker *checker, struct node *node)
{
    if (node->type->kind != TYPE_INTEGER && node->type->kind != TYPE_BOOL)
        check_error(checker, node->span, "an integer is needed here, but this is %s",
                    checker_type_name(checker, node->type));
    return node;
}

struct node *check_integer(struct checker *checker, const struct syntax *syntax)
{
    return require_integer(checker, check_value(checker, syntax));
}

struct node *check_constant(struct checker *checker, const struct syntax *syntax)
{
    struct node *node = check_integer(checker, syntax);
    if (node->kind != NODE_CONSTANT)
        check_error(checker, node->span,
                    "this must be a number that is known before the script runs");
    return node;
}

struct node *require_condition(struct checker *checker, struct node *node)
{
    if (!type_is_scalar(node->type) && node->type->kind != TYPE_STRING)
        check_error(checker, node->span, "a condition is needed here, but this is %s",
                    checker_type_name(checker, node->type));
    return node_convert(checker, node->span, &type_bool, node);
}

struct node *check_condition(struct checker *checker, const struct syntax *syntax)
{
    return require_condition(checker, check_value(checker, syntax));
}

struct node *require_string(struct checker *checker, struct node *node)
{
    const struct type *type = node->type;
    if (type->kind == TYPE_STRING)
        return node;
    bool has_characters =
        type->target && type->target->kind == TYPE_INTEGER && type->target->size == 1;
    if (!has_characters && !node->is_parameter)
        check_error(checker, node->span, "a string is needed here, but this is %s",
                    checker_type_name(checker, type));
    return node_call(checker, node->span, "str", &node, 1);
}
