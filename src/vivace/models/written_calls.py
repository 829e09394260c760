"""Recovers tool calls that a model wrote as text markup and its server did not parse."""

import json
import re
from collections.abc import Sequence

from vivace.core.messages import Json, Message, ToolMessage, UserMessage
from vivace.core.tool import Tool

OPEN, CLOSE, FUNCTION = "<tool_call>", "</tool_call>", "<function="
FENCE = r"[ \t>]*(?:[-*+] |\d+[.)] )?(`{3,}|~{3,})(.*)"
MAX_LINE_START = 200  # enough of a line to tell a fence
TYPE_NAMES = {str: "string", list: "array", dict: "object", bool: "boolean", type(None): "null"}

ParsedCall = tuple[str, Json]


class WrittenCalls:
    """Holds back streamed text from the first call markup that starts a line outside a fence."""

    def __init__(self, tools: Sequence[Tool], history: Sequence[Message]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._history = history
        self._held: list[str] = []
        self._is_in_markup = False
        self._taken = 0
        self._line = ""
        self._fence = ""

    @property
    def held(self) -> str:
        return "".join(self._held)

    def let_through(self, text: str) -> str:
        """Returns the part of the text that can be shown now."""
        if not self._tools:
            return text
        shown = []
        for piece in text.splitlines(keepends=True):
            self._held.append(piece)
            if not self._is_in_markup and not self._may_be_markup(piece):
                shown += self._held
                self._held = []
        return "".join(shown)

    def take_markup(self) -> str:
        """Returns the markup that has come since the last time."""
        if not self._is_in_markup:
            return ""
        first, self._taken = self._taken, len(self._held)
        return "".join(self._held[first:])

    def calls(self) -> list[ParsedCall]:
        """Parses the held text. Returns no calls unless all of it is whole calls to known tools."""
        text, calls, at = self.held.strip(), [], 0
        try:
            while at < len(text):
                at = _skip(text, at, OPEN)
                read = (
                    self._parse_function_call
                    if text.startswith(FUNCTION, at)
                    else self._parse_json_call
                )
                call, at = read(text, at)
                calls.append(call)
                at = _skip(text, at, CLOSE)
        except (ValueError, KeyError, RecursionError):
            return []
        return [] if not calls or self._is_quoted(text) else calls

    def _may_be_markup(self, piece: str) -> bool:
        line = self._line = (self._line + piece)[:MAX_LINE_START]
        start = line.removeprefix(" ")  # some tokenizers begin a reply with a space
        if not self._fence and start.startswith((OPEN, FUNCTION)):
            self._is_in_markup = True
            return True
        if not piece.endswith("\n"):
            return not self._fence and (OPEN.startswith(start) or FUNCTION.startswith(start))
        self._line = ""
        if found := re.match(FENCE, line):
            if not self._fence:
                self._fence = found[1]
            elif found[1].startswith(self._fence) and not found[2].strip():
                self._fence = ""
        return False

    def _parse_json_call(self, text: str, at: int) -> tuple[ParsedCall, int]:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, at)
        match value:
            case {"name": str(name), "arguments": dict(arguments)}:
                pass
            case {"name": str(name), **rest} if not rest:
                arguments = {}
            case _:
                raise ValueError("not a call")
        return (self._tools[name].name, arguments), end

    def _parse_function_call(self, text: str, at: int) -> tuple[ParsedCall, int]:
        name, at = _between(text, at, FUNCTION, ">")
        root, arguments = self._tools[name].parameters, {}
        while not text.startswith("</function>", at := _skip(text, at)):
            key, at = _between(text, at, "<parameter=", ">")
            value, at = _between(text, at, "", "</parameter>")
            if key in arguments or "\n<parameter=" in value:
                raise ValueError("unclear where a value ends")
            value = value.removeprefix("\n").removesuffix("\n")
            arguments[key] = _typed(value, root.get("properties", {}).get(key), root)
        return (name, arguments), at + len("</function>")

    def _is_quoted(self, text: str) -> bool:
        """Returns whether the markup was copied from a file or a result, and so is not a call."""
        return any(
            (isinstance(message, ToolMessage) and text in message.content)
            or (isinstance(message, UserMessage) and text in message.attachments)
            for message in self._history
        )


def _skip(text: str, at: int, tag: str = "") -> int:
    """Returns the position after any white space and the optional tag."""
    found = re.compile(rf"\s*(?:{tag}\s*)?").match(text, at)
    assert found
    return found.end()


def _between(text: str, at: int, start: str, end: str) -> tuple[str, int]:
    if not text.startswith(start, at):
        raise ValueError(f"no {start}")
    stop = text.index(end, at)
    return text[at + len(start) : stop], stop + len(end)


def _typed(value: str, schema: object, root: Json) -> object:
    """Converts a value to its type in the tool's schema, since this markup has no types."""
    kinds = _types_of(schema, root)
    if not kinds or kinds == {"string"}:
        return value
    is_word = value.strip().lower() in ("true", "false")
    try:
        parsed = json.loads(value.lower() if is_word else value)
    except ValueError:
        return value
    # Where text is allowed too, "10" may be meant as text, but a list or an object hardly is.
    is_structure = isinstance(parsed, list | dict) and TYPE_NAMES[type(parsed)] in kinds
    return parsed if "string" not in kinds or is_structure else value


def _types_of(schema: object, root: Json, seen: tuple[str, ...] = ()) -> set[str]:
    """The JSON types that a schema allows. Empty if it names none."""
    if not isinstance(schema, dict):
        return set()
    if kind := schema.get("type"):
        return set(map(str, kind if isinstance(kind, list) else [kind]))
    if isinstance(reference := schema.get("$ref"), str) and reference not in seen:
        target: object = root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        return _types_of(target, root, (*seen, reference))
    values = _list_at(schema, "enum") + ([schema["const"]] if "const" in schema else [])
    parts = [part for key in ("anyOf", "oneOf", "allOf") for part in _list_at(schema, key)]
    kinds = {TYPE_NAMES.get(type(value), "number") for value in values}
    return kinds.union(*(_types_of(part, root, seen) for part in parts))


def _list_at(schema: Json, key: str) -> list[object]:
    found = schema.get(key)
    return found if isinstance(found, list) else []
