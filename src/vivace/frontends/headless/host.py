"""The Host for a run with no user. It collects a command's output and cancels its questions."""

import sys
from collections.abc import Sequence
from pathlib import Path
from shutil import get_terminal_size

from vivace.core.errors import InputError
from vivace.core.text import printable
from vivace.runtime.command import Entry, PastTurn


class HeadlessHost:
    def __init__(self) -> None:
        self.said: list[str] = []  # the answer, if the command starts no turn

    def width(self) -> int:
        return get_terminal_size().columns

    def say(self, text: str, syntax: str = "") -> None:
        self.said.append(text)

    def warn(self, text: str) -> None:
        print(printable(text), file=sys.stderr)

    async def choose(self, question: str, options: Sequence[str]) -> int | None:
        return None

    async def search(self, question: str, entries: Sequence[Entry]) -> int | None:
        return await self.choose(question, [f"{one.label} ({one.details})" for one in entries])

    async def ask(self, question: str, *, is_secret: bool = False) -> str | None:
        return None

    def replay(self, turns: Sequence[PastTurn]) -> None:
        """Does nothing, as there is no screen."""

    def fill_input(self, text: str) -> None:
        """Does nothing, as there is no input field."""

    async def edit(self, path: Path) -> None:
        raise InputError(f"Editing needs a terminal. The file is {path}.")

    def copy(self, text: str) -> None:
        raise InputError("Copying needs a terminal.")

    def use_vim_keys(self, is_on: bool | None) -> bool:
        raise InputError("Vim's keys need a terminal.")

    def quit(self) -> None:
        """Does nothing, as the run ends with the command anyway."""
