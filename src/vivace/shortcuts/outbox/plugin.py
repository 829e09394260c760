"""Collects what the shortcuts attach, and sends it with the prompt or behind the results."""

from pathlib import Path

from vivace.core.events import Attached, Event, ShortcutDecided, TurnEnded
from vivace.core.messages import Addendum
from vivace.core.turn import Batch, Plugin, Round, Turn
from vivace.providers.meter import Meter
from vivace.runtime.prepared import attach
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.shortcuts.outbox.bundle import Attachment, Bundle
from vivace.shortcuts.outbox.filter import Filter
from vivace.shortcuts.outbox.lookups import Lookups
from vivace.tools.tool_context import ToolContext


def setup(services: Services, registry: Registry) -> None:
    tool_context = services.tool_context
    filter = Filter(services.conversation, tool_context, services.main)
    speed = services.config.settings.speed
    lookups = Lookups(tool_context, speed.look_ms / 1000)
    outbox = Outbox(filter, lookups, tool_context, services.models.meter, speed.attach_tokens)
    registry.plugin(Phase.ATTACH, registry.provide(outbox))


class Outbox(Plugin):
    """Hands every shortcut the same bundle, so that they share a budget and repeat nothing."""

    def __init__(
        self,
        filter: Filter,
        lookups: Lookups,
        tool_context: ToolContext,
        meter: Meter,
        max_tokens: int,
    ) -> None:
        self.filter, self.lookups = filter, lookups
        self._tool_context, self._meter, self._max_tokens = tool_context, meter, max_tokens
        self._bundle: Bundle | None = None

    def for_prompt(self, shortcut: str, turn: Turn, round: Round) -> Bundle:
        """The bundle that goes with the round's message. Call it from `before_round`."""
        self.lookups.entered = turn.started
        self.filter.follow(turn, round)
        return self._open(shortcut, round)

    def for_results(self, shortcut: str) -> Bundle:
        """The bundle that goes behind a batch's results. Call it from `after_batch`."""
        return self._open(shortcut, None)

    async def before_round(self, turn: Turn, round: Round) -> None:
        self.filter.follow(turn, round)
        if (bundle := self._take()) and round.message:
            attach(round, bundle.text, bundle.seen)
            if not turn.outcome:  # a displayed file has been announced as a result
                _announce(turn, bundle)

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        if bundle := self._take():
            turn.conversation.add(Addendum(bundle.text, bundle.seen))
            _announce(turn, bundle)

    def on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            self.filter.end_turn()
            self._take()  # what a cancel or a skip has left unsent

    async def close(self) -> None:
        self.filter.end_turn()
        self.lookups.forget()

    def _open(self, shortcut: str, round: Round | None) -> Bundle:
        if self._bundle is None:
            attached = round.message.seen if round and round.message else ()
            self._bundle = Bundle(
                self.filter, self._tool_context, self._meter, self._max_tokens, attached
            )
        self._bundle.shortcut = shortcut
        return self._bundle

    def _take(self) -> Bundle | None:
        bundle, self._bundle = self._bundle, None
        if bundle:
            self.lookups.forget()
            bundle.seal()
        self.filter.settle()
        return bundle if bundle and bundle.attachments else None


def _announce(turn: Turn, bundle: Bundle) -> None:
    """Reports what each shortcut attached and what that costs. An attachment claims no saving."""
    for shortcut in dict.fromkeys(one.shortcut for one in bundle.attachments):
        own = [one for one in bundle.attachments if one.shortcut == shortcut]
        tokens = sum(one.tokens for one in own)
        event = ShortcutDecided(
            shortcut,
            is_taken=True,
            attachments=tuple(_describe(one, bundle) for one in own),
            tokens=tokens,
            prefill_s=tokens / bundle.meter.speed.prefill,
        )
        turn.conversation.emit(event)


def _describe(one: Attachment, bundle: Bundle) -> Attached:
    file = bundle.workspace.label(Path(one.seen.path)) if one.seen else ""
    return Attached(one.label, file, one.seen)
