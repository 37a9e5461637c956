/* --test and --bench: probes that the runtime runs itself, and reports on. */
#include <string.h>

#include "base/clock.h"
#include "trace/session.h"

static const char *short_name(const struct unit *unit)
{
    return strchr(unit->targets.items[0]->name, ':') + 1;
}

/* A test fails by returning other than 0, by an error, or by exit(). Only then is its output kept.
 */
static bool run_test(struct session *session, size_t unit)
{
    struct control *control = session->resources.control;
    struct printer *printer = &session->printer;
    uint64_t errors = session->error_count;
    printer_flush(printer);
    printer->is_held = true;
    bool has_run = session_run_unit(session, unit);
    session_drain(session);
    printer->is_held = false;
    bool has_passed =
        has_run && !control->result && !control->exit_requests && errors == session->error_count;
    control->result = control->exit_requests = control->exit_code = 0;
    if (has_passed)
        printer->out.length = 0;
    return has_passed;
}

static void report_test(struct printer *printer, const char *name, bool has_passed, uint64_t ns)
{
    if (!printer->is_json) {
        text_printf(&printer->out, "[%s] %s (%llu μs)\n", has_passed ? "       OK " : "  FAILED  ",
                    name, (unsigned long long)(ns / NS_PER_US));
        return;
    }
    struct json json = printer_begin_json(printer, "test_result");
    json_key(&json, "data");
    json_begin_object(&json);
    json_field_bool(&json, name, has_passed);
    json_end_object(&json);
    printer_end_json(&json);
}

void session_run_tests(struct session *session)
{
    struct printer *printer = &session->printer;
    AUTO_TEXT struct text failures = {0};
    size_t count = 0, failed = 0;
    for (size_t i = 0; i < session->program->units.count; i++) {
        const struct unit *unit = &session->program->units.items[i];
        if (unit_phase(unit) != PHASE_TEST)
            continue;
        if (!printer->is_json)
            text_printf(&printer->out, "[ RUN      ] %s\n", short_name(unit));
        uint64_t start = clock_ns(CLOCK_MONOTONIC);
        bool has_passed = run_test(session, i);
        report_test(printer, short_name(unit), has_passed, clock_ns(CLOCK_MONOTONIC) - start);
        count++;
        failed += !has_passed;
        if (!has_passed)
            text_printf(&failures, "[  FAILED  ] %s\n", short_name(unit));
    }
    session->has_failed |= failed > 0;
    if (printer->is_json)
        return;
    text_printf(&printer->out, "[==========] %zu test%s ran.\n[  PASSED  ] %zu test%s.\n", count,
                count == 1 ? "" : "s", count - failed, count - failed == 1 ? "" : "s");
    if (failed)
        text_printf(&printer->out, "[  FAILED  ] %zu test%s, listed below:\n%s", failed,
                    failed == 1 ? "" : "s", text_string(&failures));
}

static void report_benchmark(struct printer *printer, const char *name, uint64_t average,
                             uint64_t runs)
{
    if (!printer->is_json) {
        text_printf(&printer->out, "%-40s %-14llu %llu\n", name, (unsigned long long)average,
                    (unsigned long long)runs);
        return;
    }
    struct json json = printer_begin_json(printer, "benchmark_result");
    json_key(&json, "data");
    json_begin_object(&json);
    json_key(&json, name);
    json_begin_object(&json);
    json_field_unsigned(&json, "average", average);
    json_field_unsigned(&json, "iters", runs);
    json_end_object(&json);
    json_end_object(&json);
    printer_end_json(&json);
}

/* Doubles the number of runs until they take long enough to time. */
static bool time_unit(struct session *session, size_t unit, uint64_t *average, uint32_t *runs)
{
    enum { ENOUGH_NS = 10 * NS_PER_MS, MOST_RUNS = 1 << 24 };
    for (*runs = 1;; *runs *= 2) {
        if (!session_repeat_unit(session, unit, *runs, average))
            return false;
        if (*average * *runs >= ENOUGH_NS || *runs >= MOST_RUNS)
            return true;
    }
}

void session_run_benchmarks(struct session *session)
{
    struct printer *printer = &session->printer;
    AUTO_TEXT struct text table = {0};
    if (!printer->is_json) {
        text_printf(&table, "%-40s %-14s %s\n", "Benchmark", "Time(ns)", "Iterations");
        text_repeat(&table, '-', 66);
        text_append_char(&table, '\n');
    }
    for (size_t i = 0; i < session->program->units.count; i++) {
        uint64_t average;
        uint32_t runs;
        if (unit_phase(&session->program->units.items[i]) != PHASE_BENCH ||
            !time_unit(session, i, &average, &runs))
            continue;
        session_drain(session);
        size_t start = printer->out.length;
        report_benchmark(printer, short_name(&session->program->units.items[i]), average, runs);
        text_append_bytes(&table, printer->out.bytes + start, printer->out.length - start);
        printer->out.length = start;
    }
    text_append_bytes(&printer->out, table.bytes, table.length);
}
