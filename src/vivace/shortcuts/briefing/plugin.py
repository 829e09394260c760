"""When the parts of the briefing are looked up, how long they are waited for, and their order."""

import asyncio
import time
from collections.abc import Callable, Coroutine

from msgspec.structs import replace

from vivace.core.events import Event, TurnEnded
from vivace.core.messages import AssistantMessage
from vivace.core.tool import Kind
from vivace.core.turn import Batch, Plugin, Round, Turn
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.runtime.switches import Switches
from vivace.shortcuts.briefing import layout
from vivace.shortcuts.briefing.changelog import find_changelog
from vivace.shortcuts.briefing.changes import Changes, read_changes
from vivace.shortcuts.briefing.commands import read_commands
from vivace.shortcuts.briefing.part import Part
from vivace.shortcuts.briefing.prompts import is_about_work_in_hand, needs_nothing
from vivace.shortcuts.briefing.repository import Status, read_log, read_status, tracked_files
from vivace.shortcuts.guard import spawn
from vivace.shortcuts.intent import classify
from vivace.shortcuts.outbox.bundle import NAMED, Bundle
from vivace.shortcuts.outbox.lookups import LIST_FRESH_S
from vivace.shortcuts.outbox.plugin import Outbox

MAX_TOKENS = 1_600  # without the diff
SCARCE_TOKENS = 3_000  # with less room, what the prompt names needs all of it
PATIENCE = 25  # times `speed.lookMs`, for a prompt that came with no time to look ahead
LATE_S = 0.1  # by when the request has left
PARTS = ("status", "changes", "commands", "log", "layout", "changelog")  # the most useful first
EARLY = ("commands", "layout", "changelog")  # these may be a few seconds old; git's state may not

Lookup = asyncio.Task[Part | None]


def setup(services: Services, registry: Registry) -> None:
    registry.plugin(Phase.SHORTCUTS, Briefing(registry.require(Outbox), services.switches))


