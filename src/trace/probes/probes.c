#include "trace/probes/probes.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/memory.h"
#include "system/closer.h"
#include "trace/probes/attach.h"

struct probes *probes_open(const struct probe_options *options)
{
    struct probes *probes = memory_zeroed(1, sizeof *probes);
    probes->options = *options;
    return probes;
}

static void close_programs(void *state)
{
    vector_each (program, (descriptor_vector *)state)
        close(*program);
}

static descriptor_vector *programs_of(struct probes *probes)
{
    return probes_state(probes, "programs", sizeof(descriptor_vector), close_programs);
}

struct watched_job {
    struct probes *probes;
    const struct attach_job *job;
};

/* Keeps hold of each program, to ask later how often it was skipped. */
static int load_and_keep(void *self, const struct load_request *request, struct failure *failure)
{
    const struct watched_job *watched = self;
    int program = watched->job->load(watched->job->self, request, failure);
    int copy = program < 0 ? -1 : fcntl(program, F_DUPFD_CLOEXEC, 0);
    descriptor_vector *programs = programs_of(watched->probes);
    if (copy >= 0)
        arena_push(&watched->probes->arena, programs, copy);
    return program;
}

static bool tolerate(void *self, const struct target *target, const struct failure *why)
{
    const struct watched_job *watched = self;
    return watched->job->tolerate(watched->job->self, target, why);
}

bool probes_attach(struct probes *probes, const struct attach_job *job, struct failure *failure)
{
    if (job->targets.count == 0)
        return true;
    attach_raise_descriptor_limit();
    struct attach_job watched = {job->targets, &(struct watched_job){probes, job}, load_and_keep,
                                 tolerate};
    return family_of(job->targets.items[0])->attach(probes, &watched, failure);
}

uint64_t probes_count_missed(struct probes *probes)
{
    uint64_t missed = attach_count_missed(probes);
    vector_each (program, programs_of(probes)) {
        struct bpf_prog_info info = {0};
        uint32_t size = sizeof info;
        if (bpf_obj_get_info_by_fd(*program, &info, &size) == 0)
            missed += info.recursion_misses;
    }
    return missed;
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
