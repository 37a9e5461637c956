/* kprobe and kretprobe: finding kernel functions, and their arguments. */
#include "trace/probes/kprobe.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/pattern.h"
#include "system/architecture.h"
#include "system/features.h"
#include "trace/probes/number.h"
#include "trace/probes/parameters.h"

#define FORMS "kprobe:FUNCTION, kprobe:MODULE:FUNCTION or kprobe:FUNCTION+OFFSET"

struct query {
    struct probes *probes;
    const struct family *family;
    struct search *search;
    const char *modules; /* NULL unless the probe names some */
    const char *pattern;
    uint64_t offset;
    size_t skipped; /* matches that are not safe to probe */
};

static const char *modules_or_all(const char *modules)
{
    return modules ? modules : "*";
}

/* `name` is the function as the script knows it. */
static void add_function(const struct query *query, const char *module, const char *function,
                         const char *name)
{
    struct arena *arena = &query->probes->arena;
    struct kprobe *kprobe = arena_new(arena, struct kprobe);
    *kprobe = (struct kprobe){.function = function,
                              .module = query->modules ? module : NULL,
                              .offset = query->offset,
                              .is_from_wildcard = pattern_has_wildcard(query->pattern),
                              .is_system_call = name != function};
    const char *place =
        query->offset ? arena_format(arena, "%s+%" PRIu64, name, query->offset) : name;
    struct target *target = kprobe->module ? search_add(query->probes, query->search, query->family,
                                                        kprobe, "%s:%s", module, place)
                                           : search_add(query->probes, query->search, query->family,
                                                        kprobe, "%s", place);
    target->function = function;
    if (kprobe->module && string_equal(module, KERNEL_MODULE))
        target->identity = arena_format(arena, "%s:%s", query->family->traits.name, place);
}

/* A return probe takes a lock of its own. */
static bool can_deadlock(const struct query *query, const char *name)
{
    return query->family == &kretprobe_family && !query->probes->options.unsafe &&
           (string_after(name, "_raw_spin_") || strstr(name, "queued_spin_lock_slowpath"));
}

/* `prefix` is what the kernel's names have before the part that the pattern is for. */
static void add_matches(struct query *query, const struct function_list *list, const char *prefix)
{
    vector_each (each, &list->distinct) {
        const char *function = (*each)->name, *name = string_after(function, prefix);
        if (!name || !pattern_matches(query->pattern, name))
            continue;
        const struct kernel_function *found =
            kernel_function_in(*each, modules_or_all(query->modules));
        if (!found)
            continue;
        if (kernel_functions_is_hazardous(function) || can_deadlock(query, function) ||
            kernel_functions_is_forbidden(query->probes, function))
            query->skipped++;
        else
            add_function(query, found->module, function, name);
    }
}

static bool may_mean_system_call(const struct query *query)
{
    return strncasecmp(query->pattern, "sys_", 4) == 0 && !query->offset &&
           pattern_matches(modules_or_all(query->modules), KERNEL_MODULE);
}

/* BTF is quicker to read than ftrace's list, and has most functions. */
static bool add_from_types(const struct query *query)
{
    struct btf_scope *kernel = kernel_scope(query->probes, NULL);
    if (!kernel || !pattern_matches(modules_or_all(query->modules), KERNEL_MODULE))
        return false;
    const char *function = query->pattern;
    if (!btf_file_find_function(&kernel->file, function))
        return false;
    add_function(query, KERNEL_MODULE, function, function);
    return true;
}

static bool add_system_call(const struct query *query)
{
    /* A call without arguments has no wrapper of its own, only a second name. */
    static const char *const prefixes[] = {ARCHITECTURE_SYSTEM_CALL_PREFIX, "__do_"};
    struct btf_scope *kernel =
        may_mean_system_call(query) ? kernel_scope(query->probes, NULL) : NULL;
    for (size_t i = 0; kernel && i < COUNT_OF(prefixes); i++) {
        const char *function =
            arena_format(&query->probes->arena, "%ssys_%s", prefixes[i], query->pattern + 4);
        if (btf_file_find_function(&kernel->file, function)) {
            add_function(query, KERNEL_MODULE, function, query->pattern);
            return true;
        }
    }
    return false;
}

static bool is_loaded(const char *module)
{
    AUTO_FREE char *path = memory_format("/sys/module/%s/initstate", module);
    return string_equal(module, KERNEL_MODULE) || access(path, F_OK) == 0;
}

static enum search_outcome conclude_exact(const struct query *query,
                                          const struct function_list *list)
{
    struct search *search = query->search;
    const struct kernel_function *found = kernel_function_in(
        table_get(&list->by_name, query->pattern), modules_or_all(query->modules));
    if (found) {
        add_function(query, found->module, found->name, found->name);
        return SEARCH_FOUND;
    }
    search->warning = arena_format(&query->probes->arena,
                                   "%s is not traceable (either non-existing, inlined, or marked "
                                   "as \"notrace\"); attaching to it will likely fail",
                                   query->pattern);
    if (query->probes->options.unsafe && !(query->modules && pattern_has_wildcard(query->modules)))
        add_function(query, query->modules, query->pattern, query->pattern);
    else
        search->hint = kernel_functions_suggest(query->probes, query->pattern);
    return search_conclude(query->probes, query->family, search);
}

