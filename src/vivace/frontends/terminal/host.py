"""The terminal's Host: how a slash command prints, asks, edits and copies."""

import base64
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.enums import EditingMode

from vivace.core.errors import VivaceError
from vivace.frontends.terminal.screen import Screen
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.transcript.items import Answer, Code, Item, Note
from vivace.runtime.command import Entry, PastTurn

CLIPBOARD_COMMANDS = (["pbcopy"], ["wl-copy"], ["xclip", "-selection", "clipboard"], ["clip.exe"])


class TerminalHost:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.editor_command: str | None = None

    def width(self) -> int:
        return self.screen.width()

    def say(self, text: str, syntax: str = "") -> None:
        text = text.rstrip("\n")
        if syntax == "markdown":
            self._add(Answer(text))
        else:
            self._add(Code(text, syntax) if syntax else Note(text))

    def warn(self, text: str) -> None:
        self._add(Note(text, lines.WARN))

    def _add(self, item: Item) -> None:
        self.screen.view.add(item)
        self.screen.redraw()

    async def choose(self, question: str, options: Sequence[str]) -> int | None:
        return await self.screen.choose(question, options)

    async def search(self, question: str, entries: Sequence[Entry]) -> int | None:
        from vivace.frontends.terminal.dialogs.picker import Picker

        picker = Picker(question, entries)
        return picker.matches[picker.selected] if await self.screen.focus.show(picker) else None

    async def ask(self, question: str, *, is_secret: bool = False) -> str | None:
        return await self.screen.ask(question, is_secret=is_secret)

    def replay(self, turns: Sequence[PastTurn]) -> None:
        from vivace.frontends.terminal.transcript.past_turns import draw_past

        draw_past(self.screen.view, turns)
        self.screen.redraw()

    def fill_input(self, text: str) -> None:
        self.screen.editor.replace(text)

    async def edit(self, path: Path) -> None:
        command = (
            self.editor_command or os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        )
        try:
            words = [*shlex.split(command), str(path)]
            await run_in_terminal(lambda: subprocess.call(words), in_executor=True)
        except (OSError, ValueError) as error:
            raise VivaceError(f"Cannot start the editor {command}: {error}") from None

    def copy(self, text: str) -> None:
        # The escape sequence also works over SSH; a program, where the terminal ignores it.
        self.screen.write(f"\x1b]52;c;{base64.b64encode(text.encode()).decode()}\x07")
        if words := next((words for words in CLIPBOARD_COMMANDS if shutil.which(words[0])), None):
            quiet = subprocess.DEVNULL
            subprocess.run(words, input=text.encode(), stdout=quiet, stderr=quiet, check=False)

    def use_vim_keys(self, is_on: bool | None) -> bool:
        app = self.screen.app
        if is_on is None:
            is_on = app.editing_mode is not EditingMode.VI
        app.editing_mode = EditingMode.VI if is_on else EditingMode.EMACS
        return is_on

    def quit(self) -> None:
        if self.screen.app.is_running and not self.screen.app.is_done:
            self.screen.app.exit()
