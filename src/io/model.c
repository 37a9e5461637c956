/* Turns an observation into a report: decides what concerns the workload, and adds that up. */
#include <string.h>

#include "base/memory.h"
#include "io/report.h"

enum { SECTOR_SIZE = 512 };

const char *const io_family_names[IO_FAMILIES] = {
    [IO_FAMILY_READ] = "read", [IO_FAMILY_WRITE] = "write", [IO_FAMILY_SYNC] = "sync"};
const char *const io_kind_names[IO_KINDS] = {
    [IO_KIND_READ] = "read",       [IO_KIND_WRITE] = "write", [IO_KIND_FLUSH] = "flush",
    [IO_KIND_DISCARD] = "discard", [IO_KIND_ZERO] = "zero",   [IO_KIND_OTHER] = "other"};
const char *const io_reason_names[IO_REASONS] = {[IO_REASON_SYNC] = "sync",
                                                 [IO_REASON_PERIODIC] = "periodic",
                                                 [IO_REASON_BACKGROUND] = "background",
                                                 [IO_REASON_MEMORY] = "reclaim",
                                                 [IO_REASON_OTHER] = "other"};

struct model {
    struct arena *arena;
    const struct io_observation *observation;
    struct io_report *report;
};

static int descending(uint64_t left, uint64_t right)
{
    return (left < right) - (left > right);
}

static int compare_names(const void *left, const void *right)
{
    const struct io_submission *a = left, *b = right;
    int order = strcmp(a->comm, b->comm);
    return order ? order : b->in_workload - a->in_workload;
}

static int compare_submissions(const void *left, const void *right)
{
    const struct io_submission *a = left, *b = right;
    int order = descending(a->counters.bios, b->counters.bios);
    return order ? order : compare_names(left, right);
}

/* Joins the entries that have one name, and puts the busiest first. */
static void settle_submissions(io_submission_vector *submissions)
{
    vector_sort(submissions, compare_names);
    size_t kept = 0;
    vector_each (next, submissions) {
        if (kept && compare_names(&submissions->items[kept - 1], next) == 0)
            io_submitter_counters_add(&submissions->items[kept - 1].counters, &next->counters);
        else
            submissions->items[kept++] = *next;
    }
    submissions->count = kept;
    vector_sort(submissions, compare_submissions);
}

static struct io_submission submission_of(struct arena *arena, const struct io_submitter *submitter)
{
    return (struct io_submission){arena_copy(arena, submitter->key.comm, IO_COMM_SIZE),
                                  submitter->key.in_workload, submitter->counters};
}

static void add_own_figures(struct io_report *report, const struct io_volume *volume)
{
    const struct io_volume_counters *counters = &volume->counters;
    for (size_t family = 0; family < IO_FAMILIES; family++)
        io_calls_add(&report->calls[family], &counters->calls[family]);
    report->asynchronous_calls += counters->asynchronous_calls;
    report->pages_dirtied += counters->pages_dirtied;
    report->pauses += counters->pauses;
    report->throttled_ns += counters->throttled_ns;
    report->unwritten.files += volume->unwritten.files;
    report->unwritten.bytes += volume->unwritten.bytes;
}

static void sum_workload(const struct model *model)
{
    struct io_report *report = model->report;
    vector_each (each, &model->observation->volumes) {
        const struct io_volume *volume = *each;
        if (volume->key.kind != IO_VOLUME_NONE &&
            io_volume_is_watched(model->observation, volume)) {
            add_own_figures(report, volume);
            continue;
        }
        for (size_t family = 0; family < IO_FAMILIES; family++) {
            report->other_calls.count += volume->counters.calls[family].calls;
            report->other_calls.bytes += volume->counters.calls[family].bytes;
        }
    }
}

