"""Everything that is set up for a conversation, apart from the shortcuts."""

from collections.abc import Callable

from vivace.config.schema import WebSearchSettings
from vivace.context.files import load_path_rules
from vivace.context.path_notes import PathNotes, load_path_notes
from vivace.features import background, hooks, lsp, mcp, planning, skills, subagents
from vivace.runtime.prepared import Preparer
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.tools.deferred import CallTool, ToolSearch
from vivace.tools.table import builtin_tools, lazy_tools


def _builtin_tools(services: Services, registry: Registry) -> None:
    registry.plugin(Phase.TOOLS, services.tool_set)
    for tool in builtin_tools(services.tool_context):
        registry.tool(tool)


def _lazy_tools(services: Services, registry: Registry) -> None:
    context, conversation = services.tool_context, services.conversation
    for tool in lazy_tools(context, services.config, services.policy, conversation):
        registry.tool(tool)


def _web_search(services: Services, registry: Registry) -> None:
    """It is imported only if something could switch it on."""
    config, host = services.config, services.models.primary.endpoint.host
    is_set = config.settings.tools.web_search != WebSearchSettings()
    if is_set or "ENABLE_WEB_SEARCH" in config.env or host.endswith(".aliyuncs.com"):
        from vivace.features import web_search

        web_search.setup(services, registry)


def _search_and_library_tools(services: Services, registry: Registry) -> None:
    registry.tool(ToolSearch(services.tool_set.tools))
    registry.tool(CallTool())
    for tool in services.options.tools:
        tool.max_result_chars = None  # so that the caller's setting decides
    services.tool_set.add(services.options.tools)  # the caller's own, which no setting keeps back


def _prepared_messages(services: Services, registry: Registry) -> None:
    registry.plugin(Phase.PREPARE, Preparer())


def _path_notes(services: Services, registry: Registry) -> None:
    offered = services.tool_context.skills.values() if services.tool_set.offers("skill") else ()
    rules = [*services.foreign.path_rules] if services.foreign else []
    rules += load_path_rules(services.config, services.policy.hides)
    if notes := load_path_notes(services.config, rules, offered):
        registry.plugin(
            Phase.NOTES, registry.provide(PathNotes(notes, services.conversation.standing))
        )


# Tools are declared in this order, which is part of the cached prefix.
FEATURES: tuple[Callable[[Services, Registry], None], ...] = (
    _builtin_tools,
    _prepared_messages,
    _path_notes,
    skills.setup,
    background.setup,
    subagents.setup,
    planning.setup,
    _lazy_tools,
    _web_search,
    lsp.setup,
    _search_and_library_tools,
    mcp.setup,  # after all other tools, so that no server can take one of their names
    hooks.setup,
)
