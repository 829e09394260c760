"""Plans changes to files from their real bytes, then writes all of them or none."""

import asyncio
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from vivace.core.messages import Seen
from vivace.core.spans import Span, merged
from vivace.core.tool import Access, Action, Progress, ToolError, ToolResult
from vivace.store.files import home
from vivace.store.locks import locked
from vivace.tools.details import EditDetails, EditMiss
from vivace.tools.guarded_text import GuardedText, UnseenError
from vivace.tools.replacing import Splice
from vivace.tools.tool_context import ToolContext, refuse_hidden
from vivace.workspace.encoding import guess_note
from vivace.workspace.folders import real
from vivace.workspace.text_file import MAX_FILE_BYTES, Files, TextFile, is_hard_linked

if TYPE_CHECKING:
    from vivace.tools.diffs import Diff

MAX_LISTED_SPANS = 8
UNLINKED = "Its hard link was broken, so its other names keep the old text."
LINKED = "It has hard links, so its other names have the new text too (tools.keepHardLinks)."


class Change:
    """One file, and the text that it is going to have, in the form of `TextFile.source`."""

    def __init__(self, tool_context: ToolContext, path: Path) -> None:
        refuse_hidden(tool_context.workspace, path)
        if tool_context.sandbox:
            tool_context.sandbox.check_write(tool_context.workspace, path)
        self.named, self.path, self.label = path, real(path), tool_context.workspace.label(path)
        self.files = tool_context.files
        self.before = _current(self.files, path)
        if os.path.exists(path) and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise ToolError("read_only", f"{self.label} is read-only.")
        self.source = self.before.source if self.before else ""
        self.guarded = GuardedText(tool_context.history, self.before)
        seen = tool_context.history.seen.get(str(self.path))
        self._is_seen = bool(seen and self.before and seen.digest == self.before.digest)
        self._is_stale = bool(seen) and not self._is_seen
        # Whether the model will know all of the new text, and if not, which of its lines.
        self.is_known = not self.source or bool(seen and self._is_seen and seen.is_whole)
        self.known_lines: list[Span] = []
        note = UNLINKED if self.files.breaks_link(self.path) else LINKED
        self._link_note = note if is_hard_linked(self.path) else ""

    @property
    def text(self) -> str:
        return self.guarded.text

    @property
    def seen(self) -> tuple[Seen, ...]:
        """What the result marks as seen. An edit is no reading of a version that was not shown."""
        if not self.is_known and not self._is_seen:
            return ()
        return (self.after.seen(self.is_known, self.known_lines),)

    @cached_property
    def after(self) -> TextFile:
        before = self.before or TextFile(self.path, b"")
        try:
            after = before.with_source(self.text)
        except UnicodeEncodeError as error:
            lacking = error.object[error.start]
            message = f"{self.label} cannot hold {lacking!r}, so nothing was written."
            raise ToolError("unencodable", f"{message} {guess_note(before.encoding)}") from None
        if len(after.data) > MAX_FILE_BYTES:
            message = f"{self.label} would be over the limit of {MAX_FILE_BYTES:,} bytes."
            raise ToolError("too_large", message)
        return after

    @cached_property
    def diff(self) -> "Diff":
        from vivace.tools.diffs import Diff

        return Diff(self.source, self.text)

    @property
    def notes(self) -> list[str]:
        """What the model and the user are told besides the lines that changed."""
        notes = [guess_note(self.after.encoding), self._link_note]
        return [note for note in notes if note]

    def rewrite(self, text: str) -> None:
        """Replaces the whole text, or raises ToolError if the model has not seen all of it."""
        if text == self.text:
            return
        try:
            self.guarded.splice([Splice(0, len(self.text), text)])
        except UnseenError:
            code, problem = "not_read", f"{self.label} exists, and you have not seen all of it."
            if self._is_stale:
                code, problem = "changed", f"{self.label} has changed since you saw it."
            message = f"{problem} Nothing was written. Read it first."
            raise ToolError(code, message, (EditMiss(self.path, "", needs_whole=True),)) from None

    def check_unchanged(self) -> None:
        now = _current(self.files, self.named)
        if real(self.named) != self.path or _data(now) != _data(self.before):
            message = f"{self.label} changed in the meantime. Nothing was written. Read it again."
            raise ToolError("changed", message)

    def undo(self) -> None:
        if self.before:
            self.files.write(self.path, self.before.data)
        else:
            self.files.delete(self.path)


