#include "trace/probes/probes.h"

#include "base/memory.h"
#include "trace/probes/attach.h"

struct probes *probes_open(const struct probe_options *options)
{
    struct probes *probes = memory_zeroed(1, sizeof *probes);
    probes->options = *options;
    return probes;
}

struct watched_job {
    struct probes *probes;
    const struct attach_job *job;
};

static int load_and_watch(void *self, const struct load_request *request, struct failure *failure)
{
    const struct watched_job *watched = self;
    int program = watched->job->load(watched->job->self, request, failure);
    if (program >= 0)
        attach_watch_program(watched->probes, program);
    return program;
}

static bool tolerate(void *self, const struct target *target, struct failure *why)
{
    const struct watched_job *watched = self;
    return watched->job->tolerate(watched->job->self, target, why);
}

bool probes_attach(struct probes *probes, const struct attach_job *job, struct failure *failure)
{
    if (job->targets.count == 0)
        return true;
    attach_raise_descriptor_limit();
    struct attach_job watched = *job;
    watched.self = &(struct watched_job){probes, job};
    watched.load = load_and_watch;
    watched.tolerate = tolerate;
    return family_of(job->targets.items[0])->attach(probes, &watched, failure);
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
