"""A tiny process that ends Vivace's commands and servers once Vivace has gone, even by kill -9."""

import asyncio
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

# Each line is the list of live sessions. The pipe closes however Vivace ends.
SCRIPT = r"""
trap '' HUP INT TERM
while read -r line; do sessions=$line; done
[ -n "$sessions" ] || exit 0
end() {
    signal=$1
    for session in $sessions; do kill -s "$signal" -- "-$session"; done
    for file in /proc/[0-9]*/stat; do
        read -r stat <"$file" || continue
        set -- ${stat##*) }
        case " $sessions " in *" $4 "*) kill -s "$signal" -- "-$3" ;; esac
    done
}
end TERM
sleep 0.2
end KILL
"""

QUICK_SECONDS = 0.1

_sessions: set[int] = set()


@cache
def start_watcher() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        ["/bin/sh", "-c", SCRIPT, "vivace-watcher"],
        bufsize=0,
        cwd="/",
        env={"PATH": os.defpath},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def guard(session: int) -> None:
    """Has the watcher end this session when Vivace exits. Its id is its leader's process id."""
    _sessions.add(session)
    _send_sessions()


def release(session: int) -> None:
    """Stops watching a session. Call it once the session is empty, since ids are reused."""
    if session in _sessions:
        _sessions.remove(session)
        _send_sessions()


@contextmanager
def guarding(session: int) -> Iterator[None]:
    """Guards a helper program while it runs.

    Most are done in a moment, and the watcher is not started for those.
    """
    is_started = start_watcher.cache_info().currsize
    timer = asyncio.get_running_loop().call_later(
        0 if is_started else QUICK_SECONDS, guard, session
    )
    try:
        yield
    finally:
        timer.cancel()
        release(session)


def _send_sessions() -> None:
    line = f"{' '.join(map(str, _sessions))}\n".encode()
    for _ in range(2):  # a command may have killed the watcher
        pipe = start_watcher().stdin
        assert pipe
        with suppress(BrokenPipeError):
            pipe.write(line)
            return
        start_watcher.cache_clear()
