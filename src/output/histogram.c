#include "output/histogram.h"

enum { LABEL_WIDTH = 16, BAR_WIDTH = 52 };

/* Wide enough for the edge after the last bucket of unsigned values, which is 2^64. */
__extension__ typedef __int128 edge;

size_t histogram_bucket_count(const struct histogram_scale *scale)
{
    if (scale->linear)
        return ((uint64_t)scale->maximum - (uint64_t)scale->minimum) / (uint64_t)scale->step + 2;
    return 1 + ((size_t)(65 - scale->bits) << scale->bits);
}

/* The smallest value in a bucket other than 0. */
static edge lower_edge(const struct histogram_scale *scale, size_t bucket)
{
    size_t index = bucket - 1, per_power = (size_t)1 << scale->bits;
    if (scale->linear)
        return scale->minimum + (edge)index * scale->step;
    if (index >> scale->bits == 0)
        return index;
    return (edge)(per_power + (index & (per_power - 1))) << ((index >> scale->bits) - 1);
}

static bool is_open_ended(const struct histogram_scale *scale, size_t bucket)
{
    return scale->linear && bucket + 1 == histogram_bucket_count(scale);
}

/* A suffix is used only where every bucket nearby can take it too. */
static void write_edge(struct text *out, const struct histogram_scale *scale, edge value)
{
    static const char suffixes[] = " KMGTPE";
    if (value < 0)
        text_append_char(out, '-');
    value = value < 0 ? -value : value;
    edge grain = scale->linear ? scale->step : value >> scale->bits;
    size_t suffix = 0;
    for (; value && suffix < 6 && grain >= 1024 && value % 1024 == 0; suffix++) {
        if (scale->linear && grain % 1024)
            break;
        value /= 1024;
        grain /= 1024;
    }
    text_append_unsigned(out, (uint64_t)value);
    if (suffix)
        text_append_char(out, suffixes[suffix]);
}

static void write_label(struct text *out, const struct histogram_scale *scale, size_t bucket)
{
    text_append(out, bucket == 0 ? "(..., " : "[");
    write_edge(out, scale, lower_edge(scale, bucket ? bucket : 1));
    if (bucket == 0) {
        text_append_char(out, ')');
    } else if (is_open_ended(scale, bucket)) {
        text_append(out, ", ...)");
    } else if (lower_edge(scale, bucket + 1) == lower_edge(scale, bucket) + 1) {
        text_append_char(out, ']');
    } else {
        text_append(out, ", ");
        write_edge(out, scale, lower_edge(scale, bucket + 1));
        text_append_char(out, ')');
    }
}

/* Narrows *end to just past the last bucket in use, and returns the first one. */
static size_t trim(const uint64_t *counts, size_t *end)
{
    size_t first = 0;
    while (*end > 0 && counts[*end - 1] == 0)
        --*end;
    while (first < *end && counts[first] == 0)
        first++;
    return first;
}

void histogram_write_text(struct text *out, const struct histogram_scale *scale,
                          const uint64_t *counts, size_t bucket_count)
{
    size_t first = trim(counts, &bucket_count);
    uint64_t largest = 1;
    for (size_t bucket = first; bucket < bucket_count; bucket++)
        largest = counts[bucket] > largest ? counts[bucket] : largest;
    for (size_t bucket = first; bucket < bucket_count; bucket++) {
        size_t start = out->length;
        write_label(out, scale, bucket);
        size_t width = out->length - start;
        size_t bar = (size_t)((edge)counts[bucket] * BAR_WIDTH / largest);
        text_repeat(out, ' ', width < LABEL_WIDTH ? LABEL_WIDTH - width : 0);
        text_printf(out, "%8llu |", (unsigned long long)counts[bucket]);
        text_repeat(out, '@', bar);
        text_repeat(out, ' ', BAR_WIDTH - bar);
        text_append(out, "|\n");
    }
}

static void write_bound(struct json *json, const char *key, edge value)
{
    json_key(json, key);
    json_exact(json, (uint64_t)value, value < 0);
}

void histogram_write_json(struct json *json, const struct histogram_scale *scale,
                          const uint64_t *counts, size_t bucket_count)
{
    json_begin_array(json);
    for (size_t bucket = trim(counts, &bucket_count); bucket < bucket_count; bucket++) {
        json_begin_object(json);
        if (bucket > 0)
            write_bound(json, "min", lower_edge(scale, bucket));
        if (!is_open_ended(scale, bucket))
            write_bound(json, "max", lower_edge(scale, bucket + 1) - 1);
        json_field_unsigned(json, "count", counts[bucket]);
        json_end_object(json);
    }
    json_end_array(json);
}
