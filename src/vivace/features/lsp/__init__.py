"""Language servers, for the `lsp` tool and for diagnostics after an edit."""

from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.tools.deferred import LazyTool


def setup(services: Services, registry: Registry) -> None:
    config, context = services.config, services.tool_context
    if not config.settings.lsp.enabled or config.is_safe_mode:
        return
    from vivace.features.lsp.servers import LanguageServers

    servers = LanguageServers(config, context)
    if not servers.all:
        config.warn("No language server will run: none is named in a trusted .lsp.json.")
        return
    registry.plugin(Phase.TOOLS, registry.provide(servers))
    registry.tool(LazyTool("lsp", f"{__name__}.tool:Lsp", context, servers))
