"""Widens a batch's reads and searches, made with the tools or in the shell."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from vivace.core.job import Job
from vivace.core.messages import Seen
from vivace.shortcuts.attach.best_matches import add_best
from vivace.shortcuts.attach.structure import Structure, add_if_short
from vivace.shortcuts.outbox.bundle import NAMED, Bundle
from vivace.tools.details import CommandDetails, Match, ReadDetails, SearchDetails
from vivace.tools.printed import Sources, seen_in


async def fill(bundle: Bundle, jobs: Sequence[Job]) -> None:
    reads: list[Seen] = []
    searches: list[SearchDetails] = []
    for job in jobs:
        match details := job.result.details:
            case ReadDetails():
                reads += job.result.seen
            case SearchDetails():
                searches.append(details)
            case CommandDetails() if job.result.seen:
                sources = Sources(details.line, details.folder)
                lines = await asyncio.to_thread(sources.lines_in, job.result.content)
                reads += seen_in(line for line in lines if line.role == "read")
                found = (line for line in lines if line.role == "match")
                matches = tuple(Match(line.file.path, line.number, line.text) for line in found)
                pattern = " ".join(sources.patterns)
                searches.append(SearchDetails(matches, not job.result.is_partial, pattern))
    for read in reads:
        await _widen(bundle, read)
    for search in searches:
        await add_best(bundle, search)


async def _widen(bundle: Bundle, read: Seen) -> None:
    """Adds the rest of the file, or of the definitions that the read has cut through."""
    file = bundle.open(Path(read.path)) if read.spans else None
    # A later call of the batch may have changed the file.
    if file and file.digest == read.digest and not add_if_short(bundle, file, NAMED):
        structure = await Structure.of(file)
        edges = (number for span in read.spans for number in span)
        bundle.add_spans(file, map(structure.span_at, edges), NAMED)
