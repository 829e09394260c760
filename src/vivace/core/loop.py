"""One turn: rounds and batches, until the model answers or a plugin ends it."""

import asyncio

from msgspec.structs import replace

from vivace.core import cut_replies
from vivace.core.errors import ModelError
from vivace.core.events import CallArrived, Event, Retrying, RoundStarted, SummaryStarted, TextDelta
from vivace.core.messages import AssistantMessage
from vivace.core.scheduler import Scheduler
from vivace.core.turn import Round, Turn


async def run_turn(turn: Turn) -> None:
    while not turn.outcome:
        await _run_round(turn)
        for plugin in turn.conversation.plugins:
            if turn.outcome in ("answered", "skipped"):
                await plugin.at_answer(turn)


async def _run_round(turn: Turn) -> None:
    conversation = turn.conversation
    round = Round(conversation.model, turn.take_message())
    try:
        for plugin in conversation.plugins:
            await plugin.before_round(turn, round)
    finally:
        if round.message:
            conversation.add(round.message)
    if turn.outcome:
        return
    round.is_summary &= not round.must_finish
    reply, batch = await _Stream(turn, round).read()
    conversation.add(reply)
    if reply.calls:
        if reply.cut:
            cut_replies.refuse_last_call(reply, batch)
        await _run_batch(turn, batch)
    elif not turn.inbox and not reply.cut:
        turn.end("answered", turn.answer_so_far + reply.text)
    if not reply.cut:
        turn.cut_replies, turn.answer_so_far = 0, ""
    elif not turn.outcome:
        cut_replies.follow_up(turn, reply)


async def _run_batch(turn: Turn, batch: Scheduler) -> None:
    turn.batches.append(batch)
    await batch.run()
    for plugin in turn.conversation.plugins:
        if not turn.outcome:
            await plugin.after_batch(turn, batch)
    turn.conversation.add_notes_to_batch()


class _Stream:
    """Reads one reply. Calls join its batch as they arrive, and are dropped on a retry."""

    def __init__(self, turn: Turn, round: Round) -> None:
        self.turn, self.round = turn, round
        self.batch = Scheduler(turn)
        self.text: list[str] = []
        self._ids: dict[str, str] = {}  # for each id that the model gave, the unique one

    async def read(self) -> tuple[AssistantMessage, Scheduler]:
        conversation, round = self.turn.conversation, self.round
        request = replace(
            conversation.request(), may_think=round.may_think, may_call=round.may_call
        )
        self.turn.rounds += 1
        conversation.emit(RoundStarted(round.model.name))
        if round.is_summary:
            conversation.emit(SummaryStarted())
        try:
            return self._with_unique_ids(
                await round.model.reply(request, self.on_event)
            ), self.batch
        except BaseException as error:
            # What the user has read stays in the history. A cancelled summary leaves nothing.
            text = "".join(self.text)
            if isinstance(error, asyncio.CancelledError) and text.strip() and not round.is_summary:
                conversation.add(AssistantMessage(text, model=round.model.name))
            await self.batch.abandon()
            if isinstance(error, ModelError) and self.turn.answer_so_far:
                raise cut_replies.not_continued(self.turn, error) from error
            raise

    def on_event(self, event: Event) -> None:
        if isinstance(event, CallArrived):
            call = self.turn.conversation.call_ids.claim(event.call)
            self._ids[event.call.id] = call.id
            event = replace(event, call=call)
        self.turn.conversation.emit(event)
        match event:
            case TextDelta():
                self.text.append(event.text)
            case CallArrived():
                self.round.is_summary = False
                self.batch.add(event.call)
            case Retrying():
                self.batch.cancel()
                self.batch = Scheduler(self.turn)
                self.text.clear()

    def _with_unique_ids(self, reply: AssistantMessage) -> AssistantMessage:
        calls = (replace(call, id=self._ids.get(call.id, call.id)) for call in reply.calls)
        held = map(self.turn.conversation.call_ids.claim, reply.held_calls)
        return replace(reply, calls=tuple(calls), held_calls=tuple(held))
