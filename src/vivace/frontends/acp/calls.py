"""Shows tool calls in the editor, and asks it for approvals."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from acp import schema
from msgspec.structs import replace

from vivace.commands import export
from vivace.core import events
from vivace.core.events import Approval
from vivace.core.job import Job
from vivace.core.messages import Json, ToolCall
from vivace.core.text import well_formed, without_decoration
from vivace.core.tool import Kind, Tool
from vivace.core.turn import Batch, Plugin
from vivace.frontends.acp.editor import DISMISS, Editor, text_content
from vivace.frontends.approval_text import choices, unmasked, whole_call, whole_diff
from vivace.tools.details import EditDetails

LIVE_CHARS = 4_000  # each update replaces the one before, so only the tail is sent
OPTION_IDS = {
    Approval.ONCE: "proceed_once",
    Approval.ALWAYS: "proceed_always",
    Approval.IN_PROJECT: "proceed_always_project",
    Approval.ALL_EDITS: "proceed_all_edits",
}


class Calls(Plugin):
    """Shows tool calls in the editor. It is a plugin, since only a job knows its files."""

    def __init__(self, editor: Editor, tools: dict[str, Tool]) -> None:
        self._editor, self._tools = editor, tools
        self._jobs: dict[str, Job] = {}
        self._replayed: set[str] = set()
        self._open: dict[str, str] = {}  # the output so far of each call that the editor shows
        # For a subagent's call, the call that started the subagent. It may outlast the turn.
        self.owners: dict[str, str] = {}

    def on_call(self, batch: Batch, job: Job) -> None:
        self._jobs[job.call.id] = job

    def start(self, event: events.CallStarted) -> None:
        self._show(event.call, self._fields(event.call, event.title) | {"status": "in_progress"})

    def add_output(self, call_id: str, text: str) -> None:
        if call_id in self._open:
            tail = self._open[call_id] = (self._open[call_id] + text)[-LIVE_CHARS:]
            content: list[Any] = [text_content(fenced(without_decoration(tail)))]
            self._editor.update(schema.ToolCallProgress(tool_call_id=call_id, content=content))

    def end(self, event: events.CallEnded) -> None:
        result = event.result
        fields = self._fields(event.call, event.title) | self._outcome(
            None if result.error else result.details, result.shown, result.syntax
        )
        self._show(event.call, fields | {"status": "failed" if result.error else "completed"})
        del self._open[event.call.id]
        self._jobs.pop(event.call.id, None)

    def end_all(self, owner: str | None = None) -> None:
        """Fails the calls still open. One that was cancelled while it waited has no end event."""
        for call_id in [one for one in self._open if self.owners.get(one) == owner]:
            self._editor.update(schema.ToolCallProgress(tool_call_id=call_id, status="failed"))
            del self._open[call_id]
        self.owners = {one: other for one, other in self.owners.items() if other != owner}
        if owner is None:
            self._jobs.clear()

    def replay(self, event: events.CallEnded) -> None:
        call, result = event.call, event.result
        if call.id in self._replayed:  # an older or imported conversation may repeat an id
            call = replace(call, id=f"{call.id}#{len(self._replayed)}")
        self._replayed.add(call.id)
        status: schema.ToolCallStatus
        status = "failed" if result.error else "completed"
        outcome = self._outcome(None, result.shown, "" if result.error else result.syntax)
        self._editor.update(
            schema.ToolCallStart(**self._fields(call, event.title), **outcome, status=status)
        )

    async def approve(self, request: events.ApprovalRequested) -> None:
        job = self._jobs.get(request.call.id)
        details = job.action.details() if job and job.action and job.action.details else None
        fields: Json = self._fields(request.call, unmasked(request.title)) | {"status": "pending"}
        fields |= self._outcome(details, whole_diff(request), "diff")
        if not request.diff:  # an editor may cut the title, and need not show the raw input
            fields["content"].append(text_content(fenced(whole_call(request))))
        fields["content"].append(text_content(fenced(f"Reason: {unmasked(request.reason)}")))
        self._show(request.call, fields)
        options = [
            schema.PermissionOption(
                option_id=OPTION_IDS[approval],
                name=f"{label} {', '.join(rules)}".rstrip(),
                kind="allow_once" if approval is Approval.ONCE else "allow_always",
            )
            for approval, (label, rules) in choices(request).items()
        ]
        chosen = await self._editor.request_permission(
            schema.ToolCallUpdate(**fields), [*options, DISMISS]
        )
        request.answer(next((one for one, id in OPTION_IDS.items() if id == chosen), Approval.DENY))

    def _show(self, call: ToolCall, fields: Json) -> None:
        kind = schema.ToolCallProgress if call.id in self._open else schema.ToolCallStart
        self._open.setdefault(call.id, "")
        self._editor.update(kind(**fields))

    def _fields(self, call: ToolCall, title: str) -> Json:
        job, tool = self._jobs.get(call.id), self._tools.get(call.name)
        accesses = job.action.accesses if job and job.action else ()
        files = {a.path: None for a in accesses if a.path and "file_path" in a.arguments}
        return {
            "tool_call_id": call.id,
            "title": well_formed(f"{call.name} {title}".rstrip()),
            "kind": (tool.kind if tool and tool.kind is not Kind.AGENT else Kind.OTHER).value,
            "locations": [schema.ToolCallLocation(path=self._editor.name_of(p)) for p in files],
            "raw_input": _arguments(call),
        }

    def _outcome(self, details: object, text: str, syntax: str) -> Json:
        given = details if isinstance(details, tuple) else ()
        if not (edits := [edit for edit in given if isinstance(edit, EditDetails)]):
            return {"content": [text_content(fenced(text, syntax))] if text else []}
        named = [(self._editor.name_of(edit.path), edit) for edit in edits]
        return {
            "content": [
                schema.FileEditToolCallContent(path=name, old_text=e.old_text, new_text=e.new_text)
                for name, e in named
            ],
            "locations": [
                schema.ToolCallLocation(path=name, line=e.spans[0][0] if e.spans else None)
                for name, e in named
            ],
        }


def fenced(text: str, syntax: str = "") -> str:
    """Wraps text in a Markdown code block. `syntax` is a language or the name of a file."""
    return export.fenced(text.rstrip("\n"), re.sub(r"\W", "", Path(syntax).suffix or syntax))


def _arguments(call: ToolCall) -> object:
    with suppress(ValueError, msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(call.arguments)
    return None
