"""Connects to MCP servers, for their tools, prompts and resources."""

from vivace.features.mcp.servers import McpServers
from vivace.features.mcp.settings import mcp_servers
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services


def setup(services: Services, registry: Registry) -> None:
    options, output_folder = services.options, services.tool_context.output_folder
    servers = McpServers(
        mcp_servers(services.config, options.mcp_servers, options.allowed_mcp_servers),
        services.config,
        services.conversation,
        services.policy,
        services.tool_set,
        services.context.preamble,
        output_folder,
    )
    registry.plugin(Phase.TOOLS, registry.provide(servers))
    registry.section("mcp", servers.note)
    registry.commands(f"{__name__}.commands", servers, services.config, options.can_ask)
    registry.commands(f"{__name__}.prompts", servers, services.hooks, output_folder)
