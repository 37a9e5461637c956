/* The block layer, by whole disk: bios and who submits them, splits, merges and requests. */
#pragma once

#include "io/collectors/files.h"
#include "io/collectors/workload.h"

TABLE(chosen_disks, uint32_t, uint8_t, 1024);
TABLE(disks, struct io_disk_key, struct io_disk_counters, 16384);
TABLE(submitters, struct io_submitter_key, struct io_submitter_counters, 16384);
/* Keyed by the request's address: a device and a sector do not identify one. */
TABLE(flights, uint64_t, struct io_flight, 32768);

static __always_inline uint32_t disk_number(const struct gendisk *disk)
{
    return io_device_number(disk->major, disk->first_minor);
}

static __always_inline bool is_watched(const struct gendisk *disk)
{
    if (control.phase == IO_PHASE_OFF || !disk)
        return false;
    uint32_t number = disk_number(disk);
    return !control.only_chosen_disks || bpf_map_lookup_elem(&chosen_disks, &number);
}

static __always_inline struct io_disk_counters *counters_of_disk(const struct gendisk *disk)
{
    if (!is_watched(disk))
        return NULL;
    struct io_disk_key key = {disk_number(disk), bpf_get_smp_processor_id()};
    struct io_disk_counters *counters = find_or_add(&disks, &key);
    if (counters && !counters->name[0]) {
        counters->takes_requests = BPF_CORE_READ(disk, queue, mq_ops) != NULL;
        bpf_core_read_str(counters->name, IO_NAME_SIZE, &disk->disk_name);
    }
    return counters;
}

static __always_inline enum io_kind kind_of(uint32_t flags)
{
    uint32_t operation = flags & REQUEST_OPERATION_MASK;
    if (operation == KERNEL_VALUE(req_op, REQ_OP_READ))
        return IO_KIND_READ;
    if (operation == KERNEL_VALUE(req_op, REQ_OP_WRITE) ||
        operation == KERNEL_VALUE(req_op, REQ_OP_ZONE_APPEND))
        return IO_KIND_WRITE;
    if (operation == KERNEL_VALUE(req_op, REQ_OP_FLUSH))
        return IO_KIND_FLUSH;
    if (operation == KERNEL_VALUE(req_op, REQ_OP_DISCARD))
        return IO_KIND_DISCARD;
    return operation == KERNEL_VALUE(req_op, REQ_OP_WRITE_ZEROES) ? IO_KIND_ZERO : IO_KIND_OTHER;
}

/* A bio holds one sort of page throughout, so its first tells. */
static __always_inline bool is_writeback(const struct bio *bio)
{
    const struct bio_vec *vector =
        (const void *)BPF_CORE_READ(bio, bi_io_vec) +
        bio->bi_iter.bi_idx * (uint64_t)bpf_core_type_size(struct bio_vec);
    const struct folio *folio = page_folio(BPF_CORE_READ(vector, bv_page));
    if (!(folio_flags(folio) & KERNEL_BIT(pageflags, PG_writeback)))
        return false;
    /* Low bits mark anonymous memory, on its way to swap. */
    const struct address_space *mapping = BPF_CORE_READ(folio, mapping);
    if (!mapping || (uint64_t)mapping & 3)
        return false;
    const struct inode *inode = BPF_CORE_READ(mapping, host);
    unsigned type = type_of_cache(BPF_CORE_READ(inode, i_mode), BPF_CORE_READ(inode, i_ino),
                                  BPF_CORE_READ(inode, i_sb, s_magic));
    /* A device's own cache holds data if the workload wrote to it, and otherwise metadata. */
    return type == MODE_REGULAR || (type == MODE_BLOCK && bpf_map_lookup_elem(&files, &inode));
}

static __always_inline void count_submitter(const struct bio *bio, enum io_kind kind)
{
    enum { STRIPES = 4 }; /* names are many, so they do not get an entry for every CPU */
    struct io_submitter_key key = {
        .partition = bio->bi_bdev->bd_dev,
        .disk = disk_number(bio->bi_bdev->bd_disk),
        .in_workload = in_workload(bpf_get_current_task_btf()),
        .cpu = bpf_get_smp_processor_id() % STRIPES,
    };
    bpf_get_current_comm(key.comm, sizeof key.comm);
    struct io_submitter_counters *counters = find_or_add(&submitters, &key);
    if (!counters)
        return;
    ADD(counters->bios, 1);
    if (kind == IO_KIND_READ || kind == IO_KIND_WRITE)
        ADD(counters->bytes, bio->bi_iter.bi_size);
    if (kind == IO_KIND_WRITE && is_writeback(bio))
        ADD(counters->writeback_bytes, bio->bi_iter.bi_size);
}

SEC("tp_btf/block_bio_queue")
int block_bio(uint64_t *arguments)
{
    const struct bio *bio = (void *)arguments[0];
    struct io_disk_counters *counters = counters_of_disk(bio->bi_bdev->bd_disk);
    if (!counters)
        return 0;
    uint32_t flags = bio->bi_opf, bytes = bio->bi_iter.bi_size;
    enum io_kind kind = kind_of(flags);
    if (flags & KERNEL_BIT(req_flag_bits, __REQ_PREFLUSH)) {
        ADD(counters->preflush_bios, 1);
        if (bytes == 0)
            kind = IO_KIND_FLUSH;
    }
    if (flags & KERNEL_BIT(req_flag_bits, __REQ_FUA))
        ADD(counters->fua_bios, 1);
    ADD(counters->bios[kind].count, 1);
    ADD(counters->bios[kind].bytes, bytes);
    count_submitter(bio, kind);
    return 0;
}

