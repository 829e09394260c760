"""What a command is, and what it may ask of a front end."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from vivace.core.events import Event
from vivace.core.spending import Spending
from vivace.runtime.prepared import Prepared


class Entry(Struct, frozen=True):
    """One line of a searchable list."""

    label: str
    details: str  # shown beside the label, and not searched
    texts: Sequence[str] = ()  # searched too


class PastTurn(Protocol):
    """A turn from a transcript."""

    def spending(self) -> Spending: ...

    def tool_label(self, name: str) -> str: ...

    def replay(self) -> Iterable[Event]:
        """The events that draw it as it was drawn then."""


class Host(Protocol):
    """A front end, as a command sees it. One that cannot ask its user answers None."""

    def width(self) -> int:
        """The number of columns that a line may fill."""

    def say(self, text: str, syntax: str = "") -> None:
        """Shows text. `syntax` is "markdown", "diff" or a file's name."""

    def warn(self, text: str) -> None: ...

    async def choose(self, question: str, options: Sequence[str]) -> int | None: ...

    async def search(self, question: str, entries: Sequence[Entry]) -> int | None:
        """Like `choose`, for a list that may be long."""

    async def ask(self, question: str, *, is_secret: bool = False) -> str | None: ...

    def replay(self, turns: Sequence[PastTurn]) -> None:
        """Draws earlier turns, or as many of the latest as are worth the room."""

    def fill_input(self, text: str) -> None: ...

    async def edit(self, path: Path) -> None: ...

    def copy(self, text: str) -> None: ...

    def use_vim_keys(self, is_on: bool | None) -> bool:
        """Switches Vim's keys on or off, or with None toggles them. Returns the new state."""

    def quit(self) -> None: ...


class Command(Struct, frozen=True):
    """A slash command."""

    name: str
    about: str
    # Raises VivaceError for bad arguments. A message that it returns is sent as a turn.
    run: Callable[[Host, str], Awaitable[Prepared | None]]
    aliases: tuple[str, ...] = ()
    hint: str = ""  # its arguments
    needs_idle: bool = False
    choices: Callable[[], Iterable[str]] = tuple  # completions of its argument
    # Takes the place of `run` if text is piped in, and is given that too. It is sent either way.
    run_piped: Callable[[Host, str, str], Awaitable[Prepared | None]] | None = None
    is_builtin: bool = True  # False for a feature's command that the user wrote, such as a skill

    @property
    def names(self) -> list[str]:
        return [name.casefold() for name in (self.name, *self.aliases)]
