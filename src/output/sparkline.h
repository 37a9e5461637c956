/* A histogram in one line of block characters, a column for each bucket. */
#pragma once

#include "base/text.h"

/*
 * Draws `columns` buckets from `first` on. The two ends also take the buckets beyond them, and
 * only an empty column is blank, so that a single outlier shows.
 */
void sparkline_write(struct text *out, const uint64_t *counts, size_t bucket_count, size_t first,
                     size_t columns);
