"""A conversation's language servers. Each starts once the model has seen a file of its own."""

import asyncio
from contextlib import suppress
from pathlib import Path

from vivace.config.load import Config
from vivace.core.events import Event, MessageAdded
from vivace.core.messages import AssistantMessage
from vivace.core.tool import ToolError
from vivace.core.turn import Plugin
from vivace.features.lsp.server import Server
from vivace.features.lsp.settings import server_settings
from vivace.tools.tool_context import ToolContext


class LanguageServers(Plugin):
    def __init__(self, config: Config, tool_context: ToolContext) -> None:
        self.all = [Server(*entry, tool_context) for entry in server_settings(config).items()]
        self.wait_s = config.settings.lsp.diagnostics_ms / 1000
        self._seen: list[str] = []
        self._has_reply = False
        self._openings: set[asyncio.Task[None]] = set()

    def for_file(self, path: Path) -> Server | None:
        return next((s for s in self.all if s.settings.language_of(s.name, path)), None)

    def on_event(self, event: Event) -> None:
        """Opens files early, to know their diagnostics from before an edit."""
        if not isinstance(event, MessageAdded):
            return
        if isinstance(event.message, AssistantMessage):
            self._has_reply = True  # until now, a start would have slowed the first request
        else:
            self._seen += [seen.path for seen in event.message.seen]
        while self._has_reply and self._seen:
            if server := self.for_file(path := Path(self._seen.pop())):
                self._openings.add(task := asyncio.create_task(_open(server, path)))
                task.add_done_callback(self._openings.discard)

    async def close(self) -> None:
        for task in self._openings:
            task.cancel()
        await asyncio.gather(*(server.close() for server in self.all))


async def _open(server: Server, path: Path) -> None:
    with suppress(ToolError):  # whoever needs the server next is told
        await server.sync(path)
