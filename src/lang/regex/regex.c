/* The subset construction: each state of the table is a set of the pattern's steps. */
#include "lang/regex/regex.h"

#include <string.h>

#include "base/table.h"
#include "lang/limits.h"
#include "lang/regex/pattern.h"

enum { REJECTED, ACCEPTED, MOST_WORK = 20 * 1000 * 1000 };

struct state {
    uint32_t number;
    bool is_at_start;
    size_t count;
    uint32_t steps[]; /* sorted */
};

struct builder {
    struct arena arena;
    struct pattern pattern;
    uint8_t classes[256], examples[256]; /* class 0 is the terminator alone */
    unsigned class_count;
    struct table known;
    VECTOR(const struct state *) states;
    VECTOR(uint32_t) rows;
    /* The set that is being gathered. */
    VECTOR(uint32_t) reached, pending;
    uint32_t *marks, mark;
    size_t work;
};

/* Bytes that no set tells apart share a column. */
static void find_classes(struct builder *builder)
{
    memset(builder->classes + 1, 1, 255);
    builder->class_count = 2;
    vector_each (set, &builder->pattern.sets) {
        uint8_t renamed[256][2] = {{0}};
        builder->class_count = 1;
        for (unsigned byte = 1; byte < 256; byte++) {
            uint8_t *name = &renamed[builder->classes[byte]][byte_set_has(*set, byte)];
            if (!*name)
                *name = builder->class_count++;
            builder->classes[byte] = *name;
        }
    }
    for (unsigned byte = 1; byte < 256; byte++)
        builder->examples[builder->classes[byte]] = byte;
}

/* Follows the pending steps as far as they go without reading. Returns whether one accepts. */
static bool close_over(struct builder *builder, bool is_at_start, bool is_at_end)
{
    bool accepts = false;
    builder->mark++;
    builder->reached.count = 0;
    for (; builder->pending.count; builder->work++) {
        uint32_t at = builder->pending.items[--builder->pending.count];
        const struct step *step = &builder->pattern.steps.items[at];
        if (builder->marks[at] == builder->mark)
            continue;
        builder->marks[at] = builder->mark;
        accepts |= step->kind == STEP_ACCEPT;
        if (step->kind == STEP_FORK)
            arena_push(&builder->arena, &builder->pending, step->other);
        if (step->kind == STEP_FORK || (step->kind == STEP_AT_START && is_at_start) ||
            (step->kind == STEP_AT_END && is_at_end))
            arena_push(&builder->arena, &builder->pending, step->next);
        else if (step->kind != STEP_AT_START)
            arena_push(&builder->arena, &builder->reached, at);
    }
    return accepts;
}

static int compare_steps(const void *left, const void *right)
{
    return (int)*(const uint32_t *)left - (int)*(const uint32_t *)right;
}

/* A match may start anywhere, so every state also holds the pattern's beginning. */
static uint32_t settle(struct builder *builder, bool is_at_start)
{
    arena_push(&builder->arena, &builder->pending, builder->pattern.start);
    if (close_over(builder, is_at_start, false))
        return ACCEPTED;
    if (builder->reached.count == 0)
        return REJECTED;
    vector_sort(&builder->reached, compare_steps);
    size_t size = builder->reached.count * sizeof(uint32_t);
    void *unlisted = NULL, **place = &unlisted;
    if (!is_at_start)
        place = table_place(&builder->arena, &builder->known, builder->reached.items, size);
    if (!*place) {
        struct state *state = *place = arena_allocate(&builder->arena, sizeof *state + size);
        *state = (struct state){ACCEPTED + 1 + builder->states.count, is_at_start,
                                builder->reached.count};
        memcpy(state->steps, builder->reached.items, size);
        arena_push(&builder->arena, &builder->states, state);
    }
    return ((const struct state *)*place)->number;
}

static uint32_t follow(struct builder *builder, const struct state *state, unsigned class)
{
    builder->work += state->count;
    for (size_t i = 0; i < state->count; i++) {
        const struct step *step = &builder->pattern.steps.items[state->steps[i]];
        if (class == 0
                ? step->kind == STEP_AT_END
                : step->kind == STEP_BYTE && byte_set_has(step->bytes, builder->examples[class]))
            arena_push(&builder->arena, &builder->pending, step->next);
    }
    if (class == 0)
        return close_over(builder, state->is_at_start, true) ? ACCEPTED : REJECTED;
    return settle(builder, false);
}

static struct automaton *tabulate(struct arena *arena, const struct builder *builder,
                                  uint32_t start)
{
    struct automaton *automaton = arena_new(arena, struct automaton);
    uint32_t width = builder->class_count, row_size = width * sizeof(uint32_t);
    size_t cells = (ACCEPTED + 1) * width + builder->rows.count;
    for (automaton->transitions_size = 8; automaton->transitions_size < cells * sizeof(uint32_t);)
        automaton->transitions_size *= 2;
    /* One cell more, as the verifier allows for a read at the last byte. */
    automaton->transitions = arena_allocate(arena, automaton->transitions_size + sizeof(uint32_t));
    for (size_t cell = width; cell < cells; cell++)
        automaton->transitions[cell] =
            row_size *
            (cell < 2 * (size_t)width ? ACCEPTED : builder->rows.items[cell - 2 * (size_t)width]);
    for (unsigned byte = 0; byte < 256; byte++)
        automaton->classes[byte] = builder->classes[byte] * sizeof(uint32_t);
    automaton->start = start * row_size;
    automaton->accepted = ACCEPTED * row_size;
    return automaton;
}

static struct automaton *determine(struct arena *arena, struct builder *builder)
{
    find_classes(builder);
    builder->marks = arena_array(&builder->arena, uint32_t, builder->pattern.steps.count);
    uint32_t start = settle(builder, true);
    for (size_t i = 0; i < builder->states.count; i++) {
        if (builder->states.count > LIMIT_REGEX_STATES || builder->work > MOST_WORK)
            return NULL;
        for (unsigned class = 0; class < builder->class_count; class ++)
            arena_push(&builder->arena, &builder->rows,
                       follow(builder, builder->states.items[i], class));
    }
    return tabulate(arena, builder, start);
}

struct automaton *regex_compile(struct arena *arena, const char *pattern, bool is_literal,
                                const char **problem)
{
    struct builder builder = {0};
    struct automaton *automaton = NULL;
    *problem = pattern_parse(&builder.arena, pattern, is_literal, &builder.pattern);
    if (!*problem && !(automaton = determine(arena, &builder)))
        *problem =
            "is too complex: its automaton would have more than 4096 states, or too large ones";
    arena_free(&builder.arena);
    return automaton;
}

bool regex_matches(const struct automaton *automaton, const char *text)
{
    uint32_t state = automaton->start;
    for (; state > automaton->accepted; text++)
        state = automaton->transitions[(state + automaton->classes[(unsigned char)*text]) /
                                       sizeof(uint32_t)];
    return state == automaton->accepted;
}
