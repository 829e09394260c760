"""Draws reads, searches and listings that follow each other, and attachments, as one line."""

from collections import defaultdict
from collections.abc import Iterable

from vivace.core.events import Attached
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import DIM, Line
from vivace.frontends.terminal.transcript.calls import MARKS, NOTABLE_S, Call
from vivace.frontends.terminal.transcript.items import Item, Page, Thought

MAX_SUBJECT_CHARS = 2_000


class Attachments(Item):
    """What went with a request. Its text has one name in each line."""

    def draw(self, page: Page) -> list[Line]:
        names = self.text.split("\n")
        if page.is_whole:
            return lines.hanging([(DIM, lines.shown(f"Attached {'; '.join(names)}"))], page.width)
        return [[(DIM, _first_names("  Attached", names, page.width))]]


class Lookups(Item):
    parts: list[Item] = []  # calls, and the thoughts and attachments between them

    @property
    def has_calls(self) -> bool:
        return any(isinstance(part, Call) for part in self.parts)

    def draw(self, page: Page) -> list[Line]:
        subjects = defaultdict[str, dict[str, None]](dict)
        attached, thought_s = [], 0.0
        for part in self.parts:
            if isinstance(part, Call) and part.lookup:
                subject = lines.one_line(part.lookup.subject, MAX_SUBJECT_CHARS)
                subjects[part.lookup.verb][subject] = None
            elif isinstance(part, Thought):
                thought_s += part.seconds
            else:
                attached += part.text.split("\n")
        if not subjects:
            return Attachments("\n".join(attached)).draw(page)
        line: Line = []
        for verb, names in subjects.items():
            line += [(DIM, " ·") if line else MARKS["done"], ("bold", f" {verb} ")]
            line.append(("", ", ".join(names)))
        if attached:
            line.append((DIM, _first_names(" · attached", attached, page.width)))
        if thought_s >= NOTABLE_S:
            line.append((DIM, f" · thought for {lines.duration(thought_s)}"))
        return lines.hanging(line, page.width)


def attachments(attached: Iterable[Attached]) -> Attachments:
    """Names one request's attachments, files first."""
    labels = defaultdict[str, list[str]](list)
    for one in sorted(attached, key=lambda one: not one.file):
        labels[one.file or one.label].append(one.label)
    names = (own[0] if len(own) == 1 else f"{f}, {len(own)} parts" for f, own in labels.items())
    return Attachments("\n".join(name.replace("\n", " ") for name in names))


def _first_names(verb: str, names: list[str], width: int) -> str:
    """Lists as many names as fit, and counts the others."""
    for count in range(min(len(names), max(width, 1)), 0, -1):
        start = f"{verb} {'; '.join(names[:count])}"
        end = f"; and {len(names) - count:,} more" if count < len(names) else ""
        if lines.columns(start + end) < width:
            break
    return lines.one_line(start, max(width - len(end), 1)) + end
