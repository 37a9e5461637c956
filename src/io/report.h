/* The findings of `sonde io`. The model makes them, and every format renders them as they are. */
#pragma once

#include "base/text.h"
#include "io/observation.h"

struct io_submission {
    const char *comm;
    bool in_workload;
    struct io_submitter_counters counters;
};

/* The busiest comes first. */
typedef VECTOR(struct io_submission) io_submission_vector;

struct io_filesystem_report {
    const struct io_volume *volume;
    bool changed;         /* by the workload */
    bool journal_missing; /* it may have a journal, and we cannot see it */
};

struct io_device_report {
    const struct io_disk *disk;
    bool used;                       /* by the workload, directly or through a device above it */
    bool in_focus;                   /* it was used or chosen, or nothing singles any device out */
    struct io_amount bios, requests; /* of every kind, with the bytes read and written */
    uint64_t sectors_read, sectors_written;
    io_submission_vector submitters;
    /* The workload's calls on the volumes that lie on it, to set its figures against. */
    uint64_t calls[IO_FAMILIES], call_bytes[IO_FAMILIES];
};

/* Each is true where the figures of that name are unknown, rather than zero. */
struct io_missing {
    bool calls, pages, unwritten, throttling, writeback, flushers, journal, block;
};

struct io_report {
    const struct io_run *run;
    struct io_missing missing;
    uint64_t losses[IO_LOSSES], lost_events;

    /* The workload's own. */
    struct io_calls calls[IO_FAMILIES];
    struct io_amount other_calls; /* on pipes, sockets and the like, or on unchosen devices */
    uint64_t asynchronous_calls;
    uint64_t pages_dirtied, pauses, throttled_ns;
    struct io_unwritten unwritten;

    /* Anyone's, on the devices in focus. A bio that passes through several is counted once. */
    uint64_t writeback_bytes, own_writeback_bytes;
    uint64_t flushed_files[IO_REASONS];
    struct io_journal journal;
    io_submission_vector submitters;

    VECTOR(struct io_filesystem_report) filesystems;
    VECTOR(struct io_device_report) devices; /* those in focus first, each above what it rests on */
};

/* The model: a pure function. The report lives in the arena, and points into the observation. */
void io_report_build(struct arena *arena, const struct io_observation *observation,
                     struct io_report *report);

/* What the formats call things. */
extern const char *const io_family_names[IO_FAMILIES];
extern const char *const io_kind_names[IO_KINDS];
extern const char *const io_reason_names[IO_REASONS];

void io_report_write_text(struct text *out, const struct io_report *report);
/* The distributions that the text sketches, in full. */
void io_report_write_histograms(struct text *out, const struct io_report *report);
void io_report_write_json(struct text *out, const struct io_report *report);
