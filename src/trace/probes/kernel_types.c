#include "trace/probes/kernel_types.h"

#include <dirent.h>

#include "base/memory.h"
#include "base/pattern.h"

struct source {
    struct btf_scope scope;
    bool was_tried, is_usable;
};

struct kernel_types {
    struct source kernel;
    struct failure kernel_failure;
    VECTOR(struct source *) modules;
    bool has_listed_modules;
};

static void close_sources(void *state)
{
    struct kernel_types *types = state;
    vector_each (module, &types->modules)
        btf_file_close(&(*module)->scope.file);
    btf_file_close(&types->kernel.scope.file);
}

static struct kernel_types *types_of(struct probes *probes)
{
    return probes_state(probes, "kernel types", sizeof(struct kernel_types), close_sources);
}

static struct btf_scope *open_source(struct source *source, struct failure *failure)
{
    struct btf_scope *scope = &source->scope;
    if (!source->was_tried) {
        AUTO_FREE char *path = memory_format(BTF_DIRECTORY "/%s", scope->name);
        const struct btf_file *base = scope->kernel ? &scope->kernel->file : NULL;
        source->is_usable = btf_file_open(&scope->file, path, base, failure);
        source->was_tried = true;
    }
    return source->is_usable ? scope : NULL;
}

struct btf_scope *kernel_scope(struct probes *probes, struct failure *failure)
{
    struct kernel_types *types = types_of(probes);
    types->kernel.scope.arena = &probes->arena;
    types->kernel.scope.name = KERNEL_MODULE;
    struct btf_scope *scope = open_source(&types->kernel, &types->kernel_failure);
    if (!scope && failure)
        failure_set(failure, "this needs the kernel's type information (CONFIG_DEBUG_INFO_BTF): %s",
                    types->kernel_failure.message);
    return scope;
}

static void list_modules(struct probes *probes, struct kernel_types *types)
{
    struct dirent **entries = NULL;
    int count = scandir(BTF_DIRECTORY, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        if (entry->d_name[0] == '.' || string_equal(entry->d_name, KERNEL_MODULE))
            continue;
        struct source *module = arena_new(&probes->arena, struct source);
        module->scope = (struct btf_scope){.arena = &probes->arena,
                                           .name = arena_string(&probes->arena, entry->d_name),
                                           .kernel = &types->kernel.scope};
        arena_push(&probes->arena, &types->modules, module);
    }
    free(entries);
    types->has_listed_modules = true;
}

struct btf_scope *kernel_scope_next(struct probes *probes, const char *pattern, size_t *cursor)
{
    struct kernel_types *types = types_of(probes);
    struct btf_scope *kernel = kernel_scope(probes, NULL);
    if (!kernel)
        return NULL;
    if (*cursor == 0) {
        ++*cursor;
        if (pattern_matches(pattern, KERNEL_MODULE))
            return kernel;
    }
    if (!types->has_listed_modules)
        list_modules(probes, types);
    while (*cursor <= types->modules.count) {
        struct source *module = types->modules.items[(*cursor)++ - 1];
        /* A module may have been unloaded since the listing. */
        struct failure ignored;
        if (pattern_matches(pattern, module->scope.name) && open_source(module, &ignored))
            return &module->scope;
    }
    return NULL;
}

const struct type *kernel_find_type(struct probes *probes, struct btf_scope *home,
                                    enum type_tag tag, const char *name)
{
    const struct type *type = home ? btf_scope_find_type(home, tag, name) : NULL;
    struct btf_scope *scope;
    for (size_t cursor = 0; !type && (scope = kernel_scope_next(probes, "*", &cursor));)
        type = btf_scope_find_type(scope, tag, name);
    return type;
}

const struct type *kernel_find_enumerator(struct probes *probes, struct btf_scope *home,
                                          const char *name, uint64_t *value)
{
    const struct type *type = home ? btf_scope_find_enumerator(home, name, value) : NULL;
    struct btf_scope *scope;
    for (size_t cursor = 0; !type && (scope = kernel_scope_next(probes, "*", &cursor));)
        type = btf_scope_find_enumerator(scope, name, value);
    return type;
}

struct kernel_entity kernel_find_function(struct probes *probes, const char *modules,
                                          const char *name)
{
    struct btf_scope *scope;
    for (size_t cursor = 0; (scope = kernel_scope_next(probes, modules, &cursor));) {
        uint32_t id = btf_file_find_function(&scope->file, name);
        if (id)
            return (struct kernel_entity){scope, id};
    }
    return (struct kernel_entity){0};
}

void kernel_offer_type_names(struct probes *probes, enum type_tag tag, struct nearest *nearest)
{
    struct btf_scope *scope;
    for (size_t cursor = 0; (scope = kernel_scope_next(probes, "*", &cursor));)
        for (uint32_t id = scope->file.first_id; id < scope->file.end_id; id++)
            if (btf_kinds_of_tag(tag) >> btf_kind(btf_file_type(&scope->file, id)) & 1)
                nearest_offer(nearest, btf_file_name(&scope->file, id));
}

const struct btf_type *kernel_prototype(struct kernel_entity function)
{
    const struct btf_file *file = &function.scope->file;
    return btf_file_type(file, btf_file_type(file, function.id)->type);
}
