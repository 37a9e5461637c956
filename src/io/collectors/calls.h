/* The workload's read, write and sync calls, by the volume that each one concerns. */
#pragma once

#include "io/collectors/files.h"
#include "io/collectors/workload.h"

enum call_shape {
    CALL_IGNORED,
    CALL_READ,
    CALL_WRITE,
    CALL_SYNC_FILE,
    CALL_SYNC_UNNAMED,
    CALL_COPY_SECOND_TO_FIRST, /* the arguments that are descriptors */
    CALL_COPY_FIRST_TO_THIRD,
    CALL_ASYNCHRONOUS,

    SHAPE_read = CALL_READ,
    SHAPE_pread64 = CALL_READ,
    SHAPE_readv = CALL_READ,
    SHAPE_preadv = CALL_READ,
    SHAPE_preadv2 = CALL_READ,
    SHAPE_write = CALL_WRITE,
    SHAPE_pwrite64 = CALL_WRITE,
    SHAPE_writev = CALL_WRITE,
    SHAPE_pwritev = CALL_WRITE,
    SHAPE_pwritev2 = CALL_WRITE,
    SHAPE_fsync = CALL_SYNC_FILE,
    SHAPE_fdatasync = CALL_SYNC_FILE,
    SHAPE_sync_file_range = CALL_SYNC_FILE,
    SHAPE_syncfs = CALL_SYNC_FILE,
    SHAPE_sync = CALL_SYNC_UNNAMED,
    SHAPE_msync = CALL_SYNC_UNNAMED,
    SHAPE_sendfile = CALL_COPY_SECOND_TO_FIRST,
    SHAPE_splice = CALL_COPY_FIRST_TO_THIRD,
    SHAPE_copy_file_range = CALL_COPY_FIRST_TO_THIRD,
    SHAPE_io_submit = CALL_ASYNCHRONOUS,
    SHAPE_io_uring_enter = CALL_ASYNCHRONOUS,
};

#define BOTH_WIDTHS(name, wide, narrow) [wide][0] = SHAPE_##name, [narrow][1] = SHAPE_##name,
#define NARROW_ONLY(name, narrow) [narrow][1] = SHAPE_##name,

static const uint8_t call_shapes[ARCHITECTURE_SYSCALL_LIMIT][2] = {
    ARCHITECTURE_IO_SYSCALLS(BOTH_WIDTHS) ARCHITECTURE_OLD_IO_SYSCALLS(NARROW_ONLY)};

static __always_inline enum call_shape shape_of_call(const struct task_struct *task,
                                                     const struct pt_regs *registers)
{
    uint64_t number = architecture_syscall_number(registers);
    barrier_var(number);
    if (number >= ARCHITECTURE_SYSCALL_LIMIT)
        return CALL_IGNORED;
    return call_shapes[number][architecture_in_32_bit_call(&task->thread_info)];
}

static __always_inline const struct inode *inode_of_descriptor(const struct task_struct *task,
                                                               uint32_t descriptor)
{
    const struct fdtable *table = task->files->fdt;
    if (descriptor >= table->max_fds)
        return NULL;
    const struct file *file = (const void *)kernel_word(table->fd + descriptor);
    if (!file)
        return NULL;
    const struct address_space *mapping = KERNEL_READ(file, file, f_mapping);
    return KERNEL_READ(address_space, mapping, host);
}

static __always_inline struct volume volume_or_none(const struct inode *inode)
{
    return inode ? volume_of_inode(inode) : (struct volume){0};
}

static __always_inline bool is_copy(enum call_shape shape)
{
    return shape == CALL_COPY_SECOND_TO_FIRST || shape == CALL_COPY_FIRST_TO_THIRD;
}

SEC("tp_btf/sys_enter")
int calls_enter(uint64_t *arguments)
{
    const struct pt_regs *registers = (void *)arguments[0];
    struct task_struct *task = working_task();
    enum call_shape shape = task ? shape_of_call(task, registers) : CALL_IGNORED;
    struct thread *thread = shape != CALL_IGNORED ? thread_of(task) : NULL;
    if (!thread)
        return 0;
    uint32_t given[3];
    architecture_syscall_arguments(registers, architecture_in_32_bit_call(&task->thread_info),
                                   given);
    if (is_copy(shape)) {
        uint32_t source = shape == CALL_COPY_SECOND_TO_FIRST ? given[1] : given[0];
        thread->source = volume_or_none(inode_of_descriptor(task, source));
    }
    if (shape == CALL_SYNC_UNNAMED || shape == CALL_ASYNCHRONOUS) {
        thread->target = (struct volume){.key.kind = IO_VOLUME_UNNAMED};
    } else {
        uint32_t target = shape == CALL_COPY_FIRST_TO_THIRD ? given[2] : given[0];
        const struct inode *inode = inode_of_descriptor(task, target);
        thread->target = volume_or_none(inode);
        /* A write to a page that is already dirty causes no event of the page cache's. */
        if ((shape == CALL_WRITE || is_copy(shape)) && thread->target.key.kind != IO_VOLUME_NONE)
            remember_file(thread, inode, thread->target.key);
    }
    thread->call_began_ns = bpf_ktime_get_ns();
    return 0;
}

static __always_inline void count_call(struct io_calls *calls, int64_t result, bool timed,
                                       uint64_t elapsed)
{
    calls->calls++;
    if (result > 0)
        calls->bytes += result;
    if (result < 0)
        calls->errors++;
    if (timed)
        distribution_add(&calls->latency, elapsed, false);
}

SEC("tp_btf/sys_exit")
int calls_exit(uint64_t *arguments)
{
    int64_t result = arguments[1];
    struct task_struct *task = working_task();
    enum call_shape shape = task ? shape_of_call(task, (void *)arguments[0]) : CALL_IGNORED;
    struct thread *thread = shape != CALL_IGNORED ? thread_of(task) : NULL;
    if (!thread || !thread->call_began_ns)
        return 0;
    uint64_t elapsed = bpf_ktime_get_ns() - thread->call_began_ns;
    thread->call_began_ns = 0;

    struct io_volume_counters *counters = counters_of_volume(thread->target);
    if (!counters)
        return 0;
    if (shape == CALL_ASYNCHRONOUS) {
        counters->asynchronous_calls++;
    } else if (is_copy(shape)) {
        /* It is both a read and a write, but its time is spent once. */
        bool stores = thread->target.key.kind != IO_VOLUME_NONE;
        count_call(&counters->calls[IO_FAMILY_WRITE], result, stores, elapsed);
        if ((counters = counters_of_volume(thread->source)))
            count_call(&counters->calls[IO_FAMILY_READ], result, !stores, elapsed);
    } else {
        enum io_family family = shape == CALL_READ    ? IO_FAMILY_READ
                                : shape == CALL_WRITE ? IO_FAMILY_WRITE
                                                      : IO_FAMILY_SYNC;
        count_call(&counters->calls[family], result, true, elapsed);
    }
    return 0;
}