static enum search_outcome find_functions(struct query *query)
{
    struct probes *probes = query->probes;
    struct search *search = query->search;
    bool is_exact = !pattern_has_wildcard(query->pattern);
    if (is_exact && can_deadlock(query, query->pattern))
        return search_refuse(probes, search,
                             "kretprobe:%s can deadlock the kernel, and needs --unsafe.",
                             query->pattern);
    if (is_exact && !probes->options.traceable_functions && !probes->is_listing &&
        (add_from_types(query) || add_system_call(query)))
        return SEARCH_FOUND;
    struct failure failure;
    const struct function_list *list = kernel_functions_traceable(probes, &failure);
    if (!list)
        return search_lack(probes, search, failure.message);
    if (is_exact)
        return conclude_exact(query, list);
    add_matches(query, list, "");
    if (!search->targets.count && may_mean_system_call(query))
        add_matches(query, list, ARCHITECTURE_SYSTEM_CALL_PREFIX);
    if (!search->targets.count && query->skipped)
        search->hint = "A wildcard leaves out the functions that are not safe to probe.";
    return search_conclude(probes, query->family, search);
}

static enum search_outcome find_address(const struct query *query, uint64_t address)
{
    if (!query->probes->options.unsafe)
        return search_refuse(query->probes, query->search,
                             "A probe on a bare address needs --unsafe.");
    struct kprobe *kprobe = arena_new(&query->probes->arena, struct kprobe);
    kprobe->offset = address;
    search_add(query->probes, query->search, query->family, kprobe, "%" PRIu64, address);
    return SEARCH_FOUND;
}

static enum search_outcome lack_kprobes(const struct query *query)
{
    const char *hint = kernel_functions_suggest(query->probes, query->pattern);
    query->search->hint =
        arena_format(&query->probes->arena,
                     "%s Or trace in a guest whose kernel has kprobes: sonde lab -- sonde ...",
                     hint ? hint : "A tracepoint may serve; sonde -l 'tracepoint:*' lists them.");
    return search_lack(query->probes, query->search,
                       "this kernel was built without them (CONFIG_KPROBE_EVENTS)");
}

static enum search_outcome find(struct probes *probes, const struct family *family,
                                struct search *search)
{
    if (search->parts.count != 2 && search->parts.count != 3)
        return search_refuse_form(probes, search, FORMS);
    const char *place = search->parts.items[search->parts.count - 1];
    const char *plus = strchrnul(place, '+');
    struct query query = {.probes = probes,
                          .family = family,
                          .search = search,
                          .modules = search->parts.count == 3 ? search->parts.items[1] : NULL,
                          .pattern = arena_copy(&probes->arena, place, plus - place)};
    if (*plus && !number_parse(plus + 1, &query.offset))
        return search_refuse(probes, search, "'%s' is not an offset.", plus + 1);
    if (query.offset && (family == &kretprobe_family || pattern_has_wildcard(query.pattern)))
        return search_refuse(probes, search, "Only a kprobe on one function can have an offset.");
    if (!feature_has_kprobes())
        return lack_kprobes(&query);
    uint64_t address;
    if (!query.modules && number_parse(place, &address))
        return find_address(&query, address);
    if (query.modules && !pattern_has_wildcard(query.modules) && !is_loaded(query.modules)) {
        search->message =
            arena_format(&probes->arena, "specified module %s in probe %s:%s:%s is not loaded.",
                         query.modules, family->traits.name, query.modules, place);
        return SEARCH_MISSING;
    }
    return find_functions(&query);
}

static struct signature *make_signature(struct probes *probes, bool is_return, bool is_system_call)
{
    struct signature *signature = signature_of_call(probes, is_return);
    signature->why_no_named = is_return ? "fexit has both args and retval."
                                        : "Use arg0, arg1 and so on, or fentry, which has args.";
    if (!is_system_call)
        return signature;
    signature->stacked.count = 0;
    for (size_t i = 0; i < signature->numbered.count; i++)
        signature->numbered.items[i].location =
            (struct location){.kind = LOCATION_MEMORY,
                              .base = architecture_argument_offset(0),
                              .index = NO_REGISTER,
                              .offset = architecture_system_call_argument_offset(i)};
    return signature;
}

static const struct signature *describe(struct probes *probes, const struct target *target,
                                        struct failure *failure)
{
    (void)failure;
    struct signature *(*shared)[2] =
        probes_state(probes, "kprobe signatures", sizeof(struct signature *[2][2]), NULL);
    const struct kprobe *kprobe = target->details;
    bool is_return = family_of(target) == &kretprobe_family;
    struct signature **signature = &shared[is_return][kprobe->is_system_call];
    if (!*signature)
        *signature = make_signature(probes, is_return, kprobe->is_system_call);
    return *signature;
}

static struct btf_scope *home(struct probes *probes, const struct target *target)
{
    const struct kprobe *kprobe = target->details;
    size_t cursor = 0;
    return kprobe->module ? kernel_scope_next(probes, kprobe->module, &cursor) : NULL;
}

static void list_arguments(struct probes *probes, const struct target *target, struct text *out)
{
    const struct kprobe *kprobe = target->details;
    if (!kprobe->function || kprobe->is_system_call)
        return;
    struct kernel_entity function =
        kernel_find_function(probes, modules_or_all(kprobe->module), kprobe->function);
    if (function.scope && family_of(target) == &kretprobe_family)
        parameters_list_result(probes, function.scope, kernel_prototype(function), out);
    else if (function.scope)
        parameters_list(probes, function.scope, kernel_prototype(function), 0, PARAMETERS_BY_NUMBER,
                        out);
}

const struct family kprobe_family = {
    .traits = {.name = "kprobe", .context = CONTEXT_REGISTERS, .has_cookie = true},
    .aliases = {"k"},
    .is_listed = true,
    .find = find,
    .describe = describe,
    .attach = kprobe_attach,
    .list_arguments = list_arguments,
    .home = home,
};

const struct family kretprobe_family = {
    .traits = {.name = "kretprobe", .context = CONTEXT_REGISTERS, .has_cookie = true},
    .aliases = {"kr"},
    .find = find,
    .describe = describe,
    .attach = kprobe_attach,
    .list_arguments = list_arguments,
    .home = home,
};
