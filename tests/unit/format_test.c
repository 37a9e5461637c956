/* printf's conversions, against the C library's. */
#include <stdio.h>

#include "unit.h"

#include "base/memory.h"
#include "lang/format.h"

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

static void compare(const char *text, bool is_wide)
{
    static const int64_t values[] = {0,   1,     -1,        8,         -417,      128,
                                     255, 32768, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    struct arena arena = {0};
    const struct format *format =
        format_parse(&(struct diagnostics){.arena = &arena}, (struct span){0}, text);
    AUTO_TEXT struct text actual = {0};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        char expected[64];
        if (is_wide)
            snprintf(expected, sizeof expected, text, values[i]);
        else
            snprintf(expected, sizeof expected, text, (int)values[i]);
        actual.length = 0;
        format_write_integer(&actual, format->conversions.items, (uint64_t)values[i]);
        if (!string_equal(text_string(&actual), expected))
            fail_msg("%s gives [%s], not [%s]\n", text, text_string(&actual), expected);
    }
    arena_free(&arena);
}

static void compare_with_flags(const char *flags)
{
    static const char *const shapes[] = {"", "1", "7", "30", ".", ".0", ".5", "7.0", "7.5", "3.25"};
    static const char *const sizes[] = {"hh", "h", "", "l", "ll", "z"};
    char text[32];
    for (size_t shape = 0; shape < COUNT_OF(shapes); shape++) {
        for (size_t size = 0; size < COUNT_OF(sizes); size++) {
            for (const char *letter = "diuoxX"; *letter; letter++) {
                snprintf(text, sizeof text, "%%%s%s%s%c", flags, shapes[shape], sizes[size],
                         *letter);
                compare(text, size > 2);
            }
        }
    }
}

static void integers_print_as_in_snprintf(void **state)
{
    (void)state;
    for (unsigned set = 0; set < 32; set++) {
        char flags[6] = "", *end = flags;
        for (unsigned bit = 0; bit < 5; bit++)
            if (set >> bit & 1)
                *end++ = "-0#+ "[bit];
        compare_with_flags(flags);
    }
    compare("%c", false);
    compare("%-3c", false);
}

static void text_is_split_at_conversions(void **state)
{
    (void)state;
    struct arena arena = {0};
    const struct format *format = format_parse(&(struct diagnostics){.arena = &arena},
                                               (struct span){0}, "100%% %s%rx%r h%gr.");
    static const char *const before[] = {"100% ", "", "", " h", "."};
    static const char letters[] = {'s', CONVERT_BUFFER_ESCAPED, CONVERT_BUFFER, CONVERT_GFP, 0};
    assert_int_equal(format->conversions.count, COUNT_OF(before));
    for (size_t i = 0; i < COUNT_OF(before); i++) {
        const struct conversion *conversion = &format->conversions.items[i];
        assert_string_equal(arena_copy(&arena, conversion->before, conversion->before_length),
                            before[i]);
        assert_int_equal(conversion->letter, letters[i]);
    }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_print_as_in_snprintf),
        cmocka_unit_test(text_is_split_at_conversions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
