"""Runs shell commands in long-lived `sonde lab` guests, and on the host."""

import functools
import os
import select
import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SONDE_BUILD", ROOT / "build")).resolve()
SONDE = str(BUILD / "sonde")
PROGRAMS = BUILD / "tests" / "programs"
# Every directory on PATH costs a guest a look at the host, so the user's own is left out.
ENVIRONMENT = {
    **os.environ,
    "PATH": f"{BUILD}:{PROGRAMS}:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "LC_ALL": "C",
}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
KERNELS = CACHE / "sonde" / "kernels"
SERIES = ("6.1", "6.12")
# Beyond a command's own timeout: enough to boot, and for a busy machine.
SLACK_SECONDS = 60
# How `sonde lab` reports a fault in the emulator itself.
EMULATOR_FAULT = "QEMU crashed"


class Result(NamedTuple):
    """Bytes that are not UTF-8 appear as surrogates; os.fsencode gives them back."""

    status: int
    stdout: str
    stderr: str


class Died(Exception):
    """The shell's machine went away or stopped answering; the message has its last words."""


class Shell:
    """Runs bash commands through test-server, which is started when needed."""

    def __init__(self, *launcher):
        self.launcher = launcher
        self.process = None

    def run(self, command, stdin=b"", timeout=60):
        """Runs a string, or a list of words, in the repository's root.

        What it leaves in the background is killed when it ends. A timeout fails the test.
        """
        __tracebackhide__ = True
        if not isinstance(command, str):
            command = shlex.join(map(str, command))
        try:
            result = self._exchange(os.fsencode(command), os.fsencode(stdin), timeout)
        except BaseException:
            self.stop()
            raise
        if result.status < 0:
            pytest.fail(f"timed out after {timeout} s: {command}\n{result.stdout}{result.stderr}")
        return result

    def output(self, command, **arguments):
        """The output of a command that must succeed."""
        __tracebackhide__ = True
        result = self.run(command, **arguments)
        if result.status != 0:
            pytest.fail(f"status {result.status}: {command}\n{result.stdout}{result.stderr}")
        return result.stdout

    def stop(self):
        if self.process:
            with self.process, self.log:
                self.process.kill()
            self.process = None

    def _start(self):
        self.log = tempfile.TemporaryFile()
        self.process = subprocess.Popen(
            [*self.launcher, PROGRAMS / "test-server"], cwd=ROOT, env=ENVIRONMENT, bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log)
        os.set_blocking(self.process.stdin.fileno(), False)

    def _exchange(self, command, stdin, timeout):
        if not self.process:
            self._start()
        self.deadline = time.monotonic() + timeout + SLACK_SECONDS
        self.received = bytearray()
        self._send(b"%d %d %d\n" % (timeout * 1000, len(command), len(stdin)) + command + stdin)
        while b"\n" not in self.received:
            self._receive()
        start = self.received.index(b"\n") + 1
        status, output_size, errors_size = map(int, self.received[:start].split())
        while len(self.received) < start + output_size + errors_size:
            self._receive()
        body = bytes(self.received[start:])
        return Result(status, os.fsdecode(body[:output_size]), os.fsdecode(body[output_size:]))

    def _wait(self, readers, writers):
        if not any(select.select(readers, writers, [], max(0, self.deadline - time.monotonic()))):
            raise self._died("no answer")

    def _send(self, request):
        rest = memoryview(request)
        while rest:
            self._wait([], [self.process.stdin])
            try:
                rest = rest[self.process.stdin.write(rest) or 0:]
            except BrokenPipeError:
                raise self._died("ended") from None

    def _receive(self):
        self._wait([self.process.stdout], [])
        chunk = self.process.stdout.read(1 << 20)
        if not chunk:
            raise self._died("ended")
        self.received += chunk

    def _died(self, how):
        self.log.seek(0)
        return Died(f"{how}: {shlex.join(self.launcher)}\n{os.fsdecode(self.log.read())}")


class Guest(Shell):
    """A lab guest. One that has died boots again for the next command."""

    def __init__(self, series, *options):
        super().__init__(SONDE, "lab", "--kernel", series, *options, "--")
        self.series = series
        self.options = options

    def remake(self, filesystem="ext4", mount_options=""):
        """Gives /mnt/d a new, empty filesystem."""
        extra = ["--mount-options", mount_options] if mount_options else []
        self.output(["sonde", "lab", "--remake", "--fs", filesystem, *extra])

    @functools.cached_property
    def device(self):
        """The disk's name under /dev and /sys/block, such as "vda"."""
        return self.output('printf %s "${SONDE_LAB_DEVICE#/dev/}"')
