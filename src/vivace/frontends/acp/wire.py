"""The connection to the editor.

It has a thread and a loop of its own, so that a tool can wait for a buffer just as it waits for
the disk. Everything else runs on the main loop.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from acp import RequestError, stdio_streams
from acp.connection import Connection, StreamDirection, StreamEvent
from acp.core import DEFAULT_STDIO_BUFFER_LIMIT_BYTES, AgentSideConnection

from vivace.core.errors import InputError, VivaceError
from vivace.providers.selection import NoModelError

TIMEOUT_S = 20
AUTH_REQUIRED, INVALID_PARAMS, INTERNAL_ERROR = -32000, -32602, -32603

T = TypeVar("T")


class Wire:
    editor: AgentSideConnection  # its coroutines must go through `send`, `call` or `wait`

    def __init__(self, own: asyncio.AbstractEventLoop, main: asyncio.AbstractEventLoop) -> None:
        self._own, self._main = own, main
        self.on_session_created: Callable[[str], None] = lambda _: None  # after the response

    def send(self, notification: Coroutine[Any, Any, None]) -> None:
        """Sends a notification. These go out in order, and before any later response."""
        asyncio.run_coroutine_threadsafe(notification, self._own)

    def call(self, request: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(request, self._own))

    def wait(self, request: Coroutine[Any, Any, T]) -> T:
        """Sends a request and blocks the calling thread. Raises TimeoutError."""
        in_time = asyncio.wait_for(request, TIMEOUT_S)
        return asyncio.run_coroutine_threadsafe(in_time, self._own).result()

    async def open(self, methods: Any) -> None:
        reader, writer = await stdio_streams(DEFAULT_STDIO_BUFFER_LIMIT_BYTES)
        self._connection = Connection(
            self._handle, writer, reader, observers=[self._observe], listening=False
        )
        self.editor, self._route = AgentSideConnection.attach(methods, self._connection)

    async def listen(self) -> None:
        try:
            await self._connection.main_loop()
        finally:
            await self._connection.close()

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Any:
        if method == "session/set_model" and isinstance(params, dict):  # older than config options
            method = "session/set_config_option"
            params |= {"configId": "model", "value": params.get("modelId")}
        answering = self._answer(method, params, is_notification)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(answering, self._main))

    async def _answer(self, method: str, params: Any, is_notification: bool) -> Any:
        try:
            return await self._route(method, params, is_notification)
        except NoModelError as error:
            raise RequestError(AUTH_REQUIRED, str(error)) from None
        except VivaceError as error:
            code = INVALID_PARAMS if isinstance(error, InputError) else INTERNAL_ERROR
            raise RequestError(code, str(error)) from None

    def _observe(self, event: StreamEvent) -> None:
        result = event.message.get("result")
        if event.direction is StreamDirection.OUTGOING and result and "sessionId" in result:
            self._main.call_soon_threadsafe(self.on_session_created, result["sessionId"])
