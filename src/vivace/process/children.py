"""Starts child processes for tools, reads their output and ends them."""

import asyncio
import os
import shutil
import signal
import subprocess
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from vivace.config.environment import with_fixed_path
from vivace.core.tool import ToolError
from vivace.permissions.shell.git import git_is_inert
from vivace.process import watcher
from vivace.workspace.folders import Workspace

if TYPE_CHECKING:
    from vivace.process.sandbox import Sandbox

DRAIN_SECONDS = 0.1  # for output after the exit: a background child may never close the pipe
GRACE_SECONDS = 0.2  # between SIGTERM and SIGKILL, so that git can remove its locks
POLL_SECONDS = 0.25  # between checks for processes left in a session
PIPE_BYTES = 1 << 20  # one read of this size empties any pipe
MAX_GIT_BYTES = 50_000_000
NON_INTERACTIVE_ENV = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
    "QWEN_CODE": "1",
}


class Launcher(Struct, frozen=True):
    """The workspace, environment and sandbox with which a conversation starts processes."""

    workspace: Workspace
    env: Mapping[str, str]
    sandbox: "Sandbox | None" = None


class Process:
    """A child process with no terminal and no input, in a session of its own."""

    def __init__(
        self,
        words: Sequence[str],
        folder: Path,
        env: Mapping[str, str],
        *,
        with_errors: bool,
        pass_fds: Sequence[int] = (),
    ) -> None:
        try:
            child = subprocess.Popen(
                words,
                cwd=folder,
                env={**env, **NON_INTERACTIVE_ENV, "PWD": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if with_errors else subprocess.DEVNULL,
                start_new_session=True,
                pass_fds=pass_fds,
            )
        except (OSError, ValueError) as error:
            raise ToolError("not_started", f"Cannot start {words[0]}: {error}.") from None
        assert child.stdout
        self.session, self.pipe = child.pid, child.stdout
        os.set_blocking(self.pipe.fileno(), False)
        # Not asyncio's subprocesses: their wait() also waits for the pipe to close.
        waiter = ThreadPoolExecutor(1)
        self._exit = asyncio.wrap_future(waiter.submit(child.wait))
        waiter.shutdown(wait=False)
        self.is_finished = False

    async def output(self) -> AsyncIterator[bytes]:
        """Yields its output, until the pipe closes or shortly after it exits."""
        deadline = None
        while deadline is None or time.monotonic() < deadline:
            if deadline is None and self._exit.done():
                deadline = time.monotonic() + DRAIN_SECONDS
            if (chunk := await self._read()) == b"":
                return
            if chunk:
                yield chunk

    async def later_output(self) -> AsyncIterator[bytes]:
        """Yields the output of the processes that it left behind, until the last has gone."""
        while _groups(self.session):
            deadline = time.monotonic() + POLL_SECONDS
            while time.monotonic() < deadline:
                if chunk := await self._read():
                    yield chunk
                elif chunk == b"":
                    await asyncio.sleep(POLL_SECONDS)

    async def finish(self) -> int:
        """Waits for the exit code. A signal gives 128 plus its number, as in a shell."""
        code = await asyncio.shield(self._exit)
        self.is_finished = True
        return code if code >= 0 else 128 - code

    async def end(self) -> None:
        """Ends every process in its session."""
        try:
            signal_session(self.session, signal.SIGTERM)
            deadline = time.monotonic() + GRACE_SECONDS
            while _groups(self.session) and time.monotonic() < deadline:
                await asyncio.sleep(GRACE_SECONDS / 100)
        finally:
            signal_session(self.session, signal.SIGKILL)

    async def end_group(self) -> None:
        """Ends its process group. Quicker than `end`, for a program that starts no others."""
        try:
            signal_group(self.session, signal.SIGTERM)
            await asyncio.wait([self._exit], timeout=GRACE_SECONDS)
        finally:
            signal_group(self.session, signal.SIGKILL)

    async def _read(self) -> bytes | None:
        """Reads a chunk. Returns None if nothing came before the exit or shortly after it."""
        loop, pipe = asyncio.get_running_loop(), self.pipe.fileno()
        ready: asyncio.Future[int] = loop.create_future()
        loop.add_reader(pipe, ready.cancel)  # any end wakes us, and this one may repeat
        try:
            if self._exit.done():
                await asyncio.wait([ready], timeout=DRAIN_SECONDS)
            else:
                await asyncio.wait([ready, self._exit], return_when=asyncio.FIRST_COMPLETED)
            return os.read(pipe, PIPE_BYTES)
        except BlockingIOError:
            return None
        finally:
            loop.remove_reader(pipe)


@asynccontextmanager
async def started(
    launcher: Launcher, words: Sequence[str], folder: Path, *, with_errors: bool = False
) -> AsyncIterator[Process]:
    """Runs a helper program, such as rg. Leaving before `finish` ends its process group."""
    env = {**launcher.env, "PATH": _helper_path(launcher)}
    process = Process(words, folder, env, with_errors=with_errors)
    with process.pipe, watcher.guarding(process.session):
        try:
            yield process
        finally:
            if not process.is_finished:
                await process.end_group()


def installed(launcher: Launcher, program: str) -> str | None:
    return shutil.which(program, path=_helper_path(launcher))


async def git(launcher: Launcher, *words: str) -> str | None:
    """Returns the output of one of Vivace's own git calls, or None if it fails or is unsafe."""
    root = launcher.workspace.root
    if not await asyncio.to_thread(git_is_inert, root):
        return None
    output = bytearray()
    with suppress(ToolError):
        async with started(launcher, ["git", "--no-optional-locks", *words], root) as process:
            async for chunk in process.output():
                output += chunk
                if len(output) > MAX_GIT_BYTES:
                    return None
            if await process.finish() == 0:
                return output.decode(errors="replace")
    return None


def _helper_path(launcher: Launcher) -> str:
    """Returns the PATH on which helper programs are found.

    Helpers run outside the sandbox, so they must not come from a folder that commands can write.
    """
    path = with_fixed_path(launcher.env)["PATH"]
    if not launcher.sandbox:
        return path
    folders = path.split(os.pathsep)
    return os.pathsep.join(f for f in folders if not launcher.workspace.contains(Path(f)))


def _groups(session: int) -> set[int]:
    """Returns a session's live process groups.

    Without /proc only the first is seen, and not those that a program such as `timeout` starts.
    """
    groups = set()
    if not os.path.isdir("/proc/self"):
        with suppress(OSError):
            os.killpg(session, 0)
            groups.add(session)
        return groups
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if os.getsid(int(name)) == session:
                stat = Path("/proc", name, "stat").read_bytes()
                state, _, group, *_ = stat.rpartition(b")")[2].split()
                if state != b"Z":
                    groups.add(int(group))
    return groups


def signal_session(session: int, number: int) -> None:
    for group in _groups(session):
        signal_group(group, number)


def signal_group(group: int, number: int) -> None:
    with suppress(OSError):
        os.killpg(group, number)
