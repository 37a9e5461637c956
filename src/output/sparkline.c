#include "output/sparkline.h"

#include "base/memory.h"

void sparkline_write(struct text *out, const uint64_t *counts, size_t bucket_count, size_t first,
                     size_t columns)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    enum { TOP = COUNT_OF(blocks) - 1 };
    AUTO_FREE uint64_t *heights = memory_zeroed(columns, sizeof *heights);
    uint64_t tallest = 1;
    for (size_t bucket = 0; bucket < bucket_count; bucket++) {
        size_t column = bucket < first ? 0 : bucket - first;
        column = column < columns ? column : columns - 1;
        heights[column] += counts[bucket];
        tallest = heights[column] > tallest ? heights[column] : tallest;
    }
    for (size_t column = 0; column < columns; column++) {
        double share = (double)heights[column] / (double)tallest;
        text_append(out, heights[column] ? blocks[(size_t)(share * TOP)] : " ");
    }
}
