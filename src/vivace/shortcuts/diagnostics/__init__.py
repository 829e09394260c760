"""Sends a language server's new errors with the results of edits."""

from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.shortcuts.outbox.plugin import Outbox


def setup(services: Services, registry: Registry) -> None:
    if not services.config.settings.lsp.enabled:
        return
    # Imported only now, since most conversations have no language server.
    from vivace.features.lsp.servers import LanguageServers
    from vivace.shortcuts.diagnostics.plugin import Diagnostics

    if servers := registry.find(LanguageServers):
        filter = registry.require(Outbox).filter
        registry.plugin(Phase.SHORTCUTS, Diagnostics(servers, filter, services.tool_context))
