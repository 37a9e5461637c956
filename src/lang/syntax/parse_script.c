/* The top level of a script: C definitions, config, imports, declarations, macros and probes. */
#include <errno.h>
#include <string.h>

#include "lang/limits.h"
#include "lang/syntax/parser.h"

enum { MOST_IMPORT_DEPTH = 64 };

/* Whether the next word is this keyword, and not the start of a probe such as `config:x`. */
static bool at_keyword(const struct lexer *lexer, const char *keyword)
{
    const char *after = string_after(lexer->cursor, keyword);
    return after && !lexer_name_length(after) && *after != ':';
}

static void parse_config(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct span keyword = lexer_next(lexer).span;
    if (parser->import_depth)
        diagnose_error(parser->diagnostics, keyword,
                       "an imported script cannot have a config block");
    lexer_expect(lexer, "=");
    lexer_expect(lexer, "{");
    while (!lexer_accept(lexer, "}")) {
        if (lexer_accept(lexer, ";"))
            continue;
        struct token name = parser_take(parser, TOKEN_NAME, "the name of a setting");
        lexer_expect(lexer, "=");
        enum token_kind kind = lexer_peek(lexer).kind;
        struct token value = parser_take(
            parser, kind == TOKEN_INTEGER || kind == TOKEN_STRING ? kind : TOKEN_NAME, "a value");
        name.span.end = value.span.end;
        arena_push(parser->diagnostics->arena, &parser->script.settings,
                   {name.span, name.text, value.text});
    }
}

static void parse_map_declaration(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct map_declaration map = {.span = lexer_next(lexer).span};
    map.name = parser_take(parser, TOKEN_MAP, "a map, as variables belong inside a probe").text;
    lexer_expect(lexer, "=");
    map.kind = parser_take(parser, TOKEN_NAME, "a kind of map, such as hash").text;
    lexer_expect(lexer, "(");
    map.capacity = parser_take(parser, TOKEN_INTEGER, "the number of keys").value;
    lexer_expect(lexer, ")");
    map.span.end = lexer->previous_end;
    lexer_expect(lexer, ";");
    arena_push(parser->diagnostics->arena, &parser->script.maps, map);
}

static struct macro parse_macro(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct token name = parser_take(parser, TOKEN_NAME, "the macro's name");
    struct macro macro = {.span = name.span, .name = name.text};
    for (bool more = lexer_accept(lexer, "("); more && !lexer_accept(lexer, ")");) {
        enum token_kind kind = lexer_peek(lexer).kind;
        struct token parameter = parser_take(
            parser, kind == TOKEN_VARIABLE || kind == TOKEN_MAP ? kind : TOKEN_NAME, "a parameter");
        if (macro.parameters.count == LIMIT_NAMES)
            diagnose_error(parser->diagnostics, parameter.span,
                           "a macro can have at most %d parameters", LIMIT_NAMES);
        arena_push(parser->diagnostics->arena, &macro.parameters, parameter.text);
        if (!lexer_at(lexer, ")"))
            lexer_expect(lexer, ",");
    }
    macro.body = parse_block(parser);
    return macro;
}

struct macro parse_library_macro(struct diagnostics *diagnostics, const struct source *source)
{
    struct parser parser = {
        .diagnostics = diagnostics,
        .lexer = {.diagnostics = diagnostics, .source = source, .cursor = source->text}};
    return parse_macro(&parser);
}

static const struct syntax *parse_predicate(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    lexer->cursor++;
    parser->in_predicate = true;
    const struct syntax *predicate = parse_expression(parser);
    parser->in_predicate = false;
    /* The slash that closes a regular expression may close the predicate too. */
    if (lexer->source->text[lexer->previous_end - 1] != '/' || !lexer_at(lexer, "{"))
        lexer_expect(lexer, "/");
    return predicate;
}

static void parse_action_block(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct action_block block = {0};
    char next;
    do {
        arena_push(parser->diagnostics->arena, &block.patterns, parse_probe_pattern(parser));
        if ((next = lexer_skip_space(lexer)) != ',')
            break;
        lexer->cursor++;
        next = lexer_skip_space(lexer);
    } while (next != '{' && next != '/');
    block.span = block.patterns.items[0].span;
    block.span.end = lexer->previous_end;
    if (next == '/')
        block.predicate = parse_predicate(parser);
    block.body = parse_block(parser);
    arena_push(parser->diagnostics->arena, &parser->script.blocks, block);
}

static const char *directory_of(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? arena_copy(arena, path, slash - path + (slash == path)) : ".";
}

static void import_script(struct parser *parser, const char *path, struct span span)
{
    struct arena *arena = parser->diagnostics->arena;
    struct text contents = {0};
    bool is_read = parser->files->read(path, LIMIT_SCRIPT_BYTES, &contents);
    int error = errno;
    struct source *source = arena_new(arena, struct source);
    *source =
        (struct source){path, arena_copy(arena, contents.bytes, contents.length), contents.length};
    text_free(&contents);
    if (!is_read)
        diagnose_error(parser->diagnostics, span, "cannot import %s: %s", path, strerror(error));
    if (++parser->import_depth > MOST_IMPORT_DEPTH)
        diagnose_error(parser->diagnostics, span, "imports are nested more than %d deep",
                       MOST_IMPORT_DEPTH);
    struct lexer importer = parser->lexer;
    parse_source(parser, source);
    parser->lexer = importer;
    parser->import_depth--;
}

