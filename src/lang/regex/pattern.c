#include "lang/regex/pattern.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum { MOST_STEPS = 8192, MOST_DEPTH = 100, MOST_REPEATS = 255, UNBOUNDED = MOST_REPEATS + 1 };

struct term {
    enum { TERM_STEP, TERM_SEQUENCE, TERM_CHOICE, TERM_REPEAT } kind;
    struct step step;
    unsigned least, most;
    VECTOR(const struct term *) parts;
};

struct reader {
    struct arena *arena;
    struct pattern *pattern;
    const char *at, *problem;
    unsigned depth, visits;
    jmp_buf escape;
};

static _Noreturn void refuse(struct reader *reader, const char *problem)
{
    reader->problem = problem;
    longjmp(reader->escape, 1);
}

static void add_range(struct byte_set *set, unsigned first, unsigned last)
{
    for (unsigned byte = first; byte <= last; byte++)
        set->words[byte / 64] |= UINT64_C(1) << byte % 64;
}

static void invert(struct byte_set *set)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] = ~set->words[i];
}

static void add_class(struct reader *reader, struct byte_set *set, const char *name)
{
    static const struct {
        const char *name;
        int (*test)(int);
    } classes[] = {{"alnum:]", isalnum}, {"alpha:]", isalpha}, {"blank:]", isblank},
                   {"cntrl:]", iscntrl}, {"digit:]", isdigit}, {"graph:]", isgraph},
                   {"lower:]", islower}, {"print:]", isprint}, {"punct:]", ispunct},
                   {"space:]", isspace}, {"upper:]", isupper}, {"xdigit:]", isxdigit}};
    size_t i = 0;
    while (!string_after(name, classes[i].name))
        if (++i == COUNT_OF(classes))
            refuse(reader, "names an unknown class of characters");
    for (unsigned byte = 1; byte < 128; byte++)
        if (classes[i].test((int)byte))
            add_range(set, byte, byte);
}

static unsigned read_member(struct reader *reader)
{
    if (!*reader->at)
        refuse(reader, "has a [ that is never closed");
    /* A backslash is plain here, except that a slash needs one to be written at all. */
    reader->at += string_after(reader->at, "\\/") != NULL;
    return (unsigned char)*reader->at++;
}

static void read_bracket(struct reader *reader, struct byte_set *set)
{
    bool is_negated = *reader->at == '^';
    reader->at += is_negated;
    do {
        if (string_after(reader->at, "[:")) {
            add_class(reader, set, reader->at + 2);
            reader->at = strstr(reader->at + 2, ":]") + 2;
            continue;
        }
        if (string_after(reader->at, "[.") || string_after(reader->at, "[="))
            refuse(reader, "has a collating element, which bytes do not have");
        unsigned first = read_member(reader), last = first;
        if (reader->at[0] == '-' && reader->at[1] != ']') {
            reader->at++;
            last = read_member(reader);
        }
        if (last < first)
            refuse(reader, "has a range that runs backwards");
        add_range(set, first, last);
    } while (*reader->at != ']');
    reader->at++;
    if (is_negated)
        invert(set);
}

static void read_escape(struct reader *reader, struct byte_set *set)
{
    unsigned char letter = (unsigned char)*reader->at++;
    if (!letter)
        refuse(reader, "ends with a backslash");
    if (isdigit(letter))
        refuse(reader, "has a back-reference, which cannot be matched in the kernel");
    if (!isalpha(letter) || letter == 'n' || letter == 't') {
        unsigned byte = letter == 'n' ? '\n' : letter == 't' ? '\t' : letter;
        add_range(set, byte, byte);
        return;
    }
    if (!strchr("dDsSwW", letter))
        refuse(reader, "has an escape that sonde does not know");
    add_class(reader, set,
              tolower(letter) == 'd'   ? "digit:]"
              : tolower(letter) == 's' ? "space:]"
                                       : "alnum:]");
    if (tolower(letter) == 'w')
        add_range(set, '_', '_');
    if (isupper(letter))
        invert(set);
}

static const struct term *read_choice(struct reader *reader, bool is_literal);

static const struct term *read_atom(struct reader *reader, bool is_literal)
{
    unsigned char first = (unsigned char)*reader->at++, special = is_literal ? 'a' : first;
    if (special == '(') {
        const struct term *inner = read_choice(reader, false);
        if (*reader->at++ != ')')
            refuse(reader, "has a ( that is never closed");
        return inner;
    }
    struct term *term = arena_new(reader->arena, struct term);
    term->step.kind = special == '^' ? STEP_AT_START : special == '$' ? STEP_AT_END : STEP_BYTE;
    if (term->step.kind != STEP_BYTE)
        return term;
    struct byte_set *set = arena_new(reader->arena, struct byte_set);
    if (strchr("*+?", special))
        refuse(reader, "repeats nothing; it is not a wildcard, so write .* for any text");
    if (special == '[')
        read_bracket(reader, set);
    else if (special == '\\')
        read_escape(reader, set);
    else
        add_range(set, special == '.' ? 1 : first, special == '.' ? 255 : first);
    arena_push(reader->arena, &reader->pattern->sets, term->step.bytes = set);
    return term;
}

