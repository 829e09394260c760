"""Reads and decodes the lines that a stream-json client sends."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from vivace.core.errors import InputError, VivaceError
from vivace.core.messages import Json

MAX_LINE_BYTES = 32 << 20


class Block(Struct):
    type: str
    text: str = ""


class Content(Struct):
    content: str | list[Block]


class UserLine(Struct, tag="user"):
    message: Content

    def text(self) -> str:
        if isinstance(content := self.message.content, str):
            return content
        if others := [block.type for block in content if block.type != "text"]:
            raise InputError(f"A message can hold only text blocks, not {others[0]}.")
        return "\n".join(block.text for block in content)


class ControlRequest(Struct, tag="control_request"):
    request_id: str
    request: Json


class Reply(Struct):
    request_id: str
    response: Json | None = None


class ControlResponse(Struct, tag="control_response"):
    response: Reply


class CancelRequest(Struct, tag="control_cancel_request"):
    request_id: str = ""


class AnyLine(Struct):
    type: str


class Timeouts(Struct, rename="camel"):
    can_use_tool: Annotated[float, Meta(gt=0)] = 60_000  # milliseconds


class Initialize(Struct, rename="camel"):
    mcp_servers: Json | None = None
    sdk_mcp_servers: Json | None = None
    agents: list[Json] | None = None
    hooks: Json | None = None
    effort: str | None = None
    timeout: Timeouts | None = None


Line = UserLine | ControlRequest | ControlResponse | CancelRequest
# A client may replay a transcript, with the messages that Vivace would have written.
IGNORED_TYPES = ("assistant", "system", "result", "stream_event")


async def lines() -> AsyncIterator[Line]:
    number = 0
    async for data in _raw_lines():
        number += 1
        if len(data) > MAX_LINE_BYTES:
            raise InputError(f"Line {number} of the input is over {MAX_LINE_BYTES >> 20} MiB.")
        try:
            text = data.decode("utf-8-sig", "replace").strip()
            if text and msgspec.json.decode(text, type=AnyLine).type not in IGNORED_TYPES:
                yield msgspec.json.decode(text, type=Line)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise VivaceError(f"Line {number} of the input cannot be read. {error}.") from None


async def _raw_lines() -> AsyncIterator[bytes]:
    """Reads standard input in a thread, because an event loop cannot wait on a regular file."""
    loop, queue = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def read() -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError), open(0, "rb", closefd=False) as stdin:
                while data := stdin.readline(MAX_LINE_BYTES + 1):
                    loop.call_soon_threadsafe(queue.put_nowait, data)
            loop.call_soon_threadsafe(queue.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    while data := await queue.get():
        yield data