def change_action(
    tool_context: ToolContext, accesses: Sequence[Access], plan: Callable[[], list[Change]]
) -> Action:
    """Builds an action that writes changes. It plans once, so what is approved is written."""

    @cache
    def planned() -> tuple[list[Change], ToolResult]:
        changes = plan()
        return changes, _result(changes)

    async def run(_: Progress) -> ToolResult:
        changes, result = await asyncio.to_thread(planned)
        # There is no await here, so that a cancel cannot land between two files.
        _write(tool_context, changes)
        return result

    labels = (tool_context.workspace.label(access.path) for access in accesses if access.path)
    title = ", ".join(dict.fromkeys(labels))
    return Action(title, accesses, run, lambda: planned()[1].shown, lambda: planned()[1].details)


def _result(changes: list[Change]) -> ToolResult:
    seen = tuple(seen for change in changes for seen in change.seen)
    diff = "".join(c.diff.unified(c.label if c.before else os.devnull, c.label) for c in changes)
    return ToolResult(
        " ".join(map(_report, changes)),
        display=diff,
        syntax="diff",
        seen=seen,
        details=tuple(map(_details, changes)),
        notices=tuple(f"{change.label}: {note}" for change in changes for note in change.notes),
    )


def _report(change: Change) -> str:
    if not change.before:
        return f"Created {change.label}."
    lines = f" ({listed_lines(change.diff.spans)})" if change.diff.spans else ""
    return " ".join([f"Updated {change.label}{lines}.", *change.notes])


def _details(change: Change) -> EditDetails:
    old_text = change.before.text if change.before else None
    loose = tuple(change.guarded.loose_lines())
    return EditDetails(change.path, change.diff.spans, old_text, change.after.text, loose)


def listed_lines(spans: Iterable[Span]) -> str:
    """Names lines for the model, as in "line 3" or "lines 3-5, 9"."""
    names = [str(first) if first == last else f"{first}-{last}" for first, last in merged(spans)]
    noun = "line" if len(names) == 1 and names[0].isdigit() else "lines"
    more = len(names) - MAX_LISTED_SPANS
    return f"{noun} {', '.join(names[:MAX_LISTED_SPANS])}" + (f" and {more} more" * (more > 0))


def _write(tool_context: ToolContext, changes: list[Change]) -> None:
    if not os.path.isdir(tool_context.workspace.root):  # a write would make it anew
        raise ToolError("not_found", "The working folder no longer exists. Nothing was written.")
    for change in changes:
        change.check_unchanged()
    with ExitStack() as stack:
        # So that another Vivace cannot write between a check and its write.
        with suppress(OSError):  # a full or read-only home folder must not stop edits
            stack.enter_context(locked(home() / "edits"))
        stack.callback(tool_context.after_writes)
        for change in changes:
            tool_context.before_write(change.path)
        for position, change in enumerate(changes):
            _write_one(change, changes[:position])


def _write_one(change: Change, written: list[Change]) -> None:
    try:
        # Once more: a snapshot takes time, and an earlier file may be a hard link to this one.
        change.check_unchanged()
        change.files.write(change.path, change.after.data)
    except OSError as error:
        message = f"Cannot write {change.label}: {error.strerror}. {_undo(written)}"
        raise ToolError("unwritable", message) from None
    except ToolError as error:
        raise ToolError(error.code, f"{error.message} {_undo(written)}") from None
    change.files.keep_encoding(change.after)


def _undo(written: list[Change]) -> str:
    left = [change.label for change in written]
    for change in written:
        with suppress(OSError):
            change.undo()
            left.remove(change.label)
    return f"These stay changed: {', '.join(left)}." if left else "No file was changed."


def _current(files: Files, path: Path) -> TextFile | None:
    try:
        return files.read(path)
    except ToolError as error:
        if error.code in ("not_found", "unreadable") and not os.path.exists(path):
            return None
        raise


def _data(file: TextFile | None) -> bytes | None:
    return file.data if file else None
