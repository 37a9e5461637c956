/* What the collectors sum in the kernel. The BPF programs and the host share these layouts. */
#pragma once

#include <stdint.h>

enum {
    IO_BUCKETS = 42, /* up to 2^40: 18 minutes, in nanoseconds */
    IO_NAME_SIZE = 32,
    IO_COMM_SIZE = 16,
    IO_PID_LIMIT = 1 << 22, /* the kernel's PID_MAX_LIMIT */
};

/* A device's number is in the kernel's own encoding, which is not that of dev_t. */
static inline uint32_t io_device_number(uint32_t major, uint32_t minor)
{
    return major << 20 | minor;
}

static inline uint32_t io_major(uint32_t device)
{
    return device >> 20;
}

static inline uint32_t io_minor(uint32_t device)
{
    return device & 0xfffff;
}

/* The buckets are those of a logarithmic histogram_scale. The last takes all that is larger. */
struct io_distribution {
    uint64_t sum, maximum;
    uint64_t buckets[IO_BUCKETS];
};

/* A volume is where a file's data lives. */
enum io_volume_kind {
    IO_VOLUME_NONE,       /* a pipe, socket, terminal or file of /proc */
    IO_VOLUME_UNNAMED,    /* the call names no file, as with sync() */
    IO_VOLUME_FILESYSTEM, /* `device` is the superblock's, which for btrfs is no real device */
    IO_VOLUME_RAW,        /* a block device, opened directly */
};

/* Counters are kept apart by CPU so that CPUs do not contend. Elsewhere `cpu` is zero. */
struct io_volume_key {
    uint32_t device;
    uint16_t kind, cpu;
};

enum io_family { IO_FAMILY_READ, IO_FAMILY_WRITE, IO_FAMILY_SYNC, IO_FAMILIES };

struct io_calls {
    uint64_t calls, bytes, errors;
    struct io_distribution latency;
};

/* Why the kernel's flusher threads wrote a file. */
enum io_reason {
    IO_REASON_SYNC,
    IO_REASON_PERIODIC,
    IO_REASON_BACKGROUND,
    IO_REASON_MEMORY,
    IO_REASON_OTHER,
    IO_REASONS
};

struct io_journal {
    uint64_t commits;
    uint64_t log_syncs; /* ext4's fast commits and btrfs's fsyncs, which avoid a full commit */
};

struct io_volume_counters {
    char type[IO_NAME_SIZE], source[IO_NAME_SIZE]; /* "ext4" and "vda1" */
    /* The workload's own. */
    struct io_calls calls[IO_FAMILIES];
    uint64_t asynchronous_calls, metadata_changes;
    uint64_t pages_dirtied, pauses, throttled_ns;
    /* Anyone's. */
    uint64_t flushed_files[IO_REASONS];
    uint64_t compressed_writeback_bytes;
    struct io_journal journal;
};

struct io_disk_key {
    uint32_t device, cpu;
};

enum io_kind {
    IO_KIND_READ,
    IO_KIND_WRITE,
    IO_KIND_FLUSH,
    IO_TIMED_KINDS,
    IO_KIND_DISCARD = IO_TIMED_KINDS,
    IO_KIND_ZERO,
    IO_KIND_OTHER,
    IO_KINDS
};

struct io_amount {
    uint64_t count, bytes;
};

struct io_request_shapes {
    struct io_distribution size, queue_time, device_time;
};

struct io_disk_counters {
    char name[IO_NAME_SIZE];
    uint64_t takes_requests;         /* zero for a device that works on bios, like most of dm */
    struct io_amount bios[IO_KINDS]; /* a flush here is a bio that carries no data */
    uint64_t preflush_bios, fua_bios;
    uint64_t splits, bio_merges, request_merges;
    struct io_amount requests[IO_KINDS];
    uint64_t fua_requests, failed_requests;
    struct io_request_shapes shapes[IO_TIMED_KINDS];
};

struct io_submitter_key {
    char comm[IO_COMM_SIZE];
    uint32_t partition; /* or the disk itself */
    uint32_t disk;
    uint16_t in_workload, cpu;
};

struct io_submitter_counters {
    uint64_t bios, bytes;
    uint64_t writeback_bytes; /* file data on its way out of the page cache */
};

/* A request that the driver holds. */
struct io_flight {
    uint64_t issued_ns;
    uint32_t disk, bytes;
};

/* A file that the workload wrote, with data that has not reached its device. */
struct io_unwritten_file {
    struct io_volume_key volume;
    uint64_t bytes;
};

enum io_phase {
    IO_PHASE_OFF,
    IO_PHASE_WORKLOAD,
    IO_PHASE_AFTERMATH, /* only the layers below the page cache count */
};

enum io_loss {
    IO_LOSS_TABLE_FULL,
    IO_LOSS_SKIPPED, /* the kernel did not run a program, as it was already running on that CPU */
    IO_LOSSES
};

/* The collectors' global variable, which the host maps into its own memory. */
struct io_control {
    uint32_t phase;
    uint32_t only_members;  /* otherwise every process is the workload */
    uint32_t pid_namespace; /* the inode number of sonde's; zero for the machine's own */
    uint32_t only_chosen_disks;
    uint32_t pausing_threads;
    uint32_t unreadable_pause; /* the throttling event has a form that we do not know */
    uint64_t losses[IO_LOSSES];
    struct io_unwritten_file counted; /* the answer of the census */
    union {
        struct io_volume_counters volume;
        struct io_disk_counters disk;
    } zeroes;                            /* first values, too large for a BPF program's stack */
    uint64_t members[IO_PID_LIMIT / 64]; /* a bit for each process, by the PID that sonde sees */
};