SEC("tp_btf/block_split")
int block_split(uint64_t *arguments)
{
    const struct bio *bio = (void *)arguments[0];
    struct io_disk_counters *counters = counters_of_disk(bio->bi_bdev->bd_disk);
    if (counters)
        ADD(counters->splits, 1);
    return 0;
}

static __always_inline int count_bio_merge(const struct bio *bio)
{
    struct io_disk_counters *counters = counters_of_disk(bio->bi_bdev->bd_disk);
    if (counters)
        ADD(counters->bio_merges, 1);
    return 0;
}

SEC("tp_btf/block_bio_backmerge")
int block_back_merge(uint64_t *arguments)
{
    return count_bio_merge((void *)arguments[0]);
}

SEC("tp_btf/block_bio_frontmerge")
int block_front_merge(uint64_t *arguments)
{
    return count_bio_merge((void *)arguments[0]);
}

SEC("tp_btf/block_rq_merge")
int block_request_merge(uint64_t *arguments)
{
    const struct request *request = (void *)arguments[0];
    struct io_disk_counters *counters = counters_of_disk(request->q->disk);
    if (counters)
        ADD(counters->request_merges, 1);
    return 0;
}

/* Not I/O, and left out of the kernel's statistics too: SMART queries and the like. */
static __always_inline bool is_driver_command(const struct request *request)
{
    return (request->cmd_flags & REQUEST_OPERATION_MASK) >= KERNEL_VALUE(req_op, REQ_OP_DRV_IN);
}

/* The key is a copy: the verifier forgets the type of a pointer that a helper has seen. */
static __always_inline struct io_flight *flight_of(const struct request *request)
{
    uint64_t key = (uint64_t)request;
    return bpf_map_lookup_elem(&flights, &key);
}

static __always_inline void end_flight(const struct request *request)
{
    uint64_t key = (uint64_t)request;
    bpf_map_delete_elem(&flights, &key);
}

SEC("tp_btf/block_rq_issue")
int block_issue(uint64_t *arguments)
{
    const struct request *request = (void *)arguments[0];
    const struct gendisk *disk = request->q->disk;
    if (!is_watched(disk) || is_driver_command(request))
        return 0;
    uint64_t key = (uint64_t)request;
    struct io_flight flight = {bpf_ktime_get_ns(), disk_number(disk), request->__data_len};
    if (bpf_map_update_elem(&flights, &key, &flight, BPF_NOEXIST) == 0)
        return 0;
    /* If the address is still there, we missed the completion of its last use. */
    struct io_flight *stale = flight_of(request);
    count_loss(stale ? IO_LOSS_SKIPPED : IO_LOSS_TABLE_FULL);
    if (stale)
        *stale = flight;
    return 0;
}

/* The driver was full, and will be offered the request again. */
SEC("tp_btf/block_rq_requeue")
int block_requeue(uint64_t *arguments)
{
    end_flight((void *)arguments[0]);
    return 0;
}

static __always_inline void time_request(struct io_request_shapes *shapes,
                                         const struct request *request, uint64_t issued_ns)
{
    uint64_t now = bpf_ktime_get_ns(), made_ns = request->start_time_ns;
    distribution_add(&shapes->device_time, now > issued_ns ? now - issued_ns : 0, true);
    /* The kernel stamps no request of a queue that has neither statistics nor a scheduler. */
    if (made_ns)
        distribution_add(&shapes->queue_time, issued_ns > made_ns ? issued_ns - made_ns : 0, true);
}

/*
 * Requests count when they complete, as in /sys/block/DEV/stat. `flight` is NULL for one that was
 * issued before we began. A driver may complete a request in parts.
 */
static __always_inline void count_completion(const struct request *request, uint8_t status,
                                             uint32_t bytes, const struct io_flight *flight)
{
    enum io_kind kind = kind_of(request->cmd_flags);
    /* A write that stood for a flush, or waited for one, completes once more with no data. */
    if (!flight && bytes == 0 && kind != IO_KIND_FLUSH)
        return;
    struct io_disk_counters *counters = counters_of_disk(request->q->disk);
    bool is_last = bytes >= request->__data_len;
    if (counters)
        ADD(counters->requests[kind].bytes, bytes);
    if (counters && is_last) {
        ADD(counters->requests[kind].count, 1);
        if (request->cmd_flags & KERNEL_BIT(req_flag_bits, __REQ_FUA))
            ADD(counters->fua_requests, 1);
        if (status)
            ADD(counters->failed_requests, 1);
        if (kind < IO_KIND_FLUSH)
            distribution_add(&counters->shapes[kind].size, flight ? flight->bytes : bytes, true);
        if (kind < IO_TIMED_KINDS && flight)
            time_request(&counters->shapes[kind], request, flight->issued_ns);
    }
    if (flight && is_last && control.phase != IO_PHASE_OFF)
        end_flight(request);
}

SEC("tp_btf/block_rq_complete")
int block_complete(uint64_t *arguments)
{
    const struct request *request = (void *)arguments[0];
    if (is_watched(request->q->disk) && !is_driver_command(request))
        count_completion(request, arguments[1], arguments[2], flight_of(request));
    return 0;
}

/*
 * The kernel skips a program that an interrupt finds already running, which does happen to
 * completions. This one is attached second, and counts a request that the first left in flight.
 */
SEC("tp_btf/block_rq_complete")
int block_complete_spare(uint64_t *arguments)
{
    const struct request *request = (void *)arguments[0];
    const struct io_flight *flight = flight_of(request);
    if (flight && (uint32_t)arguments[2] >= request->__data_len)
        count_completion(request, arguments[1], arguments[2], flight);
    return 0;
}
