/*
 * The parts of the kernel's types that the collectors read. libbpf finds each field's real place,
 * and each enumerator's real value, in the running kernel's BTF. A name that ends in three
 * underscores and a word is the same type as another version of the kernel has it.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "system/architecture_syscalls.h"

/* Macros of the kernel's, which BTF does not carry. */
enum { SECTOR_SHIFT = 9, REQUEST_OPERATION_MASK = 0xff };
enum { MODE_TYPE = 0170000, MODE_REGULAR = 0100000, MODE_BLOCK = 0060000, MODE_DIRECTORY = 040000 };
enum { TASK_KILLABLE = 0x102, PID_NAMESPACE_DEPTH_LIMIT = 32 };
enum { XARRAY_SLOTS = 64, XARRAY_MARK_DIRTY = 0, XARRAY_MARK_WRITEBACK = 1 };

enum btrfs_trans_state { TRANS_STATE_COMPLETED };
enum pageflags { PG_dirty, PG_writeback, PG_head };
enum req_flag_bits { __REQ_FUA, __REQ_PREFLUSH };
enum req_op {
    REQ_OP_READ,
    REQ_OP_WRITE,
    REQ_OP_FLUSH,
    REQ_OP_DISCARD,
    REQ_OP_ZONE_APPEND,
    REQ_OP_WRITE_ZEROES,
    REQ_OP_DRV_IN
};
enum special_kfunc_type { KF_bpf_rdonly_cast };
enum wb_reason { WB_REASON_BACKGROUND, WB_REASON_VMSCAN, WB_REASON_SYNC, WB_REASON_PERIODIC };

#define KERNEL_VALUE(type, name) ((uint32_t)bpf_core_enum_value(enum type, name))
#define KERNEL_BIT(type, name) (UINT64_C(1) << KERNEL_VALUE(type, name))

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rb_node {
    unsigned long __rb_parent_color;
};

struct pid_namespace {
    struct {
        unsigned inum;
    } ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct fdtable {
    unsigned max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct task_struct {
    struct thread_info thread_info;
    int pid, tgid;
    unsigned in_iowait : 1;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct files_struct *files;
    char comm[16];
};

struct file_system_type {
    const char *name;
};

struct super_block {
    uint32_t s_dev;
    unsigned long s_magic;
    struct file_system_type *s_type;
    const void *s_fs_info;
    char s_id[32];
};

struct xarray {
    void *xa_head;
};

struct xa_node {
    unsigned char shift, offset;
    struct xa_node *parent;
    void *slots[XARRAY_SLOTS];
};

struct address_space {
    struct inode *host;
    struct xarray i_pages;
    struct {
        int counter;
    } i_mmap_writable;
};

struct inode {
    unsigned short i_mode;
    struct super_block *i_sb;
    struct address_space *i_mapping;
    unsigned long i_ino;
    uint32_t i_rdev;
    long long i_size;
};

struct file {
    struct inode *f_inode;
    struct address_space *f_mapping;
};

struct folio {
    struct address_space *mapping;
    unsigned long _flags_1;
    unsigned char _folio_order; /* until 6.5 */
};

struct wb_writeback_work {
    enum wb_reason reason;
};

struct request_queue {
    const void *mq_ops;
    struct gendisk *disk;
};

struct gendisk {
    int major, first_minor;
    char disk_name[32];
    struct request_queue *queue;
};

struct block_device {
    uint32_t bd_dev;
    struct gendisk *bd_disk;
};

struct bio_vec {
    void *bv_page;
};

struct bio {
    struct block_device *bi_bdev;
    uint32_t bi_opf;
    struct {
        unsigned bi_size, bi_idx;
    } bi_iter;
    struct bio_vec *bi_io_vec;
};

struct request {
    struct request_queue *q;
    uint32_t cmd_flags;
    unsigned __data_len;
    uint64_t start_time_ns;
};

struct xfs_mount {
    struct super_block *m_super;
};

struct xlog {
    struct xfs_mount *l_mp;
};

struct xlog_in_core {
    struct xlog *ic_log;
};

struct btrfs_fs_info {
    struct super_block *sb;
};

struct btrfs_inode {
    struct inode vfs_inode;
};

struct btrfs_ordered_extent {
    uint64_t disk_num_bytes;
    int compress_type;
};

struct btrfs_transaction {
    enum btrfs_trans_state state;
};

struct btrfs_trans_handle {
    struct btrfs_transaction *transaction;
    struct btrfs_fs_info *fs_info;
};

#pragma clang attribute pop

/* Defined, because BTF takes a type that is only declared for a different kind. */
struct bdi_writeback {
};
struct dirty_throttle_control {
};

/* A tracepoint's type "exists" only if the number and the kinds of its arguments match. */
typedef void (*btf_trace_balance_dirty_pages___twelve)(void *, struct bdi_writeback *, long, long,
                                                       long, long, long, long, long, long, long,
                                                       long, long);
typedef void (*btf_trace_balance_dirty_pages___eight)(void *, struct bdi_writeback *,
                                                      struct dirty_throttle_control *, long, long,
                                                      long, long, long, long);

extern void *bpf_rdonly_cast(const void *object, uint32_t type) __ksym __weak;

/*
 * Reads a field through a pointer that the verifier knows nothing about; zero if it is unmapped.
 * From 6.2 on that is a plain load, which is several times faster than the helper.
 */
#define KERNEL_READ(type, pointer, field)                                                          \
    (bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_rdonly_cast)                       \
         ? ((struct type *)bpf_rdonly_cast(pointer, bpf_core_type_id_kernel(struct type)))->field  \
         : BPF_CORE_READ((const struct type *)(pointer), field))

/* Any type that starts with a plain word will do. */
static __always_inline uint64_t kernel_word(const void *address)
{
    return KERNEL_READ(rb_node, address, __rb_parent_color);
}

/* The flags come first in a folio, under a name and a type that vary. */
static __always_inline uint64_t folio_flags(const struct folio *folio)
{
    return kernel_word(folio);
}

static __always_inline uint64_t folio_pages(const struct folio *folio)
{
    if (!(folio_flags(folio) & KERNEL_BIT(pageflags, PG_head)))
        return 1;
    if (bpf_core_field_exists(folio->_folio_order))
        return UINT64_C(1) << BPF_CORE_READ(folio, _folio_order);
    return UINT64_C(1) << (BPF_CORE_READ(folio, _flags_1) & 0xff);
}

/* A later page of a folio has an odd second word: the first page's address, or a mask for it. */
static __always_inline const struct folio *page_folio(const void *page)
{
    uint64_t link = kernel_word((const uint64_t *)page + 1);
    if (!(link & 1))
        return page;
    return (const void *)(link >> 32 == UINT32_MAX ? (uint64_t)page & link : link - 1);
}
