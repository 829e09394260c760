"""The records of a transcript, and the conversation that they add up to."""

from msgspec import Struct
from msgspec.structs import replace

from vivace.core.messages import (
    Addendum,
    AssistantMessage,
    Message,
    Record,
    ToolMessage,
    UserMessage,
)
from vivace.core.spending import Spending, total
from vivace.store.transcript_shown import Began, Shown

VERSION = 1
OUTLINE_CHARS = 500
LOST = UserMessage("(A part of this conversation was lost here.)")
# The first release kept a compaction's summary only in a message's notes, after this line.
OLD_SUMMARY_HEADING = "The conversation so far was too long to keep. This is a summary of it:"


class Start(Record, frozen=True, tag="start"):
    """The first line. A later one changes the name or the branch; the first release skips it."""

    version: int
    title: str = ""
    time: int = 0
    name: str = ""
    branch: str = ""


class System(Record, frozen=True, tag="system"):
    text: str


class Added(Record, frozen=True, tag="message"):
    message: Message
    shown: tuple[Shown, ...] = ()  # since the `message` or `turn` record before
    thought_s: float = 0  # how long its reasoning took
    # Counts up, for a message that the user can rewind to. It is last, where a listing looks.
    prompt: int = 0

    @property
    def typed(self) -> str:
        """A prompt as the user typed it, which for a slash command is not what was sent."""
        match self.shown:
            case [Began(prompt=str(line)), *_] if line.startswith("/"):
                return line
        return self.message.text if isinstance(self.message, UserMessage) else ""


class Replaced(Record, frozen=True, tag="history"):
    cause: str
    messages: tuple[Message, ...]


class Rewound(Record, frozen=True, tag="rewind"):
    prompt: int


class Note(Record, frozen=True, tag="note"):
    """A note for the model that waits for the next prompt."""

    text: str


class Editing(Record, frozen=True, tag="editing"):
    path: str
    digest: str | None  # None: there was no file


class Edited(Record, frozen=True, tag="edited"):
    path: str
    digest: str | None


class ModelSet(Record, frozen=True, tag="model"):
    model: str


class Ended(Record, frozen=True, tag="turn"):
    outcome: str
    rounds: int
    seconds: float
    shown: tuple[Shown, ...] = ()
    error: str = ""
    spent: Spending | None = None
    savings: tuple[tuple[str, float], ...] = ()  # each a shortcut and its seconds
    is_answer_early: bool = False
    is_summary: bool = False  # it ended during a summary, which was dropped


class Spent(Record, frozen=True, tag="cost"):
    """What the conversation has cost so far, by model."""

    models: dict[str, Spending]


Line = (
    Spent | Start | System | Added | Replaced | Rewound | Note | Editing | Edited | ModelSet | Ended
)
Entry = Added | Ended | Rewound


class Prompt(Struct, frozen=True):
    """A point to rewind to. Histories only grow, so a length is enough to keep an old one."""

    number: int
    text: str
    history: list[Message]
    history_count: int
    said_count: int
    edit_count: int
    log_count: int


class Outline(Struct, omit_defaults=True):
    """What a list of conversations shows and searches."""

    name: str = ""
    branch: str = ""
    prompts: list[str] = []  # the start of each, on one line

    @property
    def title(self) -> str:
        return self.name or "".join(self.prompts[:1])

    def add_prompt(self, text: str) -> None:
        if line := " ".join(text[:OUTLINE_CHARS].split()):
            self.prompts.append(line)


class Chat(Struct):
    """A conversation as its records describe it, kept up both while writing and while reading."""

    system: str | None = None
    history: list[Message] = []  # as the model has it
    said: list[Message] = []  # as it happened, with nothing compacted
    log: list[Entry] = []  # the same, with what the user was shown
    prompts: list[Prompt] = []
    edits: list[Editing | Edited] = []  # never rewound, since the files may not have been
    notes: list[str] = []
    spent: dict[str, Spending] = {}  # by model, and never rewound
    name: str = ""
    branch: str = ""

    @property
    def next_prompt(self) -> int:
        return self.prompts[-1].number + 1 if self.prompts else 1

    def apply(self, record: Line) -> None:
        match record:
            case Added() | Ended():
                self._add(record)
                self.log.append(record)
            case Start():
                self.name, self.branch = record.name, record.branch
            case System():
                self.system = record.text
            case Replaced():
                self.history = []
                for message in record.messages:
                    self._extend_history(_with_summary(message))
            case Rewound():
                self._rewind(record.prompt)
            case Note():
                self.notes.append(record.text)
            case Editing() | Edited():
                self.edits.append(record)
            case Spent():
                self.spent = dict(record.models)

    def _add(self, record: Added | Ended) -> None:
        if isinstance(record, Ended):
            return
        message, number = record.message, record.prompt
        if isinstance(message, UserMessage):
            self.notes.clear()
            if number:
                counts = len(self.history), len(self.said), len(self.edits), len(self.log)
                self.prompts.append(Prompt(number, record.typed, self.history, *counts))
        elif isinstance(message, AssistantMessage) and message.model:
            # Its cost is unknown unless a record follows, which an old or a killed run lacks.
            before = self.spent.get(message.model, Spending())
            self.spent[message.model] = total([before, Spending(requests=1, unpriced=1)])
        self._extend_history(message)
        self.said.append(message)

    def _extend_history(self, message: Message) -> None:
        if not isinstance(message, UserMessage) and self._lacks_prompt(message):
            self.history.append(LOST)
        self.history.append(message)

    def _lacks_prompt(self, message: Message) -> bool:
        """After a damaged line. Strict servers refuse a reply that follows no prompt."""
        if not self.history:
            return True
        last = next(m for m in reversed(self.history) if not isinstance(m, Addendum))
        is_answered = isinstance(last, AssistantMessage) and not last.calls
        return is_answered and isinstance(message, AssistantMessage | ToolMessage)

    def _rewind(self, number: int) -> None:
        first = None
        while self.prompts and self.prompts[-1].number >= number:
            first = self.prompts.pop()
        if first:
            self.history = first.history[: first.history_count]
            del self.said[first.said_count :]
            self.log[first.log_count :] = [Rewound(number)]


def _with_summary(message: Message) -> Message:
    if isinstance(message, UserMessage) and not message.digests and not message.summary:
        return replace(message, summary=message.notes.partition(OLD_SUMMARY_HEADING)[2].strip())
    return message
