/* The labels, bars and bounds of histograms. */
#include <string.h>

#include "unit.h"

#include "base/memory.h"
#include "output/histogram.h"

enum { MOST_BUCKETS = 2048 };

static void expect_bucket(struct histogram_scale scale, size_t bucket, const char *label,
                          const char *bounds)
{
    uint64_t counts[MOST_BUCKETS] = {0};
    AUTO_TEXT struct text text = {0};
    counts[bucket] = 1;
    assert_in_range(histogram_bucket_count(&scale), bucket + 1, MOST_BUCKETS);
    histogram_write_text(&text, &scale, counts, histogram_bucket_count(&scale));
    text.length = strcspn(text_string(&text) + 1, ")]") + 2;
    assert_string_equal(text_string(&text), label);
    text.length = 0;
    histogram_write_json(&(struct json){.out = &text}, &scale, counts,
                         histogram_bucket_count(&scale));
    AUTO_FREE char *expected = memory_format("[{%s, \"count\": 1}]", bounds);
    assert_string_equal(text_string(&text), expected);
}

#define BOUNDS(least, most) "\"min\": " #least ", \"max\": " #most

static void powers_of_two_have_their_bounds(void **state)
{
    (void)state;
    struct histogram_scale plain = {0}, fine = {.bits = 2};
    expect_bucket(plain, 0, "(..., 0)", "\"max\": -1");
    expect_bucket(plain, 1, "[0]", BOUNDS(0, 0));
    expect_bucket(plain, 2, "[1]", BOUNDS(1, 1));
    expect_bucket(plain, 11, "[512, 1K)", BOUNDS(512, 1023));
    expect_bucket(plain, 32, "[1G, 2G)", BOUNDS(1073741824, 2147483647));
    expect_bucket(plain, 65, "[8E, 16E)", BOUNDS(9223372036854775808, "18446744073709551615"));
    expect_bucket(fine, 8, "[7]", BOUNDS(7, 7));
    expect_bucket(fine, 9, "[8, 10)", BOUNDS(8, 9));
    expect_bucket(fine, 37, "[1024, 1280)", BOUNDS(1024, 1279));
    expect_bucket(fine, 46, "[5K, 6K)", BOUNDS(5120, 6143));
}

static void linear_buckets_have_their_bounds(void **state)
{
    (void)state;
    struct histogram_scale around_zero = {true, .minimum = -10, 10, 5};
    expect_bucket(around_zero, 0, "(..., -10)", "\"max\": -11");
    expect_bucket(around_zero, 2, "[-5, 0)", BOUNDS(-5, -1));
    expect_bucket(around_zero, 5, "[10, ...)", "\"min\": 10");
    expect_bucket((struct histogram_scale){true, .maximum = 8192, 1024}, 2, "[1K, 2K)",
                  BOUNDS(1024, 2047));
    expect_bucket((struct histogram_scale){true, .maximum = 8192, 512}, 3, "[1024, 1536)",
                  BOUNDS(1024, 1535));
    /* A step that does not divide the range leaves the remainder to the last bucket. */
    expect_bucket((struct histogram_scale){true, .maximum = 10, 4}, 3, "[8, ...)", "\"min\": 8");
}

static void bars_are_in_proportion_and_empty_ends_are_left_out(void **state)
{
    (void)state;
    const uint64_t counts[] = {0, 0, UINT64_MAX / 2 + 1, 0, UINT64_MAX, 0};
    AUTO_TEXT struct text text = {0};
    histogram_write_text(&text, &(struct histogram_scale){0}, counts, 2);
    assert_int_equal(text.length, 0);
    histogram_write_text(&text, &(struct histogram_scale){0}, counts, COUNT_OF(counts));
    assert_string_equal(
        text_string(&text),
        "[1]             9223372036854775808 |@@@@@@@@@@@@@@@@@@@@@@@@@@                          "
        "|\n"
        "[2, 4)                 0 |                                                    |\n"
        "[4, 8)          18446744073709551615 "
        "|@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@|\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(powers_of_two_have_their_bounds),
        cmocka_unit_test(linear_buckets_have_their_bounds),
        cmocka_unit_test(bars_are_in_proportion_and_empty_ends_are_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
