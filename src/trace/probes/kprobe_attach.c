/* Attaches kprobes: a wildcard's all through one link where the kernel can, else one by one. */
#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>

#include "base/memory.h"
#include "system/features.h"
#include "trace/probes/attach.h"
#include "trace/probes/kernel_types.h"
#include "trace/probes/kprobe.h"

#define MID_INSTRUCTION                                                                            \
    "Possible attachment attempt in the middle of an instruction, try a different offset."

static bool is_return(const struct target *target)
{
    return family_of(target) == &kretprobe_family;
}

/* Static functions may share a name, and a probe on the name is on all of them. */
#define each_namesake(function, first, kprobe)                                                     \
    for (const struct kernel_function *(function) = namesake_from(first, kprobe); (function);      \
         (function) = namesake_from((function)->namesake, kprobe))

static const struct kernel_function *namesake_from(const struct kernel_function *function,
                                                   const struct kprobe *kprobe)
{
    return kprobe->module ? kernel_function_in(function, kprobe->module) : function;
}

static size_t count_namesakes(const struct kernel_function *first, const struct kprobe *kprobe)
{
    size_t count = 0;
    each_namesake (function, first, kprobe)
        count++;
    return count;
}

/* Some of them may be untraceable, so one is enough. */
static bool attach_namesakes(struct probes *probes, const struct target *target, int program,
                             struct event_request *request)
{
    const struct kprobe *kprobe = target->details;
    bool has_any = false;
    request->attributes.kprobe_func = 0;
    each_namesake (function, kernel_functions_locate(probes, kprobe->function), kprobe) {
        request->attributes.kprobe_addr = function->address;
        if (attach_perf_event(probes, target, program, request))
            has_any = true;
        else if (errno != EINVAL)
            return false;
    }
    errno = EINVAL;
    return has_any;
}

static const char *explain(struct probes *probes, const struct kprobe *kprobe, int error)
{

    if (error == EADDRNOTAVAIL)
        return "Several functions have this name, so an offset needs an address from "
               "/proc/kallsyms: kprobe:ADDRESS";
    if (error != EINVAL && error != ENOENT)
        return NULL;
    if (!kprobe->function || kprobe->offset)
        return "The kernel allows no probe at this address.";
    const char *hint = kernel_functions_suggest(probes, kprobe->function);
    return arena_format(&probes->arena, "%s is %s.%s%s", kprobe->function,
                        error == ENOENT ? "not in this kernel" : "marked as not to be traced",
                        hint ? " " : "", hint ? hint : "");
}

static bool attach_one(struct probes *probes, const struct attach_job *job,
                       const struct target *target, int program, struct failure *failure)
{
    const struct kprobe *kprobe = target->details;
    struct event_request request = {.pid = -1, .cpu = sched_getcpu()};
    if (!attach_prepare_probe(probes, "kprobe", is_return(target), &request.attributes, failure))
        return false;
    const char *symbol = kprobe->function;
    if (kprobe->module && !string_equal(kprobe->module, KERNEL_MODULE))
        symbol = arena_format(&probes->arena, "%s:%s", kprobe->module, symbol);
    request.attributes.kprobe_func = (uintptr_t)symbol;
    request.attributes.probe_offset = kprobe->offset;
    if (attach_perf_event(probes, target, program, &request) ||
        (errno == EADDRNOTAVAIL && !kprobe->offset &&
         attach_namesakes(probes, target, program, &request)))
        return true;
    if (errno == EILSEQ) {
        failure_set(failure, MID_INSTRUCTION);
        return attach_tolerate(job, target, failure) ||
               fail(failure, MID_INSTRUCTION "\nThe probe is %s.", target->name);
    }
    const char *explanation = explain(probes, kprobe, errno);
    if (!explanation)
        return attach_tolerate_errno(job, target, failure);
    failure_set(failure, "%s", explanation);
    return attach_tolerate(job, target, failure);
}

static bool attach_singly(struct probes *probes, const struct attach_job *job,
                          const target_vector *targets, struct failure *failure)
{
    if (!targets->count)
        return true;
    AUTO_CLOSE int program = attach_load(job, BPF_PROG_TYPE_KPROBE, 0, failure);
    if (program < 0)
        return false;
    vector_each (target, targets)
        if (!attach_one(probes, job, *target, program, failure))
            return false;
    return true;
}

struct batch {
    VECTOR(unsigned long) addresses;
    VECTOR(__u64) cookies;
};

/* One address that ftrace cannot hook would fail the whole link. */
static bool add_to_batch(struct probes *probes, const struct target *target, struct batch *batch)
{
    const struct kprobe *kprobe = target->details;
    struct failure ignored;
    if (!kprobe->is_from_wildcard)
        return false;
    const struct function_list *traceable = kernel_functions_traceable(probes, &ignored);
    const struct kernel_function *located = kernel_functions_locate(probes, kprobe->function);
    if (count_namesakes(located, kprobe) !=
        count_namesakes(table_get(&traceable->by_name, kprobe->function), kprobe))
        return false;
    each_namesake (function, located, kprobe) {
        arena_push(&probes->arena, &batch->addresses, function->address);
        arena_push(&probes->arena, &batch->cookies, target->cookie);
    }
    return true;
}

static bool attach_batch(struct probes *probes, const struct attach_job *job,
                         const struct batch *batch)
{
    struct failure ignored;
    AUTO_CLOSE int program =
        attach_load(job, BPF_PROG_TYPE_KPROBE, BPF_TRACE_KPROBE_MULTI, &ignored);
    LIBBPF_OPTS(bpf_link_create_opts, options,
                .kprobe_multi = {
                    .flags = is_return(job->targets.items[0]) ? BPF_F_KPROBE_MULTI_RETURN : 0,
                    .cnt = batch->addresses.count,
                    .addrs = batch->addresses.items,
                    .cookies = batch->cookies.items,
                });
    int link = program < 0 ? -1 : bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options);
    if (link >= 0)
        attach_keep(probes, link, CLOSES_SLOWLY);
    return link >= 0;
}

bool kprobe_attach(struct probes *probes, const struct attach_job *job, struct failure *failure)
{
    if (job->targets.count == 1 || probes_is_disabled(probes, "kprobe_multi") ||
        !feature_has_kprobe_multi())
        return attach_singly(probes, job, &job->targets, failure);
    struct batch batch = {0};
    target_vector others = {0};
    vector_each (target, &job->targets)
        if (!add_to_batch(probes, *target, &batch))
            arena_push(&probes->arena, &others, *target);
    /* If the link fails, going one by one finds the target that is to blame. */
    bool is_batched = batch.addresses.count && attach_batch(probes, job, &batch);
    return attach_singly(probes, job, is_batched ? &others : &job->targets, failure);
}
