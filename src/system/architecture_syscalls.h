/* How x86-64 makes the system calls that move file data, for the collectors (BPF C only). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ARCHITECTURE_PAGE_SHIFT 12

/* Applies ROW(name, 64-bit number, 32-bit number) to each call. */
#define ARCHITECTURE_IO_SYSCALLS(ROW)                                                              \
    ROW(read, 0, 3)                                                                                \
    ROW(pread64, 17, 180)                                                                          \
    ROW(readv, 19, 145)                                                                            \
    ROW(preadv, 295, 333)                                                                          \
    ROW(preadv2, 327, 378)                                                                         \
    ROW(write, 1, 4)                                                                               \
    ROW(pwrite64, 18, 181)                                                                         \
    ROW(writev, 20, 146)                                                                           \
    ROW(pwritev, 296, 334)                                                                         \
    ROW(pwritev2, 328, 379)                                                                        \
    ROW(fsync, 74, 118)                                                                            \
    ROW(fdatasync, 75, 148)                                                                        \
    ROW(sync_file_range, 277, 314)                                                                 \
    ROW(syncfs, 306, 344)                                                                          \
    ROW(sync, 162, 36)                                                                             \
    ROW(msync, 26, 144)                                                                            \
    ROW(sendfile, 40, 239)                                                                         \
    ROW(splice, 275, 313)                                                                          \
    ROW(copy_file_range, 326, 377)                                                                 \
    ROW(io_submit, 209, 248)                                                                       \
    ROW(io_uring_enter, 426, 426)

/* Applies ROW(name, 32-bit number) to older forms that only 32-bit programs have. */
#define ARCHITECTURE_OLD_IO_SYSCALLS(ROW) ROW(sendfile, 187)

enum { ARCHITECTURE_SYSCALL_LIMIT = 432 };

struct pt_regs {
    unsigned long di, si, dx, bx, cx, orig_ax;
} __attribute__((preserve_access_index));

struct thread_info {
    uint32_t status;
} __attribute__((preserve_access_index));

/* True during a call made the 32-bit way, which a 64-bit program can do too. */
static inline bool architecture_in_32_bit_call(const struct thread_info *thread)
{
    enum { TS_COMPAT = 2 };
    return thread->status & TS_COMPAT;
}

/* The kernel ignores the upper half of the register. */
static inline uint32_t architecture_syscall_number(const struct pt_regs *registers)
{
    return (uint32_t)registers->orig_ax;
}

/* The first three arguments, as integers. */
static inline void architecture_syscall_arguments(const struct pt_regs *registers, bool is_32_bit,
                                                  uint32_t arguments[3])
{
    uint32_t di = registers->di, si = registers->si, bx = registers->bx, cx = registers->cx;
    arguments[0] = is_32_bit ? bx : di;
    arguments[1] = is_32_bit ? cx : si;
    arguments[2] = registers->dx;
}
