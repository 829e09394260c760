"""Builds requests and parses replies for Gemini's own API. It does no I/O."""

import json
import re
from itertools import groupby

import msgspec
from msgspec import Struct

from vivace.core.errors import ModelError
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
from vivace.models.endings import apply_ending
from vivace.models.endpoint import Endpoint
from vivace.models.failures import failure
from vivace.models.gemini_config import with_generation_config
from vivace.models.outgoing import Outgoing, texts_of
from vivace.models.quirks import Quirks

PATH = ":streamGenerateContent?alt=sse"  # it follows the model's path, which the route knows
SIGNATURE = "thoughtSignature"
IMAGES_IN_RESULTS = r"gemini-[3-9]"  # older models take them only from the user
PERMANENT = ("MISSING_THOUGHT_SIGNATURE", "PUP_LIMITED_DISABLED")  # finish reasons


def headers(endpoint: Endpoint, quirks: Quirks) -> dict[str, str]:
    return {"x-goog-api-key": endpoint.api_key} if endpoint.api_key else {}


def body(outgoing: Outgoing) -> Json:
    request = outgoing.request
    out: Json = {"contents": _contents(outgoing)}
    if request.system:
        out["systemInstruction"] = {"parts": _texts(request.system)}
    if request.tools:
        declarations = [
            {"name": t.name, "description": t.description, "parametersJsonSchema": t.parameters}
            | outgoing.optional(outgoing.quirks.tool_fields)
            for t in request.tools
        ]
        out["tools"] = [{"functionDeclarations": declarations}]
    out = outgoing.completed(out, no_calls="NONE")
    return with_generation_config(out, outgoing) | outgoing.resumption


def _contents(outgoing: Outgoing) -> list[Json]:
    turns: list[tuple[str, list[Json]]] = []
    calls: dict[str, Json] = {}  # the last reply's `functionCall` objects by our id, in its order
    for kind, group in groupby(outgoing.messages, type):
        run: list[SentMessage] = list(group)
        if kind is ToolMessage:
            results = {m.call_id: m for m in run if isinstance(m, ToolMessage)}
            turns += _result_turns(calls, results, outgoing.endpoint.model)
        elif kind is UserMessage:
            said = (m for m in run if isinstance(m, UserMessage))
            turns += [("user", _texts(*texts_of(m)) + _images(m.images)) for m in said]
        else:
            parts, calls = [], {}
            for message in run:
                assert isinstance(message, AssistantMessage)
                parts += _reply_parts(message, calls, outgoing)
            turns.append(("model", parts))
    return [{"role": role, "parts": parts} for role, parts in turns if parts]


def _texts(*texts: str) -> list[Json]:
    return [{"text": text} for text in texts if text]


def _images(images: tuple[Image, ...]) -> list[Json]:
    return [{"inlineData": {"mimeType": i.media_type, "data": i.base64}} for i in images]


def _reply_parts(
    message: AssistantMessage, calls: dict[str, Json], outgoing: Outgoing
) -> list[Json]:
    """Returns a reply's parts as the model sent them, and adds its calls to `calls`.

    A signature must go back on its own part, but history moves a held call behind the others.
    So each stored part finds its call by name.
    """
    kept = message.replay.get("parts", []) if outgoing.allows("signature") else []
    # Vertex AI refuses ids. Without them, results are matched by their order.
    has_ids = not outgoing.endpoint.cloud and any("id" in p.get("functionCall", ()) for p in kept)

    def call_part(call: ToolCall) -> Json:
        calls[call.id] = {"name": call.name, "args": json.loads(sendable_arguments(call))}
        calls[call.id] |= {"id": call.id} if has_ids else {}
        return {"functionCall": calls[call.id]}

    parts, left = [] if kept else _texts(message.text), list(message.calls)
    for part in kept:
        if "functionCall" not in part:
            parts.append(part)
        elif call := next((c for c in left if c.name == part["functionCall"]["name"]), None):
            left.remove(call)
            parts.append(part | call_part(call))
    parts += map(call_part, left)
    first_call = next((part for part in parts if "functionCall" in part), None)
    if first_call and SIGNATURE not in first_call:
        first_call |= outgoing.quirks.unsigned_call
    return parts


