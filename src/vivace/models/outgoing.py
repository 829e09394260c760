"""Prepares a request in the ways that all wire formats share. It does no I/O."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from vivace.core.history import BRIDGE, repaired
from vivace.core.messages import (
    AssistantMessage,
    Image,
    Json,
    SentMessage,
    ToolMessage,
    UserMessage,
    paragraphs,
)
from vivace.core.model import Request
from vivace.models.endpoint import Endpoint
from vivace.models.primer import primed
from vivace.models.quirks import EFFORT, LEVELS, OUTPUT_CAPS, SESSION, Quirks
from vivace.models.workarounds import Workarounds, fingerprint

FILLER = UserMessage(".")  # replaces a blank message, which servers reject
NO_IMAGE = "[An image is left out: this model does not take it.]"
NO_REASONING = " "  # for a server that wants reasoning with a reply that had none
REFUSED_IMAGE = "[An image is left out. {}]"
SCALED_IMAGE = "[An image is scaled down from {} pixels.]"
IMAGE_NAMES = frozenset({"image", "images", "image_url"})
NO_WORKAROUNDS = Workarounds()
CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}
SHORT_ID_CHARS = 9  # which every server accepts


class Outgoing:
    """A request adapted to one server's quirks, ready for a wire format to encode."""

    def __init__(
        self,
        request: Request,
        endpoint: Endpoint,
        quirks: Quirks,
        cache_key: str,
        workarounds: Workarounds = NO_WORKAROUNDS,
        *,
        is_warming: bool = False,
    ) -> None:
        if quirks.parts_need_tools and not request.tools:
            quirks = replace(quirks, marks_cache=False)
        self.request, self.endpoint, self.quirks = request, endpoint, quirks
        self.cache_key, self.workarounds, self.is_warming = cache_key, workarounds, is_warming
        self.stamp: Json = {}  # what a wire format wants stored with the reply's signed content
        self.resumption: Json = {}  # fields that ask for the rest of a paused reply
        self.offered: set[str] = set()  # names of the optional parts in this request
        self.may_think = request.may_think or not (
            request.is_side or quirks.cache_survives_no_thinking
        )
        if endpoint.effort == "none" and quirks.no_thinking:  # without a switch, it is a level
            self.may_think = False
        self.may_call = request.may_call or not (request.is_side or quirks.cache_survives_no_calls)
        messages = request.messages
        if quirks.needs_primer and request.tools:
            messages = primed(messages, {tool.name for tool in request.tools})
        history = repaired(messages, must_alternate=quirks.must_alternate)
        self.messages = [self._sendable(m) for m in _with_valid_ids(history, quirks.call_id)]

    @property
    def images(self) -> list[Image]:
        return [i for m in self.messages if not isinstance(m, AssistantMessage) for i in m.images]

    def allows(self, *names: str) -> bool:
        """Returns whether to send an optional part. `names` are what an error would call it."""
        if is_allowed := self.workarounds.dropped.isdisjoint(names):
            self.offered.update(names)
        return is_allowed

    def optional(self, fields: Json) -> Json:
        """Returns those of the fields that the server has not rejected."""

        def names(key: str, value: object) -> set[str]:
            return {key, *(value if isinstance(value, dict) else ())} - {"type", "mode"}

        return {key: value for key, value in fields.items() if self.allows(*names(key, value))}

    def completed(self, body: Json, no_calls: object) -> Json:
        """Adds the quirks' fields to a body, then the user's, then this request's own."""
        endpoint, quirks = self.endpoint, self.quirks
        usual = quirks.body
        if endpoint.effort and self.may_think:
            usual = _merged(usual, quirks.effort)
        if endpoint.is_priority:
            usual = _merged(usual, quirks.priority)
        if not self.request.tools:
            usual = {key: value for key, value in usual.items() if key != "parallel_tool_calls"}
        body = body | self.optional(self._fill_placeholders(usual))
        if endpoint.max_output_tokens and endpoint.extra_body.keys().isdisjoint(OUTPUT_CAPS):
            body[quirks.output_cap] = endpoint.max_output_tokens
        body = _merged(body, endpoint.extra_body)
        if not self.may_think:
            body = _merged(body, self.optional(self._fill_placeholders(quirks.no_thinking)))
        if not self.may_call and self.request.tools:
            body |= self.optional({"tool_choice": no_calls})
        if self.is_warming:
            uncapped = {key: value for key, value in body.items() if key not in OUTPUT_CAPS}
            body = _merged(uncapped, quirks.warming or {})
        return body

    def mark(self, system: list[Json], messages: Sequence[SentMessage], blocks: list[Any]) -> None:
        """Puts up to four cache markers on `system` and on `blocks`, a list for each message.

        A marker looks back only 20 blocks, so the end of the previous request has its own.
        """
        if not self.quirks.marks_cache:
            return
        marked = system[-1:]
        replies = [at for at, m in enumerate(messages) if at and isinstance(m, AssistantMessage)]
        if replies and not isinstance(messages[replies[-1] - 1], AssistantMessage):
            marked += blocks[replies[-1] - 1][-1:]
        last = messages[-1] if messages else FILLER
        if not (self.request.is_side or last is FILLER or isinstance(last, AssistantMessage)):
            marked += blocks[-1][-1:]
            if isinstance(last, UserMessage) and last.notes:  # a warming request ends there
                marked += blocks[-1][:1]
        for block in marked:
            block |= self.optional(CACHE_CONTROL)

    def _sendable(self, message: SentMessage) -> SentMessage:
        if isinstance(message, AssistantMessage):
            if not message.calls and not message.text.strip():
                return BRIDGE
            if message.model != self.endpoint.model:
                return AssistantMessage(message.text, calls=message.calls)
            stale = self.workarounds.stale_replies
            return (
                replace(message, replay={}) if stale and fingerprint(message) in stale else message
            )
        if message.images:
            return self._with_sendable_images(message)
        return FILLER if isinstance(message, UserMessage) and not texts_of(message) else message

    def _with_sendable_images(self, message: UserMessage | ToolMessage) -> SentMessage:
        """Leaves out the images that the server refuses, and tells the model what has changed."""
        images, notes = [], []
        for image in message.images:
            if not (self.quirks.takes_images and self.allows(*IMAGE_NAMES)):
                notes = [NO_IMAGE]
            elif reason := self.workarounds.refused_images.get(fingerprint(image)):
                notes.append(REFUSED_IMAGE.format(reason))
            else:
                images.append(image)
                if image.scaled_from:
                    notes.append(SCALED_IMAGE.format(image.scaled_from))
        if isinstance(message, ToolMessage):
            return replace(
                message, content=paragraphs(message.content, *notes), images=tuple(images)
            )
        return replace(message, text=paragraphs(message.text, *notes), images=tuple(images))

    def _fill_placeholders(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._fill_placeholders(inner) for key, inner in value.items()}
        if value == SESSION:
            return self.cache_key
        if value in (EFFORT, "none"):
            level = self.endpoint.effort if value == EFFORT else value
            return _nearest(level, self.quirks.effort_levels)
        return value


