"""Sets up the shortcuts of the table, each behind its switch and its guard."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from msgspec.structs import astuple

from vivace.core.tool import Tool
from vivace.core.turn import Plugin
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.runtime.switches import Switches
from vivace.shortcuts import table
from vivace.shortcuts.guard import Guard, GuardedPlugin


def load_shortcuts(services: Services, registry: Registry, *, is_subagent: bool = False) -> None:
    switches = services.switches
    for row in table.SHORTCUTS:
        is_on = partial(_is_on, row, switches)
        if (is_on() or row.name == switches.experiment) and (row.in_subagents or not is_subagent):
            guard = Guard(row.name, services.conversation.emit, is_on)
            guarded = _GuardedRegistry(*astuple(registry), guard=guard)
            with guard.setting_up():
                import_module(f"vivace.shortcuts.{row.module}").setup(services, guarded)
            for tool in guarded.tools if guard.is_on() else ():
                registry.tool(tool)


def _is_on(row: table.Shortcut, switches: Switches) -> bool:
    return row.always_loaded or switches.is_on(row.name)


class _GuardedRegistry(Registry, frozen=True, kw_only=True):
    """The registry as one shortcut gets it: whatever that adds goes behind its guard."""

    guard: Guard
    tools: list[Tool] = []  # held back until the setup has succeeded

    def plugin(self, phase: Phase, plugin: Plugin) -> None:
        super().plugin(phase, GuardedPlugin(self.guard, plugin))

    def tool(self, tool: Tool) -> None:
        self.tools.append(tool)

    def section(self, key: str, render: Callable[[], str], withdrawal: str = "") -> None:
        def guarded() -> str:
            with self.guard.catching():
                return render() if self.guard.is_on() else ""
            return ""

        super().section(key, guarded, withdrawal)
