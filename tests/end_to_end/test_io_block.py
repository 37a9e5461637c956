"""`sonde io` from the journal down, against the kernel's own statistics."""

import json

import pytest

from io_reports import (KIB, MIB, PAGE, assert_agrees, calls, dd, device_of, in_shell, parse,
                        profile, profile_against_stat, profile_between, stat_change, stat_probe)

FILESYSTEMS = ("ext4", "xfs", "btrfs")
SMALL_FILES = in_shell("i=0; while [ $i -lt 500 ]; do echo x >/mnt/d/many-$i; i=$((i+1)); done")
# The command, its write calls, and their size.
WORKLOADS = {
    "buffered": (dd(count=2000), 2000, PAGE),
    "large": (dd(size="1M", count=16), 16, MIB),
    "dsync": (dd(count=50, extra="oflag=dsync"), 50, PAGE),
    "direct": (dd(count=200, extra="oflag=direct"), 200, PAGE),
    "small-files": (SMALL_FILES, 500, 2),
}


@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize("filesystem", FILESYSTEMS)
def test_each_layer_agrees_with_the_kernel(guest, filesystem, workload):
    command, count, size = WORKLOADS[workload]
    guest.remake(filesystem)
    report, device, _ = profile_against_stat(guest, command)
    own = [submitter for submitter in report["submitters"] if submitter["own"]]

    assert calls(report, "write") == (count, count * size)
    assert report["submitters"] == device["submitters"]
    assert report["journal"]["commits"] >= 1
    assert report["throttled_ns"] == 0
    if workload in ("buffered", "large"):
        assert report["pages_dirtied"] == count * size // PAGE
        assert report["only_in_memory"] == {"bytes": count * size, "files": 1}
        assert report["writeback"]["bytes"] == count * size
        assert report["writeback"]["own_bytes"] == 0
        # It may read some metadata, but submits none of its data.
        assert sum(submitter["bytes"] for submitter in own) < 256 * KIB
    if workload == "dsync":
        assert device["flushes"] >= count
        assert report["writeback"]["own_bytes"] == count * size
    if workload in ("dsync", "direct"):
        assert report["only_in_memory"] == {"bytes": 0, "files": 0}
        assert [submitter["comm"] for submitter in own] == ["dd"]
        assert own[0]["bios"] >= count
    if workload == "small-files":
        assert report["only_in_memory"] == {"bytes": 1000, "files": 500}


@pytest.mark.parametrize("filesystem, probe", [
    ("ext4", "read -r count rest </proc/fs/jbd2/vda-8/info; echo $count"),
    ("xfs", "awk '$1 == \"log\" { print $2 }' /sys/fs/xfs/vda/stats/stats"),
    ("btrfs", "awk '$1 == \"commits\" { print $2 }' /sys/fs/btrfs/*/commit_stats"),
], ids=FILESYSTEMS)
def test_commits_are_those_that_the_filesystem_counts(guest, filesystem, probe):
    guest.remake(filesystem)
    work = in_shell(f"{dd(count=20, extra='oflag=dsync')}; sync -f /mnt/d; mkdir /mnt/d/more")
    # jbd2 adds to its own count just after it has woken those who wait.
    before, report, after = profile_between(guest, f"sleep 0.2; {probe}", work, "--sync")
    assert report["journal"]["commits"] == int(after) - int(before) >= 2
    assert report["journal"]["log_syncs"] == (20 if filesystem == "btrfs" else 0)


@pytest.mark.parametrize("filesystem", FILESYSTEMS)
def test_a_change_of_metadata_alone_is_synced(guest, filesystem):
    guest.remake(filesystem)
    report, device, _ = profile_against_stat(guest, "mkdir /mnt/d/directory")
    assert device["used"] and device["flushes"] >= 1
    assert report["journal"]["commits"] >= 1


def test_compressed_writeback_counts_as_it_is_stored(guest):
    guest.remake("btrfs", "compress=lzo")
    report, _, _ = profile_against_stat(guest, dd(size="1M", count=2))
    # btrfs compresses 128 KiB at a time, and stores nothing in less than a page.
    assert report["writeback"]["bytes"] == 16 * PAGE


