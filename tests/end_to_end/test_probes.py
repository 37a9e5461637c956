"""The kernel's probe families, against workloads whose events are known."""

import re
import shlex

import pytest

WRITES = "dd if=/dev/zero of=/dev/null bs=7 count=100 status=none"
CALLS = "kernel-events calls 1"
OURS = "/pid == cpid/"
TRACEFS = "/sys/kernel/tracing"


def sonde(program, command=None, *options):
    child = ["-c", command] if command else []
    return shlex.join(["sonde", "-q", *options, "-e", program, *child])


def maps(output):
    return dict(re.findall(r"^(@.*): (.*)$", output, re.M))


def trace(guest, *arguments):
    return maps(guest.output(sonde(*arguments)))


def refusal(guest, *arguments):
    result = guest.run(sonde(*arguments))
    assert result.status == 1
    return result.stderr


def listing(guest, patterns, option="-l"):
    return guest.output(["sonde", option, patterns]).splitlines()


def test_every_family_sees_the_same_writes(guest):
    sizes = {
        "tracepoint:syscalls:sys_enter_write": "args.count",
        "tracepoint:syscalls:sys_exit_write": "args->retval",
        "kprobe:vfs_write": "arg2",
        "kprobe:sys_write": "arg2",
        "kretprobe:vmlinux:vfs_write": "retval",
        "kretprobe:sys_write": "retval",
        "fentry:vmlinux:vfs_write": "args.count",
        "fexit:vmlinux:vfs_write": "retval",
    }
    program = "".join(f"{probe} {OURS} {{ @[probe, (int32){size}] = count(); }}"
                      for probe, size in sizes.items())
    program += "rt:sys_enter /pid == cpid && arg1 == 1/ {"
    program += "@[probe, (int32)args.regs.dx] = count(); }"
    assert trace(guest, program, WRITES) == {
        f"@[{probe}, 7]": "100" for probe in [*sizes, "rawtracepoint:vmlinux:sys_enter"]}


def test_tracepoint_fields_have_their_declared_types(guest):
    program = f"""
        t:syscalls:sys_enter_faccessat {OURS} {{ @path[args.dfd] = str(args.filename); }}
        t:syscalls:sys_exit_faccessat {OURS} {{ @result = (args.ret, retval); @all = args; }}
        t:syscalls:sys_enter_clock_nanosleep {OURS} {{ @sleep = args.rqtp.tv_nsec; }}
        t:timer:hrtimer_init {OURS} {{ @mode = args.mode; }}
        t:sched:sched_process_exec {OURS} {{ @file = str(args.filename); }}"""
    found = trace(guest, program, CALLS)
    assert found.pop("@file").endswith("/kernel-events")
    assert found == {"@path[-100]": "/no/such/file", "@result": "(-2, -2)", "@sleep": "1234",
                     "@all": "{ .__syscall_nr = 269, .ret = -2 }", "@mode": "HRTIMER_MODE_REL"}


@pytest.mark.parametrize("first", ["", "t:syscalls:sys_enter_* {}"], ids=["alone", "wildcard"])
def test_all_six_arguments_of_a_system_call(guest, first):
    program = f"""{first}
        t:syscalls:sys_enter_splice {OURS} {{ @named = args; }}
        k:sys_splice {OURS} {{ @numbered = ((int32)arg0, arg1, (int32)arg2, arg3, arg4, arg5); }}"""
    assert trace(guest, program, CALLS) == {
        "@named": "{ .__syscall_nr = 275, .fd_in = -11, .off_in = 0xc, .fd_out = -13, "
                  ".off_out = 0xe, .len = 15, .flags = 65558 }",
        "@numbered": "(-11, 12, -13, 14, 15, 65558)"}


