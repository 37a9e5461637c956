#include "io/harvest.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "base/table.h"

struct harvest {
    struct io_observation *observation;
    struct table rows; /* by key, with the CPU left out */
};

union key {
    struct io_volume_key volume;
    struct io_disk_key disk;
    struct io_submitter_key submitter;
    uint64_t request;
};

union value {
    struct io_volume_counters volume;
    struct io_disk_counters disk;
    struct io_submitter_counters submitter;
    struct io_flight flight;
};

typedef void take_entry(struct harvest *harvest, union key key, const union value *value);

static bool read_table(const struct io_collector *collector, const char *name,
                       struct harvest *harvest, take_entry *take, struct failure *failure)
{
    int table = io_collector_table(collector, name);
    union key key = {0};
    union value value;
    for (const void *last = NULL; bpf_map_get_next_key(table, last, &key) == 0; last = &key)
        if (bpf_map_lookup_elem(table, &key, &value) == 0)
            take(harvest, key, &value);
    return errno == ENOENT || fail(failure, "cannot read the table of %s: %m", name);
}

/* The row with that key. A new one is zeroed, and *is_new is set. */
static void *row_for(struct harvest *harvest, const void *key, size_t key_size, size_t row_size,
                     bool *is_new)
{
    struct arena *arena = &harvest->observation->arena;
    void **place = table_place(arena, &harvest->rows, key, key_size);
    *is_new = !*place;
    if (*is_new)
        *place = arena_allocate(arena, row_size);
    return *place;
}

static struct io_volume *volume_for(struct harvest *harvest, struct io_volume_key key)
{
    bool is_new;
    key.cpu = 0;
    struct io_volume *volume = row_for(harvest, &key, sizeof key, sizeof *volume, &is_new);
    volume->key = key;
    if (is_new)
        arena_push(&harvest->observation->arena, &harvest->observation->volumes, volume);
    return volume;
}

static struct io_disk *disk_for(struct harvest *harvest, uint32_t device)
{
    bool is_new;
    struct io_disk *disk = row_for(harvest, &device, sizeof device, sizeof *disk, &is_new);
    disk->device = device;
    if (is_new)
        arena_push(&harvest->observation->arena, &harvest->observation->disks, disk);
    return disk;
}

static void take_volume(struct harvest *harvest, union key key, const union value *value)
{
    io_volume_counters_add(&volume_for(harvest, key.volume)->counters, &value->volume);
}

static void take_disk(struct harvest *harvest, union key key, const union value *value)
{
    io_disk_counters_add(&disk_for(harvest, key.disk.device)->counters, &value->disk);
}

static void take_flight(struct harvest *harvest, union key key, const union value *value)
{
    (void)key;
    disk_for(harvest, value->flight.disk)->in_flight++;
}

static void take_submitter(struct harvest *harvest, union key key, const union value *value)
{
    bool is_new;
    key.submitter.cpu = 0;
    struct io_submitter *submitter =
        row_for(harvest, &key.submitter, sizeof key.submitter, sizeof *submitter, &is_new);
    submitter->key = key.submitter;
    io_submitter_counters_add(&submitter->counters, &value->submitter);
    if (is_new)
        arena_push(&harvest->observation->arena, &harvest->observation->submitters, submitter);
}

bool io_harvest_volumes(const struct io_collector *collector, const io_census *census,
                        struct io_observation *observation, struct failure *failure)
{
    struct harvest harvest = {.observation = observation};
    observation->volumes.count = 0;
    vector_each (file, census) {
        struct io_unwritten *unwritten = &volume_for(&harvest, file->volume)->unwritten;
        unwritten->files++;
        unwritten->bytes += file->bytes;
    }
    return read_table(collector, "volumes", &harvest, take_volume, failure);
}

bool io_harvest_rest(const struct io_collector *collector, struct io_observation *observation,
                     struct failure *failure)
{
    memcpy(observation->missing, collector->missing, sizeof observation->missing);
    observation->missing[IO_LAYER_THROTTLING] |= collector->control->unreadable_pause != 0;
    memcpy(observation->losses, collector->control->losses, sizeof observation->losses);
    observation->losses[IO_LOSS_SKIPPED] += io_collector_skipped_runs(collector);

    struct harvest disks = {.observation = observation}, submitters = disks;
    observation->disks.count = observation->submitters.count = 0;
    return read_table(collector, "disks", &disks, take_disk, failure) &&
           read_table(collector, "flights", &disks, take_flight, failure) &&
           read_table(collector, "submitters", &submitters, take_submitter, failure);
}
