"""Opens the connection and fills the server's prompt cache while the user types."""

import asyncio
import time

from msgspec.structs import replace

from vivace.context.compaction.size import TokenCounter
from vivace.core.events import (
    Event,
    HistoryReplaced,
    ModelChanged,
    RoundEnded,
    ShortcutDecided,
    SideRoundEnded,
    TurnEnded,
    TurnStarted,
)
from vivace.core.messages import UserMessage, paragraphs
from vivace.core.model import Request
from vivace.core.text import estimate_tokens
from vivace.core.turn import Plugin, Round, Turn
from vivace.providers.pool import ModelPool
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.runtime.switches import Switches
from vivace.shortcuts.guard import spawn

MIN_SAVING_S = 0.2
CONNECTION_LIFETIME_S = 30  # servers close an idle one after a minute or so
NEVER = float("-inf")


def setup(services: Services, registry: Registry) -> None:
    warm = Warm(services.context.compaction.size, services.models, services.switches)
    registry.plugin(Phase.SHORTCUTS, warm)


class Warm(Plugin):
    """Warms the connection and the cache. It uses wall-clock time, as both expire during sleep."""

    def __init__(self, size: TokenCounter, models: ModelPool, switches: Switches) -> None:
        self.conversation, self.models, self.meter = size.conversation, models, models.meter
        self.size, self.switches = size, switches
        self._cached_at = self._connected_at = NEVER
        self._is_in_turn = False
        self._warming: asyncio.Task[None] | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._decision: ShortcutDecided | None = None

    def on_typing(self, text: str) -> None:
        if self._is_in_turn or not text or text.startswith(("/", "!")):
            return
        client, now = self.models.primary, time.time()
        may_warm = self.switches.is_on("warmCache") and client.can_warm
        if may_warm and now - self._cached_at > client.cache_lifetime_s:
            self._cached_at = now
            self._start_warming()
        if now - self._connected_at > CONNECTION_LIFETIME_S:
            self._connected_at = now
            self._connecting = spawn(client.connect())

    async def before_round(self, turn: Turn, round: Round) -> None:
        if self._decision:
            turn.conversation.emit(self._decision)
            self._decision = None

    def on_event(self, event: Event) -> None:
        match event:
            case TurnStarted():
                self._is_in_turn = True
                # A server with one slot is freed, and keeps what it has read. One with several
                # would otherwise read the same prefix twice at once.
                self._stop_warming()
            case TurnEnded():
                self._is_in_turn = False
            case RoundEnded() if event.model == self.models.primary.name:
                self._cached_at = self._connected_at = time.time()
            case HistoryReplaced() | ModelChanged():
                self._stop_warming()
                self._cached_at = self._connected_at = NEVER
                self._decision = None

    async def close(self) -> None:
        tasks = [task for task in (self._warming, self._connecting) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _start_warming(self) -> None:
        request, notes = self.conversation.request(), paragraphs(*self.conversation.notes)
        request = replace(request, messages=[*request.messages, UserMessage("", notes)])
        tokens = self.size.tokens + estimate_tokens(notes)
        if tokens / self.meter.speed.prefill < MIN_SAVING_S:
            self._decision = ShortcutDecided("warmCache", False, "it would save too little")
        elif tokens >= self.models.primary.endpoint.context_window:
            self._decision = ShortcutDecided("warmCache", False, "the history does not fit")
        else:
            self._stop_warming()
            self._connected_at = time.time()
            self._decision = ShortcutDecided("warmCache", True, "unfinished")
            self._warming = spawn(self._warm(request))

    def _stop_warming(self) -> None:
        if self._warming and self._warming.cancel():
            self._cached_at = self._connected_at = NEVER

    async def _warm(self, request: Request) -> None:
        client = self.models.primary
        if usage := await client.warm(request):
            self.meter.warmed(usage)
            self.conversation.emit(SideRoundEnded(client.name, usage))
            self._decision = ShortcutDecided("warmCache", True)
