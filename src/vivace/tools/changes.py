"""Plans changes to files from their real bytes, then writes all of them or none."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from vivace.core.tool import Access, Action, Progress, ToolError, ToolResult
from vivace.tools.details import EditDetails
from vivace.tools.tool_context import ToolContext, refuse_hidden
from vivace.workspace.folders import real
from vivace.workspace.text_file import MAX_FILE_BYTES, Files, TextFile

if TYPE_CHECKING:
    from vivace.tools.diffs import Diff


class Change:
    """One file, and the text that it is going to have. Bytes that aren't UTF-8 are escaped."""

    def __init__(self, tool_context: ToolContext, path: Path) -> None:
        refuse_hidden(tool_context.workspace, path)
        if tool_context.sandbox:
            tool_context.sandbox.check_write(tool_context.workspace, path)
        self.named, self.path, self.label = path, real(path), tool_context.workspace.label(path)
        self.files = tool_context.files
        self.before = _current(self.files, path)
        if os.path.exists(path) and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise ToolError("read_only", f"{self.label} is read-only.")
        self.source = self.before.data.decode("utf-8", "surrogateescape") if self.before else ""
        self.text = self.source
        # Whether the model will know all of the new text.
        self.is_known = not self.before or not self.source
        if self.before and tool_context.history.has_whole(str(self.path), self.before.digest):
            self.is_known = True

    @cached_property
    def after(self) -> TextFile:
        data = self.text.encode("utf-8", "surrogateescape")
        if len(data) > MAX_FILE_BYTES:
            message = f"{self.label} would be over the limit of {MAX_FILE_BYTES:,} bytes."
            raise ToolError("too_large", message)
        return TextFile(self.path, data)

    @cached_property
    def diff(self) -> "Diff":
        from vivace.tools.diffs import Diff

        return Diff(self.source, self.text)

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
    seen = tuple(change.after.seen(change.is_known) for change in changes)
    diff = "".join(c.diff.unified(c.label if c.before else os.devnull, c.label) for c in changes)
    return ToolResult(
        " ".join(f"{'Updated' if c.before else 'Created'} {c.label}." for c in changes),
        display=diff,
        syntax="diff",
        seen=seen,
        details=tuple(
            EditDetails(c.path, c.diff.spans, c.before.text if c.before else None, c.after.text)
            for c in changes
        ),
    )


def _write(tool_context: ToolContext, changes: list[Change]) -> None:
    for change in changes:
        change.check_unchanged()
    for change in changes:
        tool_context.before_write(change.path)
    for position, change in enumerate(changes):
        try:
            tool_context.files.write(change.path, change.after.data)
        except OSError as error:
            message = f"Cannot write {change.label}: {error.strerror}. {_undo(changes[:position])}"
            raise ToolError("unwritable", message) from None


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
