"""Sends the updates and questions of one conversation to the editor."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acp import RequestError, schema

from vivace.core.text import new_id, well_formed
from vivace.frontends.acp.wire import Wire

DISMISS = schema.PermissionOption(option_id="cancel", name="No", kind="reject_once")


class Editor:
    def __init__(self, wire: Wire, session_id: str, cwd: Path, root: Path) -> None:
        self.wire, self.session_id = wire, session_id
        self._cwd, self._root = cwd, root

    def name_of(self, path: Path) -> str:
        """The path as the editor knows it: below the folder it opened, which may be a link."""
        is_inside = path.is_relative_to(self._root)
        return str(self._cwd / path.relative_to(self._root) if is_inside else path)

    def update(self, update: Any) -> None:
        self.wire.send(self.wire.editor.session_update(self.session_id, update))

    async def request_permission(
        self, call: schema.ToolCallUpdate, options: Sequence[schema.PermissionOption]
    ) -> str | None:
        """Sends a permission request. Returns the chosen option's id, or None."""
        request = self.wire.editor.request_permission(self.session_id, call, list(options))
        try:
            outcome = (await self.wire.call(request)).outcome
        except (RequestError, ConnectionError, ValueError):
            return None
        return outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else None

    async def choose(self, question: str, labels: Sequence[str], text: str = "") -> int | None:
        """Asks a question as a permission request, the one dialogue that every editor has."""
        ids, call_id = [f"choice_{number}" for number in range(len(labels))], new_id()
        options = [
            schema.PermissionOption(option_id=id, name=label, kind="allow_once")
            for id, label in zip(ids, labels, strict=True)
        ]
        options.append(DISMISS.model_copy(update={"name": "Dismiss"}))
        fields: dict[str, Any] = {"tool_call_id": call_id, "title": question, "kind": "other"}
        fields["content"] = [text_content(text)] if text else []
        self.update(schema.ToolCallStart(status="pending", **fields))
        try:
            chosen = await self.request_permission(schema.ToolCallUpdate(**fields), options)
        finally:
            self.update(schema.ToolCallProgress(tool_call_id=call_id, status="completed"))
        return ids.index(chosen) if chosen in ids else None


def text_content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=text_block(text))


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=well_formed(text))
