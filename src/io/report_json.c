/* The report as JSON. docs/io.md describes each field, and promises that none will change. */
#include "io/report.h"
#include "output/histogram.h"
#include "output/json.h"

enum { FORMAT_VERSION = 1 };

/* Writes the key, and null if the value is unknown. Returns whether the value is still to come. */
static bool begin_field(struct json *json, const char *key, bool missing)
{
    json_key(json, key);
    if (missing)
        json_null(json);
    return !missing;
}

static bool begin_object(struct json *json, const char *key, bool missing)
{
    if (begin_field(json, key, missing))
        json_begin_object(json);
    return !missing;
}

static void write_number(struct json *json, const char *key, uint64_t value, bool missing)
{
    if (begin_field(json, key, missing))
        json_unsigned(json, value);
}

static void write_strings(struct json *json, const char *key, const string_vector *strings)
{
    json_key(json, key);
    json_begin_array(json);
    vector_each (string, strings)
        json_string(json, *string);
    json_end_array(json);
}

static void write_distribution(struct json *json, const char *key,
                               const struct io_distribution *distribution)
{
    begin_object(json, key, false);
    json_field_unsigned(json, "count", io_distribution_count(distribution));
    json_field_unsigned(json, "sum", distribution->sum);
    json_field_unsigned(json, "max", distribution->maximum);
    json_key(json, "histogram");
    histogram_write_json(json, &(struct histogram_scale){0}, distribution->buckets, IO_BUCKETS);
    json_end_object(json);
}

static void write_run(struct json *json, const struct io_run *run)
{
    static const char *const scopes[] = {[IO_SCOPE_COMMAND] = "command",
                                         [IO_SCOPE_PROCESS] = "process",
                                         [IO_SCOPE_SYSTEM] = "system"};
    json_field_string(json, "scope", scopes[run->scope]);
    write_strings(json, "command", &run->command);
    write_number(json, "pid", run->pid, run->scope == IO_SCOPE_SYSTEM);
    write_number(json, "exit_status", run->exit_status, run->scope != IO_SCOPE_COMMAND);
    json_field_unsigned(json, "duration_ns", run->duration_ns);
    if (!begin_object(json, "aftermath", run->aftermath == IO_AFTERMATH_NONE))
        return;
    json_field_string(json, "kind", run->aftermath == IO_AFTERMATH_SYNC ? "sync" : "wait");
    json_field_unsigned(json, "duration_ns", run->aftermath_ns);
    json_field_bool(json, "complete", !run->aftermath_incomplete);
    json_end_object(json);
}

static void write_syscalls(struct json *json, const struct io_report *report)
{
    if (!begin_object(json, "syscalls", report->missing.calls))
        return;
    for (size_t family = 0; family < IO_FAMILIES; family++) {
        const struct io_calls *calls = &report->calls[family];
        begin_object(json, io_family_names[family], false);
        json_field_unsigned(json, "calls", calls->calls);
        json_field_unsigned(json, "bytes", calls->bytes);
        json_field_unsigned(json, "errors", calls->errors);
        write_distribution(json, "latency_ns", &calls->latency);
        json_end_object(json);
    }
    begin_object(json, "other", false);
    json_field_unsigned(json, "calls", report->other_calls.count);
    json_field_unsigned(json, "bytes", report->other_calls.bytes);
    json_end_object(json);
    begin_object(json, "asynchronous", false);
    json_field_unsigned(json, "calls", report->asynchronous_calls);
    json_end_object(json);
    json_end_object(json);
}

static void write_page_cache(struct json *json, const struct io_report *report)
{
    const struct io_missing *missing = &report->missing;
    write_number(json, "pages_dirtied", report->pages_dirtied, missing->pages);
    json_field_unsigned(json, "page_size", report->run->page_size);
    write_number(json, "throttled_ns", report->throttled_ns, missing->throttling);
    write_number(json, "throttle_pauses", report->pauses, missing->throttling);
    if (begin_object(json, "only_in_memory", missing->unwritten)) {
        json_field_unsigned(json, "bytes", report->unwritten.bytes);
        json_field_unsigned(json, "files", report->unwritten.files);
        json_end_object(json);
    }
    begin_object(json, "writeback", false);
    write_number(json, "bytes", report->writeback_bytes, missing->writeback);
    write_number(json, "own_bytes", report->own_writeback_bytes, missing->writeback);
    if (begin_object(json, "flushed_files", missing->flushers)) {
        for (size_t reason = 0; reason < IO_REASONS; reason++)
            json_field_unsigned(json, io_reason_names[reason], report->flushed_files[reason]);
        json_end_object(json);
    }
    json_end_object(json);
}

static void write_journal(struct json *json, const struct io_journal *journal, bool missing)
{
    begin_object(json, "journal", false);
    write_number(json, "commits", journal->commits, missing);
    write_number(json, "log_syncs", journal->log_syncs, missing);
    json_end_object(json);
}