def texts_of(message: UserMessage) -> list[str]:
    """Returns a message's text parts.

    The notes are a separate part, because they are cached before the rest has been typed.
    """
    texts = (message.notes, paragraphs(message.text, message.attachments))
    return [text for text in texts if text and not text.isspace()]


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def bearer(endpoint: Endpoint) -> dict[str, str]:
    return {"authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}


def _nearest(level: str | None, accepted: Sequence[str]) -> str | None:
    """Returns the accepted effort that is nearest to a level. A tie goes to more thinking."""
    known = [one for one in reversed(LEVELS) if one in accepted]
    if level not in LEVELS or not known:
        return level
    return min(known, key=lambda one: abs(LEVELS.index(one) - LEVELS.index(level)))


def _merged(old: Json, new: Json) -> Json:
    """Merges two levels deep. An object with a `type` replaces the old one whole."""
    out = old | new
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict) and "type" not in value:
            out[key] = old[key] | value
    return out


def _with_valid_ids(messages: list[SentMessage], pattern: str) -> Iterator[SentMessage]:
    """Replaces call ids that repeat or do not match the pattern.

    It never looks ahead, so messages that have been sent keep their ids.
    """
    used: set[str] = set()
    renamed: dict[str, str] = {}
    fits = re.compile(pattern).fullmatch
    for message in messages:
        if isinstance(message, AssistantMessage):
            renamed = {}
            for call in message.calls:
                if call.id in used or not fits(call.id):
                    renamed[call.id] = f"v{len(used):0{SHORT_ID_CHARS - 1}}"
                used.add(renamed.get(call.id, call.id))
            if renamed:
                calls = (replace(call, id=renamed.get(call.id, call.id)) for call in message.calls)
                message = replace(message, calls=tuple(calls))
        elif isinstance(message, ToolMessage) and message.call_id in renamed:
            message = replace(message, call_id=renamed[message.call_id])
        yield message
