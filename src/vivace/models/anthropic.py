"""Builds requests and parses replies for Anthropic's Messages API. It does no I/O."""

import json
from zlib import crc32

import msgspec
from msgspec import Struct

from vivace.core.events import Notice, Usage
from vivace.core.messages import (
    AssistantMessage,
    Image,
    Json,
    SentMessage,
    ToolCall,
    ToolMessage,
    UserMessage,
    encode_json,
)
from vivace.models.assembly import Assembly, Draft, arguments_text
from vivace.models.catalogue import facts_of
from vivace.models.endings import apply_ending
from vivace.models.endpoint import Endpoint
from vivace.models.failures import failure
from vivace.models.outgoing import NO_REASONING, Outgoing, bearer, texts_of
from vivace.models.quirks import Quirks

PATH = "/messages"
MAX_TOKENS = 32_000  # the API requires a limit. The catalogue may give a lower one
THINKING_BLOCKS = ("thinking", "redacted_thinking")


def headers(endpoint: Endpoint, quirks: Quirks) -> dict[str, str]:
    key = {"x-api-key": endpoint.api_key} if endpoint.api_key else {}
    return (
        {"anthropic-version": "2023-06-01"}
        | key
        | (bearer(endpoint) if quirks.takes_bearer else {})
    )


def body(outgoing: Outgoing) -> Json:
    request, history = outgoing.request, outgoing.messages
    system, blocks = _text(request.system), _contents(outgoing)
    outgoing.mark(system, history, blocks)
    messages: list[Json] = []
    for message, content in zip(history, blocks, strict=True):
        role = "assistant" if isinstance(message, AssistantMessage) else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += content
        else:
            messages.append({"role": role, "content": content})
    limit = min(MAX_TOKENS, facts_of(outgoing.endpoint).max_output or MAX_TOKENS)
    out: Json = {"model": outgoing.endpoint.model, "max_tokens": limit, "stream": True}
    if request.tools:
        out["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            | outgoing.optional(outgoing.quirks.tool_fields)
            for tool in request.tools
        ]
    if system:
        out["system"] = system
    return outgoing.completed(out | {"messages": messages}, no_calls={"type": "none"})


def _text(*texts: str) -> list[Json]:
    """Builds text blocks, leaving out blank ones, which the API rejects."""
    return [{"type": "text", "text": text} for text in texts if text.strip()]


def _images(images: tuple[Image, ...]) -> list[Json]:
    sources = ({"type": "base64", "media_type": i.media_type, "data": i.base64} for i in images)
    return [{"type": "image", "source": source} for source in sources]


def _contents(outgoing: Outgoing) -> list[list[Json]]:
    """Returns each message's blocks.

    Claude signs its thinking together with all that came before, and refuses it if any of that has
    changed, as by a compaction. So each reply is stamped with a checksum of its request.
    """
    request, contents = outgoing.request, []
    tools = [(tool.name, tool.description, tool.parameters) for tool in request.tools]
    checksum = crc32(encode_json([request.system, tools]))
    for message in outgoing.messages:
        contents.append(_blocks(message, outgoing, checksum))
        checksum = crc32(encode_json(contents[-1]), checksum)
    outgoing.stamp = {"prefix": checksum}
    return contents


def _blocks(message: SentMessage, outgoing: Outgoing, prefix: int) -> list[Json]:
    match message:
        case UserMessage():
            return _text(*texts_of(message)) + _images(message.images)
        case ToolMessage():
            content = _text(message.content) + _images(message.images)
            result = {"type": "tool_result", "tool_use_id": message.call_id, "content": content}
            return [result | {"is_error": True} if message.is_error else result]
        case AssistantMessage():
            calls = map(_tool_use, message.calls)
            kept = message.replay.get("blocks")
            is_valid = message.replay.get("prefix", prefix) == prefix
            needs_thinking = outgoing.quirks.needs_reasoning
            if kept and (is_valid or needs_thinking) and outgoing.allows("signature"):
                return [next(calls) if block["type"] == "tool_use" else block for block in kept]
            filler = {"type": "thinking", "thinking": NO_REASONING, "signature": ""}
            thinking = [filler] if needs_thinking and message.calls else []
            return [*thinking, *_text(message.text), *calls]


def _tool_use(call: ToolCall) -> Json:
    try:
        arguments = msgspec.json.decode(call.arguments, type=dict)
    except (ValueError, msgspec.DecodeError, RecursionError):
        arguments = {}
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


class _Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    speed: str | None = None


