/* Causes known numbers of the events that the kernel's probe families see. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

enum { PAGE = 4096, WATCHED = 0x10000000, FIRST_NEW_CALL = 451, LAST_NEW_CALL = 470 };

static long count;

static char *map_at(void *address, long pages)
{
    char *memory = mmap(address, pages * PAGE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED_NOREPLACE : 0), -1, 0);
    if (memory == MAP_FAILED)
        exit(1);
    return memory;
}

/* Each of these fails, or does nothing. */
static void make_calls(void)
{
    static const long renamed[] = {SYS_stat,     SYS_fstat, SYS_lstat,
                                   SYS_sendfile, SYS_uname, SYS_umount2};
    syscall(SYS_splice, -11L, 12L, -13L, 14L, 15L, 0x10016L);
    syscall(SYS_faccessat, (long)AT_FDCWD, "/no/such/file", 0L);
    clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = 1234}, NULL);
    for (size_t i = 0; i < sizeof renamed / sizeof *renamed; i++)
        for (size_t times = 0; times <= i; times++)
            syscall(renamed[i], -1L, -1L, -1L, -1L);
    for (long number = FIRST_NEW_CALL; number <= LAST_NEW_CALL; number++)
        for (long times = FIRST_NEW_CALL; times <= number; times++)
            syscall(number, -1L, -1L, -1L, -1L, -1L, -1L);
    /* Number 20 is getpid when called like this, and otherwise writev. */
    long number = 20;
    __asm__ volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
}

/* The faults lie between two calls of `marker`. */
static void touch_pages(long marker)
{
    volatile char *memory = map_at(NULL, count);
    madvise((void *)memory, count * PAGE, MADV_NOHUGEPAGE);
    syscall(marker);
    for (long i = 0; i < count; i++)
        memory[i * PAGE] = 1;
    syscall(marker);
}

static void *write_and_read(void *memory)
{
    volatile long *word = memory;
    for (long i = 0; i < count; i++)
        *word = *word + 1;
    return NULL;
}

/* Waits for input from `ready`, unless that is NULL. */
static void touch_watched(const char *ready)
{
    void *memory = map_at((void *)WATCHED, 1);
    char byte;
    if (ready && read(open(ready, O_RDONLY), &byte, 1) < 0)
        exit(1);
    pthread_t thread;
    pthread_create(&thread, NULL, write_and_read, memory);
    pthread_join(thread, NULL);
    write_and_read(memory);
}

int main(int argument_count, char **arguments)
{
    if (argument_count < 3)
        return 2;
    count = strtol(arguments[2], NULL, 10);
    if (string_equal(arguments[1], "calls")) {
        make_calls();
    } else if (string_equal(arguments[1], "faults")) {
        touch_pages(SYS_getpid); /* brings in the code */
        touch_pages(SYS_getppid);
    } else {
        touch_watched(arguments[3]);
    }
    return 0;
}
