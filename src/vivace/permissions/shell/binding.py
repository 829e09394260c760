"""Binds a skill's arguments to its `run` line, so that they are never parsed as shell code."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from tree_sitter import Node

from vivace.permissions.shell.syntax import descend, parse

ROOT = "QWEN_SKILL_ROOT"
# Its groups: all of it; a name without braces; one within them; an operator such as `:-default`.
PARAMETER = rf"(?s)\s*(\$(?:([1-9@*#]|{ROOT}\b)|\{{([1-9]\d*|[@*#]|{ROOT}\b)(.*)\}}))"
Patch = tuple[int, int, str]


def bind(run: str, words: list[str], folder: Path) -> tuple[str, str]:
    """Returns the script to run with these words as "$@", and an equivalent line for rules."""
    source = run.strip().encode()
    nodes = list(descend(parse(source)))
    uses = [
        ParameterUse(node, found, words, folder) for node in nodes if (found := _parameter(node))
    ]
    positional = [use for use in uses if use.name != ROOT]
    quoting = [use.quoted() for use in uses if use.is_bare and use.values]
    if any(map(_moves_parameters, nodes)) or not all(use.is_plain for use in positional):
        script = _patched(source, quoting)
        return script, f"set -- {shlex.join(words)}; {script}" if words else script
    filling = [use.filled() for use in uses if use.is_plain]
    if words and not positional:
        end = max((node.end_byte for node in nodes if node.type == "command"), default=len(source))
        quoting.append((end, end, ' "$@"'))
        filling.append((end, end, f" {shlex.join(words)}"))
    return _patched(source, quoting), _patched(source, filling)


def with_marks_expanded(script: str, marks: Sequence[str]) -> str:
    """Makes these parameters, such as `${1}`, take effect within single quotes too."""
    source, patches = script.encode(), list[Patch]()
    for node in descend(parse(source)):
        if node.type == "raw_string":
            text = (node.text or b"").decode()
            for mark in marks:
                text = text.replace(mark, f"'\"{mark}\"'")
            patches.append((node.start_byte, node.end_byte, text))
    return _patched(source, patches)


def single_quoted(script: str) -> set[int]:
    """The byte offsets that are within single quotes."""
    nodes = (node for node in descend(parse(script.encode())) if node.type == "raw_string")
    return {offset for node in nodes for offset in range(node.start_byte, node.end_byte)}


def whole_words(script: str) -> set[int]:
    """The byte offsets of the parameters that stand alone and unquoted as arguments."""
    return {
        node.start_byte + (node.text or b"").index(b"$")
        for node in descend(parse(script.encode()))
        if node.type == "simple_expansion" and node.parent
        if node.parent.type in ("command", "for_statement")
    }


class ParameterUse:
    """One mention of a positional parameter, or of the skill's folder."""

    def __init__(self, node: Node, found: re.Match[bytes], words: list[str], folder: Path) -> None:
        self.start, self.end = (node.start_byte + offset for offset in found.span(1))
        self.text, self.name = found[1].decode(), (found[2] or found[3]).decode()
        place = node.parent
        assert place
        is_quoted = place.type == "string"
        self.is_whole_string = is_quoted and place.text == b'"%s"' % found[1]
        while place.parent and place.type in ("string", "concatenation"):
            place = place.parent
        makes_words = place.type in ("command", "for_statement", "file_redirect") or (
            place.type == "command_name" and self.name == ROOT
        )
        self.is_bare = makes_words and not is_quoted
        self.is_plain = makes_words and not found[4]  # its value, in quotes, can stand for it
        self.values = _values(self.name, words, folder, is_quoted)

    def quoted(self) -> Patch:
        return self.start, self.end, '"$@"' if self.text in ("$*", "${*}") else f'"{self.text}"'

    def filled(self) -> Patch:
        value = shlex.join(self.values)
        if self.is_whole_string:
            return self.start - 1, self.end + 1, value
        return self.start, self.end, value if self.is_bare else f'"{value}"'


def _values(name: str, words: list[str], folder: Path, is_quoted: bool) -> list[str]:
    if name == ROOT:
        return [str(folder)]
    if name == "#":
        return [str(len(words))]
    chosen = words[int(name) - 1 : int(name)] if name.isdigit() else words
    return [" ".join(chosen)] if is_quoted and name != "@" else chosen


def _parameter(node: Node) -> re.Match[bytes] | None:
    is_expansion = node.type in ("simple_expansion", "expansion")
    return re.match(PARAMETER.encode(), node.text or b"") if is_expansion else None


def _moves_parameters(node: Node) -> bool:
    """Whether `$1` may mean something else after this, or the words are read without a name."""
    if node.type == "for_statement":
        return node.child_by_field_name("value") is None
    if node.type == "command":
        name, *rest = (node.text or b"").split() or [b""]
        return name in (b"shift", b"getopts") or (name == b"set" and b"--" in rest)
    return node.type == "function_definition"


def _patched(source: bytes, patches: list[Patch]) -> str:
    for start, end, text in sorted(patches, reverse=True):
        source = source[:start] + text.encode() + source[end:]
    return source.decode()