def test_a_journal_that_cannot_be_seen_is_missing(guest):
    guest.remake("none")
    guest.output("mkfs.minix -3 /dev/vda 8192 && mount /dev/vda /mnt/d")
    report = profile(guest, dd(), "--sync")
    assert report["journal"]["commits"] is None
    assert device_of(report, "vda")["sectors_written"] >= 100 * 8


def test_requests_that_overflow_the_queue_count_once(guest):
    guest.remake("none")
    report, device, _ = profile_against_stat(guest, "io-workload flood /dev/vda")
    assert device["request_kinds"]["write"]["size"]["histogram"] == [
        {"min": PAGE, "max": 2 * PAGE - 1, "count": 1000}]
    assert report["syscalls"]["asynchronous"]["calls"] == 1


def test_a_raw_device_is_synced_and_discarded(guest):
    guest.remake("none")
    # While it stays open elsewhere, closing it does not write it back.
    before, report, after = profile_between(
        guest, stat_probe("vda"), in_shell(f"blkdiscard -f -l 1M /dev/vda 2>/dev/null; "
                                           f"blkdiscard -f -z -l 2M /dev/vda 2>/dev/null; "
                                           f"{dd('/dev/vda')}"),
        "--sync", setup="exec 3</dev/vda")
    device = device_of(report, "vda")
    assert_agrees(device, stat_change(before, after))
    assert device["request_kinds"]["discard"]["bytes"] == MIB
    assert device["sectors_written"] * 512 == 2 * MIB + 100 * PAGE
    assert report["only_in_memory"]["bytes"] == report["writeback"]["bytes"] == 100 * PAGE


@pytest.fixture
def stacked(guest):
    """ext4 at /mnt/d, on a device-mapper device, on a partition of vda."""
    guest.remake("none")
    guest.output("""set -e
        modprobe dm-mod
        addpart /dev/vda 1 2048 262144
        dmsetup create --noudevsync stack --table '0 262144 linear /dev/vda1 0'
        mkfs.ext4 -qF -b4096 -Elazy_itable_init=1,lazy_journal_init=1 /dev/dm-0
        mount -o noinit_itable,no_prefetch_block_bitmaps /dev/dm-0 /mnt/d
        sync -f /mnt/d""")
    yield guest
    guest.output("umount /mnt/d && dmsetup remove --noudevsync stack && delpart /dev/vda 1")


def test_stacked_devices_count_each_bio_once(stacked):
    report, disk, _ = profile_against_stat(stacked, dd(count=1000))
    top = device_of(report, "dm-0")
    assert [device["name"] for device in report["devices"]] == ["dm-0", "vda"]
    assert top["below"] == ["vda"] and top["requests"] is None
    assert top["sectors_written"] == disk["sectors_written"]
    assert report["submitters"] == top["submitters"]
    assert report["writeback"]["bytes"] == 1000 * PAGE

    report = profile(stacked, dd("/mnt/d/g"), "--sync --device /dev/vda1")
    assert [device["name"] for device in report["devices"]] == ["vda"]
    assert calls(report, "write") == (100, 100 * PAGE)
    assert report["writeback"]["bytes"] == 100 * PAGE


@pytest.fixture
def slow_disk(guest):
    """nullb0, which takes 20 ms over each request, and holds one at a time."""
    guest.output("modprobe null_blk irqmode=2 completion_nsec=20000000 hw_queue_depth=1 "
                 "&& echo mq-deadline >/sys/block/nullb0/queue/scheduler")
    yield guest
    guest.output("for try in 1 2 3 4 5 6 7 8 9; do rmmod null_blk && exit; sleep 1; done; false")


