"""Runs a command hook. The event reaches it on standard input only, never as shell text."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from vivace.config.load import Config
from vivace.core.tool import ToolError
from vivace.features.hooks.reading import parsed
from vivace.features.hooks.replies import Answer, HookError, Reply, combined
from vivace.features.hooks.settings import CommandHook, Hook
from vivace.process import watcher
from vivace.process.children import PIPE_BYTES, POLL_SECONDS, Process

MAX_OUTPUT_BYTES = 1_000_000
BLOCKING_CODE = 2
SURVIVOR_SECONDS = 2  # for what a hook left running, such as a sound, once the conversation is over
FOLDER_NAMES = ("QWEN_PROJECT_DIR", "CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR")
# The input is a file, so that a hook which reads none of it holds nothing up.
REDIRECTED = ("bash", "-c", 'exec bash -c "$1" <"$2" 2>"$3"', "bash")


class Survivors:
    """What hooks have left running in the background. It ends with the conversation."""

    def __init__(self) -> None:
        self._waits: dict[asyncio.Task[None], Process] = {}

    def keep(self, process: Process) -> None:
        wait = asyncio.create_task(self._release_when_gone(process))
        self._waits[wait] = process
        wait.add_done_callback(self._waits.pop)

    async def close(self) -> None:
        try:
            if self._waits:
                await asyncio.wait(self._waits, timeout=SURVIVOR_SECONDS)
        finally:
            left = [*self._waits.values()]
            for wait in self._waits:
                wait.cancel()
            await asyncio.gather(*map(_end, left))

    async def _release_when_gone(self, process: Process) -> None:
        while process.has_survivors:
            await asyncio.sleep(POLL_SECONDS)
        watcher.release(process.session)


async def run_command(
    hook: Hook, handler: CommandHook, event: bytes, config: Config, survivors: Survivors
) -> Answer:
    own = {name: str(value) for name, value in handler.env.items()}
    env = config.child_env | dict.fromkeys(FOLDER_NAMES, str(config.folder)) | hook.env | own
    watcher.start_watcher()
    try:
        with TemporaryDirectory(prefix="vivace-hook-") as folder:
            given, pipe = Path(folder, "event"), Path(folder, "errors")
            given.write_bytes(event + b"\n")
            with _collected(pipe) as errors:
                words = [*REDIRECTED, handler.command, str(given), str(pipe)]
                code, output = await _finished(
                    Process(words, config.folder, env, with_errors=False), survivors
                )
    except (OSError, ToolError) as error:
        raise HookError(f"could not run: {error}") from None
    stdout = output.decode("utf-8-sig", "replace")
    stderr = errors.decode(errors="replace").strip()
    if len(errors) == MAX_OUTPUT_BYTES:
        stderr += f" [Only its first {MAX_OUTPUT_BYTES:,} bytes were kept.]"
    if code == BLOCKING_CODE:
        return Answer([Reply(decision="block", reason=stderr or _reason_in(hook, stdout))])
    if code:
        last_line = stderr.rpartition("\n")[2]
        raise HookError(f"exited with {code}" + (f": {last_line}" if last_line else ""))
    return parsed(hook.event, stdout, stderr)


def _reason_in(hook: Hook, stdout: str) -> str | None:
    outcome = combined([reply.outcome() for reply in parsed(hook.event, stdout).replies])
    return outcome.reason if outcome.is_blocked else None


async def _finished(process: Process, survivors: Survivors) -> tuple[int, bytearray]:
    output = bytearray()
    watcher.guard(process.session)
    with process.pipe:
        try:
            async for chunk in process.output():
                output += chunk
                if len(output) > MAX_OUTPUT_BYTES:
                    raise HookError(f"printed over {MAX_OUTPUT_BYTES:,} bytes, and was stopped")
            return await process.finish(), output
        finally:
            if not process.is_finished:
                await _end(process)
            elif process.has_survivors:
                survivors.keep(process)
            else:
                watcher.release(process.session)


async def _end(process: Process) -> None:
    try:
        await process.end()
    finally:
        watcher.release(process.session)


@contextmanager
def _collected(path: Path) -> Iterator[bytearray]:
    """Makes a named pipe at `path` and drains it, keeping only the first bytes."""
    os.mkfifo(path)
    pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    loop, kept = asyncio.get_running_loop(), bytearray()

    def read() -> None:
        with suppress(BlockingIOError):
            kept.extend(os.read(pipe, PIPE_BYTES)[: MAX_OUTPUT_BYTES - len(kept)])

    loop.add_reader(pipe, read)
    try:
        yield kept
    finally:
        read()
        loop.remove_reader(pipe)
        os.close(pipe)
