"""Saves a fact for later conversations. The current one already has it, in the call."""

from vivace.context.memory import SCOPES, memory_file, remember
from vivace.core.errors import VivaceError
from vivace.core.messages import Json
from vivace.core.tool import Access, Action, Progress, ToolError, ToolResult
from vivace.tools.tool_context import STRING, BuiltinTool, schema


class SaveMemory(BuiltinTool):
    name = "save_memory"
    description = "Keep a short fact for later conversations, when the user asks you to remember."
    parameters = schema({"fact": STRING}, scope={"type": "string", "enum": list(SCOPES)})
    is_deferred = True

    def prepare(self, arguments: Json) -> Action:
        fact, scope = arguments["fact"], arguments.get("scope", "project")
        if scope not in SCOPES:
            raise ToolError("invalid_arguments", f"scope must be {' or '.join(SCOPES)}.")

        async def run(_: Progress) -> ToolResult:
            try:
                remember(memory_file(scope, self.workspace.root), fact)
            except (VivaceError, OSError) as error:
                raise ToolError("not_saved", str(error)) from None
            return ToolResult(f"Saved to {scope} memory.")

        access = Access(self.name, self.kind, arguments, subject=scope)
        return Action(f"{scope}: {fact}", [access], run)
