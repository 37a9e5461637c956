#include "c_machine.h"
#include "unit.h"

#include "lang/c/constants.h"

static void run(const char *script)
{
    const char *error = machine_run(script, strlen(script));
    if (error)
        fail_msg("%.200s\n  gave: %s\n", script, error);
}

static void run_fresh(const char *script)
{
    machine_reset();
    run(script);
}

static void check_rest(const char *script, const char *rest)
{
    run_fresh(script);
    assert_string_equal(text_string(&machine.rest), rest);
}

static void check_error_here(const char *script, const char *part)
{
    const char *error = machine_run(script, strlen(script));
    if (!error || !strstr(error, part))
        fail_msg("%.200s\n  gave: %s\n  not: %s\n", script, error ? error : "no error", part);
}

static void check_error(const char *script, const char *part)
{
    machine_reset();
    check_error_here(script, part);
}

static const struct type *find_struct(const char *name)
{
    const struct type *type = c_find_type(machine.definitions, TAG_STRUCT, name);
    assert_non_null(type);
    return type;
}

static struct field field_of(const struct type *type, const char *name)
{
    struct field field;
    assert_true(type_find_field(type, name, &field));
    return field;
}

static int64_t constant(const char *name)
{
    uint64_t value;
    if (!c_find_constant(machine.definitions, name, &value))
        fail_msg("%s is unknown\n", name);
    return (int64_t)value;
}

static void a_definition_ends_where_the_script_begins(void **state)
{
    (void)state;
    check_rest("struct a { int x } begin { }", "begin { }");
    check_rest("struct a { int x; }; u:./a:f /1/ { }", "u:./a:f /1/ { }");
    check_rest("enum { A, B, } @m = 'it", "@m = 'it");
    check_rest("typedef unsigned long word\ni:s:1 {}", "i:s:1 {}");
    check_rest("#define PROBE k:f\nstruct a { int x }\nPROBE {}", "k:f {}");
    check_rest("#if 1\nstruct a { int x }\n#else\nstruct a { long x }\n#endif\nend", "end");
    check_rest("struct a { int x; char y; int z; } /**/ __attribute__ /**/ ((packed)) end", "end");
    assert_int_equal(find_struct("a")->size, 9);
}

static void members_have_their_types(void **state)
{
    (void)state;
    run_fresh("typedef struct node node_t; typedef int (*compare)(const void *, const void *);\n"
              "struct node { node_t *next; compare f; char name[3][5]; uint8_t bytes[4];\n"
              "  union { short s; struct { char lo, hi } }; int (*rows)[7]; _Bool b; float r;\n"
              "  enum color { RED = -1 } c; void (*(*table[2])(int))(void); long rest[] }");
    const struct type *node = find_struct("node");
    assert_ptr_equal(field_of(node, "next").type->target, node);
    assert_ptr_equal(c_find_type(machine.definitions, TAG_NONE, "node_t"), node);
    static const char *const expected[][2] = {
        {"f", "void *"}, {"name", "string[5][3]"}, {"bytes", "uint8[4]"}, {"rows", "int32[7] *"},
        {"b", "bool"},   {"table", "void *[2]"},   {"rest", "int64[0]"},  {"c", "enum color"}};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        assert_string_equal(type_name(&machine.arena, field_of(node, expected[i][0]).type),
                            expected[i][1]);
    assert_int_equal(field_of(node, "hi").offset, 37);
    assert_int_equal(machine.kernel_lookups, 0);
    run("struct b { char a[sizeof(((node_t *)0)->name[1])], b[offsetof(struct node, name[1][2])] "
        "}");
    assert_int_equal(find_struct("b")->size, 5 + 23);
}

static void enums_take_the_width_of_their_values(void **state)
{
    (void)state;
    run_fresh("enum e { A, B = 'a', C, D = sizeof(long) << 2 } enum n { N = -2, M }\n"
              "enum w { W = 1UL << 40 } enum p { P = 200 } __attribute__((packed))");
    uint64_t value;
    const struct type *type = c_find_enumerator(machine.definitions, "C", &value);
    assert_int_equal(value, 98);
    assert_string_equal(type->name, "enum e");
    assert_string_equal(type_enumerator_name(type, 32), "D");
    assert_true(c_find_enumerator(machine.definitions, "M", &value)->is_signed);
    assert_int_equal(value, -1);
    assert_int_equal(c_find_enumerator(machine.definitions, "W", &value)->size, 8);
    assert_int_equal(c_find_enumerator(machine.definitions, "P", &value)->size, 1);
    assert_null(c_find_enumerator(machine.definitions, "Z", &value));
}

