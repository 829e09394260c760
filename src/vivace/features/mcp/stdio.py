"""The transport for a server that is a child process.

The SDK's own transport does not limit output, and is slow to end.
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from vivace.config.schema import McpServer
from vivace.core.text import without_decoration
from vivace.features.mcp.loose import response_in
from vivace.process.children import DRAIN_SECONDS
from vivace.process.piped import MAX_LINE_BYTES, PipedProcess

MAX_MESSAGE_BYTES = MAX_LINE_BYTES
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
        process = PipedProcess(
            [os.path.expanduser(declared.command or ""), *map(as_text, declared.args)],
            self._folder,
            {**self._env, **{k: as_text(v) for k, v in declared.env.items()}},
        )
        await process.connect()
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

    async def _read(self, process: PipedProcess, arrived: ObjectSendStream[SessionMessage]) -> None:
        strays = 0
        try:
            while strays < MAX_STRAY_LINES:
                line = await process.stdout.readuntil()
                try:
                    message = jsonrpc_message_adapter.validate_python(
                        response_in(line) or json.loads(line.decode(errors="replace"))
                    )
                except (ValueError, RecursionError):
                    strays += 1
                else:
                    strays = 0
                    self._has_served |= not process.exit.done()
                    await arrived.send(SessionMessage(message))
            self._end("flooded its output with text that is not MCP")
        except asyncio.LimitOverrunError:
            self._end(TOO_LARGE)
        except (asyncio.IncompleteReadError, *CLOSED_ERRORS):
            with anyio.move_on_after(GRACE_SECONDS):
                await process.wait()
                await self._has_all_errors.wait()
            code = await process.wait(0)
            self._end("closed its output" if code is None else f"exited with code {code}")

    async def _watch_exit(self, process: PipedProcess) -> None:
        """Ends the connection with the server, though a child of it may keep the pipe open."""
        code = await process.wait()
        if code or self._has_served:  # otherwise it was a launcher, and its child is the server
            await anyio.sleep(DRAIN_SECONDS)
            self._end(f"exited with code {code}")

    async def _keep_errors(self, stream: asyncio.StreamReader) -> None:
        with suppress(*CLOSED_ERRORS):
            while chunk := await stream.read(1 << 16):
                self._errors = (self._errors + chunk)[-KEPT_ERROR_BYTES:]
        self._has_all_errors.set()


def as_text(value: object) -> str:
    """Turns a setting's number or boolean into text, since people leave the quotes off."""
    return str(value).lower() if isinstance(value, bool) else str(value)


async def _write(process: PipedProcess, leaving: ObjectReceiveStream[SessionMessage]) -> None:
    async for each in leaving:
        line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
        if not process.stdin.is_closing():  # if it is, the reader finds out why
            process.stdin.write(f"{line}\n".encode())


async def _stop(process: PipedProcess) -> None:
    """Ends the server's whole session, since `npx` and `uvx` run it as their own child."""
    try:
        process.stdin.close()
        await process.wait(GRACE_SECONDS)
        process.terminate()
        await process.wait(GRACE_SECONDS)
    finally:
        process.kill()
        process.close_pipes()
    await process.wait(GRACE_SECONDS)
