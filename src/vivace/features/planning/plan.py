"""Lets the model enter plan mode, and leave it with the user's approval."""

from vivace.core.events import Option
from vivace.core.messages import Json
from vivace.core.tool import DECLINED, ToolError, ToolResult
from vivace.features.planning.ask import UserTool
from vivace.permissions.modes import Mode
from vivace.tools.tool_context import STRING, schema

KEEP_PLANNING = "No, keep planning"


class EnterPlanMode(UserTool):
    name = "enter_plan_mode"
    description = "Only read until the user approves a plan. Use it when they ask for a plan first."

    async def run(self, arguments: Json) -> ToolResult:
        self.require_user("No plan could be approved, so the mode stays as it is.")
        self.policy.set_mode(Mode.PLAN)
        return ToolResult("In plan mode.")


class ExitPlanMode(UserTool):
    name = "exit_plan_mode"
    description = "Show the user your plan, in Markdown. If they approve it, plan mode ends."
    parameters = schema({"plan": STRING})

    async def run(self, arguments: Json) -> ToolResult:
        policy, plan = self.policy, arguments["plan"].strip()
        if policy.mode is not Mode.PLAN:
            raise ToolError("not_planning", "Plan mode is off, so no approval is needed.")
        if not plan:
            raise ToolError("invalid_arguments", "plan is empty.")
        self.require_user("Give the plan as your answer.")
        offered = (policy.mode_before_plan, Mode.AUTO_EDIT, Mode.DEFAULT)
        modes = {f"Yes, in {mode} mode": mode for mode in offered}
        options = map(Option, (*modes, KEEP_PLANNING))
        answer = "".join(await self.ask("Carry out this plan?", options, text=plan))
        if answer in ("", KEEP_PLANNING):
            stays = "Plan mode stays on."
            raise ToolError(DECLINED, f"The user did not approve the plan. {stays}", display=stays)
        if answer not in modes:
            said = f"Not approved yet: {answer}"
            return ToolResult(f"Plan mode stays on. The user says of the plan: {answer}", said)
        policy.set_mode(modes[answer])
        self.conversation.standing.append(plan)
        return ToolResult("The user approved the plan. Carry it out.", f"Approved: {modes[answer]}")
