#include "system/ring.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

/* Producers read the position, so writing it after every record would pass a cache line around. */
enum { RELEASE_EVERY = 16 << 10 };

bool ring_open(struct ring *ring, int descriptor, size_t size, size_t largest_record,
               struct failure *failure)
{
    size_t page = (size_t)getpagesize();
    /* The kernel maps the data again after its end, so a record that wraps is in one piece. */
    *ring = (struct ring){.size = size,
                          .mapped_size =
                              page + size + round_up(largest_record + BPF_RINGBUF_HDR_SZ, page)};
    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    void *producer = mmap(NULL, ring->mapped_size, PROT_READ, MAP_SHARED, descriptor, (off_t)page);
    ring->consumed = consumer == MAP_FAILED ? NULL : consumer;
    ring->produced = producer == MAP_FAILED ? NULL : producer;
    if (!ring->consumed || !ring->produced)
        return fail(failure, "cannot map the ring of events: %m");
    ring->data = (const char *)producer + page;
    return true;
}

void ring_close(struct ring *ring)
{
    if (ring->consumed)
        munmap(ring->consumed, (size_t)getpagesize());
    if (ring->produced)
        munmap((void *)ring->produced, ring->mapped_size);
    *ring = (struct ring){0};
}

size_t ring_drain(struct ring *ring, void (*handle)(void *self, const void *record), void *self)
{
    if (!ring->data)
        return 0;
    uint64_t start = *ring->consumed, at = start, released = start;
    for (uint64_t end = __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE); at < end;) {
        const char *header = ring->data + (at & (ring->size - 1));
        uint32_t length = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
        if (length & BPF_RINGBUF_BUSY_BIT)
            break;
        if (!(length & BPF_RINGBUF_DISCARD_BIT))
            handle(self, header + BPF_RINGBUF_HDR_SZ);
        at += round_up((length & ~BPF_RINGBUF_DISCARD_BIT) + BPF_RINGBUF_HDR_SZ, 8);
        if (at - released >= RELEASE_EVERY)
            __atomic_store_n(ring->consumed, released = at, __ATOMIC_RELEASE);
    }
    __atomic_store_n(ring->consumed, at, __ATOMIC_SEQ_CST);
    return at - start;
}

bool ring_is_empty(const struct ring *ring)
{
    return !ring->data || *ring->consumed == __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
}
