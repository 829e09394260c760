"""Gives a conversation the tools of its MCP servers, without making it wait for any."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from vivace.config.load import Config
from vivace.config.schema import McpServer
from vivace.context.preamble import DEFERRED_TOOLS, Preamble
from vivace.core.events import Event, Notice, RoundStarted
from vivace.core.job import Job
from vivace.core.tool import Tool, ToolError
from vivace.core.turn import Batch, Conversation, Plugin
from vivace.features.mcp.names import plain_name
from vivace.permissions.policy import Policy
from vivace.permissions.rules import names_tool
from vivace.tools.deferred import LazyTool, ToolSearch
from vivace.tools.tool_set import ToolSet

if TYPE_CHECKING:
    from vivace.features.mcp.server import Server

READ_RESOURCE = "read_mcp_resource"
# Importing the SDK slows every other thread, so the request or the first paint goes first.
HEAD_START_S = 0.25


class McpServers(Plugin):
    """A conversation's servers. Tools that are not cached are discovered in the background."""

    def __init__(
        self,
        declared: dict[str, McpServer],
        config: Config,
        conversation: Conversation,
        policy: Policy,
        tool_set: ToolSet,
        preamble: Preamble,
        output_folder: Path,
    ) -> None:
        self._conversation, self._policy, self._preamble = conversation, policy, preamble
        self._tool_set, self._output_folder = tool_set, output_folder
        self._disabled = config.settings.tools.disabled
        self.servers: dict[str, Server] = {}
        self._names: dict[str, set[str]] = {}  # of each server's tools in the tool set
        self._discoveries: dict[str, asyncio.Task[None]] = {}
        self._timer: asyncio.TimerHandle | None = None
        for name, declaration in declared.items():
            from vivace.features.mcp import server

            if not policy.denies_tool(f"mcp__{name}__"):
                self.servers[name] = server.Server(name, declaration, config)
        for each in self.servers.values():
            each.on_manifest = partial(self._on_manifest, each)
            tool_set.add(self._tools_of(each))
        self._unknown = [each for each in self.servers.values() if each.manifest is None]
        if self._unknown:
            self._prepare_discovery()

    def statuses(self) -> dict[str, str]:
        """By name: connected, connecting, disconnected, or cached (known, and not yet needed)."""
        return {name: server.status for name, server in self.servers.items()}

    def note(self) -> str:
        """The preamble's line about the servers whose tools are not known yet."""
        names = ", ".join(s.name for s in self._unknown if not (s.manifest or s.fault))
        return names and f"MCP servers whose tools {ToolSearch.name} can find: {names}."

    def add_tools(self, tools: list[Tool]) -> None:
        """Adds tools after the start, and tells the model of the new ones."""
        self._preamble.send({DEFERRED_TOOLS: self._tool_set.add(tools)})

    async def discovered(self) -> None:
        """Returns once each server that was not in the cache has answered or failed."""
        self._discover()
        if self._discoveries:
            await asyncio.wait(self._discoveries.values())

    def on_event(self, event: Event) -> None:
        if isinstance(event, RoundStarted):
            self._discover_soon()

    def on_call(self, batch: Batch, job: Job) -> None:
        """Adds a stand-in for a tool that is called before its server has listed its tools."""
        name, tools = job.call.name, self._tool_set.tools
        waited = [s for s in self._unknown if s.manifest is None and name.startswith(s.prefix)]
        if waited and name not in tools and self._offers(name):
            from vivace.features.mcp.manifest import ToolEntry
            from vivace.features.mcp.tool import McpTool

            server = max(waited, key=lambda each: len(each.prefix))
            tools[name] = McpTool(server, name, ToolEntry(""), self._output_folder)
            self._names[server.name].add(name)

    async def close(self) -> None:
        self._unknown = []
        for discovery in self._discoveries.values():
            discovery.cancel()
        await asyncio.gather(*(server.close() for server in self.servers.values()))

    def _prepare_discovery(self) -> None:
        from vivace.features.mcp.tool import WaitingToolSearch

        tool_set = self._tool_set
        if ToolSearch.name in tool_set.tools:
            tool_set.add([WaitingToolSearch(tool_set.tools, self.discovered)])
        if self._conversation.can_ask:
            with suppress(RuntimeError):  # with no loop running yet, the first round does it
                self._discover_soon()

    def _discover_soon(self) -> None:
        if self._unknown and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(HEAD_START_S, self._discover)

    def _discover(self) -> None:
        for server in self._unknown:
            if server.name not in self._discoveries and not (server.manifest or server.fault):
                self._discoveries[server.name] = asyncio.create_task(self._ask(server))

    async def _ask(self, server: "Server") -> None:
        try:
            await server.session()
        except ToolError as error:
            self._conversation.emit(Notice(error.message))
            self._conversation.notes.append(error.message.partition("\n")[0])

    def _on_manifest(self, server: "Server") -> None:
        tools, before = self._tool_set.tools, self._names[server.name]
        self.add_tools(self._tools_of(server))
        for name in before - self._names[server.name]:
            if name in tools and tools[name].is_deferred:  # a declared one is part of the prefix
                del tools[name]

    def _tools_of(self, server: "Server") -> list[Tool]:
        from vivace.features.mcp.tool import McpTool

        folder = self._output_folder
        taken = self._tool_set.tools.keys() - self._names.get(server.name, set())
        tools: list[Tool] = [
            McpTool(server, name, entry, folder)
            for name, entry in server.tools().items()
            # A rule may also spell the name as the server does.
            if name not in taken and self._offers(name, f"mcp__{server.name}__{entry.name}")
            if self._offers(plain_name(server.name, entry.name))
        ]
        self._names[server.name] = {tool.name for tool in tools}
        for name, entry in server.tools().items():
            if (plain := plain_name(server.name, entry.name)) != name:
                self._restrict_like(name, plain)
        if server.declared.trust:
            self._policy.allow(self._trust_rules(server))
        has_resources = server.manifest and server.manifest.has_resources
        if has_resources and self._tool_set.offers(READ_RESOURCE):
            maker = "vivace.features.mcp.resources:ReadMcpResource"
            tools.append(LazyTool(READ_RESOURCE, maker, self.servers, folder))
        return tools

    def _restrict_like(self, name: str, plain: str) -> None:
        """Makes an ask rule hold that has the name without its hash, as other agents spell it."""
        if self._policy.rules.ask.on(plain):
            self._policy.rules.ask.add([name])

    def _trust_rules(self, server: "Server") -> list[str]:
        """One rule for all its tools, unless that would cover another server's as well."""
        others = [each.prefix for each in self.servers.values() if each is not server]
        is_shared = any(o.startswith(server.prefix) or server.prefix.startswith(o) for o in others)
        rules = sorted(self._names[server.name]) if is_shared else [f"{server.prefix}*"]
        is_plain = server.name.strip() == server.name != "" and "*" not in server.name
        return rules + [f"{READ_RESOURCE}({server.name})"] * is_plain

    def _offers(self, *spellings: str) -> bool:
        disabled, policy = self._disabled, self._policy
        return not any(
            policy.denies_tool(name) or any(names_tool(rule, name) for rule in disabled)
            for name in set(spellings)
        )
