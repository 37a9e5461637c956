#include "lang/c/macros.h"

#include "lang/c/directives.h"
#include "lang/c/library.h"

/* One argument of a call. */
struct actual {
    c_token_vector written, expanded;
    bool is_expanded;
};

typedef VECTOR(struct actual) actual_vector;

static void spend(struct c_definitions *unit, size_t tokens)
{
    unit->tokens_spent += tokens;
    if (unit->tokens_spent > C_MOST_TOKENS)
        c_error(unit, "Macros expand to more than %d tokens", C_MOST_TOKENS);
}

static void spend_on(struct c_definitions *unit, struct c_token token)
{
    spend(unit, 1 + token.length / 16);
}

void c_append(struct c_definitions *unit, c_token_vector *tokens, struct c_token token)
{
    spend_on(unit, token);
    c_check_memory(unit);
    arena_push(unit->arena, tokens, token);
}

c_token_vector c_read_line(struct c_definitions *unit, struct c_scanner *scanner)
{
    for (c_token_vector tokens = {0};;) {
        struct c_token token = c_scan(unit->options.diagnostics, scanner);
        if (token.kind == C_END || token.kind == C_NEWLINE) {
            scanner->at = scanner->start;
            return tokens;
        }
        c_append(unit, &tokens, token);
    }
}

static bool would_join(struct c_token left, struct c_token right)
{
    static const char operators[] = "+-*/%&|^<>=!";
    if (left.text + left.length == right.text)
        return false;
    if (left.kind == C_SYMBOL && right.kind == C_SYMBOL)
        return strchr(operators, left.text[left.length - 1]) && strchr(operators, right.text[0]);
    return (left.kind == C_WORD || left.kind == C_NUMBER) &&
           (right.kind == C_WORD || right.kind == C_NUMBER);
}

const char *c_spell(struct c_definitions *unit, c_token_vector tokens)
{
    AUTO_TEXT struct text text = {0};
    vector_each (token, &tokens) {
        if (token > tokens.items && (token->follows_space || would_join(token[-1], *token)))
            text_append_char(&text, ' ');
        text_append_bytes(&text, token->text, token->length);
    }
    return arena_copy(unit->arena, text.bytes, text.length);
}

struct c_macro *c_define(struct c_definitions *unit, struct c_token name, struct c_scanner rest)
{
    struct c_macro *macro = arena_new(unit->arena, struct c_macro);
    *macro = (struct c_macro){.name = name, .rest = rest};
    struct c_token next = c_scan(unit->options.diagnostics, &rest);
    macro->is_function = c_token_is(next, "(") && !next.follows_space;
    *table_place(unit->arena, &unit->macros, name.text, name.length) = macro;
    return macro;
}

void c_undefine(struct c_definitions *unit, struct c_token name)
{
    *table_place(unit->arena, &unit->macros, name.text, name.length) = NULL;
    if (unit->library && c_is_in_header(unit))
        *table_place(unit->arena, &unit->library->macros, name.text, name.length) = NULL;
}

void c_define_built_in(struct c_definitions *unit, const char *lines)
{
    struct c_scanner scanner = c_scanner_of(unit->arena, "<built-in>", lines);
    for (const char *line = lines; *line; line = strchr(line, '\n') + 1) {
        scanner.at = (size_t)(line - lines) + strlen("#define");
        struct c_token name = c_scan(unit->options.diagnostics, &scanner);
        if (!table_find(&unit->macros, name.text, name.length))
            c_define(unit, name, scanner)->is_built_in = true;
    }
}

struct c_macro *c_find_macro(struct c_definitions *unit, struct c_token name)
{
    struct c_macro *macro = table_find(&unit->macros, name.text, name.length);
    if (macro || !unit->library || !(unit->is_in_condition || c_is_in_header(unit)))
        return macro;
    return table_find(&c_library(unit)->macros, name.text, name.length);
}

