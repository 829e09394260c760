"""Wires in web_fetch, notebook_edit and lsp, without importing them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from vivace.core.tool import Access, Tool
from vivace.tools.deferred import LazyTool

if TYPE_CHECKING:
    from vivace.agent.parts import Parts
    from vivace.tools.lsp.servers import LanguageServers


def language_servers(parts: "Parts") -> "LanguageServers | None":
    if not parts.settings.lsp.enabled or parts.config.is_safe_mode:
        return None
    from vivace.tools.lsp.servers import LanguageServers

    servers = LanguageServers(parts.config, parts.toolbox)
    if not servers.all:
        parts.config.warn("No language server will run: none is named in a trusted .lsp.json.")
    return servers if servers.all else None


def rare_tools(parts: "Parts") -> Iterator[Tool]:
    def is_watched(access: Access) -> bool:
        return parts.conversation.is_watched([access])

    toolbox, fetch = parts.toolbox, "vivace.tools.web_fetch:WebFetch"
    yield LazyTool("web_fetch", fetch, toolbox, parts.config, parts.policy, is_watched)
    yield LazyTool("notebook_edit", "vivace.tools.notebook_edit:NotebookEdit", toolbox)
    if parts.language_servers:
        yield LazyTool("lsp", "vivace.tools.lsp.tool:Lsp", toolbox, parts.language_servers)
