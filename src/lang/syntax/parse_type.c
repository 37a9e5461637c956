/* Types, and telling a cast from an expression in parentheses. */
#include <string.h>

#include "base/memory.h"
#include "lang/syntax/parser.h"
#include "lang/type_rules.h"

static bool at_any(struct lexer *lexer, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (lexer_at(lexer, words[i]))
            return true;
    return false;
}

static bool at_integer_word(struct lexer *lexer)
{
    static const char *const words[] = {"unsigned", "signed", "long", "short", "int", "char"};
    return at_any(lexer, words, COUNT_OF(words));
}

static bool at_keyword(struct lexer *lexer)
{
    static const char *const words[] = {"struct", "union", "enum", "typeof", "const", "volatile"};
    return at_any(lexer, words, COUNT_OF(words)) || at_integer_word(lexer);
}

static void skip_qualifiers(struct lexer *lexer)
{
    while (lexer_accept(lexer, "const") || lexer_accept(lexer, "volatile"))
        ;
}

static struct syntax *parse_base_type(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct syntax *type = parser_node(parser, SYNTAX_TYPE_NAME, lexer_peek(lexer).span);
    if (lexer_accept(lexer, "typeof")) {
        type->kind = SYNTAX_TYPE_OF;
        lexer_expect(lexer, "(");
        parser_add(parser, type, parse_type_or_expression(parser));
        lexer_expect(lexer, ")");
        return parser_finish(parser, type);
    }
    type->value = lexer_accept(lexer, "struct")  ? TAG_STRUCT
                  : lexer_accept(lexer, "union") ? TAG_UNION
                  : lexer_accept(lexer, "enum")  ? TAG_ENUM
                                                 : TAG_NONE;
    bool has_more_words = at_integer_word(lexer);
    type->name = parser_take(parser, TOKEN_NAME, "a type").text;
    for (int words = 1; has_more_words && words < 4 && at_integer_word(lexer); words++)
        type->name =
            arena_format(parser->diagnostics->arena, "%s %s", type->name, lexer_next(lexer).text);
    return parser_finish(parser, type);
}

struct syntax *parse_type(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    parser_descend(parser);
    skip_qualifiers(lexer);
    struct syntax *type = parse_base_type(parser);
    for (skip_qualifiers(lexer); lexer_at(lexer, "*") || lexer_at(lexer, "[");
         skip_qualifiers(lexer)) {
        bool is_array = *lexer_next(lexer).text == '[';
        struct syntax *outer =
            parser_node(parser, is_array ? SYNTAX_TYPE_ARRAY : SYNTAX_TYPE_POINTER, type->span);
        type = parser_add(parser, outer, type);
        if (!is_array)
            continue;
        parser_add(parser, type, lexer_at(lexer, "]") ? NULL : parse_expression(parser));
        lexer_expect(lexer, "]");
    }
    parser->depth--;
    return parser_finish(parser, type);
}

enum likeness { UNLIKE_TYPE, MAYBE_TYPE, SURELY_TYPE };

/* Passes a name with stars and simple brackets, which is all that can be either. */
static enum likeness skim_type(struct lexer *lexer)
{
    if (at_keyword(lexer))
        return SURELY_TYPE;
    struct token name = lexer_next(lexer);
    if (name.kind != TOKEN_NAME)
        return UNLIKE_TYPE;
    enum likeness likeness = type_of_language(name.text) ? SURELY_TYPE : MAYBE_TYPE;
    while (likeness != SURELY_TYPE && lexer_accept(lexer, "[")) {
        if (lexer_peek(lexer).kind == TOKEN_INTEGER)
            lexer_next(lexer);
        if (!lexer_accept(lexer, "]"))
            return UNLIKE_TYPE;
    }
    if (likeness == SURELY_TYPE)
        return lexer_at(lexer, "(") ? UNLIKE_TYPE : SURELY_TYPE;
    while (lexer_accept(lexer, "*"))
        likeness = SURELY_TYPE;
    bool ends = lexer_at(lexer, ")") || lexer_at(lexer, ",");
    return ends || (likeness == SURELY_TYPE && lexer_at(lexer, "[")) ? likeness : UNLIKE_TYPE;
}

struct syntax *parse_type_or_expression(struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    bool is_literal = lexer_at(&ahead, "true") || lexer_at(&ahead, "false");
    return !is_literal && skim_type(&ahead) ? parse_type(parser) : parse_expression(parser);
}

static bool names_a_type(struct parser *parser, const char *name)
{
    const struct environment *environment = parser->environment;
    if (c_basic_type(name))
        return true;
    return parser->definitions && (c_find_type(parser->definitions, TAG_NONE, name) ||
                                   environment->find_type(environment->self, NULL, TAG_NONE, name));
}

/* After `(name)`, whether an operand follows. `*`, `-` and `&` could also be binary operators. */
static bool starts_operand(struct parser *parser, struct lexer *ahead, const char *name)
{
    struct token next = lexer_peek(ahead);
    if (next.kind != TOKEN_PUNCTUATION)
        return next.kind != TOKEN_END;
    if (next.text[1])
        return false;
    return strchr("(!~", *next.text) || (strchr("*-&", *next.text) && names_a_type(parser, name));
}

struct syntax *parse_cast_type(struct parser *parser)
{
    const char *name = lexer_peek(&parser->lexer).text;
    struct lexer ahead = parser->lexer;
    enum likeness likeness = skim_type(&ahead);
    if (likeness == UNLIKE_TYPE ||
        (likeness == MAYBE_TYPE &&
         !(lexer_accept(&ahead, ")") && starts_operand(parser, &ahead, name))))
        return NULL;
    struct syntax *type = parse_type(parser);
    lexer_expect(&parser->lexer, ")");
    return type;
}
