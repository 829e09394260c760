"""Queues finished items for the scrollback, and keeps them in the item log."""

import threading
from collections import deque
from collections.abc import Callable
from pathlib import PurePath

from vivace.frontends.terminal.text.lines import Line
from vivace.frontends.terminal.transcript.calls import Call
from vivace.frontends.terminal.transcript.item_log import ItemLog
from vivace.frontends.terminal.transcript.items import Item, Page, Thought
from vivace.frontends.terminal.transcript.lookups import Attachments, Lookups

LEXER_DELAY_S = 0.03  # the request that follows a call leaves first


class Scrollback:
    """Items are drawn only as they are taken for printing, so an event costs next to nothing."""

    def __init__(self, page: Callable[[], Page]) -> None:
        self.item_log = ItemLog()
        self.lookups = Lookups("")  # not printed yet, since the next call may join them
        self._page = page
        self._queue: deque[Item | list[Line]] = deque()
        self._is_after_diff = False
        self._lexers: dict[str, threading.Timer] = {}

    def add(self, item: Item, shown: Item | None = None) -> None:
        """Records an item and queues it, or queues `shown` in its place."""
        parts = self.lookups.parts
        if isinstance(item, Call) and item.is_lookup and not shown:
            at = len(parts)
            while at and isinstance(last := parts[at - 1], Call) and last.number > item.number:
                at -= 1
            parts.insert(at, item)
        elif isinstance(item, Attachments) or (
            isinstance(item, Thought) and self.lookups.has_calls
        ):
            parts.append(item)
        else:
            self.show(shown or item)
            self.item_log.add(item)

    def show(self, block: Item | list[Line]) -> None:
        """Queues something without recording it. An item gets a blank line above it."""
        self.end_lookups()
        self._queue.append(block)
        self._is_after_diff = isinstance(block, Call) and block.syntax == "diff"

    def end_lookups(self) -> None:
        if self.lookups.parts:
            self.item_log.add(self.lookups)
            self._queue.append(self.lookups if self.lookups.has_calls else self.open_lines())
            self.lookups, self._is_after_diff = Lookups(""), False

    def open_lines(self) -> list[Line]:
        """Draws the lookups so far. What an edit had attached is left to the full view."""
        if self.lookups.has_calls:
            return [[], *self.lookups.draw(self._page())]
        is_shown = self.lookups.parts and not self._is_after_diff
        return self.lookups.draw(self._page()) if is_shown else []

    def take(self, *, may_wait: bool) -> list[Line]:
        """Draws what is queued. If it `may_wait`, it stops at code whose lexer is still loading."""
        out: list[Line] = []
        while self._queue:
            block, page = self._queue[0], self._page()
            if isinstance(block, list):
                out += block
            elif may_wait and page.is_coloured and not self.has_lexer(block.language):
                break
            elif drawn := list(block.draw(page)):
                out += [[], *drawn]
            self._queue.popleft()
        return out

    def take_undrawn(self) -> list[Item | list[Line]]:
        blocks, self._queue = list(self._queue), deque()
        return blocks

    def has_lexer(self, name: str) -> bool:
        """Whether code of this file can be coloured at once. If not, a thread loads its lexer."""
        if not name:
            return True
        if (kind := PurePath(name).suffix or name) not in self._lexers:
            self._lexers[kind] = threading.Timer(LEXER_DELAY_S, _load_lexer, [name])
            self._lexers[kind].start()
        return not self._lexers[kind].is_alive()


def _load_lexer(name: str) -> None:
    from vivace.frontends.terminal.text import highlighting

    highlighting.code("", name)
