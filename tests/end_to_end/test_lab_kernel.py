"""Choosing, fetching and caching the guest's kernel, and choosing between KVM and emulation."""

import contextlib
import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ENVIRONMENT, KERNELS, SONDE
from lab_support import PATIENCE, marked_processes, run_lab, start_lab, wait_until, write_script

DRIVERS = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay", "virtio_blk", "ext4"]
NOBODY = 65534


@pytest.fixture(scope="module")
def cached(newest):
    """The directory of a kernel in the real cache, which is named after its release."""
    return (KERNELS / newest).resolve()


@pytest.fixture(scope="module")
def public():
    """A directory that any user can read, unlike tmp_path."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


def build_package(repository, name, source, files):
    """Packs files from under `source`, and returns the entry for the index."""
    tree = repository / name
    for file in files:
        (tree / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, tree / file.relative_to(source))
    control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: -\n"
    (tree / "DEBIAN").mkdir(mode=0o755)
    (tree / "DEBIAN/control").write_text(control)
    package = repository / f"{name}.deb"
    subprocess.run(["dpkg-deb", "-Znone", "--build", tree, package], check=True)
    digest = hashlib.sha256(package.read_bytes()).hexdigest()
    return f"{control}Filename: {package.name}\nSize: {package.stat().st_size}\nSHA256: {digest}\n"


def configure_apt(directory, repository, suite="./"):
    """Returns the environment in which apt has that repository alone."""
    (directory / "sources.list").write_text(f"deb [trusted=yes] copy:{repository} {suite}\n")
    (directory / "apt.conf").write_text(f"""
        Dir::Etc::SourceList "{directory}/sources.list"; Dir::Etc::SourceParts "/dev/null";
        Acquire::AllowInsecureRepositories "true"; APT::Get::AllowUnauthenticated "true";
        APT::Update::Post-Invoke {{ "touch {directory}/hook-ran; false"; }};""")
    return {"APT_CONFIG": directory / "apt.conf"}


@pytest.fixture(scope="module")
def apt(cached, public):
    """A local repository with a cut-down kernel, split in two packages as Ubuntu's are."""
    release = cached.name
    listing = subprocess.check_output(
        ["modprobe", "-C", "/dev/null", "-d", cached, "-S", release, "-Da", *DRIVERS],
        env=ENVIRONMENT, text=True)
    modules = {Path(line[len("insmod "):line.rindex(" ")]) for line in listing.splitlines()
               if line.startswith("insmod ")}
    modules.update(cached.glob(f"lib/modules/{release}/modules.[bo]*"))
    (public / "Packages").write_text("\n".join([
        build_package(public, f"linux-image-{release}", cached, cached.glob("boot/*")),
        build_package(public, f"linux-modules-{release}", cached, modules)]))
    return configure_apt(public, public)


def visible(cache):
    return sorted(set(os.listdir(cache / "sonde/kernels")) - {".lock"})


def test_an_ordinary_user_fetches_once_however_many_runs_start(newest, cached, apt, public):
    home = public / "home with spaces"
    home.mkdir()
    shutil.copy(SONDE, public)
    user = {}
    if os.geteuid() == 0:
        os.chown(home, NOBODY, NOBODY)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    script = "touch /mnt/d/a /etc/b shared-$$-$0 && echo $(id -u) $(uname -r)"

    def start(name, environment):
        return start_lab("--kernel", newest, "--share", ".", "sh", "-c", script, name, cwd=home,
                         env={"HOME": home, "XDG_CACHE_HOME": "", **environment},
                         executable=public / "sonde", **user)

    with start("first", apt) as first, start("second", apt) as second:
        for lab in first, second:
            output, errors = lab.communicate(timeout=PATIENCE)
            assert output == f"0 {cached.name}\n", errors
    assert visible(home / ".cache") == [newest, cached.name]
    with start("offline", {"APT_CONFIG": "/etc/passwd"}) as later:
        output, errors = later.communicate(timeout=PATIENCE)
        assert output == f"0 {cached.name}\n" and "fetching" not in errors, errors
    assert [path.stat().st_uid for path in home.glob("shared-*")] == [home.stat().st_uid] * 3


