"""A dialog for a long list, which is searched as the user types."""

from collections.abc import Sequence

from prompt_toolkit.utils import get_cwidth

from vivace.frontends.terminal.dialogs.dialog import VISIBLE_OPTIONS, Dialog
from vivace.frontends.terminal.dialogs.search import Search, excerpt
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import ACCENT, DIM, Line
from vivace.runtime.command import Entry

MAX_LABEL_COLUMNS = 70


class Picker(Dialog):
    def __init__(self, question: str, entries: Sequence[Entry]) -> None:
        super().__init__(question, [entry.label for entry in entries])
        self._entries, self._search = entries, Search(entries)

    @property
    def is_numbered(self) -> bool:
        return False

    @property
    def matches(self) -> list[int]:
        return self._search.matches(self.typed)

    def draw(self, width: int, has_keys: bool) -> list[Line]:
        # The question, the search text and, if the keys are elsewhere, how to get them back.
        question, typed, *_, keys = super().draw(width, has_keys)
        matches, first = self.matches, max(self.selected - VISIBLE_OPTIONS + 1, 0)
        visible = [self._entries[at] for at in matches[first : first + VISIBLE_OPTIONS]]
        details = max((get_cwidth(entry.details) for entry in visible), default=0)
        room = min(max(width - details - 6, width * 2 // 5), MAX_LABEL_COLUMNS)
        labels = [lines.one_line(entry.label, room + 1) for entry in visible]
        room = max(map(get_cwidth, labels), default=0)
        out = [question, typed]
        for row, (entry, label) in enumerate(zip(visible, labels, strict=True), first):
            style, mark = (ACCENT, "❯") if has_keys and row == self.selected else ("", " ")
            gap = " " * (room - get_cwidth(label) + 2)
            facts = lines.one_line(entry.details, max(width - room - 4, 1))
            out.append([(style, f"{mark} {label}{gap}"), (DIM, facts)])
            if row == self.selected and (found := excerpt(entry, self.typed, label)):
                out.append([(DIM, lines.one_line(f"    {found}", width - 1))])
        if has_keys:
            count = f"{self.selected + 1} of {len(matches):,}" if matches else "No match"
            text = f"  {count} · type to search, Enter opens, Esc cancels"
            keys = [(DIM, lines.one_line(text, width))]
        return [*out, keys]
