"""How much of a file to attach: all of it, or the definitions around some lines."""

import asyncio
import re
from collections.abc import Iterable, Sequence

from vivace.core.spans import Span, without
from vivace.core.text import CHARS_PER_TOKEN, estimate_tokens
from vivace.shortcuts.index import sources
from vivace.shortcuts.outbox.bundle import Bundle
from vivace.shortcuts.outbox.excerpts import enclosing, joined
from vivace.workspace.definitions import Definition, definitions, language_of
from vivace.workspace.text_file import TextFile

WHOLE_FILE_TOKENS, REVISITED_FILE_TOKENS = 8_000, 16_000
SIDE_FILE_TOKENS = 1_500  # for a file that is seldom read to its end
MAX_DEFINITION_LINES = 200
NEARBY_LINES = 50
LABEL_TOKENS = 30


class Structure:
    """A file with its definitions. In an unknown language, indentation stands in for them."""

    def __init__(self, file: TextFile, found: Sequence[Definition]) -> None:
        self.file, self.definitions = file, found

    @classmethod
    async def of(cls, file: TextFile) -> "Structure":
        if not language_of(file.path.name):
            return cls(file, [])
        return cls(file, await asyncio.to_thread(definitions, file.path.name, file.text))

    def innermost(self, number: int) -> Definition | None:
        return next((d for d in reversed(self.definitions) if d.first <= number <= d.last), None)

    def span_at(self, number: int) -> Span:
        """The definition that holds the line. Of a very long one, the lines nearby."""
        if (found := self.innermost(number)) is None:
            return enclosing(self.file.lines, number)
        if found.last - found.first < MAX_DEFINITION_LINES:
            return found.first, found.last
        return max(number - NEARBY_LINES, found.first), min(number + NEARBY_LINES, found.last)

    def callees(self, spans: Sequence[Span]) -> list[Span]:
        """The file's other functions that these lines call, in the order of the calls."""
        text = "\n".join(line for a, b in spans for line in self.file.lines[a - 1 : b])
        by_name = {one.name: one for one in self.definitions if not one.has_children}
        names = dict.fromkeys(re.findall(r"\b(\w+)\(", text))
        return [self.span_at(by_name[name].head) for name in names if name in by_name]


def whole_file_tokens(bundle: Bundle, file: TextFile, just_read: Sequence[Span] = ()) -> int:
    """The size up to which the file goes whole.

    A model that comes back to a file for other lines is likely to come back again.
    """
    others = without([(1, len(file.lines))], just_read)
    is_revisit = bundle.unsent(file, others) != others
    if is_code(file.path.name):
        return REVISITED_FILE_TOKENS if is_revisit else WHOLE_FILE_TOKENS
    # A look at the top of a changelog, or at one option of a build file, is usually all.
    return WHOLE_FILE_TOKENS if is_revisit else SIDE_FILE_TOKENS


def is_code(name: str) -> bool:
    return bool(language_of(name)) or name.endswith(sources.PLAIN_SOURCE)


def add_if_under(bundle: Bundle, file: TextFile, tokens: int, chance: float) -> bool:
    """Adds a file whole if it is under that size. Returns whether the model now has all of it."""
    is_under = len(file.data) <= tokens * CHARS_PER_TOKEN
    return bundle.has(file) or (is_under and bundle.add_whole(file, chance))


def add_within(
    bundle: Bundle, excerpts: Iterable[tuple[TextFile, Span]], tokens: int, chance: float
) -> None:
    """Adds the first excerpts that fit in so many tokens, each file's together and in order."""
    chosen: dict[TextFile, list[Span]] = {}
    left = min(tokens, bundle.room(chance))
    for file, span in excerpts:
        unsent = without(bundle.unsent(file, [span]), chosen.get(file, []))
        size = sum(estimate_tokens("\n".join(file.lines[a - 1 : b])) for a, b in unsent)
        if (cost := size + LABEL_TOKENS * len(unsent)) <= left:
            left -= cost
            chosen.setdefault(file, []).append(span)
    for file, spans in chosen.items():
        bundle.add_spans(file, joined(file.lines, spans), chance)
