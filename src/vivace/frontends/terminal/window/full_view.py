"""The full view behind Ctrl+O. While it is open, it has the alternate screen and every key."""

import re
import time
from collections.abc import Callable

from prompt_toolkit.application import Application
from prompt_toolkit.filters import Condition, to_filter
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import HSplit, Layout, Window
from prompt_toolkit.layout.controls import FormattedTextControl

from vivace.frontends.terminal.dialogs.focus import Focus
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import WARN, Line
from vivace.frontends.terminal.transcript.view import View
from vivace.frontends.terminal.window.pager import Pager

HINT = " q closes · ↑↓ PgUp PgDn scroll · / search · [ ] prompts"
SEARCH_HINT = " q closes · n next · N previous · / search"
QUESTION = " A question is waiting:"
WHEEL = r"\x1b\[(?:<(6[45]);|M([`a]))"  # in xterm's newer and older form
WHEEL_ROWS = {"64": -3, "`": -3, "65": 3, "a": 3}
REPEAT_S = 0.6  # longer than a keyboard waits before it repeats a key
CLOSING = (Keys.ControlO, Keys.Escape, Keys.ControlC, "q")


class FullView:
    def __init__(
        self,
        app: Application[None],
        view: View,
        focus: Focus,
        outer_keys: KeyBindings,
        on_close: Callable[[], None],
    ) -> None:
        """`outer_keys` are bindings that win over all others while the view is closed."""
        self._app, self._pager, self._outer_keys = app, Pager(view), outer_keys
        self._focus, self._on_close = focus, on_close
        self._typed: str | None = None  # a search that is being typed
        self._hint = HINT
        self._covered = app.layout, app.key_bindings

    def open(self) -> None:
        keys = KeyBindings()
        # A key that is named wins over Keys.Any, so those with a default binding are named too.
        for key in (Keys.Any, Keys.BracketedPaste, Keys.Vt100MouseEvent, *CLOSING):
            keys.add(key, eager=True)(self._on_key)
        text = Window(FormattedTextControl(self._draw, focusable=True), always_hide_cursor=True)
        bar = Window(FormattedTextControl(self._draw_bar), height=1, style="reverse")
        self._app.layout, self._app.key_bindings = Layout(HSplit([text, bar])), keys
        self._switch(is_full=True)
        self._app.after_render += self._draw_again

    def _draw_again(self, app: Application[None]) -> None:
        """Asks for a second frame, which has all the turns."""
        app.after_render -= self._draw_again
        self._pager.has_earliest = True
        app.invalidate()

    def close(self) -> None:
        self._app.layout, self._app.key_bindings = self._covered
        self._switch(is_full=False)
        self._on_close()

    def _switch(self, *, is_full: bool) -> None:
        renderer = self._app.renderer
        renderer.erase()  # which also leaves the alternate screen
        self._app.full_screen = renderer.full_screen = is_full
        renderer.mouse_support = to_filter(is_full)

    def _has_question(self) -> bool:
        return bool(self._focus.dialog or self._focus.waiting)

    def _ignore_repeats(self, key: Keys | str) -> None:
        """Keeps the key that closed the view, if held or pressed twice, from refusing a call."""
        until = time.monotonic() + REPEAT_S

        @self._outer_keys.add(key, eager=True, filter=Condition(lambda: time.monotonic() < until))
        def ignore(_: KeyPressEvent) -> None:
            nonlocal until
            until = time.monotonic() + REPEAT_S

    def _update(self) -> int:
        """Brings the pager up to date, and returns its height."""
        rows, columns = self._app.output.get_size()
        self._pager.update(columns, height := max(rows - 1, 1))
        return height

    def _draw(self) -> Line:
        self._update()
        return lines.joined(self._pager.visible())

    def _draw_bar(self) -> Line:
        if self._typed is not None:
            return [("", lines.shown(f" Search: {self._typed}▏"))]
        if self._has_question():
            return [(f"{WARN} bold", QUESTION), ("", self._hint)]
        number, count = self._pager.position()
        place = f"prompt {number:,} of {count:,} " if count else ""
        gap = self._app.output.get_size().columns - lines.columns(self._hint) - len(place) - 1
        return [("", self._hint + (" " * gap + place if gap > 1 else ""))]

    def _on_key(self, event: KeyPressEvent) -> None:
        self._pager.has_earliest = True
        key, page = event.key_sequence[0].key, max(self._update() - 1, 1)
        if key is Keys.Vt100MouseEvent:
            if wheel := re.match(WHEEL, event.data):
                self._pager.scroll(WHEEL_ROWS[wheel[1] or wheel[2]])
        elif self._typed is not None and key is not Keys.ControlO:
            self._on_search_key(self._typed, key, event.data)
        elif key in CLOSING:
            self.close()
            if self._has_question() and key in (Keys.Escape, Keys.ControlC):
                self._ignore_repeats(key)
        elif key == "/":
            self._typed = ""
        else:
            self._move(key, page)

    def _move(self, key: Keys | str, page: int) -> None:
        pager = self._pager
        if key in ("n", "N"):
            pager.to_match(1 if key == "n" else -1)
        elif key in ("[", "]", Keys.Left, Keys.Right):
            pager.to_prompt(1 if key in ("]", Keys.Right) else -1)
        elif key in (Keys.Home, Keys.End, "g", "G"):
            pager.jump(to_end=key in (Keys.End, "G"))
        elif key in (Keys.Up, Keys.Down, "k", "j"):
            pager.scroll(1 if key in (Keys.Down, "j") else -1)
        elif key in (Keys.PageUp, Keys.PageDown, "b", " "):
            pager.scroll(page if key in (Keys.PageDown, " ") else -page)

    def _on_search_key(self, typed: str, key: Keys | str, data: str) -> None:
        if key in (Keys.Enter, Keys.ControlJ):
            self._typed, self._hint = None, SEARCH_HINT if typed.strip() else HINT
            if not self._pager.search(typed):
                self._hint = f" q closes · no match for {lines.one_line(typed, 24)} · / search"
        elif key in (Keys.Escape, Keys.ControlC):
            self._typed = None
        elif key is Keys.Backspace:
            self._typed = typed[:-1]
        elif key is Keys.BracketedPaste or not isinstance(key, Keys):
            self._typed = typed + re.sub(r"\s", " ", data)
