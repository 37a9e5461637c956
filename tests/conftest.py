"""Fixtures: `guest` and `lab` run a test on each kernel, and `host` runs it here."""

import os
import re
import subprocess

import pytest
from _pytest.runner import runtestprotocol

from harness import EMULATOR_FAULT, KERNELS, SERIES, SONDE, Guest, Shell

ATTEMPTS = 3


def pytest_addoption(parser):
    parser.addoption("--kernel", action="append", metavar="SERIES",
                     help="test in guests of this series only; may be repeated")


def try_series(series):
    """Fetches a kernel. If apt does not offer it, returns the series that it does."""
    if (KERNELS / series).exists():
        return None
    attempt = subprocess.run(
        [SONDE, "lab", "--kernel", series, "--fs", "none", "--", "true"],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=1800)
    if attempt.returncode == 0:
        return None
    refusal = re.search(r"apt offers no \S+ kernel here; it has: ([\d., ]+)\. .*\n\Z",
                        attempt.stderr)
    if not refusal:
        pytest.exit(f"cannot boot Linux {series}:\n{attempt.stderr}", returncode=1)
    return refusal[1].split(", ")


def choose_series():
    """Those of SERIES that the distribution has, or else the oldest that it does."""
    refusals = {series: try_series(series) for series in SERIES}
    chosen = [series for series in SERIES if not refusals[series]]
    if not chosen:
        chosen = refusals[SERIES[0]][:1]
        try_series(*chosen)
    return chosen


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.series = config.workerinput["series"]
    else:
        config.series = config.option.kernel or (SERIES if config.option.help else choose_series())


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["series"] = node.config.series


def pytest_terminal_summary(terminalreporter, config):
    missing = [series for series in SERIES if series not in config.series]
    note = f" (not tested: {', '.join(missing)})" if missing else ""
    terminalreporter.write_line(f"Guest kernels: {', '.join(config.series)}{note}")


def pytest_generate_tests(metafunc):
    if "series" in metafunc.fixturenames:
        metafunc.parametrize("series", metafunc.config.series, indirect=True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("tracing the host's kernel needs root")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    """Runs a test again, from its start, if QEMU crashed under it, and for no other cause."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for _ in range(ATTEMPTS):
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        if not any(report.failed and hit_emulator_fault(report) for report in reports):
            break
        item.warn(pytest.PytestWarning("QEMU crashed during this test"))
        item._initrequest()
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def hit_emulator_fault(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    return crash is not None and re.search(EMULATOR_FAULT, crash.message)


@pytest.fixture(scope="session")
def series(request):
    """The guest kernel's series, such as "6.12"."""
    return request.param


@pytest.fixture(scope="session")
def newest(pytestconfig):
    """One series, for a test that does not depend on the kernel."""
    return pytestconfig.series[-1]


@pytest.fixture(scope="session")
def shared_guests(pytestconfig):
    guests = {series: Guest(series) for series in pytestconfig.series}
    yield guests
    for booted in guests.values():
        booted.stop()


@pytest.fixture(scope="session")
def guest(shared_guests, series):
    """The guest that all tests of a kernel share. Use remake() for a known, empty /mnt/d."""
    return shared_guests[series]


@pytest.fixture(scope="module")
def lab(series):
    """lab("--device", "scsi") is a guest with those options, kept until another is asked for."""
    guests = {}

    def boot(*options):
        for other in guests.keys() - {options}:
            guests[other].stop()
        return guests.setdefault(options, Guest(series, *options))

    yield boot
    for booted in guests.values():
        booted.stop()


@pytest.fixture(scope="session")
def host():
    """Runs commands on this machine as `guest` does in a guest."""
    shell = Shell()
    yield shell
    shell.stop()
