"""The code around a search's best matches, which the model would read next."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vivace.core.spans import Span
from vivace.shortcuts.attach.structure import (
    SIDE_FILE_TOKENS,
    WHOLE_FILE_TOKENS,
    Structure,
    add_if_under,
    add_within,
    is_code,
    whole_file_tokens,
)
from vivace.shortcuts.index import sources
from vivace.shortcuts.outbox.bundle import FOUND, Bundle
from vivace.tools.details import Match, SearchDetails
from vivace.workspace.text_file import TextFile

MAX_WHOLE_FILES = 3
MAX_OPENED_FILES = 8
MAX_MATCHES_IN_FILE = 40
MAX_EXCERPTS = 6
MAX_TOKENS = 2_500  # of one search's excerpts
SOURCE, TEST, OTHER = range(3)
DEFINING = r"\b(?:def|class|func|fn|function|fun|type|struct|enum|trait|interface)\b"


class Rank(NamedTuple):
    """How little a match promises: the least is the best."""

    is_use: bool
    kind: int
    negated_count: int  # of the matches in the same place


class Excerpt(NamedTuple):
    rank: Rank
    file: TextFile
    span: Span


async def add_best(bundle: Bundle, search: SearchDetails) -> None:
    """Adds the files if they are few, and otherwise the definitions around the best matches."""
    by_path: dict[Path, list[Match]] = {}
    for match in search.matches:
        by_path.setdefault(match.path, []).append(match)
    # A backslash's letter, as in \bname, is no part of a word.
    words = re.findall(r"\w{3,}", re.sub(r"\\.", " ", search.pattern).lower())
    kinds = {path: _kind(bundle.workspace.label(path)) for path in by_path}

    def promise(path: Path) -> Rank:
        defines = any(_seems_to_define(match.text, words) for match in by_path[path])
        return Rank(not defines or kinds[path] != SOURCE, kinds[path], -len(by_path[path]))

    are_few = search.is_complete and len(by_path) <= MAX_WHOLE_FILES
    has_source = SOURCE in kinds.values()
    excerpts: list[Excerpt] = []
    for path in sorted(by_path, key=promise)[:MAX_OPENED_FILES]:
        if (file := bundle.open(path)) is None or bundle.has(file):
            continue
        if len(by_path) == 1:
            most = whole_file_tokens(bundle, file)
        else:  # beside a match in the source, a long file of tests is seldom read
            is_aside = kinds[path] == OTHER or (has_source and kinds[path] == TEST)
            most = SIDE_FILE_TOKENS if is_aside else WHOLE_FILE_TOKENS
        if not (are_few and add_if_under(bundle, file, most, FOUND)):
            excerpts += _excerpts(await Structure.of(file), by_path[path], words, kinds[path])
    best = sorted(excerpts, key=lambda excerpt: excerpt.rank)[:MAX_EXCERPTS]
    if has_source:  # one test is enough to show the local style
        best = best[: sum(one.rank.kind == SOURCE for one in best) + 1]
    add_within(bundle, ((one.file, one.span) for one in best), MAX_TOKENS, FOUND)


def _kind(label: str) -> int:
    if not is_code(label):
        return OTHER
    return TEST if re.search(sources.TEST, label) else SOURCE


def _seems_to_define(text: str, words: Sequence[str]) -> bool:
    """A guess from the line alone, which chooses the files that are worth parsing."""
    found = re.search(rf"{DEFINING}\s*(?:\([^)]*\)\s*)?(\w+)", text)
    return bool(found and any(word in found[1].lower() for word in words))


def _excerpts(
    structure: Structure, matches: Sequence[Match], words: Sequence[str], kind: int
) -> list[Excerpt]:
    file = structure.file
    sought = {d.head for d in structure.definitions if any(w in d.name.lower() for w in words)}
    by_span: dict[Span, list[Match]] = {}
    for match in matches[:MAX_MATCHES_IN_FILE]:
        if match.line <= len(file.lines):  # a later call of the batch may have shortened it
            by_span.setdefault(structure.span_at(match.line), []).append(match)
    excerpts = []
    for span, own in by_span.items():
        defines = any(m.line in sought or _seems_to_define(m.text, words) for m in own)
        # A test that is named after a function is a use of it.
        excerpts.append(Excerpt(Rank(not defines or kind != SOURCE, kind, -len(own)), file, span))
    return excerpts
