/* The name of a probe, which is not made of tokens: it holds paths, wildcards and parameters. */
#include <ctype.h>
#include <string.h>

#include "lang/syntax/parser.h"

struct pattern_reader {
    struct parser *parser;
    struct probe_pattern pattern;
    struct text part; /* in the arena */
    const char *part_start;
};

static void append(struct pattern_reader *reader, char character)
{
    struct text *part = &reader->part;
    if (part->length + 1 >= part->capacity)
        part->bytes =
            vector_grow(reader->parser->diagnostics->arena, part->bytes, &part->capacity, 1);
    part->bytes[part->length++] = character;
}

/* A part that is just the name of a #define, as in interval:s:SECONDS, stands for its value. */
static const char *expand_part(const struct pattern_reader *reader)
{
    struct parser *parser = reader->parser;
    const char *start = reader->part_start, *end = parser->lexer.cursor;
    size_t after;
    if (end == start || lexer_name_length(start) != (size_t)(end - start) || isdigit(*start))
        return NULL;
    return c_expand_macro(parser->definitions, lexer_span(&parser->lexer, start, end), &after);
}

static void end_part(struct pattern_reader *reader)
{
    const char *expansion = expand_part(reader);
    const char *part = expansion ? expansion : reader->part.bytes ? reader->part.bytes : "";
    arena_push(reader->parser->diagnostics->arena, &reader->pattern.parts, part);
    reader->part = (struct text){0};
    reader->part_start = reader->parser->lexer.cursor + 1;
}

static void read_parameter(struct pattern_reader *reader)
{
    struct lexer *lexer = &reader->parser->lexer;
    const string_vector *parameters = &reader->parser->parameters;
    const char *start = lexer->cursor;
    char *end;
    unsigned long number = strtoul(start + 1, &end, 10);
    if (number == 0 || number > parameters->count)
        diagnose_error(lexer->diagnostics, lexer_span(lexer, start, end),
                       "this probe needs the parameter $%lu, which was not given", number);
    for (const char *at = parameters->items[number - 1]; *at; at++) {
        if (*at != ':') {
            append(reader, *at);
            continue;
        }
        end_part(reader);
        reader->part_start = start;
    }
    lexer->cursor = end;
}

/* Elsewhere a slash starts the predicate. */
static bool is_in_path(const struct pattern_reader *reader)
{
    const string_vector *parts = &reader->pattern.parts;
    if (parts->count == 0)
        return false;
    if (string_after(parts->items[0], "it"))
        return parts->count == 2;
    return parts->count == 1 && strchr("uU*", *parts->items[0]);
}

struct probe_pattern parse_probe_pattern(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const char *start = lexer->cursor;
    size_t label = lexer_name_length(start);
    lexer->cursor += label && start[label] == '=' ? label + 1 : 0;
    struct pattern_reader reader = {.parser = parser, .part_start = lexer->cursor};
    for (char next; (next = *lexer->cursor) && !isspace((unsigned char)next);) {
        if (strchr(",{};()", next) || (next == '/' && !is_in_path(&reader)) ||
            ((next & 0x80) && !is_in_path(&reader)))
            break;
        if (next == '"') {
            lexer_read_quoted(lexer, &reader.part);
        } else if (next == '$' && isdigit((unsigned char)lexer->cursor[1])) {
            read_parameter(&reader);
        } else {
            next == ':' ? end_part(&reader) : append(&reader, next);
            lexer->cursor++;
        }
    }
    if (lexer->cursor == start)
        lexer_unexpected(lexer, "a probe");
    end_part(&reader);
    reader.pattern.span = lexer_span(lexer, start, lexer->cursor);
    lexer->previous_end = reader.pattern.span.end;
    return reader.pattern;
}