static void import_file(struct parser *parser, const char *path, struct span span)
{
    struct arena *arena = parser->diagnostics->arena;
    if (string_ends_with(path, ".bpf.c"))
        diagnose_error(parser->diagnostics, span,
                       "cannot import %s: compiling C needs LLVM, which sonde does without", path);
    const char *resolved = parser->files->resolve(arena, path);
    if (!resolved)
        diagnose_error(parser->diagnostics, span, "cannot import %s: %s", path, strerror(errno));
    if (parser->files->is_world_writable(directory_of(arena, resolved)))
        diagnose_error(parser->diagnostics, span,
                       "cannot import %s: anyone can write to its directory", path);
    if (table_get(&parser->imported, resolved))
        return;
    table_set(arena, &parser->imported, resolved, parser);
    if (string_ends_with(path, ".h"))
        c_include(parser->definitions, resolved, span);
    else
        import_script(parser, path, span);
}

static bool is_importable(const char *path)
{
    return string_ends_with(path, ".bt") || string_ends_with(path, ".h") ||
           string_ends_with(path, ".bpf.c");
}

static void parse_import(struct parser *parser)
{
    struct arena *arena = parser->diagnostics->arena;
    lexer_next(&parser->lexer);
    struct token name = parser_take(parser, TOKEN_STRING, "a path in quotes");
    lexer_expect(&parser->lexer, ";");
    /* The first script may be imported in turn, too. */
    const char *importer = parser->files->resolve(arena, parser->lexer.source->name);
    if (importer)
        table_set(arena, &parser->imported, importer, parser);
    const char *home = directory_of(arena, parser->lexer.source->name);
    const char *path =
        *name.text == '/' ? name.text : arena_format(arena, "%s/%s", home, name.text);
    string_vector names = {0};
    if (is_importable(path))
        import_file(parser, path, name.span);
    else if (!parser->files->list(arena, path, &names))
        diagnose_error(parser->diagnostics, name.span,
                       "cannot import %s as a .bt file, a .h file or a directory: %s", path,
                       strerror(errno));
    vector_sort(&names, vector_compare_strings);
    vector_each (entry, &names)
        if (is_importable(*entry))
            import_file(parser, arena_format(arena, "%s/%s", path, *entry), name.span);
}

static void parse_item(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const char *text = lexer->source->text;
    if (*lexer->cursor == ';') {
        lexer->cursor++;
    } else if (*lexer->cursor == '#' || at_keyword(lexer, "struct") || at_keyword(lexer, "union") ||
               at_keyword(lexer, "enum") || at_keyword(lexer, "typedef")) {
        lexer->cursor =
            text + c_read_item(parser->definitions, lexer->source, lexer->cursor - text);
    } else if (at_keyword(lexer, "config")) {
        parse_config(parser);
    } else if (at_keyword(lexer, "import")) {
        parse_import(parser);
    } else if (at_keyword(lexer, "let")) {
        parse_map_declaration(parser);
    } else if (at_keyword(lexer, "macro")) {
        lexer_next(lexer);
        arena_push(parser->diagnostics->arena, &parser->script.macros, parse_macro(parser));
    } else {
        parse_action_block(parser);
    }
}

static void check_bytes(struct parser *parser, const struct source *source)
{
    const char *zero = memchr(source->text, 0, source->length);
    parser->bytes_read += source->length;
    if (parser->bytes_read > LIMIT_SCRIPT_BYTES)
        diagnose_error(parser->diagnostics, (struct span){0},
                       "%s: a script with its imports can have at most %d bytes", source->name,
                       LIMIT_SCRIPT_BYTES);
    if (zero)
        diagnose_error(parser->diagnostics, (struct span){0},
                       "%s has a zero byte at offset %td, so it is not UTF-8 text; if it is "
                       "UTF-16, save it as UTF-8",
                       source->name, zero - source->text);
}

void parse_source(struct parser *parser, const struct source *source)
{
    check_bytes(parser, source);
    const char *after_mark = string_after(source->text, "\xef\xbb\xbf");
    if (after_mark) {
        struct source *clean = arena_new(parser->diagnostics->arena, struct source);
        *clean = (struct source){source->name, after_mark, source->length - 3};
        source = clean;
    }
    struct lexer *lexer = &parser->lexer;
    *lexer =
        (struct lexer){parser->diagnostics, parser->definitions, source, .cursor = source->text};
    if (lexer_skip_space(lexer) == '#' && lexer->cursor[1] == '!')
        lexer->cursor = strchrnul(lexer->cursor, '\n');
    while (lexer_skip_space(lexer)) {
        if (lexer->resume)
            diagnose_error(parser->diagnostics, lexer->invocation,
                           "this #define goes on past the end of the block that it is used in");
        parse_item(parser);
    }
}
