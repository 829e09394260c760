"""Writes a whole file."""

from contextlib import suppress
from pathlib import Path

from vivace.core.messages import Json
from vivace.core.tool import Action, Kind, ToolError
from vivace.tools.changes import Change, change_action
from vivace.tools.read_file import MAX_FILE_CHARS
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
        if change.before and path.suffix.lower() == ".ipynb":
            from vivace.tools.notebook import parse_notebook

            with suppress(ToolError):  # a broken notebook is shown as text
                cells = parse_notebook(change.source, change.label).cells
                change.guarded.admit_notebook("".join(cell.source) for cell in cells)
        change.guarded.admit_instructions(change.label)
        change.guarded.admit_long_lines(MAX_FILE_CHARS)
        change.rewrite(rewritten(change.source, content))
        change.is_known = True
        return change
