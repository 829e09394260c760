"""Follows a turn's attachments, to report what they cost and whether the model used them."""

import os
import re
from collections.abc import Container

from msgspec import Struct

from vivace.core import events
from vivace.core.messages import Seen
from vivace.core.tool import Kind
from vivace.store.decisions import ShortcutEntry, TurnRecord


class Sent(Struct):
    """An attachment, and what the model did with its file later in the turn."""

    entry: ShortcutEntry  # of the decision that attached it
    label: str
    seen: Seen | None  # None where use cannot be told, as for git's status or a skill
    is_used: bool = False  # the model edited the file, or named it in its answer
    is_read_again: bool = False  # the model read some of these very lines


class AttachmentTracker:
    def __init__(self, skill_paths: Container[str]) -> None:
        self.sent: list[Sent] = []
        self._skill_paths = skill_paths

    def add(self, entry: ShortcutEntry, event: events.ShortcutDecided) -> None:
        for one in event.attachments:
            is_judged = one.seen and one.seen.path not in self._skill_paths
            self.sent.append(Sent(entry, one.label, one.seen if is_judged else None))

    def take_call(self, call: events.CallEnded) -> None:
        for shown in () if call.result.error else call.result.seen:
            for sent in self.sent:
                if sent.seen and sent.seen.path == shown.path:
                    sent.is_used |= call.kind is Kind.EDIT
                    sent.is_read_again |= call.kind is Kind.READ and _overlap(sent.seen, shown)

    def finish(self, turn: TurnRecord, end: events.TurnEnded) -> None:
        """Writes the counts into the turn's record, and into each of its shortcuts' entries."""
        answer = end.answer if end.outcome == "answered" else ""  # a skip's is not the model's
        for sent in self.sent:
            sent.is_used |= bool(sent.seen and _is_named(sent.seen.path, answer))
        turn.attached_tokens = sum(entry.tokens for entry in turn.shortcuts)
        turn.attached_files, _, turn.files_read_again = _count_files(self.sent)
        for entry in turn.shortcuts:
            own = [sent for sent in self.sent if sent.entry is entry]
            entry.files, entry.files_used, entry.files_read_again = _count_files(own)


def _count_files(attachments: list[Sent]) -> tuple[int, int, int]:
    """How many files these attachments show, and how many were used, and read again."""
    files = [(sent.seen.path, sent) for sent in attachments if sent.seen]
    return (
        len({path for path, _ in files}),
        len({path for path, sent in files if sent.is_used}),
        len({path for path, sent in files if sent.is_read_again}),
    )


def _overlap(one: Seen, other: Seen) -> bool:
    """Whether the two show some of the same lines of the same version of a file."""
    pairs = ((a, b) for a in one.spans for b in other.spans)
    shares_lines = any(a[0] <= b[1] and b[0] <= a[1] for a, b in pairs)
    return one.digest == other.digest and (one.is_whole or other.is_whole or shares_lines)


def _is_named(path: str, answer: str) -> bool:
    # ASCII boundaries, because Chinese puts no space around a name.
    name = re.escape(os.path.basename(path))
    return bool(re.search(rf"(?<![\w.-]){name}(?![\w-]|\.\w)", answer, re.ASCII))
