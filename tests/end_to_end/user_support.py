"""What the tests of user probes and user symbols share: programs to probe, and ways to run them."""

import functools
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from harness import PROGRAMS, ROOT

PROBED = PROGRAMS / "probed"
SOURCE = ROOT / "tests" / "programs" / "probed.c"
CALLS = 10
THREADS = 4


@functools.cache
def workshop():
    return tempfile.TemporaryDirectory(prefix="sonde-probed-")


@functools.cache
def build(flags="gcc -O2", source=None, then=":"):
    """Compiles probed.c, or other source text, into a new directory, and runs `then` there."""
    directory = Path(tempfile.mkdtemp(dir=workshop().name))
    compiler, _, rest = flags.partition(" ")
    subprocess.run(
        f"{compiler} -g -fno-omit-frame-pointer -o probed {rest} {'-' if source else SOURCE} "
        f"&& {then}", shell=True, check=True, cwd=directory, input=source or "", text=True)
    return directory / "probed"


def line_of(marker):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if marker in line)


def lines(text):
    return [line.strip() for line in text.splitlines() if line.strip()]


def catch_up(guest):
    """A guest's clock may lag by a second, so that a new program seems changed after it has run."""
    now = time.time_ns() // 1000
    guest.output(f"(( ${{EPOCHREALTIME/./}} > {now} )) || date -s @{now / 1e6}")


def trace(guest, script, command, *options):
    """The lines that a script prints over the life of a command, which must succeed."""
    catch_up(guest)
    result = guest.run(["sonde", "-q", *options, "-e", script, "-c", command])
    assert (result.status, result.stderr) == (0, ""), result
    return lines(result.stdout)


def trace_waiting(guest, script, start, *, options="-p $pid", before=":", finish=":"):
    """The same for a program that is already in its "wait" step when the script starts.

    `start` runs in the background, and $pid is the program. `before` runs before the script starts,
    and `finish` once the program has ended.
    """
    catch_up(guest)
    return lines(guest.output(f"""
        set -e
        exec 3< <({start})
        read -u 3 ready
        pid=$(pgrep -nx probed)
        {before}
        exec 4< <(exec sonde {options} -e {shlex.quote(script)} 2>&1)
        tracer=$!
        read -u 4 first
        [[ $first = Attached* ]] || {{ echo "$first"; cat <&4; exit 1; }}
        kill -USR1 $pid
        cat <&3
        {finish}
        kill -INT $tracer 2>/dev/null || true
        cat <&4"""))


def refusal(guest, script, *options):
    result = guest.run(["sonde", *options, "-e", script + " begin { exit(); }"])
    assert result.status == 1, result
    return result.stderr


def functions(frames):
    """The names in a stack's lines, without their offsets."""
    return [re.sub(r"\+\d+$", "", frame) for frame in frames]