static void sum_block_layer(struct io_device_report *device)
{
    const struct io_disk_counters *counters = &device->disk->counters;
    for (size_t kind = 0; kind < IO_KINDS; kind++) {
        bool moves_data = kind == IO_KIND_READ || kind == IO_KIND_WRITE;
        device->bios.count += counters->bios[kind].count;
        device->bios.bytes += moves_data ? counters->bios[kind].bytes : 0;
        device->requests.count += counters->requests[kind].count;
        device->requests.bytes += moves_data ? counters->requests[kind].bytes : 0;
    }
    /* Like the kernel's own statistics, we count zeroing as writing. */
    const struct io_amount *moved = counters->takes_requests ? counters->requests : counters->bios;
    device->sectors_read = moved[IO_KIND_READ].bytes / SECTOR_SIZE;
    device->sectors_written =
        (moved[IO_KIND_WRITE].bytes + moved[IO_KIND_ZERO].bytes) / SECTOR_SIZE;
}

static struct io_device_report report_device(const struct model *model, const struct io_disk *disk)
{
    const struct io_observation *observation = model->observation;
    struct io_device_report device = {.disk = disk};
    sum_block_layer(&device);
    vector_each (submitter, &observation->submitters) {
        if ((*submitter)->key.disk != disk->device)
            continue;
        arena_push(model->arena, &device.submitters, submission_of(model->arena, *submitter));
        device.used |= (*submitter)->key.in_workload != 0;
    }
    settle_submissions(&device.submitters);
    vector_each (volume, &observation->volumes) {
        bool on_it = io_names_include(&(*volume)->disks, disk->counters.name);
        if (!on_it && (*volume)->key.kind != IO_VOLUME_UNNAMED)
            continue;
        device.used |= on_it && io_volume_was_changed(*volume);
        for (size_t family = 0; family < IO_FAMILIES; family++) {
            device.calls[family] += (*volume)->counters.calls[family].calls;
            device.call_bytes[family] += (*volume)->counters.calls[family].bytes;
        }
    }
    return device;
}

static struct io_device_report *find_device(const struct io_report *report, const char *name)
{
    vector_each (device, &report->devices)
        if (string_equal(device->disk->counters.name, name))
            return device;
    return NULL;
}

static void mark_used(const struct io_report *report, struct io_device_report *device)
{
    device->used = true;
    vector_each (name, &device->disk->below) {
        struct io_device_report *below = find_device(report, *name);
        if (below && !below->used)
            mark_used(report, below);
    }
}

static int compare_devices(const void *left, const void *right)
{
    const struct io_device_report *a = left, *b = right;
    int order = descending(a->in_focus, b->in_focus);
    if (!order)
        order = descending(a->disk->below.count > 0, b->disk->below.count > 0);
    if (!order)
        order = descending(a->bios.bytes, b->bios.bytes);
    return order ? order : strverscmp(a->disk->counters.name, b->disk->counters.name);
}

/* A workload that does no I/O, such as `sleep 10`, is a way to look at every device. */
static bool all_in_focus(const struct model *model)
{
    bool idle = true;
    vector_each (device, &model->report->devices)
        idle &= !device->used;
    vector_each (volume, &model->observation->volumes)
        idle &= (*volume)->key.kind < IO_VOLUME_FILESYSTEM || !io_volume_was_changed(*volume);
    return idle || model->observation->chosen_disks.count > 0 ||
           model->observation->run.scope == IO_SCOPE_SYSTEM;
}

static void report_devices(const struct model *model)
{
    struct io_report *report = model->report;
    vector_each (disk, &model->observation->disks)
        arena_push(model->arena, &report->devices, report_device(model, *disk));
    vector_each (device, &report->devices)
        if (device->used)
            mark_used(report, device);
    bool all = all_in_focus(model);
    vector_each (device, &report->devices)
        device->in_focus = all || device->used;
    vector_sort(&report->devices, compare_devices);
}

static bool any_in_focus(const struct io_report *report, const string_vector *disks)
{
    vector_each (name, disks) {
        const struct io_device_report *device = find_device(report, *name);
        if (device && device->in_focus)
            return true;
    }
    return false;
}

