"""What a batch points at: the code behind a failure or an edit."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from vivace.core.job import Job
from vivace.core.text import without_decoration
from vivace.shortcuts.attach.structure import Structure, add_if_under, add_within
from vivace.shortcuts.checks import has_failed
from vivace.shortcuts.outbox.bundle import CERTAIN, FOUND, NAMED, SMALL_FILE_TOKENS, Bundle
from vivace.shortcuts.outbox.excerpts import around, closest
from vivace.shortcuts.outbox.lookups import Lookups
from vivace.tools.details import CommandDetails, EditDetails, EditMiss, Match
from vivace.workspace.names import existing_file, unique_file

MAX_FILES = 6
MAX_FAILURE_TOKENS = 5_000
MAX_PLACES = 200
MAX_PLACES_IN_FILE = 5
MAX_MISSES = 10
PLACE = (
    r'File "([^"\n]{1,300})", line (\d{1,9})'  # Python
    r'|(?m:^|(?<=\())(\./[^\n:"]{1,300}\.\w{1,10}):(\d{1,9})'  # set apart, so it may hold spaces
    # Web frameworks name folders [id] or (group).
    r"|(?<![\w./@+~-])((?:[\w./@+~-]|(?<=/)[\[(]{1,2}[\w.-]{1,40}[\])]{1,2}){1,300}\.\w{1,10})"
    r"(?::|\(|:line | on line | line |:\[)(\d{1,9})"
)


async def fill(bundle: Bundle, lookups: Lookups, jobs: Iterable[Job]) -> None:
    for job in jobs:
        match details := job.result.details:
            case CommandDetails() if has_failed(job.result):
                await _add_failing_code(bundle, await _places(lookups, details))
            case tuple():
                for miss in [one for one in details if isinstance(one, EditMiss)][:MAX_MISSES]:
                    await _add_miss(bundle, miss)
                for edit in (one for one in details if isinstance(one, EditDetails)):
                    _add_edit(bundle, edit)


async def _add_failing_code(bundle: Bundle, places: Sequence[Match]) -> None:
    """Adds each small file whole, and of a larger one the definitions that the failure names."""
    numbers: dict[Path, list[int]] = {}
    for place in places:
        numbers.setdefault(place.path, []).append(place.line)
    opened = ((file, own) for path, own in numbers.items() if (file := bundle.open(path)))
    excerpts = []
    for file, own in islice(opened, MAX_FILES):
        if not add_if_under(bundle, file, SMALL_FILE_TOKENS, NAMED) and file.lines:
            structure = await Structure.of(file)
            excerpts += [(file, structure.span_at(n)) for n in own[:MAX_PLACES_IN_FILE]]
    add_within(bundle, excerpts, MAX_FAILURE_TOKENS, NAMED)


async def _places(lookups: Lookups, command: CommandDetails) -> list[Match]:
    """The files and lines that a traceback or a compiler names."""
    workspace = lookups.tool_context.workspace
    output = without_decoration(command.output[:25_000] + command.output[-25_000:])
    # The folder's own path may hold spaces, which would end a name.
    for folder in (f"{command.folder.as_uri()}/", f"{command.folder}/"):
        output = output.replace(folder, "./")
    found = re.findall(PLACE, output)
    named = dict.fromkeys(("".join(row[::2]), int("".join(row[1::2]))) for row in found)
    places = []
    for name, line in list(named)[:MAX_PLACES]:
        path = existing_file(command.folder, name)
        if path is None and not name.startswith("/"):
            # Go and Java give base names, and a line may have changed folder first.
            name = re.sub(r"^(?:\.\.?/)+", "", name)
            files = await lookups.in_time(lookups.files()) or ()
            path = existing_file(workspace.root, name) or unique_file(workspace, files, name)
        if path and workspace.contains(path):
            places.append(Match(path.resolve(), line, ""))
    return places


async def _add_miss(bundle: Bundle, miss: EditMiss) -> None:
    if (file := bundle.open(miss.path)) is None:
        return
    if miss.needs_whole:
        bundle.add_whole(file, CERTAIN)  # the model can do nothing else but read it
        return
    if miss.spans:
        bundle.add_small_or(file, NAMED, lambda lines: [around(lines, *s) for s in miss.spans])
        return
    span = await asyncio.to_thread(closest, file.lines, miss.old_string)
    if not bundle.has(file):
        bundle.add_small_or(file, NAMED, lambda _: [])
    if span and file.seen(True) not in bundle.seen:
        bundle.add_span(file, span, NAMED)  # even if it was sent, since the model has misquoted it


def _add_edit(bundle: Bundle, edit: EditDetails) -> None:
    """Shows the new text only where the model cannot know it from what it wrote."""
    if edit.loose_spans and (file := bundle.open(edit.path)):
        for span in edit.loose_spans:
            bundle.add_span(file, span, FOUND)
