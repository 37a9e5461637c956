"""Where a tracer meets the world: odd text, odd files, failures, signals and limits."""

import json
import re
import shlex

import pytest

from tracing import during, numbers

OPEN = "tracepoint:syscalls:sys_enter_open /pid == cpid/"


def opening(*paths):
    return ["-c", shlex.join(["old-open", *paths])]


def test_signed_arithmetic_is_cs_both_folded_and_at_run_time(guest):
    pairs = [(left, right) for left in (-47, 47, -128, -2**63) for right in (6, -6, -1)]
    program = "".join(
        f"begin {{ @a = (int64){left}; @b = (int64){right}; "
        f"print(({left} / {right}, {left} % {right}, {left} >> 2, -({left}))); "
        "print((@a / @b, @a % @b, @a >> 2, -@a)); }" for left, right in pairs)

    def expected(left, right):
        quotient = abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)
        results = (quotient, left - quotient * right, left >> 2, -left)
        return str(tuple((number + 2**63) % 2**64 - 2**63 for number in results))

    lines = guest.output(["sonde", "-q", "-e", program]).splitlines()
    assert lines[:2 * len(pairs)] == [expected(*pair) for pair in pairs for _ in range(2)]


def test_top_entries_are_right_for_every_width_and_sign(guest):
    kinds = {"int8": (-100, 5), "uint8": (5, 200), "int32": (-2**31, -1), "int64": (-1, 2**40),
             "uint64": (1, 2**64 - 1)}
    program = "".join(
        f"begin {{ @{kind}_{how}[({kind}){low}] = {how}(({kind}){low});"
        f" @{kind}_{how}[({kind}){high}] = {how}(({kind}){high});"
        f" print(@{kind}_{how}, 1); clear(@{kind}_{how}); }}".replace("= plain(", "= (")
        for kind, (low, high) in kinds.items() for how in ("plain", "max", "min", "sum", "avg"))
    assert numbers(guest.output(["sonde", "-q", "-e", program])) == {
        f"@{kind}_{how}[{high}]": high
        for kind, (_, high) in kinds.items() for how in ("plain", "max", "min", "sum", "avg")}


def test_there_is_no_stack_limit(guest):
    count = 300
    program = ("begin { @n = 1; "
               + "".join(f"$n{i} = @n + {i}; $s{i} = str_concat(comm, \"{i}\"); "
                         for i in range(count))
               + f"print({' + '.join(f'$n{i}' for i in range(count))}); "
               + "".join(f"print($s{i}); " for i in range(count)) + "clear(@n); }")
    assert guest.output(["sonde", "-q", "-e", program]).split() == [
        str(sum(range(1, count + 1))), *(f"sonde{i}" for i in range(count))]


def test_only_strings_that_were_cut_are_marked(guest):
    program = "config = { max_strlen = 8 }" + OPEN + """ {
        $name = str(args.filename); printf("%s %s\\n", $name, str(args.filename, 4));
        @[$name] = ($name, 1);
    }"""
    output = guest.output(["sonde", "-q", "-e", program, *opening("/2345678", "/23456789")])
    assert output.split("\n") == ["/2345678 /23", "/2345678.. /23", "", "",
                                  "@[/2345678]: (/2345678, 1)", "@[/2345678..]: (/2345678.., 1)",
                                  ""]


def test_failed_reads_are_counted_where_they_happen(guest):
    result = guest.run(["sonde", "-q", "-e", """begin {
        for ($i : 0..3) { printf("[%s]", str(4096)); }
        print(*(int32 *)(int64)-4096); }"""])
    assert (result.status, result.stdout.strip()) == (0, "[][][]0")
    assert re.findall(r"^stdin:(\d+):.* could not be read .*\((\d+) times?\)$", result.stderr,
                      re.M) == [("2", "3"), ("3", "1")]


@pytest.mark.parametrize("loop", ["while (true) {}", "for ($i : 0..9000000) {}"])
def test_a_loop_past_the_kernels_limit_is_an_error(guest, loop):
    result = guest.run(["sonde", "-q", "-e", f"begin {{ print(1);\n{loop} print(2); }}"])
    assert (result.status, result.stdout.split()) == (1, ["1"])
    assert re.match(r"stdin:2:1-\d+: ERROR: .*limit of 8388608", result.stderr)