static void write_filesystem(struct json *json, const struct io_filesystem_report *filesystem)
{
    const struct io_volume *volume = filesystem->volume;
    json_begin_object(json);
    if (begin_field(json, "type", volume->key.kind == IO_VOLUME_RAW))
        json_string(json, volume->counters.type);
    json_field_string(json, "source", volume->counters.source);
    write_strings(json, "devices", &volume->disks);
    json_field_bool(json, "changed", filesystem->changed);
    write_journal(json, &volume->counters.journal, filesystem->journal_missing);
    json_end_object(json);
}

static void write_submitters(struct json *json, const io_submission_vector *submitters)
{
    json_begin_array(json);
    vector_each (submitter, submitters) {
        json_begin_object(json);
        json_field_string(json, "comm", submitter->comm);
        json_field_bool(json, "own", submitter->in_workload);
        json_field_unsigned(json, "bios", submitter->counters.bios);
        json_field_unsigned(json, "bytes", submitter->counters.bytes);
        json_field_unsigned(json, "writeback_bytes", submitter->counters.writeback_bytes);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_amount(struct json *json, const struct io_amount *amount)
{
    json_field_unsigned(json, "count", amount->count);
    json_field_unsigned(json, "bytes", amount->bytes);
}

static void write_bio_kinds(struct json *json, const struct io_disk_counters *counters)
{
    begin_object(json, "bio_kinds", false);
    for (size_t kind = 0; kind < IO_KINDS; kind++) {
        begin_object(json, io_kind_names[kind], false);
        write_amount(json, &counters->bios[kind]);
        json_end_object(json);
    }
    json_end_object(json);
}

static void write_request_kinds(struct json *json, const struct io_disk_counters *counters)
{
    if (!begin_object(json, "request_kinds", !counters->takes_requests))
        return;
    for (size_t kind = 0; kind < IO_KINDS; kind++) {
        begin_object(json, io_kind_names[kind], false);
        write_amount(json, &counters->requests[kind]);
        if (kind < IO_KIND_FLUSH)
            write_distribution(json, "size", &counters->shapes[kind].size);
        if (kind < IO_TIMED_KINDS) {
            write_distribution(json, "queue_ns", &counters->shapes[kind].queue_time);
            write_distribution(json, "device_ns", &counters->shapes[kind].device_time);
        }
        json_end_object(json);
    }
    json_end_object(json);
}

static void write_device(struct json *json, const struct io_device_report *device)
{
    const struct io_disk_counters *counters = &device->disk->counters;
    bool no_requests = !counters->takes_requests;
    json_begin_object(json);
    json_field_string(json, "name", counters->name);
    json_field_bool(json, "used", device->used);
    write_strings(json, "below", &device->disk->below);
    json_field_unsigned(json, "bios", device->bios.count);
    json_field_unsigned(json, "preflush_bios", counters->preflush_bios);
    json_field_unsigned(json, "fua_bios", counters->fua_bios);
    json_field_unsigned(json, "splits", counters->splits);
    json_field_unsigned(json, "merges", counters->bio_merges + counters->request_merges);
    json_field_unsigned(json, "request_merges", counters->request_merges);
    write_number(json, "requests", device->requests.count, no_requests);
    write_number(json, "flushes", counters->requests[IO_KIND_FLUSH].count, no_requests);
    write_number(json, "fua", counters->fua_requests, no_requests);
    write_number(json, "errors", counters->failed_requests, no_requests);
    write_number(json, "in_flight", device->disk->in_flight, no_requests);
    json_field_unsigned(json, "sectors_read", device->sectors_read);
    json_field_unsigned(json, "sectors_written", device->sectors_written);
    write_bio_kinds(json, counters);
    write_request_kinds(json, counters);
    json_key(json, "submitters");
    write_submitters(json, &device->submitters);
    json_end_object(json);
}

void io_report_write_json(struct text *out, const struct io_report *report)
{
    struct json json = {.out = out};
    json_begin_object(&json);
    json_field_unsigned(&json, "version", FORMAT_VERSION);
    write_run(&json, report->run);
    write_syscalls(&json, report);
    write_page_cache(&json, report);
    write_journal(&json, &report->journal, report->missing.journal);
    json_key(&json, "filesystems");
    json_begin_array(&json);
    vector_each (filesystem, &report->filesystems)
        write_filesystem(&json, filesystem);
    json_end_array(&json);
    if (begin_field(&json, "submitters", report->missing.block))
        write_submitters(&json, &report->submitters);
    if (begin_field(&json, "devices", report->missing.block)) {
        json_begin_array(&json);
        vector_each (device, &report->devices)
            write_device(&json, device);
        json_end_array(&json);
    }
    json_field_unsigned(&json, "lost_events", report->lost_events);
    begin_object(&json, "lost", false);
    json_field_unsigned(&json, "table_full", report->losses[IO_LOSS_TABLE_FULL]);
    json_field_unsigned(&json, "skipped", report->losses[IO_LOSS_SKIPPED]);
    json_end_object(&json);
    json_end_object(&json);
    text_append_char(out, '\n');
}
