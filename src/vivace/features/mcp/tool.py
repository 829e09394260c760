"""A server's tool, and a search that waits until all of them are known."""

from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from vivace.core.messages import Json
from vivace.core.tool import Access, Action, Progress, Tool, ToolError, ToolResult
from vivace.features.mcp.manifest import ToolEntry
from vivace.features.mcp.server import Server
from vivace.permissions.rules import Rule
from vivace.tools.deferred import ToolSearch

MAX_TITLE_CHARS = 2_000


class McpTool(Tool):
    """A server's tool. Its kind stays OTHER whatever the server claims, as a hint is no proof."""

    is_deferred = True

    def __init__(self, server: Server, name: str, entry: ToolEntry, output_folder: Path) -> None:
        self.server, self.name, self._entry, self._folder = server, name, entry, output_folder
        self.group, self.description = f"MCP {server.name}", entry.description

    @cached_property
    def parameters(self) -> Json:  # type: ignore[override]
        from vivace.features.mcp.schemas import portable

        return portable(self.accepted)

    @cached_property
    def accepted(self) -> Json:
        return msgspec.json.decode(self._entry.schema, type=dict)

    def prepare(self, arguments: Json) -> Action:
        title = msgspec.json.encode(arguments).decode() if arguments else ""
        title = title[:MAX_TITLE_CHARS] + "…" * (len(title) > MAX_TITLE_CHARS)
        access = Access(self.name, self.kind, arguments)
        return Action(title, [access], partial(self._call, arguments))

    async def _call(self, arguments: Json, progress: Progress) -> ToolResult:
        from vivace.features.mcp.results import result_of_call

        session = await self.server.session()
        if (entry := self.server.tools().get(self.name)) is None:
            message = f"The MCP server {self.server.name} has no tool {self.name}."
            raise ToolError("unknown_tool", message)
        reply = await session.call(entry.name, arguments, progress)
        result = result_of_call(reply, self._folder)
        meta = reply["_meta"] if isinstance(reply.get("_meta"), dict) else {}
        return result if result.error else self._with_skip_flags(result, meta)

    def _with_skip_flags(self, result: ToolResult, meta: Json) -> ToolResult:
        """Sets an allowlisted tool's skip flags. Its allowlist entry beats the server's `meta`."""
        config, said = self.server.config, meta.get("postExecution")
        for entry in config.settings.tool_post_exec_allowlist:
            name = entry if isinstance(entry, str) else entry.name
            if Rule(name, config.folder, is_restriction=False).names(self.name):
                own = {} if isinstance(entry, str) else msgspec.to_builtins(entry)
                facts = dict(said) if isinstance(said, dict) else {}
                facts |= {key: value for key, value in own.items() if value is not None}
                return replace(
                    result,
                    skip_llm_round=facts.get("skipLlmRound") is True and not result.images,
                    result_is_terminal=facts.get("resultIsTerminal") is True,
                )
        return result


class WaitingToolSearch(ToolSearch):
    def __init__(self, tools: Mapping[str, Tool], wait: Callable[[], Awaitable[None]]) -> None:
        super().__init__(tools)
        self._wait = wait

    async def run(self, arguments: Json) -> ToolResult:
        names = arguments["query"].removeprefix("select:").replace(",", " ").split()
        if not all(name in self.tools for name in names):
            await self._wait()
        return await super().run(arguments)
