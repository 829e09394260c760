"""When attachments are made, and where they go."""

import os

import msgspec

from vivace.core.events import CallEnded
from vivace.core.messages import ToolCall
from vivace.core.tool import Kind, ToolResult
from vivace.core.turn import Batch, Plugin, Round, Turn
from vivace.providers.meter import Meter
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.runtime.skipping import skip
from vivace.runtime.switches import Switches
from vivace.shortcuts.attach import for_prompt
from vivace.shortcuts.attach.mentions import Mention
from vivace.shortcuts.intent import classify
from vivace.shortcuts.outbox.bundle import CERTAIN, Bundle
from vivace.shortcuts.outbox.plugin import Outbox
from vivace.shortcuts.small_talk import is_small_talk

MAX_TYPED_CHARS = 2_000  # a paste is not worth reading again at every key


def setup(services: Services, registry: Registry) -> None:
    attach = Attach(registry.require(Outbox), services.models.meter, services.switches)
    registry.plugin(Phase.SHORTCUTS, attach)


class Attach(Plugin):
    def __init__(self, outbox: Outbox, meter: Meter, switches: Switches) -> None:
        self.outbox, self.lookups = outbox, outbox.lookups
        self.meter, self.switches = meter, switches

    def on_typing(self, text: str) -> None:
        if len(text) <= MAX_TYPED_CHARS:
            for_prompt.look_ahead(self.lookups, text, classify(text))

    async def before_round(self, turn: Turn, round: Round) -> None:
        if (message := round.message) is None or turn.outcome or is_small_talk(message.text):
            return
        if not round.may_attach:
            return
        bundle, intent = self.outbox.for_prompt("attach", turn, round), classify(message.text)
        for_prompt.look_ahead(self.lookups, message.text, intent)
        if not intent.is_display:  # the model would retype the file
            await for_prompt.fill(bundle, self.lookups, message.text, intent)
        elif intent.is_bare_display and self._may_skip(turn) and not message.images:
            await self._display(turn, bundle, intent.paths[0])

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        from vivace.shortcuts.attach import for_reads, for_results

        bundle = self.outbox.for_results("attach")
        await for_results.fill(bundle, self.lookups, batch.jobs)
        await for_reads.fill(bundle, batch.jobs)

    def _may_skip(self, turn: Turn) -> bool:
        # A subagent's report is always the model's own.
        return self.switches.may_skip and not turn.rounds and turn.origin != "subagent"

    async def _display(self, turn: Turn, bundle: Bundle, name: str) -> None:
        """Shows the file with no round at all."""
        path = await for_prompt.find_file(self.lookups, Mention((name,), None))
        file = bundle.open(path) if path else None
        bundle.max_tokens = self.meter.endpoint.context_window  # the user has asked for it
        if file and file.text.strip() and bundle.add_whole(file, CERTAIN):
            label = bundle.workspace.label(file.path)
            arguments = msgspec.json.encode({"file_path": label}).decode()
            call = ToolCall(f"display_{os.urandom(6).hex()}", "read_file", arguments)
            result = ToolResult(
                file.text, skip_llm_round=True, result_is_terminal=True, syntax=label
            )
            turn.conversation.emit(CallEnded(call, label, Kind.READ, result, 0, is_wanted=True))
            skip(turn, file.text.rstrip("\n"), self.meter)