static void what_the_script_does_not_define_is_the_kernels(void **state)
{
    (void)state;
    run_fresh("struct a { char c; struct path p; dev_t d; char n[TASK_COMM_LEN + __REQ_SYNC];\n"
              "  struct b *b; struct nowhere *q } struct b { struct tm __user *t }");
    assert_int_equal(field_of(find_struct("a"), "d").offset, 24);
    assert_int_equal(field_of(find_struct("a"), "n").type->size, 27);
    const struct type *b = field_of(find_struct("a"), "b").type->target;
    assert_int_equal(field_of(b, "t").type->target->size, 40);
    assert_null(field_of(find_struct("a"), "q").type->target->members);
    assert_null(c_find_type(machine.definitions, TAG_STRUCT, "path"));
}

static void no_struct_contains_itself(void **state)
{
    (void)state;
    check_error("struct a { struct a x; }", "cannot contain itself");
    check_error("struct path { struct path x[2]; }", "cannot contain itself");
    check_error("typedef struct a t; struct a { struct { t x; } y; }", "cannot contain itself");
    check_error("struct a { char x[sizeof(struct a)]; }", "cannot contain itself");
    check_error("struct a { struct b x; } struct b { struct a y; }", "'struct b' is not defined");
    check_error("struct a { struct a { int x; } y; }", "defined twice");
    run_fresh("struct a { struct path p; } struct path { struct a x; long y; }");
    assert_int_equal(field_of(find_struct("a"), "p").type->size, 16);
    assert_int_equal(find_struct("path")->size, 24);
}

static void macros_expand_as_in_c(void **state)
{
    (void)state;
    check_rest("#define A (B + 1)\n#define B 2\nA", "(2 + 1)");
    check_rest("#define F(x, y) x * y\nF((1, 2),\n3) F", "(1, 2) * 3 F");
    check_rest("#define S(x) #x\n#define T(x) S(x)\n#define N 4\nS(N \"\\n\") T(N)",
               "\"N \\\"\\\\n\\\"\" \"4\"");
    check_rest("#define C(a, b, c) a ## b ## c\nC(x, , 1) C(,,y) [C(,,)]", "x1 y []");
    check_rest("#define P(f, ...) p(f, ## __VA_ARGS__)\nP(1) P(1, 2, 3)", "p(1) p(1, 2, 3)");
    check_rest("#define A B\n#define B A + 1\nA", "A + 1");
    check_rest("#define f(a) a*g\n#define g(a) f(a)\n#define h f\nh(2)(9)", "2*9*g");
    check_rest("#define N -1\n#define M -N\nM", "- -1");
    check_rest("#define K(f, x) kprobe:f { @x[$x] = x }\nK(read, 1)", "kprobe:read { @x[$x] = 1 }");
    check_rest("#define SLASH '/'\nSLASH", "47");
    check_rest("#define A 1\n#undef A\nA", "A");
    check_rest("#define A 1 + \\\r\n  2 // no\r\n#define LO\\\nNG \"a\\\nb\"\nA LONG",
               "1 + 2 \"ab\"");
}

static void conditionals_choose_one_branch(void **state)
{
    (void)state;
    check_rest(
        "#ifndef BPFTRACE_HAVE_BTF\n#include <no.h>\n#if (\n#endif\nit's\n#else\nyes\n#endif",
        "yes\n");
    check_rest("#if 0\na\n#elif defined X || -1 < 0u\nb\n#elif 1 || 1 / 0\nc\n#elif (\n#endif",
               "c\n");
    check_rest("#if 0\n/*\n#endif\n*/\n#endif\n#if 1 << 40 && !__has_include(<no.h>)\ny\n#endif",
               "y\n");
    run_fresh("struct a {\n#ifdef __x86_64__\nlong x;\n#else\nint x;\n#endif\n}");
    assert_int_equal(find_struct("a")->size, 8);
    machine_reset();
    machine_add_file("/proc/sys/kernel/osrelease", "6.12.300-1-amd64\n");
    run("#include <linux/version.h>\n#if LINUX_VERSION_CODE == KERNEL_VERSION(6, 12, "
        "255)\ny\n#endif");
    assert_string_equal(text_string(&machine.rest), "y\n");
}

