"""Cuts a file into the pieces that are ranked: its definitions, and the code between them."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from vivace.shortcuts.index.sources import DOCS
from vivace.workspace.definitions import Definition, definitions
from vivace.workspace.text_file import TextFile

MAX_UNCUT_CHARS = 1_500  # such a file is sent whole anyway, so the parser need not be loaded
MAX_LINES, PART_LINES = 100, 50  # a longer definition is cut into parts
LOOSE_LINES = 25  # of code outside any definition
DECLARED = (
    r"(?m)^(?:(?:export|pub|static|const|var|let|def|func|function|fn|class|#define) +)+(\w+)"
    r"|^(\w+)(?:: .*)? = |^#+ (.{1,80})"
)


class Section(Struct, frozen=True):
    """A run of lines, counted from 1. The sections of a file do not overlap."""

    name: str
    parent: str
    first: int
    last: int
    is_definition: bool  # or part of one

    @property
    def full_name(self) -> str:
        return f"{self.parent}.{self.name}" if self.parent else self.name

    @property
    def is_inline_test(self) -> bool:
        """Whether it is in a test module within a source file, as is usual in Rust."""
        return self.is_definition and "tests" in (self.name, self.parent)

    def text(self, file: TextFile) -> str:
        return "\n".join(file.lines[self.first - 1 : self.last])


def sections(file: TextFile) -> list[Section]:
    lines, name = file.lines, file.path.name
    found = definitions(name, file.text) if len(file.text) > MAX_UNCUT_CHARS else []
    owners: list[Definition | None] = [None] * len(lines)
    for one in found:  # inner ones come later, and so take their lines from the outer
        owners[one.first - 1 : one.last] = [one] * len(owners[one.first - 1 : one.last])
    cut = []
    for owner, run in groupby(range(len(lines)), owners.__getitem__):
        filled = [at for at in run if lines[at].strip(" \t})];")]
        if not filled:
            continue
        is_leaf = owner and not owner.has_children
        start, end = filled[0], min(owner.last, len(lines)) if owner and is_leaf else filled[-1] + 1
        if owner:
            size = PART_LINES if end - start > MAX_LINES else MAX_LINES
            parts = _parts(lines, start, end, size)
            cut += [Section(owner.name, owner.parent, a + 1, b, True) for a, b in parts]
        else:
            size = LOOSE_LINES if len(file.text) > MAX_UNCUT_CHARS else len(lines)
            for a, b in _parts(lines, start, end, size):
                names = _declared(lines[a:b], is_prose=name.lower().endswith(DOCS))
                cut.append(Section(names, "", a + 1, b, False))
    return cut


def _parts(lines: Sequence[str], start: int, end: int, size: int) -> Iterator[tuple[int, int]]:
    """Cuts a slice into slices of about this size, after a blank line if one is near."""
    while start < end:
        near = range(start + size, min(start + size * 3 // 2, end))
        stop = next((at for at in near if not lines[at - 1].strip()), near.stop)
        yield start, stop
        start = stop


def _declared(lines: Sequence[str], *, is_prose: bool) -> str:
    """The first names that the lines declare, or the first headings of a document."""
    found = re.findall(DECLARED, "\n".join(line[:200] for line in lines))
    names = (heading if is_prose else first or second for first, second, heading in found)
    return " ".join([name for name in names if name][:6])
