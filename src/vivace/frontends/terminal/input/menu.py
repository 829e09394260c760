"""The menu under the input, which opens as a /command or an @path is typed."""

import asyncio
import re
from functools import partial

from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import Keys

from vivace.commands.dispatch import commands, is_switched_off
from vivace.core.errors import VivaceError
from vivace.frontends.terminal.input.completion import (
    Entry,
    Paths,
    argument_entries,
    command_entries,
)
from vivace.frontends.terminal.text.lines import ACCENT, DIM, Line, columns, one_line, shown
from vivace.runtime.command import Command
from vivace.session.session import Session

MENTION = r"(?<![!-~])@((?:\\ |\S)*)$"
COMMAND = r"/([^\s/]*)(?: +(.*))?"
KEYS = ("enter", "tab", "up", "down")  # those that act on the entries
VISIBLE_ENTRIES = 6
MAX_LABEL_COLUMNS = 28  # beside a description
MAX_WAIT_S = 3  # for a list of files, before Enter sends the text as it is


class Menu:
    """Only typing opens it, so Enter never changes a pasted text or a recalled prompt."""

    def __init__(self, session: Session, buffer: Buffer) -> None:
        self.session, self.buffer, self.paths = session, buffer, Paths(session.tool_context)
        self.entries: list[Entry] = []
        self.selected: int | None = None
        self.hint = ""  # the arguments of a command that has none yet
        self._late_for: tuple[str, ...] = ()  # the keys that must wait, until the entries are found
        self.held_keys: list[KeyPress] = []  # such a key, and all that followed it
        self._document: Document | None = None  # what the menu is for
        self._typed = ""  # the end of that, which an entry replaces
        self._before_key = buffer.document
        self._commands: list[Command] = []
        self._search: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle
        buffer.on_text_insert += lambda _: self.open()

    @property
    def is_open(self) -> bool:
        return bool(self.entries) and self._is_current

    @property
    def _is_current(self) -> bool:
        return self._document is not None and self._document == self.buffer.document

    def bindings(self) -> KeyBindings:
        """The arrows, and the holding of keys that come before the entries are found."""
        keys, is_open = KeyBindings(), Condition(lambda: self.is_open)
        for key, step in {"up": -1, "c-p": -1, "down": 1, "c-n": 1}.items():
            keys.add(key, filter=is_open)(partial(self._move, step))
        for key in (*KEYS, Keys.Any):
            must_wait = Condition(partial(self._must_wait, key))
            keys.add(key, eager=True, filter=must_wait, save_before=lambda _: False)(self._hold)
        return keys

    def before_key(self) -> None:
        self._before_key = self.buffer.document

    def after_key(self) -> None:
        """Backspace counts as typing. Any other change that is no typing closes the menu."""
        old, new = self._before_key, self.buffer.document
        is_one_less = new.cursor_position == old.cursor_position - 1
        if is_one_less and new.text == old.text_before_cursor[:-1] + old.text_after_cursor:
            self.open()
        elif not self._is_current:
            self.close()

    def open(self) -> None:
        document = self.buffer.document
        before = document.current_line_before_cursor[-300:]
        mention = None if document.text.startswith("!") else re.search(MENTION, before)
        command = re.fullmatch(COMMAND, document.text_before_cursor)
        if not (mention or command) or document.current_char.strip():
            self.close()
            return
        if self._search:
            self._search.cancel()
        if mention and not mention[1]:
            self.paths.refresh()
        self._document, self._late_for, self.hint = document, KEYS, ""
        self._search = get_app().create_background_task(self._find(mention, command))

    def close(self) -> None:
        if self._search:
            self._search.cancel()
        self._document, self._search, self._commands = None, None, []
        self.entries, self._late_for, self.hint = [], (), ""

    def accept(self) -> bool:
        """Takes the highlighted entry, for Enter. Returns whether the input is ready to be sent."""
        if not self.is_open or self.selected is None:
            return True
        if (entry := self.entries[self.selected]).is_exact:
            return True
        self._fill_in(entry)
        is_ready = entry.is_runnable and self.buffer.text == entry.text
        if is_ready:
            self.buffer.text = entry.text.rstrip()
        return is_ready

    def complete(self) -> None:
        """Takes the highlighted entry, or else the first that adds something, for Tab."""
        entries = self.entries[self.selected or 0 :]
        if entry := next((each for each in entries if each.text != self._typed), None):
            self._fill_in(entry)

    def draw(self, width: int) -> list[Line]:
        first = max((self.selected or 0) - VISIBLE_ENTRIES + 1, 0)
        visible = self.entries[first : first + VISIBLE_ENTRIES]
        column = min(max(columns(entry.label) for entry in visible), MAX_LABEL_COLUMNS) + 2
        rows: list[Line] = []
        for at, entry in enumerate(visible, first):
            label = _label(entry, column - 1 if entry.about else width - 3)
            gap = " " * (column - columns(label))
            about = one_line(gap + entry.about, width - columns(label) - 2).rstrip()
            if at == self.selected:
                rows.append([(f"{ACCENT} bold", f"❯ {label}"), ("", about)])
            else:
                rows.append([("", f"  {label}"), (DIM, about)])
        if len(self.entries) > VISIBLE_ENTRIES:
            rows.append([(DIM, f"  {first + 1}-{first + len(visible)} of {len(self.entries)}")])
        return rows

    def _must_wait(self, key: str) -> bool:
        return bool(self.held_keys) or (key in self._late_for and self._is_current)

    def _hold(self, event: KeyPressEvent) -> None:
        if not self.held_keys:
            self._timer = asyncio.get_running_loop().call_later(MAX_WAIT_S, self._show, "", [])
        self.held_keys += event.key_sequence

    def _move(self, step: int, _: KeyPressEvent) -> None:
        at = min(step, 0) if self.selected is None else self.selected + step
        self.selected = at % len(self.entries)

    def _fill_in(self, entry: Entry) -> None:
        self.buffer.save_to_undo_stack()
        self.buffer.delete_before_cursor(len(self._typed))
        self.buffer.insert_text(entry.text)

    async def _find(self, mention: re.Match[str] | None, line: re.Match[str] | None) -> None:
        try:
            if mention:
                await self._find_paths(mention[1])
            elif line:
                self._find_commands(line[1], line[2])
        except (VivaceError, OSError):  # sending the text reports it
            self._show("", [])

    async def _find_paths(self, typed: str) -> None:
        name = typed.replace("\\ ", " ")
        if exact := self.paths.exact(name):
            self._show(typed, exact, KEYS[1:])  # Enter need not wait for the list of files
            await asyncio.sleep(0)
        self._show(typed, [*exact, *await self.paths.matching(name)])

    def _find_commands(self, name: str, argument: str | None) -> None:
        self._commands = self._commands or list(commands(self.session))
        command = next((c for c in self._commands if name.casefold() in c.names), None)
        if argument is None and not is_switched_off(self.session, name):
            self._show(f"/{name}", command_entries(self._commands, name))
        elif command and argument is not None:
            self.hint = "" if argument else shown(command.hint)
            self._show(argument, list(argument_entries(command, argument)))
        else:
            self._show("", [])

    def _show(self, typed: str, entries: list[Entry], late_for: tuple[str, ...] = ()) -> None:
        self._typed, self.entries, self._late_for = typed, entries, late_for
        self.selected = 0 if entries and entries[0].is_likely else None
        app = get_app()
        app.invalidate()
        if self.held_keys:
            self._timer.cancel()
            keys, self.held_keys = self.held_keys, []
            app.key_processor.feed_multiple(keys, first=True)
            app.key_processor.process_keys()


def _label(entry: Entry, width: int) -> str:
    """Shortens a path at its start, and a command at its end."""
    if entry.about or len(entry.label) < width:
        return one_line(entry.label, width + 1)
    return one_line("…" + entry.label[2 - width :], width + 1)
