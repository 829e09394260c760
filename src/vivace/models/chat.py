"""The wire format of OpenAI's chat completions, which many servers imitate. It does no I/O."""

import json
from itertools import groupby

import msgspec
from msgspec import Struct

from vivace.core.events import PrefillProgress, Usage
from vivace.core.history import repaired
from vivace.core.messages import AssistantMessage, Json, SentMessage, ToolMessage, UserMessage
from vivace.models.assembly import Assembly, Draft, arguments_text, sendable_arguments
from vivace.models.billing import TICKS_PER_DOLLAR, stated_cost
from vivace.models.content_parts import joined_thinking, text_of, texts_in, thinking_parts
from vivace.models.endings import apply_ending
from vivace.models.endpoint import Endpoint
from vivace.models.failures import failure
from vivace.models.outgoing import NO_REASONING, Outgoing, bearer, data_url, texts_of
from vivace.models.quirks import Quirks
from vivace.models.think_tags import ThinkTags

PATH = "/chat/completions"
IMAGES_FOLLOW = "The images from the calls above:"
DETAIL_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary"}


def headers(endpoint: Endpoint, quirks: Quirks) -> dict[str, str]:
    return bearer(endpoint)


def body(outgoing: Outgoing) -> Json:
    request, history = outgoing.request, _with_images_apart(outgoing)
    system = _content([request.system], outgoing)
    messages = [_message(message, outgoing) for message in history]
    if isinstance(system, list):
        outgoing.mark(system, history, [message["content"] for message in messages])
    if request.system:
        messages.insert(0, {"role": "system", "content": system})
    out: Json = {"model": outgoing.endpoint.model, "messages": messages, "stream": True}
    if request.tools:
        functions = (
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            | outgoing.optional(outgoing.quirks.tool_fields)
            for tool in request.tools
        )
        out["tools"] = [{"type": "function", "function": function} for function in functions]
    return outgoing.completed(out, no_calls="none")


def _with_images_apart(outgoing: Outgoing) -> list[SentMessage]:
    """Moves tool results' images to a user message after the batch: a result cannot hold one."""
    out: list[SentMessage] = []
    for _, group in groupby(outgoing.messages, type):
        out += (run := list(group))
        if images := tuple(i for m in run if isinstance(m, ToolMessage) for i in m.images):
            out.append(UserMessage(IMAGES_FOLLOW, images=images))
    if len(out) == len(outgoing.messages):
        return out
    return repaired(out, must_alternate=outgoing.quirks.must_alternate)


def _content(texts: list[str], outgoing: Outgoing) -> str | list[Json]:
    """Returns a message's content, as a string or as a list of parts.

    With cache markers it is always parts, so that it keeps its shape when a marker moves on.
    """
    return _parts(texts) if outgoing.quirks.marks_cache else "\n\n".join(texts)


def _parts(texts: list[str]) -> list[Json]:
    return [{"type": "text", "text": text} for text in texts]


def _message(message: SentMessage, outgoing: Outgoing) -> Json:
    match message:
        case UserMessage(images=()):
            return {"role": "user", "content": _content(texts_of(message), outgoing)}
        case UserMessage():
            images = [
                {"type": "image_url", "image_url": {"url": data_url(i)}} for i in message.images
            ]
            return {"role": "user", "content": _parts(texts_of(message)) + images}
        case ToolMessage():
            content = _content([message.content], outgoing)
            return {"role": "tool", "tool_call_id": message.call_id, "content": content}
        case AssistantMessage():
            out: Json = {"role": "assistant", "content": message.text or None}
            if message.calls:
                out["tool_calls"] = _calls(message, outgoing)
            if (thoughts := message.replay.get("thinking_parts")) and outgoing.allows("thinking"):
                return out | {"content": thoughts + _parts([message.text] if message.text else [])}
            return out | outgoing.optional(_reasoning(message, outgoing.quirks))


