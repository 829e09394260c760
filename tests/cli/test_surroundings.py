import os
import socket
import subprocess
import sys

import pytest

from support.server import call, say, shell
from support.talk import VIVACE

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and /dev/full")


@pytest.fixture
def bash(server, project):
    """Runs a line in which "$@" is the command."""

    def run(line, stdin=subprocess.DEVNULL):
        return subprocess.run(
            ["bash", "-c", line, "bash", *VIVACE],
            cwd=project,
            env=os.environ | server.env,
            stdin=stdin,
            capture_output=True,
            text=True,
            timeout=60,
        )

    return run


@pytest.mark.parametrize("words", ["hi", "stats", "doctor", "mcp list", "--acp"])
def test_a_deleted_folder_is_one_line(bash, words):
    done = bash(f'rmdir "$PWD"; "$@" {words}')
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "working folder no longer exists" in done.stderr


def test_a_folder_that_is_deleted_in_a_turn_ends_it(bash, server):
    server.play(shell('rmdir "$PWD"'), say("Fine"))
    done = bash('"$@" -y Go')
    assert (done.returncode, done.stderr.count("\n"), len(server.requests)) == (1, 1, 1)
    assert "no longer exists" in done.stderr


@needs_linux
@pytest.mark.parametrize(
    "rest", ["hi >&-", "hi >/dev/full", "hi -o stream-json >/dev/full", "--help >/dev/full"]
)
def test_output_that_cannot_be_written_is_a_failure(bash, server, rest):
    server.play(say("ok"))
    done = bash(f'"$@" {rest}')
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "Cannot write to standard output" in done.stderr


@needs_linux
@pytest.mark.parametrize(
    "line",
    [
        'HOME=/dev/null "$@" hi 2>/dev/full',
        '"$@" hi <&- 2>&-',
        '"$@" hi 0>/dev/null',
        'ulimit -f 0; "$@" hi',
        "mkdir $'a\\377'; cd a*; echo x >f; \"$@\" hi",
        'mkdir é; cd é; echo x >f; LC_ALL=C PYTHONUTF8=0 "$@" hi',
    ],
)
def test_what_the_answer_does_not_need_may_be_broken(bash, server, line):
    server.play(call("read_file", file_path="f"), call("read_file", file_path="none"), say("ok"))
    done = bash(line)
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr


@needs_linux
def test_a_slow_command_is_waited_for(bash, server):
    server.play(say("ok"))
    done = bash('(until [ -s ../err ]; do sleep 0.1; done; echo late) | "$@" -p Why 2>../err')
    assert done.returncode == 0 and server.text().endswith("late\n\nWhy")


@needs_linux
def test_a_command_that_stays_silent_fails_the_run(bash, server):
    wait = "until [ -s ../err ]; do sleep 0.1; done"
    done = bash(f'({wait}) | VIVACE_STDIN_WAIT=1 "$@" -p Why 2>../err')
    assert (done.returncode, server.requests) == (42, [])


@pytest.mark.parametrize("pair", [os.pipe, lambda: [end.detach() for end in socket.socketpair()]])
def test_an_input_that_was_only_left_open_is_passed_over(bash, server, pair):
    server.play(say("ok"))
    ends = pair()
    done = bash('VIVACE_STDIN_WAIT=1 "$@" -p Why', stdin=ends[0])
    for end in ends:
        os.close(end)
    assert (done.stdout, "going on without it" in done.stderr) == ("ok\n", True)
