"""Renders streamed Markdown. Finished blocks are drawn once, and the rest at every frame."""

import re
from collections.abc import Callable

from vivace.frontends.terminal.lines import Line

MAX_TAIL_CHARS = 1_500
MAX_TABLE_CHARS = 6_000  # a table is cut later, since its columns are sized as a whole
MAX_TAIL_LINES = 12
FENCE = r"( *)(`{3,}(?=[^`]*$)|~{3,}) *(\S*)"
ITEM = r"([-*+]|\d{1,9}[.)]) "


class MarkdownStream:
    def __init__(self, width: Callable[[], int]) -> None:
        self.width = width
        self._pieces: list[str] = []
        self._partial = ""  # the line that is being written
        self._block: list[str] = []
        self._fence: re.Match[str] | None = None
        self._needs_gap = False
        self._has_drawn = False
        self._finished: list[Line] = []
        self.tail: list[Line] = []

    def add(self, text: str) -> None:
        self._pieces.append(text)

    def advance(self) -> list[Line]:
        """Processes the added text, and returns the lines that are now final."""
        if self._pieces:
            self._take_pieces()
            self.tail = self._draw([*self._block, self._partial])
        finished, self._finished = self._finished, []
        return finished

    def finish(self) -> list[Line]:
        self.add("\n")
        self._take_pieces()
        self._close_block()
        self.tail = []
        return self.advance()

    def _take_pieces(self) -> None:
        *lines, self._partial = (self._partial + "".join(self._pieces)).split("\n")
        self._pieces.clear()
        for line in lines:
            self._take_line(line.removesuffix("\r"))
        start = 0
        while (limit := start + MAX_TAIL_CHARS) < len(self._partial):
            cut = self._partial.rfind(" ", start, limit) + 1 or limit
            self._block.append(self._partial[start:cut])
            self._close_block()
            start = cut
        self._partial = self._partial[start:]

    def _take_line(self, line: str) -> None:
        if self._fence:
            self._take_code(line, self._fence)
        elif fence := re.match(FENCE, line):
            self._close_block()
            self._fence, self._needs_gap = fence, True
        elif (item := re.match(f" *{ITEM}", line)) and re.match(FENCE, line[item.end() :]):
            # Unless this fence is seen to open, its end would make code of all that follows.
            self._take_line(item[0] + "\N{HORIZONTAL ELLIPSIS}")
            self._take_line(" " * item.end() + line[item.end() :])
        elif not line.strip():
            self._close_block()
            self._needs_gap = True
        else:
            limit = MAX_TABLE_CHARS if "|" in line else MAX_TAIL_CHARS
            if re.match(ITEM, line) or sum(map(len, self._block)) > limit:
                self._close_block()
            self._block.append(line)

    def _take_code(self, line: str, fence: re.Match[str]) -> None:
        mark = line.strip()
        if mark.startswith(fence[2]) and not mark.strip(fence[2][0]):
            self._close_block()
            self._fence, self._needs_gap = None, True
            return
        # A blank line is seldom inside a string or a comment, whose colour would be lost.
        if len(self._block) >= MAX_TAIL_LINES * (2 if mark else 0.5):
            self._close_block()
        self._block.append(line)

    def _close_block(self) -> None:
        if lines := self._draw(self._block):
            self._finished += lines
            self._needs_gap, self._has_drawn = False, True
        self._block = []

    def _draw(self, block: list[str]) -> list[Line]:
        from vivace.frontends.terminal import rich_text

        if not (text := "\n".join(block)).strip():
            return []
        if self._fence:
            lines = rich_text.code(text, self._fence[3])
        else:
            # Part of a list item, cut off from its bullet, would otherwise be taken for code.
            indent = " " * min(len(block[0]) - len(block[0].lstrip(" ")), 8)
            text = "\n".join(line.removeprefix(indent) for line in block)
            drawn = rich_text.markdown(text, self.width() - len(indent))
            lines = [[("", indent), *line] for line in drawn]
        return [[], *lines] if self._needs_gap and self._has_drawn and lines else lines
