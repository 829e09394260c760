"""The transport for a server that is a child process.

The SDK's own transport does not limit output, and is slow to end.
"""

import json
import os
import signal
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, ObjectReceiveStream, ObjectSendStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from vivace.config.schema import McpServer
from vivace.core.text import without_decoration
from vivace.features.mcp.loose import response_in
from vivace.process import watcher
from vivace.process.children import DRAIN_SECONDS, exit_of, signal_session

MAX_MESSAGE_BYTES = 32 << 20
TOO_LARGE = f"sent a message of over {MAX_MESSAGE_BYTES >> 20} MiB"
MAX_STRAY_LINES = 10_000  # in a row; a banner or a stray print is common, and harmless
KEPT_ERROR_BYTES = 1_000
GRACE_SECONDS = 0.3  # after its input closes, and again after SIGTERM
CLOSED_ERRORS = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


class StdioTransport:
    """Starts a server and carries its messages. It calls `end` with a reason if it cannot go on."""

    def __init__(
        self, declared: McpServer, folder: Path, env: Mapping[str, str], end: Callable[[str], None]
    ) -> None:
        self._declared, self._folder, self._env, self._end = declared, folder, env, end
        self._errors, self._has_all_errors = b"", anyio.Event()
        self.refusal, self._has_served = "", False

    @property
    def stderr_tail(self) -> str:
        return without_decoration(self._errors.decode(errors="replace")).strip()

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        declared = self._declared
        watcher.start_watcher()
        process = await anyio.open_process(
            [os.path.expanduser(declared.command or ""), *map(as_text, declared.args)],
            cwd=self._folder,
            env={**self._env, **{k: as_text(v) for k, v in declared.env.items()}},
            start_new_session=True,
        )
        watcher.guard(process.pid)
        assert process.stderr
        arrived, incoming = anyio.create_memory_object_stream[SessionMessage]()
        outgoing, leaving = anyio.create_memory_object_stream[SessionMessage]()
        with arrived, incoming, outgoing, leaving:
            async with anyio.create_task_group() as group:
                group.start_soon(self._read, process, arrived)
                group.start_soon(self._watch_exit, process)
                group.start_soon(self._keep_errors, process.stderr)
                group.start_soon(_write, process, leaving)
                try:
                    yield incoming, outgoing
                finally:
                    group.cancel_scope.cancel()
                    with anyio.CancelScope(shield=True):
                        await _stop(process)

    async def _read(self, process: Process, arrived: ObjectSendStream[SessionMessage]) -> None:
        assert process.stdout
        lines, strays = BufferedByteReceiveStream(process.stdout), 0
        try:
            while strays < MAX_STRAY_LINES:
                line = await lines.receive_until(b"\n", MAX_MESSAGE_BYTES)
                try:
                    message = jsonrpc_message_adapter.validate_python(
                        response_in(line) or json.loads(line.decode(errors="replace"))
                    )
                except (ValueError, RecursionError):
                    strays += 1
                else:
                    strays = 0
                    self._has_served |= process.returncode is None
                    await arrived.send(SessionMessage(message))
            self._end("flooded its output with text that is not MCP")
        except anyio.DelimiterNotFound:
            self._end(TOO_LARGE)
        except (anyio.IncompleteRead, *CLOSED_ERRORS):
            with anyio.move_on_after(GRACE_SECONDS):
                await process.wait()
                await self._has_all_errors.wait()
            code = process.returncode
            self._end("closed its output" if code is None else f"exited with code {code}")

    async def _watch_exit(self, process: Process) -> None:
        """Ends the connection with the server, though a child of it may keep the pipe open."""
        code = await exit_of(process)
        if code or self._has_served:  # otherwise it was a launcher, and its child is the server
            await anyio.sleep(DRAIN_SECONDS)
            self._end(f"exited with code {code}")

    async def _keep_errors(self, stream: ByteReceiveStream) -> None:
        with suppress(*CLOSED_ERRORS):
            async for chunk in stream:
                self._errors = (self._errors + chunk)[-KEPT_ERROR_BYTES:]
        self._has_all_errors.set()


def as_text(value: object) -> str:
    """Turns a setting's number or boolean into text, since people leave the quotes off."""
    return str(value).lower() if isinstance(value, bool) else str(value)


async def _write(process: Process, leaving: ObjectReceiveStream[SessionMessage]) -> None:
    assert process.stdin
    async for each in leaving:
        line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
        with suppress(*CLOSED_ERRORS):  # the reader finds out why
            await process.stdin.send(f"{line}\n".encode())


async def _stop(process: Process) -> None:
    """Ends the server's whole process group, since `npx` and `uvx` run it as their own child."""
    assert process.stdin
    try:
        with suppress(*CLOSED_ERRORS):
            await process.stdin.aclose()
        await _wait_briefly(process)
        signal_session(process.pid, signal.SIGTERM)
        await _wait_briefly(process)
    finally:
        signal_session(process.pid, signal.SIGKILL)
        watcher.release(process.pid)
    with anyio.move_on_after(GRACE_SECONDS):
        await process.aclose()


async def _wait_briefly(process: Process) -> None:
    with anyio.move_on_after(GRACE_SECONDS):
        await process.wait()
