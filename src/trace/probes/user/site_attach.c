/* Attaches to sites: by one link a file where the kernel can, else by one perf event a site. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "system/features.h"
#include "trace/probes/attach.h"
#include "trace/probes/user/site.h"

enum {
    LINK_RETURN_FLAG = 1,
    SEMAPHORE_SHIFT = 32, /* in the perf event's config */
    KERNEL_ENOTSUPP = 524,
};

struct attacher {
    struct probes *probes;
    const struct attach_job *job;
    struct failure *failure;
    int program;
    pid_t pid; /* 0 for every process */
};

static const struct site *site_of(const struct target *target)
{
    return target->details;
}

static uint64_t file_offset(const struct site *site, uint64_t address)
{
    if (!site->file->binary)
        return address;
    const struct segment *segment = address ? binary_segment_at(site->file->binary, address) : NULL;
    return segment ? site->file->start + segment->offset + (address - segment->address) : 0;
}

/* The file that was read, whatever has become of its path. */
static char *path_of(const struct site *site)
{
    return memory_format("/proc/self/fd/%d", site->file->descriptor);
}

static bool tolerate(const struct attacher *attacher, const struct target *target)
{
    if (errno == ESRCH)
        return fail(attacher->failure, "cannot attach %s: process %d has ended", target->name,
                    attacher->pid);
    if (errno != KERNEL_ENOTSUPP && errno != EOPNOTSUPP && errno != ENOEXEC)
        return attach_tolerate_errno(attacher->job, target, attacher->failure);
    failure_set(attacher->failure, "the kernel cannot probe the instruction that is there");
    return attach_tolerate(attacher->job, target, attacher->failure);
}

static bool attach_event(const struct attacher *attacher, const struct target *target)
{
    const struct site *site = site_of(target);
    AUTO_FREE char *path = path_of(site);
    struct event_request request = {.pid = attacher->pid ? attacher->pid : -1,
                                    .cpu = attacher->pid ? -1 : 0,
                                    .start = EVENT_NEVER};
    if (!attach_prepare_probe(attacher->probes, "uprobe", site->is_return, &request.attributes,
                              attacher->failure))
        return false;
    request.attributes.config |= file_offset(site, site->semaphore) << SEMAPHORE_SHIFT;
    request.attributes.uprobe_path = (uintptr_t)path;
    request.attributes.probe_offset = file_offset(site, site->address);
    return attach_perf_event(attacher->probes, target, attacher->program, &request) ||
           tolerate(attacher, target);
}

static int create_link(const struct attacher *attacher, struct target **targets, size_t count)
{
    AUTO_FREE uint64_t *offsets = memory_zeroed(3 * count, sizeof *offsets);
    uint64_t *semaphores = offsets + count, *cookies = semaphores + count;
    for (size_t i = 0; i < count; i++) {
        const struct site *site = site_of(targets[i]);
        offsets[i] = file_offset(site, site->address);
        semaphores[i] = file_offset(site, site->semaphore);
        cookies[i] = targets[i]->cookie;
    }
    AUTO_FREE char *path = path_of(site_of(targets[0]));
    /* The part of union bpf_attr for this kind of link, which Linux 6.1's headers lack. */
    struct {
        uint32_t program, target, attach_type, link_flags;
        uint64_t path, offsets, semaphores, cookies;
        uint32_t count, flags, pid, padding;
    } request = {.program = attacher->program,
                 .attach_type = ATTACH_UPROBE_MULTI,
                 .path = (uintptr_t)path,
                 .offsets = (uintptr_t)offsets,
                 .semaphores = (uintptr_t)semaphores,
                 .cookies = (uintptr_t)cookies,
                 .count = count,
                 .flags = site_of(targets[0])->is_return ? LINK_RETURN_FLAG : 0,
                 .pid = attacher->pid};
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
}

/* One bad site fails the whole link, so halving finds which it is. */
static bool attach_link(const struct attacher *attacher, struct target **targets, size_t count)
{
    int link = create_link(attacher, targets, count);
    if (link >= 0) {
        attach_keep(attacher->probes, link, CLOSES_SLOWLY);
        return true;
    }
    if (count == 1)
        return tolerate(attacher, targets[0]);
    return attach_link(attacher, targets, count / 2) &&
           attach_link(attacher, targets + count / 2, count - count / 2);
}

static int compare_files(const void *left, const void *right)
{
    const struct site *a = site_of(*(struct target *const *)left);
    const struct site *b = site_of(*(struct target *const *)right);
    return a->file->descriptor - b->file->descriptor;
}

static bool attach_links(const struct attacher *attacher)
{
    const target_vector *all = &attacher->job->targets;
    target_vector targets = *all;
    targets.items =
        arena_copy(&attacher->probes->arena, all->items, all->count * sizeof *all->items);
    vector_sort(&targets, compare_files);
    for (size_t start = 0, end = 1; start < targets.count; end++) {
        if (end < targets.count && !compare_files(&targets.items[start], &targets.items[end]))
            continue;
        if (!attach_link(attacher, targets.items + start, end - start))
            return false;
        start = end;
    }
    return true;
}

static bool can_use_links(struct probes *probes, pid_t pid)
{
    struct {
        bool is_known, is_there;
    } *feature = probes_state(probes, "uprobe_multi", sizeof *feature, NULL);
    if (!feature->is_known)
        feature->is_there =
            !probes_is_disabled(probes, "uprobe_multi") && feature_has_uprobe_multi();
    feature->is_known = true;
    /* Before 6.10, a link with a PID sees that process's first thread alone. */
    return feature->is_there && (!pid || feature_is_release_at_least(6, 10));
}

bool site_attach(struct probes *probes, const struct attach_job *job, struct failure *failure)
{
    vector_each (target, &job->targets)
        if (site_of(*target)->refusal)
            return fail(failure, "%s", site_of(*target)->refusal);
    pid_t pid = probes->options.pid;
    if (!pid && site_of(job->targets.items[0])->is_for_child)
        pid = probes->options.child_pid;
    bool uses_links = can_use_links(probes, pid);
    AUTO_CLOSE int program =
        attach_load(job, BPF_PROG_TYPE_KPROBE, uses_links ? ATTACH_UPROBE_MULTI : 0, failure);
    if (program < 0)
        return false;
    struct attacher attacher = {probes, job, failure, program, pid};
    if (uses_links)
        return attach_links(&attacher);
    vector_each (target, &job->targets)
        if (!attach_event(&attacher, *target))
            return false;
    return true;
}
