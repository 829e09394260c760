"""Attaches what the user pointed at. To name a file is to approve it, but a denial still holds."""

import re
from collections.abc import Iterable
from pathlib import Path

from vivace.commands.input.paths import IMAGE, MAX_MENTIONS, Mention, has_too_many, mentions
from vivace.core.events import Attached, Notice, ShortcutDecided
from vivace.core.gate import Decision
from vivace.core.messages import Image, Seen
from vivace.core.text import counted
from vivace.core.tool import Access, Kind, ToolError
from vivace.core.turn import Round, Turn
from vivace.runtime.prepared import attach
from vivace.session.session import Session
from vivace.shortcuts.outbox.bundle import CERTAIN, Bundle
from vivace.shortcuts.outbox.filter import Filter
from vivace.tools.images import MAX_IMAGES, read_image
from vivace.tools.listings import GlobFiles
from vivace.workspace.folders import real
from vivace.workspace.text_file import TextFile

MAX_TOKENS, WINDOW_SHARE = 100_000, 0.5  # for the text of one message, whichever is less
MAX_REFUSALS_SHOWN = 5


async def attach_mentions(session: Session, typed: str, turn: Turn, round: Round) -> None:
    assert round.message
    chosen, refusals = _MentionBundle(session, round.message.seen), []
    for mention in mentions(session.tool_context.workspace, typed):
        try:
            await chosen.take(mention)
        except (ToolError, OSError) as error:
            refusals.append(f"{mention.name} is not attached: {error}")
    attach(round, chosen.text if chosen.attachments else "", chosen.seen, chosen.images.values())
    if subjects := (*chosen.labels, *map(session.tool_context.workspace.label, chosen.images)):
        session.emit(ShortcutDecided("mention", True, attachments=tuple(map(Attached, subjects))))
    if (more := len(refusals) - MAX_REFUSALS_SHOWN) > 0:
        refusals[MAX_REFUSALS_SHOWN:] = [f"The same goes for {counted(more, 'other')}."]
    if has_too_many(typed):
        refusals.append(f"Only the first {MAX_MENTIONS} mentions are attached. Send the rest next.")
    if refusals:
        session.emit(Notice("\n".join(refusals)))


class _MentionBundle(Bundle):
    """A bundle that the filter has no say in, and whose only budget is the model's window."""

    def __init__(self, session: Session, carried: Iterable[Seen]) -> None:
        whole = (seen for seen in carried if seen.is_whole)
        filter = Filter(session.conversation, session.tool_context, session.conversation)
        meter = session.models.meter
        most = int(min(MAX_TOKENS, meter.endpoint.context_window * WINDOW_SHARE))
        super().__init__(filter, session.tool_context, meter, most, whole)
        self.hooks, self.gate = session.hooks, session.conversation.gate
        self.images: dict[Path, Image] = {}

    def room(self, chance: float) -> int:
        return self.max_tokens - self._tokens

    def add(
        self,
        label: str,
        text: str,
        chance: float,
        *,
        is_complete: bool = True,
        seen: Seen | None = None,
    ) -> bool:
        if label in self.labels:
            return False
        if not super().add(label, text, chance, is_complete=is_complete, seen=seen):
            limit = f"a message's files may have {self.max_tokens:,} tokens."
            raise ToolError("too_large", f"{limit} Name a part, as in @file:1-200.")
        return True

    async def take(self, mention: Mention) -> None:
        if (path := mention.path) is None:
            raise ToolError("not_found", "there is no such file.")
        access = Access("read_file", Kind.READ, {"file_path": str(path)}, path)
        if (verdict := self.gate.judge(access)).decision is Decision.DENY:
            raise ToolError("denied", f"{verdict.reason}.")
        if path.is_dir():
            await self._take_folder(path)
        elif re.fullmatch(IMAGE, path.suffix.lower()) and path.is_file():
            await self.hooks.before_attaching(access, lambda: "")
            self._take_image(real(path))
        else:
            files = self.tool_context.files
            await self.hooks.before_attaching(access, lambda: files.read(path).text)
            self._take_text(path, mention.lines)

    def _admits(self, file: TextFile) -> bool:
        return True

    def _admits_text(self, label: str, text: str) -> bool:
        return True

    async def _take_folder(self, path: Path) -> None:
        action = GlobFiles(self.tool_context).prepare({"pattern": "**/*", "path": str(path)})
        listing = await action.run(lambda _: None)
        await self.hooks.before_attaching(action.accesses[0], lambda: listing.content)
        label = f"the names of the files in {self.workspace.label(path)}/"
        if not self.was_sent(label, listing.content):
            self.add(label, listing.content, CERTAIN, is_complete=not listing.is_partial)

    def _take_image(self, path: Path) -> None:
        if len(self.images) >= MAX_IMAGES:
            raise ToolError("too_large", f"a message may have {MAX_IMAGES} images.")
        self.images[path] = read_image(path)

    def _take_text(self, path: Path, lines: tuple[int, int] | None) -> None:
        file = self.tool_context.files.read(path)
        if lines is None:
            self.add_whole(file, CERTAIN)
            return
        first, last = max(lines[0], 1), min(lines[1], len(file.lines))
        if first > last:
            count = counted(len(file.lines), "line")
            raise ToolError("no_lines", f"lines {lines[0]}-{lines[1]} are not among its {count}.")
        if not self.has(file):
            self.add_spans(file, [(first, last)], CERTAIN)
