"""Ranks the sections of an index against a prompt."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from os.path import basename, dirname, splitext

from msgspec import Struct

from vivace.shortcuts.index.database import Database, Entry, place_of
from vivace.shortcuts.index.sources import Role
from vivace.shortcuts.index.words import compounds, stems, terms
from vivace.workspace.text_file import TextFile

CANDIDATES = {Role.SOURCE: 150, Role.TEST: 40, Role.EXAMPLE: 10, Role.DOCS: 10}
MAX_POSTINGS = 10_000  # commoner terms are dropped beyond this, which bounds a search's time
ASKS_FOR_DOCS = r"(?i)\b(?:docs?|document\w*|readme|changelog|guide|manual|tutorial)\b"
ASKS_FOR_EXAMPLES = r"(?i)\b(?:examples?|samples?|demos?|benchmarks?)\b"
ASKS_FOR_TESTS = r"(?i)\b(?:tests?|specs?)\b"
CALL = r"(?a)\b[A-Za-z_]\w{2,}"
MAX_NAMESAKES = 4

LEADERS, FOLLOWED_HITS, OUTLINED_FILES = 3, 2, 3
FILE_WEIGHT = 0.35  # of the other hits in a section's file
LENGTH_POWER = 0.1  # more lines are more likely to hold the place
# What a section gains from a followed hit, and starts with if it has no term, as shares of that.
CALLED, NAMESAKE, NEIGHBOUR, UNMATCHED = 0.2, 0.15, 0.1, 0.3
OTHER_FILE_SHARE = 0.6


Reader = Callable[[str], TextFile | None]  # gives a file as it is now


class Ranking(Struct, frozen=True):
    hits: list[tuple[Entry, float]]  # best first; the best scores 1
    tests: list[Entry]  # the sections of the best hit's test file, best first
    files: dict[str, list[Entry]]  # all sections of the best files, in order


def rank(database: Database, prompt: str, read: Reader) -> Ranking:
    """The sections that the prompt describes."""
    rarity = _rarities(database, prompt)
    found = database.search(rarity, CANDIDATES) if rarity else {}
    scores = {entry: score + _place_score(entry, rarity) for entry, score in found.items()}
    tests = {entry: score for entry, score in scores.items() if entry.role is Role.TEST}
    weights = _role_weights(prompt)
    scores = {entry: score * weights[entry.role] for entry, score in scores.items()}
    _add_file_scores(scores)
    leaders = _best_first(scores)[:LEADERS]
    if not _shares_words(prompt, rarity) or not any(_convinces(e, rarity, read) for e in leaders):
        return Ranking([], [], {})
    _follow(database, scores, read)
    best = max(scores.values())
    hits = [(entry, scores[entry] / best) for entry in _best_first(scores)]
    names = list(dict.fromkeys(entry.file for entry, _ in hits))
    files = {name: database.in_file(name) for name in names[:OUTLINED_FILES]}
    nearest = [entry for entry in files[names[0]] if entry.section.is_inline_test]
    if not nearest and (test := _test_file(database, names[0], tests)):
        files[test] = database.in_file(test)
        nearest = [entry for entry in files[test] if entry.role is Role.TEST]
    nearest.sort(key=lambda entry: (-tests.get(entry, 0), -entry.section.first))
    return Ranking(hits, nearest, files)


def _rarities(database: Database, prompt: str) -> dict[str, float]:
    """The inverse document frequency of each of the prompt's terms that the index has."""
    total = database.count_ever()
    counts = database.frequencies([*terms(prompt), *compounds(prompt)])
    rarity, postings = {}, 0
    for term in sorted(counts, key=counts.__getitem__):
        if (postings := postings + counts[term]) <= MAX_POSTINGS:
            rarity[term] = math.log(1 + (total - counts[term] + 0.5) / (counts[term] + 0.5))
    return rarity


def _shares_words(prompt: str, rarity: dict[str, float]) -> bool:
    """Whether enough of the prompt's words occur in the project at all."""
    wanted = terms(prompt)
    return sum(term in rarity for term in wanted) >= min(len(wanted) / 2, 4)


