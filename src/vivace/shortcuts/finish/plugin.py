"""Offers `finish`, and after the batch either shows the early answer or drops it."""

import re
from itertools import takewhile

from vivace.core.events import Event, Notice, ShortcutDecided, TextDelta, TurnEnded
from vivace.core.messages import Addendum, AssistantMessage
from vivace.core.turn import Batch, Plugin, Round, Turn
from vivace.providers.meter import Meter
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.shortcuts.finish.tool import FinishTool, HoldingModel

MIN_BILLION_PARAMETERS = 7  # a cautious guess at the size that can use it well
MODEL_SIZE = r"(?i)(?<![a-z\d.])(?:\d+x|e)?(\d+(?:\.\d+)?b|\d{3}m)(?![a-z\d])"
DROPPED = "Your finish answer was not shown, because {}. Go on, or answer anew."
UNCHECKED = "No check was run after these edits."


def setup(services: Services, registry: Registry) -> None:
    tools = services.tool_set.tools
    can_act = any(name in tools for name in ("edit", "write_file", "run_shell_command"))
    is_unwanted = services.config.settings.always_summarize or FinishTool.name in tools
    if can_act and not is_unwanted and not is_small(services.models.primary.endpoint.model):
        registry.tool(tool := FinishTool())
        registry.plugin(Phase.FINISH, finish := Finish(tool, services.models.meter))
        services.tool_context.wants_statuses = finish.wants_statuses


def is_small(model: str) -> bool:
    """Whether the model's name states a size, such as 1.7B or 360M, that is under the minimum."""
    sizes = [size.lower() for size in re.findall(MODEL_SIZE, model)]
    billions = [float(size[:-1]) / (1000 if size.endswith("m") else 1) for size in sizes]
    return bool(billions) and max(billions) < MIN_BILLION_PARAMETERS


class Finish(Plugin):
    def __init__(self, tool: FinishTool, meter: Meter) -> None:
        self._tool, self._meter = tool, meter
        self._model: HoldingModel | None = None  # of the current round

    def wants_statuses(self, line: str) -> bool:
        """Whether an answer waits for this line, and the exit code alone would not do."""
        if not (self._model and self._model.last_reply.held_calls):
            return False
        from vivace.shortcuts.finish.shell_lines import Proof, proof_for

        return proof_for(line) is Proof.STATUSES

    async def before_round(self, turn: Turn, round: Round) -> None:
        self._model = None
        if turn.conversation.tools.get(self._tool.name) is self._tool:
            round.model = self._model = HoldingModel(round.model, self._tool)

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        if not (self._model and self._model.last_reply.held_calls):
            return
        from vivace.shortcuts.finish.objections import has_no_check

        conversation, reply = turn.conversation, self._model.last_reply
        answer = self._tool.answer_in(reply.held_calls[0])
        if reason := _objection(turn, batch, self._model, answer):
            conversation.emit(ShortcutDecided("finish", False, reason))
            conversation.notes.append(DROPPED.format(reason))
            return
        conversation.emit(ShortcutDecided("finish", True, saved_s=self._meter.speed.fixed_s))
        if has_no_check(batch.jobs):
            conversation.emit(Notice(UNCHECKED))
        conversation.emit(TextDelta(answer))
        conversation.add(AssistantMessage(answer, model=reply.model))
        turn.end("answered", answer)
        turn.is_answer_early = True

    def on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            self._model = None


def _objection(turn: Turn, batch: Batch, model: HoldingModel, answer: str) -> str | None:
    from vivace.shortcuts.finish.objections import objections

    if not answer:
        return "the call held no valid answer"
    if not model.is_finish_last:
        return "it was not the last call"
    earlier = [job for old in turn.batches[:-1] for job in old.jobs]
    if reason := next(objections(batch.jobs, earlier), None):
        return reason
    return "there is something new to read" if _has_news(turn, batch, model.last_reply) else None


def _has_news(turn: Turn, batch: Batch, reply: AssistantMessage) -> bool:
    """Whether the next request would tell the model anything besides the results."""
    conversation = turn.conversation
    newest_first = reversed(conversation.history.messages)
    since_reply = takewhile(lambda message: not isinstance(message, AssistantMessage), newest_first)
    addenda = sum(isinstance(message, Addendum) for message in since_reply)
    # A recheck reports in an addendum too, but it has joined the batch and is judged with it.
    rechecks = len(batch.jobs) - len(reply.calls)
    return bool(turn.inbox or turn.needs_round or conversation.notes) or addenda > rechecks
