"""Draws the text in the input: wrapped between words, with a dim hint after it."""

import re
from collections.abc import Callable

from prompt_toolkit.layout.processors import Processor, Transformation, TransformationInput

from vivace.frontends.terminal.text.lines import DIM, UNSPACED, Line, columns, one_line
from vivace.frontends.terminal.text.wrapping import sliced, width_of

MARGIN = 2  # the columns of the prompt
MAX_WRAPPED_COLUMNS = 5_000  # a longer line would slow each key
WORD = f"[^ {UNSPACED}]+ ?|."


class Draft(Processor):
    def __init__(self, hint: Callable[[], str]) -> None:
        self.hint = hint

    def apply_transformation(self, line: TransformationInput) -> Transformation:
        room, used = line.width - MARGIN, width_of(line.fragments)
        if used < room - 2 and (hint := self.hint()):
            return Transformation([*line.fragments, (DIM, one_line(hint, room - used - 1))])
        if 0 < room < used <= MAX_WRAPPED_COLUMNS:
            return _padded(line.fragments, room)
        return Transformation(line.fragments)


def _padded(line: Line, width: int) -> Transformation:
    """Fills rows with spaces, so that the window's own wrapping falls between words."""
    text = "".join(fragment[1] for fragment in line)
    gaps: dict[int, int] = {}  # the spaces to put before a position
    column = 0
    for word in re.finditer(WORD, text):
        size = columns(word[0])
        if size <= width < column + size:
            gaps[word.start()], column = width - column, 0
        column = (column + size) % width
    parts = sliced(line, list(zip([0, *gaps], [*gaps, len(text)], strict=True)))
    padded: Line = []
    for part, gap in zip(parts, [*gaps.values(), 0], strict=True):
        padded += [*part, ("", " " * gap)]
    return Transformation(
        padded, lambda at: at + sum(gap for start, gap in gaps.items() if start <= at)
    )
