"""One tool call, from its arrival to its result."""

import asyncio

from vivace.core.messages import ToolCall
from vivace.core.tool import Action, Kind, ToolError, ToolResult

NOT_RUN = ToolError("cancelled", "Not run: the user stopped the turn.")


class Job:
    """A call with its prepared action, its running task and its result."""

    def __init__(self, call: ToolCall) -> None:
        self.call = call
        self.action: Action | None = None
        self.refusal: ToolError | None = None  # set if it may not run, whatever the rules say
        self.result = ToolResult.failed(NOT_RUN)
        self.task: asyncio.Task[None] | None = None
        self.seconds = 0.0
        self.is_wanted = False

    @property
    def title(self) -> str:
        return self.action.title if self.action else ""

    @property
    def kind(self) -> Kind:
        """The kind of the call's least safe access."""
        kinds = [access.kind for access in self.action.accesses] if self.action else []
        return min(kinds, key=lambda kind: kind.is_safe, default=Kind.OTHER)
