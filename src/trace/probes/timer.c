/* interval, which fires on one CPU, and profile, which fires on all. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/memory.h"
#include "trace/probes/attach.h"
#include "trace/probes/number.h"
#include "trace/probes/ticker.h"

/* The kernel stretches a shorter period to this. */
#define SHORTEST_PERIOD_NS (10 * NS_PER_US)

/* More often than this, waking a thread costs too much. */
#define SHORTEST_TICKER_PERIOD_NS (10 * NS_PER_MS)

static const struct unit {
    const char *name;
    uint64_t nanoseconds;
    bool is_listed;
} units[] = {
    {"ns", 1, false},
    {"us", NS_PER_US, true},
    {"ms", NS_PER_MS, true},
    {"s", NS_PER_SECOND, true},
    {"m", 60 * NS_PER_SECOND, false},
    {"h", 3600 * NS_PER_SECOND, false},
    {"d", 86400 * NS_PER_SECOND, false},
    {"hz", 0, true},
};

static const struct unit *unit_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (string_equal(units[i].name, name))
            return &units[i];
    return NULL;
}

static enum search_outcome add_timer(struct probes *probes, const struct family *family,
                                     struct search *search, const struct unit *unit, uint64_t count)
{
    uint64_t *period = arena_new(&probes->arena, uint64_t);
    if (!unit->nanoseconds)
        *period = NS_PER_SECOND / count;
    else if (__builtin_mul_overflow(count, unit->nanoseconds, period) || *period > INT64_MAX)
        return search_refuse(probes, search, "This period is too long for the kernel's timers.");
    if (*period < NS_PER_US)
        return search_refuse(probes, search,
                             "Invalid rate of %s probe. Minimum is 1000 or 1us. Found: %" PRIu64
                             " nanoseconds",
                             family->traits.name, *period);
    if (*period < SHORTEST_PERIOD_NS)
        search->warning = "The kernel's timers fire at most once in 10 us.";
    bool in_microseconds = search->parts.count == 2 && unit->nanoseconds;
    struct target *target = search_add(probes, search, family, period, "%s:%" PRIu64,
                                       in_microseconds ? "us" : unit->name,
                                       in_microseconds ? *period / NS_PER_US : count);
    target->identity = arena_format(&probes->arena, "%s:%" PRIu64, family->traits.name, *period);
    return SEARCH_FOUND;
}

static enum search_outcome find(struct probes *probes, const struct family *family,
                                struct search *search)
{
    const char *const *parts = search->parts.items;
    const char *name = family->traits.name;
    const char *forms =
        arena_format(&probes->arena, "%s:10ms, %s:s:1 or %s:hz:99", name, name, name);
    if (search->parts.count != 2 && search->parts.count != 3)
        return search_refuse_form(probes, search, forms);
    uint64_t count;
    const char *number = parts[search->parts.count - 1];
    const char *suffix = number_parse_start(number, &count);
    if (!suffix || count == 0 || (search->parts.count == 3 && *suffix)) {
        search->hint = arena_format(&probes->arena, "Write it as %s.", forms);
        return search_refuse(probes, search, "%s frequency should be a positive integer", name);
    }
    const char *unit_name = search->parts.count == 3 ? parts[1] : *suffix ? suffix : "ns";
    const struct unit *unit = unit_named(unit_name);
    if (!unit) {
        search->hint = "The units are ns, us, ms, s, m, h, d and hz.";
        return search_refuse(probes, search, "%s is not an accepted unit of time", unit_name);
    }
    return add_timer(probes, family, search, unit, count);
}

static enum search_outcome list(struct probes *probes, const struct family *family,
                                struct search *search)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (units[i].is_listed)
            search_offer_choice(probes, search, family, units[i].name);
    return search_conclude(probes, family, search);
}

static bool attach(struct probes *probes, const struct attach_job *job, struct failure *failure)
{
    AUTO_CLOSE int program = attach_load(job, BPF_PROG_TYPE_PERF_EVENT, 0, failure);
    if (program < 0)
        return false;
    vector_each (each, &job->targets) {
        const struct target *target = *each;
        struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                             .config = PERF_COUNT_SW_CPU_CLOCK,
                                             .sample_period = *(uint64_t *)target->details};
        if (!attach_on_cpus(probes, target, program, &attributes, !target->family->is_timer) &&
            !attach_tolerate_errno(job, target, failure))
            return false;
    }
    return true;
}

static bool attach_interval(struct probes *probes, const struct attach_job *job,
                            struct failure *failure)
{
    struct attach_job sampled = *job;
    sampled.targets = (target_vector){0};
    vector_each (target, &job->targets) {
        uint64_t period = *(uint64_t *)(*target)->details;
        if (job->looks_at_task || period < SHORTEST_TICKER_PERIOD_NS) {
            arena_push(&probes->arena, &sampled.targets, *target);
            continue;
        }
        int program = attach_load(job, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, failure);
        if (program < 0)
            return false;
        ticker_add(probes, program, period);
    }
    return !sampled.targets.count || attach(probes, &sampled, failure);
}

static bool start_intervals(struct probes *probes, struct text *out, struct failure *failure)
{
    (void)out;
    return ticker_start(probes, failure);
}

const struct family interval_family = {
    .traits = {.name = "interval",
               .context = CONTEXT_SAMPLE,
               .is_timer = true,
               .follows_pid = true},
    .aliases = {"i"},
    .find = find,
    .attach = attach_interval,
    .start = start_intervals,
    .list = list,
    .listed_name = target_name_as_choice,
};

const struct family profile_family = {
    .traits = {.name = "profile", .context = CONTEXT_SAMPLE, .has_cookie = true},
    .aliases = {"p"},
    .find = find,
    .attach = attach,
    .list = list,
    .listed_name = target_name_as_choice,
};