def test_json_is_valid_with_distinct_keys(guest):
    names = ["größe✓", "bad\udcff\udcc3", 'q"\\\n\x1b', "a,b", "a", "bad\\xff\\xc3"]
    program = OPEN + """ {
        $name = str(args.filename); @names[$name] = count(); print($name);
        if ($name == "a,b") { @pairs[$name, "c"] = 1; }
        if ($name == "a") { @pairs[$name, "b,c"] = 2; }
    }"""
    output = guest.output(["sonde", "-q", "-f", "json", "-e", program, *opening(*names)])
    *values, counted, pairs = (json.loads(line.encode(), object_pairs_hook=list)[1][1]
                               for line in output.splitlines())
    assert values == ["größe✓", "bad\\xff\\xc3", *names[2:]]
    assert len(dict(counted[0][1])) == len(names)
    assert pairs == [("@pairs", [("a,b,c", 1), ("a,b,c (2)", 2)])]


def test_what_follows_a_strings_end_does_not_split_a_key(guest):
    output = guest.output(["sonde", "-q", "-e", """
        struct name { char text[8]; }
        begin {
            $one = (uint64)0x1111111111006261; $other = (uint64)0x2222222222006261;
            $first = ((struct name *)&$one).text; $second = *(struct name *)&$other;
            @[$first] = count(); @[$second.text] = count(); @["ab"] = count();
            @pair[$first, 1] = count(); @pair[$second.text, 1] = count();
            print($first == $second.text);
        }"""])
    assert output.split() == ["true", "@[ab]:", "3", "@pair[ab,", "1]:", "2"]


def test_traced_text_cannot_act_on_a_terminal(guest):
    program = OPEN + """ {
        $name = str(args.filename); $bold = "\\033[1m";
        printf("%s%s %c\\033[0m\\n", $bold, $name, $name[0]); print(($name,)); @[$name] = $name;
    }"""
    command = shlex.join(["sonde", "-q", "-e", program, *opening("\x1b[2J\u009b")])
    shown = "\\x1b[2J\\xc2\\x9b"
    assert guest.output(["script", "-qec", command, "/dev/null"]).split() == [
        f"\x1b[1m{shown}", "\\x1b\x1b[0m", f"({shown})", f"@[{shown}]:", shown]
    assert guest.output(command).count("\x1b[2J\u009b") == 4
    assert '["\\u001b[2J\\u009b"]' in guest.output(command + " -f json")


def test_traced_text_cannot_reach_a_terminal_through_a_command(guest):
    program = OPEN + r"""{ system("printf '\033[1m '"); system("echo %s", str(args.filename)); }"""
    command = shlex.join(["sonde", "-q", "--unsafe", "-e", program, *opening("\x1b[2J")])
    assert guest.output(["script", "-qec", command, "/dev/null"]).split() == ["\x1b[1m", "\\x1b[2J"]


def test_traced_text_is_only_ever_an_argument_of_a_command(guest):
    name = "a b'\"; echo $(echo run) `echo run` *"
    program = OPEN + """ {
        $name = str(args.filename); $own = "echo 1 2 | wc -w";
        system("printf '<%%s>' %s \\"%s\\" '%s'; %s", $name, $name, $name, $own);
    }"""
    output = guest.output(["sonde", "-q", "--unsafe", "-e", program, *opening(name)])
    assert output.strip() == f"<{name}>" * 3 + "2"


SCRIPT = '#!/usr/bin/env sonde\n#define N 3\n// größe\nbegin\n{\n\tprint(("é", N)); /* ✓ */\n}\n'


@pytest.mark.parametrize("saved", [
    "\ufeff" + SCRIPT, SCRIPT.replace("\n", "\r\n"), "\ufeff" + SCRIPT.replace("\n", "\r\n"),
    SCRIPT.rstrip()], ids=["BOM", "CRLF", "both", "no last newline"])
def test_a_script_as_people_save_it(guest, saved):
    command = "cat >'/tmp/my script.bt' && sonde -q '/tmp/my script.bt'"
    assert guest.output(command, stdin=saved).strip() == "(é, 3)"


@pytest.mark.parametrize("program, message", [
    ("begin { print(“a”); }", "1:15-16: ERROR: syntax: unexpected character '“' (U+201C)"),
    ("begin\u00a0{ }", "(U+00A0)"),
    ("begin { print(" + "(" * 10000 + "1" + ")" * 10000 + "); }", "more than 2000 levels deep"),
    ("begin { print(" + "1 + " * 10000 + "1); }", "more than 2000 levels deep"),
], ids=["quotes", "space", "parentheses", "sum"])
def test_odd_input_is_named(host, program, message):
    result = host.run(["sonde", "-"], stdin=program)
    assert result.status == 1 and message in result.stderr


@pytest.mark.parametrize("destination", [">/dev/full", "-o /dev/full"])
def test_a_full_disk_is_an_error(guest, destination):
    result = guest.run(f"sonde -q -e 'interval:ms:1 {{ print(1); }}' {destination}")
    assert result == (1, "", "ERROR: cannot write the output: No space left on device\n")