def _calls(message: AssistantMessage, outgoing: Outgoing) -> list[Json]:
    signed = message.replay.get("signed_calls", {})
    otherwise = {} if signed else outgoing.quirks.unsigned_call
    return [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": sendable_arguments(call)},
        }
        | signed.get(str(position), otherwise)
        for position, call in enumerate(message.calls)
    ]


def _reasoning(message: AssistantMessage, quirks: Quirks) -> Json:
    """Returns a reply's reasoning, under the field name that the server used for it."""
    fields: Json = {}
    if details := message.replay.get("reasoning_details"):
        fields["reasoning_details"] = details
    elif message.reasoning:
        fields[message.replay.get("reasoning_field", "reasoning_content")] = message.reasoning
    if quirks.needs_reasoning and (message.calls or not fields):
        fields["reasoning_content"] = message.reasoning or NO_REASONING
    return fields


class _Function(Struct):
    name: str | None = None
    arguments: object = None  # JSON text, or from some servers the value itself


class _CallPiece(Struct):
    index: int | None = None
    id: str | int | None = None
    function: _Function | None = None
    extra_content: Json | None = None  # Gemini's thought signature


class _Delta(Struct):
    content: object = None  # this and the reasoning are a string, or parts
    reasoning_content: object = None
    reasoning: object = None
    refusal: str | None = None
    function_call: _Function | None = None  # the older form of a single call
    reasoning_details: list[Json] | None = None
    tool_calls: list[_CallPiece | None] | _CallPiece | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None  # from a server that does not stream
    finish_reason: str | None = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_creation_input_tokens: int | None = None  # DashScope's name for it


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None
    prompt_cache_hit_tokens: int | None = None
    cached_tokens: int | None = None  # Moonshot's place for it
    cache_creation_input_tokens: int | None = None  # that of gateways to Claude
    total_tokens: int | None = None
    cost: object = None  # OpenRouter's
    is_byok: object = None  # with the user's own key there, `cost` is only OpenRouter's fee
    cost_details: object = None
    cost_in_usd_ticks: object = None  # xAI's

    def read(self, tier: object) -> Usage:
        prompt, details = self.prompt_tokens or 0, self.prompt_tokens_details or _PromptDetails()
        reads = details.cached_tokens, self.prompt_cache_hit_tokens, self.cached_tokens
        written = details.cache_write_tokens or details.cache_creation_input_tokens
        cost = stated_cost(self.cost)
        if cost is not None and self.is_byok and isinstance(self.cost_details, dict):
            cost += stated_cost(self.cost_details.get("upstream_inference_cost")) or 0
        return Usage(
            prompt,
            # Gemini and xAI bill thinking, but count it only in the total.
            max(self.completion_tokens or 0, (self.total_tokens or 0) - prompt),
            next((count for count in reads if count is not None), None),
            written or self.cache_creation_input_tokens or 0,
            str(tier or ""),
            stated_cost(self.cost_in_usd_ticks, TICKS_PER_DOLLAR) if cost is None else cost,
        )


class _PromptProgress(Struct):
    total: int = 0
    cache: int = 0
    processed: int = 0  # includes `cache`


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    service_tier: object = None
    prompt_progress: _PromptProgress | None = None
    error: object = None


