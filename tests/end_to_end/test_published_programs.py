"""Programs that others published, run as they were written, against known workloads.

The one-liners are from Brendan Gregg's "A thorough introduction to bpftrace" (2019), and the rest
from the lab "Trace a Write" of the course Open-Source Engineer & Contributor.
"""

import re

import pytest

from io_reports import stat_change, stat_probe
from tracing import during, histograms, numbers, stacks

READS = "dd if=/dev/zero of=/dev/null bs=300 count=50 status=none"


def trace(guest, program, workload):
    result = during(guest, program, workload)
    assert result.status == 0, result
    return result.stdout


def with_pid(pid, command):
    return f"echo {pid - 1} >/proc/sys/kernel/ns_last_pid; {command}"


def dd(count, flags=""):
    return f"dd if=/dev/zero of=/mnt/d/f bs=4k count={count} {flags} 2>/dev/null"


def trace_disk(guest, program, workload):
    """The script's output, and what the disk's own counters say of the same time."""
    guest.remake("ext4", "noinit_itable")
    guest.output("sync")
    probe = stat_probe(guest.device)
    before, after, output = trace(guest, program, f"{probe}; {workload}; sync; {probe}").split(
        "\n", 2)
    return output, stat_change(before, after)


def total(counts, prefix):
    return sum(count for name, count in counts.items() if name.startswith(prefix))


def test_1_listing(guest):
    listed = guest.output(["sonde", "-l", "tracepoint:syscalls:sys_enter_*"]).split()
    offered = guest.output("cd /sys/kernel/tracing/events/syscalls && echo sys_enter_*").split()
    assert sorted(listed) == sorted(f"tracepoint:syscalls:{name}" for name in offered)


def test_2_hello_world(guest):
    result = guest.run(["sonde", "-e", 'BEGIN { printf("hello world\\n") }'])
    assert result == (0, "hello world\n\n\n", "Attached 1 probe\n")


def test_3_file_opens(guest):
    program = ('tracepoint:syscalls:sys_enter_open '
               '{ printf("%s %s\\n", comm, str(args->filename)) }')
    output = trace(guest, program, "old-open /etc/hostname /nowhere")
    assert output.split("\n") == ["old-open /etc/hostname", "old-open /nowhere", "", "", ""]


def test_4_syscall_counts(guest):
    program = "tracepoint:raw_syscalls:sys_enter { @[comm] = count() }"
    few, many = (numbers(trace(guest, program, READS.replace("50", count)))["@[dd]"]
                 for count in ("50", "550"))
    assert many - few == 2 * 500


def test_5_read_sizes_of_one_process(guest):
    program = ("tracepoint:syscalls:sys_exit_read /pid == 18644/ "
               "{ @bytes = hist(args->retval) }")
    output = trace(guest, program, f"{READS}; {with_pid(18644, READS)}")
    assert histograms(output)["@bytes"]["[256, 512)"] == 50


def test_6_read_sizes_by_kretprobe(guest):
    program = "kretprobe:vfs_read { @bytes = lhist(retval, 0, 2000, 200) }"
    output = trace(guest, program, READS.replace("300", "1700"))
    assert histograms(output)["@bytes"]["[1600, 1800)"] == 50


def test_7_timing_reads(guest):
    program = """kprobe:vfs_read { @start[tid] = nsecs }
kretprobe:vfs_read /@start[tid]/ { @ns[comm] = hist(nsecs - @start[tid]); delete(@start[tid]) }"""
    few, many = (histograms(trace(guest, program, READS.replace("50", count)))["@ns[dd]"]
                 for count in ("50", "550"))
    assert sum(many.values()) - sum(few.values()) == 500
    assert "(..., 0)" not in many and "[0]" not in many


def test_8_scheduler_events(guest):
    program = "tracepoint:sched:sched* { @[name] = count() } interval:s:5 { exit() }"
    result = during(guest, program, "(for i in 1 2 3; do /bin/true; done)", signal="0")
    counts = numbers(result.stdout)
    assert result.status == 0
    # The fourth is the cat that waits for the script to end by itself.
    assert counts["@[tracepoint:sched:sched_process_exec]"] == 4
    assert counts["@[tracepoint:sched:sched_switch]"] > 4


def test_9_kernel_profile(guest):
    output = trace(guest, "profile:hz:99 { @[stack] = count() }",
                   "timeout 1 dd if=/dev/urandom of=/dev/null bs=1M")
    reading = sum(count for frames, count in stacks(output) if "vfs_read" in frames)
    assert 20 <= reading <= 130


def test_10_scheduler_stacks(guest):
    output = trace(guest, "tracepoint:sched:sched_switch { @[stack] = count() }",
                   "for i in 1 2 3; do sleep 0.05; done")
    assert sum(count for frames, count in stacks(output) if "do_nanosleep" in frames) == 3


