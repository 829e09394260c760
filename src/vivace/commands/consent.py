"""Asks for consent to use the files of Claude Code and Codex, at the start or by `/consent`."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from vivace.commands.foreign_report import foreign_report
from vivace.config.load import Config
from vivace.core.errors import ConfigError, InputError
from vivace.core.text import counted, ellipsized, first_few
from vivace.foreign.consent import KEYS, PROJECT, remember_answer
from vivace.foreign.screening import Entry
from vivace.foreign.survey import Survey, survey
from vivace.runtime.command import Command, Host
from vivace.session.session import Session

ANSWERS = ("no", "yes")
ALL_YES = dict.fromkeys(KEYS, True)
MAX_LINES, MAX_LINE_CHARS = 20, 200
SAVED = "Saved. It holds from the next start. An earlier conversation keeps what it was sent."
NOTHING = "No files of Claude Code or Codex are read here."


def commands(session: Session) -> Iterator[Command]:
    yield Command(
        "consent",
        "Allow or refuse the files of Claude Code and Codex",
        partial(_consent, session.config),
        hint="[what yes|no]",
        choices=lambda: KEYS,
    )


async def ask_open_questions(config: Config, host: Host) -> None:
    """Asks each question that some file needs, and that has no saved answer."""
    # A program that drives the terminal through a file could not answer.
    if config.is_safe_mode or config.settings.dual_output.input_file:
        return
    found = survey(config, is_for_questions=True)
    if found.store_problem or not found.waiting:
        return
    supposing = ALL_YES | found.answers  # so that a question also names what its files import
    for key in KEYS:
        if key not in found.answers:
            try:
                supposing[key] = bool(await _ask(survey(config, supposing=supposing), key, host))
            except ConfigError as error:
                host.warn(f"{error} The answer is not saved, so those files are left out.")
                return


async def _consent(config: Config, host: Host, argument: str) -> None:
    match argument.lower().split():
        case [key, answer] if key in KEYS and answer in ANSWERS:
            remember_answer(config.folder, key, answer == "yes")
            host.say(SAVED)
        case [] | ["claude" | "codex" | "project"] as words:
            answers = []
            found = survey(config, supposing=ALL_YES, is_thorough=True)
            for key in () if config.is_safe_mode else words or KEYS:
                answers.append(await _ask(found, key, host))
            is_saved = any(answer is not None for answer in answers)
            host.say(SAVED if is_saved else "\n".join(foreign_report(config)) or NOTHING)
        case _:
            raise InputError(f"Write /consent, or /consent {'|'.join(KEYS)} yes|no.")


async def _ask(found: Survey, key: str, host: Host) -> bool | None:
    """Asks one question and saves the answer. Returns None if there is no need, or no answer."""
    entries = [e for e in found.entries if key in e.needs and {*found.missing(e)} <= {key}]
    if not entries:
        return None
    if key == PROJECT:
        lines = [f"{entry.path} {grant}" for entry in entries for grant in entry.grants]
        host.say(_listing(found, "This project's files for Claude Code or Codex ask for:", lines))
        question, yes = "May they do that?", "Yes, in this project"
    else:
        title = entries[0].agent.title
        host.say(_listing(found, f"You have personal files for {title}:", _by_folder(entries)))
        host.say(
            "If you use them, their text goes to your model's provider. The answer holds for "
            f"{title}'s files in your home folder, and those that git ignores in any project. "
            "/consent changes it."
        )
        if granting := found.names(e for e in entries if e.grants and PROJECT not in e.needs):
            host.say(f"These also run commands or allow tools when used: {first_few(granting)}.")
        question, yes = f"Use your personal files for {title}?", "Yes"
    if (chosen := await host.choose(question, ["No: leave those out", yes])) is None:
        return None
    remember_answer(found.folder, key, bool(chosen))
    return bool(chosen)


def _by_folder(entries: Sequence[Entry]) -> list[str]:
    """Names the files. Many in one folder share a line."""
    lines = []
    paths = (e.path.parent if e.path.name == "SKILL.md" else e.path for e in entries)
    for folder, group in groupby(paths, key=lambda path: path.parent):
        names = [path.name for path in group]
        lines.append(
            f"{folder}/{names[0]}" if len(names) == 1 else f"{folder}/: {first_few(names, 6)}"
        )
    return lines


def _listing(found: Survey, heading: str, lines: Sequence[str]) -> str:
    shown = [ellipsized(found.shorten(line), MAX_LINE_CHARS) for line in lines[:MAX_LINES]]
    if (more := len(lines) - MAX_LINES) > 0:
        shown.append(f"and {counted(more, 'other')}, which vivace consent lists")
    return "\n  ".join([heading, *shown])
