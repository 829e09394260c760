"""Builds requests and parses replies for OpenAI's Responses API.

It does no I/O, and asks the server to store nothing.
"""

import json

import msgspec
from msgspec import Struct

from vivace.core.events import Usage
from vivace.core.messages import (
    AssistantMessage,
    Image,
    Json,
    SentMessage,
    ToolCall,
    ToolMessage,
    UserMessage,
)
from vivace.models.assembly import Assembly, arguments_text, sendable_arguments
from vivace.models.billing import TICKS_PER_DOLLAR, stated_cost
from vivace.models.content_parts import texts_in
from vivace.models.endings import apply_ending
from vivace.models.endpoint import Endpoint
from vivace.models.failures import failure
from vivace.models.outgoing import FILLER, Outgoing, bearer, data_url, texts_of
from vivace.models.quirks import Quirks

PATH = "/responses"
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
ENDINGS = ("response.completed", "response.incomplete")
FAILURES = ("error", "response.failed")
CALL_FIELDS = ("call_id", "name", "arguments")


def headers(endpoint: Endpoint, quirks: Quirks) -> dict[str, str]:
    return bearer(endpoint)


def body(outgoing: Outgoing) -> Json:
    request, quirks, history = outgoing.request, outgoing.quirks, outgoing.messages
    if outgoing.is_warming and not quirks.must_alternate and history[-1:] == [FILLER]:
        history = history[:-1]  # so that the real request begins with all of this one
    items = [item for message in history for item in _items(message, outgoing)]
    # The server adds a breakpoint at the end. This one is fixed, so later conversations reuse it.
    if quirks.marks_cache and history and isinstance(history[0], UserMessage) and history[0].notes:
        items[0]["content"][0] |= outgoing.optional(BREAKPOINT)
    if request.system:  # the newest models never cache `instructions`
        items.insert(0, {"type": "message", "role": "developer", "content": request.system})
    out: Json = {"model": outgoing.endpoint.model, "input": items, "stream": True, "store": False}
    if request.tools:
        out["tools"] = [
            {"type": "function", "name": tool.name, "description": tool.description}
            | {"parameters": tool.parameters, "strict": False}
            | outgoing.optional(quirks.tool_fields)
            for tool in request.tools
        ]
    return outgoing.completed(out, no_calls="none")


def as_input(item: Json) -> Json:
    """Converts an output item to the form in which a later request sends it."""
    unwanted = "" if item.get("type") == "message" else "status"
    return {key: value for key, value in item.items() if value is not None and key != unwanted}


def _parts(texts: list[str], images: tuple[Image, ...]) -> list[Json]:
    return [
        *({"type": "input_text", "text": text} for text in texts),
        *({"type": "input_image", "image_url": data_url(i), "detail": "auto"} for i in images),
    ]


def _items(message: SentMessage, outgoing: Outgoing) -> list[Json]:
    match message:
        case UserMessage():
            parts = _parts(texts_of(message), message.images)
            # As an item of their own, notes that have been sent for warming are not sent again.
            cut = 1 if message.notes and not outgoing.quirks.must_alternate else 0
            contents = filter(None, (parts[:cut], parts[cut:]))
            return [{"type": "message", "role": "user", "content": one} for one in contents]
        case ToolMessage():
            text, images = message.content, message.images
            output = _parts([text], images) if images else text
            return [{"type": "function_call_output", "call_id": message.call_id, "output": output}]
        case AssistantMessage():
            calls = map(_function_call, message.calls)
            kept = message.replay.get("items")
            if kept and outgoing.allows("encrypted_content", "invalid_encrypted_content"):
                return [i | next(calls) if i["type"] == "function_call" else i for i in kept]
            said = {"type": "message", "role": "assistant", "content": message.text}
            return [said, *calls] if message.text else list(calls)


def _function_call(call: ToolCall) -> Json:
    values = (call.id, call.name, sendable_arguments(call))
    return {"type": "function_call"} | dict(zip(CALL_FIELDS, values, strict=True))


class _InputDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: _InputDetails | None = None
    cost: object = None  # OpenRouter's
    cost_in_usd_ticks: object = None  # xAI's

    def read(self, tier: object) -> Usage:
        details, cost = self.input_tokens_details or _InputDetails(), stated_cost(self.cost)
        return Usage(
            self.input_tokens or 0,
            self.output_tokens or 0,
            details.cached_tokens,
            details.cache_write_tokens or 0,
            str(tier or ""),
            stated_cost(self.cost_in_usd_ticks, TICKS_PER_DOLLAR) if cost is None else cost,
        )


