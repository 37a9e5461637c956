"""Stacks and symbols, which here are nearly always printed after the process has gone."""

import re

import pytest

from user_support import (CALLS, PROBED, SOURCE, build, catch_up, functions, line_of, lines,
                          trace, trace_waiting)

PLUGIN = "void NAME(void *(*f)(void *)) { f(0); } void enter(void *(*f)(void *)) { NAME(f); }"


def stack_at(program, depth, mode="bpftrace"):
    """A script that keeps the stack within leaf(), where the frame is complete on every kernel."""
    return f"uretprobe:{program}:nothing {{ @[ustack({mode}, {depth})] = count(); }}"


def stacks(printed):
    """Maps the function names of each stack to its count."""
    found = {}
    for frames, count in re.findall(r"@\[\n(.*?)\n\]: (\d+)", "\n".join(printed), re.S):
        names = " ".join(functions(frames.split("\n")))
        found[names] = found.get(names, 0) + int(count)
    return found


@pytest.mark.parametrize("flags", ["gcc -O2", "gcc -O0 -no-pie", "clang -O2 -static"])
def test_a_process_that_has_exited_has_its_names(guest, flags):
    program = build(flags)
    assert stacks(trace(guest, stack_at(program, 4), f"{program} calls")) == {
        "leaf middle calls main": CALLS}


def test_each_of_many_short_lived_processes_has_its_names(guest):
    command = "sh -c 'for i in $(seq 20); do probed calls & done; wait'"
    assert stacks(trace(guest, stack_at(PROBED, 3), command)) == {"leaf middle calls": 20 * CALLS}


def test_programs_at_the_same_addresses_in_one_process_are_told_apart(guest):
    first = build("gcc -O0 -no-pie")
    second = build("gcc -O2 -no-pie -Dleaf=twig -Dmiddle=branch")
    script = stack_at(first, 2) + stack_at(second, 2)
    assert stacks(trace(guest, script, f"{first} calls exec {second} calls threads")) == {
        "leaf middle": CALLS, "twig branch": 5 * CALLS}


def test_a_process_from_before_the_trace_has_its_names_after_it_exits(guest):
    for options in "", "-p $pid":
        assert stacks(trace_waiting(guest, stack_at(PROBED, 3), "probed wait calls",
                                    options=options)) == {"leaf middle calls": CALLS}


def test_a_library_that_was_unloaded_has_names_unless_another_took_its_place(guest):
    one, other = (build(f"gcc -xc -O0 -shared -fPIC -DNAME={name}", PLUGIN) for name in "ab")
    assert stacks(trace_waiting(guest, stack_at(PROBED, 5), f"probed wait plugin {one}")) == {
        "leaf middle calls a enter": CALLS}
    both = stacks(trace(guest, stack_at(PROBED, 4), f"probed plugin {one} plugin {other}"))
    assert both == {"leaf middle calls a": CALLS, "leaf middle calls b": CALLS} or all(
        re.fullmatch(r"leaf middle calls 0x[0-9a-f]+", names) for names in both)
    assert sum(both.values()) == 2 * CALLS


def test_a_container_that_has_gone_has_its_names_and_those_of_its_compiled_code(guest):
    start = f"""unshare -mpf sh -c 'cp {PROBED} /run/copy && mount -t tmpfs t /tmp &&
                cp /run/copy /tmp/probed && exec /tmp/probed compiled wait compiled'"""
    script = stack_at("/run/way/root/tmp/probed", 4)
    assert stacks(trace_waiting(guest, script, start, options="",
                                before="ln -sfn /proc/$pid /run/way")) == {
        "leaf middle calls Script:compiled method": CALLS}


def test_a_tracer_in_a_pid_namespace_names_its_own_processes(guest):
    printed = guest.output(["unshare", "-pf", "--mount-proc", "sonde", "-q", "-e",
                            stack_at(PROBED, 4), "-c", "probed compiled"])
    assert stacks(lines(printed)) == {"leaf middle calls Script:compiled method": CALLS}


