"""Checks a call's arguments against its schema, and corrects unambiguous mistakes."""

from typing import Any

import msgspec

from vivace.core.messages import Json, ToolCall
from vivace.core.text import escape_controls
from vivace.core.tool import Action, Tool, ToolError

SCALARS: dict[str, type] = {"integer": int, "number": float, "boolean": bool}
TOOL_CALL = "tool_call"


def unwrapped(call: ToolCall) -> ToolCall:
    """Returns the call inside a `tool_call`, with the same id, so it runs as a direct call."""
    match _decode_if_json(call.arguments) if call.name == TOOL_CALL else None:
        case {"name": str(name), **rest}:
            # Some models put the arguments beside the name.
            inner = rest.get("arguments", rest) or {}
            text = inner if isinstance(inner, str) else msgspec.json.encode(inner).decode()
            return ToolCall(call.id, name, text)
    return call


def plain_call(call: ToolCall, action: Action) -> ToolCall:
    """Returns the call with any short form written out, for a program that is shown it."""
    if action.plain_arguments is None:
        return call
    return ToolCall(call.id, call.name, msgspec.json.encode(action.plain_arguments).decode())


def parse_arguments(tool: Tool, text: str) -> Json:
    """Decodes and checks a call's arguments.

    The ToolError for bad ones includes the schema, so the model can correct them in one round.
    """
    try:
        given = msgspec.json.decode(escape_controls(text.strip() or "{}"))
        whole = tool.accepted | {"type": "object"}
        arguments: Json = _coerce({} if given is None else given, whole, "the whole")
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        schema = msgspec.json.encode(tool.parameters).decode()
        message = f"Bad arguments for {tool.name}: {error}. Its parameters are {schema}"
        raise ToolError("invalid_arguments", message) from None
    return arguments


def _coerce(value: Any, schema: Any, name: str) -> Any:
    """Returns a value that fits as it is, and converts another only if nothing is lost."""
    wanted = _keyword(schema, "type", str)
    if value is None and _may_be_null(schema):
        return None
    try:
        if wanted in ("array", "object") and isinstance(value, str):
            value = _decode_if_json(value)
        match wanted:
            case "object":
                return _coerce_object(value, schema)
            case "array":
                return _coerce_array(value, schema, name)
            case "string":
                return msgspec.convert(value, str)
            case "number" if isinstance(value, str):
                return msgspec.json.decode(value, type=int | float)
            case str() if wanted in SCALARS and (wanted == "boolean" or type(value) is not int):
                return msgspec.convert(value, SCALARS[wanted], strict=False)
    except (msgspec.ValidationError, msgspec.DecodeError):
        raise ValueError(f"{name} must be of type {wanted}") from None
    return value


def _coerce_array(value: Any, schema: Json, name: str) -> list[Any]:
    items = msgspec.convert(value, list) if isinstance(value, list | None) else [value]
    each = None if "prefixItems" in schema else schema.get("items")
    return [_coerce(item, each, name) for item in items]


def _coerce_object(value: Any, schema: Json) -> Json:
    value = msgspec.convert(value, dict)
    properties, required = _keyword(schema, "properties", dict), _keyword(schema, "required", list)
    if missing := [name for name in required if isinstance(name, str) and name not in value]:
        raise ValueError(f"{', '.join(missing)} is missing")
    return {
        name: _coerce(item, properties.get(name), name)
        for name, item in value.items()
        # Models write null for "not given", even where the schema has no place for it.
        if item is not None or name in required or _may_be_null(properties.get(name))
    }


def _may_be_null(schema: Any) -> bool:
    """Whether the schema admits null, or is too odd to tell."""
    if not isinstance(schema, dict) or schema.get("nullable"):
        return True
    if values := _keyword(schema, "enum", list):
        return None in values
    if choices := _keyword(schema, "anyOf", list) + _keyword(schema, "oneOf", list):
        return any(map(_may_be_null, choices))
    types = _keyword(schema, "type", list) or [schema.get("type")]
    return not all(kind in ("string", "array", "object", *SCALARS) for kind in types)


def _keyword(schema: Any, name: str, kind: type) -> Any:
    """Returns a keyword's value, or an empty one if it is missing or of the wrong kind."""
    value = schema.get(name) if isinstance(schema, dict) else None
    return value if isinstance(value, kind) else kind()


def _decode_if_json(text: str) -> Any:
    """Decodes a string that holds a JSON array or object, which models often send in its place."""
    try:
        value = msgspec.json.decode(escape_controls(text))
    except (ValueError, RecursionError, msgspec.DecodeError):
        return text
    return value if isinstance(value, list | dict) else text
