"""Suggests the next prompt and labels a turn's batches, using the fast model."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress

from vivace.core import events
from vivace.core.errors import VivaceError
from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.core.turn import Batch, Plugin, Turn
from vivace.providers.pool import ModelPool
from vivace.shortcuts.guard import spawn

SUGGEST = (
    "You see a user's request to a coding agent, and its answer. Write what the user would most "
    "likely type next, in their language and in under 12 words. If nothing is likely, write NONE."
)
LABEL = (
    "Each line lists the tool calls of one step of a coding agent. For each line, write one line "
    "that says in under 6 words what the step did. Write nothing else."
)
MAX_SENT_CHARS = 2_000  # of the prompt, and of the answer
MAX_STEPS, MAX_STEP_CHARS = 8, 400
MAX_LINE_CHARS = 100


class Suggested(events.Event, frozen=True):
    text: str


class BatchesLabelled(events.Event, frozen=True):
    labels: tuple[str, ...]


class Suggest(Plugin):
    """Asks for suggestions and labels. It waits until the turn has ended, to delay no round."""

    def __init__(
        self, models: ModelPool, emit: events.Emit, *, suggests: bool, labels: bool
    ) -> None:
        self.models, self.emit, self.suggests, self.labels = models, emit, suggests, labels
        self._prompt = ""
        self._steps: list[str] = []
        self._tasks: list[asyncio.Task[None]] = []

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        calls = "; ".join(f"{job.call.name} {job.title}" for job in batch.jobs)
        self._steps.append(" ".join(calls[:MAX_STEP_CHARS].split()))

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.TurnStarted():
                self.cancel()
                self._prompt, self._steps = event.prompt or self._prompt, []
            case events.HistoryReplaced() if event.cause != "compaction":
                self.cancel()
            case events.TurnEnded(outcome="answered" | "skipped"):
                if self.suggests:
                    self._start(self._suggest, event.answer[-MAX_SENT_CHARS:])
                if self.labels and self._steps:
                    self._start(self._label, "\n".join(self._steps[-MAX_STEPS:]))

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def close(self) -> None:
        self.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, work: Callable[[str], Coroutine[None, None, None]], text: str) -> None:
        self._tasks = [task for task in self._tasks if not task.done()]
        self._tasks.append(spawn(work(text)))

    async def _suggest(self, answer: str) -> None:
        said = f"Request:\n{self._prompt[:MAX_SENT_CHARS]}\n\nAnswer:\n{answer}"
        match await self._lines(SUGGEST, said):
            # One that starts as a command or a shell line would do more than it says.
            case [line] if line.rstrip(".") != "NONE" and not line.startswith(("/", "!")):
                self.emit(Suggested(line))

    async def _label(self, steps: str) -> None:
        if labels := await self._lines(LABEL, steps):
            self.emit(BatchesLabelled(tuple(labels[:MAX_STEPS])))

    async def _lines(self, system: str, text: str) -> list[str]:
        """Asks the fast model. Returns no lines if it fails or rambles, which needs no notice."""
        request = Request(system, (), [UserMessage(text)], may_think=False, is_side=True)
        with suppress(VivaceError):
            if name := self.models.fast_name:
                model = self.models.named(name)
                reply = await model.reply(request, events.only_costs(self.emit))
                lines = list(filter(None, (line.strip(' "') for line in reply.text.splitlines())))
                if not reply.cut and all(
                    len(line) <= MAX_LINE_CHARS and line.isprintable() for line in lines
                ):
                    return lines
        return []
