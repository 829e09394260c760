"""Reads the front matter of the other agents' files, which is often not strict YAML."""

import re
import textwrap
from pathlib import Path
from typing import Any

from vivace.config.front_matter import listed, parse_yaml
from vivace.core.errors import ConfigError
from vivace.workspace.reading import read_text

KEY = r"""(?m)^["']?(\w[\w-]*)["']?[ \t]*:"""
PLAIN_LINE = r"[^\s\"'\[{|>&*!#~][^\n#]*"  # YAML would give the same text, and is slow to import
PROSE_KEYS = ("description", "argumenthint", "whentouse")
TOOL = r"[\w*.-]+(?:\(.*\))?"


class Header:
    """A Markdown file's front matter and body. Its methods raise ConfigError.

    Each key is parsed alone, and is taken as written if it is not YAML, so that a sloppy
    description costs no other key. Keys are compared without case, dashes and underscores.
    """

    def __init__(self, path: Path) -> None:
        self.path, text = path, read_text(path)
        found = re.match(r"(?s)\s*---[ \t]*\n(.*?)(?:(?<=\n)(---)[ \t]*(?:\n|\Z)|\Z)", text)
        if found and not found[2]:
            raise ConfigError(f"{path}:1: the front matter has no closing ---.")
        self.body = text[found.end() if found else 0 :].strip()
        before, *parts = re.split(KEY, textwrap.dedent(found[1]) if found else "")
        if re.search(r"(?m)^\s*[^\s#]", before):
            raise ConfigError(f"{path}:2: the front matter does not begin with a key.")
        self._written: dict[str, str] = {}
        for key, written in zip(map(_folded, parts[::2]), parts[1::2], strict=True):
            if key in self._written and key.endswith("tools"):
                raise ConfigError(f"{path}: the front matter has two lists of {key}.")
            self._written.setdefault(key, written)

    def value(self, key: str) -> Any:
        written = self._written.get(_folded(key), "")
        text = written.strip()
        is_prose = _folded(key) in PROSE_KEYS and not text.startswith(("'", '"', "|", ">"))
        if is_prose or not text or (re.fullmatch(PLAIN_LINE, text) and written[0] != "\n"):
            return None if text in ("", "null") else text
        try:
            return parse_yaml(self.path, f"key: {written}")["key"]
        except ConfigError:
            return text

    def text(self, key: str) -> str:
        """The value, on one line."""
        value = self.value(key)
        return "" if value is None else " ".join(str(value).split())

    def flag(self, key: str, default: bool = False) -> bool:
        word = self.text(key).lower()
        if word not in ("", "true", "yes", "on", "1", "false", "no", "off", "0"):
            raise ConfigError(f"{self.path}: {key} must be true or false.")
        return word in ("true", "yes", "on", "1") if word else default

    def items(self, key: str) -> tuple[str, ...]:
        """A YAML list, or text with commas."""
        value = self.value(key)
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return tuple(value)
        # YAML fails on `- **/*.py`, and takes `- Bash(git add: *)` for a mapping.
        written = re.sub(r"\s#.*", "", self._written.get(_folded(key), "")).strip()
        if written.startswith("- "):
            parts = tuple(line.strip().removeprefix("- ") for line in written.split("\n"))
        else:
            parts = listed(re.sub(r"^\[(.*)\]$", r"\1", self.text(key)))
        return tuple(filter(None, (part.strip("\"' ") for part in parts)))

    def words(self, key: str) -> tuple[str, ...]:
        """A list whose items may also be separated by spaces outside brackets."""
        return tuple(word for item in self.items(key) for word in listed(item, r",\s"))

    def tools(self, key: str) -> tuple[str, ...]:
        """A list of tools that restricts, in which a name that makes no sense is an error."""
        names = self.words(key)
        if wrong := [name for name in names if not re.fullmatch(TOOL, name)]:
            raise ConfigError(f"{self.path}: {key}: {wrong[0]} is no tool.")
        return names


def _folded(key: str) -> str:
    return re.sub("[_-]", "", key).lower()