_Noreturn static void reject_macro(struct c_definitions *unit, const struct c_macro *macro,
                                   const char *fault)
{
    c_error(unit, "The macro '%.*s' %s", C_SPELLING(macro->name), fault);
}

static c_token_vector read_parameters(struct c_definitions *unit, struct c_macro *macro,
                                      struct c_scanner *scanner)
{
    static const struct c_token unnamed = {.text = "__VA_ARGS__", .length = 11, .kind = C_WORD};
    struct diagnostics *diagnostics = unit->options.diagnostics;
    c_token_vector names = {0};
    c_scan(diagnostics, scanner);
    struct c_token token = c_scan(diagnostics, scanner);
    if (c_token_is(token, ")"))
        return names;
    for (; token.kind == C_WORD || c_token_is(token, "..."); token = c_scan(diagnostics, scanner)) {
        if (names.count == C_MOST_PARAMETERS)
            reject_macro(unit, macro, "has more than 127 parameters");
        c_append(unit, &names, token.kind == C_WORD ? token : unnamed);
        if (token.kind == C_WORD)
            token = c_scan(diagnostics, scanner);
        macro->is_variadic = c_token_is(token, "...");
        if (macro->is_variadic)
            token = c_scan(diagnostics, scanner);
        if (c_token_is(token, ")"))
            return names;
        if (macro->is_variadic || !c_token_is(token, ","))
            break;
    }
    reject_macro(unit, macro, "has a malformed list of parameters");
}

static void read_macro(struct c_definitions *unit, struct c_macro *macro)
{
    struct c_scanner scanner = macro->rest;
    c_token_vector names = {0};
    if (macro->is_function)
        names = read_parameters(unit, macro, &scanner);
    macro->parameter_count = names.count;
    macro->body = c_read_line(unit, &scanner);
    for (size_t at = 0; at < macro->body.count; at++) {
        struct c_token *token = &macro->body.items[at];
        token->follows_space &= at > 0;
        for (size_t i = 0; i < names.count; i++)
            if (names.items[i].length == token->length &&
                !memcmp(names.items[i].text, token->text, token->length))
                token->parameter = i + 1;
        if (!c_token_is(*token, "##"))
            continue;
        if (at == 0 || at + 1 == macro->body.count)
            reject_macro(unit, macro, "starts or ends with ##");
        macro->pastes = true;
    }
    macro->is_read = true;
}

static void push_expansion(struct c_definitions *unit, c_token_vector tokens, struct c_macro *macro)
{
    const struct c_token *end = tokens.count ? tokens.items + tokens.count : tokens.items;
    arena_push(unit->arena, &unit->expansions, {tokens.items, end, macro});
    if (macro)
        macro->is_expanding = true;
}

void c_pop_expansion(struct c_definitions *unit)
{
    struct c_macro *macro = unit->expansions.items[--unit->expansions.count].macro;
    if (macro)
        macro->is_expanding = false;
}

/* Where the next token comes from; NULL for the file. */
static struct c_expansion *current_expansion(struct c_definitions *unit)
{
    for (; unit->expansions.count; c_pop_expansion(unit)) {
        struct c_expansion *top = &unit->expansions.items[unit->expansions.count - 1];
        if (top->next != top->end || !top->macro)
            return top;
    }
    return NULL;
}

bool c_is_expanding(struct c_definitions *unit)
{
    return current_expansion(unit);
}

void c_push_list(struct c_definitions *unit, c_token_vector tokens)
{
    push_expansion(unit, tokens, NULL);
}

void c_pop_list(struct c_definitions *unit)
{
    current_expansion(unit);
    c_pop_expansion(unit);
}

struct c_token c_next_unexpanded(struct c_definitions *unit)
{
    struct c_expansion *expansion = current_expansion(unit);
    struct c_token token = {.text = "", .kind = C_END};
    if (!expansion)
        token = c_next_in_file(unit);
    else if (expansion->next != expansion->end)
        token = *expansion->next++;
    token.follows_space |= unit->owes_space;
    unit->owes_space = false;
    if (expansion && token.kind == C_WORD) {
        const struct c_macro *macro = c_find_macro(unit, token);
        token.is_final |= macro && macro->is_expanding;
    }
    return token;
}

