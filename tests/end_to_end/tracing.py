"""Runs a script around a workload, and reads the maps that it prints."""

import re
import shlex


def during(shell, program, workload, options="", signal="INT", timeout=120):
    """Starts the script, runs the workload once it is live, then stops it with the signal.

    The workload's own output comes first in stdout. $tracer is sonde's PID.
    """
    return shell.run(f"""
        output=$(mktemp)
        exec 4< <(sonde {options} -e {shlex.quote(program)} 2>&1 >$output & echo $!; wait $!;
                  echo $? >$output.status)
        read -u 4 tracer
        read -u 4 first
        [[ $first = Attached* ]] || {{ echo "$first"; cat <&4; exit 99; }} >&2
        {workload}
        kill -{signal} $tracer 2>/dev/null
        cat <&4 >&2
        cat $output
        read status <$output.status
        rm $output $output.status
        exit $status""", timeout=timeout)


def numbers(output):
    """The lines such as "@name[key]: 12", by all that comes before the colon."""
    return {name: int(number) for name, number in re.findall(r"^(@.*): (-?\d+)$", output, re.M)}


def histograms(output):
    """Each histogram's buckets that are not empty, by their labels."""
    return {
        name: {label: int(count)
               for label, count in re.findall(r"^(.*?[\])]) +(\d+) \|", rows, re.M) if count != "0"}
        for name, rows in re.findall(r"^(@.*):\n((?:[\[(].*\|\n)*)", output, re.M)}


def stacks(output):
    """Each stack's functions, innermost first, with its count."""
    return [(tuple(re.findall(r"^\s+([^+\s]+)", frames, re.M)), int(count))
            for frames, count in re.findall(r"^@\[\n(.*?)\]: (\d+)$", output, re.M | re.S)]
