"""The events of a turn, which every front end, the transcript and the meter listen to."""

from asyncio import Future
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from vivace.core.errors import VivaceError
from vivace.core.messages import Message, Seen, ToolCall
from vivace.core.tool import Access, Kind, ToolResult


class Event(Struct, frozen=True):
    """The base class of all events. Listeners ignore the kinds that they do not know."""


Emit = Callable[[Event], None]


class Usage(Struct, frozen=True):
    input_tokens: int  # the whole prompt, cached part included
    output_tokens: int
    cached_tokens: int | None = None  # None where the server does not say
    cache_write_tokens: int = 0  # also a part of the prompt
    tier: str = ""  # the service tier that the server used
    cost: float | None = None  # in US dollars. None if the price is unknown
    is_cost_estimated: bool = False  # worked out from prices, and not stated by the server


Origin = Literal["user", "subagent", "cron", "notification"]


class TurnStarted(Event, frozen=True):
    prompt: str  # for a notification, its headlines
    origin: Origin = "user"


class MessageAdded(Event, frozen=True):
    message: Message


class HistoryReplaced(Event, frozen=True):
    """The history was rewritten. Only this and a change of model may break the cached prefix."""

    cause: str  # "compaction", "rewind", "clear" or "resume"
    messages: tuple[Message, ...]


class ModelChanged(Event, frozen=True):
    model: str


class RoundStarted(Event, frozen=True):
    model: str


class SummaryStarted(Event, frozen=True):
    """This round only summarises a result that the user has, so a new message may cancel it."""


class PrefillProgress(Event, frozen=True):
    """How much of the prompt the server has read. Only llama.cpp reports this.

    Both counts leave out the tokens that were already in its cache.
    """

    done_tokens: int
    total_tokens: int

    @property
    def fraction(self) -> float:
        return self.done_tokens / self.total_tokens


class TextDelta(Event, frozen=True):
    text: str


class ReasoningDelta(Event, frozen=True):
    text: str
    seconds: float = 0  # how long it took, if it comes from a transcript


class CallDelta(Event, frozen=True):
    """A piece of a call that the model is still writing. It is only for showing progress."""

    number: int  # tells the calls of one reply apart
    name: str  # empty until it has come
    text: str  # of the arguments' JSON, or of the markup of calls that are written as text


class CallArrived(Event, frozen=True):
    """The model has written the whole of this call, though the stream may go on."""

    call: ToolCall


class Retrying(Event, frozen=True):
    """The round starts again. Discard all that it has streamed."""

    reason: str  # empty where the user need not know
    wait_s: float = 0


class RoundEnded(Event, frozen=True):
    model: str
    usage: Usage | None
    first_token_s: float  # this and `seconds` cover only the attempt that succeeded
    seconds: float


class SideRoundEnded(Event, frozen=True):
    """The cost of a request outside a turn's rounds, such as warming the cache or compacting."""

    model: str
    usage: Usage | None


def only_costs(emit: Emit) -> Emit:
    """Wraps `emit` to pass on only a side request's cost. Its text would look like an answer."""

    def take(event: Event) -> None:
        if isinstance(event, RoundEnded):
            emit(SideRoundEnded(event.model, event.usage))

    return take


class Approval(StrEnum):
    ONCE = "once"
    ALWAYS = "always"  # until the conversation is left
    IN_PROJECT = "in_project"  # saved for this project
    ALL_EDITS = "all_edits"  # for this run
    DENY = "deny"  # and stop the turn


class Refusal(Struct, frozen=True):
    """A "no" with the user's words for the model, after which the turn goes on."""

    words: str


class ApprovalRequested(Event, frozen=True):
    """A call needs approval. The turn waits until `answer` is called, or it is cancelled."""

    call: ToolCall
    title: str
    reason: str
    diff: str
    rules: tuple[str, ...]  # what ALWAYS would allow; without any, it counts as ONCE
    reply: Future[Approval | Refusal]
    accesses: tuple[Access, ...] = ()  # all that the call would do, of which `title` is a summary
    reasons: tuple[str, ...] = ()  # the parts of `reason`; none if it only repeats the title
    lasting_rules: tuple[str, ...] = ()  # what IN_PROJECT would save
    is_plain_edit: bool = False  # whether ALL_EDITS is on offer
    is_settled: Callable[[], bool] = bool  # whether another answer has since allowed it

    def answer(self, approval: Approval | Refusal) -> None:
        if not self.reply.done():
            self.reply.set_result(approval)


