"""Replaces, inserts or deletes one cell of a notebook."""

import os
from functools import cache
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vivace.core.messages import Json
from vivace.core.tool import Access, Action, Kind, Progress, ToolError, ToolResult
from vivace.tools.changes import Change, change_action
from vivace.tools.notebook import Notebook, parse_notebook
from vivace.tools.notebook_json import NotebookJson
from vivace.tools.tool_context import STRING, BuiltinTool, one_of, schema

MODES, CELL_TYPES = ("replace", "insert", "delete"), ("code", "markdown")
NEVER_RUN: Json = {"execution_count": None, "outputs": []}
FIRST_MINOR_WITH_IDS = 5


class Plan(NamedTuple):
    """A notebook's change, the report for the model, and whether cells get new ids."""

    change: Change
    report: str
    renumbers: bool


class NotebookEdit(BuiltinTool):
    name = "notebook_edit"
    kind = Kind.EDIT
    description = (
        "Replace (the default), insert or delete a cell of a Jupyter notebook that you have read. "
        "A new cell goes after cell_id, or first if there is none."
    )
    parameters = schema(
        {"notebook_path": STRING},
        cell_id=STRING,
        new_source=STRING,
        cell_type={**STRING, "enum": CELL_TYPES},
        edit_mode={**STRING, "enum": MODES},
    )

    def prepare(self, arguments: Json) -> Action:
        path = self.locate(arguments["notebook_path"])
        mode = one_of(MODES, arguments, "edit_mode") or "replace"
        one_of(CELL_TYPES, arguments, "cell_type")
        for name, optional_for in (("cell_id", "insert"), ("new_source", "delete")):
            if name not in arguments and mode != optional_for:
                raise ToolError("invalid_arguments", f"To {mode} a cell, give {name}.")
        access = Access(self.name, self.kind, {**arguments, "notebook_path": str(path)}, path)
        plan = cache(lambda: self._plan(path, mode, arguments))
        action = change_action(self.tool_context, [access], lambda: [plan().change])

        async def run(progress: Progress) -> ToolResult:
            result = replace(await action.run(progress), content=plan().report, details=None)
            # Left unseen, so that no later call hits the wrong cell by its old number.
            return replace(result, seen=()) if plan().renumbers else result

        return replace(action, run=run)

    def _plan(self, path: Path, mode: str, arguments: Json) -> Plan:
        change = Change(self.tool_context, path)
        if not change.before:
            raise ToolError("not_found", f"{change.label} does not exist.")
        if str(change.path) not in self.tool_context.history.seen:
            raise ToolError("not_read", f"You have not seen {change.label} yet. Read it first.")
        notebook = parse_notebook(change.source, change.label)
        text, done = _edited(notebook, NotebookJson(change.source), mode, arguments)
        place = None if mode == "insert" else _cell_index(notebook, arguments["cell_id"])
        replaced = [] if place is None else ["".join(notebook.cells[place].source)]
        change.guarded.admit_notebook(replaced)
        change.rewrite(text)
        change.is_known = False
        renumbers = mode != "replace" and not all(cell.id for cell in notebook.cells)
        note = " Its cells have new ids now: read it before another edit." if renumbers else ""
        return Plan(
            change, " ".join([f"{done} in {change.label}.{note}", *change.notes]), renumbers
        )


def _edited(notebook: Notebook, text: NotebookJson, mode: str, arguments: Json) -> tuple[str, str]:
    cell_id = arguments.get("cell_id")
    place = -1 if mode == "insert" and not cell_id else _cell_index(notebook, arguments["cell_id"])
    if mode == "delete":
        return text.delete(place), f"Deleted cell {cell_id}"
    usual = "code" if mode == "insert" else notebook.cells[place].cell_type
    kind = arguments.get("cell_type", usual)
    values = {"cell_type": kind, "source": StringIO(arguments["new_source"]).readlines()}
    values |= NEVER_RUN if kind == "code" else {}
    if mode == "replace":
        dropped = ("attachments",) if kind == "code" else tuple(NEVER_RUN)
        return text.update(place, values, dropped), f"Replaced cell {cell_id}"
    if notebook.nbformat_minor >= FIRST_MINOR_WITH_IDS:
        values["id"] = os.urandom(4).hex()
    new_id = values.get("id", f"cell-{place + 1}")
    return text.insert(place + 1, values | {"metadata": {}}), f"Inserted cell {new_id}"


def _cell_index(notebook: Notebook, cell_id: str) -> int:
    ids = notebook.ids
    if (count := ids.count(cell_id)) != 1:
        message = f"{count or 'No'} cells have the id {cell_id!r}."
        raise ToolError("ambiguous" if count else "not_found", message)
    return ids.index(cell_id)
