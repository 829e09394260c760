"""Plan mode, questions to the user, and the to-do list. Their tools load on first use."""

from vivace.core.arguments import TOOL_CALL
from vivace.features.planning.todo_list import TodoList
from vivace.permissions.modes import Mode
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.tools.deferred import LazyTool

SECTION = "plan_mode"
PLAN_ON = "Plan mode is on: read and search, change nothing, and end with a plan."
PLAN_OFF = "Plan mode is off: you may make changes."
# It spares the round that would look the tool up.
HOW_TO_LEAVE = (
    " To have it approved, call tool_call with "
    '{"name": "exit_plan_mode", "arguments": {"plan": "<Markdown>"}}.'
)


def setup(services: Services, registry: Registry) -> None:
    conversation, policy = services.conversation, services.policy
    todos = TodoList(conversation.emit)
    for name, maker, label, *given in (
        ("enter_plan_mode", "plan:EnterPlanMode", "Plan mode", conversation, policy),
        ("exit_plan_mode", "plan:ExitPlanMode", "Plan", conversation, policy),
        ("ask_user_question", "ask:AskUserQuestion", "Question", conversation, policy),
        ("todo_write", "todo:TodoWrite", "To-dos", todos, services.hooks),
    ):
        registry.tool(LazyTool(name, f"{__name__}.{maker}", *given, label=label, main_only=True))
    registry.plugin(Phase.TOOLS, todos)
    services.context.compaction.reminders.append(todos.reminder)
    registry.commands(f"{__name__}.commands", policy)

    offers = services.tool_set.offers
    can_leave = services.options.can_ask and offers("exit_plan_mode") and offers(TOOL_CALL)

    def plan_note() -> str:
        return PLAN_ON + HOW_TO_LEAVE * can_leave if policy.mode is Mode.PLAN else ""

    def tell_the_model(old: Mode, new: Mode) -> None:
        if (old is Mode.PLAN) != (new is Mode.PLAN):  # no other mode changes what it should do
            registry.preamble.send({SECTION: plan_note()})

    registry.section(SECTION, plan_note, PLAN_OFF)
    policy.mode_listeners.append(tell_the_model)
