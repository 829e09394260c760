"""The prompt_toolkit application: the redrawn area, and the printing of lines above it."""

import asyncio
import os
import sys
from collections.abc import Callable, Sequence

from prompt_toolkit.filters import Condition, vi_mode
from prompt_toolkit.input.typeahead import store_typeahead
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import (
    ConditionalKeyBindings,
    KeyBindings,
    KeyBindingsBase,
    KeyPress,
    merge_key_bindings,
)
from prompt_toolkit.key_binding.key_bindings import DynamicKeyBindings
from prompt_toolkit.key_binding.vi_state import InputMode
from prompt_toolkit.layout import AnyContainer, ConditionalContainer, HSplit, Layout, Window
from prompt_toolkit.layout.controls import BufferControl, FormattedTextControl
from prompt_toolkit.layout.dimension import Dimension
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.renderer import print_formatted_text
from prompt_toolkit.widgets import SearchToolbar

from vivace.frontends.terminal.dialogs.dialog import Dialog
from vivace.frontends.terminal.dialogs.focus import Focus
from vivace.frontends.terminal.input.draft import MARGIN, Draft
from vivace.frontends.terminal.input.editor import Editor
from vivace.frontends.terminal.input.menu import Menu
from vivace.frontends.terminal.input.pasting import keyboard
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import ACCENT, WARN, Line
from vivace.frontends.terminal.text.wrapping import last_rows
from vivace.frontends.terminal.transcript.view import View
from vivace.frontends.terminal.window.live_area import (
    LiveApplication,
    LiveArea,
    Output,
    cropped,
    rows_that_fit,
)
from vivace.frontends.terminal.window.status import Status

FRAME_S = 1 / 30
ESCAPE_S = 0.03  # how long a lone Esc waits to see whether it begins a sequence
VIM_PAIR_S = 1
VIM_MODES = {InputMode.NAVIGATION: "NORMAL", InputMode.REPLACE: "REPLACE"}
MAX_LIVE_LINES, MAX_DRAFT_ROWS = 24, 12
BEGIN_FRAME, END_FRAME = "\x1b[?2026h", "\x1b[?2026l"  # the terminal shows both at once
PLACEHOLDER = "Ask anything (@ for files, ? for keys)"
OPENING_ROWS = 1  # the title, which is printed before this module loads


