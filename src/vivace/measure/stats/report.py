"""Builds the report that `vivace stats` shows. Its Structs are the `--json` format."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial

import msgspec
from msgspec import Struct

from vivace.config.load import Config
from vivace.config.skills import Skill
from vivace.core.errors import InputError, VivaceError
from vivace.core.text import counted
from vivace.measure.follow_ups import command_hash
from vivace.measure.stats.experiments import Effect
from vivace.measure.stats.figures import Figure, figures
from vivace.measure.stats.shortcuts import ShortcutUse
from vivace.measure.stats.tally import ModelUse, Tally
from vivace.providers.pricing import price_of
from vivace.store.decisions import BatchRecord, DecisionLog, Part, Record

VERSION = 1
MIN_SKILL_USES, MIN_HABIT_SHARE = 3, 0.6
UNIT_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class SkillHabit(Struct):
    """A skill that is usually followed by the same command."""

    name: str
    uses: int
    followed: int  # how often the same command came next
    front_matter: str


class Report(Struct):
    version: int
    turns: int
    conversations: int
    figures: list[Figure]
    seconds: dict[Part, float]
    vetoes: dict[str, int]
    models: dict[str, ModelUse]
    skills: list[SkillHabit]
    experiments: list[Effect]
    warnings: list[str]
    shortcuts: dict[str, ShortcutUse]


def parse_since(text: str) -> float:
    """Converts an age such as 7d, or a date, to Unix time."""
    if ago := re.fullmatch(r"(\d{1,6}) ?([mhdw])", text.strip().lower()):
        return time.time() - int(ago[1]) * UNIT_SECONDS[ago[2]]
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text.strip()).timestamp()
    raise InputError(
        f"{text!r} is neither an age, such as 30m, 12h, 7d or 2w, nor a date, such as 2026-01-31."
    )


def survey(
    config: Config, skills: Mapping[str, Skill], since: float, conversation_id: str = ""
) -> tuple[Report, Tally]:
    """Reads the decision log from `since` on, and returns the report and its raw totals."""
    log = DecisionLog()
    records = (
        _of_conversation(log.read(since), conversation_id) if conversation_id else log.read(since)
    )
    try:
        tally = Tally(partial(price_of, config), records)
    except OSError as error:
        raise VivaceError(f"Cannot read the decision log: {error}.") from None
    warnings = []
    if log.skipped:
        lines = counted(log.skipped, "line")
        warnings.append(
            f"Skipped {lines}, damaged or of another version, from {log.first_skipped} on."
        )
    report = Report(
        VERSION,
        tally.turns,
        len(tally.endings),
        figures(tally),
        {part: round(ms / 1000, 3) for part, ms in tally.parts_ms.items()},
        dict(tally.vetoes.most_common()),
        dict(tally.models),
        list(_habits(tally.after_skills, skills)),
        list(tally.experiments.effects()),
        warnings,
        dict(sorted(tally.shortcuts.uses.items())),
    )
    return report, tally


def _of_conversation(records: Iterator[Record], conversation_id: str) -> Iterator[Record]:
    batches: list[Record] = []  # they come just before their turn, which names the conversation
    for record in records:
        if isinstance(record, BatchRecord):
            batches.append(record)
            continue
        if record.conversation_id == conversation_id:
            yield from (*batches, record)
        batches.clear()


def _habits(after: Mapping[str, Counter[str]], skills: Mapping[str, Skill]) -> Iterator[SkillHabit]:
    for name, hashes in sorted(after.items()):
        ((digest, followed),), uses, skill = hashes.most_common(1), hashes.total(), skills.get(name)
        is_habit = digest and followed >= max(MIN_SKILL_USES, MIN_HABIT_SHARE * uses)
        if is_habit and not (skill and skill.run):
            command = _command_in(skill.body if skill else "", digest) or "<that command>"
            yield SkillHabit(name, uses, followed, f"run: {msgspec.json.encode(command).decode()}")


def _command_in(body: str, digest: str) -> str | None:
    """Finds the command with this hash in a skill's text.

    The log stores only the hash, but the model most likely copied the command from the skill.
    """
    pieces = (piece.strip().removeprefix("$ ") for piece in re.split("[\n`]", body))
    return next((piece for piece in pieces if command_hash(piece) == digest), None)
