"""One declared server: started when it is first needed, and again after it has failed."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import TYPE_CHECKING

from vivace.config.load import Config
from vivace.config.schema import McpServer
from vivace.core.tool import ToolError
from vivace.models.endpoint import Endpoint
from vivace.tools.mcp.names import prefix_of, tool_name
from vivace.tools.mcp.offer import Offer, ToolEntry, offer_file, read_offer, write_offer

if TYPE_CHECKING:
    from vivace.tools.mcp.oauth import SignIn
    from vivace.tools.mcp.session import Session

SECRET_NAME = r"(?i)(KEY|TOKEN|SECRET|PASSWORD)$"


class Server:
    def __init__(self, name: str, declared: McpServer, config: Config) -> None:
        self.name, self.declared, self.config = name, declared, config
        self.prefix = prefix_of(name)
        self.folder = config.folder / (declared.cwd or "")
        self.url = declared.http_url or declared.url or ""
        self._file = offer_file(declared, self.folder)
        self.offer = read_offer(self._file)
        self.on_offer: Callable[[], None] = lambda: None
        self._session: Session | None = None
        self._starting: asyncio.Task[Session] | None = None

    @property
    def fault(self) -> str:
        """Why its last session ended."""
        return self._session.fault if self._session else ""

    @property
    def status(self) -> str:
        if self._starting and not self._starting.done():
            return "connecting"
        if self._session:
            return "disconnected" if self.fault else "connected"
        return "cached" if self.offer else "connecting"

    def tools(self) -> dict[str, ToolEntry]:
        """Those that its declaration lets through, by the names that the model sees."""
        included, excluded = self.declared.include_tools, self.declared.exclude_tools
        chosen = None if included is None else {name.partition("(")[0] for name in included}
        return {
            tool_name(self.name, tool.name): tool
            for tool in (self.offer.tools if self.offer else ())
            if (chosen is None or tool.name in chosen) and tool.name not in excluded
        }

    def without_secrets(self, text: str) -> str:
        """Its errors reach the model and the transcript, and may quote what it was given."""
        env = self.config.env | self.declared.env
        given = {name: value for name, value in env.items() if re.search(SECRET_NAME, name)}
        secrets = {name: str(value) for name, value in (given | self.declared.headers).items()}
        return Endpoint(self.url, "", headers=secrets).without_secrets(text)

    async def session(self, sign_in: "SignIn | None" = None) -> "Session":
        """Raises ToolError. Callers share one start, which goes on if they are cancelled."""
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
        if session := self._session:
            await session.close()
            self._session = None

    def take_offer(self, offer: Offer) -> None:
        if offer != self.offer:
            self.offer = offer
            write_offer(self._file, offer)
        self.on_offer()

    async def _start(self, sign_in: "SignIn | None") -> "Session":
        await import_aside("vivace.tools.mcp.session")
        from vivace.tools.mcp.session import Session

        if self._session:
            await self._session.close()
        self._session = session = Session(self, sign_in)
        await session.open()
        return session


async def import_aside(module: str) -> None:
    """The SDK takes over a second. Not asyncio's own threads, which an exit would wait for."""
    pool = ThreadPoolExecutor(1)
    imported = pool.submit(import_module, module)
    pool.shutdown(wait=False)
    await asyncio.wrap_future(imported)
