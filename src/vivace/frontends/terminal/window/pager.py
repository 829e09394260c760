"""Scrolls and searches the whole conversation. Only the items in sight are drawn."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import DIM, Line
from vivace.frontends.terminal.transcript.item_log import Entry
from vivace.frontends.terminal.transcript.items import Item, Page, Prompt
from vivace.frontends.terminal.transcript.view import View

CACHED_ITEMS = 128
ROWS_ABOVE_MATCH = 3
SUBAGENT_MARGIN = "  │ "
MATCH_STYLE = "reverse bold underline"

Place = tuple[int, int]  # the number of an entry, and of one of its rows


class Pager:
    def __init__(self, view: View) -> None:
        self._view, self._width, self._height = view, 0, 0
        self._recorded: list[Entry] = []
        self._entries: list[Entry] = []
        self._version = -1
        self.has_earliest = False  # a long conversation's first turns must not delay the opening
        self._top: Place | None = None  # None follows the end
        self._match: Place | None = None
        self._pattern: re.Pattern[str] | None = None
        self._draw = lru_cache(CACHED_ITEMS)(_draw)

    def update(self, width: int, height: int) -> None:
        """Takes in a new size and new items. The same text stays at the top."""
        item_log, top = self._view.scrollback.item_log, self._top
        anchor, share = (
            (self._entries[top[0]], top[1] / len(self._rows(top[0]))) if top else (None, 0)
        )
        if not self.has_earliest:
            self._recorded = list(item_log.latest_entries())
        elif self._version != item_log.version:
            self._recorded, self._version = list(item_log.entries()), item_log.version
        self._entries = [*self._recorded, *self._view.unfinished()]
        self._width, self._height = width, height
        if top and self._entries:
            at = min(top[0], len(self._entries) - 1)
            if anchor and self._entries[at] != anchor and anchor in self._entries:
                at = self._entries.index(anchor)  # a subagent has added items above
            if anchor == self._entries[at]:
                top = at, round(share * len(self._rows(at)))
            self._move_to((at, min(top[1], len(self._rows(at)) - 1)))
        else:
            self._top = None

    def visible(self) -> list[Line]:
        places = islice(self._walk(self._first(), 1), self._height)
        return [self._marked(self._rows(at)[row]) for at, row in places]

    def position(self) -> tuple[int, int]:
        """The number of the prompt that the reader is at, and how many there are."""
        prompts = self._prompts()
        here = self._top[0] if self._top else len(self._entries)
        return max(sum(at <= here for at in prompts), 1), len(prompts)

    def scroll(self, rows: int) -> None:
        *_, last = self._first(), *islice(self._walk(self._first(), rows), abs(rows) + 1)
        self._match = None
        self._move_to(last)

    def jump(self, *, to_end: bool) -> None:
        self._match = None
        self._move_to(self._last_top() if to_end else (0, 0))

    def to_prompt(self, step: int) -> None:
        here, places = self._first(), [(at, 0) for at in self._prompts()]
        beyond = [place for place in places if (place > here if step > 0 else place < here)]
        self.jump(to_end=step > 0)
        if beyond:
            self._move_to(beyond[0] if step > 0 else beyond[-1])

    def search(self, query: str) -> bool:
        """Goes to the first match from the top of the window. Case and spacing do not count."""
        words = query.split()
        self._pattern = re.compile(r"\s*".join(map(re.escape, words)), re.I) if words else None
        self._match = None
        return not words or self.to_match(1)

    def to_match(self, step: int) -> bool:
        """Goes to the next or the previous match, past either end. False if there is none."""
        if not self._pattern or not self._entries:
            return False
        at, row = self._first()
        here, count = self._match or (at, row - (step > 0)), len(self._entries)
        for distance in range(count + 1):
            at = (here[0] + step * distance) % count
            for row in self._matching_rows(at, self._pattern)[::step]:
                if distance or (row - here[1]) * step > 0:
                    *_, top = islice(self._walk((at, row), -1), ROWS_ABOVE_MATCH + 1)
                    self._match = at, row
                    self._move_to(top)
                    return True
        return False

    def _matching_rows(self, at: int, pattern: re.Pattern[str]) -> list[int]:
        """The rows in which a match begins. It may go on in the next row."""
        if not pattern.search(self._entries[at][0].searched_text):
            return []
        rows = map(lines.text_of, self._rows(at))
        # Only a full row may end within a word.
        texts = [
            r.lstrip(SUBAGENT_MARGIN) + " " * (lines.columns(r) < self._width - 1) for r in rows
        ]
        found = (pattern.search("".join(texts[row : row + 2])) for row in range(len(texts)))
        return [row for row, match in enumerate(found) if match and match.start() < len(texts[row])]

    def _marked(self, row: Line) -> Line:
        found = self._pattern.finditer(lines.text_of(row)) if self._pattern else ()
        return lines.restyled(row, (match.span() for match in found), MATCH_STYLE)

    def _prompts(self) -> list[int]:
        entries = enumerate(self._entries)
        return [at for at, (item, depth) in entries if isinstance(item, Prompt) and not depth]

    def _move_to(self, top: Place) -> None:
        is_at_end = len(list(islice(self._walk(top, 1), self._height + 1))) <= self._height
        self._top = None if is_at_end else top

    def _first(self) -> Place:
        return self._top or self._last_top()

    def _last_top(self) -> Place:
        if not (count := len(self._entries)):
            return 0, 0
        *_, top = islice(self._walk((count - 1, len(self._rows(count - 1)) - 1), -1), self._height)
        return top

    def _walk(self, start: Place, direction: int) -> Iterator[Place]:
        """Yields `start`, and each row after it or, if `direction` is negative, before it."""
        first, row = start
        for at in range(first, len(self._entries)) if direction >= 0 else range(first, -1, -1):
            if at < len(self._entries):
                rows = range(len(self._rows(at)))[:: 1 if direction >= 0 else -1]
                yield from ((at, one) for one in rows[rows.index(row) if at == first else 0 :])

    def _rows(self, at: int) -> list[Line]:
        item, depth = self._entries[at]
        return self._draw(item, item.text, depth, self._width)


def _draw(item: Item, text: str, depth: int, width: int) -> list[Line]:
    """An item's rows below a blank one. `text` is for the cache: a running call's text grows."""
    margin = SUBAGENT_MARGIN * depth
    page = Page(max(width - len(margin), 10), is_whole=True)
    rows = (row for line in [[], *item.draw(page)] for row in lines.split(line, page.width))
    return [[(DIM, margin), *row] for row in rows]
