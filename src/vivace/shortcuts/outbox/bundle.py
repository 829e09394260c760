"""The attachments of one moment: what may go in, how much, and how it is labelled."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from vivace.core.attachments import COMPLETE, HEAD, HELD_BACK, PARTIAL, block, framed, opening
from vivace.core.messages import Seen, UserMessage
from vivace.core.spans import Span, merged, without
from vivace.core.text import CHARS_PER_TOKEN, estimate_tokens, well_formed
from vivace.core.tool import ToolError
from vivace.providers.meter import Meter
from vivace.shortcuts.outbox.excerpts import with_gaps
from vivace.shortcuts.outbox.filter import MAX_SCANNED_BYTES, Filter
from vivace.tools.tool_context import ToolContext
from vivace.workspace.text_file import TextFile

# The chance that the model would have asked for it.
CERTAIN, NAMED, FOUND = 1.0, 0.5, 0.3
FREE_TOKENS = 500
WINDOW_SHARE = 0.1
SMALL_FILE_TOKENS = 1_000
MAX_REPEATED_LINES = 2


class Attachment(Struct, frozen=True):
    shortcut: str  # the one that added it
    label: str
    text: str
    is_complete: bool
    seen: Seen | None

    @property
    def tokens(self) -> int:
        return estimate_tokens(f"{block(self.label, self.text)}\n\n{self.label}, ")


class Bundle:
    """The attachments of one request."""

    def __init__(
        self,
        filter: Filter,
        tool_context: ToolContext,
        meter: Meter,
        max_tokens: int,
        attached: Iterable[Seen] = (),
    ) -> None:
        """`attached` is what the user has already put in the message, whole or in part."""
        self._attached = {seen.path for seen in attached}
        self.filter, self.tool_context, self.meter = filter, tool_context, meter
        self.max_tokens, self._has_gaps = max_tokens, False
        self._admitted: set[Seen] = set()
        self.workspace = tool_context.workspace
        self.attachments: list[Attachment] = []
        self.shortcut = ""  # the one that is adding now
        self._tokens = estimate_tokens(HEAD + COMPLETE + PARTIAL + HELD_BACK)

    @property
    def text(self) -> str:
        blocks = (block(one.label, one.text) for one in self.attachments)
        # The label of a range already says that it is a part, so the closing note leaves it out.
        others = (one for one in self.attachments if not (one.seen and one.seen.spans))
        labels = {one.label: one.is_complete for one in others}
        return well_formed(framed(blocks, labels, has_gaps=self._has_gaps))

    @property
    def labels(self) -> dict[str, bool]:
        """Each attachment's label, and whether it is complete."""
        return {one.label: one.is_complete for one in self.attachments}

    @property
    def seen(self) -> tuple[Seen, ...]:
        return tuple(one.seen for one in self.attachments if one.seen)

    def room(self, chance: float) -> int:
        """How many more tokens are worth their prefill, given the chance of saving a round."""
        most = min(self.meter.endpoint.context_window * WINDOW_SHARE, self.max_tokens)
        if chance < CERTAIN:
            speed = self.meter.speed
            worth = chance / (1 - chance) * speed.round_s * speed.prefill
            most = min(most, max(worth, FREE_TOKENS))
        return int(most) - self._tokens

    def open(self, path: Path) -> TextFile | None:
        """Reads a file, if text from it may be sent."""
        with suppress(OSError, ToolError):
            if os.path.getsize(path) > MAX_SCANNED_BYTES:
                return None
            if not self.filter.may_name(path):
                self.filter.hold_back(path)
            elif self.filter.may_quote(file := self.tool_context.files.read(path)):
                self._admitted.add(file.seen(True))
                return file
        return None

    def has(self, file: TextFile) -> bool:
        is_old = self.tool_context.history.has_whole(str(file.path), file.digest)
        return is_old or str(file.path) in self._attached or file.seen(True) in self.seen

    def add(
        self,
        label: str,
        text: str,
        chance: float,
        *,
        is_complete: bool = True,
        seen: Seen | None = None,
    ) -> bool:
        """Adds a text if it fits and holds no secret, and returns whether it did."""
        attachment = Attachment(self.shortcut, label, text, is_complete, seen)
        if label in self.labels or attachment.tokens > self.room(chance):
            return False
        if not self._admits_text(label, text):
            return False
        self._tokens += attachment.tokens
        self.attachments.append(attachment)
        return True

    def add_whole(self, file: TextFile, chance: float) -> bool:
        """Adds the file if it fits. Returns whether the model now has all of it."""
        label, whole = self.workspace.label(file.path), [(1, len(file.lines))]
        if self.has(file):
            return True
        if not self._admits(file):
            return False
        if not file.lines or (unsent := self.unsent(file, whole)) == whole:
            return self.add(label, file.noted(file.text), chance, seen=file.seen(True))
        rest = file.noted(with_gaps(file.lines, unsent)) if unsent else ""
        return not unsent or self.add(f"the rest of {label}", rest, chance, seen=file.seen(True))

    def unsent(self, file: TextFile, spans: Iterable[Span]) -> list[Span]:
        """The lines of these spans that neither the history nor this bundle holds."""
        path = str(file.path)
        sent = [span for seen in self.seen if seen.path == path for span in seen.spans]
        sent += self.tool_context.history.spans_of(path, file.digest)
        # A search's matches are sent again, rather than leave holes in the code around them.
        long = [(first, last) for first, last in merged(sent) if last - first >= MAX_REPEATED_LINES]
        left = [] if self.has(file) else without(spans, long)
        return [span for span in left if without([span], sent)]

    def add_spans(self, file: TextFile, spans: Iterable[Span], chance: float) -> None:
        """Adds those lines of the spans that the model has not been sent."""
        for span in self.unsent(file, spans) if file.lines else ():
            self.add_span(file, span, chance)

    def add_span(self, file: TextFile, span: Span, chance: float) -> bool:
        """Adds these lines, even if they were sent before. Returns whether they fitted."""
        (first, last), total = span, len(file.lines)
        if span == (1, total):
            return self.add_whole(file, chance)
        label = f"{self.workspace.label(file.path)}, lines {first}-{last} of {total}"
        text = "\n".join(file.lines[first - 1 : last])
        if not text.strip():
            return True
        text, seen = file.noted(text), file.seen(False, [span])
        return self._admits(file) and self.add(label, text, chance, is_complete=False, seen=seen)

    def add_small_or(
        self, file: TextFile, chance: float, spans: Callable[[Sequence[str]], Iterable[Span]]
    ) -> None:
        """Adds a small file whole, and only the spans of a larger one."""
        is_small = len(file.data) <= SMALL_FILE_TOKENS * CHARS_PER_TOKEN
        if not self.has(file) and not (is_small and self.add_whole(file, chance)) and file.lines:
            self.add_spans(file, spans(file.lines), chance)

    def was_sent(self, label: str, text: str | None = None) -> bool:
        """Whether the latest attachment of this name has this text, or any if none is given."""
        start = opening(label)
        for message in reversed(self.tool_context.history.messages):
            is_prompt = isinstance(message, UserMessage)
            sent = getattr(message, "attachments" if is_prompt else "text", "")
            if start in sent:
                return text is None or block(label, text) in sent
        return False

    def seal(self) -> None:
        """Notes whether anything was held back, other than what the user has attached anyway."""
        for path in self._attached:
            self.filter.held_back.pop(self.workspace.label(Path(path)), None)
        self._has_gaps = bool(self.filter.held_back)

    def _admits(self, file: TextFile) -> bool:
        """Judges a file that did not come from `open`, so that no shortcut gets past the filter."""
        if file.seen(True) in self._admitted:
            return True
        return self.filter.may_show(file.path) and self.filter.may_quote(file)

    def _admits_text(self, label: str, text: str) -> bool:
        if not (is_clean := self.filter.may_send(f"{label}\n{text}")):
            self.filter.hold_back(label)
        return is_clean
