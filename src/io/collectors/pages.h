/* The page cache: what the workload dirties, how long it is throttled, and the flushers' work. */
#pragma once

#include "io/collectors/files.h"
#include "io/collectors/workload.h"

/* Filesystems keep their metadata in the page cache too, some of it in their device's own. */
static __always_inline bool holds_data(const struct thread *thread,
                                       const struct address_space *mapping)
{
    const struct inode *inode = mapping->host;
    unsigned type = type_of_cache(inode->i_mode, inode->i_ino, inode->i_sb->s_magic);
    if (type != MODE_BLOCK)
        return type == MODE_REGULAR;
    return mapping->i_mmap_writable.counter > 0 ||
           (thread->call_began_ns && thread->target.key.kind == IO_VOLUME_RAW);
}

SEC("tp_btf/writeback_dirty_folio")
int pages_dirtied(uint64_t *arguments)
{
    const struct folio *folio = (void *)arguments[0];
    const struct address_space *mapping = (void *)arguments[1];
    struct task_struct *task = working_task();
    struct thread *thread = task && mapping ? thread_of(task) : NULL;
    if (!thread || !holds_data(thread, mapping))
        return 0;
    const struct inode *inode = mapping->host;
    struct volume volume = {{inode->i_rdev, IO_VOLUME_RAW, 0}, NULL};
    if ((inode->i_mode & MODE_TYPE) == MODE_REGULAR)
        volume = (struct volume){{inode->i_sb->s_dev, IO_VOLUME_FILESYSTEM, 0}, inode->i_sb};
    remember_file(thread, inode, volume.key);
    struct io_volume_counters *counters = counters_of_volume(volume);
    if (counters)
        counters->pages_dirtied += folio_pages(folio);
    return 0;
}

/* The event also fires where no pause is due, and the sleep is longer than the one asked for. */
SEC("tp_btf/balance_dirty_pages")
int throttle_decision(uint64_t *arguments)
{
    struct task_struct *task = working_task();
    int64_t pause = 0;
    if (!task)
        return 0;
    /* The barriers keep the loads apart: the verifier wants a constant offset in each. */
    if (bpf_core_type_exists(btf_trace_balance_dirty_pages___twelve)) {
        pause = arguments[10];
        barrier_var(pause);
    } else if (bpf_core_type_exists(btf_trace_balance_dirty_pages___eight)) {
        pause = arguments[6];
        barrier();
    } else {
        control.unreadable_pause = true;
    }
    struct thread *thread = pause > 0 ? thread_of(task) : NULL;
    if (thread && !thread->wants_pause) {
        thread->wants_pause = true;
        ADD(control.pausing_threads, 1);
    }
    return 0;
}

static __always_inline void end_pause(struct thread *thread)
{
    thread->wants_pause = false;
    thread->pause_began_ns = 0;
    ADD(control.pausing_threads, -1);
}

static __always_inline void count_pause(const struct thread *thread)
{
    struct volume volume = {thread->last_written.volume, NULL};
    if (volume.key.kind == IO_VOLUME_NONE)
        volume.key.kind = IO_VOLUME_UNNAMED;
    struct io_volume_counters *counters = counters_of_volume(volume);
    if (counters) {
        ADD(counters->pauses, 1);
        ADD(counters->throttled_ns, bpf_ktime_get_ns() - thread->pause_began_ns);
    }
}

/* Times the sleep itself. While nobody is being throttled, this is one load and one branch. */
SEC("tp_btf/sched_switch")
int throttle_sleep(uint64_t *arguments)
{
    if (!control.pausing_threads)
        return 0;
    bool preempted = arguments[0];
    struct task_struct *leaving = (void *)arguments[1], *entering = (void *)arguments[2];
    uint32_t state = arguments[3];

    struct thread *thread = bpf_task_storage_get(&threads, leaving, NULL, 0);
    if (thread && thread->wants_pause && !preempted) {
        /* A write that may not block, as from io_uring, is refused and does not sleep. */
        if (state == TASK_KILLABLE && BPF_CORE_READ_BITFIELD(leaving, in_iowait))
            thread->pause_began_ns = bpf_ktime_get_ns();
        else
            end_pause(thread);
    }
    thread = bpf_task_storage_get(&threads, entering, NULL, 0);
    if (thread && thread->pause_began_ns) {
        if (control.phase == IO_PHASE_WORKLOAD)
            count_pause(thread);
        end_pause(thread);
    }
    return 0;
}

static __always_inline enum io_reason reason_of(const struct wb_writeback_work *work)
{
    uint32_t reason = work->reason;
    if (reason == KERNEL_VALUE(wb_reason, WB_REASON_SYNC))
        return IO_REASON_SYNC;
    if (reason == KERNEL_VALUE(wb_reason, WB_REASON_PERIODIC))
        return IO_REASON_PERIODIC;
    if (reason == KERNEL_VALUE(wb_reason, WB_REASON_BACKGROUND))
        return IO_REASON_BACKGROUND;
    if (reason == KERNEL_VALUE(wb_reason, WB_REASON_VMSCAN))
        return IO_REASON_MEMORY;
    return IO_REASON_OTHER;
}

SEC("tp_btf/writeback_start")
int flusher_start(uint64_t *arguments)
{
    struct thread *thread = thread_of(bpf_get_current_task_btf());
    if (thread)
        thread->flushing = 1 + reason_of((void *)arguments[1]);
    return 0;
}

SEC("tp_btf/writeback_written")
int flusher_end(uint64_t *arguments)
{
    struct thread *thread = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, 0);
    if (thread)
        thread->flushing = 0;
    return 0;
}

SEC("tp_btf/writeback_single_inode_start")
int flusher_file(uint64_t *arguments)
{
    const struct inode *inode = (void *)arguments[0];
    if (control.phase == IO_PHASE_OFF ||
        type_of_cache(inode->i_mode, inode->i_ino, inode->i_sb->s_magic) != MODE_REGULAR)
        return 0;
    struct thread *thread = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, 0);
    struct io_volume_counters *counters = counters_of_volume(volume_of_filesystem(inode->i_sb));
    uint64_t reason = thread && thread->flushing ? thread->flushing - 1 : IO_REASON_OTHER;
    barrier_var(reason);
    if (counters && reason < IO_REASONS)
        ADD(counters->flushed_files[reason], 1);
    return 0;
}

/* Compressed data is written from pages of no file, so its bios cannot be told from others. */
SEC("tp_btf/btrfs_ordered_extent_add")
int btrfs_compressed(uint64_t *arguments)
{
    const struct btrfs_inode *inode = (void *)arguments[0];
    const struct btrfs_ordered_extent *extent = (void *)arguments[1];
    if (control.phase == IO_PHASE_OFF || !inode || !extent || !extent->compress_type)
        return 0;
    struct io_volume_counters *counters =
        counters_of_volume(volume_of_filesystem(inode->vfs_inode.i_sb));
    if (counters)
        counters->compressed_writeback_bytes += extent->disk_num_bytes;
    return 0;
}
