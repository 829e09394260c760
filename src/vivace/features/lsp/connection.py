"""A language server's process, and the messages to and from it."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any, Self

from lsprotocol.converters import get_converter
from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async

from vivace.core.messages import Json
from vivace.core.tool import ToolError
from vivace.process.children import DRAIN_SECONDS
from vivace.process.piped import PipedProcess

EXIT_SECONDS = 0.3
KEPT_ERROR_BYTES = 300

Handlers = Mapping[str, Callable[[Any], object]]


class Connection:
    """JSON-RPC to one server. Messages stay plain JSON, so a small slip in one costs no reply."""

    def __init__(self, name: str, process: PipedProcess, handlers: Handlers) -> None:
        self.name, self._process, self._errors = name, process, b""
        logging.getLogger("pygls").setLevel(logging.CRITICAL)  # it would write over the screen
        client = JsonRPCClient(converter_factory=get_converter)
        for method, handler in handlers.items():
            client.feature(method)(lambda params, handler=handler: handler(params))
        self._protocol = client.protocol
        self._protocol.set_writer(process.stdin)
        reading = run_async(Event(), process.stdout, self._protocol, logging.getLogger("pygls"))
        self._reader = asyncio.create_task(reading)
        self._reader.add_done_callback(lambda _: self.kill())
        self._drain = asyncio.create_task(self._keep_errors())
        self._exit = asyncio.create_task(self._watch_exit())

    @classmethod
    async def open(
        cls, name: str, words: Sequence[str], folder: Path, env: Mapping[str, str], on: Handlers
    ) -> Self:
        try:
            process = PipedProcess(words, folder, env)
        except (OSError, ValueError) as error:
            raise ToolError("server_failed", f"{name} cannot start: {error}.") from None
        await process.connect()
        return cls(name, process, on)

    def notify(self, method: str, params: Json | None) -> None:
        if not self._reader.done():
            self._protocol.notify(method, params)

    async def request(self, method: str, params: Json | None, seconds: float) -> Any:
        await self._check_alive()
        reply = self._protocol.send_request_async(method, params)
        try:
            if not await self.wait(reply, seconds):
                message = f"{self.name} did not answer {method} in {seconds:g} seconds."
                raise ToolError("server_failed", message)
            return reply.result()
        except JsonRpcException as error:
            raise ToolError("refused", f"{self.name} refused {method}: {error}") from None
        finally:
            reply.cancel()

    async def wait(self, future: asyncio.Future[Any], seconds: float) -> bool:
        """Waits for a future, and says if it came in time. Raises ToolError if the server exits."""
        await asyncio.wait([future, self._reader], timeout=seconds, return_when="FIRST_COMPLETED")
        await self._check_alive()
        return future.done()

    async def close(self) -> None:
        try:
            with suppress(ToolError):
                await self.request("shutdown", None, EXIT_SECONDS)
                self.notify("exit", None)
                await asyncio.wait([self._reader], timeout=EXIT_SECONDS)
        finally:
            self.kill()
        await self._process.wait(EXIT_SECONDS)
        self._process.close_pipes()
        tasks = (self._reader, self._drain, self._exit)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def kill(self) -> None:
        self._process.kill()

    async def _check_alive(self) -> None:
        if self._reader.done():
            await asyncio.wait([self._drain], timeout=EXIT_SECONDS)
            said = self._errors.decode(errors="replace").strip()
            raise ToolError("server_failed", f"{self.name} has exited. {said}".strip())

    async def _watch_exit(self) -> None:
        """Stops reading once the server has gone, though a child of it may keep the pipe open."""
        await self._process.wait()
        await asyncio.wait([self._reader], timeout=DRAIN_SECONDS)
        self._reader.cancel()

    async def _keep_errors(self) -> None:
        while chunk := await self._process.stderr.read(1 << 16):
            self._errors = (self._errors + chunk)[-KEPT_ERROR_BYTES:]