static void sum_submitters(const struct model *model)
{
    struct io_report *report = model->report;
    vector_each (each, &model->observation->submitters) {
        const struct io_submitter *submitter = *each;
        bool in_focus = false;
        vector_each (device, &report->devices)
            in_focus |= device->in_focus && device->disk->device == submitter->key.disk;
        /* What a stacked device passes down was counted as it entered that device. */
        if (!in_focus || any_in_focus(report, &submitter->above))
            continue;
        arena_push(model->arena, &report->submitters, submission_of(model->arena, submitter));
        report->writeback_bytes += submitter->counters.writeback_bytes;
        if (submitter->key.in_workload)
            report->own_writeback_bytes += submitter->counters.writeback_bytes;
    }
    settle_submissions(&report->submitters);
}

static bool is_journal_missing(const struct io_observation *observation,
                               const struct io_volume *volume)
{
    static const struct {
        const char *type;
        enum io_layer layer;
    } known[] = {{"ext4", IO_LAYER_EXT4},
                 {"ext3", IO_LAYER_EXT4},
                 {"xfs", IO_LAYER_XFS},
                 {"btrfs", IO_LAYER_BTRFS}};
    static const char *const without[] = {"ext2",  "vfat",      "msdos",    "exfat",  "tmpfs",
                                          "ramfs", "hugetlbfs", "devtmpfs", "overlay"};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (string_equal(volume->counters.type, known[i].type))
            return observation->missing[known[i].layer];
    for (size_t i = 0; i < COUNT_OF(without); i++)
        if (string_equal(volume->counters.type, without[i]))
            return false;
    return volume->key.kind == IO_VOLUME_FILESYSTEM;
}

static int compare_filesystems(const void *left, const void *right)
{
    const struct io_filesystem_report *a = left, *b = right;
    int order = descending(a->changed, b->changed);
    if (!order)
        order = descending(a->volume->disks.count > 0, b->volume->disks.count > 0);
    return order ? order : strverscmp(a->volume->counters.source, b->volume->counters.source);
}

static void report_filesystems(const struct model *model)
{
    struct io_report *report = model->report;
    vector_each (each, &model->observation->volumes) {
        const struct io_volume *volume = *each;
        struct io_filesystem_report filesystem = {volume, io_volume_was_changed(volume),
                                                  is_journal_missing(model->observation, volume)};
        if (volume->key.kind < IO_VOLUME_FILESYSTEM ||
            !io_volume_is_watched(model->observation, volume) ||
            !(filesystem.changed || any_in_focus(report, &volume->disks)))
            continue;
        arena_push(model->arena, &report->filesystems, filesystem);
        report->missing.journal |= filesystem.journal_missing && filesystem.changed;
        /* We see writeback in bios, and a network filesystem makes none. */
        report->missing.writeback |= volume->counters.pages_dirtied && !volume->disks.count;
        report->writeback_bytes += volume->counters.compressed_writeback_bytes;
        report->journal.commits += volume->counters.journal.commits;
        report->journal.log_syncs += volume->counters.journal.log_syncs;
        for (size_t reason = 0; reason < IO_REASONS; reason++)
            report->flushed_files[reason] += volume->counters.flushed_files[reason];
    }
    vector_sort(&report->filesystems, compare_filesystems);
}

void io_report_build(struct arena *arena, const struct io_observation *observation,
                     struct io_report *report)
{
    const bool *missing = observation->missing;
    *report = (struct io_report){
        .run = &observation->run,
        .missing = {.calls = missing[IO_LAYER_CALLS],
                    .pages = missing[IO_LAYER_PAGES],
                    .unwritten = missing[IO_LAYER_UNWRITTEN],
                    .throttling = missing[IO_LAYER_THROTTLING],
                    .writeback = missing[IO_LAYER_BLOCK],
                    .flushers = missing[IO_LAYER_FLUSHERS],
                    .block = missing[IO_LAYER_BLOCK]},
    };
    for (size_t loss = 0; loss < IO_LOSSES; loss++) {
        report->losses[loss] = observation->losses[loss];
        report->lost_events += observation->losses[loss];
    }
    struct model model = {arena, observation, report};
    sum_workload(&model);
    if (!report->missing.block)
        report_devices(&model);
    sum_submitters(&model);
    report_filesystems(&model);
}
