/*
 * All that was learnt about one run, as plain data: the kernel's counters, how the machine's
 * devices are stacked, and what the run itself was. The model needs nothing else.
 */
#pragma once

#include <stdbool.h>

#include "base/vector.h"
#include "io/counters.h"

/* A part of the path that the kernel may be unable to show. */
enum io_layer {
    IO_LAYER_FAMILY, /* who belongs to the workload */
    IO_LAYER_CALLS,
    IO_LAYER_PAGES,
    IO_LAYER_UNWRITTEN,
    IO_LAYER_THROTTLING,
    IO_LAYER_FLUSHERS,
    IO_LAYER_EXT4,
    IO_LAYER_XFS,
    IO_LAYER_BTRFS,
    IO_LAYER_BLOCK,
    IO_LAYERS
};

enum io_scope { IO_SCOPE_COMMAND, IO_SCOPE_PROCESS, IO_SCOPE_SYSTEM };

/* What follows the workload's end. */
enum io_aftermath { IO_AFTERMATH_NONE, IO_AFTERMATH_SYNC, IO_AFTERMATH_WAIT };

struct io_run {
    enum io_scope scope;
    string_vector command; /* for a running process, just its name */
    int pid;
    int exit_status; /* of a command, as a shell gives it */
    uint64_t duration_ns, aftermath_ns;
    enum io_aftermath aftermath;
    bool aftermath_incomplete; /* the wait was interrupted, or the sync failed */
    uint32_t page_size;
};

struct io_unwritten {
    uint64_t files, bytes;
};

struct io_volume {
    struct io_volume_key key;
    struct io_volume_counters counters;
    struct io_unwritten unwritten; /* at the workload's end */
    string_vector disks;           /* every disk under it, from the top down */
};

struct io_disk {
    uint32_t device;
    struct io_disk_counters counters;
    uint64_t in_flight; /* issued, and not complete at the end */
    string_vector below;
};

struct io_submitter {
    struct io_submitter_key key;
    struct io_submitter_counters counters;
    string_vector above; /* the devices that are built on the partition that it wrote to */
};

struct io_observation {
    struct arena arena;
    struct io_run run;
    string_vector chosen_disks; /* empty if all were watched */
    bool missing[IO_LAYERS];
    uint64_t losses[IO_LOSSES];
    VECTOR(struct io_volume *) volumes;
    VECTOR(struct io_disk *) disks;
    VECTOR(struct io_submitter *) submitters;
};

/* Whether the workload wrote to it, synced it or changed its metadata. */
bool io_volume_was_changed(const struct io_volume *volume);
/* False if disks were chosen and the volume is known to be on none of them. */
bool io_volume_is_watched(const struct io_observation *observation, const struct io_volume *volume);
bool io_names_include(const string_vector *names, const char *name);

uint64_t io_distribution_count(const struct io_distribution *distribution);
void io_calls_add(struct io_calls *total, const struct io_calls *part);
void io_volume_counters_add(struct io_volume_counters *total,
                            const struct io_volume_counters *part);
void io_disk_counters_add(struct io_disk_counters *total, const struct io_disk_counters *part);
void io_submitter_counters_add(struct io_submitter_counters *total,
                               const struct io_submitter_counters *part);
