"""The items of the conversation on the screen, which the full view draws from."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from vivace.frontends.terminal.transcript.calls import Call
from vivace.frontends.terminal.transcript.items import Item
from vivace.frontends.terminal.transcript.lookups import Lookups

MAX_OUTPUT_CHARS = 8_000_000  # the history shares most of them, until it is compacted
MAIN = ""  # the owner of the items that are not a subagent's

Entry = tuple[Item, int]  # an item, and how many subagents deep it lies


class Part(Item):
    """Saved turns, which have a log of their own. It may be built only when it is needed."""

    item_log: "Callable[[], ItemLog]"
    is_slow: bool = False


class ItemLog:
    def __init__(self) -> None:
        self.version = 0  # grows with each change
        self.max_output_chars = MAX_OUTPUT_CHARS
        self._items: dict[str, list[Item]] = {}  # by owner: MAIN, or a subagent's call
        self._outputs: deque[Call] = deque()
        self._output_chars = 0

    def add(self, item: Item, owner: str = MAIN) -> None:
        self.version += 1
        parts = item.parts if isinstance(item, Lookups) else [item]
        self._items.setdefault(owner, []).extend(parts)
        for call in parts:
            if isinstance(call, Call):
                self._outputs.append(call)
                self._output_chars += len(call.text)
        while self._output_chars > self.max_output_chars and len(self._outputs) > 1:
            oldest = self._outputs.popleft()
            self._output_chars -= len(oldest.text)
            oldest.forget_output()

    def clear(self) -> None:
        self.version += 1
        self._items, self._outputs, self._output_chars = {}, deque(), 0

    def call_count(self, owner: str) -> int:
        return sum(isinstance(item, Call) for item in self._items.get(owner, ()))

    def last_text(self, owner: str) -> str:
        return "".join(item.text for item in self._items.get(owner, [])[-1:]).strip()

    def latest_entries(self) -> Iterator[Entry]:
        """The entries that are at hand, without the saved turns that are slow to build."""
        items = self._items.get(MAIN, ())
        return self.entries(one for one in items if not (isinstance(one, Part) and one.is_slow))

    def entries(self, items: Iterable[Item] | None = None, depth: int = 0) -> Iterator[Entry]:
        """The items in order, by default all. A subagent's own follow the call that started it."""
        for item in self._items.get(MAIN, ()) if items is None else items:
            if isinstance(item, Part):
                yield from item.item_log().entries()
                continue
            yield item, depth
            if isinstance(item, Call) and item.id and item.id in self._items:
                yield from self.entries(self._items[item.id], depth + 1)
