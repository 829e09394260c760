"""Reads what is piped into the command, without hanging on an input that was only inherited."""

import os
import re
import select
import stat
import sys
from contextlib import suppress

from vivace.core.errors import InputError

MAX_BYTES = 8 << 20
# With a prompt given, how long to wait for the first byte.
FIRST_WAIT_S = 3  # a socket that is silent this long was inherited, as Node.js leaves one open
PIPE_WAIT_S = 10  # the same, for a pipe that no command is seen to write to
PIPELINE_WAIT_S = 600  # then the run fails
GLANCE_S = 0.2  # for a word that is a command unless input comes with it
WAIT_VARIABLE = "VIVACE_STDIN_WAIT"
ANSWERS = rb"(?i)(?:(?:y|yes|n|no)\r?(?:\n|$))+"
ANSWER_BYTES = 48  # a whole number of the lines that `yes` writes, whichever the answer
_read_ahead = bytearray()


def read_piped(*, has_prompt: bool) -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    data = bytearray(_read_ahead)
    try:
        if has_prompt and not data and not _wait_for_input():
            return ""
        # The wait comes first, since another program may have made the input non-blocking.
        while _is_ready(None) and (piece := os.read(0, 1 << 20)):
            data += piece
            if len(data) > MAX_BYTES:
                raise InputError(f"The piped input is over the limit of {MAX_BYTES >> 20} MiB.")
    except OSError as error:
        if has_prompt and not data:  # `nohup` leaves an input that cannot be read
            return ""
        raise InputError(f"Standard input cannot be read: {error.strerror}.") from None
    return data.decode("utf-8-sig", "replace")


def has_piped_input() -> bool:
    """Whether there is input to read, or a command that will write some. It reads none."""
    import fcntl
    import termios

    with suppress(OSError):
        if os.isatty(0):
            return False
        if _is_ready(GLANCE_S):
            return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
        return stat.S_ISFIFO(os.fstat(0).st_mode) and _has_writing_command()
    return False


def is_only_answers() -> bool:
    """Whether the input is a yes or no, as from `echo y`. What it reads, `read_piped` returns."""
    with suppress(OSError):
        if _is_ready(0):
            _read_ahead.extend(os.read(0, ANSWER_BYTES))
    return bool(re.fullmatch(ANSWERS, _read_ahead))


def _wait_for_input() -> bool:
    """Returns False if the run should go on without it."""
    chosen_s = _chosen_wait_s()
    first_s = FIRST_WAIT_S if chosen_s is None else min(chosen_s, FIRST_WAIT_S)
    if _is_ready(first_s):
        return True
    is_pipe = stat.S_ISFIFO(os.fstat(0).st_mode)
    is_pipeline = is_pipe and _has_writing_command()
    usual_s = PIPELINE_WAIT_S if is_pipeline else PIPE_WAIT_S if is_pipe else FIRST_WAIT_S
    wait_s = usual_s if chosen_s is None else chosen_s
    if is_pipeline and wait_s > first_s:
        print("vivace: waiting for the piped input.", file=sys.stderr)
    if _is_ready(wait_s - first_s):
        return True
    silence = f"no input came in {wait_s:g} s"
    advice = f"{WAIT_VARIABLE} sets the seconds to wait, and </dev/null means no input."
    if is_pipeline:
        raise InputError(f"A command is piped in, but {silence}. {advice}")
    print(f"vivace: {silence}; going on without it. {advice}", file=sys.stderr)
    return False


def _chosen_wait_s() -> int | None:
    if not (text := os.environ.get(WAIT_VARIABLE, "").strip()):
        return None
    if not (text.isdecimal() and len(text) <= 6):
        raise InputError(f"{WAIT_VARIABLE} must be a whole number of seconds, under a million.")
    return int(text)


def _is_ready(wait_s: float | None) -> bool:
    return bool(select.select([0], [], [], wait_s)[0])


def _has_writing_command() -> bool:
    """Whether the pipe is a command's output, as in `tests | vivace`, and not just left open."""
    from glob import iglob

    # An interactive shell puts a pipeline into the process group of its first command.
    with suppress(OSError):
        parent = os.getppid()
        if os.getsid(parent) == os.getsid(0) and os.getpgrp() not in (
            os.getpid(),
            os.getpgid(parent),
        ):
            return True
    pipe = os.fstat(0)
    for output in (f"{process}/fd/{n}" for process in iglob("/proc/[0-9]*") for n in (1, 2)):
        with suppress(OSError):
            if os.readlink(output) == f"pipe:[{pipe.st_ino}]":
                return True
    return False
