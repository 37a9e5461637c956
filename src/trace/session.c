#include "trace/session.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "system/signals.h"

/* After a small batch of events the runtime sleeps this long, as a wake-up for each would cost
 * more. */
enum { NAP_MS = 2, SMALL_BATCH_SHARE = 32 };

struct attachment {
    struct session *session;
    const struct unit *unit;
};

static int load_for_attaching(void *self, const struct load_request *request,
                              struct failure *failure)
{
    const struct attachment *attachment = self;
    return loader_load(&attachment->session->loader, attachment->unit, request, failure);
}

static bool tolerate(void *self, const struct target *target, struct failure *why)
{
    struct session *session = ((const struct attachment *)self)->session;
    enum policy policy = session->program->settings.missing_probes;
    failure_set(why, "Unable to attach probe: %s. %s\n%s", target->name,
                policy == POLICY_ERROR
                    ? "If this is expected, set the 'missing_probes' config variable to 'warn'."
                    : "Skipping.",
                why->message);
    if (policy == POLICY_ERROR)
        return false;
    if (policy == POLICY_WARN)
        printer_diagnose(&session->printer,
                         &(struct diagnostic){SEVERITY_WARNING, .message = why->message});
    session->loader.refused = (struct span){0};
    session->probe_count--;
    return true;
}

static bool prepare_unit(struct session *session, size_t index, struct failure *failure)
{
    const struct unit *unit = &session->program->units.items[index];
    enum phase phase = unit_phase(unit);
    if (phase == PHASE_LIVE || phase == PHASE_ITERATOR) {
        struct attach_job job = {
            unit->targets, &(struct attachment){session, unit}, load_for_attaching,
            tolerate,      unit->needs_typed_arguments,         unit->looks_at_task};
        return probes_attach(session->probes, &job, failure);
    }
    /* Of the kinds of program that can be run on request, only a packet filter can be repeated. */
    struct load_request request = {.type = phase == PHASE_BENCH ? BPF_PROG_TYPE_XDP
                                                                : BPF_PROG_TYPE_RAW_TRACEPOINT};
    session->descriptors[index] = loader_load(&session->loader, unit, &request, failure);
    return session->descriptors[index] >= 0;
}

static bool watch_signals(struct session *session, struct failure *failure)
{
    sigset_t probed;
    sigemptyset(&probed);
    vector_each (unit, &session->program->units)
        if (unit_phase(unit) == PHASE_SIGNAL)
            sigaddset(&probed, probes_signal_number(unit->targets.items[0]));
    sigaddset(&probed, SIGNAL_STOP_REQUEST);
    if (!signals_open_with(&probed, &session->signals, failure))
        return false;
    /* A handler would make the kernel give up a benchmark with an error. */
    if (session->options->mode == PHASE_LIVE)
        signals_stop_at_once(&probed, &session->resources.control->is_live);
    return true;
}

static bool prepare(struct session *session, struct failure *failure)
{
    const struct session_options *options = session->options;
    const struct settings *settings = &session->program->settings;
    if (options->pid && (session->followed = pidfd_open(options->pid, 0)) < 0)
        return fail(failure, "cannot follow process %d: %m", options->pid);
    if (!resources_open(&session->resources, session->program, failure))
        return false;
    session->printer.symbols = symbols_open(&(struct symbol_options){
        session->program->has_user_symbols, options->pid, settings->cpp_demangle,
        settings->show_debug_info, options->debug_directories});
    for (size_t i = 0; i < session->program->units.count; i++)
        if (!prepare_unit(session, i, failure))
            return false;
    return watch_signals(session, failure);
}

static bool is_ending(const struct session *session)
{
    return shared_read(&session->resources.control->exit_requests) || session->is_interrupted ||
           session->has_failed || session->printer.write_error;
}

/* In the script's order, until one of them calls exit(). */
static void run_phase(struct session *session, enum phase phase)
{
    const uint64_t *exits = &session->resources.control->exit_requests, before = shared_read(exits);
    for (size_t i = 0; i < session->program->units.count && shared_read(exits) == before; i++)
        if (unit_phase(&session->program->units.items[i]) == phase && session_run_unit(session, i))
            session_drain(session);
}

bool session_take_signals(struct session *session)
{
    for (int number; (number = signals_take(session->signals));) {
        bool is_probed = false;
        for (size_t i = 0; i < session->program->units.count; i++) {
            const struct unit *unit = &session->program->units.items[i];
            if (unit_phase(unit) == PHASE_SIGNAL &&
                probes_signal_number(unit->targets.items[0]) == number)
                is_probed = session_run_unit(session, i);
        }
        session->is_interrupted |= !is_probed;
    }
    return session->is_interrupted;
}

static void announce(struct session *session)
{
    size_t count = session->probe_count;
    if (session->options->is_quiet)
        return;
    if (!session->printer.is_json) {
        fprintf(stderr, "Attached %zu probe%s\n", count, count == 1 ? "" : "s");
        return;
    }
    dprintf(session->printer.descriptor,
            "{\"type\": \"attached_probes\", \"count\": %zu, \"data\": {\"probes\": %zu}}\n", count,
            count);
}

