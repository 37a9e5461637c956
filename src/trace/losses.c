/* Tells the user of all that was dropped, skipped or could not be done, each with its number. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "lang/limits.h"
#include "trace/session.h"

void session_report_lost_events(struct session *session)
{
    uint64_t lost =
        shared_read(&session->resources.control->lost_events) - session->reported_losses;
    session->reported_losses += lost;
    if (!lost)
        return;
    if (!session->printer.is_json) {
        printer_flush(&session->printer);
        fprintf(stderr, "Lost %llu events\n", (unsigned long long)lost);
        return;
    }
    struct json json = printer_begin_json(&session->printer, "lost_events");
    json_field_unsigned(&json, "count", lost);
    json_key(&json, "data");
    json_begin_object(&json);
    json_field_unsigned(&json, "events", lost);
    json_end_object(&json);
    printer_end_json(&json);
}

static void report(struct session *session, uint64_t count, struct diagnostic diagnostic)
{
    struct failure message;
    if (!count)
        return;
    failure_set(&message, "%s (%llu time%s)", diagnostic.message, (unsigned long long)count,
                count == 1 ? "" : "s");
    diagnostic.message = message.message;
    printer_diagnose(&session->printer, &diagnostic);
}

static void report_fault(struct session *session, const struct fault *fault)
{
    static const char *const messages[] = {
        [FAULT_READ] = "Memory could not be read here, so zero or an empty string was used. The "
                       "address was wrong, or its page was not in memory.",
        [FAULT_DIVISION] = "Divide or modulo by 0 detected. This can lead to unexpected results. 1 "
                           "is being used as the result.",
        [FAULT_BOUNDS] = "Array access out of bounds. This can lead to unexpected results.",
        [FAULT_LOOP] = "This loop did not end within the kernel's limit of 8388608 turns, so the "
                       "script was stopped.",
        [FAULT_FOREIGN_TASK] = "Tasks outside sonde's PID namespace all have the ID 0, so they "
                               "shared a key. pid(init) and tid(init) tell them apart.",
        [FAULT_NO_CHILD] = "cpid is 0, as no command was given with -c."};
    _Static_assert(LIMIT_ITERATIONS == 8388608, "the message names the limit");
    report(session, shared_read((const uint64_t *)(session->resources.globals + fault->counter)),
           (struct diagnostic){fault->kind == FAULT_LOOP ? SEVERITY_ERROR : SEVERITY_WARNING,
                               fault->span, messages[fault->kind], NULL});
}

static void report_drops(struct session *session, const struct map *map)
{
    const struct map_state *state = resources_map_state(&session->resources, map);
    int error = (int)-(int64_t)shared_read(&state->last_error);
    struct failure message;
    if (error == E2BIG)
        failure_set(&message,
                    "Map full; can't update element. %s has its %u keys, and updates of others "
                    "were dropped.",
                    map->name, map->capacity);
    else
        failure_set(&message, "Updates of %s were dropped: %s.", map->name,
                    error == ENOMEM ? "the kernel had no memory at hand"
                                    : "they met another probe's update of the same key");
    const char *hint = error != E2BIG ? NULL
                       : map->is_declared
                           ? "Raise the size in the map's declaration."
                           : "Raise max_map_keys in the config block, or BPFTRACE_MAX_MAP_KEYS.";
    report(session, shared_read(&state->dropped),
           (struct diagnostic){.message = message.message, .hint = hint});
}

void session_warn_if_incomplete(struct session *session, const struct map *map)
{
    const struct control *control = session->resources.control;
    if (session->has_warned_of_drops || !shared_read(&control->is_live) ||
        shared_read(&control->exit_requests) ||
        !shared_read(&resources_map_state(&session->resources, map)->dropped))
        return;
    session->has_warned_of_drops = true;
    AUTO_FREE char *message = memory_format(
        "Updates have been dropped, so %s and perhaps other maps are incomplete. The cause and "
        "the number follow at exit.",
        map->name);
    printer_diagnose(&session->printer, &(struct diagnostic){SEVERITY_WARNING, .message = message});
}

void session_report_losses(struct session *session)
{
    const struct control *control = session->resources.control;
    const char *larger_ring = "Raise perf_rb_pages in the config block, or print less.";
    session_report_lost_events(session);
    vector_each (fault, &session->program->faults)
        report_fault(session, fault);
    vector_each (map, &session->program->maps)
        report_drops(session, *map);
    report(session, shared_read(&control->lost_orders),
           (struct diagnostic){
               .message = "A map was not printed or cleared, as the ring of events was full.",
               .hint = larger_ring});
    report(session, shared_read(&control->skipped_runs),
           (struct diagnostic){
               .message = "A probe did not run, as too many others were in progress on its CPU."});
    report(session, session->missed_runs,
           (struct diagnostic){.message = "The kernel skipped a probe, as it had interrupted "
                                          "another or had no room to note a return."});
    report(session, session->abandoned_commands,
           (struct diagnostic){.message = "A system() command was still waiting when sonde was "
                                          "interrupted, and was not run."});
    if (session->printer.symbols)
        report(session, symbols_count_lost(session->printer.symbols),
               (struct diagnostic){.message = "The kernel dropped a report of what a process has "
                                              "mapped, so some addresses may lack names."});
}