def test_a_closed_pipe_ends_the_script(guest):
    result = guest.run("sonde -q -e 'interval:ms:1 { print(1); }' | head -1; exit $PIPESTATUS")
    assert result == (1, "1\n", "ERROR: cannot write the output: Broken pipe\n")


@pytest.mark.parametrize("signal", ["INT", "TERM", "HUP"])
def test_a_signal_runs_end_and_prints_the_maps(guest, signal):
    program = 't:syscalls:sys_enter_lseek /comm == "flood"/ { @ = count(); } end { print("end"); }'
    assert during(guest, program, "flood 1 9", signal=signal) == (0, "end\n\n\n@: 9\n", "")


STUCK = """
    cd $(mktemp -d) && mkfifo gate ready
    sonde -q --unsafe >output -e 't:syscalls:sys_enter_lseek /comm == "flood"/ { @ = count(); }
        interval:ms:1 /@once++ == 0/ { system("echo >ready; read line <gate"); }' &
    read line <ready
    flood 1 3; kill -TERM $!
    while grep -q '^ShdPnd.*4000$' /proc/$!/status; do sleep 0.05; done
"""


def test_a_signal_stops_the_probes_even_while_sonde_is_stuck(guest):
    output = guest.output(STUCK + "sleep 0.5; flood 1 50; echo >gate; wait $! && cat output")
    assert numbers(output)["@"] == 3


def test_a_later_signal_ends_a_sonde_that_is_stuck(guest):
    assert guest.run(STUCK + "while kill $!; do sleep 0.3; done; wait $!").status == 128 + 15


def test_a_command_is_split_as_a_shell_would_and_found_on_path(guest):
    guest.output("mkdir -p /tmp/bin && cat >/tmp/bin/show && chmod +x /tmp/bin/show",
                 stdin='#!/bin/sh\nprintf "<%s>" "$@"\n')
    command = shlex.join(["sonde", "-q", "-e", "end {}", "-c", "show 'a  b' \"c'd\" e\\ f ''"])
    assert guest.output(f"PATH=/tmp/bin:$PATH {command}").strip() == "<a  b><c'd><e f><>"


@pytest.mark.parametrize("command, message", [
    ("no-such-command", "cannot run no-such-command: No such file"),
    ("true | cat", "sh -c"), ("echo 'open", "not closed")])
def test_a_bad_command_is_refused_before_anything_runs(guest, command, message):
    result = guest.run(["sonde", "-e", "begin { print(1); }", "-c", command])
    assert (result.status, result.stdout) == (1, "") and message in result.stderr


def test_pid_filters_and_ends_with_its_process(guest):
    output = guest.output("""
        mkfifo /tmp/go.$$
        (read </tmp/go.$$; exec flood 2 7) &
        exec 4< <(sonde -p $! -e 't:syscalls:sys_enter_lseek { @[comm] = count(); }' 2>&1)
        read -u 4 attached
        flood 1 100
        echo >/tmp/go.$$
        cat <&4""")
    assert numbers(output)["@[flood]"] == 14


def test_a_task_in_a_nested_pid_namespace_has_its_ids_in_sondes(guest):
    program = 't:syscalls:sys_enter_lseek /comm == "flood"/ { @[pid - cpid, tid - cpid]++; }'
    result = guest.run(["unshare", "-pf", "--mount-proc", "sonde", "-q", "-e", program,
                        "-c", "unshare -pf flood 2 5"])
    assert (numbers(result.stdout), result.stderr) == ({"@[1, 2]": 5, "@[1, 3]": 5}, "")


def test_tasks_outside_the_pid_namespace_do_not_share_a_key_unnoticed(guest):
    result = guest.run("""
        flood 1 1000000000 &
        unshare -pf --mount-proc sonde -q -e 't:syscalls:sys_enter_lseek /comm == "flood"/ {
            if (pid == 0) { @[tid]++; exit(); } }'""")
    assert numbers(result.stdout) == {"@[0]": 1}
    assert re.findall(r"^stdin:2:(\d+).*outside sonde's PID namespace.*\(1 time\)$", result.stderr,
                      re.M) == ["31"]


def test_without_privileges_the_error_says_what_to_do(guest):
    result = guest.run("cp $(type -p sonde) /tmp/sonde && "
                       "setpriv --reuid 65534 --clear-groups /tmp/sonde -e 'begin {}'")
    assert result.status == 1 and "CAP_BPF" in result.stderr and "sonde lab" in result.stderr


def test_a_refusal_by_the_kernel_is_put_in_the_scripts_terms(guest):
    result = guest.run(["sonde", "-e", "fentry:vfs_read { print(path(args.file.f_path)); }"])
    assert result.status == 1
    assert result.stderr.startswith("stdin:1:25-47: ERROR: helper bpf_d_path not allowed in probe")
    assert "R1" not in result.stderr
