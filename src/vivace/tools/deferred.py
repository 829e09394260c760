"""Tools that the request leaves out. The model sees their names, and asks for the rest."""

import re
from collections.abc import Iterable, Mapping
from copy import copy
from functools import cached_property
from importlib import import_module

import msgspec

from vivace.core.arguments import TOOL_CALL
from vivace.core.messages import Json, paragraphs
from vivace.core.text import counted
from vivace.core.tool import (
    MAX_PAGED_CHARS,
    Access,
    Action,
    Kind,
    RuleGroup,
    Tool,
    ToolError,
    ToolResult,
)
from vivace.tools.tool_context import INTEGER, STRING, ToolContext, at_least, schema

USUAL_RESULTS = 5
MAX_KEYWORDS = 50
NAME_WEIGHT = 3  # against 1 for a word of the description


class LazyTool(Tool):
    """Stands for a deferred tool, whose module is imported when more than its name is wanted."""

    is_deferred = True
    max_result_chars = MAX_PAGED_CHARS

    def __init__(
        self,
        name: str,
        maker: str,
        *given: object,
        group: str = "",
        rule_group: RuleGroup | None = None,
        label: str = "",
        main_only: bool = False,
    ) -> None:
        """`maker` is "module:Class", which is called with `given`. The rest is as in Tool."""
        self.name, self._maker, self._given = name, maker, given
        self.group, self.rule_group = group, rule_group
        self.label, self.main_only = label, main_only

    @cached_property
    def real(self) -> Tool:
        module, _, name = self._maker.partition(":")
        tool: Tool = getattr(import_module(module), name)(*self._given)
        return tool

    @cached_property
    def description(self) -> str:  # type: ignore[override]
        return self.real.description

    @cached_property
    def parameters(self) -> Json:  # type: ignore[override]
        return self.real.parameters

    @cached_property
    def kind(self) -> Kind:  # type: ignore[override]
        return self.real.kind

    def prepare(self, arguments: Json) -> Action:
        return self.real.prepare(arguments)

    def with_context(self, context: ToolContext) -> "LazyTool":
        """The same tool for another conversation."""
        other = copy(self)
        other._given = tuple(
            context if isinstance(one, ToolContext) else one for one in self._given
        )
        vars(other).pop("real", None)
        return other


class ToolSearch(Tool):
    name = "tool_search"
    max_result_chars = MAX_PAGED_CHARS  # half a schema is of no use
    kind = Kind.SEARCH
    description = "Get the schemas of deferred tools, by names or keywords."
    parameters = schema({"query": STRING}, max_results=INTEGER)

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self.tools = tools

    def prepare(self, arguments: Json) -> Action:
        access = Access(self.name, self.kind, arguments)
        return Action(arguments["query"], [access], lambda _: self.run(arguments))

    async def run(self, arguments: Json) -> ToolResult:
        query = arguments["query"].strip()
        most = at_least(1, arguments, "max_results", USUAL_RESULTS)
        is_selection = query.lower().startswith("select:")
        words = re.findall(r"[\w.-]+", query.partition(":")[2] if is_selection else query)
        by_name = {name.casefold(): tool for name, tool in self.tools.items()}
        found = list(dict.fromkeys(by_name[w.casefold()] for w in words if w.casefold() in by_name))
        missing = [word for word in words if word.casefold() not in by_name]
        note = f"There is no tool {', '.join(missing)}." if missing and is_selection else ""
        if missing and not is_selection:
            ranked = self._ranked(query)
            found, left_out = ranked[:most], len(ranked) - most
            note = (
                f"Left out: {counted(left_out, 'weaker result')}. Raise max_results."
                if left_out > 0
                else ""
            )
        if not found:
            names = listing(self.tools.values())
            raise ToolError("not_found", paragraphs(f"No tool matches {query!r}.", names))
        return ToolResult(
            paragraphs(*map(_described, found), note),
            paragraphs(", ".join(tool.name for tool in found), note),
        )

    def _ranked(self, query: str) -> list[Tool]:
        words = re.findall(r"[^\W_]+", query.casefold())[:MAX_KEYWORDS]
        scores = {tool: _score(tool, words) for tool in self.tools.values() if tool.is_deferred}
        return sorted(filter(scores.get, scores), key=lambda tool: -scores[tool])


class CallTool(Tool):
    """Declares `tool_call` to the model. The scheduler runs the inner tool in its place."""

    name = TOOL_CALL
    description = "Run a deferred tool."
    parameters = schema({"name": STRING}, arguments={"type": "object"})

    def prepare(self, arguments: Json) -> Action:
        raise ToolError("invalid_arguments", f"{self.name} needs the name of another tool.")


def listing(tools: Iterable[Tool]) -> str:
    groups: dict[str, list[str]] = {}
    for tool in tools:
        if tool.is_deferred:
            groups.setdefault(tool.group, []).append(tool.name)
    lines = [f"- {group and f'{group}: '}{', '.join(names)}" for group, names in groups.items()]
    return "\n".join(["Deferred tools:", *lines]) if lines else ""


def _score(tool: Tool, words: list[str]) -> int:
    name, description = f"{tool.group} {tool.name}".casefold(), tool.description.casefold()
    return sum(NAME_WEIGHT * (word in name) + (word in description) for word in words)


def _described(tool: Tool) -> str:
    fields = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return msgspec.json.encode(fields).decode()
