"""Runs random programs with sonde, and shrinks those that fail."""

import argparse
import contextlib
import sys

from harness import Guest, Shell

from .programs import generate
from .runner import batches, run_batch
from .settings import setting_for
from .shrink import shrink
from .source import source


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/random-programs", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first program (default: 0)")
    parser.add_argument("--count", type=int, default=1000, help="of programs (default: 1000)")
    parser.add_argument("--kernel", metavar="SERIES", help="run in a guest, not on this machine")
    parser.add_argument("--failures", type=int, default=5, help="stop after so many (default: 5)")
    parser.add_argument("--no-shrink", action="store_true", help="only name the seeds that fail")
    parser.add_argument("--show", action="store_true", help="print the programs and run nothing")
    return parser.parse_args()


def report(shell, seeds, fault, shrinking):
    setting = setting_for(seeds[0])
    print(f"--- seed {' '.join(map(str, seeds))} ({setting}): {fault.kind}", flush=True)
    if shrinking and len(seeds) == 1:
        program, fault = shrink(shell, setting, generate(seeds[0])[0], fault)
        print(source(program, setting.live), end="")
    print(fault.details[:1500].encode(errors="replace").decode(), flush=True)


def main():
    options = parse_arguments()
    if options.show:
        for seed in range(options.seed, options.seed + options.count):
            print(source(generate(seed)[0], setting_for(seed).live))
        return 0
    shell = Guest(options.kernel, "--fs", "none") if options.kernel else Shell()
    ran = failures = 0
    with contextlib.ExitStack() as stack:
        stack.callback(shell.stop)
        stack.callback(lambda: print(f"{ran} programs ran, {failures} failed"))
        for batch in batches(options.seed, options.count):
            for seeds, fault in run_batch(shell, batch):
                report(shell, seeds, fault, not options.no_shrink)
                failures += 1
                if failures == options.failures:
                    return 1
            ran += len(batch)
            if batch.stop % 1000 == 0:
                print(f"up to seed {batch.stop}", file=sys.stderr)
    return 1 if failures else 0


sys.exit(main())
