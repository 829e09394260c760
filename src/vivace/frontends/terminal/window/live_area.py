"""The redrawn rows under the finished lines, kept erasable while the window is resized.

Most terminals wrap long rows anew when they are narrowed, some do not, and none says which it did.
So no count of rows leads back to the top of the area. Instead the terminal's own cursor waits
there, hidden, and the cursor that the user sees is a cell in reverse video.
"""

from collections.abc import Sequence
from itertools import accumulate

from prompt_toolkit.application import Application, get_app
from prompt_toolkit.data_structures import Point, Size
from prompt_toolkit.layout import AnyContainer, HSplit
from prompt_toolkit.layout.mouse_handlers import MouseHandlers
from prompt_toolkit.layout.screen import Char, WritePosition
from prompt_toolkit.layout.screen import Screen as Frame
from prompt_toolkit.output.vt100 import Vt100_Output

from vivace.frontends.terminal.text.lines import Line
from vivace.frontends.terminal.text.wrapping import width_of

INPUT_ROWS = 7  # with the spinner and the status line, once those are wrapped
NARROW = 40  # the area leaves room for its rows to be wrapped at this many columns
SAFE_COLUMNS = 20  # no window is narrower, so a cursor within them stays on its row
# In two steps, since tmux saves the screen to the scrollback if it is erased from its first cell.
ERASE_DOWN = "\x1b[K\x1b[C\x1b[J\r"
# Goes up a row only where that row was wrapped, and in a terminal that has noted so.
UP_IF_WRAPPED = "\r\b"
UP = "\x1b[A"


def rows_that_fit(size: Size) -> int:
    """How many full rows stay on the screen when it is narrowed, beside the status line."""
    return max((size.rows - 2) // _pieces(size.columns, _narrow(size.columns)), 3)


def cropped(rows: list[Line], size: Size) -> list[Line]:
    """The last rows that would stay on the screen, above the input, if its width were halved."""
    heights = accumulate(_pieces(width_of(row), _half(size.columns)) for row in reversed(rows))
    count = sum(height <= size.rows - INPUT_ROWS for height in heights)
    return rows[-max(count, 1) :]


class Output(Vt100_Output):
    def erase_down(self) -> None:
        self.write_raw(ERASE_DOWN)


class LiveApplication(Application[None]):
    def _on_resize(self) -> None:
        """Leaves the erasing to `LiveArea`, since the library's would count the old rows."""
        if isinstance(area := self.layout.container, LiveArea):
            area.is_stale = True
            self.invalidate()
        else:
            super()._on_resize()


class LiveArea(HSplit):
    def __init__(self, parts: Sequence[AnyContainer], rows_above: int) -> None:
        super().__init__(parts)
        self.is_stale = False  # the window was resized since the last frame
        self.rows_above = rows_above  # on the screen: at least so many
        self._size = Size(0, 0)
        self._widths: list[int] = []  # of the last frame's rows
        self._cursor = Point(0, 0)
        self._last_padding = 0
        self._was_resized = False

    @property
    def needs_erasing(self) -> bool:
        app = get_app()
        # The library erases the frame itself before an editor opens.
        is_drawn = bool(self._widths and app.renderer.last_rendered_screen)
        return is_drawn and (self.is_stale or app.output.get_size() != self._size)

    def erase(self) -> None:
        """Erases the last frame, and leaves the cursor where that began."""
        app = get_app()
        # The library would switch this off until the next frame, and a paste might fall between.
        marks_pastes = app.renderer._bracketed_paste_enabled
        app.renderer._bracketed_paste_enabled = False
        if self.needs_erasing:
            columns, cursor = app.output.get_size().columns, self._cursor
            widths = [cursor.x + 1, *reversed(self._widths[: cursor.y])]
            steps = (UP_IF_WRAPPED * (_pieces(width, columns) - 1) for width in widths)
            app.output.disable_autowrap()
            app.output.write_raw(UP.join(steps) + "\r")
            app.renderer.reset()
            self.rows_above = max(self.rows_above - _growth(self._widths, columns), 0)
            self._was_resized = True
        app.renderer.erase()
        app.renderer._bracketed_paste_enabled = marks_pastes
        self.is_stale, self._widths, self._last_padding = False, [], 0

    def write_to_screen(
        self,
        screen: Frame,
        mouse_handlers: MouseHandlers,
        write_position: WritePosition,
        parent_style: str,
        erase_bg: bool,
        z_index: int | None,
    ) -> None:
        app = get_app()
        self._size = size = app.output.get_size()
        height = min(self.preferred_height(size.columns, size.rows).preferred, size.rows)
        place = WritePosition(0, 0, write_position.width, height)
        super().write_to_screen(screen, mouse_handlers, place, parent_style, erase_bg, z_index)
        window, rows = app.layout.current_window, screen.data_buffer
        widths = [_width(rows[y]) for y in range(height)]
        caret, cursor = screen.get_cursor_position(window), Point(0, 0)
        if screen.show_cursor:
            cell = rows[caret.y][caret.x]
            rows[caret.y][caret.x] = Char(cell.char, f"{cell.style} nodim reverse")
            widths[caret.y] = max(widths[caret.y], caret.x + 1)
        padding = self._padding(widths, caret if screen.show_cursor else None)
        if screen.show_cursor and _is_cursor_wanted(screen, widths, caret):
            cursor = Point(caret.x, caret.y + padding)
        for y in reversed(range(height)):
            rows[y + padding] = rows.pop(y)
        screen.height += padding
        screen.set_cursor_position(window, cursor)
        screen.show_cursor = False
        self._cursor, self._widths = cursor, [0] * padding + widths

    def _padding(self, widths: list[int], caret: Point | None) -> int:
        """The blank rows to put above, where too few others are known to be there.

        For each row that it wraps, tmux moves the top one to the scrollback, out of reach, even
        if the window is mostly empty.
        """
        free, columns = self._size.rows - len(widths), self._size.columns
        self.rows_above = min(self.rows_above, free)
        # A gap above a menu or a question is more in the way, so they get less room at first.
        split = len(widths) if self._was_resized else caret.y + 2 if caret else 0
        needed = _growth(widths[:split], _narrow(columns)) + _growth(widths[split:], _half(columns))
        needed -= not any(widths[:1])
        kept = self._last_padding if get_app().current_buffer.text else 0  # or the input would jump
        self._last_padding = max(min(needed, free) - self.rows_above, min(kept, free), 0)
        return self._last_padding


def _is_cursor_wanted(screen: Frame, widths: list[int], caret: Point) -> bool:
    """Whether the terminal's cursor goes to the caret, where an input method shows its text."""
    is_safe = caret.x < SAFE_COLUMNS and not any(widths[: caret.y])
    row = screen.data_buffer[caret.y]
    return is_safe or any(row[x].width > 1 for x in range(caret.x))


def _width(row: dict[int, Char]) -> int:
    return max((x + 1 for x, cell in row.items() if cell.char != " "), default=0)


def _narrow(columns: int) -> int:
    return min(NARROW, columns * 3 // 4 + 1)


def _half(columns: int) -> int:
    return max(-(-columns // 2), NARROW)


def _growth(widths: list[int], columns: int) -> int:
    """The rows that wrapping adds."""
    return sum(_pieces(width, columns) - 1 for width in widths)


def _pieces(width: int, columns: int) -> int:
    return max(-(-width // max(columns, 1)), 1)