static bool parenthesis_follows(struct c_definitions *unit)
{
    struct c_expansion *expansion = current_expansion(unit);
    if (expansion)
        return expansion->next != expansion->end && c_token_is(*expansion->next, "(");
    struct c_scanner ahead = c_top_frame(unit)->scanner;
    return c_token_is(c_scan_lines(unit->options.diagnostics, &ahead), "(");
}

static actual_vector read_arguments(struct c_definitions *unit, const struct c_macro *macro)
{
    struct span call = unit->span;
    actual_vector arguments = {0};
    struct actual argument = {0};
    c_next_unexpanded(unit);
    for (size_t open = 1; open;) {
        struct c_token token = c_next_unexpanded(unit);
        unit->span = call;
        if (token.kind == C_END)
            reject_macro(unit, macro, "is called with no closing ')'");
        open += c_token_is(token, "(") - c_token_is(token, ")");
        bool takes_rest = macro->is_variadic && arguments.count + 1 == macro->parameter_count;
        if (open && (open > 1 || takes_rest || !c_token_is(token, ","))) {
            c_append(unit, &argument.written, token);
            continue;
        }
        spend(unit, 1);
        if (macro->parameter_count || open || arguments.count || argument.written.count)
            arena_push(unit->arena, &arguments, argument);
        argument = (struct actual){0};
    }
    if (macro->is_variadic && arguments.count + 1 == macro->parameter_count)
        arena_push(unit->arena, &arguments, argument);
    if (arguments.count != macro->parameter_count)
        c_error(unit, "The macro '%.*s' takes %u argument%s, not %zu", C_SPELLING(macro->name),
                macro->parameter_count, macro->parameter_count == 1 ? "" : "s", arguments.count);
    return arguments;
}

static struct c_token stringize(struct c_definitions *unit, c_token_vector tokens)
{
    vector_each (token, &tokens)
        spend_on(unit, *token);
    AUTO_TEXT struct text text = {0};
    text_append_char(&text, '"');
    vector_each (token, &tokens) {
        bool is_quoted = token->kind == C_STRING || token->kind == C_CHARACTER;
        if (token > tokens.items && token->follows_space)
            text_append_char(&text, ' ');
        for (const char *at = token->text; at < token->text + token->length; at++) {
            if (*at == '"' || (is_quoted && *at == '\\'))
                text_append_char(&text, '\\');
            text_append_char(&text, *at);
        }
    }
    text_append_char(&text, '"');
    return (struct c_token){.text = arena_copy(unit->arena, text.bytes, text.length),
                            .length = text.length,
                            .kind = C_STRING};
}

static void paste(struct c_definitions *unit, struct c_token *left, struct c_token right)
{
    spend_on(unit, *left);
    spend_on(unit, right);
    const char *text = arena_format(unit->arena, "%.*s%.*s", (int)left->length, left->text,
                                    (int)right.length, right.text);
    struct c_scanner scanner = c_scanner_of(unit->arena, "<pasted>", text);
    struct c_token token = c_scan(unit->options.diagnostics, &scanner);
    if (token.length != left->length + right.length)
        c_error(unit, "Pasting '%.*s' and '%.*s' does not give one token", C_SPELLING(*left),
                C_SPELLING(right));
    token.follows_space = left->follows_space;
    *left = token;
}

