/* Histograms as bars or JSON, in bpftrace's format, for every command. */
#pragma once

#include "output/json.h"

/*
 * Bucket 0 holds what lies below the range: negative values, or those under `minimum`.
 *
 * Logarithmic, with n = 2^bits: buckets 1 to n hold the values 0 to n - 1, and after them each
 * power of two has n buckets. With no bits, a value v >= 1 is in bucket 2 + floor(log2 v).
 *
 * Linear: bucket 1 + (v - minimum) / step, then one last bucket from `maximum` up.
 */
struct histogram_scale {
    bool linear;
    unsigned bits;
    int64_t minimum, maximum, step;
};

size_t histogram_bucket_count(const struct histogram_scale *scale);
/* Both leave out the empty buckets at either end. */
void histogram_write_text(struct text *out, const struct histogram_scale *scale,
                          const uint64_t *counts, size_t bucket_count);
void histogram_write_json(struct json *json, const struct histogram_scale *scale,
                          const uint64_t *counts, size_t bucket_count);
