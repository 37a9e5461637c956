/* fentry and fexit: kernel functions and BPF programs, through trampolines and with types. */
#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "base/pattern.h"
#include "system/architecture.h"
#include "system/features.h"
#include "system/running_programs.h"
#include "trace/probes/attach.h"
#include "trace/probes/entities.h"
#include "trace/probes/kernel_functions.h"
#include "trace/probes/parameters.h"

struct hook {
    struct entity_match function; /* without a scope in a BPF program */
    uint32_t program;
};

static const char *why_parameter_is_unfit(const struct btf_scope *scope, uint32_t id)
{
    if (!id)
        return "takes a variable number of arguments";
    if (parameters_words(scope, id) > 2 || btf_is_union(btf_file_resolve(&scope->file, id)))
        return "takes a union or a large struct by value";
    return NULL;
}

/* What keeps the kernel from building a trampoline for the function, or NULL. */
static const char *why_unfit(struct kernel_entity function)
{
    const struct btf_type *prototype = kernel_prototype(function);
    uint32_t words = 0;
    for (uint32_t i = 0; i < btf_vlen(prototype); i++) {
        const char *why = why_parameter_is_unfit(function.scope, btf_params(prototype)[i].type);
        if (why)
            return why;
        words += parameters_words(function.scope, btf_params(prototype)[i].type);
    }
    /* Since 6.6, a trampoline also copies arguments from the stack. */
    if (words > ARCHITECTURE_ARGUMENT_REGISTERS &&
        (words > 12 || !feature_is_release_at_least(6, 6)))
        return "has too many arguments";
    if (btf_is_composite(btf_file_resolve(&function.scope->file, prototype->type)))
        return "returns a struct";
    return NULL;
}

/*
 * The kernel finds a function by its name, so among namesakes it might hook one that the types do
 * not describe.
 */
static bool suits_wildcard(const struct function_list *traceable, const struct entity_match *match)
{
    const char *module = match->entity.scope->name;
    const struct kernel_function *function =
        kernel_function_in(table_get(&traceable->by_name, match->name), module);
    return function && !kernel_function_in(function->namesake, module) &&
           !kernel_functions_is_hazardous(match->name) && !why_unfit(match->entity);
}

static void add_hook(struct probes *probes, const struct family *family, struct search *search,
                     const char *place, struct hook hook)
{
    void *details = arena_copy(&probes->arena, &hook, sizeof hook);
    search_add(probes, search, family, details, "%s:%s", place, hook.function.name)->function =
        hook.function.name;
}

static enum search_outcome find_programs(struct probes *probes, const struct family *family,
                                         struct search *search)
{
    const char *ids = search->parts.count == 4 ? search->parts.items[2] : "*";
    const char *names = search->parts.items[search->parts.count - 1];
    program_function_vector functions = running_programs_list(&probes->arena);
    vector_each (function, &functions) {
        const char *place = arena_format(&probes->arena, "bpf:%u", function->program);
        if (pattern_matches(ids, strchr(place, ':') + 1) && pattern_matches(names, function->name))
            add_hook(probes, family, search, place,
                     (struct hook){{{NULL, function->type}, function->name}, function->program});
    }
    if (!search->targets.count)
        search->hint = "sonde -l 'fentry:bpf:*' lists the programs that can be probed.";
    return search_conclude(probes, family, search);
}

static enum search_outcome find_functions(struct probes *probes, const struct family *family,
                                          struct search *search, const struct entity_query *query)
{
    struct failure failure;
    entity_match_vector matches = entities_find(probes, query);
    bool is_wildcard = pattern_has_wildcard(query->pattern);
    const struct function_list *traceable = NULL;
    if ((is_wildcard || !matches.count) &&
        !(traceable = kernel_functions_traceable(probes, &failure)))
        return search_lack(probes, search, failure.message);
    vector_each (match, &matches) {
        const char *why = is_wildcard ? NULL : why_unfit(match->entity);
        if (why)
            search->hint = arena_format(&probes->arena, "%s %s, which only a kprobe can handle.",
                                        match->name, why);
        else if (!is_wildcard || suits_wildcard(traceable, match))
            add_hook(probes, family, search, match->entity.scope->name,
                     (struct hook){.function = *match});
    }
    if (!matches.count && table_get(&traceable->by_name, query->pattern))
        search->hint = "The kernel has no types for this function there, but a kprobe needs none.";
    else if (!matches.count)
        search->hint = kernel_functions_suggest(probes, query->pattern);
    return search_conclude(probes, family, search);
}

