#include "lang/c/definitions.h"

#include <ctype.h>

#include "base/memory.h"
#include "lang/c/built_in.h"
#include "lang/c/constants.h"
#include "lang/c/declarations.h"
#include "lang/c/directives.h"
#include "lang/c/library.h"
#include "lang/c/macros.h"

struct c_definitions *c_definitions_new(const struct c_options *options)
{
    struct c_definitions *definitions =
        arena_new(options->diagnostics->arena, struct c_definitions);
    definitions->options = *options;
    definitions->arena = options->diagnostics->arena;
    return definitions;
}

static void start_reading(struct c_definitions *unit, struct span span, size_t offset)
{
    c_reset(unit);
    unit->span = span;
    c_predefine(unit);
    arena_push(unit->arena, &unit->frames,
               {.scanner = {.source = span.source, .at = offset}, .is_outermost = true});
}

/* The parser may have looked at a token of the script's own, which must be given back. */
static size_t end_of_definition(struct c_definitions *unit)
{
    const struct c_lookahead *ahead = &unit->lookahead;
    bool splits_macro = ahead->is_full ? ahead->span.source == ahead->previous_span.source &&
                                             ahead->span.start == ahead->previous_span.start
                                       : c_is_expanding(unit);
    if (splits_macro || c_is_in_header(unit))
        c_error(unit, "A definition cannot end in the middle of a macro or a header");
    return ahead->is_full ? ahead->span.start : c_top_frame(unit)->scanner.at;
}

size_t c_read_item(struct c_definitions *definitions, const struct source *source, size_t offset)
{
    start_reading(definitions, (struct span){source, offset, offset, NULL}, offset);
    if (source->text[offset] != '#') {
        c_parse_definition(definitions);
        return end_of_definition(definitions);
    }
    c_top_frame(definitions)->scanner = (struct c_scanner){source, offset + 1, offset};
    c_run_directive(definitions);
    c_parse_open_header(definitions);
    return c_top_frame(definitions)->scanner.at;
}

void c_include(struct c_definitions *definitions, const char *path, struct span span)
{
    start_reading(definitions, span, span.end);
    struct c_request request = {
        .name = arena_string(definitions->arena, path), .span = span, .is_quoted = true};
    c_open_header(definitions, request);
    c_parse_open_header(definitions);
}

void c_finish(struct c_definitions *definitions)
{
    c_check_conditionals(definitions, 0);
}

static bool follows_macro_keyword(struct span name)
{
    const char *text = name.source->text;
    size_t end = name.start, length = strlen("macro");
    while (end && isspace((unsigned char)text[end - 1]))
        end--;
    return end >= length && !memcmp(text + end - length, "macro", length) &&
           (end == length ||
            !(isalnum((unsigned char)text[end - length - 1]) || text[end - length - 1] == '_'));
}

/* The language has no character constants. */
static void spell_characters_as_numbers(struct c_definitions *unit, c_token_vector tokens)
{
    vector_each (token, &tokens) {
        int value;
        if (token->kind != C_CHARACTER || !c_character_value(*token, &value))
            continue;
        token->text = arena_format(unit->arena, value < 0 ? "(%d)" : "%d", value);
        token->length = strlen(token->text);
        token->kind = C_NUMBER;
    }
}

const char *c_expand_macro(struct c_definitions *definitions, struct span name, size_t *end)
{
    struct c_token token = {
        .text = name.source->text + name.start, .length = name.end - name.start, .kind = C_WORD};
    const struct c_macro *macro = table_find(&definitions->macros, token.text, token.length);
    if (!macro)
        return NULL;
    /* A script that declares its own `macro MAJOR(...)` is not to be rewritten by ours. */
    if (macro->is_built_in && follows_macro_keyword(name)) {
        c_undefine(definitions, token);
        return NULL;
    }
    start_reading(definitions, name, name.end);
    definitions->ignores_directives = true;
    c_token_vector tokens = {0};
    if (!c_expand_name(definitions, token, &tokens))
        return NULL;
    *end = c_top_frame(definitions)->scanner.at;
    spell_characters_as_numbers(definitions, tokens);
    return c_spell(definitions, tokens);
}

static const struct type *find_linked(struct c_definitions *definitions, struct c_definitions *unit,
                                      enum type_tag tag, const char *name)
{
    struct c_type found;
    if (!c_find_defined(unit, tag, name, &found))
        return NULL;
    c_reset(definitions);
    c_link(definitions, found.tag);
    return found.type;
}

const struct type *c_find_user_type(struct c_definitions *definitions, enum type_tag tag,
                                    const char *name)
{
    const struct type *type = find_linked(definitions, definitions, tag, name);
    if (type || (tag == TAG_NONE && c_basic_type(name)))
        return type;
    return find_linked(definitions, c_library(definitions), tag, name);
}

const struct type *c_find_type(struct c_definitions *definitions, enum type_tag tag,
                               const char *name)
{
    const struct environment *environment = definitions->options.environment;
    const struct type *type = find_linked(definitions, definitions, tag, name);
    if (type || !definitions->library || (tag == TAG_NONE && c_basic_type(name)) ||
        environment->find_type(environment->self, NULL, tag, name))
        return type;
    return c_find_user_type(definitions, tag, name);
}

const struct type *c_find_enumerator(struct c_definitions *definitions, const char *name,
                                     uint64_t *value)
{
    const struct c_enumerator *enumerator = table_get(&definitions->enumerators, name);
    if (!enumerator)
        return NULL;
    *value = enumerator->value.bits;
    return &enumerator->tag->type;
}

/* Flags whose values change between kernels, but whose bit numbers are in an enum. */
static bool find_flag(struct c_definitions *unit, const char *name, uint64_t *value)
{
    static const struct {
        char family[8], before[4], after[8];
    } families[] = {{"REQ_", "__", ""}, {"RQF_", "__", ""}, {"__GFP_", "_", "_BIT"}};
    const struct environment *environment = unit->options.environment;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        if (!string_after(name, families[i].family))
            continue;
        const char *bit_name =
            arena_format(unit->arena, "%s%s%s", families[i].before, name, families[i].after);
        uint64_t bit;
        if (!environment->find_enumerator(environment->self, NULL, bit_name, &bit) || bit > 63)
            return false;
        *value = UINT64_C(1) << bit;
        return true;
    }
    return false;
}

const struct type *c_find_constant(struct c_definitions *definitions, const char *name,
                                   uint64_t *value)
{
    const struct type *type = c_table_constant(name, value);
    if (type)
        return type;
    if (find_flag(definitions, name, value))
        return type_integer(*value > UINT32_MAX ? 8 : 4, false);
    struct c_value found;
    if (!definitions->library || !c_library_constant(c_library(definitions), name, &found))
        return NULL;
    *value = found.bits;
    return found.type;
}
