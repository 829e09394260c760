"""The state that the loop shares with its plugins, and the plugin interface."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from asyncio import Task
from collections.abc import Callable, Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from vivace.core.call_ids import CallIds
from vivace.core.events import Emit, Event, HistoryReplaced, MessageAdded, Notice, Origin, Outcome
from vivace.core.gate import Gate, Verdict
from vivace.core.history import History
from vivace.core.job import Job
from vivace.core.messages import Addendum, Message, ToolMessage, UserMessage, paragraphs, prompts_in
from vivace.core.model import Model, Request
from vivace.core.tool import MAX_PAGED_CHARS, Access, Tool


class Conversation(Struct):
    """What the loop needs from one turn to the next: a model, tools, a history and plugins."""

    model: Model
    system: str
    tools: dict[str, Tool]
    gate: Gate
    emit: Emit
    history: History = field(default_factory=History)
    plugins: list[Plugin] = []
    notes: list[str] = []  # for the model; they go with the next thing that it is sent
    digests: dict[str, str] = {}  # of the preamble's sections among those notes
    can_ask: bool = False  # whether approvals get answered, by a user or a stream-json client
    concurrency: int = 10
    continues_cut_replies: bool = True
    id: str = ""
    # Fits a text into a number of characters, with a note that says where the whole is saved.
    cut: Callable[[str, int], str] = lambda text, max_chars: text
    max_custom_chars: int = MAX_PAGED_CHARS  # of a library tool's result or a hook's text
    prompts: list[str] = []  # all that the user has said, even what a compaction has dropped
    refusals: list[str] = []  # those of the prompts that will be stored with the next result
    call_ids: CallIds = field(default_factory=CallIds)
    standing: list[str] = []  # instructions that a compaction keeps, if the history holds them

    def add(self, message: Message) -> None:
        if self.notes and isinstance(message, UserMessage):
            notes, digests = self.take_notes()
            message = replace(message, notes=paragraphs(notes, message.notes), digests=digests)
        self.prompts += prompts_in([message])
        if self.refusals and isinstance(message, ToolMessage):
            message, self.refusals = replace(message, refusals=tuple(self.refusals)), []
        self.history.append(message)
        self.emit(MessageAdded(message))

    def replace_history(self, messages: Iterable[Message], cause: str) -> None:
        self.history.reset(list(messages))
        self.emit(HistoryReplaced(cause, tuple(self.history.messages)))

    def add_notes_to_batch(self) -> None:
        if self.notes:
            notes, digests = self.take_notes()
            self.add(Addendum(notes, digests=digests))

    def take_notes(self) -> tuple[str, dict[str, str]]:
        taken = paragraphs(*self.notes), dict(self.digests)
        self.notes.clear()
        self.digests.clear()
        return taken

    def is_watched(self, accesses: Iterable[Access]) -> bool:
        return any(plugin.watches(access) for access in accesses for plugin in self.plugins)

    def cut_custom(self, source: str, text: str) -> str:
        """Fits what the user's own code gave into its limit, and tells them if it was too long."""
        if len(text) > (most := self.max_custom_chars):
            notice = f"{source} gave {len(text):,} characters, of which the model gets {most:,}"
            self.emit(Notice(f"{notice} (tools.maxCustomOutputChars)."))
        return self.cut(text, most)

    def request(self) -> Request:
        declared = [tool for tool in self.tools.values() if not tool.is_deferred]
        return Request(self.system, declared, self.history.messages)


class Turn(Struct):
    """Everything from the user's Enter to the answer."""

    conversation: Conversation
    prompt: str  # all that the user has said in this turn, steering included
    inbox: list[UserMessage] = []  # what the next round takes in
    origin: Origin = "user"
    batches: list[Batch] = []
    rounds: int = 0
    outcome: Outcome | None = None  # once set, no further round starts
    answer: str = ""
    is_answer_early: bool = False  # the model wrote it before its last calls had run
    cut_replies: int = 0  # how many of the latest replies in a row were cut short
    answer_so_far: str = ""  # their text, which the next reply continues
    taken: list[UserMessage] = []  # what the latest round took in, as it was sent
    needs_round: bool = False  # the model has something to take in, so no result is the answer
    started: float = field(default_factory=time.monotonic)

    def end(self, outcome: Outcome, answer: str = "") -> None:
        self.outcome, self.answer = outcome, answer

    def reopen(self, note: str) -> None:
        """Takes the answer back, and gives the model one more round with this note."""
        self.outcome, self.answer, self.needs_round = None, "", True
        self.is_answer_early = False
        self.conversation.notes.append(note)
        self.inbox.append(UserMessage(""))

    def steer(self, message: UserMessage) -> None:
        self.inbox.append(message)
        self.prompt = paragraphs(self.prompt, message.text)

    def take_message(self) -> UserMessage | None:
        self.taken, self.inbox = self.inbox, []
        return joined(self.taken)


def joined(messages: list[UserMessage]) -> UserMessage | None:
    images = tuple(image for message in messages for image in message.images)
    text = paragraphs(*(message.text for message in messages))
    attachments = paragraphs(*(message.attachments for message in messages))
    return UserMessage(text, attachments=attachments, images=images) if messages else None


class Round(Struct):
    """The round that is about to start. Plugins may change any of it."""

    model: Model
    message: UserMessage | None  # not yet in the history
    is_summary: bool = False
    must_finish: bool = False  # so it is never run as a summary, which a new message cancels
    may_think: bool = True
    may_call: bool = True
    may_attach: bool = True  # whether shortcuts may add to the message


class Batch(ABC):
    """The calls of one round, as a plugin sees them. The scheduler implements it."""

    def __init__(self, turn: Turn) -> None:
        self.turn, self.conversation = turn, turn.conversation
        self.jobs: list[Job] = []

    @abstractmethod
    def check(self, job: Job) -> Verdict:
        """Validates a call and judges its permission. Raises ToolError if it is malformed."""

    @abstractmethod
    def start(self, job: Job) -> Task[None]:
        """Starts a call that has been checked and allowed."""


class Plugin:
    """Extends the loop: before a round, around a call, after a batch, or at the answer."""

    async def before_round(self, turn: Turn, round: Round) -> None:
        """May attach to the message, choose the model, or end the turn without a round."""

    def on_call(self, batch: Batch, job: Job) -> None:
        """May start a call that has arrived while the stream goes on."""

    async def before_call(self, batch: Batch, job: Job, verdict: Verdict) -> Verdict:
        """May change the verdict, or the call, which it must then check again.

        A call that a shortcut starts does not come here, unless the plugin `watches` it.
        """
        return verdict

    async def before_asking(self, batch: Batch, job: Job, verdict: Verdict) -> Verdict:
        """May answer in the user's place."""
        return verdict

    async def after_call(self, turn: Turn, job: Job) -> None:
        """May replace the job's result before anyone sees it."""

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        """May add an Addendum, or end the turn."""

    async def at_answer(self, turn: Turn) -> None:
        """May `reopen` a turn that has its answer, from the model or from a skip."""

    # The loop calls only those above.

    def on_event(self, event: Event) -> None:
        """Sees the event stream."""

    def on_typing(self, text: str) -> None:
        """Sees the prompt before it is sent. None of it may leave the machine."""

    def watches(self, access: Access) -> bool:
        """Whether it must see this access as a real call, so that no shortcut may make it."""
        return False

    async def close(self) -> None:
        """Releases what the plugin holds, once the conversation is over."""
