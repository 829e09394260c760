"""Chooses the lines to attach from a ranking, and reads them from the files as they are now."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from vivace.core.spans import Span, merged, without
from vivace.core.text import estimate_tokens
from vivace.shortcuts.index.database import Entry
from vivace.shortcuts.index.ranking import Ranking
from vivace.shortcuts.index.sections import Section, sections
from vivace.shortcuts.outbox.bundle import NAMED, Bundle
from vivace.workspace.folders import real
from vivace.workspace.text_file import TextFile

MAX_TOKENS, MAX_FILES = 6_000, 6
LATER_TOKENS = 2_000  # once the model has looked around, a guess saves a round less often
MIN_SCORE = 0.48  # as a share of the best
TEST_TOKENS, HEAD_TOKENS, OUTLINE_TOKENS = 700, 300, 300
LABEL_TOKENS = 35  # what one more range costs
BEST_FILE_TOKENS, OTHER_FILE_TOKENS = 2_000, 500  # up to which a file goes whole
MAX_GAP_LINES = 5
TAIL_LINES = 6


class Packer:
    """Collects ranges within a budget, and then adds them to the bundle file by file."""

    def __init__(self, bundle: Bundle, ranking: Ranking, most_tokens: int) -> None:
        self._bundle, self._ranking = bundle, ranking
        self._left = min(most_tokens, bundle.room(NAMED))
        self._files: dict[str, TextFile | None] = {}
        self._fresh: dict[str, list[Section]] = {}  # of files that changed after indexing
        self._spans: dict[str, list[Span]] = defaultdict(list)

    def has_best(self) -> bool:
        """Whether the model has already been sent the best hit."""
        entry = self._ranking.hits[0][0]
        file = self._open(entry.file)
        return bool(file and not self._bundle.unsent(file, self._spans_now(entry, file)))

    def has_seen_best_file(self) -> bool:
        """Whether the model has looked at the best hit's file, and so knows its way there."""
        path = str(real(self._bundle.workspace.root / self._ranking.hits[0][0].file))
        return path in self._bundle.tool_context.history.seen or self.has_best()

    def take_code(self) -> None:
        hits = [entry for entry, score in self._ranking.hits if score >= MIN_SCORE]
        extras = min(TEST_TOKENS + HEAD_TOKENS + OUTLINE_TOKENS, self._left // 4)
        self._left -= extras
        for entry in hits:
            is_new = entry.file not in self._spans
            if self._left < 2 * LABEL_TOKENS or (
                entry.file not in self._files and len(self._files) >= MAX_FILES
            ):
                continue
            if file := self._open(entry.file):
                most = OTHER_FILE_TOKENS if self._spans else BEST_FILE_TOKENS
                if not (is_new and self._take(entry.file, [(1, len(file.lines))], most)):
                    self._take(entry.file, self._spans_now(entry, file), self._left)
        self._left += extras
        if self._spans:
            self._take_head(next(iter(self._spans)), HEAD_TOKENS)

    def take_test(self) -> None:
        """Takes enough of the test file to add a test: its head, one test and its end."""
        if not self._ranking.tests:
            return
        nearest = self._ranking.tests[0]
        if (file := self._open(nearest.file)) and file.lines:
            end = len(file.lines)
            if not self._take(nearest.file, [(1, end)], TEST_TOKENS):
                self._take(nearest.file, self._spans_now(nearest, file), TEST_TOKENS // 2)
                self._take_head(nearest.file, HEAD_TOKENS)
                self._take(nearest.file, [(max(end - TAIL_LINES, 1), end)], HEAD_TOKENS)

    def send(self) -> None:
        opened = [(name, file) for name in self._spans if (file := self._open(name))]
        for name, file in opened:
            self._bundle.add_spans(file, _joined(self._spans[name]), NAMED)
        for name, file in [one for one in opened[:2] if not self._bundle.has(one[1])][:1]:
            self._send_outline(name, file)

    def _take(self, name: str, spans: Sequence[Span], most: int) -> bool:
        """Takes the spans if they cost no more than `most`, and returns whether it did."""
        file = self._open(name)
        if file is None or not spans:
            return False
        new = without(self._bundle.unsent(file, spans), self._spans.get(name, ()))
        texts = ("\n".join(file.lines[first - 1 : last]) for first, last in new)
        cost = sum(estimate_tokens(text) + LABEL_TOKENS for text in texts)
        if cost > min(most, self._left):
            return False
        self._left -= cost
        self._spans[name] += new
        return True

    def _take_head(self, name: str, most: int) -> None:
        """Takes what comes before the first definition: the imports, as a rule."""
        if file := self._open(name):
            found = self._sections(name, file)
            end = next((one.first - 1 for one in found if one.is_definition), 0)
            if end and not self._take(name, [(1, end)], most):
                self._take(name, [(1, min(end, found[0].last))], most)

    def _send_outline(self, name: str, file: TextFile) -> None:
        """Names the definitions around those that were sent, so that one read can fetch them."""
        taken = self._spans[name]
        unsent = [
            one
            for one in self._sections(name, file)
            if one.is_definition and self._bundle.unsent(file, [(one.first, one.last)])
        ]
        if taken and unsent:
            nearest = sorted(unsent, key=lambda one: abs(one.first - taken[0][0]))
            shown = sorted(nearest[: OUTLINE_TOKENS // 10], key=lambda one: one.first)
            text = "\n".join(f"{one.first}-{one.last} {one.full_name}" for one in shown)
            label = f"other definitions in {name}"
            if not self._bundle.was_sent(label, text):
                self._bundle.add(label, text, NAMED, is_complete=False)

    def _open(self, name: str) -> TextFile | None:
        if name not in self._files:
            self._files[name] = self._bundle.open(self._bundle.workspace.root / name)
        return self._files[name]

    def _sections(self, name: str, file: TextFile) -> list[Section]:
        indexed = self._ranking.files.get(name)
        if indexed and indexed[0].digest == file.digest:
            return [entry.section for entry in indexed]
        if name not in self._fresh:
            self._fresh[name] = sections(file)
        return self._fresh[name]

    def _spans_now(self, entry: Entry, file: TextFile) -> list[Span]:
        """Where the section is now. In a changed file, that is its nearest namesake."""
        then = entry.section
        if entry.digest == file.digest:
            return [(then.first, then.last)]
        same = [
            one
            for one in self._sections(entry.file, file)
            if (one.name, one.parent) == (then.name, then.parent)
        ]
        same.sort(key=lambda one: abs(one.first - then.first))
        return [(one.first, one.last) for one in same[:1]]


def _joined(spans: Iterable[Span]) -> list[Span]:
    """Joins the spans whose gap is cheaper than another label."""
    wide = merged((first, last + MAX_GAP_LINES) for first, last in spans)
    return [(first, last - MAX_GAP_LINES) for first, last in wide]
