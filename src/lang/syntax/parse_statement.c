#include <string.h>

#include "lang/syntax/parser.h"

static struct syntax *keyword_node(struct parser *parser, enum syntax_kind kind)
{
    return parser_node(parser, kind, lexer_next(&parser->lexer).span);
}

struct syntax *parse_if(struct parser *parser)
{
    parser_descend(parser);
    struct syntax *node = keyword_node(parser, SYNTAX_IF), *otherwise = NULL;
    parser_add(parser, node, parse_expression(parser));
    parser_add(parser, node, parse_block(parser));
    if (lexer_accept(&parser->lexer, "else"))
        otherwise = lexer_at(&parser->lexer, "if") ? parse_if(parser) : parse_block(parser);
    parser->depth--;
    return parser_add(parser, node, otherwise);
}

static struct syntax *parse_loop(struct parser *parser, enum syntax_kind kind)
{
    struct syntax *node = keyword_node(parser, kind);
    parser_add(parser, node, parse_expression(parser));
    return parser_add(parser, node, parse_block(parser));
}

static struct syntax *parse_for(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct syntax *node = keyword_node(parser, SYNTAX_FOR);
    bool has_parentheses = lexer_accept(lexer, "(");
    node->name = parser_take(parser, TOKEN_VARIABLE, "a variable").text;
    if (!lexer_accept(lexer, ":"))
        lexer_unexpected(lexer, "':', as in for ($i : 0..10) or for ($entry : @map)");
    parser_add(parser, node, parse_expression(parser));
    parser_add(parser, node, lexer_accept(lexer, "..") ? parse_expression(parser) : NULL);
    if (has_parentheses)
        lexer_expect(lexer, ")");
    return parser_add(parser, node, parse_block(parser));
}

static struct syntax *parse_let(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct syntax *node = keyword_node(parser, SYNTAX_LET);
    node->name = parser_take(parser, TOKEN_VARIABLE, "a variable").text;
    parser_add(parser, node, lexer_accept(lexer, ":") ? parse_type(parser) : NULL);
    return parser_add(parser, node,
                      lexer_accept_assignment(lexer) ? parse_expression(parser) : NULL);
}

static struct syntax *parse_return(struct parser *parser)
{
    struct syntax *node = keyword_node(parser, SYNTAX_RETURN);
    bool is_bare = lexer_at(&parser->lexer, ";") || lexer_at(&parser->lexer, "}");
    return parser_add(parser, node, is_bare ? NULL : parse_expression(parser));
}

/* The operator of `+=` and its kind, or OPERATOR_NONE. */
static enum operator_kind compound_operator(struct token token)
{
    for (int kind = OPERATOR_ADD; kind <= OPERATOR_SHIFT_RIGHT; kind++) {
        const char *rest = string_after(token.text, operators[kind].spelling);
        if (token.kind == TOKEN_PUNCTUATION && rest && string_equal(rest, "="))
            return kind;
    }
    return OPERATOR_NONE;
}

static struct syntax *parse_assignment(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    parser->starts_statement = true;
    struct syntax *target = parse_expression(parser);
    enum operator_kind operation = compound_operator(lexer_peek(lexer));
    if (operation)
        lexer_next(lexer);
    else if (!lexer_accept_assignment(lexer))
        return target;
    if (target->kind == SYNTAX_NAME && string_equal(target->name, "_"))
        return parser_add(parser, parser_node(parser, SYNTAX_DISCARD, target->span),
                          parse_expression(parser));
    struct syntax *node =
        parser_add(parser, parser_node(parser, SYNTAX_ASSIGN, target->span), target);
    node->operation = operation;
    return parser_add(parser, node, parse_expression(parser));
}

/* One that ends with a brace, and so needs no semicolon; NULL if this is another kind. */
static struct syntax *parse_compound_statement(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer_at(lexer, "{"))
        return parse_block(parser);
    if (lexer_at(lexer, "if"))
        return parse_if(parser);
    if (lexer_at(lexer, "for"))
        return parse_for(parser);
    if (lexer_at(lexer, "while"))
        return parse_loop(parser, SYNTAX_WHILE);
    return lexer_at(lexer, "unroll") ? parse_loop(parser, SYNTAX_UNROLL) : NULL;
}

static struct syntax *parse_simple_statement(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer_at(lexer, "let"))
        return parse_let(parser);
    if (lexer_at(lexer, "return"))
        return parse_return(parser);
    if (lexer_at(lexer, "break"))
        return keyword_node(parser, SYNTAX_BREAK);
    if (lexer_at(lexer, "continue"))
        return keyword_node(parser, SYNTAX_CONTINUE);
    return parse_assignment(parser);
}

struct syntax *parse_block(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct syntax *block = parser_node(parser, SYNTAX_BLOCK, lexer_peek(lexer).span);
    bool in_predicate = parser->in_predicate;
    parser->in_predicate = false;
    parser_descend(parser);
    lexer_expect(lexer, "{");
    while (!lexer_accept(lexer, "}")) {
        if (lexer_peek(lexer).kind == TOKEN_END)
            lexer_unexpected(lexer, "'}'");
        block->value = !lexer_accept(lexer, ";");
        if (!block->value)
            continue;
        struct syntax *statement = parse_compound_statement(parser);
        if (!statement) {
            statement = parse_simple_statement(parser);
            if (!lexer_at(lexer, ";") && !lexer_at(lexer, "}"))
                lexer_unexpected(lexer, "';' or '}'");
        }
        parser_add(parser, block, statement);
    }
    parser->depth--;
    parser->in_predicate = in_predicate;
    return parser_finish(parser, block);
}