static enum search_outcome find(struct probes *probes, const struct family *family,
                                struct search *search)
{
    size_t count = search->parts.count;
    if ((count == 3 || count == 4) && string_equal(search->parts.items[1], "bpf"))
        return find_programs(probes, family, search);
    struct entity_query query = {.space = BTF_FUNCTIONS, .prefix = ""};
    struct failure failure;
    if (!entities_parse(search, &query))
        return search_refuse_form(probes, search,
                                  "fentry:FUNCTION, fentry:MODULE:FUNCTION or fentry:bpf:PROGRAM");
    if (!feature_has_function_tracing())
        return search_lack(probes, search,
                           "this kernel was built without them (CONFIG_FUNCTION_TRACER)");
    if (!kernel_scope(probes, &failure))
        return search_lack(probes, search, failure.message);
    return find_functions(probes, family, search, &query);
}

/* The verifier refuses to load most pointers that are not to structs, but they can be copied. */
static void avoid_direct_load(struct argument *argument, const struct btf_scope *scope, uint32_t id)
{
    const struct btf_type *type = btf_file_resolve(&scope->file, id);
    if (btf_is_ptr(type) && !btf_is_composite(btf_file_resolve(&scope->file, type->type)))
        argument->location = (struct location){.kind = LOCATION_MEMORY,
                                               .base = CONTEXT_ADDRESS,
                                               .index = NO_REGISTER,
                                               .offset = argument->location.offset};
}

static const struct signature *describe(struct probes *probes, const struct target *target,
                                        struct failure *failure)
{
    (void)failure;
    const struct hook *hook = target->details;
    struct btf_scope *scope = hook->function.entity.scope;
    struct signature *signature = arena_new(&probes->arena, struct signature);
    if (!scope) {
        signature->why_no_named = "A probe on a BPF program has no arguments.";
        return signature;
    }
    const struct btf_type *prototype = kernel_prototype(hook->function.entity);
    uint32_t words = parameters_describe(probes, scope, prototype, 0, signature);
    if (family_of(target) == &fexit_family && prototype->type)
        signature->result =
            (struct argument){.name = "retval",
                              .type = btf_scope_convert(scope, prototype->type),
                              .location = {.kind = LOCATION_WORD, .offset = words * WORD_SIZE}};
    for (uint32_t i = 0; i < btf_vlen(prototype); i++) {
        avoid_direct_load(&signature->numbered.items[i], scope, btf_params(prototype)[i].type);
        avoid_direct_load(&signature->named.items[i], scope, btf_params(prototype)[i].type);
    }
    avoid_direct_load(&signature->result, scope, prototype->type);
    return signature;
}

static void list_arguments(struct probes *probes, const struct target *target, struct text *out)
{
    const struct hook *hook = target->details;
    struct kernel_entity function = hook->function.entity;
    if (!function.scope)
        return;
    parameters_list(probes, function.scope, kernel_prototype(function), 0, PARAMETERS_BY_NAME, out);
    if (family_of(target) == &fexit_family)
        parameters_list_result(probes, function.scope, kernel_prototype(function), out);
}

/* The kernel checks a program against its one function, so each target loads its own. */
static bool attach_one(struct probes *probes, const struct attach_job *job,
                       const struct target *target, struct failure *failure)
{
    const struct hook *hook = target->details;
    const struct btf_scope *scope = hook->function.entity.scope;
    AUTO_CLOSE int owner = -1;
    struct load_request request = {
        .type = BPF_PROG_TYPE_TRACING,
        .attach_type = family_of(target) == &fexit_family ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
        .attach_btf_id = hook->function.entity.id};
    if (!scope)
        request.attach_program_descriptor = owner = bpf_prog_get_fd_by_id(hook->program);
    else if (scope->kernel)
        request.attach_btf_descriptor = owner = btf_module_descriptor(scope->name);
    if (owner < 0 && (!scope || scope->kernel))
        return attach_tolerate_errno(job, target, failure);
    int link;
    return attach_tracing(probes, job, target, &request, &link, failure);
}

static bool attach(struct probes *probes, const struct attach_job *job, struct failure *failure)
{
    vector_each (target, &job->targets)
        if (!attach_one(probes, job, *target, failure))
            return false;
    return true;
}

const struct family fentry_family = {
    .traits = {.name = "fentry", .context = CONTEXT_DATA, .has_cookie = true},
    .aliases = {"f", "kfunc"},
    .is_listed = true,
    .find = find,
    .describe = describe,
    .attach = attach,
    .list_arguments = list_arguments,
    .home = entities_home,
};

const struct family fexit_family = {
    .traits = {.name = "fexit", .context = CONTEXT_DATA, .has_cookie = true},
    .aliases = {"fr", "kretfunc"},
    .find = find,
    .describe = describe,
    .attach = attach,
    .list_arguments = list_arguments,
    .home = entities_home,
};