static void packing_follows_its_pragmas(void **state)
{
    (void)state;
    run_fresh("#pragma pack(push, 2)\nstruct a { char c; long l }\n#pragma pack(push)\n"
              "#pragma pack(1)\nstruct b { char c; long l }\n#pragma pack(pop)\n"
              "struct c { char c; long l }\n#pragma pack()\nstruct d { char c; long l }\n"
              "struct e { _Pragma(\"pack(4)\") char c; long l }");
    assert_int_equal(find_struct("a")->size, 10);
    assert_int_equal(find_struct("b")->size, 9);
    assert_int_equal(find_struct("c")->size, 10);
    assert_int_equal(find_struct("d")->size, 16);
    assert_int_equal(find_struct("e")->size, 12);
}

static void a_users_headers_are_parsed(void **state)
{
    (void)state;
    machine_reset();
    machine_add_file("scripts/a.h", "\xef\xbb\xbf#pragma once\r\n#include <net/mine.h>\r\n"
                                    "extern int f(struct x *), v[2];\r\n"
                                    "static inline int g(void) { struct a { int z; } l; }\r\n"
                                    "struct a { id i; enum {\r\n#include \"list.def\"\r\n} e; };");
    machine_add_file("scripts/list.def", "ONE = 1, TWO");
    machine_add_file("/project/net/mine.h", "#ifndef M\n#define M\n#include <third.h>\n#endif\n");
    machine_add_file("/usr/include/third.h", "#include <stdint.h>\ntypedef uint64_t id;\n"
                                             "#ifndef PAGE_SIZE\n#define PAGE_SIZE 8192\n#endif\n");
    run("#include \"a.h\"\n#include \"a.h\"\n#include <net/mine.h>\nPAGE_SIZE");
    assert_int_equal(find_struct("a")->size, 16);
    assert_string_equal(text_string(&machine.rest), "8192");
    machine_add_file("b.h", "struct b { char c; };");
    c_include(machine.definitions, "b.h", (struct span){0});
    assert_int_equal(find_struct("b")->size, 1);
}

static void system_headers_need_not_be_installed(void **state)
{
    (void)state;
    run_fresh("#include <linux/sched.h>\n#include <net/sock.h>\n#include <sys/socket.h>\n"
              "#include <errno.h>\n#ifdef O_DIRECT\nMAJOR(d)\n#endif");
    assert_string_equal(text_string(&machine.rest), "((d) >> 20)\n");
    assert_null(c_find_type(machine.definitions, TAG_STRUCT, "dirent"));
    check_rest("#include <linux/fs.h>\nmacro MAJOR(x) MAJOR(1)", "macro MAJOR(x) MAJOR(1)");
    machine_reset();
    machine_add_file("/kernel/linux/types.h", "#error the kernel's source is not parsed");
    run("#include <linux/types.h>");
}

static void layouts_do_not_depend_on_libc_being_installed(void **state)
{
    (void)state;
    machine_reset();
    machine_add_file(
        "/project/a.h",
        "#include <stdint.h>\n#include <endian.h>\n"
        "#if __BYTE_ORDER != __BIG_ENDIAN && UINTPTR_MAX > 0xffffffff && __WORDSIZE == 64\n"
        "struct a { char x[UINT64_MAX / 2 >> 60]; };\n#endif\n");
    run("#include <a.h>");
    assert_int_equal(find_struct("a")->size, 7);
}

static void a_system_header_inside_braces_is_really_read(void **state)
{
    (void)state;
    const char *script = "enum {\n#include <bits/list.def>\nLAST }";
    check_error(script, "file not found");
    machine_reset();
    machine_add_file("/usr/include/bits/list.def", "FIRST = 7,");
    run(script);
    uint64_t value;
    assert_non_null(c_find_enumerator(machine.definitions, "LAST", &value));
    assert_int_equal(value, 8);
}

static void install_libc(void)
{
    machine_reset();
    machine_add_file("/usr/include/time.h",
                     "struct tm { int year; }; struct timespec { long s, n; };\n"
                     "typedef long dev_t;\n#define year oops\n#define RARE (1 << 4)\n");
}

static void libc_supplies_what_the_kernel_lacks(void **state)
{
    (void)state;
    install_libc();
    run("#include <time.h>\nyear");
    assert_string_equal(text_string(&machine.rest), "year");
    unsigned reads = machine.reads;
    assert_int_equal(constant("EPERM"), 1);
    assert_null(c_find_type(machine.definitions, TAG_STRUCT, "tm"));
    assert_int_equal(machine.reads, reads);
    assert_int_equal(c_find_user_type(machine.definitions, TAG_STRUCT, "tm")->size, 4);
    assert_int_equal(find_struct("timespec")->size, 16);
    assert_int_equal(constant("RARE"), 16);
    assert_null(c_find_constant(machine.definitions, "year", &(uint64_t){0}));

    install_libc();
    run("#include <time.h>\nstruct a { dev_t d }");
    assert_int_equal(find_struct("a")->size, 8);
    install_libc();
    run("#include <time.h>\n#include <linux/fs.h>\nstruct a { dev_t d }");
    assert_int_equal(find_struct("a")->size, 4);
}

