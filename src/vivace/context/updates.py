"""Which of the preamble's facts a history lacks, or has in an older form."""

import re
from collections.abc import Iterable, Iterator

from vivace.context.prompt import PLAN_OFF, PLAN_ON
from vivace.core.messages import Addendum, Message, UserMessage, paragraphs

SECTION = r'(?s)<instructions from="[^\n]*">\n.*?\n</instructions>|[^\n]+(?:\n[^\n]+)*'
CHANGED = "What follows has changed since it was given above."


def news(preamble: str, history: Iterable[Message], waiting: Iterable[str]) -> list[str]:
    """The note that brings the model up to date, if it needs one."""
    told = {
        _subject(section): section
        for text in (*notes_in(history), *waiting)
        for section in re.findall(SECTION, text)
    }
    if not told:
        return [preamble]
    sections = re.findall(SECTION, preamble)
    subjects = set(map(_subject, sections))
    sections += filter(None, (_withdrawal(old) for old in told if old not in subjects))
    changed = [section for section in sections if told.get(_subject(section)) != section]
    return [paragraphs(CHANGED, *changed)] if changed else []


def notes_in(history: Iterable[Message]) -> Iterator[str]:
    for message in history:
        if isinstance(message, UserMessage):
            yield message.notes
        elif isinstance(message, Addendum) and not message.seen:
            yield message.text


def _subject(section: str) -> str:
    if section == PLAN_OFF:
        return _subject(PLAN_ON)
    first = section.partition("\n")[0]
    return first if first.startswith("<") else first.partition(":")[0]


def _withdrawal(subject: str) -> str:
    if subject == _subject(PLAN_ON):
        return PLAN_OFF
    if subject.startswith("<instructions "):
        return f"{subject}\n(These no longer apply.)\n</instructions>"
    return f"{subject}: none." if subject.startswith("Skills ") else ""