/* What the body's token at *at stands for. `scratch` holds a result of one token. */
static c_token_vector replacement(struct c_definitions *unit, const struct c_macro *macro,
                                  actual_vector arguments, size_t *at, struct c_token *scratch)
{
    const struct c_token *token = &macro->body.items[*at];
    bool is_last = *at + 1 == macro->body.count;
    *scratch = *token;
    if (!arguments.items)
        return (c_token_vector){scratch, 1, 1};
    if (!is_last && token[1].parameter && c_token_is(*token, "#")) {
        *scratch = stringize(unit, arguments.items[token[1].parameter - 1].written);
        ++*at;
    }
    if (!token->parameter)
        return (c_token_vector){scratch, 1, 1};
    struct actual *argument = &arguments.items[token->parameter - 1];
    if ((*at && c_token_is(token[-1], "##")) || (!is_last && c_token_is(token[1], "##")))
        return argument->written;
    if (!argument->is_expanded)
        argument->expanded = c_expand_list(unit, argument->written);
    argument->is_expanded = true;
    return argument->expanded;
}

static c_token_vector substitute(struct c_definitions *unit, const struct c_macro *macro,
                                 actual_vector arguments)
{
    c_token_vector result = {0};
    size_t operand_start = 0; /* in the result, of what a ## would paste onto */
    for (size_t at = 0; at < macro->body.count; at++) {
        bool is_pasted = c_token_is(macro->body.items[at], "##") && at + 1 < macro->body.count;
        at += is_pasted;
        struct c_token written = macro->body.items[at], scratch;
        c_token_vector tokens = replacement(unit, macro, arguments, &at, &scratch);
        if (!is_pasted)
            operand_start = result.count;
        is_pasted &= result.count > operand_start;
        /* GNU C drops the comma of ", ## __VA_ARGS__" if nothing follows it. */
        if (is_pasted && macro->is_variadic && written.parameter == macro->parameter_count &&
            c_token_is(result.items[result.count - 1], ",")) {
            result.count -= !tokens.count;
            is_pasted = false;
        }
        for (size_t i = 0; i < tokens.count; i++) {
            struct c_token token = tokens.items[i];
            token.follows_space = i ? token.follows_space : written.follows_space;
            if (is_pasted && i == 0)
                paste(unit, &result.items[result.count - 1], token);
            else
                c_append(unit, &result, token);
        }
    }
    return result;
}

static bool start_expansion(struct c_definitions *unit, struct c_token name)
{
    struct c_macro *macro = name.kind == C_WORD && !name.is_final ? c_find_macro(unit, name) : NULL;
    if (!macro || (macro->is_function && !parenthesis_follows(unit)))
        return false;
    if (!macro->is_read)
        read_macro(unit, macro);
    spend(unit, 1);
    vector_each (token, &macro->body)
        spend_on(unit, *token);
    actual_vector arguments = {0};
    if (macro->is_function)
        arguments = read_arguments(unit, macro);
    bool is_verbatim = !macro->is_function && !macro->pastes;
    push_expansion(unit, is_verbatim ? macro->body : substitute(unit, macro, arguments), macro);
    unit->owes_space = name.follows_space;
    return true;
}

struct c_token c_next_expanded(struct c_definitions *unit)
{
    for (;;) {
        struct c_token token = c_next_unexpanded(unit);
        if (c_token_is(token, "_Pragma") && parenthesis_follows(unit))
            c_run_pragma_operator(unit);
        else if (!start_expansion(unit, token))
            return token;
    }
}

c_token_vector c_expand_list(struct c_definitions *unit, c_token_vector tokens)
{
    c_token_vector result = {0};
    c_enter(unit);
    c_push_list(unit, tokens);
    /* A _Pragma is left to act where it ends up. */
    for (struct c_token token; (token = c_next_unexpanded(unit)).kind != C_END;)
        if (!start_expansion(unit, token))
            c_append(unit, &result, token);
    c_pop_list(unit);
    c_leave(unit);
    return result;
}

bool c_expand_name(struct c_definitions *unit, struct c_token name, c_token_vector *result)
{
    if (!start_expansion(unit, name))
        return false;
    while (c_is_expanding(unit)) {
        struct c_token token = c_next_unexpanded(unit);
        if (!start_expansion(unit, token))
            c_append(unit, result, token);
    }
    return true;
}
