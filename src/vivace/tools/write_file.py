"""Writes a whole file."""

from pathlib import Path

from vivace.core.messages import Json
from vivace.core.tool import Action, Kind, ToolError
from vivace.tools.changes import Change, change_action
from vivace.tools.replacing import rewritten
from vivace.tools.tool_context import STRING, BuiltinTool, schema


class WriteFile(BuiltinTool):
    name = "write_file"
    label = "Write"
    rule_group = "edit"
    kind = Kind.EDIT
    description = "Create a file, with its folders, or replace all of one."
    parameters = schema({"file_path": STRING, "content": STRING})

    def prepare(self, arguments: Json) -> Action:
        path, accesses = self.locate(arguments["file_path"]), [self.file_access(arguments)]
        return change_action(
            self.tool_context, accesses, lambda: [self._plan(path, arguments["content"])]
        )

    def _plan(self, path: Path, content: str) -> Change:
        change = Change(self.tool_context, path)
        seen = self.tool_context.history.seen.get(str(change.path))
        if seen and change.before and seen.digest != change.before.digest:
            message = f"{change.label} has changed since you saw it. Read it again first."
            raise ToolError("changed", message)
        change.text, change.is_known = rewritten(change.source, content), True
        return change