class _Part(Struct):
    """The start of a block, or a delta."""

    type: str | None = None
    id: str | None = None
    name: str | None = None
    input: object = None
    partial_json: object = None
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None
    stop_reason: str | None = None
    stop_details: Json | None = None


class _Event(Struct):
    """A stream event, or a whole message from a server that does not stream."""

    type: str = ""
    index: int | None = 0
    message: "_Event | str | None" = None
    content_block: _Part | None = None
    content: list[_Part] | None = None
    delta: _Part | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None
    error: object = None


class _Block:
    """A content block that is being received."""

    def __init__(self, kind: str, draft: Draft | None) -> None:
        self.kind, self.draft = kind, draft
        self.pieces: list[str] = []
        self.signature = ""  # for a redacted block, its whole data

    def for_replay(self) -> list[Json]:
        """Returns the block as later requests replay it.

        A call is only a placeholder here, because the message already stores it.
        """
        text = "".join(self.pieces)
        if self.kind == "thinking":
            return [{"type": self.kind, "thinking": text, "signature": self.signature}]
        if self.kind == "redacted_thinking":
            return [{"type": self.kind, "data": self.signature}]
        return [{"type": self.kind}] if self.draft else _text(text)


class Reader:
    def __init__(self, assembly: Assembly) -> None:
        self.assembly = assembly
        self.blocks: dict[int | None, _Block] = {}
        self.speed = ""
        self.counts: dict[str, int] = {}

    def feed(self, data: bytes) -> None:
        event = msgspec.convert(json.loads(data, strict=False), _Event, strict=False)
        if event.error or event.type == "error":
            raise failure(data.decode(errors="replace"))
        if usage := event.message.usage if isinstance(event.message, _Event) else event.usage:
            self._update_usage(usage)
        self._on_event(event)

    def _on_event(self, event: _Event) -> None:
        match event:
            case _Event("content_block_start", content_block=_Part() as part):
                self._start(event.index, part)
            case _Event("content_block_delta", delta=_Part() as part):
                self._add(event.index, part)
            case _Event("content_block_stop", index) if index in self.blocks:
                if draft := self.blocks[index].draft:
                    self.assembly.close_call(draft)
            case _Event("message_delta", delta=_Part(stop_reason=str(reason)) as part):
                if why := (part.stop_details or {}).get("explanation"):
                    self.assembly.emit(Notice(f"The server said: {why}"))
                self._finish(reason)
            case _Event("message_stop"):
                self._finish(None)
                self.assembly.is_closed = True
            case _Event("message"):
                for index, part in enumerate(event.content or ()):
                    self._start(index, part)
                self._finish(event.stop_reason)

    def _start(self, index: int | None, part: _Part) -> None:
        if index in self.blocks:
            raise ValueError(f"block {index} starts twice")
        draft = self.assembly.open_call(part.id or "") if part.type == "tool_use" else None
        self.blocks[index] = _Block(part.type or "", draft)
        self.assembly.grow(1)
        if draft:
            draft.name = part.name or ""
            part.partial_json = part.input
        self._add(index, part)

    def _add(self, index: int | None, part: _Part) -> None:
        if (block := self.blocks.get(index)) is None:
            raise ValueError(f"block {index} has not started")
        if block.draft:
            self.assembly.add_arguments(block.draft, arguments_text(part.partial_json))
            return
        self.assembly.add_text(part.text or "")
        self.assembly.add_reasoning(part.thinking or "")
        block.pieces.append(part.text or part.thinking or "")
        self.assembly.grow(len(signature := part.signature or part.data or ""))
        block.signature += signature

    def _update_usage(self, usage: _Usage) -> None:
        """Updates the usage.

        Later counts replace earlier ones, and the prompt is the sum of three.
        """
        self.speed = usage.speed or self.speed
        self.counts |= {
            name: n for name, n in msgspec.structs.asdict(usage).items() if isinstance(n, int)
        }
        if prompt := sum(n for name, n in self.counts.items() if name.endswith("input_tokens")):
            output, cached = map(self.counts.get, ("output_tokens", "cache_read_input_tokens"))
            written = self.counts.get("cache_creation_input_tokens", 0)
            self.assembly.usage = Usage(prompt, output or 0, cached, written, self.speed)

    def _finish(self, reason: str | None) -> None:
        if reason:
            apply_ending(self.assembly, reason)
        self.assembly.is_finished = True
        if any(block.kind in THINKING_BLOCKS for block in self.blocks.values()):
            blocks = [one for block in self.blocks.values() for one in block.for_replay()]
            self.assembly.replay = {"blocks": blocks}
