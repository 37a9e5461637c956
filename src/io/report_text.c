/* The report as one screen of text: the run, the workload's own figures, and the filesystems. */
#include <string.h>

#include "base/escape.h"
#include "io/report_rows.h"

enum { CALL_COLUMN_WIDTH = 10 };

static void write_title(struct text *out, const struct io_run *run)
{
    if (run->scope == IO_SCOPE_SYSTEM)
        text_append(out, "The whole system");
    if (run->scope == IO_SCOPE_PROCESS)
        text_printf(out, "Process %d, ", run->pid);
    vector_each (word, &run->command) {
        bool quoted = run->scope == IO_SCOPE_COMMAND && (!**word || strchr(*word, ' '));
        text_append(out, word == run->command.items ? "" : " ");
        text_append(out, quoted ? "'" : "");
        escape_terminal(out, *word, strlen(*word));
        text_append(out, quoted ? "'" : "");
    }
    line_cut(out, LINE_WIDTH);
    line_end(out);
}

static void write_course(struct text *out, const struct io_run *run)
{
    struct figure duration = units_time(run->duration_ns), after = units_time(run->aftermath_ns);
    if (run->scope == IO_SCOPE_COMMAND)
        text_printf(out, "ran for %s and exited with %d", duration.text, run->exit_status);
    else
        text_printf(out, "watched for %s", duration.text);
    if (run->aftermath == IO_AFTERMATH_SYNC)
        text_printf(out,
                    run->aftermath_incomplete ? "; the sync FAILED after %s"
                                              : "; then syncing took %s",
                    after.text);
    if (run->aftermath == IO_AFTERMATH_WAIT)
        text_printf(out,
                    run->aftermath_incomplete ? "; writeback was unfinished after %s"
                                              : "; then writeback took %s",
                    after.text);
    line_end(out);
}

static void write_call_columns(struct text *out, const char *each, const char *mean,
                               const char *maximum, const char *total)
{
    const char *cells[] = {each, mean, maximum, total};
    for (size_t i = 0; i < sizeof cells / sizeof *cells; i++)
        line_right(out, IO_COLUMN_BYTES + (i + 1) * CALL_COLUMN_WIDTH, cells[i]);
}

static void write_calls(struct text *out, enum io_family family, const struct io_calls *calls)
{
    static const char *const labels[] = {"read calls", "write calls", "sync calls"};
    uint64_t timed = io_distribution_count(&calls->latency);
    io_row_begin_amount(out, 1, labels[family], (struct io_amount){calls->calls, calls->bytes});
    if (timed)
        write_call_columns(out, calls->bytes ? units_bytes(calls->bytes / calls->calls).text : "",
                           units_time(calls->latency.sum / timed).text,
                           units_time(calls->latency.maximum).text,
                           units_time(calls->latency.sum).text);
    line_end(out);
    if (calls->errors) {
        io_row_begin(out, 2, "failed", units_count(calls->errors).text, "");
        line_end(out);
    }
}

static void write_syscalls(struct text *out, const struct io_report *report)
{
    for (size_t family = 0; family < IO_FAMILIES; family++)
        write_calls(out, family, &report->calls[family]);
    if (report->asynchronous_calls) {
        io_row_begin(out, 1, "io_uring, aio calls", units_count(report->asynchronous_calls).text,
                     "");
        io_row_note(out, "their I/O shows only further down");
    }
    if (report->other_calls.count) {
        io_row_begin_amount(out, 1, "other calls", report->other_calls);
        io_row_note(out, "on pipes, sockets and other devices");
    }
}

static void write_dirtying(struct text *out, const struct io_report *report)
{
    io_row_begin_amount(
        out, 1, "pages dirtied",
        (struct io_amount){report->pages_dirtied, report->pages_dirtied * report->run->page_size});
    io_row_rate(out, report->pages_dirtied, report->calls[IO_FAMILY_WRITE].calls, "write call");
}

static void write_throttling(struct text *out, const struct io_report *report)
{
    io_row_begin(out, 1, "throttle pauses", units_count(report->pauses).text, "");
    if (report->pauses)
        io_row_note(out, "%s asleep, waiting for writeback", units_time(report->throttled_ns).text);
    else
        line_end(out);
}

static void write_unwritten(struct text *out, const struct io_report *report)
{
    const char *moment = report->run->scope == IO_SCOPE_COMMAND ? "exit" : "the end";
    const struct io_unwritten *left = &report->unwritten;
    io_row_begin(out, 1, "only in memory", "", units_bytes(left->bytes).text);
    if (left->files)
        io_row_note(out, "at %s, in %s file%s", moment, units_count(left->files).text,
                    io_plural(left->files));
    else
        io_row_note(out, "at %s", moment);
}

