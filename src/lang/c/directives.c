#include "lang/c/directives.h"

#include "lang/c/constants.h"
#include "lang/c/expression.h"
#include "lang/c/headers.h"
#include "lang/c/macros.h"

static struct c_scanner *scanner_of(struct c_definitions *unit)
{
    return &c_top_frame(unit)->scanner;
}

/* The next token of this line. Its end is left unread, and given as C_END. */
static struct c_token next_on_line(struct c_definitions *unit)
{
    struct c_scanner *scanner = scanner_of(unit);
    struct c_token token = c_scan(unit->options.diagnostics, scanner);
    if (token.kind != C_NEWLINE)
        return token;
    scanner->at = scanner->start;
    return (struct c_token){.text = "", .kind = C_END};
}

static void skip_line(struct c_definitions *unit)
{
    while (next_on_line(unit).kind != C_END)
        continue;
}

/* Reads the word after a #, and makes the directive's line the place of errors. */
static struct c_token read_directive_name(struct c_definitions *unit)
{
    const struct c_scanner *scanner = scanner_of(unit);
    size_t length = strcspn(scanner->source->text + scanner->start, "\r\n");
    unit->span = (struct span){scanner->source, scanner->start, scanner->start + length, NULL};
    return next_on_line(unit);
}

static struct c_token read_macro_name(struct c_definitions *unit)
{
    struct c_token name = next_on_line(unit);
    if (name.kind != C_WORD)
        c_error(unit, "Expected the name of a macro");
    return name;
}

bool c_is_defined(struct c_definitions *unit, struct c_token name)
{
    if (c_find_macro(unit, name) || c_token_among(name, "__has_include __has_attribute "))
        return true;
    /* A header that gives a name a default must get its own value, not one from the table. */
    uint64_t value;
    return unit->library && !c_is_in_header(unit) &&
           c_table_constant(arena_copy(unit->arena, name.text, name.length), &value);
}

/* Tests the rest of an #if or #elif line of any kind. *guard is set for an #ifndef. */
static bool test_condition(struct c_definitions *unit, struct c_token directive,
                           struct c_token *guard)
{
    bool holds;
    unit->is_in_condition = true;
    if (c_token_among(directive, "if elif ")) {
        holds = c_evaluate_list(unit, c_read_line(unit, scanner_of(unit))).bits;
    } else {
        struct c_token name = read_macro_name(unit);
        holds = c_is_defined(unit, name) == c_token_among(directive, "ifdef elifdef ");
        if (guard && c_token_is(directive, "ifndef"))
            *guard = name;
    }
    unit->is_in_condition = false;
    return holds;
}

void c_check_conditionals(struct c_definitions *unit, size_t count)
{
    if (unit->conditionals.count <= count)
        return;
    unit->span = unit->conditionals.items[unit->conditionals.count - 1].span;
    c_error(unit, "This conditional has no #endif");
}

static bool opens_conditional(struct c_token name)
{
    return c_token_among(name, "if ifdef ifndef ");
}

static bool continues_conditional(struct c_token name)
{
    return c_token_among(name, "endif else elif elifdef elifndef ");
}

/* Passes over a branch, and returns the name of the directive that ends it. */
static struct c_token skip_branch(struct c_definitions *unit)
{
    for (size_t open = 0;;) {
        skip_line(unit);
        struct c_token token = c_scan_lines(unit->options.diagnostics, scanner_of(unit));
        if (token.kind == C_END)
            c_check_conditionals(unit, 0);
        if (!c_token_is(token, "#"))
            continue;
        struct c_token name = read_directive_name(unit);
        if (!open && continues_conditional(name))
            return name;
        open += opens_conditional(name) - c_token_is(name, "endif");
    }
}

static void close_conditional(struct c_definitions *unit)
{
    struct c_token guard = unit->conditionals.items[--unit->conditionals.count].guard;
    if (!guard.length)
        return;
    struct c_scanner ahead = *scanner_of(unit);
    if (c_scan_lines(unit->options.diagnostics, &ahead).kind == C_END)
        c_top_frame(unit)->header->guard = guard;
}

/* Obeys #else, #elif or #endif, and returns whether the text after it counts. */
static bool continue_conditional(struct c_definitions *unit, struct c_token name)
{
    if (unit->conditionals.count <= c_top_frame(unit)->conditionals_base)
        c_error(unit, "#%.*s without #if", C_SPELLING(name));
    if (c_token_is(name, "endif")) {
        close_conditional(unit);
        return true;
    }
    struct c_conditional *conditional = &unit->conditionals.items[unit->conditionals.count - 1];
    if (conditional->has_else)
        c_error(unit, "#%.*s after #else", C_SPELLING(name));
    conditional->has_else = c_token_is(name, "else");
    conditional->guard.length = 0;
    if (conditional->was_taken)
        return false;
    conditional->was_taken = conditional->has_else || test_condition(unit, name, NULL);
    return conditional->was_taken;
}

static bool open_conditional(struct c_definitions *unit, struct c_token name)
{
    if (unit->conditionals.count == C_MOST_NESTING)
        c_error(unit, "Conditionals nest more than %d deep", C_MOST_NESTING);
    struct c_conditional conditional = {.span = unit->span};
    bool may_guard = c_is_in_header(unit) && !c_top_frame(unit)->has_begun;
    conditional.was_taken = test_condition(unit, name, may_guard ? &conditional.guard : NULL);
    arena_push(unit->arena, &unit->conditionals, conditional);
    return conditional.was_taken;
}