def test_11_block_sizes(guest):
    program = "tracepoint:block:block_rq_complete { @ = hist(args->nr_sector * 512) }"
    guest.remake("ext4", "noinit_itable")
    reads = f"dd if=/dev/{guest.device} of=/dev/null bs=32k count=40 iflag=direct status=none"
    assert histograms(trace(guest, program, reads))["@"]["[32K, 64K)"] == 40


def test_read_latency_of_one_process(guest):
    program = """kprobe:vfs_read /pid == 30153/ { @start[tid] = nsecs; }
kretprobe:vfs_read /@start[tid]/ { @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }"""
    output = trace(guest, program, with_pid(30153, READS) + f"; {READS.replace('50', '500')}")
    assert 50 <= sum(histograms(output)["@ns"].values()) < 60


def test_a_syscall_by_its_old_name(guest):
    program = "kretprobe:sys_read /pid == 18181/ { @bytes = hist(retval); }"
    assert histograms(trace(guest, program, with_pid(18181, READS)))["@bytes"]["[256, 512)"] == 50


def test_a_function_that_is_gone_names_what_replaced_it(guest):
    result = guest.run(["sonde", "-e", "kprobe:blk_account_io_start { @start[arg0] = nsecs; }"])
    assert result.status == 1
    # 6.12 has the name, but forbids probing it, which shows only when attaching.
    place = "stdin:1:1-28: " if guest.series == "6.1" else ""
    assert result.stderr.count(f"{place}ERROR: ") == 1
    assert re.search(r"tracepoint:block:block_\w+ marks the same event", result.stderr)


STEP_1 = """
  tracepoint:syscalls:sys_enter_write /comm == "dd"/    { @writes = count(); }
  tracepoint:block:block_bio_queue    /comm == "dd"/    { @bios_in_dd = count(); }
  tracepoint:block:block_bio_queue                       { @bios_total = count(); }"""


def test_step_1_the_writer_submits_next_to_nothing(guest):
    output, disk = trace_disk(guest, STEP_1, dd(1000, "status=none"))
    counts = numbers(output)
    assert counts["@writes"] == 1000
    # It may read a bitmap of free inodes or blocks, but it writes nothing.
    assert counts.get("@bios_in_dd", 0) <= disk["reads"] + disk["read_merges"]
    assert counts["@bios_total"] > counts.get("@bios_in_dd", 0)


def test_step_1_who_submits(guest):
    program = "tracepoint:block:block_bio_queue { @[comm] = count(); }"
    counts = numbers(trace_disk(guest, program, dd(5000))[0])
    assert total(counts, "@[kworker/") > 0 and total(counts, "@[jbd2/") > 0


STEP_2 = """
  tracepoint:syscalls:sys_enter_write  /comm == "dd"/ { @1_syscall = count(); }
  kprobe:generic_perform_write                        { @2_pagecache = count(); }
  kprobe:submit_bio                                   { @3_submit_bio = count(); }
  tracepoint:block:block_bio_queue                    { @4_bio_queue = count(); }
  tracepoint:block:block_bio_backmerge                { @5_merged = count(); }
  tracepoint:block:block_rq_issue                     { @6_rq_issue[args.rwbs] = count(); }
  tracepoint:block:block_rq_complete                  { @7_rq_complete = count(); }"""


def test_step_2_every_layer(guest):
    output, disk = trace_disk(guest, STEP_2, dd(3000, "status=none"))
    counts = numbers(output)
    assert list(counts) == sorted(counts, key=lambda name: name[1])
    assert counts["@1_syscall"] == counts["@2_pagecache"] == 3000
    assert counts["@3_submit_bio"] == counts["@4_bio_queue"]
    assert total(counts, "@6_rq_issue[R") == disk["reads"]
    assert total(counts, "@6_rq_issue[F") == disk["flushes"] > 0
    assert counts["@7_rq_complete"] >= total(counts, "@6_rq_issue")


STEP_3 = """
  tracepoint:syscalls:sys_exit_write /comm == "dd"/ { @last_write = nsecs; }
  tracepoint:block:block_rq_issue /@last_write/ {
      @delay_ms = hist((nsecs - @last_write) / 1000000);
  }"""


def test_step_3_the_delay(guest):
    output, _ = trace_disk(guest, STEP_3, dd(1000) + "; sleep 1.1")
    late = [count for label, count in histograms(output)["@delay_ms"].items() if "K," in label]
    # 4,000 KiB in requests of at most 1,280.
    assert sum(late) >= 4


def test_step_4_flushes(guest):
    program = "tracepoint:block:block_rq_issue { @[args.rwbs] = count(); }"
    output, disk = trace_disk(guest, program, dd(100, "oflag=dsync"))
    assert total(numbers(output), "@[F") == disk["flushes"] >= 200


