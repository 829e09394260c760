"""Makes a broken output or a missing folder one clear error, whichever front end runs."""

import errno
import io
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from vivace.core.errors import SurroundingsError, VivaceError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Output(io.FileIO):
    """Standard output. Any failure is raised as a closed pipe, at which every front end stops."""

    failure: SurroundingsError | None = None  # set, unless the reader just had enough

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return _write(self.fileno(), data)
        except BrokenPipeError:
            raise
        except OSError as error:
            self.failure = SurroundingsError(error, "Cannot write to standard output")
            raise BrokenPipeError(errno.EPIPE, error.strerror) from error


class _ErrorOutput(io.FileIO):
    """Standard error. A warning that cannot be written must not cost the answer."""

    def write(self, data: "ReadableBuffer", /) -> int:
        with suppress(OSError):
            return _write(self.fileno(), data)
        return memoryview(data).nbytes


def open_streams() -> Output:
    """Replaces `sys.stdout` and `sys.stderr`, and returns what lies under the first."""
    for number, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            # Or the next file to be opened would take its number. Writing here still fails.
            os.dup2(os.open(os.devnull, os.O_RDONLY), number)
    output = Output(1, "w", closefd=False)
    encoding = sys.stdout.encoding if sys.stdout else "utf-8"
    is_unbuffered = getattr(sys.stdout, "write_through", False)  # by PYTHONUNBUFFERED
    sys.stdout = _as_text(output, encoding, by_line=output.isatty() or is_unbuffered)
    sys.stderr = _as_text(_ErrorOutput(2, "w", closefd=False), encoding, by_line=True)
    return output


def check() -> None:
    """Raises if no run could work here."""
    try:
        os.getcwd()
    except OSError:
        raise VivaceError("The working folder no longer exists. Change to one that does.") from None
    if os.path.expanduser("~") == "~":
        raise VivaceError("There is no home folder. Set HOME to one.")


def _write(descriptor: int, data: "ReadableBuffer") -> int:
    while True:
        try:
            return os.write(descriptor, data)
        except BlockingIOError:  # another program has made it non-blocking, as Node.js does
            import select

            select.select([], [descriptor], [])


def _as_text(raw: io.FileIO, encoding: str, *, by_line: bool) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, "replace", line_buffering=by_line)
