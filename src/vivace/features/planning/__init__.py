"""The tools with which the model plans, asks and keeps a list. They load on first use."""

from typing import TYPE_CHECKING

from vivace.context import prompt
from vivace.core.tool import Tool
from vivace.permissions.modes import Mode
from vivace.tools.deferred import LazyTool

if TYPE_CHECKING:
    from vivace.session.session import Parts

MAKERS = {
    "enter_plan_mode": "plan:EnterPlanMode",
    "exit_plan_mode": "plan:ExitPlanMode",
    "ask_user_question": "ask:AskUserQuestion",
    "todo_write": "todo:TodoWrite",
}
# It spares the round that would look the tool up.
HOW_TO_LEAVE = (
    " To have it approved, call tool_call with "
    '{"name": "exit_plan_mode", "arguments": {"plan": "<Markdown>"}}.'
)


def planning_tools(parts: "Parts") -> list[Tool]:
    return [LazyTool(name, f"{__name__}.{maker}", parts) for name, maker in MAKERS.items()]


def mode_note(parts: "Parts", old: Mode | None, new: Mode) -> str:
    note = prompt.mode_note(old, new)
    can_leave = parts.options.can_ask and all(map(parts.offers, ("exit_plan_mode", "tool_call")))
    return note + HOW_TO_LEAVE if note == prompt.PLAN_ON and can_leave else note
