"""When the index is searched: as the user types, at Enter, and after the model's first search."""

import asyncio
import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from vivace.core.events import Event, TurnStarted
from vivace.core.job import Job
from vivace.core.turn import Batch, Plugin, Round, Turn
from vivace.permissions.policy import Policy
from vivace.providers.meter import Meter
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.shortcuts.guard import spawn
from vivace.shortcuts.index.prompts import is_chore_or_chat, refers_back
from vivace.shortcuts.intent import classify
from vivace.shortcuts.outbox.bundle import Bundle
from vivace.shortcuts.outbox.plugin import Outbox
from vivace.tools.details import CommandDetails, SearchDetails

if TYPE_CHECKING:
    from vivace.shortcuts.index.ranking import Ranking
    from vivace.shortcuts.index.upkeep import Upkeep

MAX_TYPED_CHARS = 2_000
INTERVAL_S = 0.25  # between searches for the text typed so far
ROUND_SHARE = 1 / 3  # how long a run with no typing time may wait for its index
QUESTION = r"(?i)\W*(?:why|how|what|where|which|when (?:is|do)|who|explain|describe|is|are|does)\b"
SHELL_SEARCH = r"\s*(?:rg|grep|git grep) (.*)"


def setup(services: Services, registry: Registry) -> None:
    index = Index(registry.require(Outbox), services.policy, services.models.meter)
    registry.plugin(Phase.SHORTCUTS, index)


class Index(Plugin):
    def __init__(self, outbox: Outbox, policy: Policy, meter: Meter) -> None:
        self._outbox, self._policy, self._meter = outbox, policy, meter
        self._has_typing_time = False
        self._searching: asyncio.Task[Ranking | None] | None = None
        self._query = ""  # of that search
        self._typed = ""
        self._following: asyncio.Task[None] | None = None
        self._latest: tuple[str, Ranking | None] = "", None  # the last that finished
        self._awaits_search = False  # the prompt found nothing, so the model's words may

    @cached_property
    def _upkeep(self) -> "Upkeep":
        from vivace.shortcuts.index.upkeep import Upkeep

        return Upkeep(self._policy.workspace, self._policy)

    def on_typing(self, text: str) -> None:
        self._has_typing_time = True
        if text and len(text) <= MAX_TYPED_CHARS and not text.startswith(("/", "!")):
            self._typed = text
            if self._following is None or self._following.done():
                self._following = spawn(self._follow_typing())

    def on_event(self, event: Event) -> None:
        # So the search runs beside the lookups of the shortcuts that come first.
        if isinstance(event, TurnStarted) and event.origin == "user":
            self._start(event.prompt)

    async def before_round(self, turn: Turn, round: Round) -> None:
        if (message := round.message) is None or not message.text or turn.outcome:
            return
        prompt, ranking = message.text, None
        is_follow_up = bool(turn.conversation.history.messages)
        is_aside = is_follow_up and refers_back(prompt)
        if is_wanted := round.may_attach and not (is_aside or is_chore_or_chat(prompt)):
            bundle = self._outbox.for_prompt("index", turn, round)
            if ranking := await self._result(prompt):
                _attach(bundle, ranking, prompt, is_follow_up=is_follow_up)
        has_hits = ranking and ranking.hits
        self._awaits_search = is_wanted and (not has_hits or classify(prompt).language != "en")
        self._forget()

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        if self._awaits_search and (pattern := _searched_for(batch.jobs)):
            self._awaits_search = False
            bundle = self._outbox.for_results("index")
            is_english = classify(turn.prompt).language == "en"
            if ranking := await self._result(f"{turn.prompt} {pattern}" if is_english else pattern):
                _attach(bundle, ranking, turn.prompt, is_after_search=True)
            self._forget()

    async def close(self) -> None:
        self._forget()
        if "_upkeep" in vars(self):
            await self._upkeep.close()

    async def _result(self, query: str) -> "Ranking | None":
        """The ranking for the query. If that is late, the one for most of it will do."""
        searching = self._searching if self._query == query else None
        searching = searching or self._start(query)
        if not self._has_typing_time and not (await self._upkeep.refresh()).is_large:
            await asyncio.wait([searching])
            return None if searching.cancelled() else searching.result()
        typed, early = self._latest
        if typed.strip() != query.strip() or not early:
            await self._outbox.lookups.in_time(searching)
        typed, early = self._latest
        return early if query.startswith(typed.strip()) and len(typed) > len(query) / 2 else None

    async def _follow_typing(self) -> None:
        """Searches again and again, since a steady typist makes no pause to wait for."""
        searched = ""
        while searched != self._typed:
            await asyncio.sleep(INTERVAL_S)
            await self._search(searched := self._typed)

    def _start(self, query: str) -> "asyncio.Task[Ranking | None]":
        self._cancel()
        self._query, self._searching = query, spawn(self._search(query))
        return self._searching

    async def _search(self, query: str) -> "Ranking | None":
        if is_chore_or_chat(query):
            return None
        share_s = 0 if self._has_typing_time else self._meter.speed.round_s * ROUND_SHARE
        wait_s = max(share_s, self._outbox.lookups.allowed_s)
        self._latest = query, await self._upkeep.search(query, wait_s)
        return self._latest[1]

    def _cancel(self) -> None:
        for task in filter(None, (self._searching, self._following)):
            task.cancel()
        self._following = None

    def _forget(self) -> None:
        self._cancel()
        self._searching, self._latest = None, ("", None)


def _attach(
    bundle: Bundle,
    ranking: "Ranking",
    prompt: str,
    *,
    is_follow_up: bool = False,
    is_after_search: bool = False,
) -> None:
    from vivace.shortcuts.index.packing import LATER_TOKENS, MAX_TOKENS, Packer

    if not ranking.hits:
        return
    most = LATER_TOKENS if is_follow_up or is_after_search else MAX_TOKENS
    packer, intent = Packer(bundle, ranking, most), classify(prompt)
    if (is_follow_up and packer.has_seen_best_file()) or (is_after_search and packer.has_best()):
        return
    if not (packer.has_best() and intent.paths):
        packer.take_code()
    if not re.match(QUESTION, prompt):
        packer.take_test()
    packer.send()


def _searched_for(jobs: Iterable[Job]) -> str:
    """The words that the searches of a batch looked for."""
    patterns = []
    for job in jobs:
        match job.result.details:
            case SearchDetails() if job.action:
                patterns += [str(one.arguments.get("pattern", "")) for one in job.action.accesses]
            case CommandDetails(line=line) if found := re.match(SHELL_SEARCH, line):
                patterns.append(found[1])
    return re.sub(r"\\\w|(?<!\S)--?[\w-]+", " ", " ".join(patterns)).strip()
