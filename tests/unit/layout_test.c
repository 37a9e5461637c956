/* Units, sparklines and columns. */
#include "unit.h"

#include "output/line.h"
#include "output/sparkline.h"
#include "output/units.h"

static void counts_are_exact(void **state)
{
    (void)state;
    assert_string_equal(units_count(0).text, "0");
    assert_string_equal(units_count(999).text, "999");
    assert_string_equal(units_count(1000).text, "1,000");
    assert_string_equal(units_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

static void rounding_carries_into_the_next_unit(void **state)
{
    (void)state;
    assert_string_equal(units_bytes(0).text, "0 B");
    assert_string_equal(units_bytes(100).text, "100 B");
    assert_string_equal(units_bytes(1023).text, "1023 B");
    assert_string_equal(units_bytes(1048575).text, "1 MiB");
    assert_string_equal(units_bytes(UINT64_MAX).text, "16 EiB");
    assert_string_equal(units_time(9996).text, "10 us");
    assert_string_equal(units_time(999600).text, "1 ms");
    assert_string_equal(units_time(3600000000000).text, "3600 s");
    assert_string_equal(units_ratio(0.001).text, "<0.01");
    assert_string_equal(units_ratio(7.94).text, "7.94");
    assert_string_equal(units_ratio(12345.6).text, "12,346");
}

static void a_sparkline_hides_no_outlier(void **state)
{
    (void)state;
    AUTO_TEXT struct text out = {0};
    const uint64_t counts[] = {1, 0, 0, 0, 1000000, 500000, 0, 0, 0, 1};
    sparkline_write(&out, counts, 10, 2, 6);
    assert_string_equal(text_string(&out), "▁ █▄ ▁");
}

static void a_line_is_cut_between_characters(void **state)
{
    (void)state;
    AUTO_TEXT struct text out = {0};
    text_append(&out, "earlier\néééééé");
    line_cut(&out, 6);
    assert_int_equal(line_column(&out), 6);
    line_cut(&out, 5);
    line_right(&out, 9, "7");
    assert_string_equal(text_string(&out), "earlier\néé...   7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_exact),
        cmocka_unit_test(rounding_carries_into_the_next_unit),
        cmocka_unit_test(a_sparkline_hides_no_outlier),
        cmocka_unit_test(a_line_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
