"""Widens a batch's reads and searches, made with the tools or in the shell."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from vivace.core.job import Job
from vivace.core.messages import Seen
from vivace.shortcuts.attach.best_matches import MAX_WHOLE_FILES, add_best
from vivace.shortcuts.attach.structure import (
    WHOLE_FILE_TOKENS,
    Structure,
    add_if_under,
    add_within,
    whole_file_tokens,
)
from vivace.shortcuts.outbox.bundle import FOUND, NAMED, Bundle
from vivace.tools.details import CommandDetails, GlobDetails, Match, ReadDetails, SearchDetails
from vivace.tools.printed import Sources, seen_in

MAX_WIDENING_TOKENS = 4_000
WIDE_CONTEXT = 6  # lines for each match


async def fill(bundle: Bundle, jobs: Sequence[Job]) -> None:
    reads: list[Seen] = []
    searches: list[SearchDetails] = []
    for job in jobs:
        match details := job.result.details:
            case ReadDetails():
                reads += job.result.seen
            case SearchDetails():
                searches.append(details)
            case GlobDetails():
                _add_found(bundle, details.paths)
            case CommandDetails() if job.result.seen:
                sources = Sources(details.line, details.folder)
                lines = await asyncio.to_thread(sources.lines_in, job.result.content)
                reads += seen_in(line for line in lines if line.role == "read")
                found = (line for line in lines if line.role == "match")
                matches = tuple(Match(line.file.path, line.number, line.text) for line in found)
                pattern = " ".join(sources.patterns)
                # With a wide -A or -C the model has chosen how much to see, so no file goes whole.
                context = sum(line.role == "context" for line in lines)
                is_plain = not job.result.is_partial and context < WIDE_CONTEXT * len(matches)
                searches.append(SearchDetails(matches, is_plain, pattern))
    for read in reads:
        await _widen(bundle, read)
    for search in searches:
        await add_best(bundle, search)


async def _widen(bundle: Bundle, read: Seen) -> None:
    """Adds the rest of the file, or else of the definitions that were read, and what they call."""
    path = Path(read.path)  # one outside, such as saved output, would only be named as held back
    file = bundle.open(path) if read.spans and bundle.workspace.contains(path) else None
    if file is None or file.digest != read.digest:  # a later call of the batch has changed it
        return
    if add_if_under(bundle, file, whole_file_tokens(bundle, file, read.spans), NAMED):
        return
    structure = await Structure.of(file)
    # `sed -n '/class A/,/class B/p'` ends on the first line of a definition that is not wanted.
    heads = {definition.head for definition in structure.definitions}
    wanted = [(first, last - (last > first and last in heads)) for first, last in read.spans]
    cut = [structure.span_at(n) for span in wanted for n in span if file.lines[n - 1].strip()]
    spans = [*cut, *structure.callees([*wanted, *cut])]
    add_within(bundle, ((file, span) for span in spans), MAX_WIDENING_TOKENS, NAMED)


def _add_found(bundle: Bundle, paths: Sequence[Path]) -> None:
    for path in paths if len(paths) <= MAX_WHOLE_FILES else ():
        if file := bundle.open(path):
            add_if_under(bundle, file, WHOLE_FILE_TOKENS, FOUND)