def test_dropped_records_are_reported_and_a_live_process_is_read_again(guest):
    flood = ("import mmap; m = [mmap.mmap(-1, 4096, prot=mmap.PROT_EXEC).close() "
             "for _ in range(15000)]")
    library = build("gcc -xc -O0 -shared -fPIC -DNAME=a", PLUGIN)
    script = f"uretprobe:{PROBED}:nothing /!@seen++/ {{ print(ustack(4)); exit(); }}"
    catch_up(guest)
    printed = guest.output(f"""
        exec 4< <(exec sonde -e '{script}' 2>&1)
        tracer=$!
        read -u 4 attached
        kill -STOP $tracer
        taskset 1 python3 -c '{flood}'
        read ready < <(LD_PRELOAD={library} exec taskset 1 probed plugin {library} wait)
        kill -CONT $tracer
        cat <&4""")
    assert functions(lines(printed)[:4]) == ["leaf", "middle", "calls", "a"]
    assert "dropped a report" in printed


def test_a_file_that_was_overwritten_since_gives_no_names(guest):
    guest.output(f"cp {PROBED} /run/probed")
    command = f"sh -c '/run/probed calls; sleep 0.1; cp {build('gcc -O0 -no-pie')} /run/probed'"
    (names,) = stacks(trace(guest, stack_at("/run/probed", 2), command))
    assert re.fullmatch(r"0x[0-9a-f]+ 0x[0-9a-f]+", names)


def test_following_processes_does_not_keep_a_filesystem_busy(guest):
    guest.remake()
    command = f"""sh -c 'cp {PROBED} /mnt/d/other && /mnt/d/other calls && probed calls &&
                  umount /mnt/d && echo unmounted'"""
    printed = trace(guest, stack_at(PROBED, 1), command)
    guest.remake()
    assert printed[0] == "unmounted" and stacks(printed) == {"leaf": CALLS}


def test_a_call_that_ends_its_function_belongs_to_that_function(guest):
    program = build("gcc -O0 -no-pie")
    assert stacks(trace(guest, stack_at(program, 6), f"{program} end")) == {
        "leaf middle calls never_returns ends_with_call main": CALLS}


@pytest.mark.parametrize("flags", ["gcc -O2", "clang -O2 -gdwarf-4"])
def test_debug_information_adds_lines_and_inlined_calls(guest, flags):
    program = build(flags)
    script = "config = { show_debug_info = 1 } " + stack_at(program, 2)
    _, _, inlined, middle, _ = trace(guest, script, f"{program} calls")
    assert inlined == f"[inlined] inlined@{SOURCE}:{line_of('INLINED LINE')}"
    assert re.fullmatch(rf"middle\+\d+@{re.escape(str(SOURCE))}:{line_of('MIDDLE LINE')}", middle)


def test_the_other_modes_agree_with_the_file(guest):
    program = build("gcc -O0 -no-pie")
    script = f"""uprobe:{program}:calls {{
        print(ustack(raw, 1)); print(ustack(perf, 1)); print(ustack(build_id, 1));
        print(usym(uaddr("setting")));
    }}"""
    address = int(guest.output(f"nm {program} | awk '/ calls$/ {{ print $1 }}'"), 16)
    build_id = guest.output(f"readelf -n {program} | awk '/Build ID/ {{ print $3 }}'").strip()
    assert trace(guest, script, f"{program} calls") == [
        f"{address:x}", f"{address:x} calls+0 ({program})",
        f"{build_id} {address - 0x400000:#x}", "setting"]


def test_kernel_names_agree_with_kallsyms_also_in_modules(guest):
    for name in "vfs_read", "ext4_sync_file":
        address = guest.output(rf"grep -m1 -E ' {name}(\s|$)' /proc/kallsyms").split()[0]
        script = f'begin {{ printf("%lx %s", kaddr("{name}"), ksym(0x{address} + 9)); exit(); }}'
        assert guest.output(["sonde", "-q", "-e", script]).split() == [address, name]


def test_hidden_kernel_addresses_leave_names_but_fail_kaddr(guest):
    stack = "kprobe:vfs_read /pid == cpid/ { @[kstack(1)] = 1; }"
    result = guest.run(f"""
        setting=/proc/sys/kernel/kptr_restrict
        trap "echo $(<$setting) >$setting" EXIT
        echo 2 >$setting
        sonde -q -e '{stack}' -c 'cat /etc/passwd' | grep -c 'vfs_read+'
        sonde -e 'begin {{ print(kaddr("vfs_read")); exit(); }}'""")
    assert (result.status, result.stdout) == (1, "1\n")
    assert "kernel.kptr_restrict" in result.stderr
