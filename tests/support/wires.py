"""Replies in each wire format, and ways to read the requests of each."""

import base64
import json
from collections.abc import Iterator
from functools import cache
from itertools import count

from vivace.core.messages import Image
from vivace.core.tool import Tool
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint, RetryPolicy

from support.server import call_chunks, chunk, ending

IDS = count(1)
KEY = "sk-very-secret"
QUICK = RetryPolicy(first_event_s=5, stall_s=5, retries=2, first_delay_s=0.001)
PICTURE = Image("image/png", "aGk=")
MARKERS = ("cache_control", "prompt_cache_breakpoint")


class Look(Tool):
    name, description = "look", "Looks at a file."
    parameters = {
        "type": "object",
        "properties": {"path": {"type": "string"}, "lines": {"type": "integer"}},
    }


def client_of(server, api="openai", row=None, model="m", **fields):
    fields = {"api_key": KEY, "retry_policy": QUICK, "keeps_api": True} | fields
    return Client(Endpoint(server.url, model, api=api, row=row, **fields))


def ignore(_event):
    pass


def of(events, kind):
    return [event for event in events if isinstance(event, kind)]


def named(calls):
    """Each is (name, arguments), or only the arguments of a call to `look`."""
    return [one if isinstance(one, tuple) else ("look", one) for one in calls]


def chat_reply(text="", calls=(), thought=""):
    pieces = [piece for at, one in enumerate(named(calls)) for piece in call_chunks(at, *one)]
    return [chunk(reasoning_content=thought), chunk(content=text), *pieces, *ending(cached=60)]


def messages_reply(text="", calls=(), thought=""):
    blocks = [({"type": "text", "text": ""}, [{"type": "text_delta", "text": text}])]
    if thought:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in thought]
        deltas.append({"type": "signature_delta", "signature": f"signed {thought}"})
        blocks.insert(0, ({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    for name, arguments in named(calls):
        start = {"type": "tool_use", "id": f"toolu_{next(IDS)}", "name": name, "input": {}}
        written = json.dumps(arguments) if arguments else ""
        blocks.append((start, [{"type": "input_json_delta", "partial_json": c} for c in written]))
    usage = {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}
    events = [{"type": "message_start", "message": {"content": [], "usage": usage}}]
    for index, (start, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events += [{"type": "content_block_stop", "index": index}, {"type": "ping"}]
    last = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 10}}
    return [*events, {"type": "message_delta"} | last, {"type": "message_stop"}]


def responses_reply(text="", calls=(), thought=""):
    events, items = [{"type": "response.created", "response": {"id": "early"}}], []

    def add(item, delta_type, delta):
        items.append(item := {"id": f"item_{next(IDS)}", "status": "completed"} | item)
        events.append({"type": f"response.{delta_type}.delta", "delta": delta})
        events.append({"type": "response.output_item.done", "item": item})

    if thought:
        item = {"type": "reasoning", "summary": [], "encrypted_content": f"signed {thought}"}
        add(item | {"content": None}, "reasoning_summary_text", thought)
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        add({"type": "message", "role": "assistant", "content": content}, "output_text", text)
    for name, arguments in named(calls):
        item = {"type": "function_call", "call_id": f"call_{next(IDS)}", "name": name}
        written = json.dumps(arguments)
        add(item | {"arguments": written}, "function_call_arguments", written)
    usage = {
        "input_tokens": 100,
        "output_tokens": 10,
        "input_tokens_details": {"cached_tokens": 60},
    }
    response = {"id": f"resp_{next(IDS)}", "status": "completed", "output": items, "usage": usage}
    return [*events, {"type": "response.completed", "response": response}]


def gemini_chunk(*parts, finish=None, **fields):
    candidate = {"content": {"role": "model", "parts": list(parts)}} | fields
    if not finish:
        return {"candidates": [candidate]}
    counts = {"promptTokenCount": 100, "cachedContentTokenCount": 60}
    counts |= {"candidatesTokenCount": 4, "thoughtsTokenCount": 6}
    return {"candidates": [candidate | {"finishReason": finish}], "usageMetadata": counts}


def gemini_reply(text="", calls=(), thought=""):
    parts = [{"text": piece, "thought": True} for piece in thought] + [{"text": c} for c in text]
    made = [{"functionCall": {"name": name, "args": args}} for name, args in named(calls)]
    last = made or [{"text": ""}]
    if thought:
        last[0]["thoughtSignature"] = base64.b64encode(f"signed {thought}".encode()).decode()
    return [*map(gemini_chunk, parts + last), gemini_chunk(finish="STOP")]


REPLIES = {
    "openai": chat_reply,
    "gemini": gemini_reply,
    "anthropic": messages_reply,
    "openai-responses": responses_reply,
}


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(inner) for key, inner in value.items() if key not in MARKERS}
    return [unmarked(inner) for inner in value] if isinstance(value, list) else value


def prompt_of(body):
    """A request as the pieces that a server caches, in their order."""
    body = unmarked(body)
    history = body.pop("input", None) or body.pop("contents", None) or body.pop("messages")
    if "system" in body:  # the Messages API caches by the block
        history = [[message["role"], block] for message in history for block in message["content"]]
    return [json.dumps(piece) for piece in (body, *history)]


def check_with_sdk(api, body):
    """Raises if the vendor's own types lack a field of the body, or give it another type."""
    _drain(_sdk_type(api).validate_python(body, extra="forbid"))


@cache
def _sdk_type(api):
    from pydantic import TypeAdapter

    if api == "anthropic":
        from anthropic.types.message_create_params import MessageCreateParams as Params
    elif api == "openai-responses":
        from openai.types.responses.response_create_params import ResponseCreateParams as Params
    elif api == "websocket":
        from openai.types.responses.responses_client_event_param import ResponseCreate as Params
    else:
        from openai.types.chat.completion_create_params import CompletionCreateParams as Params
    return TypeAdapter(Params)


def _drain(value):
    """Pydantic checks an iterable only as it is read."""
    if isinstance(value, dict | list | Iterator):
        for inner in value.values() if isinstance(value, dict) else value:
            _drain(inner)
