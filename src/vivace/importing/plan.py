"""Decides which of the other agents' items are to be added, are here already, or are refused."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from vivace.config import places
from vivace.config.layers import Entry
from vivace.config.load import Config
from vivace.config.save import add_settings
from vivace.core.gate import Decision
from vivace.core.tool import Access, Kind
from vivace.importing import claude, codex, codex_rules
from vivace.importing.items import Item, readable
from vivace.importing.sources import Source
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.permissions.rules import EXACT, SHELL
from vivace.workspace.folders import Workspace
from vivace.workspace.reading import read_text

EXACT_COMMAND = f"Bash({EXACT}"


class Plan(Struct, frozen=True):
    new: list[Item] = []
    present: list[Item] = []
    refused: list[Item] = []


def make_plan(config: Config, sources: Sequence[Source]) -> Plan:
    items = [item for one in sources for item in readable(one, "everything", _read(one, config))]
    plan, placed = Plan(), dict[tuple[bool, tuple[str, ...]], list[Any]]()
    for item in items:
        if item.refusal:
            plan.refused.append(item)
            continue
        earlier = placed.setdefault((item.source.is_for_project, item.key), [])
        own = list(_own_values(item, config))
        if all(value in earlier or value in own for value in _values(item)):
            plan.present.extend([] if _values(item)[0] in earlier else [item])
        elif reason := _conflict(item, items, earlier, own) or _lapse(item, config):
            plan.refused.append(replace(item, refusal=reason))
            continue
        else:
            plan.new.append(item)
        earlier += _values(item)
    return _without_unlimited(plan)


def carry_out(items: Sequence[Item], folder: Path) -> None:
    """Saves the items. The project's go first, since they may limit what is allowed everywhere."""
    for project in (folder, None):
        chosen = [(i.key, i.value) for i in items if i.source.is_for_project == bool(project)]
        if chosen:
            add_settings(chosen, project)


def _read(source: Source, config: Config) -> Iterator[Item]:
    match source.format:
        case "settings":
            yield from claude.settings_items(source, config)
        case "restrictions":
            yield from claude.restriction_items(source)
        case "state":
            yield from claude.state_items(source, config)
        case "config":
            yield from codex.config_items(source)
        case "hooks":
            yield from codex.hooks_file_items(source)
        case "rules":
            yield from codex_rules.rule_items(source, read_text(source.path))
        case "unsupported":
            yield Item(
                source, "unsupported", "everything", refusal="Vivace reads no file of this kind"
            )


def _values(item: Item) -> list[Any]:
    return item.value if isinstance(item.value, list) else [item.value]


def _own_values(item: Item, config: Config) -> Iterator[Any]:
    """Yields what Vivace's settings have in the item's place, wherever they hold as widely."""
    everywhere = [str(place / places.SETTINGS) for place in places.user_folders()]
    for entry in config.entries:
        if item.source.is_for_project or entry.source in everywhere:
            yield from _values_at(item.key, entry, config)


def _values_at(key: tuple[str, ...], entry: Entry, config: Config) -> list[Any]:
    if entry.key.name == ".".join(key):
        value = entry.value(config.env) if key[0] == "permissions" else entry.written
    elif entry.key.name == key[0] and key[1] in entry.written:
        value = entry.written[key[1]]
    else:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _conflict(item: Item, items: list[Item], earlier: list[Any], own: list[Any]) -> str:
    """Says why a mode or a server, of which there can be only one, does not get its place."""
    if isinstance(item.value, list):
        return ""
    if earlier:
        return "another file above sets it otherwise"
    # A project's may stand in for one that was imported for all projects, as it did there.
    wider = [i.value for i in items if i.key == item.key and not i.source.is_for_project]
    if any(not item.source.is_for_project or value not in wider for value in own):
        return "your settings have one already, which stays"
    return ""


def _lapse(item: Item, config: Config) -> str:
    """Says why an item would have no effect here."""
    if item.kind == "hook" and config.settings.disable_all_hooks:
        return "disableAllHooks is set in Vivace's settings"
    if item.kind == "allow" and (rule := item.value[0]).startswith(EXACT_COMMAND):
        line = rule[len(EXACT_COMMAND) : -1]
        if not {*line}.isdisjoint("|&;<>$`\n"):
            policy = Policy(Workspace(config.folder), Mode.DEFAULT, allow=[rule])
            access = Access(SHELL, Kind.EXECUTE, {}, config.folder, line)
            if policy.judge(access).decision is not Decision.ALLOW:
                return "an exact rule here is one command, with no variable or redirection"
    return ""


def _without_unlimited(plan: Plan) -> Plan:
    """Refuses whatever grants something that a refused item would have limited."""
    limiting = [item for item in plan.refused if item.limits]
    for item in [item for item in plan.new if item.allows]:
        for other in limiting:
            is_limited = "*" in other.limits or other.limits & item.allows
            if is_limited and (other.source.agent == item.source.agent or other.kind == "server"):
                what = f"{other.label} in {other.source.path.name}"
                plan.new.remove(item)
                plan.refused.append(replace(item, refusal=f"it must not come without {what}"))
                break
    return plan
