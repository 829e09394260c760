"""Picks what is worth showing out of a call's arguments while they stream, in one pass."""

import re

from msgspec import Struct

TITLE_KEYS = ("file_path", "notebook_path", "pattern", "url", "query", "description")
TEXT_KEYS = ("content", "new_string", "new_source", "command", "prompt", "plan")
MAX_TITLE_CHARS, TAIL_LINES, MAX_LINE_CHARS = 500, 5, 1_000

# Between values: JSON's punctuation, a tag of the markup that small models write, or a tag's start.
TOKEN = re.compile(r'[":,{]|<(/?[a-z_]{1,20})(?:=([^<>]{0,200}))?>|<[^<>"]{0,220}\Z')
STRING_PART = re.compile(r'(?s)(?:[^"\\]++|\\u[^"]{4}|\\[^u]|\\u(?=.{0,3}"))*+')
ESCAPE = re.compile(r"(?s)\\(?:u([0-9a-fA-F]{4})|(.))")
ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
END_OF_PARAMETER = "</parameter>"


class Preview(Struct):
    """What is known so far of one call."""

    name: str = ""
    titles: dict[str, None] = {}  # an edit may name several files
    line_count: int = 0  # of all its texts
    tail: list[str] = []  # the latest lines of the latest text

    @property
    def rows(self) -> list[str]:
        return [
            row.rstrip("\r") for row in (self.tail if self.tail[-1:] != [""] else self.tail[:-1])
        ]

    def add_text(self, text: str) -> None:
        if not text:
            return
        open_line = self.tail.pop() if self.tail else ""
        self.line_count += text[:-1].count("\n") + (not open_line)
        latest = (open_line + text).rsplit("\n", TAIL_LINES + 1)[-TAIL_LINES - 1 :]
        self.tail = [line[-MAX_LINE_CHARS:] for line in (*self.tail, *latest)][-TAIL_LINES - 1 :]


class Scanner:
    """Reads JSON arguments, or the markup of calls written as text. Nothing is read twice."""

    def __init__(self) -> None:
        self.previews = [Preview()]  # markup may hold several calls
        self._rest = ""  # half an escape or half a tag
        self._read = self._between
        self._key = self._word = ""
        self._is_value = False

    def feed(self, piece: str) -> None:
        text, self._rest, at = self._rest + piece, "", 0
        while at < len(text):
            at = self._read(text, at)

    def _between(self, text: str, at: int) -> int:
        if not (token := TOKEN.search(text, at)):
            return len(text)
        match token[1] or token[0]:
            case '"':
                self._begin()
                self._read = self._string
            case ":" | "," | "{":
                self._is_value = token[0] == ":"
            case "parameter":
                self._key, self._is_value = token[2] or "", True
                self._begin()
                self._read = self._parameter_start
            case "function" | "tool_call":
                self.previews.append(Preview(token[2] or ""))
            case _ if not token[1]:
                self._rest = token[0]
        return token.end()

    def _string(self, text: str, at: int) -> int:
        part = STRING_PART.match(text, at)
        assert part
        self._add(ESCAPE.sub(_unescaped, part[0]))
        if text.startswith('"', part.end()):
            self._end()
            return part.end() + 1
        self._rest = text[part.end() :]
        return len(text)

    def _parameter_start(self, text: str, at: int) -> int:
        self._read = self._parameter
        return at + text.startswith("\n", at)

    def _parameter(self, text: str, at: int) -> int:
        if (end := text.find(END_OF_PARAMETER, at)) >= 0:
            self._add(text[at:end])
            self._end()
            return end + len(END_OF_PARAMETER)
        tag = text.rfind("<", at)
        self._rest = text[tag:] if tag >= 0 and END_OF_PARAMETER.startswith(text[tag:]) else ""
        self._add(text[at : len(text) - len(self._rest)])
        return len(text)

    def _begin(self) -> None:
        self._word = ""
        if self._is_value and self._key in TEXT_KEYS:
            self.previews[-1].tail = []

    def _add(self, text: str) -> None:
        if self._is_value and self._key in TEXT_KEYS:
            self.previews[-1].add_text(text)
        else:
            self._word = (self._word + text)[:MAX_TITLE_CHARS]

    def _end(self) -> None:
        preview, self._read = self.previews[-1], self._between
        if not self._is_value:
            self._key = self._word
        elif self._key == "name":
            preview.name = preview.name or self._word
        elif self._key in TITLE_KEYS and len(preview.titles) < TAIL_LINES:
            preview.titles[self._word.strip()] = None


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else ESCAPED.get(escape[2], escape[2])
