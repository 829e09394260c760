"""One connection to a server, through the SDK. Whatever goes wrong becomes one ToolError."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from httpx2 import HTTPStatusError
from mcp import Client, MCPError, types
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from vivace.core.messages import Json
from vivace.core.text import ellipsized
from vivace.core.tool import Progress, ToolError
from vivace.core.version import __version__
from vivace.features.mcp.handshake import InitializeFirst
from vivace.features.mcp.loose import as_sent, listed, text_of, unchecked
from vivace.features.mcp.manifest import VERSION, Argument, McpManifest, PromptEntry, ToolEntry
from vivace.features.mcp.remote import HttpTransport
from vivace.features.mcp.stdio import StdioTransport

T = TypeVar("T")
MAX_LISTED, MAX_PAGES = 2_000, 200  # of tools, of prompts, of resources
MAX_DESCRIPTION_CHARS, MAX_FAULT_CHARS = 8_000, 2_000
CLOSE_SECONDS = 1.5
CHANGES = (types.ToolListChangedNotification, types.PromptListChangedNotification)
SDK_LOGGERS = ("mcp", "client")


class Connection:
    """Talks to one server until the first fault, whose cause it keeps in `fault`."""

    def __init__(
        self,
        name: str,
        make_transport: Callable[[Callable[[str], None]], HttpTransport | StdioTransport],
        *,
        request_s: float,
        idle_s: float | None,
        without_secrets: Callable[[str], str],
        on_manifest: Callable[[McpManifest], None],
    ) -> None:
        """`request_s` limits each request, and `idle_s` a tool call that reports no progress."""
        self._name, self._transport, self.fault = name, make_transport(self._end), ""
        self._request_s, self._idle_s = request_s, idle_s
        self._without_secrets, self._on_manifest = without_secrets, on_manifest
        self._is_open, self._has_ended = asyncio.Event(), asyncio.Event()
        self._is_stale = asyncio.Event()
        # The SDK must be entered and left by one task.
        self._holder = asyncio.create_task(self._hold())

    async def open(self, seconds: float) -> None:
        await self._within(self._is_open.wait(), seconds, "discoveryTimeoutMs")

    async def close(self) -> None:
        self._end("was stopped")
        await asyncio.wait([self._holder], timeout=CLOSE_SECONDS)
        self._holder.cancel()

    async def call(self, tool: str, arguments: Json, show: Progress) -> Json:
        idle_s, loop = self._idle_s, asyncio.get_running_loop()

        async def called() -> Json:
            async def on_progress(
                progress: float, total: float | None, message: str | None
            ) -> None:
                silence.reschedule(idle_s and loop.time() + idle_s)
                if message:
                    show(f"{ellipsized(message, MAX_FAULT_CHARS)}\n")

            try:
                async with asyncio.timeout(idle_s) as silence:
                    result = self._client.call_tool(tool, arguments, progress_callback=on_progress)
                    return as_sent(await result)
            except TimeoutError:
                self._end(f"was silent for {idle_s:g} s (mcp.toolIdleTimeoutMs)")
                raise

        return await self._request(called())

    async def read(self, uri: str) -> Json:
        return as_sent(await self._request(self._client.read_resource(uri)))

    async def prompt(self, name: str, arguments: dict[str, str]) -> Json:
        return as_sent(await self._request(self._client.get_prompt(name, arguments)))

    async def resources(self) -> list[Any]:
        fixed = await self._request(_all_pages(self._client.list_resources, "resources"))
        templates = _all_pages(self._client.list_resource_templates, "resourceTemplates")
        return fixed + await self._request(templates)

    async def _request(self, request: Awaitable[T]) -> T:
        return await self._within(request, self._request_s, "timeout")

    async def _within(self, work: Awaitable[T], seconds: float, setting: str) -> T:
        task, ending = asyncio.ensure_future(work), asyncio.create_task(self._has_ended.wait())
        try:
            await asyncio.wait([task, ending], timeout=seconds, return_when="FIRST_COMPLETED")
        finally:
            task.cancel()
            ending.cancel()
        if not task.done() or task.cancelled():
            self._end(f"did not answer within {seconds:g} s ({setting})")
        elif (error := task.exception()) is None:
            return task.result()
        elif _is_refused_request(error) and not (self.fault or self._transport.refusal):
            said = ellipsized(self._without_secrets(str(error)), MAX_FAULT_CHARS)
            raise self._error(f"answered: {said}")
        else:
            self._end(_cause(error, self._transport.refusal))
        raise self._error(self.fault)

    def _error(self, what: str) -> ToolError:
        return ToolError("mcp", f"The MCP server {self._name} {what}")

    def _end(self, why: str) -> None:
        if not self.fault:
            words = self._transport.stderr_tail
            fault = f"{why.rstrip('.')}." + (f" It last wrote:\n{words}" if words else "")
            self.fault = self._without_secrets(fault)
            self._has_ended.set()

    async def _hold(self) -> None:
        for name in SDK_LOGGERS:  # with no handler, a log goes to the terminal
            logger = logging.getLogger(name)
            logger.handlers = logger.handlers or [logging.NullHandler()]
        serving = asyncio.create_task(self._serve())
        try:
            await self._has_ended.wait()
        finally:
            serving.cancel()
            await asyncio.wait([serving])

    async def _serve(self) -> None:
        try:
            async with (
                Client(
                    self._transport.streams(),
                    mode="auto",
                    client_info=types.Implementation(name="vivace", version=__version__),
                    message_handler=self._on_message,
                    validate_tool_results=False,
                    cache=None,
                    middleware=[InitializeFirst(), unchecked],
                ) as self._client,
                asyncio.TaskGroup() as tasks,
            ):
                tasks.create_task(self._listen())
                while True:
                    self._on_manifest(await _manifest_of(self._client))
                    self._is_open.set()
                    await self._is_stale.wait()
                    self._is_stale.clear()
        except Exception as error:
            self._end(_cause(error, self._transport.refusal))
        finally:
            self._end("closed the connection")

    async def _listen(self) -> None:
        """Subscribes to changes of the lists, which protocol 2026-07-28 does not send unasked."""
        offered = self._client.server_capabilities
        tools = bool(offered.tools and offered.tools.list_changed)
        prompts = bool(offered.prompts and offered.prompts.list_changed)
        if self._client.protocol_version not in MODERN_PROTOCOL_VERSIONS or not (tools or prompts):
            return
        try:
            async with self._client.listen(
                tools_list_changed=tools, prompts_list_changed=prompts
            ) as changes:
                async for _ in changes:
                    self._is_stale.set()
        except (MCPError, SubscriptionLost, TimeoutError):  # its tools still work
            logging.getLogger(__name__).debug("%s sends no changes", self._name, exc_info=True)

    async def _on_message(self, message: object) -> None:
        if isinstance(message, CHANGES):
            self._is_stale.set()


async def _manifest_of(client: Client) -> McpManifest:
    capabilities, problems = client.server_capabilities, list[str]()
    tools = await _all_pages(client.list_tools, "tools") if capabilities.tools else []
    try:
        prompts = await _all_pages(client.list_prompts, "prompts") if capabilities.prompts else []
    except MCPError as error:
        if not _is_refused_request(error):
            raise
        prompts, problems = [], [f"Its prompts could not be listed (error {error.code})."]
    if nameless := sum(not _has_name(item) for item in (*tools, *prompts)):
        problems.append(f"Left out for having no name: {nameless} of its tools and prompts.")
    return McpManifest(
        VERSION,
        tuple(map(_tool_entry, filter(_has_name, tools))),
        tuple(map(_prompt_entry, filter(_has_name, prompts))),
        capabilities.resources is not None,
        tuple(problems),
    )


def _has_name(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("name"), str) and item["name"] != ""


def _tool_entry(tool: Json) -> ToolEntry:
    schema = tool.get("inputSchema") or tool.get("input_schema") or tool.get("parameters")
    raw = msgspec.Raw(msgspec.json.encode(schema if isinstance(schema, dict) else {}))
    description = text_of(tool.get("description"))
    if len(description) > MAX_DESCRIPTION_CHARS:
        description = f"{description[:MAX_DESCRIPTION_CHARS]} [The rest is left out.]"
    return ToolEntry(tool["name"], description, raw)


def _prompt_entry(prompt: Json) -> PromptEntry:
    named = filter(_has_name, listed(prompt.get("arguments")))
    arguments = tuple(Argument(each["name"], each.get("required") is True) for each in named)
    return PromptEntry(prompt["name"], text_of(prompt.get("description")), arguments)


async def _all_pages(page_of: Callable[..., Awaitable[Any]], key: str) -> list[Any]:
    """Fetches every page of a list."""
    items: list[Any] = []
    page: Json = {}
    for _ in range(MAX_PAGES):
        try:
            page = as_sent(await page_of(cursor=text_of(page.get("nextCursor")) or None))
        except MCPError as error:
            if error.code != types.METHOD_NOT_FOUND:
                raise
            return items
        items += listed(page.get(key))
        if len(items) > MAX_LISTED:
            break
        if not page.get("nextCursor"):
            return items
    raise ToolError("mcp", f"lists more than {MAX_LISTED:,} {key}, or {MAX_PAGES} pages of them")


def _is_refused_request(error: BaseException) -> bool:
    """Whether the server refused one request, and is otherwise working."""
    return type(error) is MCPError and error.code != types.CONNECTION_CLOSED


def _cause(error: BaseException, refusal: str) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ToolError):
        return error.message
    if refusal and isinstance(error, MCPError | HTTPStatusError):
        return refusal
    if isinstance(error, ConnectionClosedError):
        return "closed the connection"
    return f"failed: {ellipsized(str(error) or type(error).__name__, MAX_FAULT_CHARS)}"
