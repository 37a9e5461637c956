#include "io/observation.h"

#include <string.h>

#include "base/text.h"

bool io_volume_was_changed(const struct io_volume *volume)
{
    const struct io_volume_counters *counters = &volume->counters;
    return counters->calls[IO_FAMILY_WRITE].bytes || counters->calls[IO_FAMILY_SYNC].calls ||
           counters->pages_dirtied || counters->metadata_changes;
}

bool io_names_include(const string_vector *names, const char *name)
{
    vector_each (other, names)
        if (string_equal(*other, name))
            return true;
    return false;
}

bool io_volume_is_watched(const struct io_observation *observation, const struct io_volume *volume)
{
    /* An overlay passes its calls on to filesystems that we do not see. */
    if (observation->chosen_disks.count == 0 || volume->key.kind == IO_VOLUME_UNNAMED ||
        string_equal(volume->counters.type, "overlay"))
        return true;
    vector_each (disk, &volume->disks)
        if (io_names_include(&observation->chosen_disks, *disk))
            return true;
    return false;
}

uint64_t io_distribution_count(const struct io_distribution *distribution)
{
    uint64_t count = 0;
    for (size_t bucket = 0; bucket < IO_BUCKETS; bucket++)
        count += distribution->buckets[bucket];
    return count;
}

static void add_distribution(struct io_distribution *total, const struct io_distribution *part)
{
    total->sum += part->sum;
    if (part->maximum > total->maximum)
        total->maximum = part->maximum;
    for (size_t bucket = 0; bucket < IO_BUCKETS; bucket++)
        total->buckets[bucket] += part->buckets[bucket];
}

static void add_amount(struct io_amount *total, const struct io_amount *part)
{
    total->count += part->count;
    total->bytes += part->bytes;
}

static void take_name(char total[IO_NAME_SIZE], const char part[IO_NAME_SIZE])
{
    if (!total[0])
        memcpy(total, part, IO_NAME_SIZE - 1);
}

void io_calls_add(struct io_calls *total, const struct io_calls *part)
{
    total->calls += part->calls;
    total->bytes += part->bytes;
    total->errors += part->errors;
    add_distribution(&total->latency, &part->latency);
}

void io_volume_counters_add(struct io_volume_counters *total, const struct io_volume_counters *part)
{
    take_name(total->type, part->type);
    take_name(total->source, part->source);
    for (size_t family = 0; family < IO_FAMILIES; family++)
        io_calls_add(&total->calls[family], &part->calls[family]);
    total->asynchronous_calls += part->asynchronous_calls;
    total->metadata_changes += part->metadata_changes;
    total->pages_dirtied += part->pages_dirtied;
    total->pauses += part->pauses;
    total->throttled_ns += part->throttled_ns;
    for (size_t reason = 0; reason < IO_REASONS; reason++)
        total->flushed_files[reason] += part->flushed_files[reason];
    total->compressed_writeback_bytes += part->compressed_writeback_bytes;
    total->journal.commits += part->journal.commits;
    total->journal.log_syncs += part->journal.log_syncs;
}

void io_disk_counters_add(struct io_disk_counters *total, const struct io_disk_counters *part)
{
    take_name(total->name, part->name);
    total->takes_requests |= part->takes_requests;
    for (size_t kind = 0; kind < IO_KINDS; kind++) {
        add_amount(&total->bios[kind], &part->bios[kind]);
        add_amount(&total->requests[kind], &part->requests[kind]);
    }
    total->preflush_bios += part->preflush_bios;
    total->fua_bios += part->fua_bios;
    total->splits += part->splits;
    total->bio_merges += part->bio_merges;
    total->request_merges += part->request_merges;
    total->fua_requests += part->fua_requests;
    total->failed_requests += part->failed_requests;
    for (size_t kind = 0; kind < IO_TIMED_KINDS; kind++) {
        add_distribution(&total->shapes[kind].size, &part->shapes[kind].size);
        add_distribution(&total->shapes[kind].queue_time, &part->shapes[kind].queue_time);
        add_distribution(&total->shapes[kind].device_time, &part->shapes[kind].device_time);
    }
}

void io_submitter_counters_add(struct io_submitter_counters *total,
                               const struct io_submitter_counters *part)
{
    total->bios += part->bios;
    total->bytes += part->bytes;
    total->writeback_bytes += part->writeback_bytes;
}
