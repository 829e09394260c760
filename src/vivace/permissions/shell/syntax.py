"""Parses shell lines with tree-sitter, and detects where its grammar differs from bash."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

TEXTS = ("string", "heredoc_body")  # what lies between their children is text, not blanks
ONE_LINE = ("command", "file_redirect", "herestring_redirect", "redirected_statement")
EXPANSIONS = ("expansion", "arithmetic_expansion", "subscript")


@cache
def _language() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def parse(source: bytes) -> "Node":
    from tree_sitter import Parser

    # The grammar drops the dash of `python - <<EOF`. Any other letter keeps its place in the tree.
    return Parser(_language()).parse(source.replace(b" - <<", b" _ <<")).root_node


def text_of(node: "Node", source: bytes) -> str:
    return source[node.start_byte : node.end_byte].decode(errors="replace")


def descend(root: "Node") -> Iterator["Node"]:
    """Yields every node in source order. It does not recurse, since nesting has no limit."""
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children)


def agrees_with_bash(root: "Node", source: bytes) -> bool:
    """Whether bash would find the same words and commands as the tree has."""
    if root.has_error or b"\0" in source:
        return False
    if (source[: root.start_byte] + source[root.end_byte :]).strip(b" \t\n"):
        return False
    stack = [(root, False)]
    while stack:
        node, is_expanded = stack.pop()
        if not _node_agrees(node, source, is_expanded):
            return False
        if node.type in EXPANSIONS or node.type == "command_substitution":
            is_expanded = node.type in EXPANSIONS
        is_quoted = node.type == "heredoc_redirect" and _has_quoted_delimiter(node, source)
        children = (c for c in node.children if not (is_quoted and c.type == "heredoc_body"))
        stack += ((child, is_expanded) for child in children)
    return True


def _node_agrees(node: "Node", source: bytes, is_expanded: bool) -> bool:
    kind = node.type
    if kind in TEXTS:
        return not any(map(_substitutes, _gaps(node, source)))
    if not node.child_count:
        return _leaf_agrees(node, source, is_expanded)
    if kind == "heredoc_redirect" and not _ends_as_in_bash(node, source):
        return False
    if kind == "command_substitution" and node.children[0].type.endswith("`"):
        inside = source[node.children[0].end_byte : node.end_byte - 1]
        if b"`" in inside or b"\\" in inside:
            return False
    blanks = b" \t" if kind in ONE_LINE else b" \t\n"
    joined = [gap.replace(b"\\\n", b"") for gap in _gaps(node, source) if gap]
    return all(gap and not gap.strip(blanks) for gap in joined)


def _leaf_agrees(node: "Node", source: bytes, is_expanded: bool) -> bool:
    text = source[node.start_byte : node.end_byte]
    if node.type == "comment":
        return source[node.start_byte - 1 : node.start_byte] in b" \t\n;"
    if node.type in ("raw_string", "ansi_c_string") and not is_expanded:
        return True  # within ${...}, single quotes may be ordinary characters
    if not node.is_named:
        return node.type != "``"
    bare = _without_escapes(text)
    if node.type == "word" and not is_expanded and any(c in bare for c in b" \t\n;&|<>()'\""):
        return False
    return not _substitutes(text)


def _gaps(node: "Node", source: bytes) -> Iterator[bytes]:
    position = node.start_byte
    for child in node.children:
        yield source[position : child.start_byte]
        position = child.end_byte
    yield source[position : node.end_byte]


def _without_escapes(text: bytes) -> bytes:
    first, *rest = text.replace(b"\\\\", b"_").split(b"\\")
    return first + b"".join((b"" if part[:1] == b"\n" else b"_") + part[1:] for part in rest)


def _substitutes(text: bytes) -> bool:
    """Whether text that the grammar took for plain would run or evaluate something."""
    bare = _without_escapes(text)
    return any(mark in bare for mark in (b"`", b"$(", b"${", b"$["))


def _has_quoted_delimiter(heredoc: "Node", source: bytes) -> bool:
    starts = (text_of(child, source) for child in heredoc.children if child.type == "heredoc_start")
    return any(mark in start for start in starts for mark in "'\"\\")


def _ends_as_in_bash(heredoc: "Node", source: bytes) -> bool:
    """Whether a here-document ends where bash would end it.

    The grammar also ends one at a line that merely resembles the delimiter.
    """
    parts = {child.type: child for child in heredoc.children}
    if "heredoc_start" not in parts or "heredoc_end" not in parts:
        return False
    delimiter = text_of(parts["heredoc_start"], source).strip("'\"\\")
    end = parts["heredoc_end"].end_byte
    text = source[parts["heredoc_start"].end_byte : end].decode(errors="replace")
    if "\\\n" in text and not _has_quoted_delimiter(heredoc, source):
        return False
    lines = [line.lstrip("\t" if "<<-" in parts else "") for line in text.split("\n")[1:]]
    return (
        delimiter.replace("-", "").replace("_", "").isalnum()
        and lines[-1:] == [delimiter]
        and delimiter not in lines[:-1]
        and source[end : end + 1] in b"\n"
    )
