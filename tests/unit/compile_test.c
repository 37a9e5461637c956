/* What the compiler refuses, and how it says so. */
#include <fcntl.h>

#include "fake_kernel.h"
#include "unit.h"

#include "base/file.h"
#include "lang/builtins/builtin.h"
#include "lang/limits.h"

struct refusal {
    const char *script, *message;
    const char *culprit; /* the text that the error points at */
};

static int reset(void **state)
{
    (void)state;
    fake_reset();
    return 0;
}

static bool compiles(const char *script)
{
    return fake_compile(script, strlen(script));
}

static void expect_report(const char *script, bool is_valid, const char *part)
{
    if (compiles(script) != is_valid || !strstr(text_string(&fake.report), part))
        fail_msg("%.200s\nshould give: %s\nbut gives: %s\n", script, part,
                 text_string(&fake.report));
}

static void expect_refusals(const struct refusal *refusals, size_t count)
{
    for (const struct refusal *refusal = refusals; refusal < refusals + count; refusal++) {
        expect_report(refusal->script, false, refusal->message);
        struct span span = fake.diagnostics.error.span;
        const char *culprit =
            arena_copy(&fake.arena, span.source->text + span.start, span.end - span.start);
        if (!string_equal(culprit, refusal->culprit))
            fail_msg("%s\nshould blame: %s\nbut blames: %s\n", refusal->script, refusal->culprit,
                     culprit);
    }
}

#define EXPECT_REFUSALS(...)                                                                       \
    expect_refusals((const struct refusal[]){__VA_ARGS__},                                         \
                    COUNT_OF(((const struct refusal[]){__VA_ARGS__})))

static void an_error_shows_its_place(void **state)
{
    (void)state;
    assert_false(compiles("begin {\r\n\tprint(\"größe\", ); $size = $sise;\r\n}"));
    assert_string_equal(text_string(&fake.report),
                        "/home/test.bt:2:28-33: ERROR: Undefined or undeclared variable: $sise\n"
                        "\tprint(\"größe\", ); $size = $sise;\n"
                        "\t                          ^~~~~\n");
    fake_add_file("/home/a.bt", "\nmacro half(n) { n / 2 }");
    assert_false(compiles("import \"a.bt\"; begin { half(comm) }"));
    assert_string_equal(text_string(&fake.report),
                        "/home/a.bt:2:17-22: ERROR: The / operator can not be used on expressions "
                        "of types string[16], int8\n"
                        "macro half(n) { n / 2 }\n"
                        "                ^~~~~\n"
                        "/home/test.bt:1:24-34: ERROR: expanded from\n"
                        "import \"a.bt\"; begin { half(comm) }\n"
                        "                       ^~~~~~~~~~\n");
}

static void a_mistyped_name_gets_the_nearest(void **state)
{
    (void)state;
    EXPECT_REFUSALS(
        {"begin, k:vfs_raed {}", "mean 'k:vfs_read'", "k:vfs_raed"},
        {"t:block:issue { args.byte }", "mean 'bytes'", "args.byte"},
        {"t:block:issue { args.zzzzzzz }", "are: bytes error rwbs", "args.zzzzzzz"},
        {"begin { curtask.real_parnet }", "mean 'real_parent'", "curtask.real_parnet"},
        {"fr:vfs_read { args.file.f_poss }", "mean 'f_pos'", "args.file.f_poss"},
        {"begin { (size = 1).sise }", "mean 'size'", "(size = 1).sise"},
        {"begin { prinft(\"\") }", "mean 'printf'", "prinft(\"\")"},
        {"begin { nsec }", "mean 'nsecs'", "nsec"},
        {"macro sectors() {} begin { sector() }", "mean 'sectors'", "sector()"},
        {"begin { $total = 1; $totl }", "mean '$total'", "$totl"},
        {"begin { (struct task_strcut *)0 }", "mean 'task_struct'", "struct task_strcut"},
        {"begin { (unit32)0 }", "'uint32'", "unit32"},
        {"config = { max_strln = 1 }", "mean 'max_strlen'", "max_strln = 1"});
    expect_report("begin { @start = 1; print(@strat + 1) }", true, "mean '@start'");
}

