#include "system/user/mapping_events.h"

#include <dirent.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    RING_SIZE = 512 << 10, /* about 500 short-lived programs on each CPU */
    LARGEST_RECORD = 8 << 10,
    /* One process needs an event for each thread on each CPU. Past this, follow everything. */
    MOST_EVENTS = 512,
    MOST_PASSES = 8,
};

typedef VECTOR(pid_t) pid_vector;

struct mapping_events {
    pid_t pid;
    int poller;
    VECTOR(int) descriptors;
    VECTOR(struct perf_event_mmap_page *) rings;
};

/* What follows the header in the three kinds of record. Each ends with its time. */
union record_body {
    struct {
        uint32_t pid, parent;
    } fork;
    struct {
        uint32_t pid;
    } exec;
    struct {
        uint32_t pid, thread;
        uint64_t start, length, offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
        char path[8];
    } map;
};

static size_t mapped_size(void)
{
    return (size_t)getpagesize() + RING_SIZE;
}

static int open_event(pid_t thread, int cpu)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .read_format = PERF_FORMAT_LOST,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_REALTIME,
        .inherit = thread > 0,
        .inherit_thread = thread > 0,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        /* A container's files must be opened while it is still there. */
        .watermark = true,
        .wakeup_watermark = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool add_ring(struct mapping_events *events, int event)
{
    void *ring = mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (ring == MAP_FAILED)
        return false;
    vector_push(&events->rings, ring);
    /* By edge, as the event of a thread that has ended stays readable. */
    return !epoll_ctl(events->poller, EPOLL_CTL_ADD, event,
                      &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

static bool follow_cpu(struct mapping_events *events, const pid_vector *threads, int cpu)
{
    int owner = -1;
    vector_each (thread, threads) {
        int event = open_event(*thread, cpu);
        if (event < 0 && (errno == ENODEV || errno == ESRCH)) /* offline, or ended */
            continue;
        if (event < 0)
            return false;
        vector_push(&events->descriptors, event);
        if (owner >= 0 ? ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, owner) : !add_ring(events, event))
            return false;
        owner = owner < 0 ? event : owner;
    }
    return true;
}

static void list_threads(pid_t pid, pid_vector *threads)
{
    AUTO_FREE char *path = memory_format("/proc/%d/task", pid);
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            vector_push(threads, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(directory);
}

struct mapping_events *mapping_events_open(pid_t pid)
{
    struct mapping_events *events = memory_zeroed(1, sizeof *events);
    *events = (struct mapping_events){.pid = pid, .poller = epoll_create1(EPOLL_CLOEXEC)};
    long cpus = sysconf(_SC_NPROCESSORS_CONF);
    pid_vector threads = {0};
    if (pid)
        list_threads(pid, &threads);
    if (!pid || threads.count * cpus > MOST_EVENTS) {
        threads.count = 0;
        vector_push(&threads, -1);
    }
    bool is_open = events->poller >= 0;
    for (int cpu = 0; is_open && cpu < cpus; cpu++)
        is_open = follow_cpu(events, &threads, cpu);
    int cause = errno;
    vector_free(&threads);
    if (is_open)
        return events;
    mapping_events_close(events);
    errno = cause;
    return NULL;
}

void mapping_events_close(struct mapping_events *events)
{
    if (!events)
        return;
    vector_each (ring, &events->rings)
        munmap(*ring, mapped_size());
    vector_each (descriptor, &events->descriptors)
        close(*descriptor);
    memory_close_variable(&events->poller);
    vector_free(&events->rings);
    vector_free(&events->descriptors);
    free(events);
}

int mapping_events_descriptor(const struct mapping_events *events)
{
    return events->poller;
}

void mapping_events_acknowledge(struct mapping_events *events)
{
    struct epoll_event ready[64];
    while (epoll_wait(events->poller, ready, COUNT_OF(ready), 0) == COUNT_OF(ready))
        continue;
}

static bool decode(const struct perf_event_header *header, const union record_body *body,
                   struct mapping_event *event)
{
    switch (header->type) {
    case PERF_RECORD_FORK:
        *event = (struct mapping_event){
            .kind = MAPPING_FORK, .pid = body->fork.pid, .parent = body->fork.parent};
        return event->pid != event->parent; /* or it is a new thread */
    case PERF_RECORD_COMM:
        *event = (struct mapping_event){.kind = MAPPING_EXEC, .pid = body->exec.pid};
        return header->misc & PERF_RECORD_MISC_COMM_EXEC;
    case PERF_RECORD_MMAP2:
        *event = (struct mapping_event){
            .kind = MAPPING_MAP,
            .pid = body->map.pid,
            .region = {body->map.start, body->map.start + body->map.length, body->map.offset,
                       makedev(body->map.major, body->map.minor), body->map.inode,
                       (const char *)body + offsetof(union record_body, map.path)}};
        return true;
    default:
        return false;
    }
}

/* Returns whether there was anything. */
static bool drain(const struct mapping_events *events, struct perf_event_mmap_page *ring,
                  struct mapping_batch *batch)
{
    size_t size = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) - ring->data_tail;
    if (!size)
        return false;
    const char *data = (const char *)ring + ring->data_offset;
    size_t start = ring->data_tail % RING_SIZE;
    size_t before_wrap = size < RING_SIZE - start ? size : RING_SIZE - start;
    char *copy = arena_allocate(&batch->arena, size);
    memcpy(copy, data + start, before_wrap);
    memcpy(copy + before_wrap, data, size - before_wrap);
    __atomic_store_n(&ring->data_tail, ring->data_tail + size, __ATOMIC_RELEASE);
    /* The kernel tells of a loss only with its next record, which may be long in coming. */
    batch->has_gap |= size > RING_SIZE - LARGEST_RECORD;

    for (size_t at = 0; at < size;) {
        const struct perf_event_header *header = (const void *)(copy + at);
        at += header->size;
        batch->has_gap |= header->type == PERF_RECORD_LOST;
        struct mapping_event event;
        /* A process outside our PID namespace has the PID 0. */
        if (!decode(header, (const void *)(header + 1), &event) || event.pid <= 0 ||
            (events->pid && event.pid != events->pid))
            continue;
        memcpy(&event.time, copy + at - sizeof event.time, sizeof event.time);
        arena_push(&batch->arena, &batch->events, event);
    }
    return true;
}

static int compare_times(const void *left, const void *right)
{
    const struct mapping_event *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (int)a->kind - (int)b->kind;
}

void mapping_events_take(struct mapping_events *events, struct mapping_batch *batch)
{
    /* A process moves between CPUs, so only a pass that finds nothing shows that none is missed. */
    bool has_more = true;
    for (int pass = 0; has_more && pass < MOST_PASSES; pass++) {
        has_more = false;
        vector_each (ring, &events->rings)
            has_more |= drain(events, *ring, batch);
    }
    vector_sort(&batch->events, compare_times);
}

uint64_t mapping_events_lost(const struct mapping_events *events)
{
    uint64_t total = 0;
    vector_each (descriptor, &events->descriptors) {
        struct {
            uint64_t count, lost;
        } reading;
        if (read(*descriptor, &reading, sizeof reading) == sizeof reading)
            total += reading.lost;
    }
    return total;
}
