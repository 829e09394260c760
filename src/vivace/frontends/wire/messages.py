"""Builds the JSON messages, and encodes them as lines."""

import json
from collections.abc import Callable
from typing import Any

import msgspec

from vivace.core.arguments import unwrapped
from vivace.core.events import ApprovalRequested, Usage
from vivace.core.messages import Json, ToolCall
from vivace.core.spending import Spending
from vivace.core.text import well_formed

MAX_RESULT_BYTES = 65_536
CUT = "\n[... cut ...]\n"

Send = Callable[[Json], None]


def line_of(value: Any) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # Node's line reader takes these two for line ends.
    text = text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
    return f"{well_formed(text)}\n".encode()


def input_of(call: ToolCall) -> Json:
    try:
        return msgspec.json.decode(call.arguments, type=Json)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return {}


def tool_use(call: ToolCall) -> Json:
    call = unwrapped(call)
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": input_of(call)}


def tool_result(call_id: str, content: str, is_error: bool) -> Json:
    data, half = content.encode(errors="replace"), (MAX_RESULT_BYTES - len(CUT)) // 2
    if len(data) > MAX_RESULT_BYTES:
        content = data[:half].decode(errors="ignore") + CUT + data[-half:].decode(errors="ignore")
    return {"type": "tool_result", "tool_use_id": call_id, "is_error": is_error, "content": content}


def cost_of(spending: Spending) -> Json:
    known = round(spending.cost, 10)
    return {
        "usd": None if spending.unpriced else known,
        "known_usd": known if spending.has_price or not spending.requests else None,
        "is_estimate": bool(spending.estimated),
        "requests": spending.requests,
        "unpriced_requests": spending.unpriced,
    }


def usage_of(usage: Usage | None) -> Json:
    if usage is None:
        return {"input_tokens": 0, "output_tokens": 0}
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_input_tokens": usage.cached_tokens or 0,
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }


def can_use_tool(request_id: str, asked: ApprovalRequested) -> Json:
    request = {
        "subtype": "can_use_tool",
        "tool_name": asked.call.name,
        "tool_use_id": asked.call.id,
        "input": input_of(asked.call),
        "permission_suggestions": None,
        "blocked_path": None,
    }
    return {"type": "control_request", "request_id": request_id, "request": request}


def control_response(request_id: str, response: Json) -> Json:
    inner = {"subtype": "success", "request_id": request_id, "response": response}
    return {"type": "control_response", "response": inner}


def control_error(request_id: str, error: str) -> Json:
    inner = {"subtype": "error", "request_id": request_id, "error": error}
    return {"type": "control_response", "response": inner}