static unsigned read_count(struct reader *reader)
{
    char *end;
    unsigned long count = strtoul(reader->at, &end, 10);
    if (!isdigit((unsigned char)*reader->at) || count > MOST_REPEATS)
        refuse(reader, "has a count in { } that is not from 0 to 255");
    reader->at = end;
    return count;
}

static void read_bounds(struct reader *reader, struct term *repeat)
{
    repeat->least = repeat->most = *reader->at == ',' ? 0 : read_count(reader);
    if (*reader->at == ',')
        repeat->most = *++reader->at == '}' ? UNBOUNDED : read_count(reader);
    if (*reader->at != '}' || repeat->most < repeat->least)
        refuse(reader, "has a malformed count in { }");
    reader->at++;
}

static const struct term *read_repeats(struct reader *reader, bool is_literal)
{
    const struct term *term = read_atom(reader, is_literal);
    for (unsigned count = 0; !is_literal && *reader->at && strchr("*+?{", *reader->at); count++) {
        char mark = *reader->at++;
        struct term *repeat = arena_new(reader->arena, struct term);
        *repeat =
            (struct term){TERM_REPEAT, .least = mark == '+', .most = mark == '?' ? 1 : UNBOUNDED};
        if (mark == '{')
            read_bounds(reader, repeat);
        if (count == 4)
            refuse(reader, "repeats a repetition too often");
        arena_push(reader->arena, &repeat->parts, term);
        term = repeat;
    }
    return term;
}

static const struct term *read_choice(struct reader *reader, bool is_literal)
{
    if (++reader->depth > MOST_DEPTH)
        refuse(reader, "is nested more than 100 levels deep");
    struct term *choice = arena_new(reader->arena, struct term);
    choice->kind = TERM_CHOICE;
    for (bool more = true; more; reader->at += more) {
        struct term *sequence = arena_new(reader->arena, struct term);
        sequence->kind = TERM_SEQUENCE;
        while (*reader->at && (is_literal || !strchr(reader->depth > 1 ? "|)" : "|", *reader->at)))
            arena_push(reader->arena, &sequence->parts, read_repeats(reader, is_literal));
        arena_push(reader->arena, &choice->parts, sequence);
        more = *reader->at == '|';
    }
    reader->depth--;
    return choice;
}

static uint32_t add_step(struct reader *reader, struct step step)
{
    arena_push(reader->arena, &reader->pattern->steps, step);
    return reader->pattern->steps.count - 1;
}

static uint32_t add_fork(struct reader *reader, uint32_t next, uint32_t other)
{
    return add_step(reader, (struct step){STEP_FORK, next, other, NULL});
}

static uint32_t build(struct reader *reader, const struct term *term, uint32_t next);

static uint32_t build_repeat(struct reader *reader, const struct term *term, uint32_t next)
{
    const struct term *body = term->parts.items[0];
    uint32_t entry = next;
    if (term->most == UNBOUNDED) {
        entry = add_fork(reader, next, next);
        uint32_t again = build(reader, body, entry);
        reader->pattern->steps.items[entry].other = again;
    }
    for (unsigned i = term->least; term->most != UNBOUNDED && i < term->most; i++)
        entry = add_fork(reader, next, build(reader, body, entry));
    for (unsigned i = 0; i < term->least; i++)
        entry = build(reader, body, entry);
    return entry;
}

/* Builds backwards: given where to go after the term, returns where the term starts. */
static uint32_t build(struct reader *reader, const struct term *term, uint32_t next)
{
    if (++reader->visits > 4 * MOST_STEPS || reader->pattern->steps.count > MOST_STEPS)
        refuse(reader, "is too long once its repetitions are written out");
    if (term->kind == TERM_STEP)
        return add_step(reader, (struct step){term->step.kind, next, 0, term->step.bytes});
    if (term->kind == TERM_REPEAT)
        return build_repeat(reader, term, next);
    uint32_t entry = next;
    for (size_t i = term->parts.count; i-- > 0;) {
        uint32_t part =
            build(reader, term->parts.items[i], term->kind == TERM_SEQUENCE ? entry : next);
        bool is_alternative = term->kind == TERM_CHOICE && i + 1 < term->parts.count;
        entry = is_alternative ? add_fork(reader, part, entry) : part;
    }
    return entry;
}

const char *pattern_parse(struct arena *arena, const char *text, bool is_literal,
                          struct pattern *pattern)
{
    struct reader *reader = arena_new(arena, struct reader);
    *reader = (struct reader){.arena = arena, .pattern = pattern, .at = text};
    if (strlen(text) > MOST_STEPS)
        return "is longer than 8192 bytes";
    if (setjmp(reader->escape))
        return reader->problem;
    uint32_t accept = add_step(reader, (struct step){STEP_ACCEPT, 0, 0, NULL});
    pattern->start = build(reader, read_choice(reader, is_literal), accept);
    return NULL;
}
