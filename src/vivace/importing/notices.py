"""Tells the user what waits for `vivace import`. Nothing here raises for a fault in their files."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from vivace.config.load import Config
from vivace.core.errors import ConfigError
from vivace.core.text import counted, first_few
from vivace.importing.sources import AGENTS, Source, find_sources
from vivace.store.files import home
from vivace.workspace.reading import read_object

if TYPE_CHECKING:
    from vivace.importing.items import Item

COMMAND = "vivace import"
NOUNS = {"deny": "deny rule", "ask": "ask rule", "allow": "allow rule", "hook": "hook"}
NOUNS |= {"server": "MCP server", "off": "switched-off server", "mode": "mode", "folder": "folder"}
NAMED = "import-notices.json"
MAX_NAMED = 500  # files and folders that are remembered
# At a first start, a larger file is named without being read. Most of ~/.claude.json is skipped.
MAX_STATE_BYTES, MAX_OTHER_BYTES = 1_000_000, 30_000


def rule_warning(config: Config) -> str:
    """Returns the warning for every start: that some of their deny and ask rules do not hold."""
    sources = [s for s in find_sources(config.folder) if s.format in ("settings", "rules")]
    if not sources:
        return ""
    from vivace.importing.restrictions import missing_restrictions

    if not (missing := missing_restrictions(config, sources)):
        return ""
    files = first_few([*dict.fromkeys(item.source.label(config.folder) for item in missing)])
    why = "To see why" if all(item.refusal for item in missing) else "To bring them over"
    return f"Deny or ask rules in {files} do not hold in Vivace. {why}, run: {COMMAND}"


def first_start_notices(config: Config, *, is_script: bool) -> list[str]:
    """Names what else waits, once for each file. What a script was told, a user may not see."""
    if config.is_safe_mode or not (sources := find_sources(config.folder)):
        return []
    mark = "script " * is_script
    keys = [f"{mark}{source.path}" for source in sources]
    keys += [f"{mark}{config.folder}"] * any(source.format == "state" for source in sources)
    named = _named()
    if all(ascii(key) in named for key in keys):
        return []
    _remember([*map(ascii, keys)])
    from vivace.importing.plan import make_plan

    large = list(filter(_is_large, sources))
    waiting = []
    for item in make_plan(config, [source for source in sources if source not in large]).new:
        is_of_folder = item.source.format == "state" and item.source.is_for_project
        key = f"{mark}{config.folder if is_of_folder else item.source.path}"
        if item.kind not in ("deny", "ask") and ascii(key) not in named:
            waiting.append(item)
    parts = list(summaries(config, waiting))
    parts += [
        ("any MCP servers in " if source.format == "state" else "") + source.label(config.folder)
        for source in large
        if ascii(f"{mark}{source.path}") not in named
    ]
    return [f"Not in use yet: {'; '.join(parts)}. To bring them over, run: {COMMAND}"] * bool(parts)


def waiting_servers(config: Config) -> list[str]:
    """Returns a line for each agent that has MCP servers which Vivace does not."""
    from vivace.importing.plan import make_plan

    new, lines = make_plan(config, find_sources(config.folder)).new, []
    for agent, title in AGENTS.items():
        if names := [i.key[1] for i in new if i.kind == "server" and i.source.agent == agent]:
            lines.append(f"{title} has {', '.join(names)}. To use here, run: {COMMAND} {agent}")
    return lines


def summaries(config: Config, items: Sequence["Item"]) -> Iterator[str]:
    """Yields what each file holds, as in "1 hook, 2 MCP servers (a, b) in ~/.claude.json"."""
    for file in dict.fromkeys(item.source.label(config.folder) for item in items):
        own = [item for item in items if item.source.label(config.folder) == file]
        names = first_few([item.key[1] for item in own if item.kind == "server"], 5)
        parts = (
            counted(count, NOUNS[kind]) + f" ({names})" * (kind == "server")
            for kind, count in Counter(item.kind for item in own).items()
        )
        yield f"{', '.join(parts)} in {file}"


def _is_large(source: Source) -> bool:
    limit = MAX_STATE_BYTES if source.format == "state" else MAX_OTHER_BYTES
    return os.path.getsize(source.path) > limit


def _named() -> list[str]:
    with suppress(ConfigError):
        if isinstance(named := read_object(home() / NAMED).get("named"), list):
            return named
    return []


def _remember(keys: list[str]) -> None:
    from vivace.config.save import editing, write_object

    with suppress(ConfigError), editing(path := home() / NAMED):  # else they are named again
        named = [key for key in _named() if key not in keys] + keys
        write_object(path, {"version": 1, "named": named[-MAX_NAMED:]}, is_private=True)
