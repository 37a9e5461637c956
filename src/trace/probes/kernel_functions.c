#include "trace/probes/kernel_functions.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/pattern.h"
#include "system/tracefs.h"
#include "trace/probes/kernel_files.h"
#include "trace/probes/kernel_types.h"

struct kernel_functions {
    struct function_list traceable, located;
    struct table forbidden;
    bool has_traceable, has_located, has_forbidden;
};

static struct kernel_functions *functions_of(struct probes *probes)
{
    return probes_state(probes, "kernel functions", sizeof(struct kernel_functions), NULL);
}

static bool parse_line(char *line, bool has_address, struct kernel_function *function)
{
    const char *separators = " \t\r[]";
    char *rest = line;
    if (has_address) {
        function->address = strtoull(line, &rest, 16);
        const char *section = strtok_r(rest, separators, &rest);
        if (!function->address || !section || !strchr("tTwW", *section))
            return false;
    }
    function->name = strtok_r(rest, separators, &rest);
    const char *module = strtok_r(rest, separators, &rest);
    function->module = module ? module : KERNEL_MODULE;
    /* The first is what remains of a weak function that was overridden; the second, padding. */
    return function->name && !string_after(function->name, "__ftrace_invalid_address__") &&
           !string_after(function->name, "__pfx_");
}

void function_list_parse(struct arena *arena, struct function_list *list, const char *lines,
                         bool has_addresses)
{
    for (char *rest, *line = strtok_r(arena_string(arena, lines), "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        struct kernel_function parsed = {0};
        if (!parse_line(line, has_addresses, &parsed))
            continue;
        struct kernel_function *function = arena_copy(arena, &parsed, sizeof parsed);
        void **place = table_place(arena, &list->by_name, parsed.name, strlen(parsed.name));
        struct kernel_function *first = *place;
        if (first) {
            function->namesake = first->namesake;
            first->namesake = function;
        } else {
            *place = function;
            arena_push(arena, &list->distinct, function);
        }
    }
}

const struct kernel_function *kernel_function_in(const struct kernel_function *function,
                                                 const char *modules)
{
    while (function && !pattern_matches(modules, function->module))
        function = function->namesake;
    return function;
}

static bool read_traceable(struct probes *probes, struct text *lines, struct failure *failure)
{
    const char *path = probes->options.traceable_functions;
    if (path)
        return file_read(path, lines) || fail(failure, "cannot read %s: %m", path);
    if (kernel_files_read(probes, "available_filter_functions", lines, failure))
        return true;
    if (errno == ENOENT)
        failure_set(failure, "this kernel does not list its traceable functions "
                             "(CONFIG_DYNAMIC_FTRACE), so give a list with --traceable-functions");
    return false;
}

const struct function_list *kernel_functions_traceable(struct probes *probes,
                                                       struct failure *failure)
{
    struct kernel_functions *functions = functions_of(probes);
    if (!functions->has_traceable) {
        AUTO_TEXT struct text lines = {0};
        if (!read_traceable(probes, &lines, failure))
            return NULL;
        function_list_parse(&probes->arena, &functions->traceable, text_string(&lines), false);
        functions->has_traceable = true;
    }
    return &functions->traceable;
}

const struct kernel_function *kernel_functions_locate(struct probes *probes, const char *name)
{
    struct kernel_functions *functions = functions_of(probes);
    AUTO_TEXT struct text lines = {0};
    if (!functions->has_located && file_read("/proc/kallsyms", &lines))
        function_list_parse(&probes->arena, &functions->located, text_string(&lines), true);
    functions->has_located = true;
    return table_get(&functions->located.by_name, name);
}

/* Its lines are "START-END\tNAME", with " [MODULE]" where there is one. */
static void read_forbidden(struct probes *probes, struct table *forbidden)
{
    AUTO_CLOSE int debugfs = debugfs_open();
    AUTO_TEXT struct text lines = {0};
    if (debugfs < 0 || !file_read_at(debugfs, "kprobes/blacklist", SIZE_MAX, &lines))
        return;
    for (const char *name = text_string(&lines); (name = strchr(name, '\t'));) {
        name++;
        *table_place(&probes->arena, forbidden, name, strcspn(name, " \n")) = forbidden;
    }
}

bool kernel_functions_is_forbidden(struct probes *probes, const char *name)
{
    struct kernel_functions *functions = functions_of(probes);
    if (!functions->has_forbidden)
        read_forbidden(probes, &functions->forbidden);
    functions->has_forbidden = true;
    return table_get(&functions->forbidden, name) != NULL;
}

bool kernel_functions_is_hazardous(const char *name)
{
    static const char *const prefixes[] = {
        "rcu_",           "__rcu_read_",     "ct_",
        "arch_cpu_idle",  "default_idle",    "preempt_count_",
        "migrate_enable", "migrate_disable", "bpf_dispatcher_",
        "__bpf_prog_",    "__bpf_tramp_",    "queued_spin_lock_slowpath",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (string_after(name, prefixes[i]))
            return true;
    return false;
}

/* The first of these that exists is named, so that a hint is true of the running kernel. */
static const struct {
    const char *function, *successors[2];
} replacements[] = {
    {"blk_account_io_start", {"block:block_io_start", "block:block_rq_issue"}},
    {"blk_account_io_done", {"block:block_io_done", "block:block_rq_complete"}},
    {"blk_account_io_completion", {"block:block_rq_complete"}},
    {"blk_start_request", {"block:block_rq_issue"}},
    {"generic_make_request", {"block:block_bio_queue"}},
    {"account_page_dirtied", {"writeback:writeback_dirty_folio"}},
    {"add_to_page_cache_lru", {"filemap:mm_filemap_add_to_page_cache"}},
    {"balance_dirty_pages", {"writeback:balance_dirty_pages"}},
    {"finish_task_switch", {"sched:sched_switch"}},
    {"ttwu_do_wakeup", {"sched:sched_wakeup"}},
    {"tcp_drop", {"skb:kfree_skb"}},
    {"_do_fork", {"sched:sched_process_fork"}},
    {"do_fork", {"sched:sched_process_fork"}},
};

static const char *successor_of(struct probes *probes, const char *name)
{
    struct failure ignored;
    for (size_t i = 0; i < COUNT_OF(replacements); i++) {
        if (!string_ends_with(name, replacements[i].function))
            continue;
        const string_vector *events = kernel_files_events(probes, &ignored);
        for (size_t j = 0; events && j < COUNT_OF(replacements[i].successors); j++)
            vector_each (event, events)
                if (replacements[i].successors[j] &&
                    string_equal(*event, replacements[i].successors[j]))
                    return *event;
    }
    return NULL;
}

const char *kernel_functions_suggest(struct probes *probes, const char *name)
{
    if (probes->is_listing)
        return NULL;
    struct nearest nearest = {.wanted = name};
    struct failure ignored;
    const struct function_list *traceable = kernel_functions_traceable(probes, &ignored);
    for (size_t i = 0; traceable && i < traceable->distinct.count; i++)
        if (!string_equal(traceable->distinct.items[i]->name, name))
            nearest_offer(&nearest, traceable->distinct.items[i]->name);
    const char *names = nearest_hint(&nearest, &probes->arena);
    const char *successor = successor_of(probes, name);
    if (!successor)
        return names;
    return arena_format(&probes->arena, "tracepoint:%s marks the same event.%s%s", successor,
                        names ? " " : "", names ? names : "");
}