def _convinces(entry: Entry, rarity: dict[str, float], read: Reader) -> bool:
    """Whether a section has a term in its names, or two in its text. One alone is chance."""
    names = stems(f"{entry.section.name} {place_of(entry.file, entry.section)}")
    if rarity.keys() & names:
        return True
    file = read(entry.file)
    return file is not None and len(rarity.keys() & stems(entry.section.text(file))) > 1


def _role_weights(prompt: str) -> dict[Role, float]:
    return {
        Role.SOURCE: 1,
        Role.TEST: 0.7 if re.search(ASKS_FOR_TESTS, prompt) else 0.2,
        Role.EXAMPLE: 1 if re.search(ASKS_FOR_EXAMPLES, prompt) else 0.4,
        Role.DOCS: 1 if re.search(ASKS_FOR_DOCS, prompt) else 0.1,
    }


def _place_score(entry: Entry, rarity: dict[str, float]) -> float:
    """What the names of its class and file add. BM25 alone lets a long body drown them."""
    place = set(stems(place_of(entry.file, entry.section))) - set(stems(entry.section.name))
    return sum(rarity.get(term, 0) for term in place)


def _add_file_scores(scores: dict[Entry, float]) -> None:
    """Raises long sections, and those in files that have other hits."""
    by_file: dict[tuple[str, Role], list[float]] = defaultdict(list)
    for entry in _best_first(scores):
        by_file[entry.file, entry.role].append(scores[entry])
    for entry in scores:
        of_file = sum(score / 2**at for at, score in enumerate(by_file[entry.file, entry.role][:4]))
        lines = entry.section.last - entry.section.first + 1
        scores[entry] = (scores[entry] + FILE_WEIGHT * of_file) * lines**LENGTH_POWER


def _follow(database: Database, scores: dict[Entry, float], read: Reader) -> None:
    """Raises what the best hits call, their namesakes in other classes, and their neighbours."""
    gains: dict[Entry, float] = defaultdict(float)
    for hit in _best_first(scores)[:FOLLOWED_HITS]:
        file, score = read(hit.file), scores[hit]
        used = re.findall(CALL, hit.section.text(file)) if file else []
        by_name: dict[str, list[Entry]] = defaultdict(list)
        for entry in database.named(list(dict.fromkeys([hit.section.name, *used]))[:200]):
            by_name[entry.section.name].append(entry)
        for name, entries in by_name.items():
            own = [entry for entry in entries if entry.file == hit.file]
            weight = NAMESAKE if name == hit.section.name else CALLED
            near = entries if len(entries) <= MAX_NAMESAKES else own
            for entry in near if len(near) <= MAX_NAMESAKES else ():
                if entry != hit:
                    share = 1 if entry in own else OTHER_FILE_SHARE
                    gains[entry] = max(gains[entry], weight * score * share)
        for entry in database.in_file(hit.file):
            if entry != hit and entry.role is hit.role:
                gains[entry] = max(gains[entry], NEIGHBOUR * score)
    best = max(scores.values())
    for entry, gain in gains.items():
        if (own_score := scores.get(entry, UNMATCHED * best)) < best:
            scores[entry] = min(own_score + gain, best * 0.99)


def _test_file(database: Database, source: str, tests: dict[Entry, float]) -> str:
    """The test file that is named after the source, or else the one with the best hit."""
    subject, best = _subject(source), {entry.file: 0.0 for entry in tests}
    for entry, score in tests.items():
        best[entry.file] = max(best[entry.file], score)
    named = [name for name in database.tests_like(subject) if _subject(name) == subject]
    return max(
        named or best,
        key=lambda name: (dirname(name) == dirname(source), best.get(name, 0)),
        default="",
    )


def _subject(name: str) -> str:
    """What a file and its test have in common: `cart` for cart.py and for test_cart.py."""
    stem = re.sub(r"^test_|[._-](?:test|spec)s?$|Tests?$", "", splitext(basename(name))[0])
    is_main = stem in ("index", "mod", "__init__", "lib", "main")
    return (basename(dirname(name)) or stem if is_main else stem).lower().strip("_")


def _best_first(scores: dict[Entry, float]) -> list[Entry]:
    return sorted(scores, key=scores.__getitem__, reverse=True)
