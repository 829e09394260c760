"""A child process that Vivace talks to through its pipes: an MCP server or a language server."""

import asyncio
import signal
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from subprocess import PIPE
from threading import Thread

from vivace.process import watcher
from vivace.process.children import signal_session

MAX_LINE_BYTES = 32 << 20


class PipedProcess:
    """A process in a session of its own, which ends with Vivace. Call `connect`, and last `kill`.

    It is not one of asyncio's, which tell their id too late to be guarded from the start, and whose
    wait() also waits for any child that holds a pipe.
    """

    def __init__(self, words: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        watcher.start_watcher()
        self._child = subprocess.Popen(
            words, cwd=folder, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
        )
        watcher.guard(self._child.pid)
        exited = Future[int]()
        # A daemon, since Python's exit would otherwise wait for a server that was never closed.
        Thread(target=lambda: exited.set_result(self._child.wait()), daemon=True).start()
        self.exit = asyncio.wrap_future(exited)
        self.stdout, self.stderr = asyncio.StreamReader(MAX_LINE_BYTES), asyncio.StreamReader()
        self._transports: list[asyncio.BaseTransport] = []
        self._is_killed = False

    async def connect(self) -> None:
        loop, child = asyncio.get_running_loop(), self._child
        try:
            for reader, pipe in ((self.stdout, child.stdout), (self.stderr, child.stderr)):
                protocol = partial(asyncio.StreamReaderProtocol, reader)
                self._transports.append((await loop.connect_read_pipe(protocol, pipe))[0])
            self.stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, child.stdin)
            self._transports.append(self.stdin)
        except BaseException:
            self.kill()
            self.close_pipes()
            raise

    async def wait(self, seconds: float | None = None) -> int | None:
        """Returns the exit code, or None if the process is still running after this time."""
        await asyncio.wait([self.exit], timeout=seconds)
        return self._child.returncode

    def terminate(self) -> None:
        if not self._is_killed:
            signal_session(self._child.pid, signal.SIGTERM)

    def kill(self) -> None:
        """Kills the whole session, only once, since its id may later be reused."""
        if not self._is_killed:
            self._is_killed = True
            signal_session(self._child.pid, signal.SIGKILL)
            watcher.release(self._child.pid)

    def close_pipes(self) -> None:
        for transport in self._transports:
            transport.close()
