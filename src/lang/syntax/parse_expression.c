#include <string.h>

#include "lang/limits.h"
#include "lang/syntax/parser.h"

static _Noreturn void refuse_depth(struct parser *parser, struct span span)
{
    diagnose_error(parser->diagnostics, span, "this is nested more than %d levels deep",
                   LIMIT_NESTING);
}

struct syntax *parser_node(struct parser *parser, enum syntax_kind kind, struct span start)
{
    if (++parser->node_count > LIMIT_NODES)
        diagnose_error(parser->diagnostics, start,
                       "the script has more than %d expressions and statements", LIMIT_NODES);
    struct syntax *node = arena_new(parser->diagnostics->arena, struct syntax);
    node->kind = kind;
    node->span = start;
    return node;
}

struct syntax *parser_finish(struct parser *parser, struct syntax *node)
{
    if (parser->lexer.previous_end > node->span.end)
        node->span.end = parser->lexer.previous_end;
    return node;
}

struct syntax *parser_add(struct parser *parser, struct syntax *parent, struct syntax *child)
{
    arena_push(parser->diagnostics->arena, &parent->children, child);
    if (child && child->height >= parent->height)
        parent->height = child->height + 1;
    if (child && parent->height > LIMIT_NESTING)
        refuse_depth(parser, child->span);
    return parser_finish(parser, parent);
}

void parser_descend(struct parser *parser)
{
    if (++parser->depth > LIMIT_NESTING)
        refuse_depth(parser, lexer_peek(&parser->lexer).span);
}

struct token parser_take(struct parser *parser, enum token_kind kind, const char *wanted)
{
    if (lexer_peek(&parser->lexer).kind != kind)
        lexer_unexpected(&parser->lexer, wanted);
    return lexer_next(&parser->lexer);
}

static struct syntax *leaf(struct parser *parser, enum syntax_kind kind, struct token token)
{
    struct syntax *node = parser_node(parser, kind, token.span);
    node->name = kind == SYNTAX_INTEGER || kind == SYNTAX_BOOL ? NULL : token.text;
    node->value = token.value;
    return node;
}

/* Returns whether the list had a comma. */
static bool parse_list(struct parser *parser, struct syntax *parent, const char *closer,
                       struct syntax *(*parse_item)(struct parser *))
{
    bool in_predicate = parser->in_predicate, has_comma = false;
    parser->in_predicate = false;
    while (!lexer_at(&parser->lexer, closer)) {
        parser_add(parser, parent, parse_item(parser));
        if (!lexer_accept(&parser->lexer, ","))
            break;
        has_comma = true;
    }
    lexer_expect(&parser->lexer, closer);
    parser->in_predicate = in_predicate;
    parser_finish(parser, parent);
    return has_comma;
}

static struct syntax *parse_record_member(struct parser *parser)
{
    struct syntax *member = leaf(parser, SYNTAX_NAME, parser_take(parser, TOKEN_NAME, "a name"));
    if (!lexer_accept_assignment(&parser->lexer))
        lexer_expect(&parser->lexer, "=");
    return parser_add(parser, member, parse_expression(parser));
}

/* Whether a regular expression or a string follows the next token. */
static bool at_pattern(struct lexer ahead)
{
    lexer_next(&ahead);
    char first = lexer_skip_space(&ahead);
    return first == '/' || first == '"';
}

static bool at_record(struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    if (lexer_next(&ahead).kind != TOKEN_NAME)
        return false;
    /* `(mask =~$bits)` is a record, and `(comm =~ $1)` a match. */
    return lexer_at(&ahead, "=") ||
           (lexer_at(&ahead, "=~") && *ahead.cursor != ' ' && !at_pattern(ahead));
}

/* One item without a comma is that item, and anything else a tuple. */
static struct syntax *parse_group(struct parser *parser, struct span start, const char *closer)
{
    struct syntax *tuple = parser_node(parser, SYNTAX_TUPLE, start);
    bool has_comma = parse_list(parser, tuple, closer, parse_expression);
    return tuple->children.count == 1 && !has_comma ? tuple->children.items[0] : tuple;
}

static struct syntax *parse_parenthesised(struct parser *parser, struct span start)
{
    if (!at_record(parser))
        return parse_group(parser, start, ")");
    struct syntax *record = parser_node(parser, SYNTAX_RECORD, start);
    parse_list(parser, record, ")", parse_record_member);
    return record;
}

