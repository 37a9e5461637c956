/* The parts of the probe families that need no kernel. */
#include "unit.h"

#include <string.h>

#include "base/memory.h"
#include "trace/probes/event_types.h"
#include "trace/probes/kernel_functions.h"
#include "trace/probes/number.h"

static int set_up(void **state)
{
    *state = probes_open(&(struct probe_options){0});
    return 0;
}

static int tear_down(void **state)
{
    probes_close(*state);
    return 0;
}

static struct search search_for(struct probes *probes, const char *probe)
{
    struct search search = {0};
    for (char *rest = arena_string(&probes->arena, probe); rest;)
        arena_push(&probes->arena, &search.parts, strsep(&rest, ":"));
    enum search_outcome outcome = probes_environment(probes).find_targets(probes, &search);
    assert_int_equal(outcome == SEARCH_FOUND, search.message == NULL);
    return search;
}

static const struct target *only_target(struct probes *probes, const char *probe)
{
    struct search search = search_for(probes, probe);
    assert_int_equal(search.targets.count, 1);
    return search.targets.items[0];
}

static void numbers_are_read_as_the_language_writes_them(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t value;
    } good[] = {{"010", 10},    {"1_000", 1000}, {"25e3", 25000},
                {"0x1e2", 482}, {"0e99999", 0},  {"18446744073709551615", UINT64_MAX}};
    static const char *const bad[] = {"",   "-1", "0x",   "1e", "1.5",
                                      "_1", "1a", "1e20", "1 ", "18446744073709551616"};
    uint64_t number;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(number_parse(good[i].text, &number));
        assert_int_equal(number, good[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(number_parse(bad[i], &number));
}

static void probes_get_their_full_names(void **state)
{
    static const char *const names[][2] = {
        {"BEGIN", "begin"},
        {"END", "end"},
        {"bench:a", "bench:a"},
        {"self:signal:SIGUSR1", "self:signal:SIGUSR1"},
        {"i:ms:1e2", "interval:ms:100"},
        {"i:10ms", "interval:us:10000"},
        {"i:1000000", "interval:us:1000"},
        {"p:99hz", "profile:hz:99"},
        {"s:faults:", "software:faults"},
        {"h:cycles:1e6", "hardware:cycles:1000000"},
        {"w:4096:8:rw", "watchpoint:0x1000:8:rw"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(only_target(*state, names[i][0])->name, names[i][1]);
}

static void two_names_for_one_event_have_one_identity(void **state)
{
    static const char *const pairs[][2] = {
        {"i:hz:10", "i:100ms"}, {"i:s:60", "i:1m"}, {"s:faults", "s:page-faults:100"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_string_equal(only_target(*state, pairs[i][0])->identity,
                            only_target(*state, pairs[i][1])->identity);
    assert_string_not_equal(only_target(*state, "i:1s")->identity,
                            only_target(*state, "p:1s")->identity);
}

static void a_bad_probe_is_refused_with_its_cause(void **state)
{
    static const char *const causes[][2] = {
        {"i:ms:0", "positive"},
        {"i:ms:1s", "positive"},
        {"i:weeks:1", "weeks is not"},
        {"i:10", "Found: 10 nanoseconds"},
        {"p:hz:2e9", "Minimum"},
        {"i:1e18d", "too long"},
        {"i", "parts"},
        {"s:cycles", "not a software"},
        {"s:cs:0", "positive"},
        {"w:4096:3:w", "length"},
        {"w:4097:2:w", "multiple"},
        {"w:4096:8:wx", "mode"},
        {"begin:now", "parts"},
        {"self:signal:SIGKILL", "SIGKILL is not"},
        {"kr:vfs_read+4", "offset"},
        {"k:vfs_read+x", "offset"},
        {"t:sched_switch", "parts"},
    };
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        const char *message = search_for(*state, causes[i][0]).message;
        if (!message || !strstr(message, causes[i][1]))
            fail_msg("%s: %s", causes[i][0], message ? message : "accepted");
    }
    assert_string_equal(search_for(*state, "tracepiont:a:b").hint, "Did you mean 'tracepoint'?");
    assert_string_equal(search_for(*state, "s:page-fault").hint, "Did you mean 'page-faults'?");
}

static void listings_are_sorted_and_follow_wildcards(void **state)
{
    AUTO_TEXT struct text out = {0};
    struct failure failure;
    assert_true(probes_list(*state, "*ware:c*[sy]*s,i:*s, self:*", false, &out, &failure));
    assert_string_equal(text_string(&out), "hardware:cache-misses:\n"
                                           "hardware:cpu-cycles:\n"
                                           "hardware:cycles:\n"
                                           "software:context-switches:\n"
                                           "interval:ms:\n"
                                           "interval:s:\n"
                                           "interval:us:\n"
                                           "self:signal:SIGUSR1\n");
    assert_false(probes_list(*state, "sched:sched_switch", false, &out, &failure));
    assert_non_null(strstr(failure.message, "'*sched_switch*'"));
}

static void fields_get_their_declared_types(void **state)
{
    static const struct {
        const char *declaration, *type;
        unsigned size;
        enum location_kind kind;
    } cases[] = {
        {"int it", "int32", 8, LOCATION_CONTEXT},
        {"const umode_t it", "uint16", 8, LOCATION_CONTEXT},
        {"long it", "uint32", 4, LOCATION_CONTEXT},
        {"bool it", "bool", 1, LOCATION_CONTEXT},
        {"const char *const * it", "int8 * *", 8, LOCATION_CONTEXT},
        {"const void* it", "void *", 8, LOCATION_CONTEXT},
        {"char it[TASK_COMM_LEN]", "string[16]", 16, LOCATION_CONTEXT},
        {"s8 it[4]", "int8[4]", 4, LOCATION_CONTEXT},
        {"__u8 it[sizeof(struct sockaddr_in6)]", "uint8[28]", 28, LOCATION_CONTEXT},
        {"unsigned long it[6]", "uint64[6]", 48, LOCATION_CONTEXT},
        {"no_such_t it[3]", "uint16[3]", 6, LOCATION_CONTEXT},
        {"struct no_such * it", "struct no_such *", 8, LOCATION_CONTEXT},
        {"__data_loc char[] it", "int8 *", 4, LOCATION_DATA},
        {"__rel_loc u64[] it", "uint64 *", 4, LOCATION_RELATIVE_DATA},
    };
    struct probes *probes = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *format =
            arena_format(&probes->arena,
                         "format:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
                         "\tfield:%s;\toffset:24;\tsize:%u;\tsigned:0;\n\nprint fmt: \"field:\"\n",
                         cases[i].declaration, cases[i].size);
        event_field_vector fields = {0};
        assert_true(event_format_parse(&probes->arena, format, &fields));
        assert_int_equal(fields.count, 1);
        struct argument argument = event_field_argument(probes, fields.items);
        argument.complete(&argument);
        assert_string_equal(argument.name, "it");
        assert_string_equal(type_name(&probes->arena, argument.type), cases[i].type);
        assert_int_equal(argument.location.kind, cases[i].kind);
        assert_int_equal(argument.location.offset, 24);
    }
    assert_false(event_format_parse(&probes->arena, "\tfield:int it;\n", &(event_field_vector){0}));
}

static void function_lists_keep_namesakes(void **state)
{
    struct probes *probes = *state;
    struct function_list list = {0}, located = {0};
    function_list_parse(&probes->arena, &list,
                        "show\r\n\n__ftrace_invalid_address___64\nshow [kvm]\nhide [xfs]", false);
    assert_int_equal(list.distinct.count, 2);
    assert_string_equal(kernel_function_in(table_get(&list.by_name, "show"), "k*")->module, "kvm");
    assert_null(kernel_function_in(table_get(&list.by_name, "hide"), "vmlinux"));
    function_list_parse(&probes->arena, &located,
                        "ffff0010 t show\t[kvm]\nffff0020 d show\n00000000 T hidden\n", true);
    assert_int_equal(located.distinct.count, 1);
    assert_int_equal(located.distinct.items[0]->address, 0xffff0010);
    assert_null(located.distinct.items[0]->namesake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_read_as_the_language_writes_them),
        cmocka_unit_test(probes_get_their_full_names),
        cmocka_unit_test(two_names_for_one_event_have_one_identity),
        cmocka_unit_test(a_bad_probe_is_refused_with_its_cause),
        cmocka_unit_test(fields_get_their_declared_types),
        cmocka_unit_test(function_lists_keep_namesakes),
        cmocka_unit_test(listings_are_sorted_and_follow_wildcards),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
