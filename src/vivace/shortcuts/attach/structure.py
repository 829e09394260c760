"""A file's definitions, and which of them a line belongs to."""

import asyncio
from collections.abc import Sequence

from vivace.core.spans import Span
from vivace.core.text import CHARS_PER_TOKEN, estimate_tokens
from vivace.shortcuts.outbox.bundle import Bundle
from vivace.shortcuts.outbox.excerpts import enclosing
from vivace.workspace.definitions import Definition, definitions, language_of
from vivace.workspace.text_file import TextFile

WHOLE_FILE_TOKENS = 8_000
MAX_DEFINITION_LINES = 200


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
        """The definition that holds the line, or the block around the line if that is too long."""
        found = self.innermost(number)
        if found and found.last - found.first < MAX_DEFINITION_LINES:
            return found.first, found.last
        return enclosing(self.file.lines, number)


def add_if_short(bundle: Bundle, file: TextFile, chance: float) -> bool:
    """Adds a file of moderate size whole. Returns whether the model now has all of it."""
    is_short = len(file.data) <= WHOLE_FILE_TOKENS * CHARS_PER_TOKEN
    return bundle.has(file) or (is_short and bundle.add_whole(file, chance))


def tokens_of(file: TextFile, spans: Sequence[Span]) -> int:
    return sum(estimate_tokens("\n".join(file.lines[first - 1 : last])) for first, last in spans)
