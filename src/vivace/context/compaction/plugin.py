"""Decides when the history is made shorter: as the user reads, before a round, or on overflow."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from msgspec import Struct
from msgspec.structs import replace

from vivace.context.compaction.size import Goal, TokenCounter
from vivace.context.preamble import Preamble
from vivace.core import events
from vivace.core.errors import ContextOverflowError, ModelError
from vivace.core.messages import AssistantMessage, Message
from vivace.core.model import Model, Request
from vivace.core.turn import Conversation, Plugin, Round, Turn
from vivace.providers.meter import Meter

NEAR = 0.9  # of the limit: from here on, compacting starts when a turn ends
COOLDOWN = (
    0.05  # of the window: the growth to wait for after an attempt, so as not to try every round
)

logger = logging.getLogger(__name__)


class _Compacted(Struct, frozen=True):
    old: list[Message]  # the history when the work began
    new: list[Message]
    how: str


class Compaction(Plugin):
    """Keeps the history within the model's window.

    The work is done on a copy, and takes the history's place only between rounds.
    """

    def __init__(
        self,
        conversation: Conversation,
        meter: Meter,
        preamble: Preamble,
        threshold: float,
        *,
        in_background: Callable[[], bool],
    ) -> None:
        self.conversation, self.meter, self.preamble = conversation, meter, preamble
        self.threshold, self.in_background = threshold, in_background
        self.size = TokenCounter(conversation)
        # Gets the user's instructions, or None if they did not ask, and may give advice.
        self.before_work: Callable[[str | None], Awaitable[str]] | None = None
        # Each renders a state that the model must not lose, or "" if there is none.
        self.reminders: list[Callable[[], str]] = []
        self._task: asyncio.Task[None] | None = None
        self._ready: _Compacted | None = None
        self._is_in_turn = self._is_asked_for = False
        self._cooldown_tokens = 0.0

    async def before_round(self, turn: Turn, round: Round) -> None:
        round.model = _CompactingModel(round.model, self)

    def on_event(self, event: events.Event) -> None:
        self.size.on_event(event)
        match event:
            case events.HistoryReplaced() | events.ModelChanged():
                self._drop()
                self._cooldown_tokens = 0
            case events.TurnStarted():
                self._is_in_turn = True
            case events.TurnEnded():
                self._is_in_turn = False
                self._apply()
                has_ended_well = event.outcome in ("answered", "skipped")
                is_due = has_ended_well and not self._task and self._is_over(NEAR)
                if is_due and self.in_background():
                    self._start(self._goal()).add_done_callback(self._forget_failure)

    async def compress(self, instructions: str) -> None:
        """Summarises now, because the user asks."""
        self._start(replace(self._goal(), instructions=instructions))
        await self._finish()

    async def make_room(self) -> None:
        self._apply()
        if self._task and (self._is_asked_for or self.size.tokens > self._goal().limit):
            await self._finish()
        elif self._task and self.meter.endpoint.is_loopback:
            self._drop()  # a server on this machine would make the round wait behind it
        elif self._is_over(1):
            self._start(self._goal())
            await self._finish()
        self._apply()

    async def recover(self, error: ContextOverflowError) -> bool:
        """Compacts after the server refused a request as too long. Returns whether that helped."""
        before = self.size.tokens
        window = min(self._goal().window, before, error.limit or before)
        self._start(Goal(window, self.threshold * window))
        await self._finish()
        self._apply()
        return self.size.tokens < before

    async def close(self) -> None:
        if task := self._task:
            self._drop()
            await asyncio.wait([task])

    def _goal(self) -> Goal:
        window = self.meter.endpoint.context_window
        return Goal(window, self.threshold * window)

    def _is_over(self, share: float) -> bool:
        return self.size.tokens > max(share * self._goal().limit, self._cooldown_tokens)

    def _start(self, goal: Goal) -> asyncio.Task[None]:
        self._drop()
        self._is_asked_for = goal.instructions is not None
        request = self.conversation.request()
        copy = replace(request, messages=list(request.messages))
        self._task = asyncio.create_task(self._work(copy, goal))
        return self._task

    def _forget_failure(self, task: asyncio.Task[None]) -> None:
        """Drops background work that hit a bug, so that it costs the next turn nothing."""
        if not task.cancelled() and task.exception():
            logger.debug("Background compaction failed", exc_info=task.exception())
            if self._task is task:
                self._task = None

    async def _work(self, request: Request, goal: Goal) -> None:
        from vivace.context.compaction.in_force import InForce
        from vivace.context.compaction.steps import Compactor

        if self.before_work:
            goal = replace(goal, advice=await self.before_work(goal.instructions))
        sections = self.preamble.sections()
        conversation, reminders = self.conversation, [render() for render in self.reminders]
        in_force = InForce(list(conversation.standing), reminders, list(conversation.prompts))
        compactor = Compactor(conversation.model, request, sections, in_force, self.size, goal)
        try:
            if (new := compactor.without_old_output()) is not None:
                how = "dropped long tool output"
            else:
                if self._is_in_turn or self._is_asked_for:
                    self._notify("Summarizing the conversation to make room…")
                new, how = await compactor.summarized(self.conversation.emit), "summarized"
        except ModelError as error:
            self._notify(f"Could not compact the conversation, so it stays as it is. {error}")
        else:
            if compactor.is_shorter(new):
                self._ready = _Compacted(list(request.messages), new, how)
            elif self._is_asked_for:
                self._notify("A summary is no shorter, so the conversation stays as it is.")
        self._task = None
        self._start_cooldown()
        if not self._is_in_turn:
            self._apply()

    async def _finish(self) -> None:
        task = self._task
        assert task
        try:
            await asyncio.wait([task])
        finally:
            if self._task is task:
                self._drop()
        if not task.cancelled():
            task.result()

    def _apply(self) -> None:
        if ready := self._ready:
            from vivace.context.compaction.steps import without_whole_marks

            before = self.size.tokens
            since = self.conversation.history.messages[len(ready.old) :]
            self.conversation.replace_history(
                [*ready.new, *without_whole_marks(ready.old, since)], "compaction"
            )
            self._start_cooldown()
            sizes = f"from about {before:,} to {self.size.tokens:,} tokens"
            self._notify(f"Compacted the conversation {sizes} ({ready.how}).")

    def _drop(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = self._ready = None

    def _start_cooldown(self) -> None:
        self._cooldown_tokens = self.size.tokens + COOLDOWN * self._goal().window

    def _notify(self, text: str) -> None:
        self.conversation.emit(events.Notice(text))


class _CompactingModel:
    """Wraps a model to compact before its request, when the new prompt is in the history."""

    def __init__(self, model: Model, compaction: Compaction) -> None:
        self.model, self.compaction = model, compaction

    @property
    def name(self) -> str:
        return self.model.name

    async def reply(self, request: Request, emit: events.Emit) -> AssistantMessage:
        history = self.compaction.conversation.history
        await self.compaction.make_room()
        try:
            return await self.model.reply(replace(request, messages=history.messages), emit)
        except ContextOverflowError as error:
            if not await self.compaction.recover(error):
                raise
        emit(events.Retrying("The request was too long for the model."))
        return await self.model.reply(replace(request, messages=history.messages), emit)
