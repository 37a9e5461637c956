/* Answers the compiler's questions from the families and the running kernel. */
#include "system/kernel_symbols.h"
#include "trace/probes/kernel_types.h"

static enum search_outcome find_targets(void *self, struct search *search)
{
    struct probes *probes = self;
    const char *name = search->parts.items[0];
    const struct family *family = family_named(name);
    if (family)
        return family->find(probes, family, search);
    struct nearest nearest = {.wanted = name};
    for (const struct family *const *each = families; *each; each++)
        nearest_offer(&nearest, family_name(*each));
    search->hint = nearest_hint(&nearest, &probes->arena);
    return search_refuse(probes, search, "Invalid probe type: %s", name);
}

static const struct signature *describe(void *self, const struct target *target,
                                        struct failure *failure)
{
    static const struct signature empty;
    const struct family *family = family_of(target);
    return family->describe ? family->describe(self, target, failure) : &empty;
}

static struct btf_scope *home_of(struct probes *probes, const struct target *target)
{
    return target && family_of(target)->home ? family_of(target)->home(probes, target) : NULL;
}

static const struct type *find_type(void *self, const struct target *target, enum type_tag tag,
                                    const char *name)
{
    const struct type *type = NULL;
    if (target && family_of(target)->find_type)
        type = family_of(target)->find_type(self, target, tag, name);
    return type ? type : kernel_find_type(self, home_of(self, target), tag, name);
}

static const struct type *find_enumerator(void *self, const struct target *target, const char *name,
                                          uint64_t *value)
{
    const struct type *type = NULL;
    if (target && family_of(target)->find_enumerator)
        type = family_of(target)->find_enumerator(self, target, name, value);
    return type ? type : kernel_find_enumerator(self, home_of(self, target), name, value);
}

static void offer_type_names(void *self, enum type_tag tag, struct nearest *nearest)
{
    kernel_offer_type_names(self, tag, nearest);
}

static bool has_kernel_function(void *self, const char *name)
{
    return kernel_find_function(self, "*", name).id != 0;
}

static void close_symbols(void *state)
{
    kernel_symbols_close(*(struct kernel_symbols **)state);
}

static bool find_kernel_symbol(void *self, const char *name, uint64_t *address,
                               struct failure *failure)
{
    struct kernel_symbols **symbols =
        probes_state(self, "kernel symbols", sizeof *symbols, close_symbols);
    if (!*symbols)
        *symbols = kernel_symbols_open();
    return kernel_symbols_find(*symbols, name, address, failure);
}

static bool find_user_symbol(void *self, const struct target *target, const char *name,
                             struct user_symbol *symbol, struct failure *failure)
{
    if (!target || !family_of(target)->find_user_symbol)
        return fail(failure, "only uprobe, uretprobe and usdt probes have user symbols");
    return family_of(target)->find_user_symbol(self, target, name, symbol, failure);
}

struct environment probes_environment(struct probes *probes)
{
    return (struct environment){
        .self = probes,
        .find_targets = find_targets,
        .describe = describe,
        .find_type = find_type,
        .find_enumerator = find_enumerator,
        .offer_type_names = offer_type_names,
        .has_kernel_function = has_kernel_function,
        .find_kernel_symbol = find_kernel_symbol,
        .find_user_symbol = find_user_symbol,
    };
}
