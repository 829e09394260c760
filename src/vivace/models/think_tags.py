"""Separates reasoning from text, for servers that leave <think>...</think> in the content."""

from typing import Literal

from vivace.models.assembly import Assembly

OPEN, CLOSE = "<think>", "</think>"


class ThinkTags:
    """Passes streamed content to an assembly, with a leading <think> block as reasoning."""

    def __init__(self, assembly: Assembly) -> None:
        self.assembly = assembly
        self.place: Literal["start", "inside", "after"] = "start"
        self.held = ""  # may be the beginning of a tag

    def add(self, piece: str) -> None:
        text, self.held = self.held + piece, ""
        if self.place == "after":
            self.assembly.add_text(text)
        elif self.place == "inside":
            self._add_thought(text)
        elif (start := text.lstrip()).startswith(OPEN):
            self.place = "inside"
            self._add_thought(start.removeprefix(OPEN))
        elif OPEN.startswith(start):
            self.held = text
        else:
            self.place = "after"
            is_padded = self.assembly.reasoning or not self.assembly.continues
            self.assembly.add_text(text.lstrip("\n") if is_padded else text)

    def flush(self) -> None:
        add = self.assembly.add_reasoning if self.place == "inside" else self.assembly.add_text
        add(self.held)
        self.held = ""

    def _add_thought(self, text: str) -> None:
        thought, closed, rest = text.partition(CLOSE)
        if not closed and (at := text.rfind("<")) >= 0 and CLOSE.startswith(text[at:]):
            thought, self.held = text[:at], text[at:]
        self.assembly.add_reasoning(thought)
        if closed:
            self.place = "start"
            self.add(rest)
