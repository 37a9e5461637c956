/* The text report's section on the block layer, and the histograms in full. */
#include "io/report_rows.h"
#include "output/histogram.h"
#include "output/sparkline.h"

enum { DETAILED_DEVICE_LIMIT = 4, OTHER_DEVICE_LIMIT = 8, SUBMITTER_LIMIT = 4 };

static void write_submitters(struct text *out, const io_submission_vector *submitters)
{
    size_t shown = submitters->count <= SUBMITTER_LIMIT ? submitters->count : SUBMITTER_LIMIT - 1;
    struct io_submitter_counters rest = {0};
    for (size_t i = 0; i < submitters->count; i++) {
        const struct io_submission *submitter = &submitters->items[i];
        if (i >= shown) {
            io_submitter_counters_add(&rest, &submitter->counters);
            continue;
        }
        AUTO_TEXT struct text label = {0};
        text_printf(&label, "by %s", submitter->comm);
        io_row_begin_amount(
            out, 2, text_string(&label),
            (struct io_amount){submitter->counters.bios, submitter->counters.bytes});
        line_end(out);
    }
    if (rest.bios) {
        AUTO_TEXT struct text label = {0};
        text_printf(&label, "by %zu others", submitters->count - shown);
        io_row_begin_amount(out, 2, text_string(&label), (struct io_amount){rest.bios, rest.bytes});
        line_end(out);
    }
}

static void write_bios(struct text *out, const struct io_device_report *device)
{
    const struct io_disk_counters *counters = &device->disk->counters;
    uint64_t calls = device->calls[IO_FAMILY_READ] + device->calls[IO_FAMILY_WRITE];
    uint64_t merges = counters->bio_merges + counters->request_merges;
    io_row_begin_amount(out, 1, "bios", device->bios);
    if (!device->bios.count && device->requests.count)
        io_row_note(out, "they came earlier, or count above");
    else
        io_row_rate(out, device->bios.count, device->used ? calls : 0, "read or write call");
    write_submitters(out, &device->submitters);
    if (!device->bios.count && !device->requests.count)
        return;
    io_row_begin(out, 1, "splits", units_count(counters->splits).text, "");
    io_row_rate(out, counters->splits, device->bios.count, "bio");
    if (counters->takes_requests) {
        io_row_begin(out, 1, "merges", units_count(merges).text, "");
        io_row_rate(out, merges, device->bios.count, "bio");
    }
}

static void write_kind(struct text *out, const struct io_device_report *device, enum io_kind kind,
                       struct io_amount amount)
{
    enum io_family family = kind == IO_KIND_READ ? IO_FAMILY_READ : IO_FAMILY_WRITE;
    uint64_t asked = device->call_bytes[family];
    io_row_begin_amount(out, 2, io_kind_names[kind], amount);
    if (device->used && kind == IO_KIND_FLUSH)
        io_row_rate_of_syncing(out, amount.count, device->calls[IO_FAMILY_WRITE],
                               device->calls[IO_FAMILY_SYNC]);
    else if (device->used && kind < IO_KIND_FLUSH && asked)
        io_row_note(out, "%sx the bytes of the %s calls",
                    units_ratio((double)amount.bytes / (double)asked).text,
                    io_family_names[family]);
    else
        line_end(out);
}

static void write_kinds(struct text *out, const struct io_device_report *device,
                        const struct io_amount amounts[IO_KINDS])
{
    for (size_t kind = 0; kind < IO_KINDS; kind++)
        if (amounts[kind].count)
            write_kind(out, device, kind, amounts[kind]);
}

static void write_requests(struct text *out, const struct io_device_report *device)
{
    const struct io_disk_counters *counters = &device->disk->counters;
    io_row_begin_amount(out, 1, "requests", device->requests);
    io_row_rate(out, device->requests.count, device->bios.count, "bio");
    write_kinds(out, device, counters->requests);
    if (counters->fua_requests || counters->fua_bios) {
        io_row_begin(out, 2, "with FUA", units_count(counters->fua_requests).text, "");
        if (counters->fua_requests || !counters->requests[IO_KIND_FLUSH].count)
            line_end(out);
        else
            io_row_note(out, "%s asked for, and done by flushing",
                        units_count(counters->fua_bios).text);
    }
    if (counters->failed_requests) {
        io_row_begin(out, 2, "FAILED", units_count(counters->failed_requests).text, "");
        line_end(out);
    }
    if (device->disk->in_flight) {
        io_row_begin(out, 1, "still in flight", units_count(device->disk->in_flight).text, "");
        io_row_note(out, "at the end, and not counted above");
    }
}

/* One of the three panels in which requests are sketched. A column is a power of two. */
struct panel {
    const char *title, *axis;
    size_t column, width, first_bucket;
    struct figure (*format)(uint64_t);
};

static const struct panel panels[] = {
    {"size", "512 8K  128K 4M", 10, 15, 11, units_bytes},
    {"time in queue", "1us  32us 1ms  32ms 1s", 29, 23, 12, units_time},
    {"time in device", "1us  32us 1ms  32ms 1s", 56, 23, 12, units_time},
};
enum { PANELS = sizeof panels / sizeof *panels };

