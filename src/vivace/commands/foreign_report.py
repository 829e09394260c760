"""Describes the files of Claude Code and Codex: which are in use, and how to use the others."""

from collections.abc import Iterator

from vivace.commands.custom_files import load_commands
from vivace.commands.dispatch import RESERVED
from vivace.config.load import Config
from vivace.config.other_agents import OTHER_AGENTS
from vivace.core.text import first_few
from vivace.foreign.screening import Entry
from vivace.foreign.survey import Survey, survey

MAX_NAMED_IN_USE = 20


def foreign_report(config: Config) -> list[str]:
    used, unused = used_and_unused(config)
    return used + unused


def used_and_unused(config: Config) -> tuple[list[str], list[str]]:
    """Returns the lines about the files that are in use, and those about the rest."""
    if config.is_safe_mode:
        return [], []
    found = survey(config, is_thorough=True)
    used = [
        f"In use from {agent.title}: {first_few(names, MAX_NAMED_IN_USE)}."
        for agent in OTHER_AGENTS
        if (names := found.names(e for e in found.entries if e.is_used and e.agent is agent))
    ]
    unused = found.store_problem, *_without_consent(found), *found.problems
    return used, [found.shorten(text) for text in (*unused, *name_clashes(config, found)) if text]


def _without_consent(found: Survey) -> Iterator[str]:
    """Files that need the same consent share a line, unless they run or allow something."""
    groups: dict[tuple[str, str], list[Entry]] = {}
    for entry in found.entries:
        if missing := found.missing(entry):
            state = "Used without its grants" if entry.is_used else "Left out"
            grants = f" ({'; '.join(entry.grants)})" if entry.grants else ""
            how = " and ".join(f"vivace consent {key} yes" for key in missing)
            groups.setdefault((state, f"{grants}. To use that, run {how}."), []).append(entry)
    for (state, ending), entries in groups.items():
        yield f"{state}: {', '.join(found.names(entries))}{ending}"


def name_clashes(config: Config, found: Survey) -> Iterator[str]:
    """Names their commands and skills whose slash command is one of Vivace's, or of the user's."""
    owners = {command.name.casefold(): str(command.path) for command in load_commands(config)}
    owners |= dict.fromkeys(RESERVED.split(), "a built-in command")
    for name, skill in found.skills.items():
        if skill.user_invocable and (owner := owners.get(name.casefold())):
            yield f"Passed over: {skill.path}: /{name} is {owner}. To use both, rename it."
