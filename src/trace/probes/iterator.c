/* iter: runs once for each of the kernel's tasks, files or other objects, now or on every read. */
#include <bpf/bpf.h>
#include <errno.h>

#include "base/file.h"
#include "base/memory.h"
#include "trace/probes/attach.h"
#include "trace/probes/declarations.h"
#include "trace/probes/entities.h"

#define PIN_DIRECTORY "/sys/fs/bpf"

static const struct family pinned_family;

struct iterator {
    struct entity_match function;
    uint32_t context; /* the ID of its struct */
    const char *pin;  /* NULL for none */
    int link;
};

static target_vector *attached_iterators(struct probes *probes)
{
    return probes_state(probes, "iterators", sizeof(target_vector), NULL);
}

/* These go through one map or cgroup, which a probe has no way to name. */
static bool needs_object(const char *name)
{
    static const char *const names[] = {"bpf_map_elem", "bpf_sk_storage_map", "sockmap", "cgroup"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (string_equal(names[i], name))
            return true;
    return false;
}

static void add_iterator(struct probes *probes, const struct family *family, struct search *search,
                         const struct entity_match *function)
{
    AUTO_FREE char *name = memory_format("bpf_iter__%s", function->name);
    uint32_t context =
        btf_file_find(&function->entity.scope->file, BTF_TAGS, btf_kinds_of_tag(TAG_STRUCT), name);
    if (!context || needs_object(function->name))
        return;
    struct iterator *iterator = arena_new(&probes->arena, struct iterator);
    *iterator = (struct iterator){.function = *function, .context = context};
    if (search->parts.count == 3) {
        const char *pin = search->parts.items[2];
        iterator->pin = *pin == '/' ? pin : arena_format(&probes->arena, PIN_DIRECTORY "/%s", pin);
    }
    search_add(probes, search, iterator->pin ? &pinned_family : family, iterator, "%s",
               function->name);
}

static enum search_outcome find(struct probes *probes, const struct family *family,
                                struct search *search)
{
    struct failure failure;
    if (search->parts.count != 2 && search->parts.count != 3)
        return search_refuse_form(probes, search, "iter:KIND or iter:KIND:PIN");
    if (!kernel_scope(probes, &failure))
        return search_lack(probes, search, failure.message);
    struct entity_query query = {BTF_FUNCTIONS, "bpf_iter_", KERNEL_MODULE, search->parts.items[1]};
    entity_match_vector matches = entities_find(probes, &query);
    vector_each (match, &matches)
        add_iterator(probes, family, search, match);
    if (!search->targets.count)
        search->hint = "sonde -l 'iter:*' lists this kernel's iterators.";
    return search_conclude(probes, family, search);
}

static const struct signature *describe(struct probes *probes, const struct target *target,
                                        struct failure *failure)
{
    (void)failure;
    const struct iterator *iterator = target->details;
    struct signature *signature = arena_new(&probes->arena, struct signature);
    signature->context = btf_scope_convert(iterator->function.entity.scope, iterator->context);
    signature->why_no_named = "An iterator's values are the fields of ctx.";
    return signature;
}

static void list_arguments(struct probes *probes, const struct target *target, struct text *out)
{
    const struct iterator *iterator = target->details;
    struct btf_scope *scope = iterator->function.entity.scope;
    const struct btf_type *context = btf_file_type(&scope->file, iterator->context);
    /* The first member is the iteration's own state. A pointer is wrapped in a union. */
    for (uint32_t i = 1; i < btf_vlen(context); i++) {
        const struct btf_member *member = &btf_members(context)[i];
        if (!member->name_off)
            member = btf_members(btf_file_resolve(&scope->file, member->type));
        declarations_write_argument(probes, (struct kernel_entity){scope, member->type},
                                    btf_file_string(&scope->file, member->name_off), out);
    }
}

static bool attach(struct probes *probes, const struct attach_job *job, struct failure *failure)
{
    target_vector *attached = attached_iterators(probes);
    vector_each (target, &job->targets) {
        struct iterator *iterator = (*target)->details;
        struct load_request request = {.type = BPF_PROG_TYPE_TRACING,
                                       .attach_type = BPF_TRACE_ITER,
                                       .attach_btf_id = iterator->function.entity.id};
        if (!attach_tracing(probes, job, *target, &request, &iterator->link, failure))
            return false;
        if (iterator->link >= 0)
            arena_push(&probes->arena, attached, *target);
    }
    return true;
}

static bool pin(const struct iterator *iterator, struct text *out, struct failure *failure)
{
    if (bpf_obj_pin(iterator->link, iterator->pin) != 0)
        return fail(failure, "cannot pin the iterator to %s: %m%s", iterator->pin,
                    errno == EEXIST ? ""
                                    : ". A pin's directory must be on a BPF filesystem: "
                                      "mount -t bpf bpf " PIN_DIRECTORY);
    text_printf(out, "Program pinned to %s\n", iterator->pin);
    return true;
}

static bool run(const struct target *target, struct text *out, struct failure *failure)
{
    const struct iterator *iterator = target->details;
    AUTO_CLOSE int descriptor = bpf_iter_create(iterator->link);
    /* The kernel takes a break after a million objects that gave no output. */
    while (descriptor < 0 || !file_read_descriptor(descriptor, SIZE_MAX, out))
        if (descriptor < 0 || errno != EAGAIN)
            return fail(failure, "cannot run %s: %m", target->name);
    return true;
}

static bool start(struct probes *probes, struct text *out, struct failure *failure)
{
    vector_each (target, attached_iterators(probes)) {
        const struct iterator *iterator = (*target)->details;
        if (!(iterator->pin ? pin(iterator, out, failure) : run(*target, out, failure)))
            return false;
    }
    return true;
}

const struct family iterator_family = {
    .traits = {.name = "iter", .phase = PHASE_ITERATOR, .context = CONTEXT_DATA},
    .aliases = {"it"},
    .is_listed = true,
    .find = find,
    .describe = describe,
    .attach = attach,
    .start = start,
    .list_arguments = list_arguments,
};

static const struct family pinned_family = {
    .traits = {.name = "iter", .phase = PHASE_ITERATOR, .context = CONTEXT_DATA, .is_pinned = true},
    .describe = describe,
    .attach = attach,
    .list_arguments = list_arguments,
};
