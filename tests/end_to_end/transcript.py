"""Shell sessions written out with their output, as the manual's examples and transcripts/ are.

A command starts with "$ " and goes on while a quote is open or a line ends with a backslash. Its
stdout and stderr follow, then "[N]" unless its status is 0. "…" stands for any text within a line,
and alone on a line for any lines. Blank lines around a command's output do not count.
"""

import difflib
import re
import shlex
from typing import NamedTuple

from harness import ROOT

SEPARATOR = "\x1e"


class Transcript(NamedTuple):
    name: str
    text: str


def is_complete(command):
    try:
        shlex.split(command)
    except ValueError:
        return False
    return True


def split_steps(text):
    steps = []
    for line in text.splitlines():
        if steps and not is_complete(steps[-1][0]):
            steps[-1][0] += "\n" + line
        elif line.startswith("$ "):
            steps.append([line[2:], ""])
        else:
            steps[-1][1] += line + "\n"
    return steps


def fill_gaps(expected, actual):
    """`actual` if it fits the gaps of `expected`; else `expected`, for the report to show."""
    pattern = re.escape(expected + "\n")
    pattern = re.sub(r"(?m)^…\\\n", lambda _: r"(?:.*\n)*?", pattern).replace("…", ".*")
    return actual if re.fullmatch(pattern, actual + "\n") else expected


def replay(shell, transcript):
    """Runs the commands in one shell, in an empty directory, and requires their output."""
    steps = split_steps(transcript.text)
    script = 'cd "$(mktemp -d)"; export TZ=UTC; exec 2>&1\n' + "".join(
        f'{command}\nprintf "[$?]{SEPARATOR}"\n' for command, _ in steps)
    *outputs, rest = shell.output(script).split(SEPARATOR)
    assert (len(outputs), rest) == (len(steps), "")
    actual = expected = ""
    for (command, wanted), output in zip(steps, outputs):
        output = re.sub(r"\n*(\[\d+\])\Z", r"\n\1", output).removesuffix("[0]").strip("\n")
        actual += f"$ {command}\n{output}\n"
        expected += f"$ {command}\n" + fill_gaps(wanted.strip("\n"), output) + "\n"
    assert actual == expected, "".join(difflib.unified_diff(
        expected.splitlines(True), actual.splitlines(True), "expected", "actual"))


def read_cases():
    """In transcripts/*.txt, each case follows a line of "# " and what it shows."""
    return [Transcript(f"{path.stem}: {title}", text)
            for path in sorted((ROOT / "tests/end_to_end/transcripts").glob("*.txt"))
            for title, text in re.findall(r"(?ms)^# ([^\n]*)\n(.*?)(?=^# |\Z)", path.read_text())]


def read_examples(page):
    """The blocks of a page that are marked as `console`."""
    text = (ROOT / page).read_text()
    return [Transcript(f"{page}:{len(text[:block.start(1)].splitlines())}", block[1])
            for block in re.finditer(r"(?ms)^```console\n(.*?)^```$", text)]