def _result_turns(
    calls: dict[str, Json], results: dict[str, ToolMessage], model: str
) -> list[tuple[str, list[Json]]]:
    """Returns a turn with a batch's results in the order of its calls, and one for images."""
    parts, images_apart = [], []
    for call_id, call in calls.items():
        result = results[call_id]
        response: Json = {key: call[key] for key in ("name", "id") if key in call}
        response["response"] = {"error" if result.is_error else "output": result.content}
        if result.images and re.search(IMAGES_IN_RESULTS, model):
            response["parts"] = _images(result.images)
        else:
            images_apart += _images(result.images)
        parts.append({"functionResponse": response})
    return [("user", parts), ("user", images_apart)]


class _Call(Struct):
    name: str = ""
    id: str = ""
    args: object = None


class _Part(Struct, rename="camel"):
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    function_call: _Call | None = None


class _Content(Struct):
    parts: list[_Part] | None = None


class _Candidate(Struct, rename="camel"):
    content: _Content | None = None
    finish_reason: str | None = None
    finish_message: str | None = None
    continuation_token: str | None = None


class _Usage(Struct, rename="camel"):
    prompt_token_count: int | None = None
    cached_content_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None
    service_tier: str | None = None
    traffic_type: str | None = None  # Vertex AI's, such as ON_DEMAND_PRIORITY


class _Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class _Chunk(Struct, rename="camel"):
    candidates: list[_Candidate] | None = None
    usage_metadata: _Usage | None = None
    prompt_feedback: _Feedback | None = None
    error: object = None


class Reader:
    """Decodes the chunks of a stream into an `Assembly`, which may hold the reply's beginning."""

    def __init__(self, assembly: Assembly) -> None:
        self.assembly = assembly
        self.parts: list[Json] = assembly.replay.setdefault("parts", [])
        self.token: str | None = None

    def feed(self, data: bytes) -> None:
        value = json.loads(data, strict=False)
        chunks = value if isinstance(value, list) else [value]  # a list, if a gateway drops `alt`
        for chunk in msgspec.convert(chunks, list[_Chunk], strict=False):
            if chunk.error:
                raise failure(json.dumps({"error": chunk.error}))
            if (usage := chunk.usage_metadata) and usage.prompt_token_count:
                self._update_usage(usage)
            if chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
                self.assembly.is_finished, self.assembly.cut = True, "filter"
            for candidate in (chunk.candidates or ())[:1]:
                self._add_candidate(candidate)

    def _update_usage(self, usage: _Usage) -> None:
        output = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        cached = usage.cached_content_token_count or 0  # it is left out when it is zero
        tier = (usage.service_tier or usage.traffic_type or "").lower().removeprefix("on_demand_")
        self.assembly.usage = Usage(usage.prompt_token_count or 0, output, cached, tier=tier)

    def _add_candidate(self, candidate: _Candidate) -> None:
        for part in (candidate.content and candidate.content.parts) or ():
            self._add_part(part)
        self.token = candidate.continuation_token or self.token
        if candidate.finish_reason not in (None, "", "FINISH_REASON_UNSPECIFIED"):
            self._finish(str(candidate.finish_reason), candidate.finish_message)

    def _add_part(self, part: _Part) -> None:
        signed = {SIGNATURE: part.thought_signature} if part.thought_signature else {}
        self.assembly.grow(len(part.thought_signature or ""))
        text = part.text or ""
        if call := part.function_call:
            draft = self.assembly.open_call(call.id)
            draft.name, draft.arguments = call.name, arguments_text(call.args) or "{}"
            self.assembly.grow(len(draft.arguments))
            self.assembly.close_call(draft)
            # Only a placeholder, because the message already stores the call.
            stored = {"name": call.name} | ({"id": call.id} if call.id else {})
            self.parts.append({"functionCall": stored} | signed)
        elif part.thought:
            self.assembly.add_reasoning(text)
            self.parts += [{"text": text, "thought": True} | signed] if signed else []
        else:
            self.assembly.add_text(text)
            if not signed and self.parts and self.parts[-1].keys() == {"text"}:
                self.parts[-1]["text"] += text
            elif text or signed:
                self.parts.append({"text": text} | signed)

    def _finish(self, reason: str, explanation: str | None) -> None:
        if reason in PERMANENT:
            raise ModelError(
                f"The server ended the reply with {reason}. {explanation or ''}".strip()
            )
        if reason == "CONTINUATION" and self.token:
            self.assembly.resumption = {"continuationToken": self.token}
        elif all(part.keys() == {"text"} for part in self.parts):
            self.assembly.replay = {}  # the message's own text says it all
        apply_ending(self.assembly, reason)
        self.assembly.is_finished = True
