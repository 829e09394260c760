"""The one way to add a plugin, a tool, a preamble section or a slash command."""

from bisect import insort
from collections.abc import Callable, Iterator
from enum import IntEnum, auto
from importlib import import_module
from typing import TypeVar

from msgspec import Struct

from vivace.context.preamble import Preamble
from vivace.core.tool import Tool
from vivace.core.turn import Conversation, Plugin
from vivace.runtime.command import Command
from vivace.tools.tool_set import ToolSet

T = TypeVar("T")


class Phase(IntEnum):
    """Plugins run by phase, and within a phase in the order registered."""

    CONTROL = auto()  # budgets and structured output, which see a call before any can start it
    RECORD = auto()  # the transcript and the measurements
    TOOLS = auto()  # what keeps tools and their servers ready
    LIMITS = auto()  # what stops a turn that gets nowhere
    HOOKS = auto()  # the user's hooks, before all that acts on a prompt or a result
    PREPARE = auto()  # mentions and skills, which the user chose
    SHORTCUTS = auto()
    ATTACH = auto()  # sends what the shortcuts have collected
    NOTES = auto()  # after all that attaches a file or may end the turn
    FINISH = auto()  # after all that may have something to tell the model
    COMPACT = auto()  # after all that chooses the round's model, since it wraps that model
    FRONTEND = auto()


class Registry(Struct, frozen=True):
    conversation: Conversation
    preamble: Preamble
    tool_set: ToolSet
    _phases: dict[Plugin, Phase] = {}
    _command_modules: list[tuple[str, tuple[object, ...]]] = []
    _provided: list[object] = []

    def plugin(self, phase: Phase, plugin: Plugin) -> None:
        self._phases[plugin] = phase
        insort(self.conversation.plugins, plugin, key=self._phases.__getitem__)

    def remove(self, plugin: Plugin) -> None:
        self.conversation.plugins.remove(plugin)
        del self._phases[plugin]

    def tool(self, tool: Tool) -> None:
        self.tool_set.register(tool)

    def section(self, key: str, render: Callable[[], str], withdrawal: str = "") -> None:
        """Adds a section to the preamble. `withdrawal` is sent if it later becomes empty."""
        self.preamble.add(key, render, withdrawal)

    def commands(self, module: str, *given: object) -> None:
        """Adds what the module's `commands(*given)` yields. It is imported at the first slash."""
        self._command_modules.append((module, given))

    def load_commands(self) -> Iterator[Command]:
        for module, given in self._command_modules:
            yield from import_module(module).commands(*given)

    def provide(self, shared: T) -> T:
        """Shares an object with higher packages, which `find` it by its type."""
        self._provided.append(shared)
        return shared

    def find(self, kind: type[T]) -> T | None:
        return next((shared for shared in self._provided if isinstance(shared, kind)), None)

    def require(self, kind: type[T]) -> T:
        """Finds an object that is always provided."""
        if (shared := self.find(kind)) is None:
            raise LookupError(f"Nothing provides {kind.__name__}.")
        return shared
