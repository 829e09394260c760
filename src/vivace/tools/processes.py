"""The one place where tools start processes."""

import asyncio
import os
import shutil
import signal
import subprocess
import time
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from vivace.core.tool import ToolError
from vivace.permissions.read_only import git_is_inert
from vivace.tools.toolbox import Toolbox

DRAIN_SECONDS = 0.1  # for output after the exit: a background child may never close the pipe
GRACE_SECONDS = 0.2  # between SIGTERM and SIGKILL, so that git can remove its locks
PIPE_BYTES = 1 << 20  # one read of this size empties any pipe
MAX_GIT_BYTES = 50_000_000
UNATTENDED = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
    "QWEN_CODE": "1",
}


class Process:
    def __init__(self, child: "subprocess.Popen[bytes]") -> None:
        assert child.stdout
        self._session, self._pipe = child.pid, child.stdout.fileno()
        os.set_blocking(self._pipe, False)
        # Not asyncio's subprocesses: their wait() also waits for the pipe to close.
        waiter = ThreadPoolExecutor(1)
        self._exit = asyncio.wrap_future(waiter.submit(child.wait))
        waiter.shutdown(wait=False)
        self.is_finished = False

    async def output(self) -> AsyncIterator[bytes]:
        """What it prints, until the pipe closes or shortly after it exits."""
        deadline = None
        while deadline is None or time.monotonic() < deadline:
            if deadline is None and self._exit.done():
                deadline = time.monotonic() + DRAIN_SECONDS
            await self._wait_for_output()
            try:
                chunk = os.read(self._pipe, PIPE_BYTES)
            except BlockingIOError:
                continue
            if not chunk:
                return
            yield chunk

    async def finish(self) -> int:
        """The exit code; for a signal, the one that a shell would give."""
        code = await asyncio.shield(self._exit)
        self.is_finished = True
        return code if code >= 0 else 128 - code

    async def end(self) -> None:
        try:
            _signal_session(self._session, signal.SIGTERM)
            await asyncio.wait([self._exit], timeout=GRACE_SECONDS)
        finally:
            _signal_session(self._session, signal.SIGKILL)

    async def _wait_for_output(self) -> None:
        loop = asyncio.get_running_loop()
        ready: asyncio.Future[int] = loop.create_future()
        loop.add_reader(self._pipe, ready.cancel)  # any end wakes us, and this one may repeat
        try:
            if self._exit.done():
                await asyncio.wait([ready], timeout=DRAIN_SECONDS)
            else:
                await asyncio.wait([ready, self._exit], return_when=asyncio.FIRST_COMPLETED)
        finally:
            loop.remove_reader(self._pipe)


@asynccontextmanager
async def started(
    toolbox: Toolbox, words: Sequence[str], folder: Path, *, with_errors: bool = False
) -> AsyncIterator[Process]:
    """A process with no terminal and no input. Leaving before `finish` ends all that it started."""
    try:
        child = subprocess.Popen(
            words,
            cwd=folder,
            env={**toolbox.env, **UNATTENDED, "PWD": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if with_errors else subprocess.DEVNULL,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise ToolError("not_started", f"Cannot start {words[0]}: {error}.") from None
    assert child.stdout
    with child.stdout:
        process = Process(child)
        try:
            yield process
        finally:
            if not process.is_finished:
                await process.end()


def installed(toolbox: Toolbox, program: str) -> str | None:
    return shutil.which(program, path=toolbox.env.get("PATH", os.defpath))


async def git(toolbox: Toolbox, *words: str) -> str | None:
    """The output of one of Vivace's own git calls, or None if it fails or is not safe to make."""
    root = toolbox.workspace.root
    if not await asyncio.to_thread(git_is_inert, root):
        return None
    output = bytearray()
    with suppress(ToolError):
        async with started(toolbox, ["git", "--no-optional-locks", *words], root) as process:
            async for chunk in process.output():
                output += chunk
                if len(output) > MAX_GIT_BYTES:
                    return None
            if await process.finish() == 0:
                return output.decode(errors="replace")
    return None


def _signal_session(session: int, number: int) -> None:
    """Its first group, and where /proc tells, those that `timeout` and the like split off."""
    groups = {session}
    for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with suppress(OSError):
            if os.getsid(int(name)) == session:
                groups.add(os.getpgid(int(name)))
    for group in groups:
        with suppress(OSError):
            os.killpg(group, number)
