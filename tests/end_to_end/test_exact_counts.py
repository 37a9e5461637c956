"""Under load, nothing is lost without being counted, and nothing is counted twice.

Emulated CPUs take turns, so each case also runs on the host, where threads really race.
"""

import json
import re

import pytest

from tracing import histograms, numbers

FLOOD = "tracepoint:syscalls:sys_enter_lseek /pid == cpid && (int32)args.fd < 0/"
THREADS = 4


@pytest.fixture(params=["guest", pytest.param("host", marks=pytest.mark.root)])
def machine(request, guest, host, newest):
    """A shell, and the number of calls a thread that keeps it busy for a moment."""
    if request.param == "host" and guest.series != newest:
        pytest.skip("the host is tried once")
    return (host, 300000) if request.param == "host" else (guest, 6000)


def flood(machine, program, *options):
    shell, calls = machine
    result = shell.run(["sonde", "-q", *options, "-e", program, "-c", f"flood {THREADS} {calls}"])
    assert result.status == 0, result.stderr
    return result, THREADS * calls


def lost(result):
    return sum(map(int, re.findall(r"^Lost (\d+) events$", result.stderr, re.M)))


def test_updates_from_all_cpus_add_up(machine):
    result, events = flood(machine, FLOOD + """ {
        @step++; @down--; @add += 3; @subtract -= 2; @keyed[args.offset % 2]++; @flip ^= 1;
        @count = count(); @sum[1] = sum(5); @least = min(args.offset); @most[0] = max(args.offset);
        @buckets = lhist(args.offset % 2, 0, 2, 1);
    }""")
    assert numbers(result.stdout) == {
        "@step": events, "@down": -events, "@add": 3 * events, "@subtract": -2 * events,
        "@keyed[0]": events // 2, "@keyed[1]": events // 2, "@flip": 0, "@count": events,
        "@sum[1]": 5 * events, "@least": 0, "@most[0]": events // THREADS - 1}
    assert histograms(result.stdout)["@buckets"] == {"[0]": events // 2, "[1]": events // 2}


def test_printed_plus_lost_is_executions(machine):
    result, events = flood(machine, "config = { perf_rb_pages = 1 }" + FLOOD + '{ print("x"); }')
    assert lost(result) > 0
    assert result.stdout.count("x") + lost(result) == events


def test_losses_are_events_in_json(machine):
    result, events = flood(machine, "config = { perf_rb_pages = 1 }" + FLOOD + "{ print(1); }",
                           "-f", "json")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    losses = [line["data"]["events"] for line in lines if line["type"] == "lost_events"]
    assert losses and len(lines) - len(losses) + sum(losses) == events


def test_exit_gets_through_a_full_ring_and_stops_all_probes_together(machine):
    shell, calls = machine
    program = "config = { perf_rb_pages = 1 }" + FLOOD + f"""
        {{ @runs = count(); print("x"); if (args.offset == {calls}) {{ exit(7); }} }}"""
    result = shell.run(["sonde", "-q", "-e", program, "-c", f"flood {THREADS} 1000000000"])
    assert result.status == 7
    assert result.stdout.count("x") + lost(result) == numbers(result.stdout)["@runs"] > calls


def test_orders_keep_their_room_and_their_order(machine):
    result, _ = flood(machine, "config = { perf_rb_pages = 16 }" + FLOOD + """ {
        printf("%s\\n", "a line that helps to fill the ring up");
        if (args.offset == 3000 && args.fd == (uint32)-1) {
            @first = 1; @second = 2; print(@first); print(@second); clear(@first); clear(@second);
        }
    }""")
    assert re.findall("^@.*", result.stdout, re.M) == ["@first: 1", "@second: 2"]


@pytest.mark.parametrize("ending", ["clear", "zero"])
def test_interval_totals_add_up(machine, ending):
    maps = ["@count", "@step", "@keyed", "@keyed_step", "@buckets"]
    orders = "".join(f"{call}({name}); " for call in ("print", ending) for name in maps)
    result, events = flood(machine, FLOOD + """ {
        @count = count(); @step++; @keyed[args.offset % 3] = sum(1); @keyed_step[args.fd]++;
        @buckets[1] = hist(args.offset);
    }
    interval:ms:5 {""" + orders + "}")
    printed = re.findall(r"^(@\w+)(?:\[.*\])?: (\d+)$", result.stdout, re.M)
    totals = {name: sum(int(count) for other, count in printed if other == name)
              for name in maps[:-1]}
    totals["@buckets"] = sum(map(int, re.findall(r"(\d+) \|", result.stdout)))
    assert result.stdout.count("@count: ") > 3
    assert totals == dict.fromkeys(maps, events)


def test_a_probe_that_interrupts_another_corrupts_nothing(machine):
    action = """{
        $text = str_concat(MARK, comm); $pair = (args_or_none, $text);
        for ($i : 0..20) { $text = $pair.1; }
        if (strncmp($text, MARK, 9) || $pair.0 != args_or_none) { @wrong = count(); }
        @runs[MARK] = count();
    }"""
    program = "".join(
        probe + action.replace("MARK", f'"{mark}"').replace("args_or_none", number)
        for probe, mark, number in [
            ("rawtracepoint:sys_enter /pid == cpid/", "in a call", "1"),
            ("profile:hz:4000 /pid == cpid/", "sampled..", "2")])
    shell, calls = machine
    result, events = flood((shell, calls // 3), program)
    counts = numbers(result.stdout)
    assert "@wrong" not in counts
    assert counts["@runs[in a call]"] >= events and counts["@runs[sampled..]"] > 0


def test_a_map_has_100000_keys_and_counts_the_rest(guest):
    result = guest.run(["sonde", "-q", "-e", """
        begin {
            for ($i : 0..100025) { @plain[$i] = $i; @buckets[$i] = hist($i); }
            print((len(@plain), len(@buckets), @plain[99999], has_key(@plain, 100000)));
            print(@plain, 1); clear(@plain); clear(@buckets);
        }"""], timeout=180)
    assert result.stdout.split("\n")[:2] == ["(100000, 100000, 99999, false)",
                                             "@plain[99999]: 99999"]
    for name in ("@plain", "@buckets"):
        assert result.stderr.count(f"{name} has its 100000 keys") == 1
    assert result.stderr.count("(25 times)") == result.stderr.count("max_map_keys") == 2


def test_keys_are_whole_across_both_tiers(guest):
    output = guest.output(["sonde", "-q", "-e", """
        begin {
            for ($i : 0..6000) { @m[$i] = 1; @n[$i] = count(); }
            for ($i : 0..1000) { delete(@m, $i); delete(@n, $i); }
            for ($i : 5000..6000) { @m[$i] = 2; @n[$i] = count(); }
            $plain = 0; $counted = 0;
            for ($entry : @m) { $plain += $entry.1; }
            for ($entry : @n) { $counted += $entry.1; }
            print((len(@m), len(@n), $plain, $counted));
        }"""])
    assert output.startswith("(5000, 5000, 6000, 6000)\n")
    assert numbers(output) == {f"{name}[{key}]": 1 + (key >= 5000)
                               for name in ("@m", "@n") for key in range(1000, 6000)}


def test_a_burst_of_new_keys_with_interrupts_off_is_not_dropped(guest):
    result = guest.run(["sonde", "-q", "-e", """interval:ms:1 {
        for ($i : 0..1000) { @m[$i] = count(); } print(len(@m)); clear(@m); exit(); }"""])
    assert result == (0, "1000\n\n\n", "")


def test_probes_start_together_after_begin(guest):
    probes = ["t:syscalls:sys_enter_lseek", "kprobe:ksys_lseek", "t:syscalls:sys_exit_lseek"]
    program = "begin { @ready = 1; }" + "".join(
        f'{probe} /comm == "flood"/ {{ @runs[{number}, @ready] = count(); }}'
        for number, probe in enumerate(probes)) + "interval:ms:200 { exit(); }"
    output = guest.output(f"flood 1 1000000000 & sonde -q -e '{program}'")
    counts = numbers(output)
    runs = [counts.pop(f"@runs[{number}, 1]") for number in range(len(probes))]
    assert counts == {"@ready": 1}
    assert min(runs) > 10 and max(runs) - min(runs) <= 1


def test_a_value_and_its_count_are_in_the_same_interval(machine):
    result, events = flood(machine, FLOOD + """ {
        @stats = stats(1000000); @least = min(7); @most = max(-7); }
    interval:ms:2 {
        print(@stats); print(@least); print(@most); clear(@stats); clear(@least); zero(@most); }""")
    rows = [(int(count), int(total)) for count, total
            in re.findall(r"count = (\d+),.*total = (\d+)", result.stdout)]
    assert all(total == count * 1000000 for count, total in rows)
    assert sum(count for count, _ in rows) == events
    assert set(re.findall("^@least: (.*)", result.stdout, re.M)) - {"0"} == {"7"}
    assert set(re.findall("^@most: (.*)", result.stdout, re.M)) - {"0"} == {"-7"}


def test_other_statements_may_stand_between_print_and_clear(machine):
    result, events = flood(machine, FLOOD + """ { @count = count(); @step++; }
    interval:ms:2 {
        print(@count); print(@step);
        $now = nsecs; @ticks++; if ($now % 2) { time(""); }
        clear(@count); clear(@step);
    }""")
    for name in ("@count", "@step"):
        assert sum(map(int, re.findall(rf"^{name}: (\d+)$", result.stdout, re.M))) == events


def test_a_clear_that_is_skipped_clears_nothing(guest):
    output = guest.output(["sonde", "-q", "-e",
                           "begin { @m = 1; print(@m); if (pid) { exit(); } clear(@m); }"])
    assert output.split() == ["@m:", "1"] * 2


def test_zero_leaves_each_key_in_one_tier(guest):
    output = guest.output(["sonde", "-q", "-e", """
        begin { for ($i : 0..5000) { @m[$i]++; } }
        interval:ms:5 /@turn == 0/ { zero(@m); }
        interval:ms:5 { for ($i : 0..10) { @m[$i]++; } @turn++; exit(); }
        end { print((len(@m), @m[0])); clear(@m); }"""])
    assert output.startswith("(5000, 1)\n")


def test_an_incomplete_map_is_flagged_once_while_the_script_runs(guest):
    program = """let @m = hash(2); begin { for ($i : 0..5) { @m[$i] = 1; } }
        interval:ms:10 { print(@m); }"""
    output = guest.output(f"""sonde -q -e '{program}' >/tmp/live 2>&1 &
        until [ $(grep -cs '^@m.1' /tmp/live) -ge 3 ]; do sleep 0.1; done 2>/dev/null
        cat /tmp/live; kill $!; wait; tail -2 /tmp/live >/tmp/last; rm /tmp/live""")
    assert output.count("@m and perhaps other maps are incomplete") == 1
    assert "Map full" not in output
    assert "were dropped. (3 times)" in guest.output("cat /tmp/last")
