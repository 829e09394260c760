"""Replaces pieces of text in files."""

from pathlib import Path

from vivace.core.messages import Json
from vivace.core.tool import Access, Action, Kind, ToolError
from vivace.tools.changes import Change, change_action
from vivace.tools.details import EditMiss
from vivace.tools.replacing import replaced
from vivace.tools.tool_context import STRING, BuiltinTool, at_most, schema
from vivace.workspace.folders import real

MAX_FURTHER_EDITS = 200
TEXTS = {"old_string": STRING, "new_string": STRING}


class Edit(BuiltinTool):
    name = "edit"
    rule_group = "edit"
    kind = Kind.EDIT
    description = (
        "Replace exact text in a file you have seen. old_string must occur once, unless "
        "replace_all. Put further changes, to any files, in more_edits."
    )
    parameters = schema(
        {"file_path": STRING, **TEXTS},
        replace_all={"type": "boolean"},
        more_edits={"type": "array", "items": schema(TEXTS, file_path=STRING)},
    )

    def prepare(self, arguments: Json) -> Action:
        first = {key: value for key, value in arguments.items() if key != "more_edits"}
        further = at_most(MAX_FURTHER_EDITS, arguments, "more_edits")
        edits = [
            first,
            *(e | {"file_path": e.get("file_path") or first["file_path"]} for e in further),
        ]
        accesses = [self.file_access(edit) for edit in edits]
        return change_action(self.tool_context, accesses, lambda: self._plan(accesses))

    def _plan(self, accesses: list[Access]) -> list[Change]:
        changes: dict[Path, Change] = {}
        for number, access in enumerate(accesses, 1):
            assert access.path
            try:
                if (path := real(access.path)) not in changes:
                    changes[path] = Change(self.tool_context, access.path)
                self._apply(changes[path], access.arguments)
            except ToolError as error:
                if len(accesses) == 1:
                    raise
                message = f"No edit was made. Edit {number} of {len(accesses)}: {error.message}"
                raise ToolError(error.code, message, error.details) from None
        if all(change.before and change.text == change.source for change in changes.values()):
            raise ToolError("no_change", "The edit changes nothing.")
        return list(changes.values())

    def _apply(self, change: Change, edit: Json) -> None:
        old, new, label = edit["old_string"], edit["new_string"], change.label
        if not old:
            if change.text:
                raise ToolError("exists", f"{label} exists, so old_string must not be empty.")
            change.text = new
            return
        if not change.before and not change.text:
            raise ToolError("not_found", f"{label} does not exist.")
        miss = (EditMiss(change.path, old),)
        if change.source and str(change.path) not in self.tool_context.history.seen:
            raise ToolError("not_read", f"You have not seen {label} yet. Read it first.", miss)
        text = replaced(change.text, old, new, every=edit.get("replace_all") is True)
        if text is None:
            hint = " Leave out each \ufffd: it stands for bytes that are not UTF-8."
            message = f"old_string is not in {label}." + (hint if "\ufffd" in old else "")
            raise ToolError("no_match", message, miss)
        change.text = text
