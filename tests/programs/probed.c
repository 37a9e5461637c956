/*
 * A program to put probes on. It carries out the steps that its arguments name, in order. Tests
 * build it in many ways, so it needs nothing but libc.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CALLS = 10, THREADS = 4 };

/* A function that the optimiser leaves as it is written, with a frame of its own. */
#ifdef __clang__
#define KEPT(declaration)                                                                          \
    declaration;                                                                                   \
    __attribute__((noinline, disable_tail_calls)) declaration
#else
#define KEPT(declaration)                                                                          \
    declaration;                                                                                   \
    __attribute__((noipa, optimize("no-optimize-sibling-calls"))) declaration
#endif
#define USE(value) __asm__ volatile("" : : "g"(value) : "memory")

/* A USDT probe, whose arguments are described as given. */
#define MARK(name, semaphore, description, ...)                                                    \
    __asm__ volatile("990: nop\n"                                                                  \
                     ".pushsection .note.stapsdt, \"\", \"note\"\n"                                \
                     ".balign 4\n"                                                                 \
                     ".4byte 8, 992f - 991f, 3\n"                                                  \
                     ".asciz \"stapsdt\"\n"                                                        \
                     "991: .8byte 990b, 0, " #semaphore "\n"                                       \
                     ".asciz \"probed\", \"" #name "\", \"" description "\"\n"                     \
                     "992: .balign 4\n"                                                            \
                     ".popsection"                                                                 \
                     :                                                                             \
                     : __VA_ARGS__                                                                 \
                     : "memory")

__attribute__((section(".probes"), used)) volatile unsigned short guarded_semaphore;
__attribute__((used)) int32_t counters[4] = {11, -22, 33, -44};
uint16_t setting = 4321;

KEPT(void nothing(void))
{
    USE(0);
}

KEPT(long leaf(long number, const char *text))
{
    USE(text);
    nothing();
    return number * 2;
}

static inline __attribute__((always_inline)) long inlined(long number)
{
    return leaf(number, "from inlined") + 1; /* INLINED LINE */
}

KEPT(long middle(long number))
{
    long result = inlined(number); /* MIDDLE LINE */
    USE(result);
    return result;
}

KEPT(void *calls(void *unused))
{
    for (long i = 0; i < CALLS; i++)
        middle(i);
    return unused;
}

static void threads(void)
{
    pthread_t started[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&started[i], NULL, calls, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(started[i], NULL);
}

enum colour { RED = -1, GREEN = 5 };

struct request {
    char name[8];
    int grid[2][3];
    unsigned low : 3;
    int high : 9;
    enum colour colour;
    struct request *next;
};

struct pair {
    int left;
    float right;
};

struct large {
    long words[3];
};

KEPT(void typed(struct request *request, signed char small, bool flag))
{
    USE(request);
    USE(small);
    USE(flag);
}

/* The result takes a register, the double none, `large` none, and the last two find none left. */
KEPT(struct large awkward(double real, int first, struct pair pair, struct large large,
                          __int128 wide, long second, short third, unsigned fourth))
{
    return (struct large){
        {(long)real + first + pair.left, large.words[2] + (long)wide, second + third + fourth}};
}

static void arguments(void)
{
    struct request last = {.name = "last"};
    struct request first = {"first", {{1, 2, 3}, {4, 5, 6}}, 6, 200, RED, &last};
    typed(&first, -7, true);
    struct large result =
        awkward(0.5, -1, (struct pair){2, 0}, (struct large){{0, 0, 3}}, 0, 4, -5, 6);
    USE(&result);
}

static inline __attribute__((always_inline)) void mark_site(long site)
{
    MARK(sites, 0, "-8@%0", "nor"(site));
}

static void markers(long index)
{
    MARK(forms, 0, "-1@$-16 1@$-16 -2@%w0 2@%w0 1@%h0 -4@4(%1) -4@(%1,%2,4) -4@8+counters(%%rip)",
         "a"(0x1234fedcL), "r"(counters), "r"(index));
    MARK(text, 0, "8@%0 8f@%%xmm0", "r"("marked text"));
    mark_site(100);
    mark_site(index);
    if (guarded_semaphore)
        MARK(guarded, guarded_semaphore, "-8@%0", "r"(index));
}

/* Calls functions that the C library chooses at load time, and shows that they still work. */
static void strings(void)
{
    size_t (*volatile length)(const char *) = strlen;
    void *(*volatile fill)(void *, int, size_t) = memset;
    for (int i = 0; i < CALLS; i++) {
        char text[200] = {0};
        fill(text, 'a' + i, 123);
        if (length(text) != 123 || text[122] != 'a' + i)
            abort();
    }
}

/* Runs "push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret" as a just-in-time compiler would. */
static void compiled(void)
{
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    void *memory = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (memory == MAP_FAILED || !map)
        abort();
    memcpy(memory, code, sizeof code);
    fprintf(map, "%lx %zx Script:compiled method\n", (unsigned long)memory, sizeof code);
    fclose(map);
    ((void (*)(void *(*)(void *)))memory)(calls);
}

static void plugin(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        abort();
    ((void (*)(void *(*)(void *)))dlsym(library, "enter"))(calls);
    dlclose(library);
}

/* Maps a whole file as code, and calls a function at an offset in it. */
static void mapped(const char *path, const char *offset)
{
    size_t start = strtoul(offset, NULL, 10);
    char *code =
        mmap(NULL, start + 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(path, O_RDONLY), 0);
    if (code == MAP_FAILED)
        abort();
    ((void (*)(void))(code + start))();
}

KEPT(__attribute__((noreturn)) void never_returns(void))
{
    calls(NULL);
    exit(0);
}

/* The call is this function's last instruction, so it returns to whatever comes next. */
KEPT(void ends_with_call(void))
{
    never_returns();
}

/* Says that it is ready, then waits for SIGUSR1. */
static void wait_for_signal(void)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    puts("ready");
    fflush(stdout);
    sigwaitinfo(&wanted, NULL);
}

int main(int count, char **words)
{
    for (char **step = words + 1; *step; step++) {
        if (!strcmp(*step, "calls"))
            calls(NULL);
        else if (!strcmp(*step, "threads"))
            threads();
        else if (!strcmp(*step, "arguments"))
            arguments();
        else if (!strcmp(*step, "markers"))
            markers(count > 0 ? 3 : 0);
        else if (!strcmp(*step, "strings"))
            strings();
        else if (!strcmp(*step, "compiled"))
            compiled();
        else if (!strcmp(*step, "plugin"))
            plugin(*++step);
        else if (!strcmp(*step, "mapped"))
            step += 2, mapped(step[-1], *step);
        else if (!strcmp(*step, "end"))
            ends_with_call();
        else if (!strcmp(*step, "wait"))
            wait_for_signal();
        else if (!strcmp(*step, "exec"))
            return execv(step[1], step + 1);
        else
            return 2;
    }
    return 0;
}
