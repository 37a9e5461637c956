"""Starts `sonde lab` as a user would, and watches what it leaves on the host."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

from harness import ENVIRONMENT, SONDE

PATIENCE = 120


def run_lab(*arguments, env=None, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.run([SONDE, "lab", *arguments], env={**ENVIRONMENT, **(env or {})},
                          timeout=PATIENCE, **options)


@contextlib.contextmanager
def start_lab(*arguments, env=None, wrapper=(), **options):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
               "text": True, "start_new_session": True, **options}
    with subprocess.Popen([*wrapper, SONDE, "lab", *arguments],
                          env={**ENVIRONMENT, **(env or {})}, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def marked_processes(mark):
    """The name of each live process, by PID, that has inherited `mark` in its environment."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.fsencode(mark) + b"\0" in (entry / "environ").read_bytes():
                found[int(entry.name)] = (entry / "comm").read_text().strip()
    return found


def find_qemu(mark):
    names = marked_processes(mark)
    return next((pid for pid, name in names.items() if name.startswith("qemu")), None)


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
