"""Runs `sonde io`, and compares its reports with the kernel's own statistics."""

import json
import shlex

KIB = 1024
MIB = 1024 * KIB
PAGE = 4096
STAT_FIELDS = (
    "reads read_merges sectors_read read_ms writes write_merges sectors_written write_ms "
    "in_flight busy_ms queue_ms discards discard_merges sectors_discarded discard_ms "
    "flushes flush_ms").split()


def dd(target="/mnt/d/f", size="4k", count=100, extra=""):
    return f"dd if=/dev/zero of={target} bs={size} count={count} status=none {extra}"


def in_shell(script):
    return f"sh -c {shlex.quote(script)}"


def parse(text):
    report = json.loads(text)
    assert report["lost_events"] == 0, report["lost"]
    return report


def profile(shell, command, options="", timeout=60):
    return parse(shell.output(f"sonde io -f json -o - {options} -- {command}", timeout=timeout))


def profile_between(shell, probe, command, options="", setup=":", launcher=""):
    """The report, with the line that `probe` printed before it and the one it printed after."""
    script = f"set -e; {setup}; {probe}; sonde io -f json -o - {options} -- {command}; {probe}"
    if launcher:
        script = f"{launcher} bash -c {shlex.quote(script)}"
    before, report, after = shell.output(script).splitlines()
    return before, parse(report), after


def stat_probe(name):
    """A shell's own commands, since starting a program takes an emulated guest a while."""
    return f"read -r line </sys/block/{name}/stat; echo $line"


def stat_change(before, after):
    pairs = zip(before.split(), after.split())
    return dict(zip(STAT_FIELDS, (int(new) - int(old) for old, new in pairs)))


def device_of(report, name):
    [device] = [device for device in report["devices"] if device["name"] == name]
    return device


def calls(report, family):
    return report["syscalls"][family]["calls"], report["syscalls"][family]["bytes"]


def assert_agrees(device, stat):
    """Every identity that ties a device's figures to /sys/block/DEV/stat, or to each other."""
    requests = {kind: figures["count"] for kind, figures in device["request_kinds"].items()}
    empty_flushes = device["bio_kinds"]["flush"]["count"]
    assert {
        "reads": requests["read"],
        "writes": requests["write"] + requests["zero"] + empty_flushes,
        "discards": requests["discard"],
        "flushes": device["flushes"],
        "sectors_read": device["sectors_read"],
        "sectors_written": device["sectors_written"],
        "merges": device["merges"],
    } == {
        **{key: stat[key] for key in
           ("reads", "writes", "discards", "flushes", "sectors_read", "sectors_written")},
        "merges": stat["read_merges"] + stat["write_merges"] + stat["discard_merges"],
    }
    assert device["requests"] == sum(requests.values())
    assert (device["bios"] + device["splits"] - device["merges"]
            == stat["reads"] + stat["writes"] + stat["discards"])
    assert sum(submitter["bios"] for submitter in device["submitters"]) == device["bios"]
    assert device["in_flight"] == device["errors"] == 0
    for kind in ("read", "write", "flush"):
        for measure in {"size", "queue_ns", "device_ns"} & device["request_kinds"][kind].keys():
            histogram = device["request_kinds"][kind][measure]["histogram"]
            assert sum(bucket["count"] for bucket in histogram) == requests[kind]


def profile_against_stat(guest, command, options="--sync"):
    before, report, after = profile_between(guest, stat_probe(guest.device), command, options)
    device, stat = device_of(report, guest.device), stat_change(before, after)
    assert_agrees(device, stat)
    return report, device, stat
