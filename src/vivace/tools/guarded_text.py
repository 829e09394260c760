"""Enforces that no file tool replaces text that the model has not seen in its present form."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cache

from vivace.context.prompt import instructions
from vivace.core.history import History
from vivace.core.spans import Span, merged, without
from vivace.tools.known_text import is_current, lines_sent, said_in
from vivace.tools.replacing import Range, Splice, as_read, line_starts, split_bom
from vivace.workspace.text_file import TextFile

# What the model knows of a character. LOOSE is its own text, in the place of an inexact match.
UNKNOWN, KNOWN, LOOSE = b"\0", b"\1", b"\2"


class UnseenError(Exception):
    """A change would replace text that the model does not know."""

    def __init__(self, places: list[Range]) -> None:
        self.places = places


class GuardedText:
    """A file's text, with a mark on each character for whether the model knows it.

    The lines that were sent of this very version are known, and each `admit` method takes further
    evidence. `splice` is the only way to change the text, and it replaces only what is known.
    """

    def __init__(self, history: History, file: TextFile | None) -> None:
        self._history, self._text = history, file.source if file else ""
        self._marks = bytearray(len(self._text))
        self._is_current = file is None or is_current(history, file)
        self._admit([(0, len(split_bom(self._text)[0]))])
        starts = [*line_starts(self._text.split("\n")), len(self._text)]
        sent = lines_sent(history, file) if file else ()
        self._admit((starts[first - 1], starts[last]) for first, last in sent)

    @property
    def text(self) -> str:
        return self._text

    def splice(self, splices: list[Splice], mark: bytes = KNOWN) -> None:
        """Replaces these parts, which are in order, or raises UnseenError."""
        if unseen := [(a, b) for a, b, _ in splices if UNKNOWN in self._marks[a:b]]:
            raise UnseenError(unseen)
        pieces, marks, done = list[str](), bytearray(), 0
        for start, end, new in splices:
            pieces += (self._text[done:start], new)
            marks += self._marks[done:start] + mark * len(new)
            done = end
        self._text, self._marks = "".join(pieces) + self._text[done:], marks + self._marks[done:]

    def admit_matches(self, places: list[Range], *, is_exact: bool) -> None:
        """Admits where text that the call quotes was found.

        Several matches, or a loose one, may be in lines that someone has written since the model
        looked. So in a file that has changed, each of those lines must have been shown.
        """
        if self._is_current or (is_exact and len(places) == 1):
            self._admit(places)
            return
        said, lines = said_in(self._history), self._text.split("\n")
        starts, is_shown = line_starts(lines), dict[Span, bool]()
        for place in places:
            first, last = span = lines_of(starts, place)
            if span not in is_shown:
                text = as_read("".join(f"{line}\n" for line in lines[first - 1 : last]))
                is_shown[span] = _has_lines(said, split_bom(text)[1])
            if not is_shown[span] and UNKNOWN in self._marks[place[0] : place[1]]:
                return  # the edit fails anyway, and each search takes time
            self._admit([place])

    def admit_if_shown(self, place: Range) -> None:
        """Admits a part whose very text is in the conversation, though the file has changed."""
        start, end = place
        if UNKNOWN in self._marks[start:end]:
            is_shown = as_read(self._text[start:end]) in said_in(self._history)
            self._admit([place] if is_shown else [])

    def admit_instructions(self, label: str) -> None:
        """Admits a context file, such as AGENTS.md, whose present text was sent whole."""
        if instructions(label, as_read(split_bom(self._text)[1])) in said_in(self._history):
            self._admit([(0, len(self._text))])

    def admit_long_lines(self, size: int) -> None:
        """Admits each line that is only ever shown in parts of this size, if all of them were."""
        lines, said = self._text.split("\n"), cache(lambda: said_in(self._history))
        for start, line in zip(line_starts(lines), lines, strict=True):
            if self._is_current and len(line) >= size:
                text = as_read(split_bom(line)[1].rstrip("\r"))
                if all(text[at : at + size] in said() for at in range(0, len(text), size)):
                    self._admit([(start, min(start + len(line) + 1, len(self._text)))])

    def admit_notebook(self, sources: Iterable[str]) -> None:
        """Admits a notebook, which is shown as cells, if the cells to be replaced were shown."""
        said = said_in(self._history)
        lines = {line for source in sources for line in source.splitlines()}
        if self._is_current and all(line in said for line in lines):
            self._admit([(0, len(self._text))])

    def known_lines(self) -> list[Span]:
        starts = line_starts(self._text.split("\n"))
        whole = [lines_of(starts, (0, len(self._text)))] if self._text else []
        return without(whole, self._lines_with(UNKNOWN))

    def loose_lines(self) -> list[Span]:
        """The new lines whose old text was not quoted exactly."""
        return self._lines_with(LOOSE)

    def _lines_with(self, mark: bytes) -> list[Span]:
        if mark not in self._marks:
            return []
        starts = line_starts(self._text.split("\n"))
        return merged(lines_of(starts, run.span()) for run in re.finditer(mark + b"+", self._marks))

    def _admit(self, places: Iterable[Range]) -> None:
        for start, end in places:
            self._marks[start:end] = KNOWN * (end - start)


def lines_of(starts: list[int], place: Range) -> Span:
    """The lines that a place touches, given where each line starts."""
    return bisect_right(starts, place[0]), bisect_right(starts, max(place[1] - 1, place[0]))


def _has_lines(said: str, lines: str) -> bool:
    """Whether these whole lines were said, on their own or behind a search's line number."""
    return f"\n{lines}" in said or f":{lines}" in said
