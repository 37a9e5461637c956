/*
 * The files that the workload wrote, and how much of them is still only in memory. That is counted
 * on demand from the page cache's own index, so it is exact and adds nothing to each write.
 */
#pragma once

#include "io/collectors/common.h"

/* Keyed by the inode's address. The kernel reuses those, so short-lived files do not fill it. */
TABLE(files, uint64_t, struct file_identity, 1 << 19);

static __always_inline void remember_file(struct thread *thread, const struct inode *inode,
                                          struct io_volume_key volume)
{
    struct file_identity file = {inode, KERNEL_READ(inode, inode, i_ino), volume};
    const struct file_identity *last = &thread->last_written;
    if (last->inode == inode && last->number == file.number && same_volume(last->volume, volume))
        return;
    thread->last_written = file;
    struct file_identity *known = bpf_map_lookup_elem(&files, &file.inode);
    if (known)
        *known = file;
    else if (bpf_map_update_elem(&files, &file.inode, &file, BPF_ANY) != 0)
        count_loss(IO_LOSS_TABLE_FULL);
}

struct census {
    const struct xa_node *node; /* NULL once the walk is complete */
    uint64_t slot, pages;
};

/* An entry of an xarray is a folio if its two low bits are zero. */
static __always_inline const struct xa_node *entry_node(uint64_t entry)
{
    return (entry & 3) == 2 && entry > 4096 ? (const void *)(entry - 2) : NULL;
}

static __always_inline uint64_t entry_unwritten_pages(uint64_t entry)
{
    const struct folio *folio = (const void *)entry;
    uint64_t unwritten = KERNEL_BIT(pageflags, PG_dirty) | KERNEL_BIT(pageflags, PG_writeback);
    return entry && !(entry & 3) && folio_flags(folio) & unwritten ? folio_pages(folio) : 0;
}

/* One step of a depth-first walk over the marked slots. Nodes know their parents: no stack. */
static long visit_slot(uint32_t step, struct census *walk)
{
    const struct xa_node *node = walk->node;
    const uint64_t *slots = (const void *)node + bpf_core_field_offset(node->slots);
    /* By position, since compilers disagree on how BTF describes an array of arrays. */
    const uint64_t *marks = slots + XARRAY_SLOTS;
    uint64_t marked =
        kernel_word(marks + XARRAY_MARK_DIRTY) | kernel_word(marks + XARRAY_MARK_WRITEBACK);
    uint64_t left = walk->slot < XARRAY_SLOTS ? marked >> walk->slot << walk->slot : 0;
    if (left == UINT64_MAX && BPF_CORE_READ(node, shift) == 0) {
        walk->pages += XARRAY_SLOTS;
        left = 0;
    }
    if (!left) {
        walk->slot = BPF_CORE_READ(node, offset) + 1;
        walk->node = BPF_CORE_READ(node, parent);
        return !walk->node;
    }
    uint64_t slot = bit_length(left & -left) - 1;
    uint64_t entry = kernel_word(slots + slot);
    const struct xa_node *child = entry_node(entry);
    walk->pages += entry_unwritten_pages(entry);
    walk->node = child ? child : node;
    walk->slot = child ? 0 : slot + 1;
    return 0;
}

static __always_inline uint64_t unwritten_pages(const struct inode *inode)
{
    enum { STEP_LIMIT = 1 << 23 }; /* the most that bpf_loop takes */
    uint64_t head = (uint64_t)BPF_CORE_READ(inode, i_mapping, i_pages.xa_head);
    struct census start = {entry_node(head), 0, 0}, walk;
    if (!start.node)
        return entry_unwritten_pages(head);
    /* Hides the values: 6.1 checks a loop's first turn only, and drops what that does not reach. */
    bpf_probe_read_kernel(&walk, sizeof walk, &start);
    bpf_loop(STEP_LIMIT, visit_slot, &walk, 0);
    if (walk.node)
        count_loss(IO_LOSS_TABLE_FULL);
    return walk.pages;
}

/*
 * Attached to nothing: the host runs it for each key of `files`. We hold no reference to the inode,
 * but one that has been freed either has no pages or has become another file's.
 */
SEC("raw_tp")
int unwritten_census(struct bpf_raw_tracepoint_args *context)
{
    const struct inode *inode = (const void *)context->args[0];
    const struct file_identity *file = bpf_map_lookup_elem(&files, &inode);
    control.counted.bytes = 0;
    if (!file || BPF_CORE_READ(inode, i_ino) != file->number ||
        !same_volume(volume_of_inode(inode).key, file->volume))
        return 0;
    uint64_t bytes = unwritten_pages(inode) << ARCHITECTURE_PAGE_SHIFT;
    uint64_t size = BPF_CORE_READ(inode, i_size);
    control.counted = (struct io_unwritten_file){file->volume, bytes < size ? bytes : size};
    return 0;
}