class Briefing(Plugin):
    """Sends the parts that are ready with the prompt, and the rest with the next request."""

    def __init__(self, outbox: Outbox, switches: Switches) -> None:
        self.outbox, self.switches = outbox, switches
        self.context = outbox.lookups.tool_context
        self._early: dict[str, Lookup] = {}
        self._early_at = float("-inf")
        self._due: dict[str, Lookup] = {}
        self._prompt, self._wants_diff, self._is_typed = "", False, False

    def on_typing(self, text: str) -> None:
        self._is_typed = True
        is_prompt = text and not text.startswith(("/", "!"))
        if is_prompt and self._is_on and time.monotonic() - self._early_at > LIST_FRESH_S / 2:
            _cancel(self._early)
            self._early_at = time.monotonic()
            # The log is only asked for so that all that git needs is loaded before Enter.
            names = EARLY if self._is_large else (*EARLY, "log")
            self._early = {name: self._look_up(name) for name in names}

    async def before_round(self, turn: Turn, round: Round) -> None:
        if (message := round.message) is None or turn.outcome or needs_nothing(message.text):
            return
        if not round.may_attach or not (self._is_on or self.switches.is_on("attach")):
            return
        bundle = self.outbox.for_prompt(self._shortcut, turn, round)
        _cancel(self._due)
        self._prompt = message.text
        is_fresh = time.monotonic() - self._early_at < LIST_FRESH_S
        for name in self._wanted(bundle):
            early = self._early.pop(name, None) if is_fresh and name in EARLY else None
            self._due[name] = early or self._look_up(name)
        await self._wait(bundle)
        self._send(bundle)

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        if not self._due or turn.outcome:
            return
        if _is_finishing(turn):  # it needs no briefing, and news would cost it its early answer
            _cancel(self._due)
            return
        bundle = self.outbox.for_results(self._shortcut)
        if all(job.kind in (Kind.READ, Kind.SEARCH) for job in batch.jobs):
            self._send(bundle)
            return
        for name in list(self._due):  # what they found may no longer hold
            self._due[name].cancel()
            self._due[name] = self._look_up(name, may_delay=False)
        await self.outbox.lookups.in_time(asyncio.wait(self._due.values()))
        self._send(bundle)
        _cancel(self._due)  # or every batch would wait for what is always too slow

    def on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            _cancel(self._due)
            _cancel(self._early)
            self._early_at = float("-inf")

    async def close(self) -> None:
        lookups = [*self._due.values(), *self._early.values()]
        _cancel(self._due)
        _cancel(self._early)
        await asyncio.gather(*lookups, return_exceptions=True)

    @property
    def _is_on(self) -> bool:
        return self.switches.is_on("briefing")

    @property
    def _shortcut(self) -> str:
        return "briefing" if self._is_on else "attach"

    def _wanted(self, bundle: Bundle) -> list[str]:
        intent = classify(self._prompt)
        if not self._is_on:
            self._wants_diff = intent.is_about_changes
            return ["status", "changes"] if self._wants_diff else []
        self._wants_diff = is_about_work_in_hand(self._prompt)
        if (intent.paths or intent.identifiers) and bundle.room(NAMED) < SCARCE_TOKENS:
            return ["status", "changes"] if self._wants_diff else []
        is_wanted = {
            "changes": self._wants_diff,
            "layout": not bundle.was_sent(layout.LABEL),  # new files show in the status
            "changelog": intent.label in ("action", "unknown") and not self._wants_diff,
        }
        return [name for name in PARTS if is_wanted.get(name, True)]

    def _look_up(self, name: str, *, may_delay: bool = True) -> Lookup:
        context, filter = self.context, self.outbox.filter
        root, path_variable = context.workspace.root, context.env.get("PATH", "")
        lookups: dict[str, Callable[[], Coroutine[None, None, Part | None]]] = {
            "status": lambda: read_status(context, filter, self._wants_diff),
            "changes": lambda: self._read_changes(self._due["status"]),
            "commands": lambda: asyncio.to_thread(read_commands, root, path_variable),
            "log": lambda: read_log(context, filter),
            "layout": lambda: layout.read_layout(context),
            "changelog": lambda: asyncio.to_thread(find_changelog, root),
        }
        if name == "changes" and "status" not in self._due:
            self._due["status"] = self._look_up("status")
        is_late = may_delay and self._is_late(name)
        return spawn(_late(lookups[name]) if is_late else lookups[name]())

    def _is_late(self, name: str) -> bool:
        """Whether git would be too slow for this request, and take the cores from it."""
        return name in ("status", "log") and not self._wants_diff and self._is_large

    @property
    def _is_large(self) -> bool:
        return tracked_files(self.context.workspace.root) >= layout.MANY_FILES

    async def _read_changes(self, lookup: Lookup) -> Changes | None:
        if not isinstance(status := await asyncio.shield(lookup), Status):
            return None
        return await read_changes(self.context, self.outbox.filter, status)

    async def _wait(self, bundle: Bundle) -> None:
        lookups = self.outbox.lookups
        if not (awaited := [one for name, one in self._due.items() if not self._is_late(name)]):
            return
        if not (self._is_typed or self._is_large):
            most_s = min(bundle.meter.speed.round_s / 3, PATIENCE * lookups.allowed_s)
            await asyncio.wait(awaited, timeout=max(most_s, lookups.allowed_s))
        else:
            await lookups.in_time(asyncio.wait(awaited))

    def _send(self, bundle: Bundle) -> None:
        room = bundle.room(NAMED)
        left = min(MAX_TOKENS, room if self._wants_diff else room // 2)
        for name in [name for name in PARTS if name in self._due and self._due[name].done()]:
            lookup, room = self._due.pop(name), bundle.room(NAMED)
            if lookup.cancelled() or lookup.exception() or not (part := lookup.result()):
                continue
            if isinstance(part, Changes):
                part.attach(bundle, room - min(room // 5, MAX_TOKENS // 4) * self._is_on)
                continue
            if isinstance(part, layout.Layout):
                part = replace(part, prompt=self._prompt)
            part.attach(bundle, min(left, room))
            left -= room - bundle.room(NAMED)


async def _late(lookup: Callable[[], Coroutine[None, None, Part | None]]) -> Part | None:
    await asyncio.sleep(LATE_S)
    return await lookup()


def _is_finishing(turn: Turn) -> bool:
    """Whether the model has sent its answer with the latest batch."""
    newest_first = reversed(turn.conversation.history.messages)
    return bool(next(m for m in newest_first if isinstance(m, AssistantMessage)).held_calls)


def _cancel(lookups: dict[str, Lookup]) -> None:
    while lookups:
        lookups.popitem()[1].cancel()
