"""Small cases for the faults that random programs have found."""

import pytest

FIVE_LOOPS = "".join(f"for (${name} : 0..1) {{ " for name in "abcde")
CASES = {
    "a keyed histogram in a loop":
        ("@n = 2; for ($i : 1..@n) { @h[1] = hist($i); } print(len(@h)); clear(@h); clear(@n);",
         "1"),
    "a complement right after a record's equals sign":
        ("print((x=~(int8)4, y=~(int8)0));", "{ .x = -5, .y = -1 }"),
    "a complement right after let's equals sign": ("let $x =~(int8)4; print($x);", "-5"),
    "a match that opens parentheses": ('$s = "ab"; print(($s =~ /b$/));', "true"),
    "a pointer to an integer that widens later":
        ("$v = 1; $p = &$v; $v = -70000; print(*$p);", "-70000"),
    "a pointer to an integer that turns unsigned":
        ("$v = 1; $p = &$v; $v = (uint8)200; print(*$p);", "200"),
    "a pointer to a pointer to a tuple that widens later":
        ('$t = ("a", 1); $p = &$t; $q = &$p; $t = ("a longer string", 300); print(**$q);',
         "(a longer string, 300)"),
    "array keys in the order of their elements":
        ("@m[(int16[1])(int16)256] = 0; @m[(int16[1])(int16)-1] = 0; @m[(int16[1])(int16)1] = 0;",
         "@m[[-1]]: 0\n@m[[1]]: 0\n@m[[256]]: 0"),
    "loops of no turns beside one over a map":
        ("@m[1] = 2; for ($e : @m) { print($e); } for ($i : 1..1) { print(0); }"
         "for ($i : 0..((uint8)pid >> 8)) { print(0); } clear(@m);", "(1, 2)"),
    "forty events in a row":
        ("$n = pid / pid; unroll(40) { print($n); }", "\n".join(["1"] * 40)),
    "a search in the deepest loop":
        ('$s = "aaab"; $t = "aab";' + FIVE_LOOPS + "print(strstr($s, $t));" + "}" * 5, "1"),
}


def test_a_predicate_whose_type_takes_two_passes(guest):
    script = "begin /({ if (pid) { $v = 1; } else { $v = 0; } $v })/ { print(7); exit(); }"
    assert guest.output(["sonde", "-q", "-e", script]).strip() == "7"


@pytest.mark.parametrize("name", CASES)
def test_case(guest, name):
    body, expected = CASES[name]
    assert guest.output(["sonde", "-q", "-e", f"begin {{ {body} exit(); }}"]).strip() == expected