static void bad_syntax_is_refused(void **state)
{
    (void)state;
    EXPECT_REFUSALS(
        {"begin { 1 2 }", "expected ';' or '}'", "2"},
        {"begin { print(1);", "but the script ends", ""},
        {"begin { $a = ; }", "expected an expression", ";"},
        {"begin { @a[] = 1 }", "expected a key", "]"}, {"begin { /* }", "never closed", "/*"},
        {"begin { \"a\n\" }", "not closed on its line", "\"a"},
        {"begin { comm =~ /a }", "not closed on its line", "/a }"},
        {"begin { \"\\q\" }", "invalid escape", "\\q"}, {"begin { 'ab' }", "double quotes", "'ab'"},
        {"begin { 09 }", "invalid integer", "09"},
        {"begin { 18446744073709551616 }", "64 bits", "18446744073709551616"},
        {"begin { 1e20 }", "64 bits", "1e20"}, {"begin { “a” }", "(U+201C)", "“"},
        {"begin { for ($i = 0; ; ) {} }", "as in for ($i : 0..10)", "="},
        {"let $a = 1;", "variables belong inside a probe", "$a"},
        {"k:$1 {}", "needs the parameter $1", "$1"});
    assert_false(fake_compile("b\0e\0", 4));
    assert_non_null(strstr(text_string(&fake.report), "UTF-16"));
}

static void wrong_types_are_refused(void **state)
{
    (void)state;
    EXPECT_REFUSALS(
        {"begin { $a = 1; $a = \"b\" }", "Type mismatch for $a", "\"b\""},
        {"begin { let $a: uint8 = 256; }", "Type mismatch for $a", "256"},
        {"begin { let $a: uint8 = -1; }", "Type mismatch for $a", "-1"},
        {"begin { let $a: string[2] = \"ab\"; }", "Type mismatch", "\"ab\""},
        {"begin { $a = (1, 2); $a = (1, 2, 3) }", "Type mismatch", "(1, 2, 3)"},
        {"begin { comm < \"a\" }", "The < operator", "comm < \"a\""},
        {"t:block:issue { args.name == \"a\" }", "str() reads", "args.name == \"a\""},
        {"begin { pid ? 1 : \"a\"; $a = pid ? 1 : comm }", "same type", "pid ? 1 : comm"},
        {"begin /(1, 2)/ {}", "type for predicate", "(1, 2)"},
        {"begin { curtask.load + 1 }", "The + operator", "curtask.load + 1"},
        {"begin { (struct file)1 }", "Cast to a pointer", "(struct file)1"},
        {"begin { (int64)comm }", "Cannot cast", "(int64)comm"},
        {"begin { *(void *)1 }", "void pointer", "*(void *)1"},
        {"begin { &pid }", "has an address", "&pid"},
        {"begin { (1, 2).2 }", "Invalid tuple index", "(1, 2).2"},
        {"begin { comm[16] }", "out of bounds", "comm[16]"},
        {"begin { (a = 1, a = 2) }", "already has a member", "a = 2"},
        {"begin { $t = (1, 2); $t.0 = 3 }", "can be assigned to", "$t.0"},
        {"begin { $a = print(1) }", "gives no value", "print(1)"},
        {"begin { comptime pid }", "known before", "pid"});
}

static void misused_maps_are_refused(void **state)
{
    (void)state;
    EXPECT_REFUSALS({"begin { @a = 1; @a[1] = 1 }", "with a key here", "@a[1]"},
                    {"begin { @a[1] = 1; @a[\"b\"] = 1 }", "Argument mismatch", "\"b\""},
                    {"begin { @a = count(); @a = sum(1) }", "'sum_t' when", "@a"},
                    {"begin { @a = count(); @a++ }", "'count_t'", "@a"},
                    {"begin { @a = hist(1); $b = @a }", "holds a summary", "@a"},
                    {"begin { @a = hist(1); @a = hist(1, 2) }", "other buckets", "hist(1, 2)"},
                    {"begin { count() }", "assigned directly to a map", "count()"},
                    {"begin { @a = hist(1, 6) }", "from 0 to 5", "6"},
                    {"begin { @a = lhist(1, 5, 5, 1) }", "minimum below", "lhist(1, 5, 5, 1)"},
                    {"begin { @a = tseries(1, 1s, 5, \"x\") }", "avg, max, min or sum", "\"x\""},
                    {"begin { @a[1] = 1; delete(@a) }", "clear() deletes all", "delete(@a)"},
                    {"begin { @a = 1; len(@a) }", "explicit keys", "len(@a)"},
                    {"begin { @a[1] = 1; clear(@a[1]) }", "whole map", "@a[1]"},
                    {"begin { @a = 1; for ($e : @a) {} }", "no keys to loop over", "@a"},
                    {"let @a = tree(1);", "Invalid bpf map type", "let @a = tree(1)"},
                    {"let @a = hash(0);", "from 1 to", "let @a = hash(0)"},
                    {"let @a = hash(1); let @a = hash(2);", "twice", "let @a = hash(2)"});
}

