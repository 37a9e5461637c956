"""`sonde io` from the system calls to the page cache, against workloads with known totals."""

import re

import pytest

from io_reports import MIB, PAGE, calls, dd, device_of, in_shell, parse, profile

# Leaves out the loader's reads, which are on the guest's root.
ON_DISK = "--device vda"
# It polls only once it is counting.
AWAIT_SONDE = "until [[ $(</proc/$sonde/wchan) == *poll* ]]; do sleep 0.2; done"


@pytest.fixture
def ext4(guest):
    guest.remake("ext4")
    return guest


def since(report, baseline, family):
    """What a workload added to the loader's calls."""
    return tuple(a - b for a, b in zip(calls(report, family), calls(baseline, family)))


def test_every_call_is_in_its_family(ext4):
    # The loader reads the same files for each mode, and this one reads no file itself.
    family = profile(ext4, "io-workload family /mnt/d/family")
    assert calls(family, "write") == (50, 5000)

    report = profile(ext4, "io-workload every-call /mnt/d/every")
    assert calls(report, "write") == (6, 31)
    assert report["syscalls"]["write"]["errors"] == 1
    assert since(report, family, "read") == (5, 31)
    assert calls(report, "sync") == (6, 0)
    latency = report["syscalls"]["sync"]["latency_ns"]
    assert latency["count"] == 6 and 0 < latency["max"] < latency["sum"] < report["duration_ns"]

    report = profile(ext4, "io-workload copy /mnt/d/copy")
    assert calls(report, "write") == (3, 1103)
    assert since(report, family, "read") == (2, 120)
    assert report["syscalls"]["other"] == {"calls": 2, "bytes": 23}

    report = profile(ext4, "io-workload 32-bit /mnt/d/narrow")
    assert calls(report, "write") == (7, 700)
    assert since(report, family, "read") == (1, 50)
    assert calls(report, "sync") == (1, 0)
    assert report["syscalls"]["other"]["calls"] == 0


def test_another_process_is_not_the_workload(ext4):
    report = parse(ext4.output(f"""
        mkfifo /mnt/d/go /mnt/d/done
        (read -r </mnt/d/go; {dd('/mnt/d/other', extra='conv=fsync')}; echo >/mnt/d/done) &
        sonde io -f json -o - -- sh -c 'echo >/mnt/d/go; read x </mnt/d/done; echo >/mnt/d/f'"""))
    assert calls(report, "write") == (1, 1)
    assert calls(report, "sync") == (0, 0)
    assert report["pages_dirtied"] == 1
    assert [s["writeback_bytes"] for s in report["submitters"]
            if s["comm"] == "dd" and not s["own"]] == [100 * PAGE]


def test_pid_namespaces(ext4):
    """sonde is in one, its workload goes on into another, and a third has the same PIDs."""
    rival = in_shell("while :; do echo >/mnt/d/rival; sleep 0.1; done & sh -c 'sleep 99; :'")
    report = parse(ext4.output(f"""
        unshare -pf {rival} &
        unshare -pf sonde io -f json -o - -- unshare -pf io-workload family /mnt/d/f"""))
    assert calls(report, "write") == (50, 5000)


@pytest.mark.parametrize("launcher", ["", "unshare -pf --mount-proc"], ids=["host", "container"])
def test_a_running_process_with_old_and_new_children(ext4, launcher):
    report = parse(ext4.output(f"{launcher} bash", stdin=f"""
        mkfifo /mnt/d/ready /mnt/d/go
        (
            ( (echo >/mnt/d/ready; read -r </mnt/d/go; echo old >/mnt/d/old) & wait ) & wait
            {dd(count=3)}
            :
        ) &
        target=$!
        read -r </mnt/d/ready
        sonde io -f json -o - -p $target & sonde=$!
        {AWAIT_SONDE}
        echo stranger >/mnt/d/stranger; echo >/mnt/d/go
        wait $sonde"""))
    assert (report["scope"], report["exit_status"]) == ("process", None)
    assert calls(report, "write") == (4, 4 + 3 * PAGE)


def test_the_whole_system_until_it_is_interrupted(ext4):
    report = parse(ext4.output(f"""
        sonde io -f json -o - --duration 1h {ON_DISK} --sync & sonde=$!
        {AWAIT_SONDE}
        {dd()}; {dd('/dev/shm/elsewhere')}; rm /dev/shm/elsewhere
        kill -TERM $sonde; wait $sonde"""))
    assert report["scope"] == "system"
    assert calls(report, "write") == (100, 100 * PAGE)
    assert report["only_in_memory"]["bytes"] == report["writeback"]["bytes"] == 100 * PAGE