static void run_conditional(struct c_definitions *unit, struct c_token name)
{
    bool counts =
        opens_conditional(name) ? open_conditional(unit, name) : continue_conditional(unit, name);
    while (!counts)
        counts = continue_conditional(unit, skip_branch(unit));
}

static void run_pack(struct c_definitions *unit, c_token_vector line)
{
    c_token_vector tokens = c_expand_list(unit, line);
    vector_each (token, &tokens) {
        if (c_token_is(*token, "push")) {
            arena_push(unit->arena, &unit->packings, unit->packing);
        } else if (c_token_is(*token, "pop")) {
            if (unit->packings.count)
                unit->packing = unit->packings.items[--unit->packings.count];
        } else if (c_token_among(*token, "0 1 2 4 8 16 ")) {
            unit->packing = token->length == 2 ? 16 : token->text[0] - '0';
        } else if (!c_token_among(*token, "( , ) ; ")) {
            c_error(unit, "#pragma pack takes push, pop, 1, 2, 4, 8 or 16, not '%.*s'",
                    C_SPELLING(*token));
        }
    }
    if (tokens.count == 2)
        unit->packing = 0;
}

static void run_pragma(struct c_definitions *unit, struct c_scanner *scanner)
{
    c_token_vector line = c_read_line(unit, scanner);
    if (line.count && c_token_is(line.items[0], "once") && c_is_in_header(unit))
        c_top_frame(unit)->header->is_once = true;
    else if (line.count && c_token_is(line.items[0], "pack"))
        run_pack(unit, (c_token_vector){line.items + 1, line.count - 1, 0});
}

void c_run_pragma_operator(struct c_definitions *unit)
{
    c_next_unexpanded(unit);
    struct c_token string = c_next_unexpanded(unit);
    c_token_vector operand = {0};
    for (size_t open = 1;; string = c_next_unexpanded(unit)) {
        open += c_token_is(string, "(") - c_token_is(string, ")");
        if (!open || string.kind == C_END)
            break;
        c_append(unit, &operand, string);
    }
    operand = c_expand_list(unit, operand);
    if (string.kind == C_END || operand.count != 1 || operand.items[0].kind != C_STRING)
        c_error(unit, "_Pragma takes one string");
    string = operand.items[0];
    const char *text = arena_copy(unit->arena, string.text + 1, string.length - 2);
    struct c_scanner scanner = c_scanner_of(unit->arena, "<pragma>", text);
    run_pragma(unit, &scanner);
}

static void run_include(struct c_definitions *unit, bool is_next)
{
    c_token_vector line = c_read_line(unit, scanner_of(unit));
    if (line.count && line.items[0].kind == C_WORD)
        line = c_expand_list(unit, line);
    struct c_request request = c_parse_request(unit, line);
    request.is_next = is_next;
    c_open_header(unit, request);
}

void c_run_directive(struct c_definitions *unit)
{
    c_check_memory(unit);
    struct c_token name = read_directive_name(unit);
    if (c_token_among(name, "include include_next ")) {
        c_top_frame(unit)->has_begun = true;
        run_include(unit, c_token_is(name, "include_next"));
        return;
    }
    if (c_token_is(name, "define")) {
        struct c_token defined = read_macro_name(unit);
        c_define(unit, defined, *scanner_of(unit));
    } else if (opens_conditional(name) || continues_conditional(name)) {
        run_conditional(unit, name);
    } else if (c_token_is(name, "undef")) {
        c_undefine(unit, read_macro_name(unit));
    } else if (c_token_is(name, "pragma")) {
        run_pragma(unit, scanner_of(unit));
    } else if (c_token_is(name, "error")) {
        c_error(unit, "#error %s", c_spell(unit, c_read_line(unit, scanner_of(unit))));
    } else if (c_token_is(name, "warning")) {
        if (!unit->is_library)
            diagnose_warning(unit->options.diagnostics, unit->span, "#warning %s",
                             c_spell(unit, c_read_line(unit, scanner_of(unit))));
    } else if (name.kind != C_END && name.kind != C_NUMBER && !c_token_among(name, "line ident ")) {
        diagnose_error_hint(unit->options.diagnostics, unit->span, "A comment starts with //",
                            "Unknown directive '#%.*s'", C_SPELLING(name));
    }
    c_top_frame(unit)->has_begun = true;
    skip_line(unit);
}

struct c_token c_next_in_file(struct c_definitions *unit)
{
    for (bool follows_line = false;; follows_line = true) {
        struct c_frame *frame = c_top_frame(unit);
        struct c_token token = c_scan(unit->options.diagnostics, &frame->scanner);
        if (token.kind == C_NEWLINE) {
            frame->is_mid_line = false;
            continue;
        }
        unit->span =
            (struct span){frame->scanner.source, frame->scanner.start, frame->scanner.at, NULL};
        if (token.kind == C_END && frame->header)
            c_check_conditionals(unit, frame->conditionals_base);
        if (token.kind == C_END && !frame->is_outermost) {
            unit->frames.count--;
        } else if (frame->is_mid_line || unit->ignores_directives || !c_token_is(token, "#")) {
            frame->is_mid_line = frame->has_begun = true;
            token.follows_space |= follows_line;
            return token;
        } else if (frame->header || unit->lookahead.braces) {
            c_run_directive(unit);
        } else {
            /* Outside braces, a directive in the script is an item of its own. */
            frame->scanner.at = frame->scanner.start;
            return (struct c_token){.text = "", .kind = C_END};
        }
    }
}
