"""Reads Claude Code's agent files."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from vivace.config.agents import FORK, MODES, AgentKind
from vivace.config.other_agents import CLAUDE
from vivace.core.errors import ConfigError
from vivace.foreign.header import Header
from vivace.foreign.screening import Place, Screening
from vivace.importing.tools import TOOLS
from vivace.providers.selection import known_models

UNSUPPORTED_KEYS = ("mcpServers", "skills", "memory")
OWN_NAMES = TOOLS | {"MultiEdit": "edit", "NotebookRead": "read_file"}
# Vivace has further tools that do the work of these, so refusing one refuses those too.
ALSO_REFUSED = {
    "bash": ("monitor",),
    "edit": ("notebook_edit",),
    "glob": ("list_directory",),
    "read": ("zoom_image", "lsp"),
}


def read_agents(screening: Screening, own: Mapping[str, AgentKind]) -> dict[str, AgentKind]:
    """Returns those whose names are free, by lower-case name. The project's win."""
    found: dict[str, AgentKind] = {}
    for folder in screening.folders(CLAUDE, "agents"):
        for place in screening.markdown_below(folder):
            with screening.reading(place):
                header = Header(place.path)
                if not (header.text("name") or header.text("description")):
                    continue  # a README, or the like
                kind = _kind(header, known_models(screening.config))
                key = kind.name.casefold()
                if other := own.get(key) or found.get(key):
                    if other.body != kind.body:
                        owner = other.path or "A built-in agent"
                        problem = f"{owner} has the same name. To use both, rename it."
                        screening.remark(place, f"{place.path}: {problem}")
                elif screening.admit(place, _grants(kind), works_without_grants=True):
                    _remark_on_gaps(screening, place, header)
                    is_free = screening.may_grant(place)
                    found[key] = kind if is_free else replace(kind, model="", may_loosen=False)
    return found


def _kind(header: Header, models: list[str]) -> AgentKind:
    path, turns = header.path, header.text("maxTurns")
    name = re.sub(r"[^\w:.-]", "-", header.text("name") or path.stem)
    mode = re.sub(r"[\s_-]", "", header.text("permissionMode")).lower()
    if name.casefold() == FORK:
        raise ConfigError(f"{path}: a built-in agent has the same name. To use both, rename it.")
    if mode not in MODES:
        raise ConfigError(f"{path}: permissionMode: {mode} is no approval mode.")
    if not re.fullmatch(r"(?:[1-9][0-9]{0,8})?", turns):
        raise ConfigError(f"{path}: maxTurns must be a whole number above 0.")
    if header.value("hooks"):
        raise ConfigError(f"{path}: Vivace runs no hooks of an agent, so it would be unguarded.")
    tools = ("*",) if header.value("tools") is None else header.tools("tools")
    return AgentKind(
        name,
        header.text("description"),
        header.body,
        path,
        model=header.text("model") if header.text("model") in models else "",
        tools=tuple(OWN_NAMES.get(tool, tool) for tool in tools if not _is_partial(tool)),
        disallowed_tools=tuple(
            tool for entry in header.tools("disallowedTools") for tool in _refused(entry)
        ),
        approval_mode=MODES[mode],
        max_turns=int(turns) if turns else None,
        background=header.flag("background"),
        is_isolated=header.text("isolation") == "worktree",
    )


def _refused(entry: str) -> tuple[str, ...]:
    """The tools that an entry of `disallowedTools` takes away, whole even if it names a part."""
    name = entry.partition("(")[0]
    return OWN_NAMES.get(name, name), *ALSO_REFUSED.get(name.lower(), ())


def _is_partial(tool: str) -> bool:
    """Whether the entry names a part of a tool, as `Bash(git diff:*)` does."""
    return "(" in tool and not tool.endswith("(*)")


def _grants(kind: AgentKind) -> list[str]:
    return [
        *([f"sets the approval mode {kind.approval_mode}"] if kind.has_loose_mode else []),
        *([f"chooses the model {kind.model}"] if kind.model else []),
    ]


def _remark_on_gaps(screening: Screening, place: Place, header: Header) -> None:
    gaps = [f"`{key}` is not supported" for key in UNSUPPORTED_KEYS if header.value(key)]
    tools = header.tools("tools")
    whole = {entry.partition("(")[0] for entry in tools if not _is_partial(entry)}
    withheld = [entry for entry in tools if entry.partition("(")[0] not in whole]
    withheld += filter(_is_partial, header.tools("disallowedTools"))
    if withheld:
        names = " or ".join(dict.fromkeys(entry.partition("(")[0] for entry in withheld))
        gaps.append(
            f"the agent runs without {names}, since it gets a tool whole or not at all, "
            f"and {withheld[0]} is a part"
        )
    if gaps:
        screening.remark(place, f"{place.path}: {'; '.join(gaps)}.", is_used=True)
