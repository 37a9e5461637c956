/* The probes that sonde runs itself: begin, end, test, bench and self. */
#include <signal.h>

#include "base/pattern.h"
#include "trace/probes/family.h"

static enum search_outcome find_boundary(struct probes *probes, const struct family *family,
                                         struct search *search)
{
    if (search->parts.count != 1)
        return search_refuse_form(probes, search, family_name(family));
    search_add(probes, search, family, NULL, "%s", "")->name = family_name(family);
    return SEARCH_FOUND;
}

static enum search_outcome find_named(struct probes *probes, const struct family *family,
                                      struct search *search)
{
    if (search->parts.count != 2 || !*search->parts.items[1])
        return search_refuse_form(probes, search,
                                  arena_format(&probes->arena, "%s:NAME", family_name(family)));
    search_add(probes, search, family, NULL, "%s", search->parts.items[1]);
    return SEARCH_FOUND;
}

static enum search_outcome find_signal(struct probes *probes, const struct family *family,
                                       struct search *search)
{
    const char *const *parts = search->parts.items;
    if (search->parts.count != 3 || !string_equal(parts[1], "signal"))
        return search_refuse_form(probes, search, "self:signal:SIGUSR1");
    if (!string_equal(parts[2], "SIGUSR1")) {
        search->hint = "The signal for this is SIGUSR1.";
        return search_refuse(probes, search, "%s is not a supported signal", parts[2]);
    }
    search_add(probes, search, family, NULL, "signal:SIGUSR1");
    return SEARCH_FOUND;
}

static enum search_outcome list_signals(struct probes *probes, const struct family *family,
                                        struct search *search)
{
    if (search->parts.count > 1 && pattern_matches(search->parts.items[1], "signal"))
        search_add(probes, search, family, NULL, "signal:SIGUSR1");
    return search_conclude(probes, family, search);
}

int probes_signal_number(const struct target *target)
{
    return target->family == &self_family.traits ? SIGUSR1 : 0;
}

const struct family begin_family = {
    .traits = {.name = "special", .phase = PHASE_BEGIN},
    .keyword = "begin",
    .find = find_boundary,
    .list = search_conclude,
};

const struct family end_family = {
    .traits = {.name = "special", .phase = PHASE_END},
    .keyword = "end",
    .find = find_boundary,
    .list = search_conclude,
};

const struct family test_family = {
    .traits = {.name = "test", .phase = PHASE_TEST},
    .find = find_named,
    .list = search_conclude,
};

const struct family bench_family = {
    .traits = {.name = "bench", .phase = PHASE_BENCH},
    .find = find_named,
    .list = search_conclude,
};

const struct family self_family = {
    .traits = {.name = "self", .phase = PHASE_SIGNAL},
    .find = find_signal,
    .list = list_signals,
};