def test_time_in_the_queue_is_apart_from_time_in_the_device(slow_disk):
    # One write is split in eight, and the device takes the pieces in turn.
    slow_disk.output("echo 4 >/sys/block/nullb0/queue/max_sectors_kb")
    before, report, after = profile_between(
        slow_disk, stat_probe("nullb0"), dd("/dev/nullb0", "32k", 1, "oflag=direct"))
    device, stat = device_of(report, "nullb0"), stat_change(before, after)
    assert_agrees(device, stat)
    writes = device["request_kinds"]["write"]
    assert (device["bios"], device["splits"], device["requests"]) == (1, 7, 8)
    assert writes["device_ns"]["histogram"][0]["max"] >= 20e6
    call = report["syscalls"]["write"]["latency_ns"]
    assert 8 * 20e6 <= writes["device_ns"]["sum"] <= call["sum"]
    # The first two are made together, so the second waits out all of the first.
    assert writes["queue_ns"]["max"] >= 20e6
    # The kernel's clock for a request stops a little after ours.
    assert writes["queue_ns"]["sum"] + writes["device_ns"]["sum"] <= (stat["write_ms"] + 1) * 1e6


def test_a_full_table_is_counted_as_lost(guest):
    report = json.loads(guest.output("""modprobe null_blk
        sonde io -f json -o - -- io-workload names /dev/nullb0; rmmod null_blk"""))
    device = device_of(report, "nullb0")
    named = sum(submitter["bios"] for submitter in device["submitters"])
    assert device["bios"] == device["requests"] == 17000
    assert report["lost_events"] == report["lost"]["table_full"] == 17000 - named > 0


def test_a_request_that_outlasts_the_run_is_in_flight(guest):
    """A loop device cannot finish a write while its file's filesystem is frozen."""
    guest.remake("ext4")
    report = parse(guest.output(f"""
        modprobe loop; truncate -s 1M /mnt/d/image; losetup /dev/loop0 /mnt/d/image
        fsfreeze -f /mnt/d
        sonde io -f json -o - -- bash -c '{dd('/dev/loop0', count=1, extra='oflag=direct')} &
            until read -r _ writes </sys/block/loop0/inflight && ((writes)); do :; done; sleep 0.2'
        fsfreeze -u /mnt/d
        losetup -d /dev/loop0; while [ -d /sys/block/loop0/loop ]; do sleep 0.1; done"""))
    device = device_of(report, "loop0")
    assert (device["bios"], device["requests"], device["in_flight"]) == (1, 0, 1)


def test_real_fua_is_counted(lab):
    guest = lab("--device", "scsi")
    guest.remake("ext4")
    report, device, _ = profile_against_stat(guest, dd(count=20, extra="oflag=dsync"))
    assert device["fua"] == device["fua_bios"] == report["journal"]["commits"] >= 20


@pytest.mark.root
@pytest.mark.parametrize("filesystem", FILESYSTEMS)
def test_this_machines_kernel_on_a_loop_device(host, tmp_path, filesystem):
    if host.run(f"grep -qw {filesystem} /proc/filesystems && losetup -f").status != 0:
        pytest.skip(f"this machine lacks {filesystem} or loop devices")
    make, options = "-qf", "defaults"
    if filesystem == "ext4":
        make, options = "-qF -b4096", "noinit_itable,no_prefetch_block_bitmaps"
    work = in_shell(f"{dd('a', count=50, extra='oflag=dsync')}; {dd('b', '1M', 16)}")
    # The mount, and with it the loop device, ends with its namespace.
    setup = f"""cd {tmp_path}; mkdir d; truncate -s 512M image
        mkfs.{filesystem} {make} image >/dev/null 2>&1
        mount -o loop,{options} image d; rm image; cd d; sync -f .
        loop=$(findmnt -no SOURCE .); name=${{loop#/dev/}}"""
    before, report, after = profile_between(
        host, stat_probe("$name"), work, "--sync --device $loop", setup, launcher="unshare -m")
    [device] = report["devices"]
    assert_agrees(device, stat_change(before, after))
    assert calls(report, "write") == (66, 50 * PAGE + 16 * MIB)
    assert report["only_in_memory"] == {"bytes": 16 * MIB, "files": 1}
    assert report["writeback"]["bytes"] == 50 * PAGE + 16 * MIB
    assert report["throttled_ns"] is not None
    if filesystem == "btrfs":
        assert report["journal"] == {"commits": 1, "log_syncs": 50}
    else:
        assert report["journal"]["commits"] >= 50