static void scopes_and_macros_are_enforced(void **state)
{
    (void)state;
    EXPECT_REFUSALS({"begin { if (pid) { $a = 1; } $a }", "Undefined", "$a"},
                    {"begin { $a = 1; } end { $a }", "Undefined", "$a"},
                    {"begin { $a = 1; { let $a; } }", "shadowing", "let $a"},
                    {"begin { $a = 1; for ($a : 0..1) {} }", "shadows", "for ($a : 0..1) {}"},
                    {"begin { break }", "only in a loop", "break"},
                    {"macro m() { $a } begin { $a = 1; m() }", "Undefined", "$a"},
                    {"macro m() { @a = 1; } begin { m() }", "Unhygienic", "@a"},
                    {"macro m($a) {} begin { m(1) }", "do not fit the macro", "m(1)"},
                    {"macro m(a) {} macro m(b) {}", "Redefinition", "m"});
}

static void misused_builtins_are_refused(void **state)
{
    (void)state;
    EXPECT_REFUSALS(
        {"begin { strlen() }", "called as strlen(string)", "strlen()"},
        {"begin { printf(\"%d\") }", "Not enough", "printf(\"%d\")"},
        {"begin { printf(\"\", 1) }", "Too many", "printf(\"\", 1)"},
        {"begin { printf(\"%d\", comm) }", "wants an integer", "comm"},
        {"begin { printf(\"%f\", 1) }", "'%f' is not a conversion", "\"%f\""},
        {"begin { printf(comm) }", "known before", "comm"},
        {"begin { arg0 }", "begin has no arg0", "arg0"},
        {"k:vfs_read { retval }", "has no retval", "retval"},
        {"k:vfs_read { args.a }", "has no args", "args.a"},
        {"k:vfs_read { reg(\"zz\") }", "not a valid register", "reg(\"zz\")"},
        {"fr:vfs_read { args.lost }", "where it can be read", "args.lost"},
        {"begin { nsecs(solar) }", "boot|monotonic", "nsecs(solar)"},
        {"begin { pton(\"1.2\") }", "not an IPv4", "pton(\"1.2\")"},
        {"begin { kaddr(\"x\") }", "no symbol x", "kaddr(\"x\")"},
        {"begin { cgroupid(\"/x\") }", "not a cgroup", "cgroupid(\"/x\")"},
        {"begin { comm =~ /(a/ }", "never closed", "/(a/"},
        {"begin { $a = comm =~ comm }", "known before", "comm"},
        {"begin { fail(\"%s%03d\", \"a\", 7) }", "ERROR: a007", "fail(\"%s%03d\", \"a\", 7)"},
        {"begin { assert_str(1) }", "a string is needed", "1"},
        {"begin { system(\"\") }", "--unsafe", "system(\"\")"},
        {"begin { signal(9) }", "--unsafe", "signal(9)"},
        {"begin { signal_thread(9) }", "--unsafe", "signal_thread(9)"},
        {"k:vfs_read { override(1) }", "--unsafe", "override(1)"},
        {"begin { write_user(1, 1, 1) }", "--unsafe", "write_user(1, 1, 1)"},
        {"begin { dw_ustack }", "only by frame pointers", "dw_ustack"},
        {"begin { skboutput(1) }", "does not capture", "skboutput(1)"});
    fake.options.unsafe = true;
    EXPECT_REFUSALS({"begin { signal(\"SIGNONE\") }", "not a valid signal", "\"SIGNONE\""},
                    {"begin { override(1) }", "only in a kprobe", "override(1)"});
}

static void bad_imports_are_refused(void **state)
{
    (void)state;
    fake_add_file("/tmp/a.bt", "");
    fake_add_file("/home/set.bt", "config = {}");
    EXPECT_REFUSALS({"import \"a.bt\";", "No such file", "\"a.bt\""},
                    {"import \"a\";", "or a directory", "\"a\""},
                    {"import \"a.bpf.c\";", "needs LLVM", "\"a.bpf.c\""},
                    {"import \"/tmp/a.bt\";", "anyone can write", "\"/tmp/a.bt\""},
                    {"import \"set.bt\";", "cannot have a config", "config"});
}

