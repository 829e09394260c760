"""Reads a long paste in linear time."""

from collections.abc import Callable

from prompt_toolkit.input import Input, create_input
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyPress

END = "\x1b[201~"


class _Parser(Vt100Parser):
    """Feeds a paste in one piece, as the library would copy and search all of it per read."""

    def __init__(self, take: Callable[[KeyPress], None]) -> None:
        super().__init__(take)
        self._pieces: list[str] = []
        self._recent = ""  # the end mark may be split between reads

    def feed(self, data: str) -> None:
        if self._in_bracketed_paste:
            self._pieces.append(data)
            self._recent = self._recent[-len(END) :] + data
            if END not in self._recent:
                return
            data, self._pieces, self._recent = "".join(self._pieces), [], ""
        super().feed(data)


def keyboard() -> Input:
    keys = create_input()
    if isinstance(keys, Vt100Input):
        keys.vt100_parser = _Parser(keys.vt100_parser.feed_key_callback)
    return keys
