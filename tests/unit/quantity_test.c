#include "unit.h"

#include "base/memory.h"
#include "base/quantity.h"

static void sizes_are_powers_of_1024(void **state)
{
    (void)state;
    const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {
        {"3", 3000}, {"1k", 1024}, {"2MB", 2097152}, {"1.5GiB", 1610612736}, {"1T", 1099511627776}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t bytes = 0;
        assert_true(quantity_parse_size(cases[i].text, 1000, &bytes));
        assert_int_equal(bytes, cases[i].bytes);
    }
}

static void durations_default_to_seconds(void **state)
{
    (void)state;
    const struct {
        const char *text;
        uint64_t nanoseconds;
    } cases[] = {
        {"0", 0}, {"0.3", 300000000}, {"7us", 7000}, {"5ms", 5000000}, {"2m", 120000000000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t nanoseconds = 1;
        assert_true(quantity_parse_duration(cases[i].text, &nanoseconds));
        assert_int_equal(nanoseconds, cases[i].nanoseconds);
    }
}

static void anything_else_is_refused(void **state)
{
    (void)state;
    const char *cases[] = {"",
                           ".",
                           "-1",
                           "+1",
                           " 1",
                           "1 ",
                           "1e3",
                           "0x1",
                           "1.2.3",
                           "G",
                           "1Gx",
                           "inf",
                           "99999999999999999999"};
    uint64_t value;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(quantity_parse_size(cases[i], 1, &value));
        assert_false(quantity_parse_duration(cases[i], &value));
        assert_false(quantity_parse_count(cases[i], &value));
    }
    assert_false(quantity_parse_count("1.5", &value));
    assert_false(quantity_parse_size("9999999T", 1, &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(durations_default_to_seconds),
        cmocka_unit_test(anything_else_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