def test_the_duration_ends_a_run(guest):
    report = parse(guest.output("sonde io -f json -o - --duration 200ms"))
    assert report["duration_ns"] >= 200e6


def test_by_default_the_data_stays_in_memory(ext4):
    report = profile(ext4, dd(count=1000))
    assert report["only_in_memory"] == {"bytes": 1000 * PAGE, "files": 1}
    assert report["writeback"]["bytes"] == 0 and report["aftermath"] is None
    assert int(ext4.output("cat /sys/fs/ext4/vda/delayed_allocation_blocks")) == 1000

    # These pages are dirty already, so the page cache raises no event for them.
    report = profile(ext4, dd(count=1000, extra="conv=notrunc"))
    assert report["pages_dirtied"] == 0
    assert report["only_in_memory"] == {"bytes": 1000 * PAGE, "files": 1}


@pytest.mark.parametrize("filesystem", ["ext4", "xfs"])
def test_only_pages_that_are_still_dirty_are_only_in_memory(guest, filesystem):
    guest.remake(filesystem)
    report = profile(guest, in_shell(f"""
        io-workload scatter /mnt/d/scattered
        io-workload mapped /mnt/d/mapped
        {dd('/mnt/d/deleted')}; rm /mnt/d/deleted
        {dd('/mnt/d/half', extra='conv=fsync')}
        {dd('/mnt/d/half', count=7, extra='seek=100 conv=notrunc')}"""))
    assert report["pages_dirtied"] == 556 + 25 + 100 + 107
    assert report["only_in_memory"] == {"bytes": (556 + 25 + 7) * PAGE, "files": 3}


def with_sysctls(script, **settings):
    """Runs a script in a guest, and then puts the settings back."""
    names = [name.replace("_bytes", "_ratio") for name in settings]
    restore = "; ".join(f"echo $(</proc/sys/vm/{name}) >/proc/sys/vm/{name}" for name in names)
    change = "; ".join(f"echo {value} >/proc/sys/vm/{name}" for name, value in settings.items())
    return f'trap "{restore}" EXIT; {change}; {script}'


def test_waiting_follows_natural_writeback(ext4):
    result = ext4.run(with_sysctls(f"sonde io -f json -o - --wait -- {dd()}",
                                   dirty_expire_centisecs=200, dirty_writeback_centisecs=50))
    report = parse(result.stdout)
    assert "waiting for writeback: 400 KiB left" in result.stderr
    assert report["aftermath"]["kind"] == "wait" and report["aftermath"]["complete"]
    assert report["only_in_memory"]["bytes"] == report["writeback"]["bytes"] == 100 * PAGE
    assert report["writeback"]["flushed_files"]["periodic"] >= 1
    assert report["writeback"]["flushed_files"]["sync"] == 0
    assert device_of(report, "vda")["sectors_written"] >= 100 * 8


def test_an_interrupted_wait_still_reports(ext4):
    report = parse(ext4.output(f"""
        mkfifo /mnt/d/progress
        sonde io -f json -o - --wait -- {dd()} 2>/mnt/d/progress & sonde=$!
        read -r </mnt/d/progress; kill -TERM $sonde; wait $sonde"""))
    assert not report["aftermath"]["complete"]
    assert report["writeback"]["bytes"] == 0


def test_throttling_is_the_time_really_slept(guest):
    """The kernel's own trace says how often, and for at least how long, dd was to pause."""
    tracing = "/sys/kernel/tracing/instances/throttling"
    output = guest.output(with_sysctls(f"""
        modprobe null_blk irqmode=2 completion_nsec=5000000 hw_queue_depth=1 max_sectors=128
        mkdir {tracing}; echo 1 >{tracing}/events/writeback/balance_dirty_pages/enable
        sonde io -f json -o - -- {dd('/dev/nullb0', '64k', 160)}
        grep ' dd-' {tracing}/trace; rmdir {tracing}; rmmod null_blk""", dirty_bytes=2 * MIB))
    report = parse(output.splitlines()[0])
    asked_ms = [int(pause) for pause in re.findall(r" pause=(\d+)", output) if int(pause)]
    assert report["throttle_pauses"] == len(asked_ms) > 0
    assert sum(asked_ms) * 1e6 / 2 <= report["throttled_ns"]
    assert report["throttled_ns"] < report["syscalls"]["write"]["latency_ns"]["sum"]
