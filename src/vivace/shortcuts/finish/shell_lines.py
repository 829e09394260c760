"""Splits a shell line into steps, and says what can prove that every one of them succeeded."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from vivace.permissions.shell.parsing import COMMANDS, SUBSTITUTIONS, analyse
from vivace.permissions.shell.syntax import descend, parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# Syntax whose commands' statuses neither the exit code nor a trap would show.
OPAQUE_SYNTAX = (
    *("if_statement", "case_statement", "for_statement", "c_style_for_statement"),
    *("while_statement", "function_definition", "process_substitution", "&"),
)
GROUPS = ("subshell", "compound_statement")
# The exit code is that of what follows these, whatever happened before them.
MASKING = (";", "||", "|", "|&")
# These only supply a word, and check nothing. A commit message is often `"$(cat <<EOF ...)"`.
HARMLESS_SUBSTITUTION = r"\$\(\s*(?:(?:pwd|mktemp|nproc|date|dirname|basename)[ )]|cat\s*<<)"
NOTHING_IS_LEFT = r"! +(?:git grep|grep|rg) "  # the one negation that is a check
SHELLS = ("bash", "sh", "zsh", "dash", "ksh")
# These run commands that the line does not show, or would disturb the traps.
OPAQUE_PROGRAMS = ("eval", "exec", "trap")
FIND_ACTIONS = ("-exec", "-execdir")
# A trap would change `$_`, and be printed by `set -x`.
SEES_TRAPS = r"\$\{?(?:_\b|BASH_COMMAND)|\bset\s[^;&|\n]*(?:-\w*[xvT]|xtrace|functrace)"
REDIRECTS = rb"(?:[ \t]*[\d&]?(?:>>?|<<?-?)[ \t]*&?[^\s;&|()<>]+)*"


class Step(NamedTuple):
    command: str
    redirects: str  # those behind it, as written

    @property
    def is_saved(self) -> bool:
        """Whether its output goes to a file."""
        return bool(re.search(r"(?<![2>])>>?(?![>&]|\s*/dev/)", self.redirects))


class Proof(Enum):
    EXIT_CODE = auto()  # the line succeeds only if every part does
    STATUSES = auto()  # each part's status must be recorded
    NONE = auto()  # a failure can stay hidden


def proof_for(line: str) -> Proof:
    analysis = analyse(line)
    if not analysis.is_parsed or any(_hides_commands(c.words) for c in analysis.commands):
        return Proof.NONE
    source = line.encode(errors="replace")
    nodes = list(descend(parse(source)))
    if any(_is_opaque(node, source) for node in nodes):
        return Proof.NONE
    if not any(map(_masks, nodes)):
        return Proof.EXIT_CODE
    escapes_traps = any(node.type in (*GROUPS, "negated_command") for node in nodes)
    return Proof.NONE if escapes_traps or re.search(SEES_TRAPS, line) else Proof.STATUSES


def steps_of(line: str) -> Iterator[Step]:
    """The line's simple commands, except the negated ones and those that filter a pipe."""
    source = line.encode(errors="replace")
    is_piped, skip_to = False, 0
    for node in descend(parse(source)):
        if node.start_byte < skip_to:
            continue
        if node.type in ("|", "|&"):
            is_piped = True
        elif node.type == "negated_command":
            skip_to = node.end_byte
        elif node.type in COMMANDS:
            if not is_piped:
                behind = re.compile(REDIRECTS).match(source, node.end_byte)
                yield Step(text_of(node, source), behind[0].decode() if behind else "")
            is_piped, skip_to = False, node.end_byte


def _is_opaque(node: "Node", source: bytes) -> bool:
    if node.type in OPAQUE_SYNTAX:
        return True
    if node.type == "negated_command":
        return not re.match(NOTHING_IS_LEFT, text_of(node, source))
    if node.type not in SUBSTITUTIONS:
        return False
    commands = sum(inner.type in COMMANDS for inner in descend(node))
    return commands != 1 or not re.match(HARMLESS_SUBSTITUTION, text_of(node, source))


def _masks(node: "Node") -> bool:
    if node.type in ("program", *GROUPS):  # a newline separates statements, but is no node
        return sum(child.type != "comment" for child in node.named_children) > 1
    return node.type in MASKING


def _hides_commands(words: tuple[str, ...]) -> bool:
    names = [PurePath(word).name for word in words]
    # `bash script.sh` is a program like any other. With `-c` or no file, the script is inline.
    followers = (words[at + 1 : at + 2] for at, name in enumerate(names) if name in SHELLS)
    return (
        any(not after or after[0].startswith("-") for after in followers)
        or any(name in OPAQUE_PROGRAMS for name in names[:1])
        or ("find" in names and any(word in FIND_ACTIONS for word in words))
    )
