/* Recursive descent from a script's text, and that of its imports, to its syntax tree. */
#pragma once

#include "base/table.h"
#include "lang/syntax/lexer.h"
#include "lang/syntax/syntax.h"

struct parser {
    struct diagnostics *diagnostics;
    struct c_definitions *definitions;
    const struct environment *environment;
    const struct files *files;
    string_vector parameters; /* $1 and on, which may stand in a probe's name */
    struct script script;

    struct lexer lexer;
    unsigned depth, import_depth;
    size_t node_count, bytes_read;
    bool in_predicate;     /* and not inside brackets, so a slash may end it */
    bool starts_statement; /* the expression that is read next does */
    struct table imported;
};

/* Adds what a source defines to parser->script. */
void parse_source(struct parser *parser, const struct source *source);
/* A source that is one macro of the library, in which the script's #defines mean nothing. */
struct macro parse_library_macro(struct diagnostics *diagnostics, const struct source *source);

/* The rest is shared by the parser's own files. */
struct syntax *parse_expression(struct parser *parser);
struct syntax *parse_block(struct parser *parser);
struct syntax *parse_if(struct parser *parser);
struct syntax *parse_type(struct parser *parser);
struct syntax *parse_type_or_expression(struct parser *parser);
/* After an opening parenthesis: the type and the closing one if this is a cast; else NULL. */
struct syntax *parse_cast_type(struct parser *parser);
struct probe_pattern parse_probe_pattern(struct parser *parser);

struct syntax *parser_node(struct parser *parser, enum syntax_kind kind, struct span start);
/* Also stretches the parent's span to what has been read. The child may be NULL. */
struct syntax *parser_add(struct parser *parser, struct syntax *parent, struct syntax *child);
struct syntax *parser_finish(struct parser *parser, struct syntax *node);
void parser_descend(struct parser *parser);
struct token parser_take(struct parser *parser, enum token_kind kind, const char *wanted);