static void a_faulty_system_header_is_a_warning(void **state)
{
    (void)state;
    machine_reset();
    machine_add_file("/usr/include/time.h", "struct a { int x; };\n#if 1\nstruct b { what y; };");
    run("#include <time.h>");
    assert_int_equal(find_struct("a")->size, 4);
    assert_null(c_find_type(machine.definitions, TAG_STRUCT, "b"));
    assert_string_equal(
        machine.diagnostics.warnings.items[0].message,
        "Only part of <time.h> could be read: /usr/include/time.h:3: Unknown type 'what'");
}

static void constants_are_those_that_probes_see(void **state)
{
    (void)state;
    machine_reset();
    assert_int_equal(constant("AF_INET6"), 10);
    assert_int_equal(constant("O_LARGEFILE"), 0100000);
    assert_int_equal(constant("AT_FDCWD"), -100);
    assert_int_equal(constant("DT_DIR"), 4);
    assert_int_equal(constant("TASK_IDLE"), 0x402);
    assert_int_equal(constant("REQ_SYNC"), 1 << 11);
    assert_int_equal(constant("__GFP_ZERO"), 1 << 11);
    assert_null(c_find_constant(machine.definitions, "REQ_NONESUCH", &(uint64_t){0}));
    assert_null(c_find_constant(machine.definitions, "HZ", &(uint64_t){0}));
    assert_string_equal(c_syscall_name(0), "read");
    assert_string_equal(c_syscall_name(426), "io_uring_enter");
    assert_string_equal(c_syscall_name(451), "cachestat");
    assert_null(c_syscall_name(400));
    assert_non_null(c_syscall_name(c_syscall_count() - 1));
    assert_null(c_syscall_name(c_syscall_count()));
}

static void basic_types_need_no_definition(void **state)
{
    (void)state;
    assert_ptr_equal(c_basic_type("long unsigned int"), type_integer(8, false));
    assert_ptr_equal(c_basic_type("signed char"), type_integer(1, true));
    assert_ptr_equal(c_basic_type("__be16"), type_integer(2, false));
    assert_ptr_equal(c_basic_type("void"), &type_void);
    assert_null(c_basic_type("short long"));
    assert_null(c_basic_type("pid"));
    assert_null(c_basic_type(""));
}

static void errors_name_their_cause(void **state)
{
    (void)state;
    check_error("#include <lol/no.h>", "'lol/no.h' file not found");
    check_error("#include lol", "Expected the name of a header");
    check_error("#error too  old", "#error too old");
    check_error("# a comment", "Unknown directive '#a'");
    check_error("#if 1\n", "no #endif");
    check_error("#if 0\n", "no #endif");
    check_error("#endif", "#endif without #if");
    check_error("#if 0\n#else\n#else\n#endif", "#else after #else");
    check_error("#if IS_ENABLED(X)\n#endif", "'IS_ENABLED' is not defined");
    check_error("#define F(a) a\nF(1, 2)", "takes 1 argument, not 2");
    check_error("#define F(a) a\nF(1", "no closing ')'");
    check_error("#define F(a,) a\nF(1)", "malformed");
    check_error("#define END } more\nstruct a { int x END", "in the middle of a macro");
    check_error("struct a { int x; union { long x; }; }", "two members named 'x'");
    check_error("struct a { char x : 9 }", "from 1 to 8");
    check_error("struct a { char x[-1] }", "negative");
    check_error("struct a { char x[N] }", "Unknown constant 'N'");
    check_error("struct a { void x }", "no size");
    check_error("struct a { int x", "Expected ';'");
    check_error("struct a begin {}", "Expected '{'");
    check_error("enum { A = 1 / 0 }", "Division by zero");
    check_error("enum { A = 1 << 32 }", "cannot be shifted");
    check_error("enum { A = (long)((int *)0 + 1) }", "from a pointer");
    check_error("typedef typeof((int *)0) t", "typeof takes");
    check_error("enum { A, A }", "defined twice");
    check_error("struct a {\n  lnog x; }", "Unknown type 'lnog'");
    assert_int_equal(machine.diagnostics.error.span.start, 13);
    assert_int_equal(machine.diagnostics.error.span.end, 17);
}

