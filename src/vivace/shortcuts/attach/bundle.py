"""The attachments of one moment: what may go in, how much, and how it is labelled."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from vivace.core.attachments import COMPLETE, HEAD, PARTIAL, block, framed, opening
from vivace.core.gate import Decision
from vivace.core.messages import Seen, UserMessage
from vivace.core.text import CHARS_PER_TOKEN, estimate_tokens, well_formed
from vivace.core.tool import Access, Kind, ToolError
from vivace.core.turn import Conversation
from vivace.permissions.secrets import looks_secret
from vivace.providers.meter import Meter
from vivace.shortcuts.attach.excerpts import Span, merged
from vivace.tools.tool_context import ToolContext
from vivace.workspace.folders import real
from vivace.workspace.text_file import TextFile

# The chance that the model would have asked for it.
CERTAIN, NAMED, FOUND = 1.0, 0.5, 0.3
FREE_TOKENS = 500
WINDOW_SHARE = 0.1
SMALL_FILE_TOKENS = 1_000
MAX_EXCERPTED_BYTES = 2_000_000


class Bundle:
    def __init__(
        self,
        conversation: Conversation,
        tool_context: ToolContext,
        meter: Meter,
        attached: Iterable[Seen] = (),
    ) -> None:
        """`attached` is what the user has already put in the message, whole or in part."""
        self._attached = {seen.path for seen in attached}
        self.conversation, self.tool_context, self.meter = conversation, tool_context, meter
        self.workspace = tool_context.workspace
        self.blocks: list[str] = []
        self.labels: dict[str, bool] = {}  # whether each is complete
        self.seen: list[Seen] = []
        self.chance = 0.0  # of the likeliest part
        self._tokens = estimate_tokens(HEAD + COMPLETE + PARTIAL)

    @property
    def text(self) -> str:
        return well_formed(framed(self.blocks, self.labels))

    def room(self, chance: float) -> int:
        """How many more tokens are worth their prefill, given the chance of saving a round."""
        most = self.meter.endpoint.context_window * WINDOW_SHARE
        if chance < CERTAIN:
            speed = self.meter.speed
            worth = chance / (1 - chance) * speed.round_s * speed.prefill
            most = min(most, max(worth, FREE_TOKENS))
        return int(most) - self._tokens

    def allows(self, access: Access) -> bool:
        """Whether the model could do this itself, unasked and unobserved."""
        conversation = self.conversation
        return (
            access.tool in conversation.tools
            and conversation.gate.judge(access).decision is Decision.ALLOW
            and not conversation.is_watched([access])
        )

    def may_show(self, path: Path) -> bool:
        workspace = self.workspace
        return (
            workspace.contains(path)
            and not (looks_secret(path) or looks_secret(real(path)))
            and not (workspace.is_hidden(path) or workspace.is_git_ignored(path))
            and self.allows(Access("read_file", Kind.READ, {"file_path": str(path)}, path))
        )

    def open(self, path: Path) -> TextFile | None:
        try:
            if os.path.getsize(path) <= MAX_EXCERPTED_BYTES and self.may_show(path):
                return self.tool_context.files.read(path)
        except (OSError, ToolError):
            pass
        return None

    def has(self, file: TextFile) -> bool:
        is_old = self.tool_context.history.has_whole(str(file.path), file.digest)
        return is_old or str(file.path) in self._attached or file.seen(True) in self.seen

    def add(self, label: str, text: str, chance: float, *, is_complete: bool = True) -> bool:
        wrapped = block(label, text)
        tokens = estimate_tokens(f"{wrapped}\n\n{label}, ")
        if label in self.labels or tokens > self.room(chance):
            return False
        self._tokens += tokens
        self.blocks.append(wrapped)
        self.labels[label] = is_complete
        self.chance = max(self.chance, chance)
        return True

    def add_whole(self, file: TextFile, chance: float) -> bool:
        """Adds the file if it fits. Returns whether the model now has all of it."""
        if not self.has(file) and self.add(self.workspace.label(file.path), file.text, chance):
            self.seen.append(file.seen(True))
        return self.has(file)

    def add_spans(self, file: TextFile, spans: Iterable[Span], chance: float) -> None:
        lines, name = file.lines, self.workspace.label(file.path)
        for first, last in merged(spans) if lines else ():
            if (first, last) == (1, len(lines)):
                self.add_whole(file, chance)
                continue
            text = "\n".join(lines[first - 1 : last])
            label = f"{name}, lines {first}-{last} of {len(lines)}"
            if not self.was_sent(label, text) and self.add(label, text, chance, is_complete=False):
                self.seen.append(file.seen(False))

    def add_small_or(
        self, file: TextFile, chance: float, spans: Callable[[Sequence[str]], Iterable[Span]]
    ) -> None:
        """Adds a small file whole, and only the spans of a larger one."""
        is_small = len(file.data) <= SMALL_FILE_TOKENS * CHARS_PER_TOKEN
        if not self.has(file) and not (is_small and self.add_whole(file, chance)) and file.lines:
            self.add_spans(file, spans(file.lines), chance)

    def was_sent(self, label: str, text: str) -> bool:
        """Whether the latest attachment of this name still holds."""
        start = opening(label)
        for message in reversed(self.tool_context.history.messages):
            is_prompt = isinstance(message, UserMessage)
            sent = getattr(message, "attachments" if is_prompt else "text", "")
            if start in sent:
                return block(label, text) in sent
        return False
