/* -l: the probes and types that match patterns. */
#include <string.h>

#include "base/escape.h"
#include "base/pattern.h"
#include "trace/probes/declarations.h"

/* Splits at each separator outside quotes. The quotes stay if there is more splitting to do. */
static string_vector split(struct arena *arena, const char *string, char separator,
                           bool keep_quotes)
{
    string_vector parts = {0};
    char *part = arena_string(arena, string), *end = part;
    bool is_quoted = false;
    for (const char *at = string; *at; at++) {
        is_quoted ^= *at == '"';
        if (*at == separator && !is_quoted) {
            *end++ = '\0';
            arena_push(arena, &parts, part);
            part = end;
        } else if ((*at != '"' || keep_quotes) && (*at != ' ' || end > part)) {
            *end++ = *at;
        }
    }
    *end = '\0';
    arena_push(arena, &parts, part);
    return parts;
}

void probes_list_target(struct probes *probes, const struct target *target, bool verbose,
                        struct text *out)
{
    const struct family *family = family_of(target);
    const char *name = family->listed_name ? family->listed_name(probes, target) : target->name;
    escape_terminal(out, name, strlen(name));
    text_append_char(out, '\n');
    if (verbose && family->list_arguments)
        family->list_arguments(probes, target, out);
}

static int compare_targets(const void *left, const void *right)
{
    return strcmp((*(struct target *const *)left)->name, (*(struct target *const *)right)->name);
}

static bool list_family(struct probes *probes, const struct family *family, string_vector parts,
                        bool verbose, struct text *out, struct failure *failure)
{
    struct search search = {.parts = parts};
    parts.items[0] = family_name(family);
    if ((family->list ? family->list : family->find)(probes, family, &search) == SEARCH_INVALID)
        return fail(failure, "%s%s%s", search.message, search.hint ? "\n" : "",
                    search.hint ? search.hint : "");
    vector_sort(&search.targets, compare_targets);
    vector_each (target, &search.targets)
        if (target == search.targets.items || compare_targets(target - 1, target))
            probes_list_target(probes, *target, verbose, out);
    return true;
}

static bool list_probes(struct probes *probes, const char *pattern, bool verbose, struct text *out,
                        struct failure *failure)
{
    if (!strchr(pattern, ':'))
        pattern = arena_format(&probes->arena, "*:%s", *pattern ? pattern : "*");
    string_vector parts = split(&probes->arena, pattern, ':', false);
    const char *wanted = parts.items[0];
    const struct family *named = family_named(wanted);
    if (named)
        return list_family(probes, named, parts, verbose, out, failure);
    if (!pattern_has_wildcard(wanted))
        return fail(failure, "there is no probe type '%s'. To search them all: sonde -l '*%s*'",
                    wanted, parts.items[parts.count - 1]);
    /* A family that this kernel lacks, or whose probes have another form, has no matches. */
    for (const struct family *const *family = families; *family; family++)
        if (string_equal(wanted, "*") ? (*family)->is_listed
                                      : pattern_matches(wanted, family_name(*family)))
            list_family(probes, *family, parts, verbose, out, failure);
    return true;
}

static bool list_pattern(struct probes *probes, const char *pattern, bool verbose, struct text *out,
                         struct failure *failure)
{
    for (enum type_tag tag = TAG_STRUCT; tag <= TAG_ENUM; tag++) {
        const char *rest = string_after(pattern, declarations_keyword(tag));
        if (rest && *rest == ' ')
            return declarations_list(probes, tag, rest + strspn(rest, " "), verbose, out, failure);
    }
    return list_probes(probes, pattern, verbose, out, failure);
}

bool probes_list(struct probes *probes, const char *patterns, bool verbose, struct text *out,
                 struct failure *failure)
{
    probes->is_listing = true;
    string_vector list = split(&probes->arena, patterns ? patterns : "", ',', true);
    vector_each (pattern, &list)
        if (!list_pattern(probes, *pattern, verbose, out, failure))
            return false;
    return true;
}
