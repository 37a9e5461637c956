/*
 * Each filesystem's commits, and whether the workload changed its metadata: mkdir, rename and rm
 * touch a filesystem without a write call or a dirty page. Some kernels' verifiers demand a check
 * for NULL on every argument of a module's event.
 */
#pragma once

#include "io/collectors/workload.h"

static __always_inline struct io_journal *journal_of(struct volume volume)
{
    if (control.phase == IO_PHASE_OFF)
        return NULL;
    struct io_volume_counters *counters = counters_of_volume(volume);
    return counters ? &counters->journal : NULL;
}

static __always_inline int count_commit(struct volume volume)
{
    struct io_journal *journal = journal_of(volume);
    if (journal)
        ADD(journal->commits, 1);
    return 0;
}

static __always_inline int count_log_sync(const struct super_block *super)
{
    struct io_journal *journal = journal_of(volume_of_filesystem(super));
    if (journal)
        ADD(journal->log_syncs, 1);
    return 0;
}

/* These events come several times a write, so a thread notes only a change of filesystem. */
static __always_inline int note_change(uint32_t device, const struct super_block *super)
{
    struct volume volume = {{device, IO_VOLUME_FILESYSTEM, 0}, super};
    struct task_struct *task = working_task();
    struct thread *thread = task ? thread_of(task) : NULL;
    if (!thread || same_volume(thread->last_changed, volume.key))
        return 0;
    thread->last_changed = volume.key;
    struct io_volume_counters *counters = counters_of_volume(volume);
    if (counters)
        ADD(counters->metadata_changes, 1);
    return 0;
}

/* Fires once a commit, and unlike jbd2_end_commit names the filesystem's device outright. */
SEC("tp_btf/jbd2_run_stats")
int ext4_commit(uint64_t *arguments)
{
    return count_commit((struct volume){{arguments[0], IO_VOLUME_FILESYSTEM, 0}, NULL});
}

SEC("tp_btf/ext4_fc_commit_stop")
int ext4_fast_commit(uint64_t *arguments)
{
    enum { EXT4_FC_STATUS_OK = 0 };
    const struct super_block *super = (void *)arguments[0];
    return super && (int)arguments[2] == EXT4_FC_STATUS_OK ? count_log_sync(super) : 0;
}

SEC("tp_btf/jbd2_handle_start")
int ext4_change(uint64_t *arguments)
{
    return note_change(arguments[0], NULL);
}

/* A write of a log buffer. xfs_log_force would count each force twice, and idle ones too. */
SEC("tp_btf/xlog_iclog_write")
int xfs_commit(uint64_t *arguments)
{
    const struct xlog_in_core *buffer = (void *)arguments[0];
    return buffer ? count_commit(volume_of_filesystem(buffer->ic_log->l_mp->m_super)) : 0;
}

SEC("tp_btf/xfs_log_reserve")
int xfs_change(uint64_t *arguments)
{
    const struct xlog *log = (void *)arguments[0];
    return log ? note_change(log->l_mp->m_super->s_dev, log->l_mp->m_super) : 0;
}

/*
 * Older kernels pass the filesystem, once a commit. Newer ones pass a handle, at each stage of a
 * commit. Only a filesystem has a superblock that points back at it.
 */
SEC("tp_btf/btrfs_transaction_commit")
int btrfs_commit(uint64_t *arguments)
{
    const struct btrfs_fs_info *filesystem = (void *)arguments[0];
    const struct btrfs_trans_handle *handle = (void *)filesystem;
    if (!filesystem)
        return 0;
    const struct super_block *super = BPF_CORE_READ(filesystem, sb);
    if (BPF_CORE_READ(super, s_fs_info) == filesystem)
        return count_commit(volume_of_filesystem(super));
    if (BPF_CORE_READ(handle, transaction, state) !=
        KERNEL_VALUE(btrfs_trans_state, TRANS_STATE_COMPLETED))
        return 0;
    return count_commit(volume_of_filesystem(BPF_CORE_READ(handle, fs_info, sb)));
}

SEC("tp_btf/btrfs_space_reservation")
int btrfs_change(uint64_t *arguments)
{
    const struct btrfs_fs_info *filesystem = (void *)arguments[0];
    return filesystem ? note_change(filesystem->sb->s_dev, filesystem->sb) : 0;
}

SEC("tp_btf/btrfs_sync_file")
int btrfs_fsync(uint64_t *arguments)
{
    const struct file *file = (void *)arguments[0];
    return file ? count_log_sync(file->f_inode->i_sb) : 0;
}

SEC("tp_btf/btrfs_sync_file_enter")
int btrfs_fsync_renamed(uint64_t *arguments)
{
    const struct file *file = (void *)arguments[0];
    return file ? count_log_sync(file->f_inode->i_sb) : 0;
}
