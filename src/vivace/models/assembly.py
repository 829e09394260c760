"""Builds a reply from the pieces of a stream, whatever its wire format."""

import json
import os

from vivace.core.errors import ModelError
from vivace.core.events import CallArrived, CallDelta, Emit, ReasoningDelta, TextDelta, Usage
from vivace.core.messages import AssistantMessage, Cut, Json, ToolCall
from vivace.core.text import escape_controls, well_formed
from vivace.models.written_calls import WrittenCalls

MAX_REPLY_CHARS = 16 << 20
MAX_CALLS = 128
# Longer arguments are parsed once, at their end. Trying at each piece would be quadratic.
EAGER_CHARS = 4096


class Draft:
    """A call whose arguments are still arriving."""

    def __init__(self, call_id: str, number: int) -> None:
        self.id, self.number, self.name = call_id, number, ""
        self.pieces: list[str] = []
        self.size = 0
        self.arguments: str | None = None  # set once they are whole

    def try_to_close(self) -> None:
        if self.arguments is None:
            # Some servers open a call with empty arguments, and then stream the real ones.
            self.arguments = _first_object("".join(self.pieces).removeprefix("{}"))


class SurrogateJoiner:
    """Rejoins surrogate pairs that are split between events. No encoder accepts half of one."""

    def __init__(self) -> None:
        self._half = ""

    def feed(self, piece: str) -> str:
        text, self._half = self._half + piece, ""
        if "\ud800" <= text[-1:] < "\udc00":
            text, self._half = text[:-1], text[-1]
        return well_formed(text)


class Assembly:
    """Collects one reply's text, reasoning and calls, and emits events as they arrive."""

    def __init__(self, emit: Emit, written: WrittenCalls, *, continues: bool = False) -> None:
        self.continues = continues  # a cut reply, so a line break at its start is part of the text
        self.emit, self.written = emit, written
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.drafts: list[Draft] = []
        self.calls: list[ToolCall] = []
        self.replay: Json = {}
        self.usage: Usage | None = None
        self.size = 0  # grows with real progress, and never with pings
        self.is_writing = False  # the latest progress was text or arguments, so it is not thinking
        self.is_finished = False  # the model has said that the reply is whole
        self.is_closed = False  # nothing more will come, not even usage
        self.cut: Cut = ""
        self.resumption: Json = {}  # fields with which the same request gets the rest of the reply
        self._text_joiner, self._reasoning_joiner = SurrogateJoiner(), SurrogateJoiner()
        self._call_joiner = SurrogateJoiner()

    def add_text(self, text: str) -> None:
        self.grow(len(text), is_writing=True)
        self._show(self.written.let_through(self._text_joiner.feed(text)))
        if markup := self.written.take_markup():
            self.show_call(-1, "", markup)

    def add_reasoning(self, text: str) -> None:
        self.grow(len(text))
        if text := self._reasoning_joiner.feed(text):
            self.reasoning.append(text)
            self.emit(ReasoningDelta(text))

    def open_call(self, call_id: str) -> Draft:
        if len(self.drafts) >= MAX_CALLS:
            raise ModelError(f"The model made over {MAX_CALLS} calls in one reply.")
        if self.drafts:
            self.close_call(self.drafts[-1])
        if not call_id or any(draft.id == call_id for draft in self.drafts):
            call_id = f"call_{os.urandom(8).hex()}"
        self.grow(1)
        self.drafts.append(Draft(call_id, len(self.drafts)))
        return self.drafts[-1]

    def add_arguments(self, draft: Draft, piece: str, *, is_whole: bool = False) -> None:
        self.grow(len(piece), is_writing=True)
        if draft.arguments is None and not is_whole:
            self.show_call(draft.number, draft.name, piece)
        draft.pieces.append(piece)
        draft.size += len(piece)
        if draft.size <= EAGER_CHARS and "}" in piece:
            draft.try_to_close()
        self._emit_complete_calls()

    def show_call(self, number: int, name: str, piece: str) -> None:
        """Reports a piece of a call as progress. The reply itself gains nothing."""
        self.emit(CallDelta(number, well_formed(name), self._call_joiner.feed(piece)))

    def close_call(self, draft: Draft) -> None:
        draft.try_to_close()
        if "".join(draft.pieces) == "{}":  # so it has no arguments after all
            draft.arguments = "{}"
        self._emit_complete_calls()

    def resume(self) -> Json:
        """Reopens a reply that the server has paused. Returns the fields that ask for the rest."""
        fields, self.resumption = self.resumption, {}
        self.is_finished, self.cut, self.usage = False, "", None
        return fields

    def finish(self, model: str) -> AssistantMessage:
        """Closes the open calls and returns the reply. Call it only if the stream ended well."""
        self._release_held_text()
        for draft in self.drafts:
            draft.try_to_close()
            draft.name = draft.name or "unnamed"
            if draft.arguments is None:
                written = "".join(draft.pieces).removeprefix("{}").removeprefix("null")
                # Some servers' parsers lose the opening brace.
                draft.arguments = _first_object("{" + written) or written.strip() or "{}"
        self._emit_complete_calls()
        text, reasoning = "".join(self.text), "".join(self.reasoning)
        replay = json.loads(well_formed(json.dumps(self.replay, ensure_ascii=False)))
        return AssistantMessage(text, reasoning, tuple(self.calls), model, replay, cut=self.cut)

    def _show(self, text: str) -> None:
        if text:
            self.text.append(text)
            self.emit(TextDelta(text))

    def _release_held_text(self) -> None:
        calls = [] if self.drafts or self.cut else self.written.calls()
        if not calls:
            self._show(self.written.held)
            return
        self.replay = {}  # it would repeat the calls' markup as text
        self.text = ["".join(self.text).rstrip()]
        for name, arguments in calls:
            draft = self.open_call("")
            draft.name, draft.arguments = name, json.dumps(arguments, ensure_ascii=False)

    def _emit_complete_calls(self) -> None:
        for draft in self.drafts[len(self.calls) :]:
            if draft.arguments is None or not draft.name:
                return
            fields = (draft.id, draft.name, draft.arguments)
            self.calls.append(ToolCall(*map(well_formed, fields)))
            self.emit(CallArrived(self.calls[-1]))

    def grow(self, size: int, *, is_writing: bool = False) -> None:
        """Counts received characters, which show progress and are limited."""
        self.size += size
        if size:
            self.is_writing = is_writing
        if self.size > MAX_REPLY_CHARS:
            raise ModelError(f"The reply passed {MAX_REPLY_CHARS:,} characters.")


def _first_object(text: str) -> str | None:
    """Returns the JSON object that starts the text. Some servers repeat it after its pieces."""
    text = escape_controls(text.lstrip())
    try:
        value, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return None
    return text[:end] if isinstance(value, dict) else None


def arguments_text(arguments: object) -> str:
    """Returns a piece of a call's arguments as text, whether it came as text or as a value."""
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments, ensure_ascii=False) if arguments else ""


def sendable_arguments(call: ToolCall) -> str:
    """Returns a call's arguments as a JSON object, since servers refuse any other history."""
    return _first_object(call.arguments) or "{}"
