"""Ends the turn when the tool results are the answer, and another round would only repeat them."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from vivace.core.events import ShortcutDecided
from vivace.core.job import Job
from vivace.core.messages import paragraphs
from vivace.core.tool import ToolResult
from vivace.core.turn import Batch, Plugin, Turn
from vivace.providers.meter import Meter
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.runtime.skipping import skip
from vivace.shortcuts.intent import classify
from vivace.tools.details import CommandDetails
from vivace.workspace.folders import Workspace, real
from vivace.workspace.names import split_line

SHOWS_FILES = ("read_file", "run_shell_command")


def setup(services: Services, registry: Registry) -> None:
    if not services.config.settings.always_summarize:
        plugin = Skip(services.tool_context.workspace, services.models.meter)
        registry.plugin(Phase.SHORTCUTS, plugin)


class Skip(Plugin):
    def __init__(self, workspace: Workspace, meter: Meter) -> None:
        self.workspace, self.meter = workspace, meter

    async def after_call(self, turn: Turn, job: Job) -> None:
        """Marks a file's text as the answer, if the prompt asks to see that very file."""
        result, intent = job.result, classify(turn.prompt)
        is_file_text = job.call.name in SHOWS_FILES and result.result_is_terminal and result.seen
        is_named = (s.is_whole and self._match(intent.paths, [s.path]) for s in result.seen)
        if is_file_text and intent.is_display and all(is_named):
            job.result = replace(result, skip_llm_round=True)
        job.is_wanted = job.is_wanted or (job.result.skip_llm_round and intent.is_plain)

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        if not any(job.result.skip_llm_round for job in batch.jobs):
            return
        if reason := self._objection(turn, batch):
            turn.conversation.emit(ShortcutDecided("skipRound", False, reason))
            return
        answer = paragraphs(*(job.result.shown.rstrip("\n") for job in batch.jobs))
        skip(turn, answer, self.meter)

    def _objection(self, turn: Turn, batch: Batch) -> str | None:
        """Returns why the batch's results cannot be the answer, or None if they can."""
        intent, results = classify(turn.prompt), [job.result for job in batch.jobs]
        shown = [seen.path for result in results for seen in result.seen]
        if turn.inbox or not intent.is_plain:
            return "the prompt is not a plain query"
        if turn.needs_round:
            return "a hook has something to say"
        if any(result.error or result.is_partial for result in results):
            return "a result failed or was cut short"
        if not all(map(_is_answer, results)):
            return "not every result is an answer"
        if not all(self._match([name], shown) for name in intent.paths):
            return "a named file is unread"
        if any(job.result.skip_llm_round for old in turn.batches[:-1] for job in old.jobs):
            return "part of the answer came earlier"
        return None

    def _match(self, names: Iterable[str], paths: Iterable[str]) -> bool:
        """Whether one of the names, as the user wrote it, means one of the files."""
        for name, _ in map(split_line, names):
            direct = real(self.workspace.locate(name))
            for path in paths:
                is_tail = not os.path.exists(direct) and path.endswith(f"/{name}")
                if Path(path) == direct or is_tail:
                    return True
        return False


def _is_answer(result: ToolResult) -> bool:
    details = result.details
    text = details.output if isinstance(details, CommandDetails) else result.shown
    return result.skip_llm_round and bool(text.strip())