static bool has_reason_to_wait(const struct session *session)
{
    bool waits = session->options->child->pid;
    vector_each (unit, &session->program->units)
        waits |= unit_phase(unit) == PHASE_LIVE || unit_phase(unit) == PHASE_SIGNAL;
    return waits && session->options->mode == PHASE_LIVE;
}

static void follow_events(struct session *session)
{
    enum { SIGNALS, PROCESS, CHILD, SYMBOLS, RING, SOURCES };
    const struct child *child = session->options->child;
    struct pollfd sources[SOURCES] = {{.fd = session->signals},
                                      {.fd = session->followed},
                                      {.fd = child->pid ? child->exited : -1},
                                      {.fd = symbols_descriptor(session->printer.symbols)},
                                      {.fd = session->resources.descriptors[MAP_RING]}};
    for (size_t i = 0; i < SOURCES; i++)
        sources[i].events = POLLIN;
    for (bool naps = false;
         !is_ending(session) && !sources[PROCESS].revents && !sources[CHILD].revents;) {
        poll(sources, naps ? RING : SOURCES, naps ? NAP_MS : -1);
        if (sources[SYMBOLS].revents)
            symbols_update(session->printer.symbols);
        if (sources[SIGNALS].revents && session_take_signals(session))
            break;
        size_t bytes = session_drain(session);
        /* A record that is still being written makes the ring readable, with nothing to take. */
        naps = (bytes || !naps) && bytes < session->resources.ring.size / SMALL_BATCH_SHARE;
        session_report_lost_events(session);
        if (!session->options->fills_buffer)
            printer_flush(&session->printer);
    }
}

/* What `begin` prints is held back until the probes are live, as people and scripts wait for it. */
static void run_probes(struct session *session)
{
    struct control *control = session->resources.control;
    struct failure failure;
    control->start_time = clock_ns(CLOCK_BOOTTIME);
    session->printer.is_held = true;
    run_phase(session, PHASE_BEGIN);
    bool goes_live = !is_ending(session);
    shared_exchange(&control->is_live, goes_live);
    if (goes_live && !probes_start(session->probes, &session->printer.out, &failure))
        session_fail(session, (struct span){0}, &failure);
    announce(session);
    session->printer.is_held = false;
    printer_flush(&session->printer);
    if (!is_ending(session) && session->options->child->pid &&
        !child_release(session->options->child, &failure))
        session_fail(session, (struct span){0}, &failure);
    if (goes_live && session->options->mode != PHASE_LIVE)
        (session->options->mode == PHASE_TEST ? session_run_tests
                                              : session_run_benchmarks)(session);
    if (has_reason_to_wait(session))
        follow_events(session);
}

static void stop_probes(struct session *session)
{
    shared_exchange(&session->resources.control->is_live, false);
    resources_await_actions(&session->resources);
    session->missed_runs = probes_count_missed(session->probes);
    session->abandons_commands = session->is_interrupted;
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + NS_PER_SECOND;
    session_drain(session);
    while (!ring_is_empty(&session->resources.ring) &&
           (session_drain(session) || clock_ns(CLOCK_MONOTONIC) < deadline))
        usleep(20);
    session->abandons_commands = session->is_interrupted = false;
}

static int finish(struct session *session)
{
    struct failure failure;
    stop_probes(session);
    run_phase(session, PHASE_END);
    session_report_lost_events(session);
    if (session->program->settings.print_maps_on_exit && session->options->mode == PHASE_LIVE)
        session_print_maps(session);
    session_report_losses(session);
    printer_flush(&session->printer);
    if (session->printer.write_error) {
        failure_set(&failure, "cannot write the output: %s",
                    strerror(session->printer.write_error));
        session_fail(session, (struct span){0}, &failure);
    }
    return session->has_failed ? 1 : (uint8_t)session->resources.control->exit_code;
}

static void release(struct session *session)
{
    for (size_t i = 0; i < session->program->units.count; i++)
        memory_close_variable(&session->descriptors[i]);
    free(session->descriptors);
    memory_close_variable(&session->signals);
    memory_close_variable(&session->followed);
    if (session->printer.symbols)
        symbols_close(session->printer.symbols);
    printer_free(&session->printer);
    text_free(&session->line);
    loader_close(&session->loader);
    signals_forget_flag();
    resources_close(&session->resources);
}

int session_run(const struct program *program, struct probes *probes,
                const struct session_options *options)
{
    struct session session = {
        options,
        program,
        probes,
        .loader = {&session.resources, .shows_log = options->shows_verifier_log},
        .printer = {program, .descriptor = options->output, .is_json = options->is_json,
                    .is_terminal = isatty(options->output),
                    .shows_warnings = options->shows_warnings, .pointer = options->pointer},
        .descriptors = memory_zeroed(program->units.count, sizeof(int)),
        .signals = -1,
        .followed = -1,
        .probe_count = program->probe_count};
    memset(session.descriptors, -1, program->units.count * sizeof(int));
    struct failure failure;
    int status = 0;
    if (!prepare(&session, &failure)) {
        session_fail(&session, session.loader.refused, &failure);
        status = 1;
    } else if (options->is_dry_run) {
        announce(&session);
    } else {
        run_probes(&session);
        status = finish(&session);
    }
    release(&session);
    return status;
}
