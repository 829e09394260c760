"""Starts, steers, queues and cancels the turns of a conversation."""

import asyncio
import time

from vivace.core import events, states
from vivace.core.errors import as_vivace_error
from vivace.core.loop import run_turn
from vivace.core.messages import AssistantMessage, UserMessage
from vivace.core.states import State
from vivace.core.turn import Conversation, Turn
from vivace.session.question_queue import QuestionQueue
from vivace.session.savings import Savings

SUMMARIZE = "The user asks for a summary of the work, now that you have seen its results."


class Runner:
    def __init__(self, conversation: Conversation, questions: QuestionQueue) -> None:
        self._conversation, self._questions = conversation, questions
        self._state = State.IDLE
        self.queue: list[UserMessage] = []  # each becomes a turn of its own
        self.last: events.TurnEnded | None = None
        self._turn = Turn(conversation, "")
        self._task: asyncio.Task[None] | None = None
        self._savings = Savings()
        self.holds_queue = False
        self._is_idle = asyncio.Event()
        self._is_idle.set()

    @property
    def state(self) -> State:
        is_asking = self._state is State.RESPONDING and self._questions.is_open
        return State.CONFIRMING if is_asking else self._state

    @property
    def can_steer(self) -> bool:
        """Whether a message sent now would join the running turn."""
        is_ending = self._is_stopping or self._turn.outcome
        return self.state in (State.RESPONDING, State.CONFIRMING) and not is_ending

    @property
    def waiting(self) -> list[UserMessage]:
        """What the user has sent and the model has not yet seen."""
        return [*self._turn.inbox, *self.queue]

    def typed(self, text: str) -> None:
        for plugin in self._conversation.plugins:
            plugin.on_typing(text)

    def send(self, message: UserMessage) -> None:
        if self.state is State.IDLE:
            self._start(message.text, message)
        elif self.state is State.SUMMARIZING or self._is_stopping:
            self._turn.inbox.append(message)  # which goes before the queue once the turn ends
            self.cancel()
            self.holds_queue = False
        else:
            self._turn.steer(message)

    def enqueue(self, message: UserMessage) -> None:
        if self.state is State.IDLE:
            self.send(message)
        else:
            self.queue.append(message)

    def wake(self, origin: events.Origin, shown: str, text: str) -> None:
        """Starts a turn that the user did not type. Call it only when idle."""
        self._start("", UserMessage("", attachments=text), origin, shown)

    def take_back(self) -> list[UserMessage]:
        taken = self.waiting
        self._turn.inbox, self.queue = [], []
        return taken

    def continue_turn(self) -> bool:
        """Runs the round that a skip, a failure or a cancel left out. False if there is none."""
        messages = self._conversation.history.messages
        is_unanswered = messages and not isinstance(messages[-1], AssistantMessage)
        if self.state is not State.IDLE or not is_unanswered:
            return False
        self._start(self._turn.prompt, None, self._turn.origin)
        return True

    def summarize(self) -> None:
        """Runs the round that a skip or an early answer saved."""
        if not (self.last and self.last.can_be_summarized) or self.continue_turn():
            return
        messages = self._conversation.history.messages
        answers = [one.text for one in messages[-1:] if isinstance(one, AssistantMessage)]
        # A command such as /clear may have changed the history since.
        if self.state is State.IDLE and answers == [self.last.answer]:
            self._start(self._turn.prompt, UserMessage("", attachments=SUMMARIZE))

    def cancel(self) -> None:
        """Stops the turn. What is queued waits, until it is taken back or another turn ends."""
        self.holds_queue = True
        # A second cancel would cut the cleaning up short.
        if self._task and not self._is_stopping:
            self._task.cancel()

    async def run(self, message: UserMessage) -> events.TurnEnded:
        self.send(message)
        await self.idle()
        assert self.last
        return self.last

    async def idle(self) -> None:
        await self._is_idle.wait()

    @property
    def _is_stopping(self) -> bool:
        return bool(self._task and (self._task.cancelling() or self._task.done()))

    def _start(
        self,
        prompt: str,
        message: UserMessage | None,
        origin: events.Origin = "user",
        shown: str = "",
    ) -> None:
        self._turn = Turn(self._conversation, prompt, [message] if message else [], origin)
        self._savings, self.holds_queue = Savings(), False
        self._is_idle.clear()
        self._task = asyncio.create_task(run_turn(self._turn))
        self._task.add_done_callback(self._end)
        self._conversation.emit(
            events.TurnStarted(shown or (message.text if message else ""), origin)
        )

    def _end(self, task: asyncio.Task[None]) -> None:
        turn, failure = self._turn, None if task.cancelled() else task.exception()
        error = as_vivace_error(failure) if failure else None
        outcome = "failed" if error else turn.outcome or "cancelled"
        seconds = time.monotonic() - turn.started
        self._task, self.queue, turn.inbox = None, self.waiting, []
        self.holds_queue |= outcome in ("failed", "declined")
        self.last = events.TurnEnded(
            outcome,
            turn.answer,
            turn.rounds,
            seconds,
            self._savings.proven(outcome),
            error,
            turn.is_answer_early,
        )
        try:
            self._conversation.emit(self.last)
        finally:
            if self.queue and not self.holds_queue and not self._task:
                self.send(self.queue.pop(0))
            elif not self._task:
                self._is_idle.set()

    def on_event(self, event: events.Event) -> None:
        self._state = states.after(self._state, event)
        self._savings.on_event(event)
