"""Sends new errors with the results of edits, to save the round that would find them."""

import asyncio
from collections import Counter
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

    def __init__(
        self, servers: LanguageServers, filter: Filter, tool_context: ToolContext, seconds: float
    ) -> None:
        self.servers, self.tool_context, self.seconds = servers, tool_context, seconds
        self.filter = filter
        self._known: dict[Path, list[Json]] = {}  # from before the first edit, or already told
        self._failed: set[Server] = set()

    async def after_call(self, turn: Turn, job: Job) -> None:
        for path, server in self._edited([job]).items():
            self._known.setdefault(path, server.diagnostics.get(path, []))

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        edited, conversation = self._edited(batch.jobs), turn.conversation
        if turn.outcome or not edited:
            return
        problems = await asyncio.gather(*(self._problems(*entry) for entry in edited.items()))
        for server in set(edited.values()) - self._failed:
            if server.failure:
                self._failed.add(server)
                conversation.emit(Notice(server.failure.message))
        lines = [line for found in problems for line in found]
        conversation.emit(ShortcutDecided("diagnostics", bool(lines)))
        if (more := len(lines) - MAX_LINES) > 0:
            lines[MAX_LINES:] = [f"[{counted(more, 'other')} left out; the lsp tool lists them]"]
        if lines:
            conversation.add(Addendum("\n".join(["The language server now reports:", *lines])))

    def _edited(self, jobs: list[Job]) -> dict[Path, Server]:
        details = [job.result.details for job in jobs]
        edits = [edit for found in details if isinstance(found, tuple) for edit in found]
        paths = [edit.path for edit in edits if isinstance(edit, EditDetails)]
        return {path: server for path in paths if (server := self.servers.for_file(path))}

    async def _problems(self, path: Path, server: Server) -> list[str]:
        with suppress(TimeoutError, ToolError):
            found = await asyncio.wait_for(server.check(path), self.seconds)
            new = _without(found, self._known.get(path, []))
            self._known[path] = found
            lines = list(Wording(self.tool_context).diagnostics(new, path))
            if self.filter.may_send("\n".join(lines)):  # a message may quote the code
                return lines
            self.filter.hold_back(f"the diagnostics of {self.tool_context.workspace.label(path)}")
        return []


def _without(found: list[Json], known: list[Json]) -> list[Json]:
    """The new errors and warnings. Compares by message, since an edit moves the old ones."""
    old, now = (Counter(item["message"] for item in items) for items in (known, found))
    grown = now - old
    return [d for d in found if d["message"] in grown and severity(d) in ("error", "warning")]
