#include "trace/probes/entities.h"

#include "base/memory.h"
#include "base/pattern.h"

bool entities_parse(const struct search *search, struct entity_query *query)
{
    query->modules = search->parts.count == 3 ? search->parts.items[1] : "*";
    query->pattern = search->parts.items[search->parts.count - 1];
    return search->parts.count == 2 || search->parts.count == 3;
}

static uint32_t kind_of(const struct entity_query *query)
{
    return query->space == BTF_FUNCTIONS ? BTF_KIND_FUNC : BTF_KIND_TYPEDEF;
}

static uint32_t find_first(struct btf_scope *scope, const struct entity_query *query,
                           const char *whole_name)
{
    return btf_file_find(&scope->file, query->space, 1U << kind_of(query), whole_name);
}

static void add_matches(struct probes *probes, struct btf_scope *scope,
                        const struct entity_query *query, entity_match_vector *matches)
{
    for (uint32_t id = scope->file.first_id; id < scope->file.end_id; id++) {
        if (btf_kind(btf_file_type(&scope->file, id)) != kind_of(query))
            continue;
        const char *whole_name = btf_file_name(&scope->file, id);
        const char *name = string_after(whole_name, query->prefix);
        /* Static functions may share a name, and the kernel then takes the first. */
        if (name && pattern_matches(query->pattern, name) &&
            find_first(scope, query, whole_name) == id)
            arena_push(&probes->arena, matches, (struct entity_match){{scope, id}, name});
    }
}

entity_match_vector entities_find(struct probes *probes, const struct entity_query *query)
{
    entity_match_vector matches = {0};
    AUTO_FREE char *whole_name = memory_format("%s%s", query->prefix, query->pattern);
    struct btf_scope *scope;
    for (size_t cursor = 0; (scope = kernel_scope_next(probes, query->modules, &cursor));) {
        if (pattern_has_wildcard(query->pattern)) {
            add_matches(probes, scope, query, &matches);
            continue;
        }
        uint32_t id = find_first(scope, query, whole_name);
        if (id) {
            arena_push(&probes->arena, &matches,
                       (struct entity_match){{scope, id}, query->pattern});
            break;
        }
    }
    return matches;
}

const char *entities_suggest(struct probes *probes, const struct entity_query *query)
{
    if (probes->is_listing)
        return NULL;
    struct nearest nearest = {.wanted = query->pattern};
    entity_match_vector all = entities_find(
        probes, &(struct entity_query){query->space, query->prefix, query->modules, "*"});
    vector_each (match, &all)
        nearest_offer(&nearest, match->name);
    return nearest_hint(&nearest, &probes->arena);
}

struct btf_scope *entities_home(struct probes *probes, const struct target *target)
{
    (void)probes;
    const struct entity_match *match = target->details;
    return match->entity.scope;
}
