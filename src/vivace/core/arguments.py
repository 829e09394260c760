"""Checks a call's arguments against its schema, and corrects unambiguous mistakes."""

from typing import Any

import msgspec

from vivace.core.messages import Json, ToolCall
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
        arguments: Json = _coerce(msgspec.json.decode(text.strip() or "{}"), tool.accepted, "")
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        schema = msgspec.json.encode(tool.parameters).decode()
        message = f"Bad arguments for {tool.name}: {error}. Its parameters are {schema}"
        raise ToolError("invalid_arguments", message) from None
    return arguments


def _coerce(value: Any, schema: Any, name: str) -> Any:
    wanted = schema.get("type") if isinstance(schema, dict) else None
    try:
        if wanted in ("array", "object") and isinstance(value, str):
            value = _decode_if_json(value)
        match wanted:
            case "object":
                return _coerce_object(msgspec.convert(value, dict), schema)
            case "array":
                items = value if isinstance(value, list) else [value]
                return [_coerce(item, schema.get("items"), name) for item in items]
            case "string":
                return msgspec.convert(value, str)
            case str() if wanted in SCALARS and (wanted == "boolean" or type(value) is not int):
                return msgspec.convert(value, SCALARS[wanted], strict=False)
    except msgspec.ValidationError:
        raise ValueError(f"{name or 'the whole'} must be of type {wanted}") from None
    return value


def _coerce_object(value: Json, schema: Json) -> Json:
    properties, required = schema.get("properties", {}), schema.get("required", [])
    if missing := [name for name in required if name not in value]:
        raise ValueError(f"{', '.join(missing)} is missing")
    given = {k: v for k, v in value.items() if v is not None or k in required}
    return {name: _coerce(item, properties.get(name), name) for name, item in given.items()}


def _decode_if_json(text: str) -> Any:
    """Decodes a string that holds a JSON array or object, which models often send in its place."""
    try:
        value = msgspec.json.decode(text)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return text
    return value if isinstance(value, list | dict) else text