def test_a_wildcard_of_system_calls_agrees_with_the_kernels_own_events(guest):
    """The oracle is ftrace, which serves the same events without BPF."""
    instance = f"{TRACEFS}/instances/oracle"
    program = f"""
        t:syscalls:sys_enter_* {OURS} {{ @[probe] = count(); }}
        t:syscalls:sys_exit_* /pid == cpid && args.ret < 0/ {{ @[probe] = count(); }}"""
    output = guest.output(f"""
        mkdir {instance} && echo 1 > {instance}/events/syscalls/enable &&
        {sonde(program, CALLS)} && echo 0 > {instance}/tracing_on &&
        grep kernel-events- {instance}/trace && rmdir {instance}""")
    after_exec = output[output.index("sys_execve -> 0x0"):]
    events = re.findall(r": sys_(\w+)(\(| -> 0xffffffff)", after_exec)
    names = [f"sys_{'enter' if mark == '(' else 'exit'}_{name}" for name, mark in events]
    found = {key: int(count) for key, count in maps(output).items()}
    for name in ["sys_enter_execve", "sys_exit_execve"]:
        found.pop(f"@[tracepoint:syscalls:{name}]", None)
    assert found == {f"@[tracepoint:syscalls:{name}]": names.count(name) for name in names}
    assert found["@[tracepoint:syscalls:sys_exit_umount]"] == 6
    assert "@[tracepoint:syscalls:sys_enter_writev]" not in found


@pytest.mark.parametrize("options", [[], ["--no-feature", "kprobe_multi"]], ids=["best", "singly"])
def test_wildcards_tell_their_functions_apart(guest, options):
    probes = "k:*sys_writ*, k:vfs_wr*, kr:ksys_wr*, f:vfs_wr*"
    program = f"{probes} {OURS} {{ @[probe, func] = count(); }}"
    assert trace(guest, program, WRITES, *options) == {
        f"@[{probe}, {probe.split(':')[-1]}]": "100" for probe in [
            "kprobe:__x64_sys_write", "kprobe:ksys_write", "kprobe:vfs_write",
            "kretprobe:ksys_write", "fentry:vmlinux:vfs_write"]}


@pytest.mark.parametrize("probe", ["c_start", "c_star*"])
def test_a_name_means_every_static_function_that_has_it(guest, probe):
    program = f'k:{probe} {OURS} {{ @[reg("ip")] = 1; }}'
    assert len(trace(guest, program, "wc /proc/cpuinfo /proc/crypto")) == 2


def test_an_offset_and_an_address(guest):
    address = int(guest.output("grep -m 1 ' vfs_write$' /proc/kallsyms").split()[0], 16)
    # Where functions start with a landing pad, it is four bytes long. The call to ftrace is five.
    offset = 5 if guest.series == "6.1" else 9
    program = f"k:vfs_write+{offset}, k:{address:#x} {OURS} {{ @[probe] = count(); }}"
    assert trace(guest, program, WRITES, "--unsafe") == {
        f"@[kprobe:vfs_write+{offset}]": "100", f"@[kprobe:{address}]": "100"}
    assert "--unsafe" in refusal(guest, program, WRITES)
    assert "middle of an instruction" in refusal(guest, f"k:vfs_write+{offset - 1} {{}}", "true")


def test_modules_have_their_own_functions_and_types(guest):
    guest.remake("ext4")
    program = f"""
        f:ext4_file_write_iter {OURS} {{ @[probe, (int32)args.from.count] = count(); }}
        k:ext4:ext4_file_write_iter {OURS} {{ @[probe, 7] = count(); }}
        rt:ext4_da_write_begin {OURS} {{
            @[probe, (int32)args.len] = count();
            @blocks = ((struct ext4_sb_info *)args.inode.i_sb.s_fs_info).s_es.s_magic;
        }}"""
    assert trace(guest, program, WRITES.replace("/dev/null", "/mnt/d/file")) == {
        "@[fentry:ext4:ext4_file_write_iter, 7]": "100",
        "@[kprobe:ext4:ext4_file_write_iter, 7]": "100",
        "@[rawtracepoint:ext4:ext4_da_write_begin, 7]": "100",
        "@blocks": str(0xEF53)}


def test_fentry_reads_every_kind_of_parameter(guest):
    program = f"""
        f:do_faccessat {OURS} {{ @path[args.dfd] = str(args.filename); }}
        f:hrtimer_nanosleep {OURS} {{ @sleep = args; }}
        f:filename_lookup {OURS} {{ @name[str(args.name.name)] = 1; }}
        f:kernel_read_file {{ @pointer_to_pointer = args.buf; }}
        fr:do_faccessat {OURS} {{ @result = retval; }}"""
    found = trace(guest, program, CALLS)
    assert found["@path[-100]"] == "/no/such/file" and found["@name[/no/such/file]"] == "1"
    assert found["@sleep"] == "{ .rqtp = 1234, .mode = HRTIMER_MODE_REL, .clockid = 1 }"
    assert found["@result"] == "-2"


