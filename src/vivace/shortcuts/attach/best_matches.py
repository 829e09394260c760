"""The code around a search's best matches, which the model would read next."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vivace.core.spans import Span
from vivace.shortcuts.attach.structure import Structure, add_if_short, tokens_of
from vivace.shortcuts.outbox.bundle import FOUND, Bundle
from vivace.tools.details import Match, SearchDetails
from vivace.workspace.definitions import language_of
from vivace.workspace.text_file import TextFile

MAX_WHOLE_FILES = 3
MAX_OPENED_FILES = 8
MAX_MATCHES_IN_FILE = 40
MAX_EXCERPTS = 6
MAX_TOKENS = 2_500  # of one search's excerpts
TEST_PATH = r"(?i:(?:^|[/_.-])(?:tests?|specs?|testdata|fixtures)[/_.-])|[a-z]Tests?\."
DEFINING = r"\b(?:def|class|func|fn|function|fun|type|struct|enum|trait|interface)\b"


class Excerpt(NamedTuple):
    rank: tuple[bool, int, int]  # the least is the best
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

    def promise(path: Path) -> tuple[bool, int, int]:
        defines = any(_seems_to_define(match.text, words) for match in by_path[path])
        return not defines, kinds[path], -len(by_path[path])

    are_few = search.is_complete and len(by_path) <= MAX_WHOLE_FILES
    excerpts: list[Excerpt] = []
    for path in sorted(by_path, key=promise)[:MAX_OPENED_FILES]:
        file = bundle.open(path)
        if file and not (bundle.has(file) or (are_few and add_if_short(bundle, file, FOUND))):
            excerpts += _excerpts(await Structure.of(file), by_path[path], words, kinds[path])
    _add_within_budget(bundle, sorted(excerpts, key=lambda excerpt: excerpt.rank)[:MAX_EXCERPTS])


def _kind(label: str) -> int:
    """0 for source, 1 for tests, and 2 for all else."""
    return 2 if not language_of(label) else int(bool(re.search(TEST_PATH, label)))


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
        if file.lines:
            by_span.setdefault(structure.span_at(match.line), []).append(match)
    excerpts = []
    for span, own in by_span.items():
        defines = any(m.line in sought or _seems_to_define(m.text, words) for m in own)
        # A test that is named after a function is a use of it.
        excerpts.append(Excerpt((not defines or kind > 0, kind, -len(own)), file, span))
    return excerpts


def _add_within_budget(bundle: Bundle, excerpts: Sequence[Excerpt]) -> None:
    chosen: dict[TextFile, list[Span]] = {}
    left = min(MAX_TOKENS, bundle.room(FOUND))
    for _, file, span in excerpts:
        if (tokens := tokens_of(file, bundle.unsent(file, [span]))) <= left:
            left -= tokens
            chosen.setdefault(file, []).append(span)
    for file, spans in chosen.items():
        bundle.add_spans(file, spans, FOUND)
