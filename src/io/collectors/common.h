/* What all the collectors share: the control block, each thread's state, and ways to count. */
#pragma once

#include <linux/magic.h>

#include "io/collectors/kernel.h"
#include "io/counters.h"

struct io_control control;

/* Entries are allocated as they are needed, so a generous limit costs little. */
#define TABLE(name, key_type, value_type, limit)                                                   \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_HASH);                                                           \
        __uint(map_flags, BPF_F_NO_PREALLOC);                                                      \
        __uint(max_entries, limit);                                                                \
        __uint(key_size, sizeof(key_type));                                                        \
        __uint(value_size, sizeof(value_type));                                                    \
    } name SEC(".maps")

/*
 * The kernel never runs a program twice at once on one CPU. So a counter of one CPU and one program
 * is simply added to, and only the others need this.
 */
#define ADD(counter, amount) ((void)__sync_fetch_and_add(&(counter), amount))

struct volume {
    struct io_volume_key key;
    const struct super_block *super; /* NULL where it is not known */
};

struct file_identity {
    const struct inode *inode;
    uint64_t number;
    struct io_volume_key volume;
};

struct thread {
    uint64_t call_began_ns; /* zero outside a call */
    struct volume source, target;
    struct file_identity last_written;
    struct io_volume_key last_changed;
    uint64_t pause_began_ns;
    uint32_t wants_pause;
    uint32_t flushing; /* 1 + an io_reason, in a flusher at work */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread);
} threads SEC(".maps");

TABLE(volumes, struct io_volume_key, struct io_volume_counters, 16384);

static __always_inline void count_loss(enum io_loss loss)
{
    ADD(control.losses[loss], 1);
}

static __always_inline struct thread *thread_of(struct task_struct *task)
{
    struct thread *thread =
        bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!thread)
        count_loss(IO_LOSS_TABLE_FULL);
    return thread;
}

static __always_inline void *find_or_add(void *table, const void *key)
{
    void *value = bpf_map_lookup_elem(table, key);
    if (value)
        return value;
    bpf_map_update_elem(table, key, &control.zeroes, BPF_NOEXIST);
    value = bpf_map_lookup_elem(table, key);
    if (!value)
        count_loss(IO_LOSS_TABLE_FULL);
    return value;
}

/* The number of bits that the value needs. It has no branch, which spares the verifier. */
static __always_inline uint64_t bit_length(uint64_t value)
{
    for (int shift = 1; shift < 64; shift *= 2)
        value |= value >> shift;
    return __builtin_popcountll(value);
}

static __always_inline void distribution_add(struct io_distribution *distribution, uint64_t value,
                                             bool shared)
{
    uint64_t bucket = 1 + bit_length(value);
    barrier_var(bucket);
    if (bucket >= IO_BUCKETS)
        bucket = IO_BUCKETS - 1;
    if (shared) {
        ADD(distribution->buckets[bucket], 1);
        ADD(distribution->sum, value);
    } else {
        distribution->buckets[bucket]++;
        distribution->sum += value;
    }
    if (value > distribution->maximum)
        distribution->maximum = value;
}

static __always_inline bool same_volume(struct io_volume_key left, struct io_volume_key right)
{
    return left.device == right.device && left.kind == right.kind;
}

static __always_inline struct volume volume_of_filesystem(const struct super_block *super)
{
    return (struct volume){{KERNEL_READ(super_block, super, s_dev), IO_VOLUME_FILESYSTEM, 0},
                           super};
}

/* Filesystems whose regular files are the kernel's controls and hold no data. */
static __always_inline bool is_interface(unsigned long magic)
{
    enum { CONFIGFS_MAGIC = 0x62656570 };
    switch (magic) {
    case PROC_SUPER_MAGIC:
    case SYSFS_MAGIC:
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC:
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
    case SECURITYFS_MAGIC:
    case SELINUX_MAGIC:
    case CONFIGFS_MAGIC:
    case BPF_FS_MAGIC:
    case ANON_INODE_FS_MAGIC:
        return true;
    default:
        return false;
    }
}

/* btrfs keeps its trees in the cache of an inode whose mode it never sets, so that may be any. */
static __always_inline unsigned type_of_cache(unsigned mode, uint64_t number, unsigned long magic)
{
    enum { BTRFS_TREE_INODE = 1 };
    return magic == BTRFS_SUPER_MAGIC && number == BTRFS_TREE_INODE ? 0 : mode & MODE_TYPE;
}

/* For a block device this takes the inode that holds its cache, not the one in /dev. */
static __always_inline struct volume volume_of_inode(const struct inode *inode)
{
    unsigned type = KERNEL_READ(inode, inode, i_mode) & MODE_TYPE;
    if (type == MODE_BLOCK)
        return (struct volume){{KERNEL_READ(inode, inode, i_rdev), IO_VOLUME_RAW, 0}, NULL};
    if (type != MODE_REGULAR && type != MODE_DIRECTORY)
        return (struct volume){0};
    const struct super_block *super = KERNEL_READ(inode, inode, i_sb);
    if (is_interface(KERNEL_READ(super_block, super, s_magic)))
        return (struct volume){0};
    return volume_of_filesystem(super);
}

static __always_inline struct io_volume_counters *counters_of_volume(struct volume volume)
{
    struct io_volume_key key = volume.key;
    key.cpu = bpf_get_smp_processor_id();
    struct io_volume_counters *counters = find_or_add(&volumes, &key);
    if (counters && !counters->source[0] && volume.super) {
        const struct super_block *super = volume.super;
        bpf_probe_read_kernel_str(counters->type, IO_NAME_SIZE, BPF_CORE_READ(super, s_type, name));
        bpf_core_read_str(counters->source, IO_NAME_SIZE, &super->s_id);
    }
    return counters;
}
