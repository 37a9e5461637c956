#include "unit.h"

#include <string.h>

#include "base/escape.h"
#include "base/table.h"
#include "base/vector.h"
#include "output/json.h"

static void table_keeps_every_key_as_it_grows(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct table table = {0};
    static int values[5000];
    for (int i = 0; i < 5000; i++)
        table_set(&arena, &table, arena_format(&arena, "key %d", i), &values[i]);
    for (int i = 0; i < 5000; i++)
        assert_ptr_equal(table_get(&table, arena_format(&arena, "key %d", i)), &values[i]);
    assert_null(table_get(&table, "key 5000"));
    arena_free(&arena);
}

static void vector_can_push_its_own_item(void **state)
{
    (void)state;
    VECTOR(int) numbers = {0};
    vector_push(&numbers, 1);
    for (size_t i = 0; i < 20; i++)
        vector_push(&numbers, numbers.items[i] * 2);
    assert_int_equal(numbers.items[20], 1 << 20);
    vector_free(&numbers);
}

static void text_writes_extreme_numbers(void **state)
{
    (void)state;
    AUTO_TEXT struct text text = {0};
    text_append_signed(&text, INT64_MIN);
    text_append_char(&text, ' ');
    text_append_unsigned(&text, UINT64_MAX);
    assert_string_equal(text_string(&text), "-9223372036854775808 18446744073709551615");
}

static void terminal_text_loses_its_controls(void **state)
{
    (void)state;
    AUTO_TEXT struct text text = {0};
    const char *name = "\x1b[2J\xc2\x9b caf\xc3\xa9 \xff\n";
    escape_terminal(&text, name, strlen(name));
    assert_string_equal(text_string(&text), "\\x1b[2J\\xc2\\x9b caf\xc3\xa9 \\xff\\x0a");
}

static void json_stays_valid_whatever_goes_in(void **state)
{
    (void)state;
    AUTO_TEXT struct text text = {0};
    struct json json = {.out = &text};
    json_begin_object(&json);
    json_field_string(&json, "a\"", "\\\n\x01\xc3\xa9\xed\xa0\x80");
    json_key(&json, "b");
    json_begin_array(&json);
    json_signed(&json, -1);
    json_null(&json);
    json_end_array(&json);
    json_end_object(&json);
    assert_string_equal(text_string(&text),
                        "{\"a\\\"\": \"\\\\\\n\\u0001\xc3\xa9\\\\xed\\\\xa0\\\\x80\", "
                        "\"b\": [-1,null]}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_keeps_every_key_as_it_grows),
        cmocka_unit_test(vector_can_push_its_own_item),
        cmocka_unit_test(text_writes_extreme_numbers),
        cmocka_unit_test(terminal_text_loses_its_controls),
        cmocka_unit_test(json_stays_valid_whatever_goes_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
