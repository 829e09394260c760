"""Makes a history shorter, by the cheapest step that is enough."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from vivace.context.compaction.in_force import InForce
from vivace.context.compaction.size import Goal, TokenCounter, tokens_of
from vivace.context.compaction.summary import SUMMARY, clipped, summarize
from vivace.context.preamble import digests_of
from vivace.core.events import Emit
from vivace.core.messages import (
    Addendum,
    AssistantMessage,
    Message,
    ToolMessage,
    UserMessage,
    paragraphs,
)
from vivace.core.model import Model, Request
from vivace.core.text import estimate_tokens

# Shares of the room, which is what the limit leaves beside the system text, tools and preamble.
RECENT = 0.25  # stays word for word
ENOUGH = 0.5
MOST_RECENT = 0.7  # past this, even the latest results are cut
IN_FORCE = 0.4  # for instructions that are said again
FULL = 0.95
MIN_ROOM = 500
SHORT_CHARS = 200
MASK = "[Dropped to save room. Ask for it again if you need it.]"


class Compactor:
    """Shortens one history, by masking old output or by a summary. Sizes are estimated tokens."""

    def __init__(
        self,
        model: Model,
        request: Request,
        preamble: dict[str, str],
        in_force: InForce,
        size: TokenCounter,
        goal: Goal,
    ) -> None:
        self.model, self.request, self.preamble, self.goal = model, request, preamble, goal
        self.in_force = in_force
        self.window = int(goal.window / size.scale) - size.fixed
        self.preamble_tokens = estimate_tokens(paragraphs(*preamble.values()))
        self.room = max(goal.limit / size.scale - size.fixed - self.preamble_tokens, MIN_ROOM)
        messages = request.messages
        cut = _recent_start(messages, RECENT * self.room if goal.instructions is None else 0)
        self.old = messages[:cut]
        self.masked = [_masked(message) for message in self.old]
        self.recent = _clipped_to_fit(
            without_whole_marks(self.old, messages[cut:]), MOST_RECENT * self.room
        )

    def without_old_output(self) -> list[Message] | None:
        """Returns the history with old output masked, or None if a summary is needed."""
        old = tokens_of(self.masked) - self.preamble_tokens
        is_enough = old + tokens_of(self.recent) <= ENOUGH * self.room or old <= RECENT * self.room
        if not is_enough or self.goal.instructions is not None:
            return None
        # Prompts and calls stay where they are, and so does the state that calls have set.
        in_force = replace(self.in_force, reminders=(), prompts=())
        return self._with_restated(in_force, [*self.masked, *self.recent])

    async def summarized(self, emit: Emit) -> list[Message]:
        """Summarizes the whole history, recent part included, since that request is cached."""
        shorter = [*self.masked, *self.recent]
        summary = await summarize(self.model, self.request, shorter, self.window, self.goal, emit)
        notes = paragraphs(*self.preamble.values(), SUMMARY, summary)
        head = UserMessage(
            self._open_prompt(), notes, digests=digests_of(self.preamble), summary=summary
        )
        return self._with_restated(self.in_force, [head, *self.recent])

    def is_shorter(self, messages: Sequence[Message]) -> bool:
        return tokens_of(messages) < tokens_of(self.request.messages)

    def _with_restated(self, in_force: InForce, messages: list[Message]) -> list[Message]:
        """Adds the instructions that these messages have lost to the notes of the first."""
        if not (messages and isinstance(first := messages[0], UserMessage)):
            return messages
        free = FULL * self.room + self.preamble_tokens - tokens_of(messages)
        room = max(min(IN_FORCE * self.room, free), MIN_ROOM / 2)
        restated = in_force.restated(self.request.messages, messages, room)
        return [replace(first, notes=paragraphs(first.notes, restated)), *messages[1:]]

    def _open_prompt(self) -> str:
        """The prompt that the recent part answers, if that is not in it."""
        if (
            self.recent
            and isinstance(first := self.recent[0], UserMessage)
            and (first.text or first.attachments)
        ):
            return ""
        prompts = (
            m.text or m.attachments for m in reversed(self.old) if isinstance(m, UserMessage)
        )
        return clipped(next(filter(None, prompts), ""), int(RECENT * self.room))


def without_whole_marks(gone: Sequence[Message], kept: Sequence[Message]) -> list[Message]:
    """Unmarks files and lines as seen: an edit's marks hold only beside the text now gone."""
    paths = {seen.path for m in gone if not isinstance(m, AssistantMessage) for seen in m.seen}
    return [
        m
        if isinstance(m, AssistantMessage)
        else replace(
            m,
            seen=tuple(
                replace(s, is_whole=False, spans=()) if s.path in paths else s for s in m.seen
            ),
        )
        for m in kept
    ]


def _recent_start(messages: Sequence[Message], room: float) -> int:
    """Finds where the recent part begins. It is never empty, and keeps a call with its result."""
    cut = None
    for position in reversed(range(len(messages))):
        room -= tokens_of([messages[position]])
        if room < 0 and cut is not None:
            break
        if isinstance(messages[position], UserMessage | AssistantMessage):
            cut = position
    return cut or 0


def _masked(message: Message) -> Message:
    if isinstance(message, Addendum) and not message.seen:
        return message  # it may be a note, which the model cannot ask for again
    if isinstance(message, UserMessage) and message.images:
        return replace(message, attachments=MASK, images=(), seen=())
    if isinstance(message, ToolMessage) and message.images:
        return replace(message, content=MASK, images=(), seen=())
    return _with_output(message, lambda text: text if len(text) <= SHORT_CHARS else MASK)


def _clipped_to_fit(messages: list[Message], room: float) -> list[Message]:
    """Cuts the longest outputs until the messages fit, or until no cut would help."""
    out, most = messages, int(room)
    while tokens_of(out) > room and most > SHORT_CHARS // 2:
        most = most * 3 // 4
        out = [_clipped(message, most) for message in messages]
    return out


def _clipped(message: Message, most: int) -> Message:
    shorter = _with_output(message, lambda text: clipped(text, most))
    return shorter if tokens_of([shorter]) < tokens_of([message]) else message


def _with_output(message: Message, change: Callable[[str], str]) -> Message:
    """Changes what came from tools and files, which then no longer counts as seen."""
    match message:
        case UserMessage():
            return replace(message, attachments=change(message.attachments), seen=())
        case ToolMessage():
            return replace(message, content=change(message.content), seen=())
        case Addendum():
            return replace(message, text=change(message.text), seen=())
    return message
