"""Tells the user what waits for `vivace import`. Nothing here raises for a fault in their files."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from vivace.config.load import Config
from vivace.config.notices import first_time
from vivace.config.other_agents import OTHER_AGENTS
from vivace.core.text import counted, first_few
from vivace.importing.sources import Source, find_sources

if TYPE_CHECKING:
    from vivace.importing.items import Item

COMMAND = "vivace import"
NOUNS = {"deny": "deny rule", "ask": "ask rule", "allow": "allow rule", "hook": "hook"}
NOUNS |= {"server": "MCP server", "off": "switched-off server", "mode": "mode", "folder": "folder"}
MISSED = ("unsupported", "unread", "hook", "server")  # named at a first start, if they are refused
WITH_RULES = ("settings", "restrictions", "rules")
# At a first start, a larger file is named without being read. Most of ~/.claude.json is skipped.
MAX_STATE_BYTES, MAX_OTHER_BYTES = 1_000_000, 30_000


def rule_warning(config: Config) -> str:
    """Returns the warning for every start: that some of their deny and ask rules do not hold."""
    sources = [s for s in find_sources(config.folder) if s.format in WITH_RULES]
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
    keys = [str(source.path) for source in sources]
    keys += [str(config.folder)] * any(source.format == "state" for source in sources)
    if not (new := first_time(keys, is_script=is_script)):
        return []
    from vivace.importing.plan import make_plan

    def is_news(item: "Item") -> bool:
        is_of_folder = item.source.format == "state" and item.source.is_for_project
        return str(config.folder if is_of_folder else item.source.path) in new

    large = list(filter(_is_large, sources))
    plan = make_plan(config, [source for source in sources if source not in large])
    waiting = [item for item in plan.new if is_news(item) and item.kind not in ("deny", "ask")]
    lines = list(_summaries(config, waiting))
    lines += [
        ("any MCP servers in " if source.format == "state" else "") + source.label(config.folder)
        for source in large
        if str(source.path) in new
    ]
    notices = ["\n  ".join([f"Not in use until you run {COMMAND}:", *lines])] * bool(lines)
    lost = [_named(config, item) for item in plan.refused if is_news(item) and item.kind in MISSED]
    names = first_few([*dict.fromkeys(lost)])
    return notices + [f"Passed over: {names}. To see why, run: {COMMAND}"] * bool(lost)


def import_report(config: Config) -> Iterator[str]:
    """Yields a line for whatever is not imported, or cannot be."""
    from vivace.importing.plan import make_plan

    yield from filter(None, [rule_warning(config)])
    plan = make_plan(config, find_sources(config.folder))
    for text in _summaries(config, plan.new):
        yield f"{text}. To bring that over, run: {COMMAND}"
    refused = Counter[str]()
    for item in plan.refused:
        if item.kind == "unsupported":
            yield f"Passed over: {_named(config, item)}: {item.refusal}."
        elif item.kind != "other":
            refused[item.source.label(config.folder)] += 1
    for file, count in refused.items():
        yield f"{counted(count, 'item')} in {file} cannot come over. To see why, run: {COMMAND}"


def waiting_servers(config: Config) -> list[str]:
    """Returns a line for each agent that has MCP servers which Vivace does not."""
    from vivace.importing.plan import make_plan

    new, lines = make_plan(config, find_sources(config.folder)).new, []
    for agent in OTHER_AGENTS:
        if names := [i.key[1] for i in new if i.kind == "server" and i.source.agent == agent]:
            lines.append(
                f"{agent.title} has {', '.join(names)}. To use here, run: {COMMAND} {agent.key}"
            )
    return lines


def _summaries(config: Config, items: Sequence["Item"]) -> Iterator[str]:
    """Yields what each file holds, as in "1 hook, 2 MCP servers (a, b) in ~/.claude.json"."""
    for file in dict.fromkeys(item.source.label(config.folder) for item in items):
        own = [item for item in items if item.source.label(config.folder) == file]
        names = first_few([item.key[1] for item in own if item.kind == "server"], 5)
        parts = (
            counted(count, NOUNS[kind]) + f" ({names})" * (kind == "server")
            for kind, count in Counter(item.kind for item in own).items()
        )
        yield f"{', '.join(parts)} in {file}"


def _named(config: Config, item: "Item") -> str:
    # The label of a hook or of an unread line quotes a command, which may hold a key.
    what = {"hook": "a hook", "unread": "an unreadable part"}.get(item.kind, item.label)
    return f"{what} in {item.source.label(config.folder)}"


def _is_large(source: Source) -> bool:
    limit = MAX_STATE_BYTES if source.format == "state" else MAX_OTHER_BYTES
    return os.path.getsize(source.path) > limit
