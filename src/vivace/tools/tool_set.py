"""The tools of one conversation, and which of them its requests declare."""

from collections.abc import Callable, Iterable, Sequence

from vivace.core.events import Event, RoundStarted
from vivace.core.tool import RuleGroup, Tool
from vivace.core.turn import Plugin
from vivace.permissions.rules import names_tool
from vivace.tools.deferred import CallTool, ToolSearch, listing


class ToolSet(Plugin):
    """Holds the tools by name. Those added after the first request are deferred, to keep the cache.

    `is_allowed` says whether a tool may be offered at all, and `visible` names those not to defer.
    """

    def __init__(
        self, is_allowed: Callable[[str, RuleGroup | None], bool], visible: Sequence[str] = ()
    ) -> None:
        self.tools: dict[str, Tool] = {}
        self.problems: list[str] = []  # why a tool that the user has set up is missing
        self._is_allowed, self._visible = is_allowed, visible
        self._registered: dict[str, Tool] = {}  # also those that are not offered
        self._is_fixed = False

    def register(self, tool: Tool) -> None:
        """Adds one of Vivace's own tools, unless the settings or the rules keep it back."""
        self._registered[tool.name] = tool
        if self.offers(tool.name):
            self.add([tool])

    def add(self, tools: Iterable[Tool]) -> str:
        """Adds tools, replacing any of the same name. Returns a listing of new deferred ones."""
        given = {tool.name: tool for tool in tools}
        new = [tool for name, tool in given.items() if name not in self.tools]
        can_defer = self.offers(ToolSearch.name) and self.offers(CallTool.name)
        for name, tool in given.items():
            if old := self.tools.get(name):
                tool.is_deferred = old.is_deferred
            else:
                tool.is_deferred = can_defer and (self._is_fixed or self._stays_deferred(tool))
            self.tools[name] = tool
        return listing(new)

    def offers(self, name: str) -> bool:
        """Whether the settings and the rules let the model have a tool of this name."""
        tool = self._registered.get(name)
        return self._is_allowed(name, tool.rule_group if tool else None)

    def names(self) -> set[str]:
        """The names of all tools, also of those that are not offered."""
        return {*self._registered, *self.tools}

    def label(self, name: str) -> str:
        """A tool's name as the screen shows it."""
        tool = self._registered.get(name)
        return (tool and tool.label) or (name.capitalize() if name.isalpha() else name)

    def listing(self) -> str:
        return listing(self.tools.values())

    def on_event(self, event: Event) -> None:
        self._is_fixed = self._is_fixed or isinstance(event, RoundStarted)

    def _stays_deferred(self, tool: Tool) -> bool:
        return tool.is_deferred and not any(names_tool(name, tool.name) for name in self._visible)
