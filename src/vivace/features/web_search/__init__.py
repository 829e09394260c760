"""The `web_search` tool. It is on offer only where a search service is configured."""

from vivace.core.errors import ConfigError
from vivace.features.web_search.settings import SearchSettings
from vivace.runtime.registry import Registry
from vivace.runtime.services import Services
from vivace.tools.deferred import LazyTool

TOOL = "vivace.features.web_search.tool:WebSearch"


def setup(services: Services, registry: Registry) -> None:
    settings = SearchSettings(services.config, services.models)
    try:
        if settings.service() is None:
            return
    except ConfigError as error:
        services.tool_set.problems.append(problem := f"web_search is off. {error}")
        services.config.warn(problem)
        return
    searches: dict[str, int] = {}  # by conversation; its subagents share the count
    given = services.tool_context, settings, services.main, searches
    registry.tool(LazyTool("web_search", TOOL, *given, label="Web search"))
