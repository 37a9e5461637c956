"""`sonde io` as a command: its streams, its exit status, signals, and bad input."""

import json

import pytest

from io_reports import PAGE, dd, in_shell, parse


def test_the_command_keeps_its_streams_and_status(guest):
    result = guest.run("sonde io -f json -- sh -c 'cat; ls /proc/$$/fd; exit 3'", stdin="text\n")
    assert (result.status, result.stdout) == (3, "text\n0\n1\n2\n")
    assert json.loads(result.stderr)["exit_status"] == 3


def test_the_text_is_one_screen_and_cannot_control_a_terminal(guest):
    guest.remake("ext4")
    rename = r"printf '\033[2Jevil' >/proc/$$/comm"
    work = in_shell(f"{rename}; echo x >/mnt/d/g; echo y >/mnt/d/g; {dd(extra='oflag=dsync')}")
    result = guest.run(f"sonde io --sync -o /tmp/report -- {work} && cat /tmp/report")
    assert (result.status, result.stderr) == (0, "")
    lines = result.stdout.splitlines()
    assert len(lines) <= 45 and max(map(len, lines)) <= 80
    assert "\033" not in result.stdout and r"by \x1b[2Jevil" in result.stdout
    assert "Whole device: vda" in lines


def test_a_signal_to_sonde_reaches_the_command(guest):
    result = guest.run("sonde io -f json -- sh -c 'kill -TERM $PPID; exec sleep 99'")
    assert result.status == json.loads(result.stderr)["exit_status"] == 128 + 15


def test_ctrl_c_reaches_the_command_once(guest):
    command = in_shell("trap 'echo caught' INT; echo >/tmp/go; "
                       "sleep 9; sleep 0.3; echo finished; exit 4")
    result = guest.run(f"""rm -f /tmp/go /tmp/keys; mkfifo /tmp/go /tmp/keys
        cat >/tmp/job <<'END'
exec sonde io -o /tmp/report -- {command}
END
        (read -r </tmp/go; sleep 0.3; printf '\\003'; sleep 99) >/tmp/keys &
        script -qec 'exec sh /tmp/job' /dev/null </tmp/keys; status=$?
        cat /tmp/report; exit $status""")
    assert result.status == 4
    assert result.stdout.count("caught\r\n") == 1 and "exited with 4" in result.stdout


def test_failures_around_the_command_are_named(guest):
    assert guest.run("sonde io -- no-such-program") == (
        127, "", "sonde: cannot run no-such-program: No such file or directory\n")
    assert guest.run("sonde io -o /no/such/file -- echo ran") == (
        125, "", "sonde: cannot write to /no/such/file: No such file or directory\n")
    assert guest.run("sonde io -o /dev/full -- true") == (
        125, "", "sonde: cannot write the report to /dev/full: No space left on device\n")


def test_a_missing_privilege_is_named(guest):
    result = guest.run("setpriv --bounding-set=-all --inh-caps=-all sonde io -- echo ran")
    assert (result.status, result.stdout) == (125, "")
    assert "CAP_BPF" in result.stderr and "sonde lab" in result.stderr


def test_without_cap_sys_admin_only_the_modules_are_missing(guest):
    guest.remake("xfs")
    report = parse(guest.output("setpriv --bounding-set=-all,+bpf,+perfmon --inh-caps=-all "
                                f"sonde io -f json -o - --sync -- {dd()}"))
    assert report["journal"]["commits"] is None
    assert report["writeback"]["bytes"] == report["syscalls"]["write"]["bytes"] == 100 * PAGE


@pytest.mark.parametrize("arguments, complaint", [
    ("", "give a command, -p PID, or --duration"),
    ("--sink -- true", "unknown option '--sink'"),
    ("--sync --wait -- true", "either --sync or --wait"),
    ("-f xml -- true", "-f takes text or json, not 'xml'"),
    ("--duration soon", "not 'soon'"),
    ("--duration 0", "not '0'"),
    ("--duration 1 -- true", "timeout(1)"),
    ("-p 1 -- true", "either a command or -p"),
    ("-p 12x", "not '12x'"),
    ("-p 4194304", "there is no process 4194304"),
    ("--device nothing9 -- true", "no block device named 'nothing9'"),
    ("--device /dev/null -- true", "/dev/null is not a block device"),
    ("--device", "--device needs a value"),
])
def test_bad_arguments_are_refused(host, arguments, complaint):
    result = host.run(f"sonde io {arguments}")
    assert result.status == 125 and complaint in result.stderr
