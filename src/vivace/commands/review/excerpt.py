"""Writes a file's diff with line numbers, and chooses the code that goes around its changes."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from math import inf

from vivace.commands.review.files import FileDiff
from vivace.core import attachments
from vivace.core.messages import Seen
from vivace.core.spans import Span, merged
from vivace.core.text import estimate_tokens
from vivace.shortcuts.outbox.bundle import SMALL_FILE_TOKENS
from vivace.shortcuts.outbox.excerpts import around, enclosing
from vivace.workspace.definitions import definitions

MAX_DEFINITION_LINES = 300


class Excerpt:
    """A diff as it is sent: the changed lines, and some of the lines around them."""

    def __init__(self, diff: FileDiff, *, is_wide: bool, max_tokens: float = inf) -> None:
        """With `is_wide` it takes in the definitions around the changes, and else a few lines."""
        self.diff, self.row_count, self.is_cut = diff, 0, False
        self._shown: list[Span] = []
        body = "\n".join(self._numbered(_chosen(diff, is_wide), max_tokens))
        file, facts = diff.new or diff.old, list(diff.facts)
        if diff.rows and diff.new and not diff.is_on_disk:
            facts.append("not as it is on disk")
        label = diff.label.replace('"', "'") + f" ({'; '.join(facts)})" * bool(facts)
        self.text = attachments.block(f"changes in {label}", file.noted(body) if file else body)
        self.tokens = estimate_tokens(self.text) + 1

    @property
    def seen(self) -> list[Seen]:
        """What the model now knows of the file on disk, so that no shortcut sends it again."""
        file = self.diff.new
        is_known = self.diff.is_on_disk and self._shown
        return [file.seen(False, merged(self._shown))] if file and is_known else []

    def _numbered(self, rows: Iterable[tuple[int, str]], room: float) -> Iterator[str]:
        last = 0
        for number, row in rows:
            text = row if row[0] == "-" else f"{number} {row}"
            if (room := room - estimate_tokens(text) - 1) < 0:
                self.is_cut = True
                yield f"[The changes after line {last} are left out.]"
                return
            if number > last + 1:
                yield "…"
            yield text
            last, self.row_count = number, self.row_count + 1
            if row[0] != "-":
                self._shown.append((number, number))


def _chosen(diff: FileDiff, is_wide: bool) -> list[tuple[int, str]]:
    """The rows to show, each with its line's number. A removed line has that of the one before."""
    lines = diff.new.lines if diff.new else []
    rows = list(zip(accumulate(int(row[0] != "-") for row in diff.rows), diff.rows, strict=True))
    changed = {number or 1 for number, row in rows if row[0] != " "}
    spans = [around(lines, number, number) for number in changed]
    spans += _surrounding(diff, changed) if is_wide and lines and changed else []
    wanted = {number for first, last in merged(spans) for number in range(first, last + 1)}
    return [(number, row) for number, row in rows if row[0] != " " or number in wanted]


def _surrounding(diff: FileDiff, changed: set[int]) -> Iterator[Span]:
    """Yields the function around each changed line, and the first line of what holds that."""
    assert diff.new
    lines = diff.new.lines
    if estimate_tokens(diff.new.text) <= SMALL_FILE_TOKENS:
        yield 1, len(lines)
        return
    left = set(changed)
    for one in definitions(diff.new.path.name, diff.new.text):
        if inside := changed.intersection(range(one.first, one.last + 1)):
            yield one.head, one.head
            if not one.has_children and one.last - one.first < MAX_DEFINITION_LINES:
                yield one.first, one.last
                left -= inside
    # By indentation, once for each run of changed lines.
    yield from (enclosing(lines, number) for number in left if number - 1 not in left)
