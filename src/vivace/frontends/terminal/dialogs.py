"""Dialogs that ask the user to pick an option or to type an answer."""

import asyncio
from collections.abc import Sequence

from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from vivace.core.text import well_formed
from vivace.frontends.terminal import lines
from vivace.frontends.terminal.lines import ACCENT, DIM, Line

VISIBLE_OPTIONS = 9


class Dialog:
    """A question on screen. A short list is picked by number, a longer one filtered by typing."""

    def __init__(self, question: str, options: Sequence[str] = (), is_secret: bool = False) -> None:
        self.question, self.options, self.is_secret = question, options, is_secret
        self.typed, self.selected = "", 0
        self.is_accepted: asyncio.Future[bool] = asyncio.get_running_loop().create_future()

    @property
    def is_numbered(self) -> bool:
        return 0 < len(self.options) <= VISIBLE_OPTIONS

    @property
    def matches(self) -> list[int]:
        wanted = self.typed.casefold()
        return [at for at, option in enumerate(self.options) if wanted in option.casefold()]

    def draw(self, width: int) -> list[Line]:
        out = lines.plain(self.question, "bold")
        if not self.is_numbered:
            typed = "•" * len(self.typed) if self.is_secret else lines.shown(self.typed)
            out.append([(ACCENT, "> "), ("", typed), ("[SetCursorPosition]", " ")])
        first = max(self.selected - VISIBLE_OPTIONS + 1, 0)
        for row, at in list(enumerate(self.matches))[first : first + VISIBLE_OPTIONS]:
            text = lines.one_line(self.options[at], width - 3)
            if self.is_numbered:  # never cut, since it may say what is being allowed
                text = f"{at + 1}. {lines.shown(self.options[at])}"
            out.append([(ACCENT, f"❯ {text}")] if row == self.selected else [("", f"  {text}")])
        return [*out, [(DIM, "  Enter confirms, Esc cancels")]]

    def type(self, text: str) -> None:
        if not self.is_numbered:
            self.typed += "".join(filter(str.isprintable, well_formed(text)))
            self.selected = 0
        elif text in [str(at + 1) for at in self.matches]:
            self.selected = int(text) - 1
            self.close(True)

    def move(self, step: int) -> None:
        self.selected = (self.selected + step) % max(len(self.matches), 1)

    def close(self, is_accepted: bool) -> None:
        has_answer = not self.options or self.matches
        if not self.is_accepted.done() and (has_answer or not is_accepted):
            self.is_accepted.set_result(is_accepted)


class Dialogs:
    """Shows one dialog at a time."""

    def __init__(self) -> None:
        self.open: Dialog | None = None
        self.is_open = Condition(lambda: self.open is not None)
        self.lock = asyncio.Lock()

    def bindings(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add(Keys.Any, eager=True)
        @keys.add(Keys.BracketedPaste, eager=True)
        def _(event: KeyPressEvent) -> None:
            if dialog := self.open:
                match event.key_sequence[0].key:
                    case Keys.Enter | Keys.ControlJ:
                        dialog.close(True)
                    case Keys.Escape | Keys.ControlC | Keys.ControlD:
                        dialog.close(False)
                    case Keys.Up | Keys.ControlP | Keys.BackTab:
                        dialog.move(-1)
                    case Keys.Down | Keys.ControlN | Keys.Tab:
                        dialog.move(1)
                    case Keys.Backspace:
                        dialog.typed, dialog.selected = dialog.typed[:-1], 0
                    case key if key is Keys.BracketedPaste or not isinstance(key, Keys):
                        dialog.type(event.data)

        return keys
