"""What a lab guest is like inside."""

import os
import re

import pytest

from harness import ROOT, SONDE
from lab_support import run_lab


def test_runs_the_series_as_root_in_the_current_directory(guest):
    release, user, directory = guest.output("uname -r; id -u; pwd").splitlines()
    assert release.startswith(guest.series + ".")
    assert (user, directory) == ("0", str(ROOT))


def test_defaults(guest):
    assert guest.output("nproc; blockdev --getsize64 /dev/vda") == f"2\n{4 << 30}\n"
    assert 1800 << 10 < int(guest.output("grep MemTotal /proc/meminfo").split()[1]) < 2048 << 10


def test_has_loopback_and_no_other_network(guest):
    assert guest.output("ls /sys/class/net") == "lo\n"
    assert int(guest.output("cat /sys/class/net/lo/flags"), 16) & 1
    network_controller = "0x02"
    assert network_controller not in guest.output("cut -c-4 /sys/bus/pci/devices/*/class")


def test_has_the_kernels_filesystems_modules_and_configuration(guest):
    guest.output("test -d /sys/kernel/tracing/events -a -d /sys/kernel/debug/block")
    guest.output("modprobe loop && test -e /dev/loop-control")
    guest.output("grep -q CONFIG_BPF=y /boot/config-$(uname -r)")
    assert guest.output("cat <(echo one) >/dev/stdout; unshare --user echo two") == "one\ntwo\n"


def test_survives_having_its_code_patched_while_busy(guest):
    guest.output("""
        taskset 2 dd if=/dev/zero of=/dev/null bs=1 &
        taskset 2 sh -c 'while :; do /bin/true; done' &
        taskset -p 1 $$
        cd /sys/kernel/tracing
        echo 'p:lab/read vfs_read' >> kprobe_events
        for events in lab sched kmem lab lab lab lab lab lab lab lab; do
            echo 1 > events/$events/enable
            echo 0 > events/$events/enable
        done
        : > trace
        echo -:lab/read >> kprobe_events""")


@pytest.mark.parametrize("filesystem", ["xfs", "btrfs", "ext4"])
def test_remake_gives_an_empty_filesystem(guest, filesystem):
    guest.remake()
    guest.output("touch /mnt/d/old")
    guest.remake(filesystem, "noatime")
    listing = guest.output("findmnt -rn -o SOURCE,FSTYPE,VFS-OPTIONS /mnt/d; ls /mnt/d")
    guest.remake()
    assert listing.replace("lost+found\n", "") == f"/dev/vda {filesystem} rw,noatime\n"


def test_remake_leaves_a_busy_filesystem_alone(guest):
    guest.remake()
    result = guest.run("cd /mnt/d; echo kept > file; sonde lab --remake --fs xfs; cat file")
    assert result.stdout == "kept\n"
    assert "cannot unmount /mnt/d: Device or resource busy" in result.stderr


def test_a_new_ext4_does_no_io_of_its_own(guest):
    guest.remake()
    before, after = guest.output("cat /sys/block/vda/stat; sleep 6; cat /sys/block/vda/stat"
                                 ).splitlines()
    assert before == after


@pytest.mark.parametrize("device, filesystem, name, fua", [
    ("virtio", "btrfs", "vda", 0), ("nvme", "xfs", "nvme0n1", 1), ("scsi", "ext4", "sda", 1),
    ("ram", "ext4", "nullb0", 0)])
def test_devices_are_real_and_hold_their_data(lab, device, filesystem, name, fua):
    guest = lab("--device", device, "--fs", filesystem, "--size", "600M",
                "--mount-options", "noatime,nodev")
    assert guest.device == name
    assert guest.output("findmnt -rn -o SOURCE,FSTYPE,VFS-OPTIONS /mnt/d") == (
        f"/dev/{name} {filesystem} rw,nodev,noatime\n")
    assert guest.output(f"cd /sys/block/{name}; cat size queue/fua; ls -d mq") == (
        f"{600 << 11}\n{fua}\nmq\n")
    guest.output(f"cp /bin/bash /mnt/d && umount /mnt/d && blockdev --flushbufs /dev/{name} && "
                 f"mount /dev/{name} /mnt/d && cmp /bin/bash /mnt/d/bash")


def test_no_filesystem_and_the_smallest_machine(lab):
    guest = lab("--fs", "none", "--memory", "256M", "--cpus", "3", "--size", "1T")
    assert guest.run("findmnt /mnt/d").status == 1
    guest.output("cmp -n 1M /dev/vda /dev/zero")
    assert guest.output("nproc; blockdev --getsize64 /dev/vda") == f"3\n{1 << 40}\n"
    assert 128 << 10 < int(guest.output("grep MemTotal /proc/meminfo").split()[1]) < 256 << 10


def test_only_shares_reach_the_host(newest, tmp_path):
    shared = tmp_path / "a share, é"
    (shared / "inner").mkdir(parents=True)
    (tmp_path / "changed").write_text("host\n")
    (tmp_path / "removed").touch()
    script = ('cat changed; echo guest > changed; rm removed; mkdir new; ls; cat changed; '
              'echo one > "$0/file"; exec > "$0/inner/open"; echo two; sleep 1; '
              'echo o > /proc/sysrq-trigger; sleep 99')
    result = run_lab("--kernel", newest, "--share", f"{shared.name}/inner", "--share", shared,
                     "--", "sh", "-c", script, shared, cwd=tmp_path)
    assert result.stdout == f"host\n{shared.name}\nchanged\nnew\nguest\n", result.stderr
    assert result.returncode == 125 and "powered off" in result.stderr
    assert sorted(os.listdir(tmp_path)) == [shared.name, "changed", "removed"]
    assert (tmp_path / "changed").read_text() == "host\n"
    assert (shared / "file").read_text() + (shared / "inner/open").read_text() == "one\ntwo\n"


def test_arguments_and_environment_pass_as_they_are(newest):
    words = ["", "two words", "$HOME", "a\nb", "--help", "x" * 100000]
    script = 'printf "[%s]" "$GREETING" "$USER" "$(realpath "$(command -v sonde)")" "$@"'
    result = run_lab("--kernel", newest, "sh", "-c", script, "sh", *words,
                     env={"GREETING": "a=b c", "PATH": "/usr/bin"})
    assert result.stdout == "".join(f"[{word}]" for word in ["a=b c", "root", SONDE, *words])
    assert re.fullmatch(
        rf"sonde: Linux {newest}\.\S+ under (KVM|emulation), ext4 at /mnt/d \([\d.]+ s\)\n",
        result.stderr)
