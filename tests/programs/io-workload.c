/* I/O with known totals, for the tests of `sonde io`: io-workload MODE FILE. */
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

enum { PAGE = 4096 };

static _Alignas(PAGE) char buffer[256 * PAGE];

static void expect(long result, long wanted)
{
    if (result != wanted)
        err(1, "got %ld, not %ld", result, wanted);
}

static char *map_file(int file, size_t size)
{
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (bytes == MAP_FAILED)
        err(1, "mmap");
    return bytes;
}

/* Each size is a different power of two, so a total shows which calls were counted. */
static void use_every_call(int file)
{
    expect(write(file, buffer, 16), 16);
    expect(pwrite(file, buffer, 8, 0), 8);
    expect(writev(file, &(struct iovec){buffer, 4}, 1), 4);
    expect(pwritev(file, &(struct iovec){buffer, 2}, 1, 0), 2);
    expect(pwritev2(file, &(struct iovec){buffer, 1}, 1, 0, RWF_DSYNC), 1);
    expect(lseek(file, 0, SEEK_SET), 0);
    expect(read(file, buffer, 16), 16);
    expect(pread(file, buffer, 8, 0), 8);
    expect(readv(file, &(struct iovec){buffer, 4}, 1), 4);
    expect(preadv(file, &(struct iovec){buffer, 2}, 1, 0), 2);
    expect(preadv2(file, &(struct iovec){buffer, 1}, 1, 0, RWF_HIPRI), 1);
    expect(pwrite(file, buffer, 1, -1), -1);
    expect(fsync(file), 0);
    expect(fdatasync(file), 0);
    expect(sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE), 0);
    expect(syncfs(file), 0);
    expect(msync(map_file(file, PAGE), PAGE, MS_SYNC), 0);
    sync();
}

static void copy(int file)
{
    int ends[2];
    expect(pipe(ends), 0);
    expect(write(file, buffer, 1000), 1000);
    expect(copy_file_range(file, &(off_t){0}, file, &(off_t){2000}, 100, 0), 100);
    expect(sendfile(ends[1], file, &(off_t){0}, 20), 20);
    expect(splice(ends[0], NULL, file, &(off_t){3000}, 3, 0), 3);
}

static long call_32_bit(long number, long first, const void *second, long third)
{
    /* The register that holds a 64-bit call's descriptor is given a wrong one. */
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(first), "c"(second), "d"(third), "D"(2L)
                     : "memory", "r8", "r9", "r10", "r11");
    return (int)number;
}

static void use_32_bit_calls(int file)
{
    enum { READ = 3, WRITE = 4, GETPID = 20, FSYNC = 118 }; /* 20 is the 64-bit writev */
    char *low =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    for (int i = 0; i < 7; i++)
        expect(call_32_bit(WRITE, file, low, 100), 100);
    expect(call_32_bit(GETPID, file, NULL, 0), getpid());
    expect(call_32_bit(FSYNC, file, NULL, 0), 0);
    expect(lseek(file, 0, SEEK_SET), 0);
    expect(call_32_bit(READ, file, low, 50), 50);
}

static void *write_ten_times(void *file)
{
    for (int i = 0; i < 10; i++)
        expect(write(*(int *)file, buffer, 100), 100);
    return NULL;
}

/* Ten writes each from a process, its child, a thread of each, and an orphaned grandchild. */
static void write_as_family(int file)
{
    int ends[2];
    pthread_t thread;
    expect(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0 && fork() == 0) {
        usleep(100000);
        write_ten_times(&file);
        _exit(0);
    }
    expect(pthread_create(&thread, NULL, write_ten_times, &file), 0);
    write_ten_times(&file);
    expect(pthread_join(thread, NULL), 0);
    if (child == 0)
        _exit(0);
    close(ends[1]);
    expect(read(ends[0], buffer, 1), 0);
}

static void dirty_mapped_pages(int file)
{
    expect(ftruncate(file, 100 * PAGE), 0);
    char *bytes = map_file(file, 100 * PAGE);
    expect(madvise(bytes, 100 * PAGE, MADV_RANDOM), 0);
    for (size_t page = 0; page < 100; page += 4)
        bytes[page * PAGE] = 1;
}

/* 300 lone pages over 40 GiB and a run of 256, which makes the page cache's index deep and uneven.
 */
static void scatter(int file)
{
    expect(pwrite(file, buffer, sizeof buffer, 0), sizeof buffer);
    for (off_t i = 1; i <= 300; i++)
        expect(pwrite(file, buffer, PAGE, (i * i * 117 + 300) * PAGE), PAGE);
}

/* 1,000 direct writes that cannot merge, submitted at once: more than a device's queue holds. */
static void flood(int file)
{
    enum { WRITES = 1000 };
    static struct iocb blocks[WRITES], *list[WRITES];
    static struct io_event events[WRITES];
    aio_context_t context = 0;
    expect(fcntl(file, F_SETFL, O_DIRECT), 0);
    expect(syscall(SYS_io_setup, WRITES, &context), 0);
    for (int i = 0; i < WRITES; i++) {
        blocks[i] = (struct iocb){.aio_lio_opcode = IOCB_CMD_PWRITE,
                                  .aio_fildes = file,
                                  .aio_buf = (uintptr_t)buffer,
                                  .aio_nbytes = PAGE,
                                  .aio_offset = 2 * i * PAGE};
        list[i] = &blocks[i];
    }
    expect(syscall(SYS_io_submit, context, WRITES, list), WRITES);
    expect(syscall(SYS_io_getevents, context, WRITES, WRITES, events, NULL), WRITES);
}

/* Each direct write comes under a new name, until there are more than a tracer can keep. */
static void write_under_many_names(int file)
{
    expect(fcntl(file, F_SETFL, O_DIRECT), 0);
    for (int i = 0; i < 17000; i++) {
        AUTO_FREE char *name = memory_format("name-%d", i);
        expect(prctl(PR_SET_NAME, name), 0);
        expect(pwrite(file, buffer, PAGE, 0), PAGE);
    }
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(int file);
    } modes[] = {
        {"every-call", use_every_call},
        {"copy", copy},
        {"32-bit", use_32_bit_calls},
        {"family", write_as_family},
        {"mapped", dirty_mapped_pages},
        {"scatter", scatter},
        {"flood", flood},
        {"names", write_under_many_names},
    };
    for (size_t i = 0; count == 3 && i < COUNT_OF(modes); i++) {
        if (!string_equal(arguments[1], modes[i].name))
            continue;
        int file = open(arguments[2], O_RDWR | O_CREAT, 0644);
        if (file < 0)
            err(1, "%s", arguments[2]);
        modes[i].run(file);
        return 0;
    }
    errx(2, "usage: io-workload MODE FILE");
}