static void settings_and_options_are_checked(void **state)
{
    (void)state;
    EXPECT_REFUSALS({"config = { max_strlen = 0 }", "1 to 65536", "max_strlen = 0"},
                    {"config = { stack_mode = x }", "perf, raw", "stack_mode = x"},
                    {"config = { max_probes = 1 } k:* {}", "limit of 1 probes", "k:*"});
    expect_report("config = { max_bpf_progs = 1 } begin {} end {}", false, "MAX_BPF_PROGS");
    expect_report("config = { missing_probes = warn } k:none, begin {}", true, "Skipping");
    fake.options.variables = (char *[]){(char[]){"BPFTRACE_CPP_DEMANGLE=maybe"}, NULL};
    expect_report("begin {}", false, "Invalid value for BPFTRACE_CPP_DEMANGLE");
    fake.options.variables = NULL;
    arena_push(&fake.arena, &fake.options.named_parameters, "--n=x");
    expect_report("begin { getopt(\"m\") }", false, "options: --n");
    expect_report("begin { getopt(\"n\") }", false, "invalid bool");
    expect_report("begin { getopt(\"n\", 1) }", false, "invalid integer");
}

/* In `piece`, # stands for the number of the copy and ~ for the next. */
static const char *repeated(const char *piece, unsigned count)
{
    AUTO_TEXT struct text text = {0};
    for (unsigned i = 0; i < count; i++) {
        for (const char *at = piece; *at; at++) {
            if (*at == '#' || *at == '~')
                text_append_unsigned(&text, i + (*at == '~'));
            else
                text_append_char(&text, *at);
        }
    }
    return arena_string(&fake.arena, text_string(&text));
}

#define SCRIPT(...) arena_format(&fake.arena, __VA_ARGS__)

static void a_limit_is_exact(void **state)
{
    (void)state;
    static const struct {
        const char *start, *opening, *middle, *closing, *end, *message;
        unsigned most;
    } limits[] = {
        {"begin{}", " ", "", "", "", "at most 1048576 bytes", LIMIT_SCRIPT_BYTES - 7},
        {"begin { ", "(", "1", ")", " }", "more than 2000 levels", LIMIT_NESTING - 2},
        {"begin ", "{", "", "}", "", "more than 2000 levels", LIMIT_NESTING},
        {"macro m(n) { if comptime (n) { m(n - 1) } } begin { m(1", "+1", "", "", ") }",
         "more than 200 levels", LIMIT_MACRO_DEPTH - 2},
        {"macro m(", "p#,", "", "", ") {}", "at most 256 parameters", LIMIT_NAMES},
        {"begin { (", "m# = 1,", "", "", ") }", "at most 256 members", LIMIT_NAMES},
        {"begin { ", "getopt(\"o#\");", "", "", " }", "at most 256 options", LIMIT_NAMES},
        {"begin { ", "if (pid) { $v# = 1 } else { $v# = 2 } @ = $v#;", "", "", " }",
         "at most 256 variables", LIMIT_NAMES},
        {"begin { unroll(0", "+1", "", "", ") {} }", "maximum value is 100", LIMIT_UNROLL},
        {"begin { ", "for ($i# : 0..2) {", "", "}", " }", "at most 5 deep", LIMIT_LOOP_DEPTH},
        {"begin { ", "@m#[1] = 1;", "", "", " }", "at most 61 maps", LIMIT_MAPS - FIXED_MAPS},
        {"begin { ", "while (pid) {}", "", "", " }", "at most 255 actions", LIMIT_FUNCTIONS - 1},
        {"begin { $a = ", "(", "1", ",)", " }", "more than 32 levels", LIMIT_TYPE_DEPTH - 1},
        {"begin { @ = lhist(1, 0, 0", "+1", "", "", ", 1) }", "<= 1000", LIMIT_LINEAR_BUCKETS},
        {"begin { @ = tseries(1, 1s, 0", "+1", "", "", ") }", "1 to 1000", 1000},
        {"begin { kstack(0", "+1", "", "", ") }", "1024 frames", 1024},
        {"begin { comm =~ /", "(", "a", ")", "/ }", "more than 100 levels", 99}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        for (unsigned count = limits[i].most; count <= limits[i].most + 1; count++) {
            bool fits = count == limits[i].most;
            expect_report(SCRIPT("%s%s%s%s%s", limits[i].start, repeated(limits[i].opening, count),
                                 limits[i].middle, repeated(limits[i].closing, count),
                                 limits[i].end),
                          fits, fits ? "" : limits[i].message);
        }
    }
}