/* Repeats `part`, in which < stands for the round's number and > for the next. */
static void check_limit(const char *start, const char *part, int count, const char *end,
                        const char *error)
{
    AUTO_TEXT struct text script = {0};
    text_append(&script, start);
    for (int i = 0; i < count; i++)
        for (const char *at = part; *at; at++)
            if (*at == '<' || *at == '>')
                text_append_signed(&script, i + (*at == '>'));
            else
                text_append_char(&script, *at);
    text_append(&script, end);
    if (error)
        check_error(text_string(&script), error);
    else
        run_fresh(text_string(&script));
    assert_true(machine.arena.total < 200 << 20);
}

static void limits_are_refused(void **state)
{
    (void)state;
    check_limit("struct a {", "struct {", 100000, "", "nest more than");
    check_limit("struct a { int ", "(", 100000, "", "nest more than");
    check_limit("struct a { int ", "*", 100000, "x }", "nest more than");
    check_limit("enum { A = ", "(", 100000, "", "nest more than");
    check_limit("enum { A = ", "1 ? 1 : ", 100000, "", "nest more than");
    check_limit("enum { A = ", "sizeof(char[", 100000, "", "nest more than");
    check_limit("enum { A = ", "offsetof(struct path, x[", 1000, "", "no member");
    check_limit("struct ", "__attribute__((aligned(sizeof(struct ", 100000, "", "nest more than");
    check_limit("", "#if 1\n", 100000, "", "nest more than");
    check_limit("typedef int t0;", "typedef t< *t>;", 1000, "", "nest more than");
    check_limit("struct s0 {}", "struct s> { struct s< x }", 1000, "", "nest more than");
    check_limit("union s0 {}", "union s> { union s< x, y }", 64, "", "members in all");
    check_limit("#define F(x) x\n#define m0\n", "#define m> F(m<)\n", 1000, "m1000", "nest more");
    check_limit("#define m0 x\n", "#define m> m< m<\n", 64, "m64", "tokens");
    check_limit("#define m0\n", "#define m> m< m<\n", 64, "m64", "tokens");
    check_limit("#define C(x) x##x\n#define D(x) C(x)\n#define m0 x\n", "#define m> D(m<)\n", 60,
                "m60", "tokens");
    check_limit("", "struct s< { int a, b, c, d, e, f, g, h, i }", 100000, "", "memory");
    check_error("struct a { long x[1 << 20][1 << 20] }", "larger than");
    check_error("struct a { char x[1 << 30], y[1 << 30], z[1 << 30], w[1 << 30] }", "larger than");
    machine_reset();
    machine_add_file("/project/a.h", "#include <a.h>\n");
    check_error_here("#include <a.h>", "more than 64 deep");
}

static void large_input_within_the_limits_is_read(void **state)
{
    (void)state;
    check_limit("#define m0 1\n", "#define m> m<\n", 100000, "m100000", NULL);
    check_limit("struct a {", "int m<;", 90000, "}", NULL);
    AUTO_TEXT struct text searches = {0};
    for (int i = 0; i < 200; i++)
        text_printf(&searches, "enum { E%d = offsetof(struct a, m7) }", i);
    check_error_here(text_string(&searches), "search more than");
    check_limit("enum { A = 0", "+ 1", 200000, "}", NULL);
    check_limit("", "struct s< { struct s> *next }", 20000, "", NULL);
    assert_int_equal(find_struct("s0")->size, 8);
}

static int release(__attribute__((unused)) void **state)
{
    arena_free(&machine.arena);
    text_free(&machine.rest);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_definition_ends_where_the_script_begins),
        cmocka_unit_test(members_have_their_types),
        cmocka_unit_test(enums_take_the_width_of_their_values),
        cmocka_unit_test(what_the_script_does_not_define_is_the_kernels),
        cmocka_unit_test(no_struct_contains_itself),
        cmocka_unit_test(macros_expand_as_in_c),
        cmocka_unit_test(conditionals_choose_one_branch),
        cmocka_unit_test(packing_follows_its_pragmas),
        cmocka_unit_test(a_users_headers_are_parsed),
        cmocka_unit_test(system_headers_need_not_be_installed),
        cmocka_unit_test(layouts_do_not_depend_on_libc_being_installed),
        cmocka_unit_test(a_system_header_inside_braces_is_really_read),
        cmocka_unit_test(libc_supplies_what_the_kernel_lacks),
        cmocka_unit_test(a_faulty_system_header_is_a_warning),
        cmocka_unit_test(constants_are_those_that_probes_see),
        cmocka_unit_test(basic_types_need_no_definition),
        cmocka_unit_test(errors_name_their_cause),
        cmocka_unit_test(limits_are_refused),
        cmocka_unit_test(large_input_within_the_limits_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
