"""Sends new errors with the results of edits, to save the round that would find them."""

import asyncio
from collections import Counter
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from vivace.core.events import Notice, ShortcutDecided
from vivace.core.job import Job
from vivace.core.messages import Addendum, Json
from vivace.core.text import counted
from vivace.core.tool import ToolError
from vivace.core.turn import Batch, Plugin, Turn
from vivace.features.lsp.replies import Wording, severity
from vivace.features.lsp.server import Server
from vivace.features.lsp.servers import LanguageServers
from vivace.shortcuts.outbox.filter import Filter
from vivace.tools.details import EditDetails
from vivace.tools.tool_context import ToolContext

MAX_LINES = 20


class Diagnostics(Plugin):
    """Asks for diagnostics once per batch, since the states between its edits do not matter."""

    def __init__(self, servers: LanguageServers, filter: Filter, tool_context: ToolContext) -> None:
        self.servers, self.filter, self.tool_context = servers, filter, tool_context
        self._known: dict[Path, list[Json]] = {}  # from before the first edit, or already told
        self._failed: set[Server] = set()

    async def after_call(self, turn: Turn, job: Job) -> None:
        for path, server in self._edited([job]).items():
            self._known.setdefault(path, server.diagnostics.get(path, []))

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        edited, conversation = self._edited(batch.jobs), turn.conversation
        if turn.outcome:
            return
        await asyncio.gather(*(self._wait_for(*entry) for entry in edited.items()))
        for server in set(edited.values()) - self._failed:
            if server.failure:
                self._failed.add(server)
                conversation.emit(Notice(server.failure.message))
        report = self._report(edited)
        if edited or report:
            conversation.emit(ShortcutDecided("diagnostics", bool(report)))
        if report:
            conversation.add(Addendum(report))

    async def at_answer(self, turn: Turn) -> None:
        """Shows the user what came too late for the answer. The model gets it next turn."""
        if report := self._report(()):
            turn.conversation.emit(Notice(report))
            turn.conversation.notes.append(report)

    def _edited(self, jobs: list[Job]) -> dict[Path, Server]:
        details = [job.result.details for job in jobs]
        edits = [edit for found in details if isinstance(found, tuple) for edit in found]
        paths = [edit.path for edit in edits if isinstance(edit, EditDetails)]
        return {path: server for path in paths if (server := self.servers.for_file(path))}

    async def _wait_for(self, path: Path, server: Server) -> None:
        with suppress(TimeoutError, ToolError):
            await asyncio.wait_for(server.check(path, self.servers.wait_s), self.servers.wait_s)

    def _report(self, just_edited: Container[Path]) -> str:
        """What is new in all the files that were edited, since a report may come late."""
        lines = [line for path in self._known for line in self._news(path, path in just_edited)]
        if (more := len(lines) - MAX_LINES) > 0:
            lines[MAX_LINES:] = [f"[{counted(more, 'other')} left out; the lsp tool lists them]"]
        return "\n".join(["The language server now reports:", *lines]) if lines else ""

    def _news(self, path: Path, is_just_edited: bool) -> list[str]:
        server = self.servers.for_file(path)
        assert server
        found = server.diagnostics.get(path, [])
        new = _without(found, self._known[path])
        if not ((new or is_just_edited) and server.has_checked(path)):
            return []
        self._known[path] = found
        lines = list(Wording(self.tool_context).diagnostics(new, path))
        if self.filter.may_send("\n".join(lines)):  # a message may quote the code
            return lines
        label = self.tool_context.workspace.label(path)
        self.filter.hold_back(f"the diagnostics of {label}")
        return [f"[{counted(len(new), 'new problem')} in {label}, held back as private]"]


def _without(found: list[Json], known: list[Json]) -> list[Json]:
    """The new errors and warnings. Compares by message, since an edit moves the old ones."""
    old, now = (Counter(item["message"] for item in items) for items in (known, found))
    grown = now - old
    return [d for d in found if d["message"] in grown and severity(d) in ("error", "warning")]
