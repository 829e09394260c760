"""Which tools a conversation has, and in what order. The rare ones load on first use."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from vivace.config.skills import Skill, load_skills, without_command
from vivace.core.tool import Access, Tool
from vivace.features.planning import planning_tools
from vivace.permissions.rules import names_tool
from vivace.permissions.withheld import is_withheld
from vivace.tools.deferred import LazyTool
from vivace.tools.save_memory import SaveMemory
from vivace.tools.table import builtin_tools

if TYPE_CHECKING:
    from vivace.features.lsp.servers import LanguageServers
    from vivace.session.session import Parts


def tools_for(parts: "Parts") -> list[Tool]:
    own = (tool for tool in _own_tools(parts) if is_offered(parts, tool.name))
    return [*own, *parts.options.tools]


def is_offered(parts: "Parts", name: str) -> bool:
    is_kept_back = parts.options.is_one_shot and is_withheld(parts.settings, name)
    return _is_on(parts, name) and not is_kept_back and not parts.policy.denies_tool(name)


def skills_for(parts: "Parts") -> dict[str, Skill]:
    """A skill's command stands for a call of the shell tool, so it is off when that is."""
    skills = load_skills(parts.config)
    if _is_on(parts, "run_shell_command"):
        return skills
    return {name: without_command(skill) for name, skill in skills.items()}


def language_servers(parts: "Parts") -> "LanguageServers | None":
    if not parts.settings.lsp.enabled or parts.config.is_safe_mode:
        return None
    from vivace.features.lsp.servers import LanguageServers

    servers = LanguageServers(parts.config, parts.tool_context)
    if not servers.all:
        parts.config.warn("No language server will run: none is named in a trusted .lsp.json.")
    return servers if servers.all else None


def _is_on(parts: "Parts", name: str) -> bool:
    tools = parts.settings.tools
    is_chosen = not tools.core or any(names_tool(rule, name) for rule in tools.core)
    return is_chosen and not any(names_tool(rule, name) for rule in tools.disabled)


def _own_tools(parts: "Parts") -> Iterator[Tool]:
    def is_watched(access: Access) -> bool:
        return parts.conversation.is_watched([access])

    tool_context, fetch = parts.tool_context, "vivace.tools.web_fetch.tool:WebFetch"
    yield from builtin_tools(tool_context)
    yield SaveMemory(tool_context)
    yield from parts.background.tools()
    yield from parts.subagents.tools()
    yield from planning_tools(parts)
    yield LazyTool("web_fetch", fetch, tool_context, parts.config, parts.policy, is_watched)
    yield LazyTool("notebook_edit", "vivace.tools.notebook_edit:NotebookEdit", tool_context)
    if parts.language_servers:
        yield LazyTool("lsp", "vivace.features.lsp.tool:Lsp", tool_context, parts.language_servers)
    yield from parts.tool_set.own_tools()
