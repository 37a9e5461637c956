/* rawtracepoint: the same places as tracepoint, with the arguments before they become a record. */
#include <bpf/bpf.h>

#include "base/memory.h"
#include "base/pattern.h"
#include "trace/probes/attach.h"
#include "trace/probes/entities.h"
#include "trace/probes/parameters.h"

/* The kernel passes each tracepoint's functions their own data first. */
enum { PRIVATE_PARAMETERS = 1 };

static enum search_outcome find(struct probes *probes, const struct family *family,
                                struct search *search)
{
    struct entity_query query = {.space = BTF_TYPEDEFS, .prefix = "btf_trace_"};
    struct failure failure;
    if (!entities_parse(search, &query))
        return search_refuse_form(probes, search,
                                  "rawtracepoint:NAME or rawtracepoint:MODULE:NAME");
    if (!kernel_scope(probes, &failure))
        return search_lack(probes, search, failure.message);
    entity_match_vector matches = entities_find(probes, &query);
    vector_each (match, &matches)
        search_add(probes, search, family, match, "%s:%s", match->entity.scope->name, match->name);
    if (search_conclude(probes, family, search) == SEARCH_FOUND)
        return SEARCH_FOUND;
    search->hint = entities_suggest(probes, &query);
    /* Without a module, the probe is a wildcard over all of them, and is reported as one. */
    if (search->parts.count == 2 && !pattern_has_wildcard(query.pattern)) {
        search->hint =
            arena_format(&probes->arena, "%s %s", search->message,
                         search->hint ? search->hint : "sonde -l 'rawtracepoint:*' lists them.");
        search->message = "Probe has no valid attach points.";
    }
    return SEARCH_MISSING;
}

/* The typedef has the types alone; one of these functions has the names too. */
static const struct btf_type *prototype_of(const struct entity_match *match)
{
    static const char *const prefixes[] = {"__probestub_", "__traceiter_", "__bpf_trace_"};
    struct btf_scope *scope = match->entity.scope;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        AUTO_FREE char *name = memory_format("%s%s", prefixes[i], match->name);
        uint32_t id = btf_file_find_function(&scope->file, name);
        if (id)
            return kernel_prototype((struct kernel_entity){scope, id});
    }
    return btf_file_resolve(&scope->file, btf_file_resolve(&scope->file, match->entity.id)->type);
}

static const struct signature *describe(struct probes *probes, const struct target *target,
                                        struct failure *failure)
{
    (void)failure;
    const struct entity_match *match = target->details;
    struct signature *signature = arena_new(&probes->arena, struct signature);
    parameters_describe(probes, match->entity.scope, prototype_of(match), PRIVATE_PARAMETERS,
                        signature);
    return signature;
}

static void list_arguments(struct probes *probes, const struct target *target, struct text *out)
{
    const struct entity_match *match = target->details;
    parameters_list(probes, match->entity.scope, prototype_of(match), PRIVATE_PARAMETERS,
                    PARAMETERS_BY_NAME, out);
}

static bool open_link(struct probes *probes, const struct attach_job *job,
                      const struct target *target, const char *name, int program,
                      struct failure *failure)
{
    int link = bpf_raw_tracepoint_open(name, program);
    if (link < 0)
        return attach_tolerate_errno(job, target, failure);
    attach_keep(probes, link, CLOSES_AT_ONCE);
    return true;
}

/* Only where it must be: the kernel then verifies the program for each target, against its BTF. */
static bool attach_typed(struct probes *probes, const struct attach_job *job,
                         const struct target *target, struct failure *failure)
{
    const struct kernel_entity *entity = &((const struct entity_match *)target->details)->entity;
    AUTO_CLOSE int owner = entity->scope->kernel ? btf_module_descriptor(entity->scope->name) : -1;
    struct load_request request = {BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, entity->id,
                                   .attach_btf_descriptor = owner < 0 ? 0 : owner};
    AUTO_CLOSE int program = job->load(job->self, &request, failure);
    return program >= 0 && open_link(probes, job, target, NULL, program, failure);
}

static bool attach(struct probes *probes, const struct attach_job *job, struct failure *failure)
{
    if (job->needs_typed_arguments) {
        vector_each (target, &job->targets)
            if (!attach_typed(probes, job, *target, failure))
                return false;
        return true;
    }
    AUTO_CLOSE int program = attach_load(job, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, failure);
    if (program < 0)
        return false;
    vector_each (target, &job->targets) {
        const struct entity_match *match = (*target)->details;
        if (!open_link(probes, job, *target, match->name, program, failure))
            return false;
    }
    return true;
}

const struct family raw_tracepoint_family = {
    .traits = {.name = "rawtracepoint", .context = CONTEXT_DATA},
    .aliases = {"rt"},
    .is_listed = true,
    .find = find,
    .describe = describe,
    .attach = attach,
    .list_arguments = list_arguments,
    .home = entities_home,
};
