"""Dialogs that ask the user to pick an option or to type an answer."""

import asyncio
import re
from collections.abc import Sequence

from vivace.core.text import well_formed
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import ACCENT, DIM, WARN, Line

VISIBLE_OPTIONS = 9
OPTION_INDENT = len("❯ 1. ")


class Dialog:
    """A question on screen. A short list is picked by number, a longer one filtered by typing."""

    def __init__(self, question: str, options: Sequence[str] = (), is_secret: bool = False) -> None:
        self.question, self.options, self.is_secret = question, options, is_secret
        self.typed, self.selected = "", 0
        self.is_touched = False  # the last key was clearly meant for it
        self.is_accepted: asyncio.Future[bool] = asyncio.get_running_loop().create_future()

    @property
    def is_numbered(self) -> bool:
        return 0 < len(self.options) <= VISIBLE_OPTIONS

    @property
    def matches(self) -> list[int]:
        wanted = self.typed.casefold()
        return [at for at, option in enumerate(self.options) if wanted in option.casefold()]

    def draw(self, width: int, has_keys: bool) -> list[Line]:
        heading, *details = lines.shown(self.question).split("\n")
        out = lines.hanging([("bold", heading)], width, "")
        for detail in details:
            out += lines.hanging([("", detail)], width)
        if not self.is_numbered:
            typed = "•" * len(self.typed) if self.is_secret else lines.shown(self.typed)
            out.append([(ACCENT, "> "), ("", typed), ("[SetCursorPosition]", " ")])
        first = max(self.selected - VISIBLE_OPTIONS + 1, 0)
        for row, at in list(enumerate(self.matches))[first : first + VISIBLE_OPTIONS]:
            out += self._draw_option(at, width, has_keys, has_keys and row == self.selected)
        if has_keys:
            return [*out, [(DIM, f"  {self._hint}")]]
        return [*out, [(WARN, "  Ctrl+T to answer. Until then, keys go to your message.")]]

    def _draw_option(self, at: int, width: int, has_keys: bool, is_selected: bool) -> list[Line]:
        style, mark = (ACCENT, "❯ ") if is_selected else ("" if has_keys else DIM, "  ")
        if not self.is_numbered:
            return [[(style, mark + lines.one_line(self.options[at], width - 3))]]
        # Never cut, since it may say what is being allowed.
        texts = lines.plain(self.options[at], style)
        rows = (row for text in texts for row in lines.hanging(text, width - OPTION_INDENT, ""))
        out = lines.prefixed(rows, (style, f"{mark}{at + 1}. "))
        if is_selected:  # a window that is too short scrolls to it
            out[-1].append(("[SetCursorPosition]", ""))
        return out

    @property
    def _hint(self) -> str:
        if self.is_numbered:
            return "A number, or ↑↓ and Enter, chooses · Esc cancels"
        if self.options:
            return "Type to filter · ↑↓ and Enter choose · Esc cancels"
        return "Enter confirms · Esc cancels"

    def select(self, key: str) -> bool:
        """Selects the option that has this key as its number. Returns whether there is one."""
        is_number = self.is_numbered and key in [str(at + 1) for at in self.matches]
        if is_number:
            self.selected, self.is_touched = int(key) - 1, True
        return is_number

    def type(self, text: str) -> None:
        if not self.is_secret:  # the words of a paste must not run together
            text = re.sub(r"[\r\n\t]+", " ", text)
        self.typed += "".join(filter(str.isprintable, well_formed(text)))
        self.selected, self.is_touched = 0, True

    def erase(self, ending: str) -> None:
        """Erases the end of the typed text that matches a pattern."""
        if self.typed:
            self.typed, self.selected = re.sub(f"{ending}$", "", self.typed), 0

    def move(self, step: int) -> None:
        self.selected = (self.selected + step) % max(len(self.matches), 1)
        self.is_touched = True

    def close(self, is_accepted: bool) -> None:
        has_answer = not self.options or self.matches
        if not self.is_accepted.done() and (has_answer or not is_accepted):
            self.is_accepted.set_result(is_accepted)
