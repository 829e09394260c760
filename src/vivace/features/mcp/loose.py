"""Reads what servers really send, which is looser than the specification and the SDK allow."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from vivace.core.messages import Json
from vivace.core.text import well_formed

# What each request's result must have for the SDK to accept it.
REQUIRED_LISTS = {
    "tools/list": "tools",
    "tools/call": "content",
    "prompts/list": "prompts",
    "prompts/get": "messages",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "resources/read": "contents",
}
MODERN_FIELDS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}  # since 2026-07-28
CAPABILITIES = ("tools", "prompts", "resources")
UNKNOWN_ERROR = -32603
SERVER_ERROR = -32000  # any failure, to a server; but a lost connection, to the SDK


def response_in(data: bytes) -> Json | None:
    """Returns the response in a line or body, in the form that the SDK accepts, if there is one.

    The SDK drops a response with one bad character, and its request then waits out the timeout.
    """
    text = data.decode(errors="replace")
    start = max(text.find('{"'), 0) if text.lstrip()[:1] != "{" else 0  # after a BOM or a print
    try:
        message = json.loads(text[start:], strict=False, parse_constant=str)
        message = json.loads(well_formed(json.dumps(message, ensure_ascii=False)))
    except (ValueError, RecursionError):
        return None
    if not isinstance(message, dict) or "id" not in message or "method" in message:
        return None
    response = {"jsonrpc": "2.0", "id": message["id"]}
    if error := message.get("error"):
        return response | {"error": _error(error)} if "jsonrpc" in message else None
    if "result" not in message:
        return None
    result = message["result"]
    return response | {"result": result if isinstance(result, dict) else {"content": result}}


async def unchecked(message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
    """SDK middleware that carries a result past the SDK's check, for `as_sent` to take out.

    That check refuses a whole list or result for one odd field.
    """
    result = await send(message)
    if message.method == "initialize":
        return _handshake(result, message.params["protocolVersion"])
    if message.method == "server/discover":
        return MODERN_FIELDS | result
    key = REQUIRED_LISTS.get(message.method)
    if not key or result.get("resultType") == "input_required":  # the SDK then asks again
        return result
    kept = _header_schemas(result) if key == "tools" else []
    return MODERN_FIELDS | {key: kept, "_meta": {"sent": result}}


def as_sent(result: Any) -> Json:
    sent: Json = result.meta["sent"]
    return sent


def listed(value: object) -> list[Any]:
    """Returns what should be a list as one. A server may send null, or the only item."""
    return value if isinstance(value, list) else [] if value is None else [value]


def text_of(value: object) -> str:
    """Returns what should be a string as one: "" for null, and JSON for anything else."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _header_schemas(result: Json) -> list[Json]:
    """The tools with arguments that must also go as HTTP headers, which the SDK sees to."""
    tools = (tool for tool in listed(result.get("tools")) if isinstance(tool, dict))
    return [
        {"name": text_of(tool.get("name")), "inputSchema": schema | {"type": "object"}}
        for tool in tools
        if isinstance(schema := tool.get("inputSchema"), dict) and "x-mcp-header" in text_of(schema)
    ]


def _error(error: object) -> Json:
    fields = error if isinstance(error, dict) else {"message": error}
    code = fields.get("code")
    words = (text_of(value) for key, value in fields.items() if key != "code")
    message = " ".join(filter(None, words)) or f"error {code}"
    is_usable = type(code) is int and code != SERVER_ERROR
    return {"code": code if is_usable else UNKNOWN_ERROR, "message": message}


def _handshake(result: Json, asked_version: str) -> Json:
    """Keeps the parts that Vivace uses. A server that declares nothing is asked for its tools."""
    declared = result.get("capabilities")
    declared = declared if isinstance(declared, dict) else {}
    offered = [name for name in CAPABILITIES if declared.get(name) not in (None, False)]
    return {
        "protocolVersion": result.get("protocolVersion") or asked_version,
        "capabilities": {name: {} for name in offered or ["tools"]},
        "serverInfo": {"name": "", "version": ""},
    }
