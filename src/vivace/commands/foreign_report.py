"""Describes the files of Claude Code and Codex: which are in use, and how to use the others."""

from collections.abc import Iterator

from vivace.commands.custom_files import load_commands
from vivace.commands.dispatch import RESERVED
from vivace.config.load import Config
from vivace.config.other_agents import SOURCES
from vivace.core.text import first_few
from vivace.foreign.survey import Survey, survey

MAX_NAMED_IN_USE = 20


def foreign_report(config: Config) -> Iterator[str]:
    if config.is_safe_mode:
        return
    found = survey(config, is_thorough=True)
    yield from filter(None, [found.store_problem])
    for source in SOURCES:
        if used := found.names(e for e in found.entries if e.is_used and e.source is source):
            yield f"In use from {source.title}: {first_few(used, MAX_NAMED_IN_USE)}."
    for entry in found.entries:
        if missing := found.missing(entry):
            state = "Used without its grants" if entry.is_used else "Left out"
            grants = f" ({'; '.join(entry.grants)})" if entry.grants else ""
            how = " and ".join(f"vivace consent {key} yes" for key in missing)
            yield found.shorten(f"{state}: {entry.path}{grants}. To use it, run {how}.")
    problems = [found.shorten(entry.problem) for entry in found.entries if entry.problem]
    yield from (f"Passed over: {text}" for text in (*problems, *name_clashes(config, found)))


def name_clashes(config: Config, found: Survey) -> Iterator[str]:
    """Names their commands and skills whose slash command is one of Vivace's, or of the user's."""
    owners = {command.name.casefold(): str(command.path) for command in load_commands(config)}
    owners |= dict.fromkeys(RESERVED.split(), "a built-in command")
    for name, skill in found.skills.items():
        if skill.user_invocable and (owner := owners.get(name.casefold())):
            yield found.shorten(f"{skill.path}: /{name} is {owner}. To use both, rename it.")