static void a_script_that_explodes_is_refused(void **state)
{
    (void)state;
    const char *long_strings = "config = { max_strlen = 65536 } begin {";
    expect_report(SCRIPT("begin { 1%s }", repeated("+1", 100000)), false, "2000 levels");
    expect_report(SCRIPT("begin { %s }", repeated("1;", LIMIT_NODES)), false, "400000 expressions");
    expect_report(
        SCRIPT("%s macro m40() { 1 } begin { m0() }", repeated("macro m#() { m~() + m~() }", 40)),
        false, "400000 expressions");
    expect_report("begin { unroll(100) { unroll(100) { unroll(100) { @++; } } } }", false,
                  "400000 expressions");
    expect_report(SCRIPT("begin { %s @m5000 = 1000; }", repeated("@m# = @m~;", 5000)), false,
                  "have not settled");
    expect_report("begin { unroll(100) { unroll(100) { @ = hist(pid); } } }", false,
                  "400000 instructions");
    expect_report(repeated("begin { unroll(100) { unroll(20) { @[1] = hist(pid); } } }", 20), false,
                  "2000000 instructions");
    expect_report(SCRIPT("begin { print((%s)) }", repeated("nsecs,", 4100)), false, "4000 numbers");
    expect_report(SCRIPT("%s (%s) }", long_strings, repeated("str(1),", 16)), false,
                  "1048576 bytes");
    expect_report(SCRIPT("%s %s }", long_strings, repeated("$s# = str(1);", 33)), false, "2 MiB");
    const char *text = repeated("a", 400000);
    expect_report(SCRIPT("macro s { \"%s\" } begin { str_concat(s, str_concat(s, s)) }", text),
                  false, "limit is 1048576");
    expect_report(SCRIPT("macro m { printf(\"%s\") } begin { %s }", text, repeated("m;", 5000)),
                  false, "400000 expressions");
    expect_report(SCRIPT("begin { %s }", repeated("syscall_name(pid);", 10000)), false,
                  "400000 expressions");
    expect_report("begin { @ = (@, 1); }", false, "contains itself");
    expect_report("begin { comm =~ /a.{13}b/ }", false, "4096 states");
    expect_report("begin { printf(\"%65537d\", 1) }", false, "at most 65536");
    for (unsigned i = 0; i <= 64; i++)
        fake_add_file(SCRIPT("/home/%u.bt", i), SCRIPT("import \"%u.bt\";", i + 1));
    expect_report("import \"0.bt\";", false, "more than 64 deep");
    fake.options.cpu_count = 8192;
    expect_report("begin { @a = hist(1, 5); @b = hist(1, 5); @c = hist(1, 5); }", false, "256 MiB");
}

static char *read_page(const char *name)
{
    AUTO_TEXT struct text page = {0};
    const char *path =
        SCRIPT("%.*s/../../docs/%s", (int)(strrchr(__FILE__, '/') - __FILE__), __FILE__, name);
    assert_true(file_read_at(AT_FDCWD, path, SIZE_MAX, &page));
    char *text = arena_string(&fake.arena, text_string(&page));
    for (char *escape = text; (escape = strstr(escape, "\\|"));)
        memmove(escape, escape + 1, strlen(escape));
    return text;
}

static void the_manual_has_every_builtin_and_setting(void **state)
{
    (void)state;
    const char *page = read_page("builtins.md");
    for (const struct builtin *row = builtin_next(NULL); row; row = builtin_next(row))
        if (!row->is_hidden && !strstr(page, SCRIPT("| `%s` | %s", row->usage, row->help)))
            fail_msg("docs/builtins.md lacks: | `%s` | %s\n", row->usage, row->help);
    page = read_page("language.md");
    for (const struct setting_traits *setting = setting_traits; setting->name; setting++)
        if (!strstr(page, SCRIPT("`%s`", setting->name)))
            fail_msg("docs/language.md lacks the setting %s\n", setting->name);
}

static void many_cpus_do_not_make_a_histogram_huge(void **state)
{
    (void)state;
    const char *script = "begin { @[1] = hist(1, 5); }";
    fake.options.cpu_count = 512;
    assert_true(fake_compile(script, strlen(script)));
    const struct kernel_map *first =
        &fake.program.kernel_maps.items[fake.program.maps.items[0]->tiers[0]];
    uint64_t copies = kernel_map_is_per_cpu(first) ? 512 : 1;
    assert_in_range(copies * first->value_size * first->capacity, 1, 32 << 20);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup(name, reset)
    const struct CMUnitTest tests[] = {
        TEST(an_error_shows_its_place),
        TEST(a_mistyped_name_gets_the_nearest),
        TEST(bad_syntax_is_refused),
        TEST(wrong_types_are_refused),
        TEST(misused_maps_are_refused),
        TEST(scopes_and_macros_are_enforced),
        TEST(misused_builtins_are_refused),
        TEST(bad_imports_are_refused),
        TEST(settings_and_options_are_checked),
        TEST(a_limit_is_exact),
        TEST(many_cpus_do_not_make_a_histogram_huge),
        TEST(a_script_that_explodes_is_refused),
        TEST(the_manual_has_every_builtin_and_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