static struct syntax *parse_name(struct parser *parser, struct token name)
{
    if (string_equal(name.text, "true") || string_equal(name.text, "false")) {
        name.value = *name.text == 't';
        return leaf(parser, SYNTAX_BOOL, name);
    }
    if (!lexer_accept(&parser->lexer, "("))
        return leaf(parser, SYNTAX_NAME, name);
    struct syntax *call = leaf(parser, SYNTAX_CALL, name);
    bool takes_type = string_equal(name.text, "sizeof") || string_equal(name.text, "offsetof") ||
                      string_equal(name.text, "typeinfo");
    parse_list(parser, call, ")", takes_type ? parse_type_or_expression : parse_expression);
    return call;
}

static struct syntax *parse_map(struct parser *parser, struct token name)
{
    struct syntax *map = leaf(parser, SYNTAX_MAP, name), *key = NULL;
    if (lexer_at(&parser->lexer, "[")) {
        struct span start = lexer_next(&parser->lexer).span;
        if (lexer_at(&parser->lexer, "]"))
            lexer_unexpected(&parser->lexer, "a key");
        key = parse_group(parser, start, "]");
    }
    return parser_add(parser, map, key);
}

/* As in C, neighbouring strings are one, which lets a #define stand for a part of a format. */
static struct syntax *parse_string(struct parser *parser, struct token first)
{
    struct syntax *string = leaf(parser, SYNTAX_STRING, first);
    VECTOR(char) joined = {0};
    for (struct token part = first; lexer_peek(&parser->lexer).kind == TOKEN_STRING || joined.items;
         part = lexer_next(&parser->lexer)) {
        for (size_t i = 0; i <= part.value; i++)
            arena_push(parser->diagnostics->arena, &joined, part.text[i]);
        string->name = joined.items;
        string->value = --joined.count;
        if (lexer_peek(&parser->lexer).kind != TOKEN_STRING)
            break;
    }
    return parser_finish(parser, string);
}

static struct syntax *parse_primary(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer_at(lexer, "{"))
        return parse_block(parser);
    if (lexer_at(lexer, "if"))
        return parse_if(parser);
    if (lexer_at(lexer, "typeof") || lexer_at(lexer, "struct") || lexer_at(lexer, "union") ||
        lexer_at(lexer, "enum"))
        return parse_type(parser);
    switch (lexer_peek(lexer).kind) {
    case TOKEN_NAME:
        return parse_name(parser, lexer_next(lexer));
    case TOKEN_MAP:
        return parse_map(parser, lexer_next(lexer));
    case TOKEN_STRING:
        return parse_string(parser, lexer_next(lexer));
    case TOKEN_VARIABLE:
        return leaf(parser, SYNTAX_VARIABLE, lexer_next(lexer));
    case TOKEN_PARAMETER:
        return leaf(parser, SYNTAX_PARAMETER, lexer_next(lexer));
    case TOKEN_PARAMETER_COUNT:
        return leaf(parser, SYNTAX_PARAMETER_COUNT, lexer_next(lexer));
    case TOKEN_INTEGER:
        return leaf(parser, SYNTAX_INTEGER, lexer_next(lexer));
    default:
        lexer_unexpected(lexer, "an expression");
    }
}

static struct syntax *step(struct parser *parser, struct token token, struct syntax *target)
{
    struct syntax *node = parser_node(parser, SYNTAX_STEP, target ? target->span : token.span);
    node->operation = *token.text == '+' ? OPERATOR_ADD : OPERATOR_SUBTRACT;
    node->value = target != NULL;
    return target ? parser_add(parser, node, target) : node;
}

static struct syntax *parse_postfix(struct parser *parser, struct syntax *node)
{
    for (struct lexer *lexer = &parser->lexer;;) {
        if (lexer_accept(lexer, ".") || lexer_accept(lexer, "->")) {
            struct syntax *field = parser_node(parser, SYNTAX_FIELD, node->span);
            if (lexer_peek(lexer).kind == TOKEN_INTEGER)
                field->value = lexer_next(lexer).value;
            else
                field->name = parser_take(parser, TOKEN_NAME, "the name of a field").text;
            node = parser_add(parser, field, node);
        } else if (lexer_at(lexer, "[")) {
            struct syntax *index = parser_node(parser, SYNTAX_INDEX, node->span);
            parser_add(parser, index, node);
            node = parser_add(parser, index, parse_group(parser, lexer_next(lexer).span, "]"));
        } else if (lexer_at(lexer, "++") || lexer_at(lexer, "--")) {
            node = step(parser, lexer_next(lexer), node);
        } else {
            return node;
        }
    }
}

