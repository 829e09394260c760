"""What a prompt names: files, identifiers, skills."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from vivace.config.skills import Skill
from vivace.core.spans import Span
from vivace.core.tool import Access, Kind, ToolError
from vivace.shortcuts.attach.mentions import Mention, mentions
from vivace.shortcuts.intent import Intent
from vivace.shortcuts.outbox.bundle import FOUND, NAMED, Bundle
from vivace.shortcuts.outbox.excerpts import enclosing
from vivace.shortcuts.outbox.lookups import Lookups
from vivace.tools.details import SearchDetails
from vivace.workspace.text_file import read_text_file

MAX_IDENTIFIERS = 3
MAX_FILES = 6  # more say little about what is read next
MAX_BLOCKS_IN_FILE = 5


def look_ahead(lookups: Lookups, prompt: str, intent: Intent) -> None:
    """Starts the slow searches early. All of them stay on this machine."""
    words = intent.identifiers[:MAX_IDENTIFIERS]
    lookups.keep_only(set(words))
    for word in words:
        lookups.matches(word)
    root = lookups.tool_context.workspace.root
    if not all(mention.as_written(root) for mention in mentions(prompt, intent)):
        lookups.files()


async def find_file(lookups: Lookups, mention: Mention) -> Path | None:
    workspace = lookups.tool_context.workspace
    return mention.as_written(workspace.root) or mention.among(
        workspace, await lookups.in_time(lookups.files()) or ()
    )


async def fill(bundle: Bundle, lookups: Lookups, prompt: str, intent: Intent) -> None:
    await _add_files(bundle, lookups, prompt, intent)
    for skill in bundle.tool_context.skills.values():
        if _is_plain(skill) and _names(prompt, skill.name):
            _add_skill(bundle, skill)
    for word in intent.identifiers[:MAX_IDENTIFIERS]:
        access = Access("grep_search", Kind.SEARCH, {"pattern": word}, bundle.workspace.root)
        if not bundle.filter.allows(access):
            continue
        found = await lookups.in_time(lookups.matches(word))
        if found and found.is_complete:  # the first matches of a common word say nothing
            _add_matches(bundle, word, found)


async def _add_files(bundle: Bundle, lookups: Lookups, prompt: str, intent: Intent) -> None:
    too_large = []
    for mention in mentions(prompt, intent):
        path = await find_file(lookups, mention)
        file = bundle.open(path) if path else None
        if file and not bundle.add_whole(file, NAMED) and file.lines:
            too_large.append((file, mention.line))
    for file, line in too_large:
        from vivace.shortcuts.attach.large_file import add_parts

        await add_parts(bundle, file, prompt, line)


def _is_plain(skill: Skill) -> bool:
    """Whether using the skill is nothing more than reading it."""
    grants = skill.run or skill.hooks or skill.model or skill.allowed_tools
    is_filled_in = skill.template and re.search(r"[$@]|!`|```!", skill.body)
    return not (grants or is_filled_in or skill.disable_model_invocation)


def _names(prompt: str, word: str) -> bool:
    if word.lower() not in prompt.lower():
        return False
    whole = rf"(?<![\w./-]){re.escape(word)}(?![\w/-]|\.\w)"
    return bool(re.search(whole, prompt, re.ASCII | re.IGNORECASE))


def _add_skill(bundle: Bundle, skill: Skill) -> None:
    if not bundle.filter.allows(
        Access("skill", Kind.READ, {"skill": skill.name}, subject=skill.name)
    ):
        return
    try:
        file = read_text_file(skill.path)
    except ToolError:
        return
    text = f"Its folder is {bundle.workspace.label(skill.folder)}.\n{skill.body}"
    if not bundle.has(file):
        bundle.add(f"skill {skill.name}", text, NAMED, seen=file.seen(True))


def _add_matches(bundle: Bundle, word: str, found: SearchDetails) -> None:
    shown = {
        path for path in {match.path for match in found.matches} if bundle.filter.may_show(path)
    }
    matches = [match for match in found.matches if match.path in shown]
    label = bundle.workspace.label
    text = "\n".join(f"{label(match.path)}:{match.line}:{match.text}" for match in matches)
    for path in found.withheld:
        bundle.filter.hold_back(path)
    is_complete = len(matches) == len(found.matches) and not found.withheld
    name = f"{'all' if is_complete else 'some'} matches of {word}"
    if matches and not bundle.was_sent(name, text):
        bundle.add(name, text, FOUND, is_complete=is_complete)
    paths = dict.fromkeys(match.path for match in matches)
    for file in filter(None, map(bundle.open, paths if len(paths) <= MAX_FILES else ())):
        numbers = [match.line for match in matches if match.path == file.path]
        bundle.add_small_or(file, FOUND, partial(_blocks, numbers))


def _blocks(numbers: list[int], lines: Sequence[str]) -> Iterator[Span]:
    """Finds blocks by indentation, since the first request does not wait for a parser."""
    return (enclosing(lines, number) for number in numbers[:MAX_BLOCKS_IN_FILE])
