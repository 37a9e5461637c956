/*
 * The reading end of a BPF ring buffer. libbpf's maps the data twice over, which doubles a tracer's
 * resident memory, and does not return while events keep coming.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/failure.h"

struct ring {
    uint64_t *consumed;
    const uint64_t *produced;
    const char *data;
    size_t size, mapped_size;
};

/* No record is longer than `largest_record`. */
bool ring_open(struct ring *ring, int descriptor, size_t size, size_t largest_record,
               struct failure *failure);
void ring_close(struct ring *ring);
/* Handles the finished records that are there now, and returns the bytes that they took. */
size_t ring_drain(struct ring *ring, void (*handle)(void *self, const void *record), void *self);
/* False also while a record is still being written. */
bool ring_is_empty(const struct ring *ring);
