/* One run of a compiled script, from loading it to printing its maps. */
#pragma once

#include "system/child.h"
#include "trace/loader.h"
#include "trace/printer.h"

struct session_options {
    enum phase mode; /* PHASE_LIVE, PHASE_TEST or PHASE_BENCH */
    int output;
    bool is_json, is_quiet, shows_warnings, shows_verifier_log;
    bool is_dry_run, fills_buffer;
    char pointer;
    pid_t pid;
    struct child *child; /* held; its PID is 0 without -c */
    string_vector debug_directories;
};

/* Returns the exit status. It says what went wrong itself, with the place in the script. */
int session_run(const struct program *program, struct probes *probes,
                const struct session_options *options);

/* The rest is shared by the runtime's own files. */
struct session {
    const struct session_options *options;
    const struct program *program;
    struct probes *probes;
    struct resources resources;
    struct loader loader;
    struct printer printer;
    struct text line;
    int *descriptors; /* by unit, of the programs that the runtime runs itself */
    int signals, followed;
    size_t probe_count;
    uint64_t reported_losses, error_count, missed_runs;
    bool has_failed, is_interrupted, has_warned_of_drops;
    bool abandons_commands; /* system() calls are counted, not run */
    uint64_t abandoned_commands;
};

/* session.c: runs the probes on signals, and returns whether the user has asked to stop. */
bool session_take_signals(struct session *session);

/* events.c */
size_t session_drain(struct session *session);
void session_print_maps(struct session *session);
/* Prints an error and makes the run fail. */
void session_fail(struct session *session, struct span span, const struct failure *failure);
/* Runs the unit's program once, here and now. */
bool session_run_unit(struct session *session, size_t unit);
/* For a benchmark, which the kernel repeats and times. */
bool session_repeat_unit(struct session *session, size_t unit, uint32_t runs, uint64_t *average_ns);

/* losses.c */
void session_report_lost_events(struct session *session);
/* Once a run, so that nobody trusts a map that is printed long before the report at exit. */
void session_warn_if_incomplete(struct session *session, const struct map *map);
/* Everything else that was dropped, skipped or could not be done. */
void session_report_losses(struct session *session);

/* exercises.c */
void session_run_tests(struct session *session);
void session_run_benchmarks(struct session *session);

static inline enum phase unit_phase(const struct unit *unit)
{
    return unit->targets.items[0]->family->phase;
}