@pytest.mark.parametrize("number, status", [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_fetch_leaves_nothing(newest, apt, tmp_path, number, status):
    write_script(tmp_path / "dpkg-deb", f"sleep 999 & touch {tmp_path}/unpacking; wait")
    slow = {**apt, "XDG_CACHE_HOME": tmp_path, "PATH": f"{tmp_path}:{ENVIRONMENT['PATH']}"}
    with start_lab("--kernel", newest, "true", env=slow) as lab:
        wait_until((tmp_path / "unpacking").exists)
        os.killpg(lab.pid, number)
        assert lab.wait(PATIENCE) == status
    wait_until(lambda: not marked_processes(tmp_path))
    assert visible(tmp_path) == []


def test_the_remains_of_a_fetch_do_not_spoil_the_next(newest, cached, apt, tmp_path):
    (tmp_path / "sonde/kernels/.fetching/root").mkdir(parents=True)
    (tmp_path / "sonde/kernels" / newest).symlink_to("deleted")
    result = run_lab("--kernel", newest, "uname", "-r", env={**apt, "XDG_CACHE_HOME": tmp_path})
    assert result.stdout == f"{cached.name}\n", result.stderr
    assert visible(tmp_path) == [newest, cached.name]


def test_a_series_that_is_not_offered(newest, apt, tmp_path):
    result = run_lab("--kernel", "6.99", "true", env={**apt, "XDG_CACHE_HOME": tmp_path})
    assert result.returncode == 125
    assert "apt offers no 6.99 kernel here; it has: " in result.stderr
    assert newest in result.stderr.splitlines()[-1]
    assert visible(tmp_path) == []


def test_a_series_is_sought_in_the_same_mirrors_backports(newest, cached, apt, public, tmp_path):
    kernels = (public / "Packages").read_bytes()
    others = kernels.replace(b"Package: linux-", b"Package: other-")
    for suite, packages in ("stable", others), ("stable-backports", kernels):
        index = public / "dists" / suite / "main/binary-amd64/Packages"
        index.parent.mkdir(parents=True)
        index.write_bytes(packages)
        (public / "dists" / suite / "Release").write_text(
            f"Label: Debian\nCodename: {suite}\nDate: Sat, 01 Jan 2000 00:00:00 UTC\nSHA256:\n"
            f" {hashlib.sha256(packages).hexdigest()} {len(packages)} main/binary-amd64/Packages\n")
    stable = configure_apt(tmp_path, public, "stable main")
    result = run_lab("--kernel", newest, "uname", "-r", env={**stable, "XDG_CACHE_HOME": tmp_path})
    assert result.stdout == f"{cached.name}\n", result.stderr


def test_a_source_that_cannot_be_reached_is_named(tmp_path):
    broken = configure_apt(tmp_path, tmp_path / "gone")
    result = run_lab("--kernel", "6.99", "true", env={**broken, "XDG_CACHE_HOME": tmp_path})
    assert result.returncode == 125
    assert "apt-get failed" in result.stderr and f"{tmp_path}/gone" in result.stderr
    assert not (tmp_path / "hook-ran").exists()


def test_a_compressed_image_by_path_finds_its_modules(cached):
    result = run_lab("--kernel", cached / f"boot/vmlinuz-{cached.name}", "--",
                     "sh", "-c", "modprobe loop && uname -r")
    assert result.stdout == f"{cached.name}\n", result.stderr


def test_an_image_without_its_modules_is_explained(cached, tmp_path):
    if Path("/lib/modules", cached.name).exists():
        pytest.skip("the host has this kernel's modules installed")
    shutil.copy(cached / "kernel", tmp_path)
    result = run_lab("--kernel", tmp_path / "kernel", "true")
    assert result.returncode == 125 and "no modules were found" in result.stderr, result.stderr


@contextlib.contextmanager
def guest_as_host(lab, cached):
    """A guest with KVM and its own kernel in /boot, so it can play a well-equipped host."""
    guest = lab("--accelerator", "emulation", "--cpus", "1")
    guest.output(f"modprobe kvm_amd && mount -t tmpfs none /boot && "
                 f"ln -s {cached}/kernel /boot/vmlinuz-{cached.name}")
    yield guest
    guest.output("umount /boot")


def test_the_hosts_own_kernel_runs_under_kvm_where_that_works(lab, series):
    cached = (KERNELS / series).resolve()
    with guest_as_host(lab, cached) as host:
        result = host.run("XDG_CACHE_HOME=/dev/null sonde lab --cpus 1 --memory 256M --fs none "
                          "dmesg", timeout=200)
    assert f"sonde: Linux {cached.name} under KVM" in result.stderr, result.stderr
    assert "Hypervisor detected: KVM" in result.stdout


def test_emulation_takes_over_where_kvm_fails(lab, series):
    with guest_as_host(lab, (KERNELS / series).resolve()) as host:
        host.output("cat > /mnt/d/qemu-system-x86_64; chmod +x /mnt/d/qemu*",
                    stdin='#!/bin/sh\necho "$*" | grep -o "accel [a-z]*" >> /mnt/d/tried; exit 1\n')
        result = host.run("PATH=/mnt/d:$PATH sonde lab --fs none true; cat /mnt/d/tried")
    assert result.stdout == "accel kvm\naccel tcg\n"
    assert "did not start under KVM; trying emulation" in result.stderr


def test_the_default_is_the_newest_offered_where_the_hosts_is_unusable(cached, apt, tmp_path):
    if os.access(f"/boot/vmlinuz-{os.uname().release}", os.R_OK):
        pytest.skip("the host's own kernel may be usable")
    result = run_lab("uname", "-r", env={**apt, "XDG_CACHE_HOME": tmp_path})
    assert result.stdout == f"{cached.name}\n", result.stderr
    assert visible(tmp_path) == [cached.name, "default"]
