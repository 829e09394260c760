"""Marks a round that only summarizes results the user has seen, so a new message may cancel it."""

from vivace.core.job import Job
from vivace.core.turn import Plugin, Round, Turn
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.shortcuts.intent import classify


def setup(services: Services, registry: Registry) -> None:
    registry.plugin(Phase.SHORTCUTS, Summarizing())


class Summarizing(Plugin):
    async def after_call(self, turn: Turn, job: Job) -> None:
        job.is_wanted = job.is_wanted or (_is_query(turn) and _is_final(job))

    async def before_round(self, turn: Turn, round: Round) -> None:
        if turn.batches and not (round.message or turn.inbox) and _is_query(turn):
            round.is_summary = all(map(_is_final, turn.batches[-1].jobs))


def _is_query(turn: Turn) -> bool:
    return classify(turn.prompt).label == "query"


def _is_final(job: Job) -> bool:
    return job.result.result_is_terminal and not job.result.error
