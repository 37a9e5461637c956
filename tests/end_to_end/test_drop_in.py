"""Corners of the language that scripts written for bpftrace rely on."""

import pytest

CASES = {
    "a percent sign that starts no conversion":
        (r'begin { printf("%3s%\n", "hit"); printf("5% max, 7%! %"); }', "hit%\n5% max, 7%! %"),
    "known strings join and lose their start":
        ('begin { print(("ab" + "cd", "hello" + 3, "" + "x")); }', "(abcd, lo, x)"),
    "known strings have an order":
        ('begin { print(("abc" < "abd", "b" <= "a", "a" >= "a", "" > "a")); }',
         "(true, false, true, false)"),
    "a numeric parameter is text to str":
        ("begin { print((str($1 + 1), $1 + 1, str($1, 2))); }", "(234, 1235, 12)", "1234"),
    "the length of known text counts no terminator":
        ('begin { print((str("abcd", 2), str($1, 3), str("abcd", 0))); }', "(ab, xyz, )", "xyzzy"),
    "known tuples and records compare before the script runs":
        ('begin { print(comptime ((1, (2, "a")) == (1, (2, "a")), (x=1, y=2) != (y=2, x=1),'
         '(1, "a") == (1, "b"))); }', "(true, false, false)"),
    "types compare as records":
        ('begin { $x = 1; if comptime (typeinfo($x) == typeinfo("a")) { fail("no"); }'
         "if comptime (typeinfo($x) == typeinfo(2)) { print(1); } }", "1"),
    "the names of types that are only printed":
        ("begin { print((typeinfo(kstack()).base_type, typeinfo(ustack(3)).base_type,"
         "typeinfo(username()).base_type, typeinfo(cgroup_path(1)).base_type,"
         "typeinfo(macaddr(curtask)).base_type)); }",
         "(kstack, ustack, username_t, cgroup_path_t, mac_address)"),
    "a map with keys has their type, even before its first use":
        ("begin { print((typeof(@m))257); @m[(uint8)1] = 70000; @n = (int16)1;"
         "print((sizeof(@n), is_scalar(@m), is_scalar(@n))); clear(@m); clear(@n); }",
         "1\n(2, false, true)"),
    "a macro's parameter after struct":
        ("struct pair { int a, b; } macro size(t) { sizeof(struct t) }"
         "macro shadowed(pair) { sizeof(struct pair) } begin { print((size(pair), shadowed(1))); }",
         "(8, 8)"),
    "the complement of an unsigned number keeps its width":
        ("begin { $a = (uint32)1; $b = 1; print((~$a, ~(uint8)1, ~$b & 0xffffffffff)); }",
         "(4294967294, 254, 1099511627774)"),
    "an error number as the kernel returns it":
        ("begin { $e = -2; print((strerror($e), strerror(-9999))); }",
         "(No such file or directory, Unknown error)"),
    "several entries in one delete":
        ("begin { @a[1] = 1; @a[2] = 2; @a[3] = 3; @b[1] = 4; delete(@a[1], @b[1]);"
         "delete(@a[2], @a[9], @b[2]); }", "@a[3]: 3"),
    "settings of older versions":
        ("config = { BPFTRACE_STRLEN = 70; map_keys_max = 9; max_type_res_iterations = 5 }"
         "begin { print((config.max_strlen, config.max_map_keys)); }", "(70, 9)"),
}


@pytest.mark.parametrize("name", CASES)
def test_case(guest, name):
    script, expected, *parameters = CASES[name]
    assert guest.output(["sonde", "-q", "-e", script, *parameters]).strip() == expected


def test_a_variable_that_ended_with_its_block_is_explained(guest):
    result = guest.run(["sonde", "-e", "begin { if (pid) { $late = 1; } print($late); }"])
    assert result.status == 1
    assert "write `let $late;` before that block" in result.stderr
