"""What the user was shown of a turn and its messages do not tell, kept for drawing it again."""

import hashlib
from pathlib import Path

from vivace.core.events import Origin
from vivace.core.messages import Record, ToolCall
from vivace.core.tool import Kind, Lookup


class Began(Record, frozen=True, tag="began"):
    key: str  # random, and part of the names of its subagents' transcripts
    prompt: str | None = None  # as it was typed, if that is not the text of the first message
    origin: Origin = "user"


class Called(Record, frozen=True, tag="call"):
    """A call has ended. Its arguments and its result are in the messages, unless `call` is set."""

    id: str
    title: str = ""
    kind: Kind = Kind.OTHER
    seconds: float = 0
    display: str | None = None  # such as a diff, if it is not what the model got
    syntax: str = ""
    lookup: Lookup | None = None
    line_count: int = 0
    error: str = ""  # its code
    error_message: str | None = None  # if it is not all of the result
    is_wanted: bool = False
    is_answer: bool = False
    call: ToolCall | None = None  # one that the user made, such as a `!` line
    was_asked: bool = False
    is_unanswered: bool = False  # the turn was stopped while it awaited approval


class Attachments(Record, frozen=True, tag="attached"):
    labels: tuple[tuple[str, str], ...]  # each with its file, if it shows one


class Withheld(Record, frozen=True, tag="withheld"):
    names: tuple[str, ...]


class Noticed(Record, frozen=True, tag="notice"):
    text: str
    is_warning: bool = True


class Retried(Record, frozen=True, tag="retry"):
    reason: str
    wait_s: float = 0


Shown = Began | Called | Attachments | Withheld | Noticed | Retried


def subagent_path(transcript: Path, key: str, call_id: str) -> Path:
    """Where a subagent's own transcript is. The model chooses the id, so it is never in a path."""
    name = hashlib.sha256(ascii((key, call_id)).encode()).hexdigest()[:32]
    return transcript.parent.parent / "subagents" / f"{name}.jsonl"
