"""Changes one cell in a notebook's JSON, and leaves the bytes of the rest alone."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from vivace.core.messages import Json


class Item(NamedTuple):
    """A member of an object, or an element of an array."""

    start: int
    value_start: int
    end: int
    key: str
    value: object


class NotebookJson:
    """The text of a valid notebook. Each method returns the text with one cell changed."""

    def __init__(self, text: str) -> None:
        self.text = text
        opening = text.index("{")
        members = list(_items(text, opening))
        self.array = {member.key: member for member in members}["cells"]
        self.cells = list(_items(text, self.array.value_start))
        before, newline, self.indent = text[opening + 1 : members[0].start].rpartition("\n")
        self.newline = "\r\n" if before.endswith("\r") else newline

    def insert(self, place: int, cell: Json) -> str:
        if not self.cells:
            return self._spliced(self.array.value_start, self.array.end, self._dumped([cell], 1))
        if place == 0:
            at = self.cells[0].start
            return self._spliced(at, at, f"{self._dumped(cell, 2)},{self._margin(2)}")
        at = self.cells[place - 1].end
        return self._spliced(at, at, f",{self._margin(2)}{self._dumped(cell, 2)}")

    def delete(self, place: int) -> str:
        cells = self.cells
        if len(cells) == 1:
            return self._spliced(self.array.value_start, self.array.end, "[]")
        if place == 0:
            return self._spliced(cells[0].start, cells[1].start, "")
        return self._spliced(cells[place - 1].end, cells[place].end, "")

    def update(self, place: int, values: Json, dropped: tuple[str, ...]) -> str:
        members = list(_items(self.text, self.cells[place].start))
        comma = self.text[members[0].end : members[1].start] if members[1:] else ","
        pieces = [self._member(member, values) for member in members if member.key not in dropped]
        present = {member.key for member in members}
        pieces += [f'"{k}": {self._dumped(v, 3)}' for k, v in values.items() if k not in present]
        return self._spliced(members[0].start, members[-1].end, comma.join(pieces))

    def _member(self, member: Item, values: Json) -> str:
        if member.key not in values or values[member.key] == member.value:
            return self.text[member.start : member.end]
        return self.text[member.start : member.value_start] + self._dumped(values[member.key], 3)

    def _margin(self, depth: int) -> str:
        return self.newline + self.indent * depth

    def _dumped(self, value: object, depth: int) -> str:
        indent = self.indent if self.newline else None
        text = json.dumps(value, indent=indent, ensure_ascii=False, sort_keys=True)
        return text.replace("\n", self._margin(depth))

    def _spliced(self, start: int, end: int, new: str) -> str:
        return self.text[:start] + new + self.text[end:]


def _items(text: str, opening: int) -> Iterator[Item]:
    decode, token = json.JSONDecoder().raw_decode, re.compile(r"[^\s,:]")

    def next_token(position: int) -> int:
        found = token.search(text, position)
        assert found
        return found.start()

    end = opening + 1
    while text[start := next_token(end)] not in "]}":
        key, after_key = decode(text, start) if text[opening] == "{" else ("", start)
        value, end = decode(text, value_start := next_token(after_key))
        yield Item(start, value_start, end, key, value)