def test_timers(guest):
    program = """
        profile:hz:200 { @profiled[cpu] = 1; }
        interval:5ms { @cpus[cpu] = 1; @ticks++; }
        interval:ms:20 /@ticks >= 20 && len(@profiled) == ncpus/ {
            printf("%d %d\\n", len(@cpus), elapsed / @ticks >= 5000000);
            exit();
        }"""
    assert guest.output(sonde(program)).splitlines()[0] == "1 1"


def test_an_interval_loses_no_tick_to_a_busy_probe(guest):
    program = f"""
        k:vfs_write {OURS} {{ @stacks[kstack] = count(); }}
        interval:20ms {{ @ticks++; }}
        interval:1s {{ exit(); }}"""
    flood = "taskset -c 0 dd if=/dev/zero of=/dev/null bs=1"
    assert trace(guest, program, flood)["@ticks"] == "50"


def test_software_events(guest):
    program = f"""
        t:syscalls:sys_enter_getppid {OURS} {{ @marks++; }}
        software:page-faults:1, s:minor-faults:1 /pid == cpid && @marks == 1/ {{
            @[probe] = count();
        }}"""
    assert trace(guest, program, "kernel-events faults 300") == {
        "@[software:page-faults:1]": "300", "@[software:minor-faults:1]": "300", "@marks": "2"}


