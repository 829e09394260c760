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
from vivace.process.children import PIPE_BYTES, Process

MAX_OUTPUT_BYTES = 1_000_000
BLOCKING_CODE = 2
FOLDER_NAMES = ("QWEN_PROJECT_DIR", "CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR")
# The input is a file, so that a hook which reads none of it holds nothing up.
REDIRECTED = ("bash", "-c", 'exec bash -c "$1" <"$2" 2>"$3"', "bash")


async def run_command(hook: Hook, handler: CommandHook, event: bytes, config: Config) -> Answer:
    own = {name: str(value) for name, value in handler.env.items()}
    env = config.child_env | dict.fromkeys(FOLDER_NAMES, str(config.folder)) | hook.env | own
    watcher.start_watcher()
    try:
        with TemporaryDirectory(prefix="vivace-hook-") as folder:
            given, pipe = Path(folder, "event"), Path(folder, "errors")
            given.write_bytes(event + b"\n")
            with _collected(pipe) as errors:
                words = [*REDIRECTED, handler.command, str(given), str(pipe)]
                process = Process(words, config.folder, env, with_errors=False)
                code, output = await _finished(process)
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


async def _finished(process: Process) -> tuple[int, bytearray]:
    """Waits for a hook. What a finished hook has left running, such as a notifier, lives on."""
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
            try:
                if not process.is_finished:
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