static void write_panel_headings(struct text *out)
{
    line_end(out);
    for (const struct panel *panel = panels; panel < panels + PANELS; panel++) {
        line_pad(out, panel->column);
        text_append(out, panel->title);
    }
    line_end(out);
    for (const struct panel *panel = panels; panel < panels + PANELS; panel++) {
        line_pad(out, panel->column);
        text_append(out, panel->axis);
    }
    line_end(out);
}

static const struct io_distribution *in_panel(const struct io_request_shapes *shapes, size_t panel)
{
    return panel == 0 ? &shapes->size : panel == 1 ? &shapes->queue_time : &shapes->device_time;
}

static void write_shapes(struct text *out, enum io_kind kind,
                         const struct io_request_shapes *shapes)
{
    text_printf(out, "  %s", io_kind_names[kind]);
    for (size_t i = 0; i < PANELS; i++) {
        line_pad(out, panels[i].column);
        sparkline_write(out, in_panel(shapes, i)->buckets, IO_BUCKETS, panels[i].first_bucket,
                        panels[i].width);
    }
    line_end(out);
    for (size_t i = 0; i < PANELS; i++) {
        const struct io_distribution *distribution = in_panel(shapes, i);
        uint64_t count = io_distribution_count(distribution);
        line_pad(out, panels[i].column);
        if (!count) {
            text_append(out, i == 0 ? "" : "missing");
            continue;
        }
        text_printf(out, "avg %s", panels[i].format(distribution->sum / count).text);
        if (i > 0)
            text_printf(out, ", max %s", panels[i].format(distribution->maximum).text);
    }
    line_end(out);
}

static void write_device(struct text *out, const struct io_device_report *device)
{
    const struct io_disk_counters *counters = &device->disk->counters;
    AUTO_TEXT struct text below = {0};
    io_append_names(&below, &device->disk->below);
    io_heading(out, "Whole device: %s%s%s", counters->name, below.length ? ", on " : "",
               text_string(&below));
    write_bios(out, device);
    if (!counters->takes_requests) {
        io_row_begin(out, 1, "requests", "none", "");
        io_row_note(out, "%s", device->bios.count ? "it takes bios, of these kinds:" : "");
        write_kinds(out, device, counters->bios);
        return;
    }
    write_requests(out, device);
    bool headed = false;
    for (size_t kind = 0; kind < IO_TIMED_KINDS; kind++) {
        if (!counters->requests[kind].count)
            continue;
        if (!headed)
            write_panel_headings(out);
        headed = true;
        write_shapes(out, kind, &counters->shapes[kind]);
    }
}

static size_t count_detailed(const struct io_report *report)
{
    size_t count = 0;
    vector_each (device, &report->devices)
        count += device->in_focus && count < DETAILED_DEVICE_LIMIT;
    return count;
}

void io_report_write_devices(struct text *out, const struct io_report *report)
{
    size_t detailed = count_detailed(report), count = report->devices.count;
    if (report->missing.block)
        io_heading(out, "Block devices: missing; this kernel does not show them.");
    else if (count == 0)
        io_heading(out, "No block device did any I/O.");
    for (size_t i = 0; i < detailed; i++)
        write_device(out, &report->devices.items[i]);
    if (count > detailed)
        io_heading(out, "Bios on %s devices", detailed ? "other" : "unrelated");
    for (size_t i = detailed; i < count && i < detailed + OTHER_DEVICE_LIMIT; i++) {
        const struct io_device_report *device = &report->devices.items[i];
        io_row_begin_amount(out, 1, device->disk->counters.name, device->bios);
        if (device->submitters.count)
            io_row_note(out, "most by %s", device->submitters.items[0].comm);
        else
            line_end(out);
    }
    if (count > detailed + OTHER_DEVICE_LIMIT)
        text_printf(out, "  and %zu more, which -f json lists\n",
                    count - detailed - OTHER_DEVICE_LIMIT);
}

static void write_histogram(struct text *out, const char *subject, const char *kind,
                            const char *measure, const struct io_distribution *distribution)
{
    if (!io_distribution_count(distribution))
        return;
    io_heading(out, "%s, %s: %s", subject, kind, measure);
    histogram_write_text(out, &(struct histogram_scale){0}, distribution->buckets, IO_BUCKETS);
}

void io_report_write_histograms(struct text *out, const struct io_report *report)
{
    for (size_t family = 0; family < IO_FAMILIES; family++)
        write_histogram(out, "Calls", io_family_names[family], "time, in nanoseconds",
                        &report->calls[family].latency);
    vector_each (device, &report->devices) {
        const struct io_disk_counters *counters = &device->disk->counters;
        for (size_t kind = 0; device->in_focus && kind < IO_TIMED_KINDS; kind++) {
            const struct io_request_shapes *shapes = &counters->shapes[kind];
            const char *name = counters->name, *what = io_kind_names[kind];
            write_histogram(out, name, what, "size, in bytes", &shapes->size);
            write_histogram(out, name, what, "time in queue, in nanoseconds", &shapes->queue_time);
            write_histogram(out, name, what, "time in device, in nanoseconds",
                            &shapes->device_time);
        }
    }
}