def test_a_cpu_that_is_offline_is_left_out(guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    command = sonde("profile:hz:200 { @[cpu] = 1; if (elapsed > 100000000) { exit(); } }")
    output = guest.output(f"echo 0 > {online} && {command}; echo 1 > {online}")
    assert maps(output) == {"@[0]": "1"}


def assert_watched(counts):
    assert counts["@[watchpoint:0x10000000:8:w]"] == "50"
    # QEMU's emulation drops a read's trap now and then, for `perf stat` too.
    assert 90 <= int(counts["@[watchpoint:0x10000000:4:rw]"]) <= 100


def test_watchpoints_follow_new_threads(guest):
    program = "w:0x10000000:8:w, w:0x10000000:4:rw { @[probe] = count(); }"
    assert_watched(trace(guest, program, "kernel-events watch 25"))
    program += 'i:10ms /!@sent/ { @sent = 1; system("echo > /tmp/ready"); }'
    output = guest.output(f"""
        rm -f /tmp/ready; mkfifo /tmp/ready; kernel-events watch 25 /tmp/ready &
        {sonde(program, None, "--unsafe")} -p $!""")
    assert_watched(maps(output))


def test_a_breakpoint_in_the_kernel(guest):
    address = guest.output("grep -m 1 ' vfs_write$' /proc/kallsyms").split()[0]
    program = f'w:0x{address}:1:x /comm == "dd"/ {{ @ = count(); }}'
    assert trace(guest, program, WRITES) == {"@": "100"}


def test_an_iterator_visits_each_file(guest):
    program = 'iter:task_file /ctx.task.pid == $1/ { printf("%d\\n", ctx.fd); }'
    output = guest.output(f"""
        exec 7</dev/null 19</dev/null
        {sonde(program)} $$; echo; ls /proc/$$/fd | sort -n""")
    found, expected = output.split("\n\n", 1)
    assert {"7", "19"} <= set(found.split()) and found.split() == expected.split()


def test_a_pinned_iterator_runs_on_every_read(guest):
    program = 'iter:task:tasks /ctx.task.pid == 2/ { printf("%s\\n", ctx.task.comm); }'
    pin = "/sys/fs/bpf/tasks"
    output = guest.output(f"{sonde(program)} && cat {pin} {pin} && rm {pin}")
    assert output.split() == ["Program", "pinned", "to", pin, "kthreadd", "kthreadd"]


def test_fentry_attaches_to_a_running_program(guest):
    inner = sonde("fentry:bpf:sonde { print(probe); exit(); }")
    output = guest.output(sonde("interval:10ms /elapsed/ { @a = 1; }", inner))
    assert re.match(r"fentry:bpf:\d+:sonde\n", output)


def test_a_signal_runs_its_action(guest):
    program = "self:signal:SIGUSR1 { print(probe); exit(); }"
    output = guest.output(sonde(program, "sh -c 'kill -USR1 $PPID; exec sleep 30'"))
    assert output.split() == ["self:signal:SIGUSR1"]


@pytest.mark.parametrize("probe, words", [
    ("t:sched:sched_swtch", ["No matches for tracepoint", "'sched:sched_switch'"]),
    ("t:block:sched_switch", ["'sched:sched_switch'"]),
    ("rt:sched_swtch", ["'sched_switch'"]),
    ("k:vfs_raed", ["No matches for kprobe vfs_raed", "'vfs_read'"]),
    ("k:blk_account_io_start", ["tracepoint:block:block_"]),
    ("k:absent:vfs_read", ["module absent", "not loaded"]),
    ("k:rcu_*", ["not safe"]),
    ("f:_printk", ["variable number of arguments"]),
    ("f:simple_strtoull", ["not to be traced"]),
    ("hardware:cycles", ["cannot sample"]),
])
def test_a_probe_that_cannot_attach_says_why(guest, probe, words):
    errors = refusal(guest, probe + " {}", "true")
    assert all(word in errors for word in words), errors


def test_listings_agree_with_tracefs(guest):
    events = guest.output(f"cat {TRACEFS}/available_events").split()
    assert listing(guest, "t:*") == sorted(f"tracepoint:{event}" for event in events)
    assert listing(guest, "rt:sched_s*") == sorted(
        f"rawtracepoint:vmlinux:{event[6:]}" for event in events if "sched:sched_s" in event)
    functions = guest.output(f"grep ^vfs_ {TRACEFS}/available_filter_functions").split()
    assert listing(guest, "k:vfs_*") == sorted({f"kprobe:{name}" for name in functions})


def test_verbose_listings_show_types(guest):
    assert listing(guest, "fr:ksys_write,t:syscalls:sys_enter_fsync,struct list_head", "-lv") == [
        "fexit:vmlinux:ksys_write", "    unsigned int fd", "    char * buf", "    size_t count",
        "    ssize_t retval",
        "tracepoint:syscalls:sys_enter_fsync", "    int __syscall_nr", "    unsigned int fd",
        "vmlinux: struct list_head {", "\tstruct list_head *next;", "\tstruct list_head *prev;",
        "};", ""]


def test_tracefs_need_not_be_mounted_and_stays_so(guest):
    command = sonde(f"t:sched:sched_process_exec {OURS} {{ @ = count(); }}", "cat /proc/mounts")
    output = guest.output(["unshare", "-m", "sh", "-c", f"umount -a -t tracefs && {command}"])
    assert " /proc " in output and "tracefs" not in output
    assert maps(output) == {"@": "1"}


def test_detaching_holds_no_pipe_and_leaves_nothing(guest):
    """Each probe makes the kernel wait, so the process that does so outlasts the pipe."""
    program = "t:sched:*, t:block:*, k:vfs_read, f:vfs_read { @ = count(); }"
    output = guest.output(f"""
        {sonde(program, "true")} | cat > /dev/null
        grep -lx sonde-detach /proc/[0-9]*/comm | wc -l
        while grep -qs 'sonde-detach) [^Z]' /proc/[0-9]*/stat; do sleep 0.1; done
        cat /sys/kernel/debug/kprobes/list {TRACEFS}/enabled_functions""")
    assert int(output) >= 1


@pytest.mark.root
def test_this_machines_kernel(host):
    """It may be newer than any guest's, and have no tracefs mounted."""
    program = f"""
        t:syscalls:sys_enter_write {OURS} {{ @[args.count] = count(); }}
        rt:sys_exit /pid == cpid && args.regs.orig_ax == 1/ {{ @raw[args.ret] = count(); }}"""
    assert trace(host, program, WRITES) == {"@[7]": "100", "@raw[7]": "100"}
