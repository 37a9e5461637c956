#include "trace/probes/probes.h"

#include "base/memory.h"
#include "trace/probes/attach.h"

struct probes *probes_open(const struct probe_options *options)
{
    struct probes *probes = memory_zeroed(1, sizeof *probes);
    probes->options = *options;
    return probes;
}

static enum search_outcome find_targets(void *self, struct search *search)
{
    struct probes *probes = self;
    const char *name = search->parts.items[0];
    const struct family *family = family_named(name);
    if (family)
        return family->find(probes, family, search);
    struct nearest nearest = {.wanted = name};
    for (const struct family *const *each = families; *each; each++)
        nearest_offer(&nearest, (*each)->traits.name);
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

static const struct type *find_type(void *self, const struct target *target, enum type_tag tag,
                                    const char *name)
{
    const struct family *family = target ? family_of(target) : NULL;
    return family && family->find_type ? family->find_type(self, target, tag, name) : NULL;
}

static const struct type *find_enumerator(void *self, const struct target *target, const char *name,
                                          uint64_t *value)
{
    const struct family *family = target ? family_of(target) : NULL;
    return family && family->find_enumerator ? family->find_enumerator(self, target, name, value)
                                             : NULL;
}

static bool find_user_symbol(void *self, const struct target *target, const char *name,
                             struct user_symbol *symbol, struct failure *failure)
{
    const struct family *family = target ? family_of(target) : NULL;
    if (!family || !family->find_user_symbol)
        return fail(failure, "only uprobe, uretprobe and usdt probes have user symbols");
    return family->find_user_symbol(self, target, name, symbol, failure);
}

struct environment probes_environment(struct probes *probes)
{
    return (struct environment){
        .self = probes,
        .find_targets = find_targets,
        .describe = describe,
        .find_type = find_type,
        .find_enumerator = find_enumerator,
        .find_user_symbol = find_user_symbol,
    };
}

bool probes_attach(struct probes *probes, const struct attach_job *job, struct failure *failure)
{
    if (job->targets.count == 0)
        return true;
    attach_raise_descriptor_limit();
    return family_of(job->targets.items[0])->attach(probes, job, failure);
}

bool probes_start(struct probes *probes, struct text *out, struct failure *failure)
{
    if (!attach_start_events(probes, failure))
        return false;
    for (const struct family *const *family = families; *family; family++)
        if ((*family)->start && !(*family)->start(probes, out, failure))
            return false;
    return true;
}

void probes_close(struct probes *probes)
{
    if (!probes)
        return;
    for (size_t i = probes->cleanups.count; i-- > 0;)
        probes->cleanups.items[i].release(probes->cleanups.items[i].state);
    arena_free(&probes->arena);
    free(probes);
}
