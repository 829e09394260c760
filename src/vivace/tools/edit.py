"""Replaces and inserts pieces of text in files."""

from functools import cache
from pathlib import Path

from msgspec.structs import replace

from vivace.core.messages import Json
from vivace.core.tool import Action, Kind, Progress, ToolError, ToolResult
from vivace.tools.changes import Change, change_action
from vivace.tools.held_edits import Held, HeldEdits
from vivace.tools.tool_context import (
    BOOLEAN,
    INTEGER,
    STRING,
    BuiltinTool,
    ToolContext,
    at_most,
    one_of,
    schema,
)
from vivace.workspace.folders import real

MAX_FURTHER_EDITS = 200
INSERTS = ["before", "after", "end"]
SHORT_FORMS = ("insert", "through")
TEXTS = {"old_string": STRING, "new_string": STRING}
OPTIONS = {"insert": STRING | {"enum": INSERTS}, "through": STRING, "replace_all": BOOLEAN}


def _parameters(required: Json, **optional: Json) -> Json:
    further = {"type": "array", "items": schema(required, file_path=STRING, **optional)}
    return schema({"file_path": STRING, **required}, **optional, more_edits=further, held=INTEGER)


class Plan:
    """What a call's edits would do: the changes, each edit in ordinary text, and the failures."""

    def __init__(self, tool_context: ToolContext, edits: list[Json]) -> None:
        from vivace.tools.draft import Draft

        drafts: dict[Path, Draft] = {}
        self.ordinary = list(edits)
        self.failures: dict[int, ToolError] = {}
        for position, edit in enumerate(edits):
            named = Path(edit["file_path"])
            try:
                if (path := real(named)) not in drafts:
                    drafts[path] = Draft(tool_context, Change(tool_context, named))
                self.ordinary[position] = drafts[path].apply(edit)
            except ToolError as error:
                self.failures[position] = error
        self.changes = [draft.finish() for draft in drafts.values()]


class Edit(BuiltinTool):
    name = "edit"
    rule_group = "edit"
    kind = Kind.EDIT
    description = (
        "Replace old_string, which must occur once unless replace_all. Keep it to one short line: "
        'insert adds new_string as lines before or after it, or at the end (old_string ""); '
        "through replaces all from it to the next occurrence of that text. "
        "Put further changes, to any files, in more_edits."
    )
    parameters = _parameters(TEXTS, **OPTIONS)

    def __init__(self, tool_context: ToolContext) -> None:
        super().__init__(tool_context)
        self._held = HeldEdits()

    @property
    def accepted(self) -> Json:
        # old_string is declared as required, since a grammar would else put it after new_string.
        return _parameters({"new_string": STRING}, old_string=STRING, **OPTIONS)

    def prepare(self, arguments: Json) -> Action:
        context, number = self.tool_context, arguments.get("held", 0)
        edits = self._edits_in(arguments)
        if number:
            edits = self._held.get(context.history, number).corrected(edits)
        plan = cache(lambda: Plan(context, edits))
        # Hooks must see all that a short form removes and adds, so it is planned at once.
        is_short = any(name in edit for edit in edits for name in SHORT_FORMS)
        shown = plan().ordinary if is_short else edits
        accesses = [self.file_access(edit) for edit in shown]
        action = change_action(context, accesses, lambda: self._changes(plan(), edits, number))

        async def run(progress: Progress) -> ToolResult:
            result = await action.run(progress)
            self._held.drop(context.history, number)
            if note := self._held.note_after(context.history, edits):
                return replace(result, content=f"{result.content} {note}", is_partial=True)
            return result

        plain = shown[0] | ({"more_edits": shown[1:]} if shown[1:] else {})
        return replace(action, run=run, plain_arguments=plain if is_short or number else None)

    def _edits_in(self, arguments: Json) -> list[Json]:
        """Each edit of a call, with an absolute path and without empty short forms."""
        edits = []
        for given in (arguments, *at_most(MAX_FURTHER_EDITS, arguments, "more_edits")):
            edit = {
                name: value
                for name, value in given.items()
                if name not in ("more_edits", "held") and (value or name not in SHORT_FORMS)
            }
            if "old_string" not in edit and edit.get("insert") != "end":
                raise ToolError(
                    "invalid_arguments", 'old_string is missing. Only insert "end" needs none.'
                )
            one_of(INSERTS, edit, "insert")
            path = self.locate(given.get("file_path") or arguments["file_path"])
            edits.append(edit | {"file_path": str(path), "old_string": edit.get("old_string", "")})
        return edits

    def _changes(self, plan: Plan, edits: list[Json], number: int) -> list[Change]:
        """Returns the plan's changes. If an edit failed, holds the others and raises ToolError."""
        if not plan.failures:
            if all(change.before and change.text == change.source for change in plan.changes):
                raise ToolError("no_change", "The edit changes nothing.")
            return plan.changes
        errors, history = list(plan.failures.values()), self.tool_context.history
        if len(edits) == 1:
            raise errors[0]
        lines = ["No edit was made."]
        lines += (f"Edit {at + 1} of {len(edits)}: {e.message}" for at, e in plan.failures.items())
        self._held.drop(history, number)
        if len(errors) < len(edits):
            lines.append(self._held.hold(history, Held(edits, list(plan.failures))))
        misses = tuple(miss for e in errors if isinstance(e.details, tuple) for miss in e.details)
        raise ToolError(errors[0].code, "\n".join(lines), misses or None)
