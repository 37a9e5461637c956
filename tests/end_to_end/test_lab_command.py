"""A command's streams, status and terminal, as they come through `sonde lab`."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import termios

import pytest

from lab_support import PATIENCE, run_lab, start_lab


@pytest.fixture
def quick(newest):
    return ["-q", "--kernel", newest, "--fs", "none"]


def test_streams_are_exact_and_apart(series):
    data = bytes(range(256)) + os.urandom(8 << 20)
    result = run_lab("-q", "--kernel", series, "sh", "-c", "tee /dev/stderr; printf x; exit 42",
                     input=data, text=False)
    assert result.returncode == 42, result.stderr[-4000:]
    assert result.stdout == data + b"x" and result.stderr == data


def test_streams_that_share_a_file_keep_their_order(quick):
    script = "for i in $(seq 200); do echo out $i; echo error $i >&2; done"
    result = run_lab(*quick, "sh", "-c", script, stderr=subprocess.STDOUT)
    assert result.stdout == "".join(f"out {i}\nerror {i}\n" for i in range(1, 201))


@pytest.mark.parametrize("command, status, message", [
    (["sh", "-c", "kill -SEGV $$"], 128 + signal.SIGSEGV, ""),
    (["no-such-command"], 127, "sonde: cannot run no-such-command: No such file or directory\n"),
    (["/etc/passwd"], 126, "sonde: cannot run /etc/passwd: Permission denied\n")])
def test_statuses_are_a_shells(quick, command, status, message):
    result = run_lab(*quick, "--", *command)
    assert (result.returncode, result.stderr) == (status, message)


def test_ends_with_the_command_despite_endless_input_and_background_jobs(quick):
    with open("/dev/zero") as endless:
        result = run_lab(*quick, "sh", "-c", "yes >&2 & head -c 3 | wc -c", stdin=endless)
    assert (result.returncode, result.stdout) == (0, "3\n")


def test_a_closed_pipe_reaches_the_command(quick):
    with start_lab(*quick, "yes") as lab:
        assert lab.stdout.readline() == "y\n"
        lab.stdout.close()
        assert (lab.wait(PATIENCE), lab.stderr.read()) == (128 + signal.SIGPIPE, "")


def test_output_that_cannot_be_written_is_an_error(quick):
    with open("/dev/full", "w") as full:
        result = run_lab(*quick, "echo", "lost", stdout=full)
    assert result.returncode == 125
    assert "cannot write the command's output: No space left" in result.stderr


def test_closed_standard_input_is_empty(quick):
    assert run_lab(*quick, "wc", "-c", preexec_fn=lambda: os.close(0)).stdout == "0\n"


def test_without_a_terminal_the_shell_reads_its_input(quick):
    result = run_lab(*quick, input="echo $0; test -t 0 || exit 5\n", env={"SHELL": "/bin/dash"})
    assert (result.returncode, result.stdout) == (5, "/bin/dash\n")


class Terminal:
    def __init__(self):
        self.master, self.slave = os.openpty()
        self.settings = termios.tcgetattr(self.slave)
        self.seen = b""
        self.resize(30, 100)

    def start(self, *arguments, **options):
        streams = {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave, **options}
        return start_lab(*arguments, env={"SHELL": "/bin/sh", "PS1": "prompt> ", "ENV": ""},
                         preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0), **streams)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        while text.encode() not in self.seen:
            assert select.select([self.master], [], [], PATIENCE)[0], self.seen
            self.seen += os.read(self.master, 4096)
        self.seen = self.seen.partition(text.encode())[2]

    def is_restored(self):
        return termios.tcgetattr(self.slave) == self.settings


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    os.close(opened.master)
    os.close(opened.slave)


def test_the_shell_has_a_real_terminal(quick, terminal):
    with terminal.start(*quick) as lab:
        terminal.expect("prompt> ")
        assert not terminal.is_restored()
        terminal.type("tty; stty size\r")
        terminal.expect("/dev/pts/0\r\n30 100\r\n")
        terminal.resize(40, 120)
        terminal.type("stty size; sh -c 'echo $((6 * 7)); exec sleep 999'\r")
        terminal.expect("40 120\r\n42\r\n")
        terminal.type("\x03")
        terminal.expect("prompt> ")
        terminal.type("exit $?\r")
        assert lab.wait(PATIENCE) == 128 + signal.SIGINT
    assert terminal.is_restored()


def test_redirected_errors_stay_apart_and_the_escape_key_always_works(quick, terminal):
    script = "trap '' INT; echo error >&2; test -t 1 && echo ready; sleep 999"
    with terminal.start(*quick, "sh", "-c", script, stderr=subprocess.PIPE) as lab:
        terminal.expect("ready\r\n")
        assert lab.stderr.readline() == "error\n"
        terminal.type("\x1d\x1d\x1d")
        assert lab.wait(PATIENCE) == 128 + signal.SIGINT
    assert terminal.is_restored()


def test_a_background_job_leaves_the_terminal_alone(quick, terminal):
    script = 'set -m; "$@" & wait $!; echo "status $?"; read line; echo "shell read $line"'
    with terminal.start(*quick, "echo", "ran", wrapper=["bash", "-c", script, "bash"]):
        terminal.type("typed\r")
        terminal.expect("ran\r\n")
        terminal.expect("status 0\r\nshell read typed")
