"""The harness itself, since every other test trusts it."""

import os

import pytest

from harness import Died


def test_streams_and_status_are_kept_apart(guest):
    assert guest.run("cat; echo two >&2; exit 7", stdin="one") == (7, "one", "two\n")


def test_large_binary_input_comes_back(guest):
    data = os.urandom(1 << 20)
    assert os.fsencode(guest.output("cat", stdin=data)) == data


def test_a_timeout_fails_the_test_and_kills_what_was_started(guest):
    with pytest.raises(pytest.fail.Exception, match="(?s)timed out.*got here"):
        guest.run("setsid sleep 4242 & echo got' 'here; wait", timeout=2)
    assert guest.run("pgrep -x sleep").status == 1


def test_a_guest_that_died_boots_again(lab):
    guest = lab("--fs", "none")
    with pytest.raises(Died, match="Kernel panic"):
        guest.run("echo c > /proc/sysrq-trigger")
    assert guest.output("uname -r").startswith(guest.series + ".")


def test_the_host_has_the_built_programs_on_its_path(host):
    assert "Usage: sonde lab" in host.output(["sonde", "lab", "--help"])
