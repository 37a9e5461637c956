"""Every way for `sonde lab` to end early: each is explained, and leaves nothing behind."""

import os
import signal
import time

import pytest

from lab_support import (PATIENCE, find_qemu, marked_processes, run_lab, start_lab, wait_until,
                         write_script)


@pytest.fixture
def scratch(tmp_path):
    """The lab's TMPDIR, which also marks its processes. Both must be gone after the test."""
    directory = tmp_path / "scratch"
    directory.mkdir()
    yield directory
    wait_until(lambda: not marked_processes(directory))
    assert os.listdir(directory) == []


@pytest.fixture
def start(newest, scratch):
    def started(script, *options):
        return start_lab("-q", "--kernel", newest, *options, "--", "sh", "-c", script,
                         env={"TMPDIR": scratch})
    return started


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_command_which_has_the_last_word(start, scratch, number):
    with start(f"trap 'echo caught; exit 9' {number:d}; echo ready; while :; do :; done") as lab:
        assert lab.stdout.readline() == "ready\n"
        os.killpg(lab.pid, number)
        assert lab.communicate(timeout=PATIENCE) == ("caught\n", "")
        assert lab.returncode == 9
    assert not marked_processes(scratch)


def test_a_second_interrupt_does_not_wait(start):
    with start("trap 'echo caught' INT; echo ready; while :; do :; done") as lab:
        assert lab.stdout.readline() == "ready\n"
        lab.send_signal(signal.SIGINT)
        assert lab.stdout.readline() == "caught\n"
        time.sleep(0.2)
        lab.send_signal(signal.SIGINT)
        assert lab.wait(PATIENCE) == 128 + signal.SIGINT


def test_an_interrupt_ends_a_guest_that_hangs(start, scratch):
    with start("echo ready; sleep 999") as lab:
        assert lab.stdout.readline() == "ready\n"
        os.kill(find_qemu(scratch), signal.SIGSTOP)
        lab.send_signal(signal.SIGINT)
        assert lab.wait(PATIENCE) == 128 + signal.SIGINT


@pytest.mark.parametrize("number, status", [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_signal_during_the_boot(start, scratch, number, status):
    with start("sleep 999") as lab:
        wait_until(lambda: find_qemu(scratch))
        lab.send_signal(number)
        assert (lab.wait(PATIENCE), lab.stderr.read()) == (status, "")


def test_the_disk_is_sparse_and_goes_with_a_killed_lab(start, scratch):
    with start("echo ready; sleep 999") as lab:
        assert lab.stdout.readline() == "ready\n"
        with os.scandir(f"/proc/{lab.pid}/fd") as descriptors:
            [image] = [entry.stat() for entry in descriptors
                       if os.readlink(entry).startswith(str(scratch))]
        assert image.st_size == 4 << 30 and image.st_blocks * 512 < 64 << 20
        lab.kill()


def test_a_timeout_lets_the_command_report(start):
    with start("trap 'echo report; exit' TERM; sleep 999 & wait", "--timeout", "3") as lab:
        assert lab.communicate(timeout=PATIENCE) == (
            "report\n", "sonde: the command timed out after 3 s\n")
        assert lab.returncode == 124


def test_a_timeout_holds_against_a_deaf_command_and_a_stalled_reader(start):
    with start("trap '' TERM; yes", "--timeout", "500ms") as lab:
        assert lab.wait(PATIENCE) == 124


def test_a_panic_is_an_error_with_the_console(series, scratch):
    result = run_lab("-q", "--kernel", series, "sh", "-c", "echo c > /proc/sysrq-trigger",
                     env={"TMPDIR": scratch})
    assert result.returncode == 125
    assert result.stderr.startswith(
        "sonde: the guest died: Kernel panic - not syncing: sysrq triggered crash\n")
    assert "sysrq_handle_crash" in result.stderr


def test_a_killed_emulator_is_an_error(start, scratch):
    with start("echo ready; sleep 999") as lab:
        assert lab.stdout.readline() == "ready\n"
        os.kill(find_qemu(scratch), signal.SIGKILL)
        assert lab.wait(PATIENCE) == 125
        assert lab.stderr.readline() == "sonde: the guest died: QEMU was killed (Killed)\n"


def test_a_crash_of_the_emulator_before_the_command_is_retried(newest, tmp_path):
    write_script(tmp_path / "qemu-system-x86_64", f"""
        mkdir {tmp_path}/crashed 2>/dev/null && ulimit -c 0 && kill -SEGV $$
        PATH=${{PATH#*:}} exec qemu-system-x86_64 "$@" """)
    result = run_lab("--kernel", newest, "--accelerator", "emulation", "echo", "ran",
                     env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert result.stdout == "ran\n" and (tmp_path / "crashed").exists()


def test_a_bad_mount_option_is_named(series, scratch):
    result = run_lab("--kernel", series, "--mount-options", "bogus", "echo", "ran",
                     env={"TMPDIR": scratch})
    assert (result.returncode, result.stdout) == (125, "")
    assert "Unknown parameter 'bogus'" in result.stderr


@pytest.mark.parametrize("arguments, message", [
    ("--bogus", "unknown option '--bogus'"),
    ("--size", "--size needs a value"),
    ("--fs zfs", "--fs takes ext4, xfs, btrfs or none, not 'zfs'"),
    ("--device floppy", "--device takes virtio, nvme, scsi or ram, not 'floppy'"),
    ("--size 4Q", "--size takes a size"),
    ("--size -1G", "--size takes a size"),
    ("--fs xfs --size 100M", "xfs needs a --size of at least 300M"),
    ("--memory 1M", "--memory takes a size of at least 256M"),
    ("--cpus 0", "--cpus takes a number"),
    ("--cpus 4294967297", "--cpus takes a number"),
    ("--timeout soon", "--timeout takes a duration"),
    ("--accelerator magic", "--accelerator takes auto, kvm or emulation"),
    ("--fs none --mount-options ro", "--mount-options needs a filesystem"),
    ("--share /no/such", "cannot share /no/such: No such file or directory"),
    ("--share /etc/passwd", "cannot share /etc/passwd: Not a directory"),
    ("--share /", "cannot share /, which would hide /mnt/d"),
    ("--share /mnt", "cannot share /mnt, which would hide /mnt/d"),
    ("--kernel /no/such", "cannot read the kernel /no/such: No such file or directory"),
    ("--kernel /etc/passwd", "/etc/passwd is not a kernel"),
    ("--kernel /etc", "/etc is not a kernel"),
    ("--kernel 5.15", "the lab needs Linux 6.1 or later, not 5.15"),
    ("--remake --size 1G", "--remake takes only --fs and --mount-options"),
    ("--remake", "--remake works only inside a lab guest")])
def test_bad_options_are_refused(arguments, message):
    result = run_lab(*arguments.split())
    assert (result.returncode, result.stdout) == (125, "")
    assert result.stderr.startswith(f"sonde: {message}") and result.stderr.count("\n") == 1


def test_a_missing_temporary_directory_is_named():
    result = run_lab("true", env={"TMPDIR": "/no/such"})
    assert result.returncode == 125 and "cannot make the disk image in /no/such" in result.stderr