class Screen:
    def __init__(self) -> None:
        self.editor, self.view = Editor(), View(self.width)
        self.focus = Focus(self._has_draft, self._follow_focus)
        self._is_answering = Condition(lambda: self.focus.is_on_dialog)
        self.status: Status | None = None  # these four are set once there is a conversation
        self.menu: Menu | None = None
        self.key_help = ""
        self.keys: KeyBindingsBase | None = None
        self._frame: asyncio.TimerHandle | None = None
        self.is_covered = False  # by the full view
        self._own_layout = self._layout()
        output = Output.from_pty(sys.stdout, os.environ.get("TERM"))
        output.enable_cpr = False  # asking where the cursor is would cost a round trip
        own_keys = DynamicKeyBindings(lambda: self.keys)
        self._view_keys = view_keys = KeyBindings()
        view_keys.add("c-o", eager=True, save_before=lambda _: False)(lambda _: self._cover())
        self.app = LiveApplication(
            self._own_layout,
            key_bindings=merge_key_bindings(
                [
                    ConditionalKeyBindings(own_keys, ~self._is_answering),
                    self.focus.bindings(),
                    view_keys,
                ]
            ),
            color_depth=ColorDepth.MONOCHROME
            if os.environ.get("NO_COLOR")
            else ColorDepth.ANSI_COLORS_ONLY,
            erase_when_done=True,
            max_render_postpone_time=None,
            terminal_size_polling_interval=None,
            before_render=lambda _: self._print_finished(),
            after_render=lambda _: self.write(END_FRAME),
            input=keyboard(),
            output=output,
        )
        self.app.ttimeoutlen = self.app.timeoutlen = ESCAPE_S
        self.app.before_render += lambda _: None if self.is_covered else self.focus.on_draw()
        self.app.key_processor.after_key_press += lambda _: self.focus.pause.note_key()
        self.app.key_processor.after_key_press += lambda _: self._set_key_timeout()
        self.editor.buffer.on_text_changed += lambda _: self.focus.on_draft_changed()

    def width(self) -> int:
        return self.app.output.get_size().columns

    def redraw(self, within_s: float = 0) -> None:
        """Schedules a redraw. Many requests within one frame cost one drawing."""
        loop = asyncio.get_running_loop()
        if self._frame and self._frame.when() <= loop.time() + within_s:
            return
        if self._frame:
            self._frame.cancel()
        self._frame = loop.call_later(within_s, self._draw_frame)

    def press(self, typed: bytes) -> None:
        """Queues the keys that were typed during start-up, for when the application runs."""
        keys: list[KeyPress] = []
        Vt100Parser(keys.append).feed_and_flush(typed.decode(errors="replace"))
        store_typeahead(self.app.input, keys)

    def clear(self) -> None:
        self.app.renderer.clear()
        self._area.rows_above = 0

    def say(self, block: list[Line]) -> None:
        self.view.say(block)
        self.redraw()

    async def choose(self, question: str, options: Sequence[str]) -> int | None:
        dialog = Dialog(question, options)
        return dialog.matches[dialog.selected] if await self.focus.show(dialog) else None

    async def ask(self, question: str, *, is_secret: bool = False) -> str | None:
        dialog = Dialog(question, is_secret=is_secret)
        return dialog.typed.strip() if await self.focus.show(dialog) else None

    def _vim_mode(self) -> str:
        if not vi_mode():
            return ""
        if self.editor.buffer.selection_state:
            return "VISUAL"
        return VIM_MODES.get(self.app.vi_state.input_mode, "INSERT")

    def _set_key_timeout(self) -> None:
        """Waits for the second key of `dd` or `gg`, but never long for one after Esc."""
        self.app.timeoutlen = VIM_PAIR_S if self._vim_mode() in ("NORMAL", "VISUAL") else ESCAPE_S

    def _has_draft(self) -> bool:
        return bool(self.editor.buffer.text) or self.app.layout.is_searching

    def _cover(self) -> None:
        from vivace.frontends.terminal.window.full_view import FullView

        def uncover() -> None:
            self.is_covered = False

        self._area.erase()
        self.is_covered = True
        FullView(self.app, self.view, self.focus, self._view_keys, uncover).open()

    def _follow_focus(self) -> None:
        layout = self._own_layout
        if self.focus.is_on_dialog:
            layout.focus(self._dialog_window)
        elif layout.has_focus(self._dialog_window):
            layout.focus(self.editor.buffer)
        self.redraw()

    def _draw_dialog(self) -> list[Line]:
        dialog = self.focus.dialog
        return dialog.draw(self.width(), self.focus.is_on_dialog) if dialog else []

    def _draw_frame(self) -> None:
        self._frame = None
        self.view.advance()
        self.app.invalidate()

    def _print_finished(self) -> None:
        finished = [] if self.is_covered else self.view.take_finished(self._room_for_call())
        if finished or self._area.needs_erasing:
            self.write(BEGIN_FRAME)
            self._area.erase()
        if finished:
            self._area.rows_above += len(finished)
            text: Line = [*lines.joined(finished), ("", "\n")]
            style, depth = self.app.renderer.style, self.app.color_depth
            print_formatted_text(self.app.output, text, style, color_depth=depth)

    def _room_for_call(self) -> int:
        """The rows that a call may take in the live area, above the question about it."""
        if not self.view.calls.waiting:
            return 0
        rows, columns = self.app.output.get_size()
        dialog = last_rows(self._draw_dialog(), columns, rows)
        draft = 0 if self.focus.is_on_dialog or not self._has_draft() else self._draft_height()
        queued = self.status.above(columns) if self.status else []
        below = len(dialog) + draft + len(queued) + 4  # gaps, the input and the status line
        return min(rows - below, self._live_height())

    def _live_height(self) -> int:
        return min(max(self.app.output.get_size().rows - 10, 3), MAX_LIVE_LINES)

    def _draft_height(self) -> int:
        return min(rows_that_fit(self.app.output.get_size()), MAX_DRAFT_ROWS)

    def write(self, sequence: str) -> None:
        self.app.output.write_raw(sequence)
        self.app.output.flush()

    def _above(self) -> list[Line]:
        height = self._live_height()
        rows = last_rows(self.view.live(height), self.width(), height)
        is_asked_about = self.view.calls.waiting  # and so must be seen whole
        return [
            *(rows if is_asked_about else cropped(rows, self.app.output.get_size())),
            *(self.status.above(self.width()) if self.status else ()),
            *(lines.plain("A question is coming…", WARN) if self.focus.waiting else ()),
            [],
        ]

    def _below(self) -> list[Line]:
        if self.menu and self.menu.is_open:
            return self.menu.draw(self.width())
        if self.editor.buffer.text == "?":
            keys = lines.wrapped(self.key_help, max(self.width() - MARGIN, 1))
            return lines.prefixed(keys, ("", " " * MARGIN))
        vim = f"  {mode}" if (mode := self._vim_mode()) else ""
        status = self.status.below(self.width() - len(vim)) if self.status else []
        return [[("bold", vim), *status]] if status else []

    def _hint(self) -> str:
        buffer = self.editor.buffer
        if not self.menu or buffer.suggestion or self.app.layout.is_searching:
            return ""
        return self.menu.hint if buffer.text else PLACEHOLDER

    def _margin(self, row: int, wraps: int) -> Line:
        if self.width() < 2 * MARGIN:  # the library would wrap the margin itself, without end
            return []
        return [(f"{ACCENT} bold", " " * MARGIN if row or wraps else "> ")]

    def _layout(self) -> Layout:
        def window(draw: Callable[[], list[Line]], *, focusable: bool = False) -> Window:
            is_typed = Condition(
                lambda: bool(self.focus.dialog and not self.focus.dialog.is_numbered)
            )
            control = FormattedTextControl(lambda: lines.joined(draw()), focusable=focusable)
            return Window(
                control, wrap_lines=True, dont_extend_height=True, always_hide_cursor=~is_typed
            )

        search = SearchToolbar(backward_search_prompt="Search history: ", ignore_case=True)
        entry = Window(
            BufferControl(
                self.editor.buffer,
                [Draft(self._hint)],
                search_buffer_control=search.control,
                preview_search=True,
            ),
            height=lambda: Dimension(min=1, max=self._draft_height()),
            wrap_lines=True,
            dont_extend_height=True,
            get_line_prefix=self._margin,
        )
        self._dialog_window = window(self._draw_dialog, focusable=True)
        writing: list[AnyContainer] = [entry, search, window(self._below)]
        parts = [
            window(self._above),
            ConditionalContainer(self._dialog_window, Condition(lambda: bool(self.focus.dialog))),
            ConditionalContainer(HSplit(writing), ~self._is_answering),
        ]
        self._area = LiveArea(parts, OPENING_ROWS)
        return Layout(self._area, entry)
