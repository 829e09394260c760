"""One declared server: started when it is first needed, and again after it has failed."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from vivace.config.load import Config
from vivace.config.schema import McpServer
from vivace.core.tool import ToolError
from vivace.features.mcp.manifest import (
    McpManifest,
    ToolEntry,
    manifest_file,
    read_manifest,
    write_manifest,
)
from vivace.features.mcp.names import prefix_of, tool_name
from vivace.models.endpoint import Endpoint

if TYPE_CHECKING:
    from vivace.features.mcp.authorization import BrowserSignIn
    from vivace.features.mcp.connection import Connection

SIGN_IN_SECONDS = 300
SECRET_NAME = r"(?i)(KEY|TOKEN|SECRET|PASSWORD)$"


class Server:
    """A configured MCP server: its cached manifest, and its connection once it has one."""

    def __init__(self, name: str, declared: McpServer, config: Config) -> None:
        self.name, self.declared, self.config = name, declared, config
        self.prefix = prefix_of(name)
        self.folder = config.folder / (declared.cwd or "")
        self.url = declared.http_url or declared.url or ""
        self._file = manifest_file(declared, self.folder)
        self.manifest = read_manifest(self._file)
        self.on_manifest: Callable[[], None] = lambda: None
        self._connection: Connection | None = None
        self._starting: asyncio.Task[Connection] | None = None

    @property
    def fault(self) -> str:
        """Why its last connection ended, or ""."""
        return self._connection.fault if self._connection else ""

    @property
    def status(self) -> str:
        if self._starting and not self._starting.done():
            return "connecting"
        if self._connection:
            return "disconnected" if self.fault else "connected"
        return "cached" if self.manifest else "connecting"

    def tools(self) -> dict[str, ToolEntry]:
        """Returns the tools that its settings let through, by the names that the model sees."""
        included, excluded = self.declared.include_tools, self.declared.exclude_tools
        chosen = None if included is None else {name.partition("(")[0] for name in included}
        return {
            tool_name(self.name, tool.name): tool
            for tool in (self.manifest.tools if self.manifest else ())
            if (chosen is None or tool.name in chosen) and tool.name not in excluded
        }

    def without_secrets(self, text: str) -> str:
        """Removes its keys and headers from an error, which the model and transcript will get."""
        env = self.config.env | self.declared.env
        given = {name: value for name, value in env.items() if re.search(SECRET_NAME, name)}
        secrets = {name: str(value) for name, value in (given | self.declared.headers).items()}
        return Endpoint(self.url, "", headers=secrets).without_secrets(text)

    async def session(self, sign_in: "BrowserSignIn | None" = None) -> "Connection":
        """Returns the connection, and starts it if needed. Raises ToolError.

        Callers share one start, which continues if they are cancelled.
        """
        if self._starting is None or (self._starting.done() and self.status != "connected"):
            self._starting = asyncio.create_task(self._start(sign_in))
            self._starting.add_done_callback(lambda task: task.cancelled() or task.exception())
        starting = self._starting
        await asyncio.wait([starting])
        if starting.cancelled():
            raise ToolError("mcp", f"The MCP server {self.name} was stopped as it started.")
        return starting.result()

    async def close(self) -> None:
        if starting := self._starting:
            self._starting = None
            starting.cancel()
            await asyncio.wait([starting])
        if session := self._connection:
            await session.close()
            self._connection = None

    def _take_manifest(self, manifest: McpManifest) -> None:
        if manifest != self.manifest:
            self.manifest = manifest
            write_manifest(self._file, manifest)
        self.on_manifest()

    async def _start(self, sign_in: "BrowserSignIn | None") -> "Connection":
        await import_aside("vivace.features.mcp.connection")
        from vivace.features.mcp.connection import Connection
        from vivace.features.mcp.remote import HttpTransport
        from vivace.features.mcp.stdio import StdioTransport

        if self._connection:
            await self._connection.close()
        self._connection = connection = Connection(
            self.name,
            partial(HttpTransport, self.name, self.url, self.declared, self.config, sign_in)
            if self.url
            else partial(StdioTransport, self.declared, self.folder, self.config.child_env),
            request_s=self.declared.timeout / 1000,
            idle_s=self.config.settings.mcp.tool_idle_timeout_ms / 1000 or None,
            without_secrets=self.without_secrets,
            on_manifest=self._take_manifest,
        )
        start_s = SIGN_IN_SECONDS if sign_in else self.declared.discovery_timeout_ms / 1000
        await connection.open(start_s)
        return connection


async def import_aside(module: str) -> None:
    """Imports a module in a thread, since the SDK takes over a second to load.

    The thread is not one of asyncio's own, which an exit would wait for.
    """
    pool = ThreadPoolExecutor(1)
    imported = pool.submit(import_module, module)
    pool.shutdown(wait=False)
    await asyncio.wrap_future(imported)