class Reader:
    """Decodes the chunks of a stream into an `Assembly`."""

    def __init__(self, assembly: Assembly) -> None:
        self.assembly = assembly
        self.content = ThinkTags(assembly)
        self.by_index: dict[int | None, tuple[str, Draft]] = {}
        self.details: list[Json] = []
        self.tier: object = None
        self.thoughts: list[Json] = []  # thinking that came as parts of the content

    def feed(self, data: bytes) -> None:
        if data.strip() == b"[DONE]":
            self._finish()
            self.assembly.is_closed = True
            return
        # The standard decoder, since it accepts a surrogate pair that is split between events.
        chunk = msgspec.convert(json.loads(data, strict=False), _Chunk, strict=False)
        if chunk.error or any(choice.finish_reason == "error" for choice in chunk.choices or ()):
            raise failure(data.decode(errors="replace"))
        if (progress := chunk.prompt_progress) and progress.total > progress.cache:
            done = max(progress.processed - progress.cache, 0)
            self.assembly.emit(PrefillProgress(done, progress.total - progress.cache))
        self.tier = chunk.service_tier or self.tier
        if (usage := chunk.usage) and usage.prompt_tokens:
            self.assembly.usage = usage.read(self.tier)
        for choice in (chunk.choices or ())[:1]:
            if delta := choice.delta or choice.message:
                self._add_delta(delta)
            if choice.finish_reason:
                apply_ending(self.assembly, choice.finish_reason)
                self._finish()

    def _add_delta(self, delta: _Delta) -> None:
        if reasoning := delta.reasoning_content or delta.reasoning:
            self.assembly.add_reasoning(text_of(reasoning))
        if delta.reasoning:
            self.assembly.replay["reasoning_field"] = "reasoning"
        for detail in delta.reasoning_details or ():
            self.assembly.grow(len(str(detail)) if "data" in detail else 1)
            self.details.append(detail)
        self.thoughts += thinking_parts(delta.content)
        if delta.refusal:
            self.assembly.cut = "filter"
        for text, is_thinking in texts_in([delta.content, delta.refusal]):
            (self.assembly.add_reasoning if is_thinking else self.content.add)(text)
        pieces = delta.tool_calls if isinstance(delta.tool_calls, list) else [delta.tool_calls]
        if not any(pieces) and (old := delta.function_call) and (old.name or old.arguments):
            pieces = [_CallPiece(function=old)]
        for piece in filter(None, pieces):
            self._add_call_piece(piece)

    def _finish(self) -> None:
        self.content.flush()
        if self.details:
            self.assembly.replay["reasoning_details"] = _joined_details(self.details)
        if self.thoughts:
            self.assembly.replay["thinking_parts"] = joined_thinking(self.thoughts)
        self.assembly.is_finished = True

    def _add_call_piece(self, piece: _CallPiece) -> None:
        """Adds a streamed piece to the call that it belongs to.

        A new id opens a call. Otherwise the index picks one, and with no index it is the latest.
        """
        function = piece.function or _Function()
        sent_id, draft = self.by_index.get(piece.index, ("", None))
        call_id = str(piece.id or "")
        if draft and call_id:
            # Some servers give each piece an id of its own, but only the first has a name.
            is_new = call_id != sent_id and bool(
                function.name or draft.arguments is not None or not function.arguments
            )
        elif draft:
            is_new = bool(function.name and function.arguments and draft.arguments is not None)
        else:
            is_new = bool(piece.id or function.name or not self.assembly.drafts)
        if is_new:
            sent_id, draft = call_id, self.assembly.open_call(call_id)
        draft = draft or self.assembly.drafts[-1]
        self.by_index[piece.index] = self.by_index[None] = sent_id, draft
        draft.name = function.name or draft.name
        if piece.extra_content:
            signed = self.assembly.replay.setdefault("signed_calls", {})
            signed[str(self.assembly.drafts.index(draft))] = {"extra_content": piece.extra_content}
        self.assembly.add_arguments(draft, arguments_text(function.arguments))


def _joined_details(pieces: list[Json]) -> list[Json]:
    """Joins the pieces of each reasoning detail.

    OpenRouter streams a text in pieces, the last with its signature, and wants it back whole.
    """
    whole: list[Json] = []
    for (kind, _), group in groupby(pieces, lambda d: (str(d.get("type")), d.get("index"))):
        run = list(group)
        if key := DETAIL_TEXTS.get(kind):
            text = "".join(str(piece.get(key) or "") for piece in run)
            fields = {k: v for piece in run for k, v in piece.items() if v not in (None, "")}
            run = [fields | {key: text}]
        whole += run
    return whole