class Option(Struct, frozen=True):
    """One of the answers that a question offers."""

    label: str
    description: str = ""


class QuestionAsked(Event, frozen=True):
    """A tool asks the user a question, and waits until `answer` is called or it is cancelled."""

    question: str
    options: tuple[Option, ...]
    allows_several: bool
    reply: Future[tuple[str, ...]]
    text: str = ""  # Markdown to read before answering, such as a plan

    def answer(self, answers: Iterable[str]) -> None:
        """Gives the answers, each a label or the user's own words. An empty list declines."""
        if not self.reply.done():
            self.reply.set_result(tuple(answers))


class CallStarted(Event, frozen=True):
    call: ToolCall
    title: str


class CallOutput(Event, frozen=True):
    call_id: str
    text: str


class CallEnded(Event, frozen=True):
    """A tool call has its result. This is also sent for a refused call, which never started."""

    call: ToolCall
    title: str
    kind: Kind
    result: ToolResult
    seconds: float
    is_wanted: bool = False  # probably what the user asked for, so worth showing at length


class SubagentEvent(Event, frozen=True):
    """An event of a subagent's own turn. Its ApprovalRequested comes unwrapped instead."""

    call_id: str  # of the call that started it
    agent: str
    event: Event


class Todo(Struct, frozen=True):
    id: str
    content: str
    status: Literal["pending", "in_progress", "completed"]


class TodosChanged(Event, frozen=True):
    todos: tuple[Todo, ...]


class Attached(Struct, frozen=True):
    """One text or image that goes with a request."""

    label: str
    file: str = ""  # the path of the file that it shows, as the user knows it
    seen: Seen | None = None


class ShortcutDecided(Event, frozen=True):
    """A shortcut was taken or passed over."""

    name: str  # of its switch in the settings
    is_taken: bool
    reason: str = ""  # a constant, with no text from a prompt or a file
    attachments: tuple[Attached, ...] = ()
    saved_s: float = 0  # the estimated length of the round that it claims to save
    tokens: int = 0  # of its attachments
    prefill_s: float = 0  # the estimated time that the model needs to read those tokens

    @property
    def subjects(self) -> tuple[str, ...]:
        """The labels of its attachments."""
        return tuple(one.label for one in self.attachments)


FINAL_SHORTCUTS = ("skipRound", "finish")  # these save a turn's last round

Tier = Literal["fast", "primary"]
FallbackReason = Literal["tool_call_seen", "timeout", "error"]


class RouteDecided(Event, frozen=True):
    """Says which model takes the round after a batch of calls. It is sent with routing off too."""

    tier_requested: Tier
    model: str
    strategy: str
    veto_reason: str | None
    output_tokens_est: int  # of all the turn's results


class RouteFellBack(Event, frozen=True):
    """The fast model's attempt is discarded, and the primary model gets the same request."""

    reason: FallbackReason
    ttft_s: float | None
    tokens: int  # an estimate of what the attempt consumed, prompt included


class HeldBack(Event, frozen=True):
    """The filter has kept these from being attached. The names are for the user alone."""

    names: tuple[str, ...]

    @property
    def text(self) -> str:
        shown, others = self.names[:8], self.names[8:]
        return f"Held back {'; '.join(shown)}" + (f" and {len(others)} more" if others else "")


class Notice(Event, frozen=True):
    """A warning or a remark to show to the user."""

    text: str
    is_warning: bool = True


Outcome = Literal["answered", "skipped", "declined", "cancelled", "failed"]


class TurnEnded(Event, frozen=True):
    outcome: Outcome
    answer: str  # after a skip, the results that stand for it
    rounds: int
    seconds: float
    savings: tuple[ShortcutDecided, ...] = ()  # one for each round that provably did not happen
    error: VivaceError | None = None
    is_answer_early: bool = False  # the model wrote it before its last calls had run

    @property
    def can_be_summarized(self) -> bool:
        """Whether the model has not yet seen the last results, which a summary would cover."""
        return self.outcome == "skipped" or (self.outcome == "answered" and self.is_answer_early)

    @property
    def saved_s(self) -> float:
        return sum(claim.saved_s for claim in self.savings)
