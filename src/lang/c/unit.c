#include "lang/c/unit.h"

#include "lang/c/macros.h"

void c_enter(struct c_definitions *unit)
{
    if (++unit->nesting > C_MOST_NESTING)
        c_error(unit, "C definitions nest more than %d deep", C_MOST_NESTING);
}

void c_leave(struct c_definitions *unit)
{
    unit->nesting--;
}

void c_check_memory(struct c_definitions *unit)
{
    if (unit->arena->total > C_MOST_MEMORY)
        c_error(unit, "C definitions need more than %d MiB of memory", C_MOST_MEMORY >> 20);
}

void c_reset(struct c_definitions *unit)
{
    while (unit->expansions.count)
        c_pop_expansion(unit);
    unit->frames.count = unit->nesting = 0;
    unit->lookahead = (struct c_lookahead){0};
    unit->owes_space = unit->ignores_directives = unit->is_in_condition = false;
}

struct c_frame *c_top_frame(struct c_definitions *unit)
{
    return &unit->frames.items[unit->frames.count - 1];
}

bool c_is_in_header(struct c_definitions *unit)
{
    return unit->frames.count && c_top_frame(unit)->header;
}

struct c_token c_peek(struct c_definitions *unit)
{
    if (!unit->lookahead.is_full) {
        c_check_memory(unit);
        struct c_token token = c_next_expanded(unit);
        unit->lookahead.token = token;
        unit->lookahead.previous_span = unit->lookahead.span;
        unit->lookahead.span = unit->span;
        unit->lookahead.is_full = true;
    }
    return unit->lookahead.token;
}

struct c_token c_take(struct c_definitions *unit)
{
    struct c_token token = c_peek(unit);
    unit->lookahead.is_full = false;
    unit->lookahead.braces += c_token_is(token, "{") - c_token_is(token, "}");
    return token;
}

bool c_accept(struct c_definitions *unit, const char *text)
{
    if (!c_token_is(c_peek(unit), text))
        return false;
    c_take(unit);
    return true;
}

void c_unexpected(struct c_definitions *unit, const char *what)
{
    struct c_token token = c_peek(unit);
    if (token.kind == C_END)
        c_error(unit, "Expected %s, but the C text ends here", what);
    c_error(unit, "Expected %s, not '%.*s'", what, C_SPELLING(token));
}

void c_expect(struct c_definitions *unit, const char *text)
{
    if (!c_accept(unit, text))
        c_unexpected(unit, arena_format(unit->arena, "'%s'", text));
}

struct c_token c_expect_word(struct c_definitions *unit, const char *what)
{
    if (c_peek(unit).kind != C_WORD)
        c_unexpected(unit, what);
    return c_take(unit);
}

void c_skip_balanced(struct c_definitions *unit)
{
    size_t open = 0;
    do {
        if (c_peek(unit).kind == C_END)
            c_unexpected(unit, "a closing bracket");
        struct c_token token = c_take(unit);
        if (c_token_among(token, "( [ { "))
            open++;
        else if (open && c_token_among(token, ") ] } "))
            open--;
    } while (open);
}