static void write_workload(struct text *out, const struct io_report *report)
{
    static const char *const headings[] = {[IO_SCOPE_COMMAND] = "The command's own",
                                           [IO_SCOPE_PROCESS] = "The process's own",
                                           [IO_SCOPE_SYSTEM] = "All processes"};
    line_end(out);
    io_row_begin(out, 0, headings[report->run->scope], "count", "bytes");
    write_call_columns(out, "each", "mean", "max", "total");
    line_end(out);
    if (report->missing.calls)
        io_row_missing(out, "calls", NULL);
    else
        write_syscalls(out, report);
    if (report->missing.pages)
        io_row_missing(out, "pages dirtied", NULL);
    else
        write_dirtying(out, report);
    if (report->missing.throttling)
        io_row_missing(out, "throttle pauses", NULL);
    else
        write_throttling(out, report);
    if (report->missing.unwritten)
        io_row_missing(out, "only in memory", NULL);
    else
        write_unwritten(out, report);
}

static void write_filesystem_heading(struct text *out, const struct io_report *report)
{
    enum { NAMED_LIMIT = 4 };
    AUTO_TEXT struct text names = {0};
    size_t count = report->filesystems.count;
    for (size_t i = 0; i < count && i < NAMED_LIMIT; i++) {
        const struct io_volume *volume = report->filesystems.items[i].volume;
        text_append(&names, i ? ", " : "");
        if (volume->key.kind == IO_VOLUME_RAW)
            text_printf(&names, "raw %s", volume->counters.source);
        else if (volume->disks.count)
            text_printf(&names, "%s on %s", volume->counters.type, volume->counters.source);
        else
            text_printf(&names, "%s (no disk)", volume->counters.type);
    }
    if (count > NAMED_LIMIT)
        text_printf(&names, " and %zu more", count - NAMED_LIMIT);
    io_heading(out, "Whole filesystem%s: %s", io_plural(count), text_string(&names));
}

static void write_writeback(struct text *out, const struct io_report *report)
{
    uint64_t all = report->writeback_bytes, own = report->own_writeback_bytes;
    io_row_begin(out, 1, "writeback", "", units_bytes(all).text);
    if (!all || report->run->scope == IO_SCOPE_SYSTEM)
        line_end(out);
    else
        io_row_note(out, "%s of it submitted by the %s",
                    own == all ? "all"
                    : own      ? units_bytes(own).text
                               : "none",
                    report->run->scope == IO_SCOPE_COMMAND ? "command" : "process");
}

static void write_flushers(struct text *out, const struct io_report *report)
{
    AUTO_TEXT struct text reasons = {0};
    uint64_t total = 0;
    for (size_t reason = 0; reason < IO_REASONS; reason++) {
        uint64_t files = report->flushed_files[reason];
        if (files)
            text_printf(&reasons, "%s%s %s", total ? ", " : "", units_count(files).text,
                        io_reason_names[reason]);
        total += files;
    }
    if (!total)
        return;
    io_row_begin(out, 1, "flusher file visits", units_count(total).text, "");
    io_row_note(out, "%s", text_string(&reasons));
}

static void write_journal_row(struct text *out, const struct io_report *report, const char *label,
                              uint64_t count)
{
    io_row_begin(out, 1, label, units_count(count).text, "");
    io_row_rate_of_syncing(out, count, report->calls[IO_FAMILY_WRITE].calls,
                           report->calls[IO_FAMILY_SYNC].calls);
}

static void write_filesystems(struct text *out, const struct io_report *report)
{
    if (!report->filesystems.count)
        return;
    write_filesystem_heading(out, report);
    if (report->missing.writeback)
        io_row_missing(out, "writeback", report->missing.block ? NULL : "some goes to no disk");
    else
        write_writeback(out, report);
    if (report->missing.flushers)
        io_row_missing(out, "flusher file visits", NULL);
    else
        write_flushers(out, report);
    vector_each (filesystem, &report->filesystems) {
        if (filesystem->journal_missing && filesystem->changed) {
            io_row_begin(out, 1, "journal commits", "missing", "");
            io_row_note(out, "cannot see those of %s", filesystem->volume->counters.type);
            return;
        }
    }
    write_journal_row(out, report, "journal commits", report->journal.commits);
    if (report->journal.log_syncs)
        write_journal_row(out, report, "log syncs", report->journal.log_syncs);
}

static void write_remarks(struct text *out, const struct io_report *report)
{
    if (report->unwritten.bytes && !report->run->aftermath)
        io_heading(out, "%s has yet to reach a device; --sync or --wait would follow it there.",
                   units_bytes(report->unwritten.bytes).text);
    if (report->lost_events)
        io_heading(out,
                   "%s event%s LOST, so figures may be too low (tables full: %s; skipped by the "
                   "kernel: %s).",
                   units_count(report->lost_events).text,
                   report->lost_events == 1 ? " was" : "s were",
                   units_count(report->losses[IO_LOSS_TABLE_FULL]).text,
                   units_count(report->losses[IO_LOSS_SKIPPED]).text);
}

void io_report_write_text(struct text *out, const struct io_report *report)
{
    write_title(out, report->run);
    write_course(out, report->run);
    write_workload(out, report);
    write_filesystems(out, report);
    io_report_write_devices(out, report);
    write_remarks(out, report);
}
