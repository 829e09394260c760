"""The `finish` tool, and the wrapper that keeps its calls away from the loop and the listeners."""

from collections.abc import Sequence

from msgspec.structs import replace

from vivace.core.arguments import parse_arguments, unwrapped
from vivace.core.events import CallArrived, CallDelta, Emit, Event, Retrying, TextDelta
from vivace.core.messages import AssistantMessage, Json, ToolCall
from vivace.core.model import Model, Request
from vivace.core.text import well_formed
from vivace.core.tool import Kind, Tool, ToolError, ToolResult
from vivace.tools.tool_context import STRING, schema


class FinishTool(Tool):
    name = "finish"
    description = (
        "Give your final answer as the last call, after your last edits and the command that tests "
        "or commits them. It saves a reply, and is shown only if they all succeed and none just "
        "reads; no pipefail needed. Claim only what exit codes prove: no counts."
    )
    parameters = schema({"answer": STRING})
    kind = Kind.THINK
    main_only = True

    async def run(self, arguments: Json) -> ToolResult:
        """Only a call that was not held back gets here, such as one with an empty answer."""
        raise ToolError("not_shown", "That was not shown. Write your answer as ordinary text.")

    def answer_in(self, call: ToolCall) -> str:
        """The answer, or "" if this is no valid call of the tool."""
        if (call := unwrapped(call)).name != self.name:
            return ""
        try:
            return well_formed(parse_arguments(self, call.arguments)["answer"]).strip()
        except ToolError:
            return ""


class HoldingModel:
    """A Model whose replies have their `finish` calls in `held_calls`, and no event for them."""

    def __init__(self, model: Model, tool: FinishTool) -> None:
        self._model, self._tool = model, tool
        self.last_reply = AssistantMessage()
        self.is_finish_last = False  # whether the last call, and no other, was `finish`

    @property
    def name(self) -> str:
        return self._model.name

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        arrived: list[ToolCall] = []

        def pass_on(event: Event) -> None:
            if isinstance(event, Retrying):
                arrived.clear()
            elif isinstance(event, CallDelta) and event.name == self._tool.name:
                return
            elif isinstance(event, CallArrived):
                arrived.append(event.call)
                if self._is_held(event.call, arrived):
                    return
            emit(event)

        reply = await self._model.reply(request, pass_on)
        held = tuple(call for call in reply.calls if self._is_held(call, reply.calls))
        others = tuple(call for call in reply.calls if call not in held)
        if held and not others:
            # It waits for no result, so it is an ordinary answer in another form.
            answers = list(filter(None, map(self._tool.answer_in, held)))
            text = "\n\n" * bool(reply.text) + answers[-1]
            emit(TextDelta(text))
            return AssistantMessage(
                reply.text + text, reply.reasoning, model=reply.model, cut=reply.cut
            )
        self.is_finish_last = held == reply.calls[-1:]
        if reply.cut and reply.calls[-1:] != held[-1:]:
            held = ()  # or the loop would take the call that was cut short for a whole one
        self.last_reply = replace(reply, calls=others, held_calls=held)
        return self.last_reply

    def _is_held(self, call: ToolCall, calls: Sequence[ToolCall]) -> bool:
        """Behind other calls, a malformed one is held too: its text is an unproven claim."""
        is_behind = call != calls[0] and unwrapped(call).name.lower() == self._tool.name
        return is_behind or bool(self._tool.answer_in(call))
