"""When attachments are made, and where they go."""

import os

import msgspec
from msgspec.structs import replace

from vivace.core.events import CallEnded, Event, SavingWithdrawn, ShortcutDecided, TurnEnded
from vivace.core.job import Job
from vivace.core.messages import Addendum, ToolCall, UserMessage, paragraphs
from vivace.core.text import estimate_tokens
from vivace.core.tool import Kind, ToolResult
from vivace.core.turn import Batch, Plugin, Round, Turn
from vivace.providers.meter import Meter
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.runtime.skipping import skip
from vivace.runtime.switches import Switches
from vivace.shortcuts.attach import for_prompt, for_results
from vivace.shortcuts.attach.bundle import CERTAIN, Bundle
from vivace.shortcuts.attach.lookups import Lookups
from vivace.shortcuts.attach.mentions import Mention
from vivace.shortcuts.intent import classify
from vivace.tools.tool_context import ToolContext

MAX_TYPED_CHARS = 2_000  # a paste is not worth reading again at every key
READ_AGAIN = "the model read it again"


def setup(services: Services, registry: Registry) -> None:
    look_s = services.config.settings.speed.look_ms / 1000
    attach = Attach(services.tool_context, services.models.meter, services.switches, look_s)
    registry.plugin(Phase.SHORTCUTS, attach)


class Attach(Plugin):
    def __init__(
        self, tool_context: ToolContext, meter: Meter, switches: Switches, look_s: float
    ) -> None:
        self.tool_context, self.meter, self.switches = tool_context, meter, switches
        self.lookups = Lookups(tool_context, look_s)
        self._claims: list[ShortcutDecided] = []  # of this turn

    def on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            self._claims = []

    def on_typing(self, text: str) -> None:
        if len(text) <= MAX_TYPED_CHARS:
            for_prompt.look_ahead(self.lookups, text, classify(text))

    async def before_round(self, turn: Turn, round: Round) -> None:
        if (message := round.message) is None or turn.outcome:
            return
        bundle = Bundle(turn.conversation, self.tool_context, self.meter, message.seen)
        intent, self.lookups.entered = classify(message.text), turn.started
        try:
            for_prompt.look_ahead(self.lookups, message.text, intent)
            if not intent.is_display:  # the model would retype the file
                await for_prompt.fill(bundle, self.lookups, message.text, intent)
            elif intent.is_bare_display and self._may_skip(turn) and not message.images:
                await self._display(turn, bundle, intent.paths[0])
        finally:
            self.lookups.forget()
        if bundle.blocks:
            round.message = _with_attachments(message, bundle)
            if not turn.outcome:  # a displayed file has been announced as a result
                self._announce(turn, bundle)

    async def after_call(self, turn: Turn, job: Job) -> None:
        """Withdraws the claimed saving if the model reads an attached file again."""
        read = {(seen.path, seen.digest) for seen in job.result.seen if job.kind.is_safe}
        for claim in self._claims[:]:
            if any((seen.path, seen.digest) in read for seen in claim.seen):
                self._claims.remove(claim)
                turn.conversation.emit(SavingWithdrawn("attach", READ_AGAIN, claim.saved_s))

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        bundle = Bundle(turn.conversation, self.tool_context, self.meter)
        try:
            await for_results.fill(bundle, self.lookups, batch.jobs)
        finally:
            self.lookups.forget()
        if bundle.blocks:
            turn.conversation.add(Addendum(bundle.text, tuple(bundle.seen)))
            self._announce(turn, bundle)

    async def close(self) -> None:
        self.lookups.forget()

    def _may_skip(self, turn: Turn) -> bool:
        # A subagent's report is always the model's own.
        return self.switches.may_skip and not turn.rounds and turn.origin != "subagent"

    async def _display(self, turn: Turn, bundle: Bundle, name: str) -> None:
        """Shows the file with no round at all."""
        path = await for_prompt.find_file(self.lookups, Mention((name,), None))
        file = bundle.open(path) if path else None
        if file and file.text.strip() and bundle.add_whole(file, CERTAIN):
            label = self.tool_context.workspace.label(file.path)
            arguments = msgspec.json.encode({"file_path": label}).decode()
            call = ToolCall(f"display_{os.urandom(6).hex()}", "read_file", arguments)
            result = ToolResult(
                file.text, skip_llm_round=True, result_is_terminal=True, syntax=label
            )
            turn.conversation.emit(CallEnded(call, label, Kind.READ, result, 0, is_wanted=True))
            skip(turn, file.text.rstrip("\n"), self.meter)

    def _announce(self, turn: Turn, bundle: Bundle) -> None:
        saved_s = bundle.chance * self.meter.speed.round_s
        labels, tokens = tuple(bundle.labels), estimate_tokens(bundle.text)
        event = ShortcutDecided("attach", True, "", labels, saved_s, tokens, tuple(bundle.seen))
        self._claims.append(event)
        turn.conversation.emit(event)


def _with_attachments(message: UserMessage, bundle: Bundle) -> UserMessage:
    attachments = paragraphs(message.attachments, bundle.text)
    return replace(message, attachments=attachments, seen=(*message.seen, *bundle.seen))
