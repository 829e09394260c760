"""OpenAI's chat completions, and the many servers that imitate them. No I/O."""

import json

import msgspec
from msgspec import Struct

from vivace.core.events import Usage
from vivace.core.history import repaired
from vivace.core.messages import AssistantMessage, Json, SentMessage, ToolMessage, UserMessage
from vivace.core.model import Request
from vivace.models.assembly import Assembly, Draft, sendable_arguments
from vivace.models.endpoint import Endpoint
from vivace.models.failures import failure
from vivace.models.think_tags import ThinkTags

PATH = "/chat/completions"


def headers(endpoint: Endpoint) -> dict[str, str]:
    return {"Authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}


def body(request: Request, endpoint: Endpoint) -> Json:
    messages = repaired(request.messages, must_alternate=True)
    out: Json = {
        "model": endpoint.model,
        "messages": [{"role": "system", "content": request.system}, *map(_message, messages)],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.tools:
        functions = (
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in request.tools
        )
        out["tools"] = [{"type": "function", "function": function} for function in functions]
    return out


def _message(message: SentMessage) -> Json:
    match message:
        case UserMessage():
            return {"role": "user", "content": message.content}
        case ToolMessage():
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.content}
        case AssistantMessage():
            out: Json = {"role": "assistant", "content": message.text or None}
            if message.calls:
                out["tool_calls"] = [
                    {
                        "id": call.id,
                        "type": "function",
                        "function": {"name": call.name, "arguments": sendable_arguments(call)},
                    }
                    for call in message.calls
                ]
                if message.reasoning:
                    out["reasoning_content"] = message.reasoning
            return out


class _Function(Struct):
    name: str | None = None
    arguments: str | Json | None = None


class _CallPiece(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(Struct):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_CallPiece] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None  # from a server that does not stream
    finish_reason: str | None = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None
    prompt_cache_hit_tokens: int | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: object = None


class Reader:
    """Raises ValueError for an event that it cannot read."""

    def __init__(self, assembly: Assembly) -> None:
        self.assembly = assembly
        self.content = ThinkTags(assembly)
        self.by_index: dict[int | None, tuple[str, Draft]] = {}

    def feed(self, data: bytes) -> None:
        if data.strip() == b"[DONE]":
            self._finish()
            self.assembly.is_closed = True
            return
        # The standard decoder, since it accepts a surrogate pair that is split between events.
        chunk = msgspec.convert(json.loads(data), _Chunk, strict=False)
        if chunk.error or any(choice.finish_reason == "error" for choice in chunk.choices or ()):
            raise failure(data.decode(errors="replace"))
        if (usage := chunk.usage) and usage.prompt_tokens:
            details = usage.prompt_tokens_details
            cached = details.cached_tokens if details else usage.prompt_cache_hit_tokens
            self.assembly.usage = Usage(usage.prompt_tokens, usage.completion_tokens or 0, cached)
        for choice in (chunk.choices or ())[:1]:
            if delta := choice.delta or choice.message:
                self.assembly.add_reasoning(delta.reasoning_content or delta.reasoning or "")
                self.content.add(delta.content or "")
                for piece in delta.tool_calls or ():
                    self._add_call_piece(piece)
            if choice.finish_reason:
                self._finish()
                self.assembly.is_cut_short = choice.finish_reason in ("length", "content_filter")

    def _finish(self) -> None:
        self.content.flush()
        self.assembly.is_finished = True

    def _add_call_piece(self, piece: _CallPiece) -> None:
        """A new id opens a call. Otherwise the index decides, and without one the latest call."""
        function = piece.function or _Function()
        sent_id, draft = self.by_index.get(piece.index, ("", None))
        if draft and piece.id:
            is_new = piece.id != sent_id
        elif draft:
            is_new = bool(function.name and function.arguments and draft.arguments is not None)
        else:
            is_new = bool(piece.id or function.name or not self.assembly.drafts)
        if is_new:
            sent_id, draft = piece.id or "", self.assembly.open_call(piece.id or "")
        draft = draft or self.assembly.drafts[-1]
        self.by_index[piece.index] = self.by_index[None] = sent_id, draft
        draft.name = function.name or draft.name
        arguments = function.arguments or ""
        self.assembly.add_arguments(
            draft, arguments if isinstance(arguments, str) else json.dumps(arguments)
        )
