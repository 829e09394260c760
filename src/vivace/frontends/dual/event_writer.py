"""Writes to a file, a FIFO or a descriptor in a thread, so that a slow reader blocks nothing."""

import asyncio
import os
import re
import select
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

MAX_WAITING_BYTES = 16 << 20
LAST_WAIT_S = 0.5


class EventWriter:
    """Writes lines in order. A reader too far behind is cut off, as a gap would mislead it."""

    def __init__(self, path: str, warn: Callable[[str], None]) -> None:
        self._path, self._warn, self._loop = path, warn, asyncio.get_running_loop()
        self._lines: SimpleQueue[bytes] = SimpleQueue()  # an empty one is the end
        self._queued = self._written = 0  # each is changed by one thread only
        self._has_ended = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def write(self, line: bytes) -> None:
        if self._queued - self._written > MAX_WAITING_BYTES:
            self._give_up(f"its reader is over {MAX_WAITING_BYTES >> 20} MiB behind")
        if not self._has_ended:
            self._queued += len(line)
            self._lines.put(line)

    async def close(self) -> None:
        self._end()
        await asyncio.to_thread(self._thread.join, LAST_WAIT_S)

    def _end(self) -> None:
        self._has_ended = True
        self._lines.put(b"")

    def _give_up(self, reason: str) -> None:
        if not self._has_ended:
            self._end()
            self._warn(f"Dual output to {self._path} has stopped: {reason}.")

    def _run(self) -> None:
        try:
            descriptor = self._open()
            try:
                for line in iter(self._lines.get, b""):
                    _write_all(descriptor, line)
                    self._written += len(line)
            finally:
                os.close(descriptor)
        except OSError as error:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._give_up, error.strerror or str(error))

    def _open(self) -> int:
        if not (named := re.fullmatch(r"/dev/fd/(\d{1,9})", self._path)):
            return os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        # Used as it is, because a socket cannot be opened again. Vivace's own aren't inheritable.
        if int(named[1]) < 3 or not os.get_inheritable(int(named[1])):
            raise OSError("it is not a descriptor from 3 up that Vivace was started with")
        return int(named[1])


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