STEP_5 = """
  tracepoint:jbd2:jbd2_start_commit { @commits = count(); }
  tracepoint:block:block_rq_issue /args.rwbs =~ /F/ { @flushes = count(); }
  tracepoint:block:block_rq_issue { @all_requests = count(); }"""


def test_step_5_the_journal(guest):
    transactions = f"read -r n _ </proc/fs/jbd2/{guest.device}-8/info; echo -n \"$n \" >>/tmp/n"
    files = "for i in $(seq 500); do echo x > /mnt/d/many-$i; done; sync"
    output, disk = trace_disk(guest, STEP_5,
                              f": >/tmp/n; {transactions}; {files}; {transactions}")
    before, after = map(int, guest.output("cat /tmp/n").split())
    counts = numbers(output)
    assert counts["@commits"] == after - before > 0
    assert counts["@flushes"] == disk["flushes"] > 0
    assert counts["@all_requests"] > counts["@flushes"]


STEP_6 = """
  tracepoint:syscalls:sys_enter_write /comm == "dd"/ { @writes = count(); }
  tracepoint:block:block_bio_queue    /comm == "dd"/ { @bios_in_dd = count(); }
  tracepoint:block:block_rq_issue                    { @requests = count(); }"""


def test_step_6_direct_writes(guest):
    output, disk = trace_disk(guest, STEP_6, dd(300, "oflag=direct status=none"))
    counts = numbers(output)
    assert counts["@writes"] == 300
    assert 300 <= counts["@bios_in_dd"] <= 300 + disk["reads"] + disk["read_merges"]
    assert counts["@requests"] > 300


STEP_7 = """
tracepoint:block:block_rq_issue {
\t@start[args.dev, args.sector] = nsecs;
\t@bytes = hist(args.nr_sector * 512);
}
tracepoint:block:block_rq_complete /@start[args.dev, args.sector]/ {
\t@latency_us[args.rwbs] = hist((nsecs - @start[args.dev, args.sector]) / 1000);
\tdelete(@start[args.dev, args.sector]);
}"""


def test_step_7_latency(guest):
    guest.remake("ext4", "noinit_itable")
    guest.output("dd if=/dev/zero of=/mnt/d/io bs=1M count=2 conv=fsync status=none; sync")
    reads = "dd if=/mnt/d/io of=/dev/null bs=16k count=60 iflag=direct,noatime status=none"
    found = histograms(trace(guest, STEP_7, reads))
    assert found["@bytes"]["[16K, 32K)"] == sum(found["@latency_us[R]"].values()) == 60


EXPERIMENT = """
    tracepoint:block:block_rq_issue { @requests = count(); }
    tracepoint:block:block_rq_issue /args.rwbs =~ /F/ { @flushes = count(); }
    kprobe:balance_dirty_pages { @throttled = count(); }"""


@pytest.mark.parametrize("flags, least_requests", [("", 1), ("oflag=direct", 100)])
def test_the_experiment(guest, flags, least_requests):
    output, disk = trace_disk(guest, EXPERIMENT, dd(100, flags))
    assert numbers(output)["@flushes"] == disk["flushes"]
    assert numbers(output)["@requests"] >= least_requests + disk["flushes"]


PROFILE = """
tracepoint:syscalls:sys_enter_write   { @1_write_syscalls = count(); }
kprobe:submit_bio                     { @2_submit_bio = count(); }
tracepoint:block:block_bio_backmerge  { @3_merges = count(); }
tracepoint:block:block_rq_issue       { @4_requests = count();
                                        @s[args.dev, args.sector] = nsecs; }
tracepoint:block:block_rq_issue /args.rwbs =~ /F/ { @5_FLUSHES = count(); }
kprobe:balance_dirty_pages            { @6_THROTTLED = count(); }
tracepoint:block:block_rq_complete /@s[args.dev, args.sector]/ {
\t@latency_us = hist((nsecs - @s[args.dev, args.sector]) / 1000);
\tdelete(@s[args.dev, args.sector]);
}
END { clear(@s); }"""


def test_the_profile_tells_buffered_from_synchronous(guest):
    guest.remake("ext4", "noinit_itable")
    command = "dd if=/dev/zero of=/mnt/d/t bs=4k count=100 status=none"
    buffered, synchronous = (numbers(guest.output(["sonde", "-q", "-e", PROFILE, "-c", line]))
                             for line in (command, command + " oflag=dsync"))
    assert buffered["@1_write_syscalls"] == synchronous["@1_write_syscalls"] == 100
    assert buffered.get("@5_FLUSHES", 0) <= 2 and synchronous["@5_FLUSHES"] >= 200
    assert not any(name.startswith("@s[") for name in synchronous)
