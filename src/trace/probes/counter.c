/* software and hardware: every Nth of the events that perf counts. */
#include <errno.h>
#include <inttypes.h>

#include "base/memory.h"
#include "trace/probes/attach.h"
#include "trace/probes/number.h"

#define SOFTWARE(config, period, ...)                                                              \
    {                                                                                              \
        {__VA_ARGS__}, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config, period                          \
    }
#define HARDWARE(config, period, ...)                                                              \
    {                                                                                              \
        {__VA_ARGS__}, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config, period                          \
    }

static const struct counter {
    const char *names[2];
    uint32_t type, config, default_period;
} counters[] = {
    SOFTWARE(CPU_CLOCK, 1000000, "cpu-clock", "cpu"),
    SOFTWARE(TASK_CLOCK, 1000000, "task-clock"),
    SOFTWARE(PAGE_FAULTS, 100, "page-faults", "faults"),
    SOFTWARE(CONTEXT_SWITCHES, 1000, "context-switches", "cs"),
    SOFTWARE(CPU_MIGRATIONS, 1, "cpu-migrations"),
    SOFTWARE(PAGE_FAULTS_MIN, 100, "minor-faults"),
    SOFTWARE(PAGE_FAULTS_MAJ, 1, "major-faults"),
    SOFTWARE(ALIGNMENT_FAULTS, 1, "alignment-faults"),
    SOFTWARE(EMULATION_FAULTS, 1, "emulation-faults"),
    SOFTWARE(DUMMY, 1, "dummy"),
    SOFTWARE(BPF_OUTPUT, 1, "bpf-output"),
    HARDWARE(CPU_CYCLES, 1000000, "cpu-cycles", "cycles"),
    HARDWARE(INSTRUCTIONS, 1000000, "instructions"),
    HARDWARE(CACHE_REFERENCES, 1000000, "cache-references"),
    HARDWARE(CACHE_MISSES, 1000000, "cache-misses"),
    HARDWARE(BRANCH_INSTRUCTIONS, 100000, "branch-instructions", "branches"),
    HARDWARE(BRANCH_MISSES, 100000, "branch-misses"),
    HARDWARE(BUS_CYCLES, 100000, "bus-cycles"),
    HARDWARE(STALLED_CYCLES_FRONTEND, 1000000, "frontend-stalls"),
    HARDWARE(STALLED_CYCLES_BACKEND, 1000000, "backend-stalls"),
    HARDWARE(REF_CPU_CYCLES, 1000000, "ref-cycles"),
};

/* The counters have two places each for a name. NULL if this one is empty or another family's. */
static const char *name_at(const struct family *family, size_t place)
{
    const struct counter *counter = &counters[place / 2];
    bool is_ours = (counter->type == PERF_TYPE_HARDWARE) == (family == &hardware_family);
    return is_ours ? counter->names[place % 2] : NULL;
}

static const struct counter *counter_named(const struct family *family, struct nearest *nearest)
{
    for (size_t place = 0; place < COUNT_OF(counters) * 2; place++) {
        const char *name = name_at(family, place);
        if (name && string_equal(name, nearest->wanted))
            return &counters[place / 2];
        if (name)
            nearest_offer(nearest, name);
    }
    return NULL;
}

static enum search_outcome find(struct probes *probes, const struct family *family,
                                struct search *search)
{
    const char *const *parts = search->parts.items;
    const char *kind = family->traits.name;
    if (search->parts.count != 2 && search->parts.count != 3)
        return search_refuse_form(
            probes, search, arena_format(&probes->arena, "%s:EVENT or %s:EVENT:COUNT", kind, kind));
    struct nearest nearest = {.wanted = parts[1]};
    const struct counter *counter = counter_named(family, &nearest);
    if (!counter) {
        search->hint = nearest_hint(&nearest, &probes->arena);
        return search_refuse(probes, search, "%s is not a %s probe", parts[1], kind);
    }
    uint64_t period = counter->default_period;
    bool has_period = search->parts.count == 3 && *parts[2];
    if (has_period && (!number_parse(parts[2], &period) || period == 0 || period > INT64_MAX))
        return search_refuse(probes, search, "%s count should be a positive integer", kind);
    struct perf_event_attr attributes = {
        .type = counter->type, .config = counter->config, .sample_period = period};
    void *details = arena_copy(&probes->arena, &attributes, sizeof attributes);
    struct target *target =
        has_period ? search_add(probes, search, family, details, "%s:%" PRIu64, parts[1], period)
                   : search_add(probes, search, family, details, "%s", parts[1]);
    target->identity =
        arena_format(&probes->arena, "%s:%s:%" PRIu64, kind, counter->names[0], period);
    return SEARCH_FOUND;
}

static enum search_outcome list(struct probes *probes, const struct family *family,
                                struct search *search)
{
    for (size_t place = 0; place < COUNT_OF(counters) * 2; place++)
        if (name_at(family, place))
            search_offer_choice(probes, search, family, name_at(family, place));
    return search_conclude(probes, family, search);
}

static bool tolerate(const struct attach_job *job, const struct target *target,
                     struct failure *failure)
{
    if (errno != ENOENT && errno != EOPNOTSUPP)
        return attach_tolerate_errno(job, target, failure);
    failure_set(failure, "This CPU cannot sample that event, as is common in a virtual machine. "
                         "profile:hz:99 samples by time instead");
    return attach_tolerate(job, target, failure);
}

static bool attach(struct probes *probes, const struct attach_job *job, struct failure *failure)
{
    AUTO_CLOSE int program = attach_load(job, BPF_PROG_TYPE_PERF_EVENT, 0, failure);
    if (program < 0)
        return false;
    vector_each (target, &job->targets)
        if (!attach_on_cpus(probes, *target, program, (*target)->details, true) &&
            !tolerate(job, *target, failure))
            return false;
    return true;
}

const struct family software_family = {
    .traits = {.name = "software", .context = CONTEXT_SAMPLE, .has_cookie = true},
    .aliases = {"s"},
    .is_listed = true,
    .find = find,
    .attach = attach,
    .list = list,
    .listed_name = target_name_as_choice,
};

const struct family hardware_family = {
    .traits = {.name = "hardware", .context = CONTEXT_SAMPLE, .has_cookie = true},
    .aliases = {"h"},
    .is_listed = true,
    .find = find,
    .attach = attach,
    .list = list,
    .listed_name = target_name_as_choice,
};