class _Response(Struct):
    status: str | None = None
    incomplete_details: Json | None = None
    output: list[Json] | None = None
    usage: _Usage | None = None
    service_tier: object = None
    error: object = None


class _Event(Struct):
    type: str = ""
    delta: object = None
    output_index: object = None
    item: Json | None = None
    response: _Response | None = None
    error: object = None


class _Item(Struct):
    type: str
    call_id: str | None = None
    name: str | None = None
    arguments: object = None
    content: object = None


class Reader:
    def __init__(self, assembly: Assembly) -> None:
        self.assembly = assembly
        self.items: list[Json] = []
        self.has_text = False  # whether the unfinished message has streamed any text
        self.open_item: Json | None = None  # begun, and not yet done
        self.call_names: dict[int, str] = {}  # of the calls that have begun, by item

    def feed(self, data: bytes) -> None:
        if data.strip() == b"[DONE]":
            return
        value = json.loads(data, strict=False)
        event = msgspec.convert(value, _Event, strict=False)
        if event.error or event.type in FAILURES:
            error = event.response and event.response.error
            raise failure(json.dumps(error or value, ensure_ascii=False))
        number = event.output_index if isinstance(event.output_index, int) else len(self.items)
        match event.type, event.delta:
            case "response.output_text.delta" | "response.refusal.delta", str(text):
                self.has_text = True
                self.assembly.add_text(text)
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta", str(
                text
            ):
                self.assembly.add_reasoning(text)
            case "response.function_call_arguments.delta", str(text):
                # The call is taken whole, from its item.
                self.assembly.grow(len(text), is_writing=True)
                self.assembly.show_call(number, self.call_names.get(number, ""), text)
            case "response.output_item.added", _:
                self._open_item(number, event.item or {})
            case "response.output_item.done", _ if event.item:
                self._add_item(event.item)
            case kind, _ if kind in ENDINGS and event.response:
                self._finish(event.response, is_cut=kind == "response.incomplete")
            case "", _ if "output" in value:  # from a server that does not stream
                self._finish(msgspec.convert(value, _Response, strict=False))

    def _open_item(self, number: int, fields: Json) -> None:
        self.open_item = fields
        self.assembly.grow(1)
        if fields.get("type") == "function_call":
            name = self.call_names[number] = str(fields.get("name") or "")
            self.assembly.show_call(number, name, "")

    def _add_item(self, fields: Json) -> None:
        item, kept = msgspec.convert(fields, _Item), as_input(fields)
        self.open_item = None
        self.assembly.grow(1)
        if item.type == "function_call":
            draft = self.assembly.open_call(item.call_id or "")
            draft.name = item.name or ""
            self.assembly.add_arguments(draft, arguments_text(item.arguments), is_whole=True)
            self.assembly.close_call(draft)
            kept = {key: value for key, value in kept.items() if key not in CALL_FIELDS}
        elif item.type == "message":
            for text, is_thinking in () if self.has_text else texts_in(item.content):
                (self.assembly.add_reasoning if is_thinking else self.assembly.add_text)(text)
            self.has_text = False
            parts = item.content if isinstance(item.content, list) else []
            if any(isinstance(part, dict) and part.get("type") == "refusal" for part in parts):
                self.assembly.cut = "filter"
        self.items.append(kept)

    def _finish(self, response: _Response, *, is_cut: bool = False) -> None:
        for item in (response.output or [])[len(self.items) :]:
            self._add_item(item)
        if (usage := response.usage) and usage.input_tokens:
            self.assembly.usage = usage.read(response.service_tier)
        is_cut |= response.status == "incomplete"
        reason = (response.incomplete_details or {}).get("reason")
        if reason or (response.status and not is_cut):
            apply_ending(self.assembly, str(reason or response.status))
        self.assembly.is_finished = self.assembly.is_closed = True
        if is_cut:
            self.assembly.cut = self.assembly.cut or "limit"
            if self.open_item and self.open_item.get("type") == "function_call":
                self._add_item(self.open_item)  # so that the model hears what became of it
        if self._can_replay():
            self.assembly.replay = {"items": self.items}

    def _can_replay(self) -> bool:
        """Returns whether the items can be sent back.

        The API rejects reasoning that lacks its content, or the item that followed it.
        """
        if not self.items or self.has_text or self.items[-1]["type"] == "reasoning":
            return False
        thoughts = (item for item in self.items if item["type"] == "reasoning")
        return all(item.get("encrypted_content") or item.get("content") for item in thoughts)
