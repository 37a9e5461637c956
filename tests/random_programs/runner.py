"""Runs programs with sonde, many to a script, and compares what they print."""

import difflib
import re
from typing import NamedTuple

from .programs import generate
from .settings import BATCH, setting_for
from .source import source

TIMEOUT_SECONDS = 300


class Fault(NamedTuple):
    kind: str  # the same for a program and for a smaller one with the same fault
    details: str


def find_fault(shell, setting, cases):
    """Runs (program, outcome) pairs as one script, and returns a Fault or None."""
    form = setting.form
    script = "".join([f"config = {{ max_map_keys = {setting.map_capacity} }}\n",
                      *(source(program, setting.live) for program, _ in cases),
                      "" if setting.live else "begin { exit(); }\n"])
    command = ["sonde", "-q", "-f", form.name, *["-c", "true"] * setting.live, "-"]
    result = shell.run(command, stdin=script, timeout=TIMEOUT_SECONDS)
    if result.status != 0:
        complaint = re.search(r"(?i)error: (.*)", result.stderr)
        words = re.sub(r"[$@]\w+|\d+|'.*'", "", complaint[1])[:40] if complaint else ""
        return Fault(f"status {result.status} {words}", result.stderr)
    maps = {name: items for _, outcome in cases for name, items in outcome.maps.items()}
    events = [item for _, outcome in cases for item in outcome.events]
    at_exit = [item for name in sorted(maps) for item in maps[name]]
    expected = form.lines(events + form.before_maps + at_exit)
    printed = form.parse(result.stdout)
    if printed == expected:
        return None
    difference = difflib.unified_diff(expected, printed, "expected", "printed", n=1, lineterm="")
    return Fault("wrong output", "\n".join(difference))


def failing(shell, setting, cases):
    """Yields (seeds, fault) for the smallest groups of {seed: case} that fail."""
    fault = find_fault(shell, setting, list(cases.values()))
    if not fault:
        return
    seeds, explained = list(cases), False
    if len(seeds) > 1:
        for half in (seeds[:len(seeds) // 2], seeds[len(seeds) // 2:]):
            for found in failing(shell, setting, {seed: cases[seed] for seed in half}):
                explained = True
                yield found
    if not explained:
        yield seeds, fault


def batches(first, count):
    starts = [first, *range((first // BATCH + 1) * BATCH, first + count, BATCH)]
    return map(range, starts, [*starts[1:], first + count])


def run_batch(shell, seeds):
    setting = setting_for(seeds[0])
    for start in range(0, len(seeds), setting.programs_per_script):
        group = seeds[start:start + setting.programs_per_script]
        yield from failing(shell, setting, {seed: generate(seed) for seed in group})
