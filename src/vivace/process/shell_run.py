"""One run of bash, in the foreground or the background, until the last of its processes ends."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from vivace.core.tool import ToolError
from vivace.process import watcher
from vivace.process.children import Launcher, Process, installed
from vivace.process.tasks import Tasks

# A flood that nobody waits for must leave the event loop free. The full pipe slows its writer.
BACKGROUND_BYTES_PER_S = 32_000_000


class ShellRun:
    """Starts bash and tracks every process that it starts.

    `words` follow `bash -c`. `on_output` receives the output, until `ignore_output` is called.
    """

    def __init__(
        self,
        launcher: Launcher,
        tasks: Tasks,
        words: list[str],
        folder: Path,
        on_output: Callable[[bytes], None],
        pass_fds: Sequence[int] = (),
    ) -> None:
        if not folder.is_dir():
            raise ToolError("not_found", f"There is no folder {folder}.")
        words = [installed(launcher, "bash") or "bash", "-c", "--", *words]
        if sandbox := launcher.sandbox:
            program = installed(launcher, sandbox.program)
            words = sandbox.wrap(program, words, launcher.workspace, folder)
        watcher.start_watcher()
        self._process = Process(words, folder, launcher.env, with_errors=True, pass_fds=pass_fds)
        watcher.guard(self._process.session)
        self._on_output = on_output
        self.is_background = False
        self._stop = asyncio.Event()
        self.exited = asyncio.create_task(self._until_exit())  # with the shell's exit code
        self.ended = asyncio.create_task(self._until_end())
        tasks.keep(self.ended, self.stop)

    def ignore_output(self) -> None:
        """Discards further output. It is still read, so that `&` jobs meet no closed pipe."""
        self._on_output, self.is_background = lambda _: None, True

    def stop(self) -> None:
        self._stop.set()

    async def close(self) -> None:
        """Ends all its processes, and waits until they have gone."""
        self.stop()
        await asyncio.wait([self.ended])

    async def _until_exit(self) -> int:
        await self._read(self._process.output())
        return await self._process.finish()

    async def _until_empty(self) -> None:
        await self.exited
        await self._read(self._process.later_output())

    async def _until_end(self) -> None:
        emptied = asyncio.create_task(self._until_empty())
        waits = emptied, asyncio.create_task(self._stop.wait())
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            try:
                if not emptied.done() or emptied.cancelled() or emptied.exception():
                    await self._process.end()  # while its last output is still being read
            finally:
                watcher.release(self._process.session)
                for task in (self.exited, *waits):
                    task.cancel()
                await asyncio.wait([self.exited, *waits])
                self._process.pipe.close()

    async def _read(self, chunks: AsyncIterator[bytes]) -> None:
        async for chunk in chunks:
            self._on_output(chunk)
            if self.is_background:
                await asyncio.sleep(len(chunk) / BACKGROUND_BYTES_PER_S)