static enum operator_kind operator_of(struct token token)
{
    for (int kind = 1; token.kind == TOKEN_PUNCTUATION && kind < OPERATOR_KINDS; kind++)
        if (*operators[kind].spelling == *token.text &&
            string_equal(operators[kind].spelling, token.text))
            return kind;
    return OPERATOR_NONE;
}

static struct syntax *parse_unary(struct parser *parser);

static struct syntax *parse_prefixed(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct token token = lexer_peek(lexer);
    struct syntax *node;
    if (lexer_accept(lexer, "(")) {
        struct syntax *type = parse_cast_type(parser);
        if (!type)
            return parse_postfix(parser, parse_parenthesised(parser, token.span));
        node = parser_add(parser, parser_node(parser, SYNTAX_CAST, token.span), type);
    } else if (lexer_accept(lexer, "++") || lexer_accept(lexer, "--")) {
        node = step(parser, token, NULL);
    } else if (lexer_accept(lexer, "comptime")) {
        node = parser_node(parser, SYNTAX_COMPTIME, token.span);
    } else if (lexer_accept(lexer, "!~")) {
        struct syntax *inner = parser_node(parser, SYNTAX_UNARY, token.span);
        inner->operation = OPERATOR_COMPLEMENT;
        node = parser_node(parser, SYNTAX_UNARY, token.span);
        node->operation = OPERATOR_NOT;
        return parser_add(parser, node, parser_add(parser, inner, parse_unary(parser)));
    } else if (operator_of(token) && strchr("+-*&!~", *token.text) && !token.text[1]) {
        node = parser_node(parser, SYNTAX_UNARY, token.span);
        node->operation = operator_of(lexer_next(lexer));
    } else {
        return parse_postfix(parser, parse_primary(parser));
    }
    return parser_add(parser, node, parse_unary(parser));
}

static struct syntax *parse_unary(struct parser *parser)
{
    parser_descend(parser);
    struct syntax *node = parse_prefixed(parser);
    parser->depth--;
    return node;
}

static bool at_end_of_predicate(struct parser *parser)
{
    if (!parser->in_predicate || !lexer_at(&parser->lexer, "/"))
        return false;
    struct lexer ahead = parser->lexer;
    lexer_next(&ahead);
    return lexer_skip_space(&ahead) == '{';
}

static struct syntax *parse_binary(struct parser *parser, unsigned lowest)
{
    struct lexer *lexer = &parser->lexer;
    bool may_be_assigned = parser->starts_statement;
    parser->starts_statement = false;
    for (struct syntax *left = parse_unary(parser);;) {
        enum operator_kind operation = operator_of(lexer_peek(lexer));
        unsigned precedence = operators[operation].precedence;
        if (precedence < lowest || at_end_of_predicate(parser))
            return left;
        /* In the statement `$a =~$b` the two characters are an assignment and a complement. */
        if (operation == OPERATOR_MATCH && may_be_assigned && !at_pattern(*lexer))
            return left;
        lexer_next(lexer);
        bool is_match = operation == OPERATOR_MATCH || operation == OPERATOR_NOT_MATCH;
        bool has_regex = is_match && lexer_skip_space(lexer) == '/';
        struct syntax *node =
            parser_add(parser, parser_node(parser, SYNTAX_BINARY, left->span), left);
        node->operation = operation;
        left = parser_add(parser, node,
                          has_regex ? leaf(parser, SYNTAX_STRING, lexer_read_regex(lexer))
                                    : parse_binary(parser, precedence + 1));
    }
}

struct syntax *parse_expression(struct parser *parser)
{
    struct syntax *condition = parse_binary(parser, 1);
    if (!lexer_accept(&parser->lexer, "?"))
        return condition;
    parser_descend(parser);
    struct syntax *node = parser_node(parser, SYNTAX_IF, condition->span);
    parser_add(parser, node, condition);
    parser_add(parser, node, lexer_at(&parser->lexer, ":") ? NULL : parse_expression(parser));
    lexer_expect(&parser->lexer, ":");
    parser_add(parser, node, parse_expression(parser));
    parser->depth--;
    return node;
}
