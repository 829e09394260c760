"""Finds every command and redirection in a shell line."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING

from msgspec import Struct

from vivace.permissions.shell.launchers import launched_by
from vivace.permissions.shell.syntax import agrees_with_bash, descend, parse, text_of
from vivace.permissions.shell.words import UNKNOWN, Word, read_word
from vivace.permissions.shell.wrappers import Inner, unwrap

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_LINE = 200_000  # characters; a longer line counts as unparsed
MAX_LAUNCHED = 200  # commands; launchers in launchers multiply the guesses
MAX_NESTING = 16  # of wrappers, shells and substitutions

COMMANDS = ("command", "declaration_command", "unset_command")
REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
SUBSTITUTIONS = ("command_substitution", "process_substitution")
# Syntax that can set a variable, repeat, evaluate text or outlive the line.
COMPLEX_SYNTAX = (
    *("for_statement", "c_style_for_statement", "while_statement", "function_definition"),
    *("arithmetic_expansion", "subscript", "array", "((", "[[", "&"),
)
# As a command's name, one of these shows that the grammar missed a construct.
RESERVED = "! { } [[ ]] case coproc do done elif else esac fi for function if then until while"


class Command(Struct, frozen=True):
    """One simple command: its words, and the variable assignments before them."""

    parts: tuple[Word, ...]  # none for a bare assignment
    assignments: tuple[str, ...] = ()
    is_transparent: bool = False  # it does nothing but run the command listed after it
    is_wrapper: bool = False  # it runs another command that is listed, or launched
    has_input: bool = False  # from a pipe, a file or a here-document

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(part.text for part in self.parts)

    @property
    def is_literal(self) -> bool:
        """Whether no word holds a variable, a substitution, braces or a glob."""
        return all(part.is_literal for part in self.parts)

    @property
    def has_computed_name(self) -> bool:
        return bool(self.parts) and not self.parts[0].is_literal

    @property
    def source(self) -> str:
        return " ".join(part.source for part in self.parts)


class Redirect(Struct, frozen=True):
    """A redirection to or from a file. Those between descriptors or to /dev/null are left out."""

    target: Word
    writes: bool


class ShellLine(Struct, frozen=True):
    """The commands and redirections of a line, and how far its syntax is understood."""

    is_parsed: bool  # if not, `commands` has only what could be made out
    commands: tuple[Command, ...] = ()
    redirects: tuple[Redirect, ...] = ()
    launched: tuple[Command, ...] = ()  # what `npx` and its like may run, for deny and ask rules
    is_simple: bool = False  # one command of literal words, and nothing else
    is_plain: bool = False  # its syntax does nothing but run the commands and redirections
    starts_in_sequence: bool = (
        False  # the first command ends, in this shell, before any other starts
    )


@lru_cache(maxsize=128)
def analyse(line: str) -> ShellLine:
    if len(line) > MAX_LINE:
        return ShellLine(is_parsed=False)
    found = _CommandFinder()
    root = found.read(line, 0)
    top = [node for node in root.children if node.type != "comment"]
    is_simple = (
        [node.type for node in top] == ["command"]
        and not any(node.type in REDIRECTS for node in top[0].children)
        and [(c.is_literal, c.assignments) for c in found.commands] == [(True, ())]
    )
    first = found.commands[0].source if found.commands else ""
    before, _, after = line.lstrip().partition(first or line or " ")
    return ShellLine(
        found.is_parsed,
        tuple(found.commands),
        tuple(found.redirects),
        tuple(found.launched),
        is_simple=found.is_parsed and is_simple,
        is_plain=found.is_parsed and found.is_plain,
        starts_in_sequence=not before and after.lstrip(" ").startswith(("&&", ";", "\n")),
    )


class _CommandFinder:
    """Walks a syntax tree, and collects its commands and redirections."""

    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.redirects: list[Redirect] = []
        self.launched: list[Command] = []
        self.is_parsed = self.is_plain = True

    def read(self, line: str, depth: int, has_input: bool = False) -> "Node":
        source = line.encode(errors="replace")
        root = parse(source)
        self.is_parsed &= agrees_with_bash(root, source)
        misplaced: dict[int, list[Node]] = {}
        taken: set[int] = set()
        enclosing: list[int] = []  # where each substitution around this node ends
        fed: set[int] = {root.id} if has_input else set()
        for node in descend(root):
            fed.update(child.id for child in _fed_children(node, node.id in fed))
            if node.type in SUBSTITUTIONS:
                enclosing = [end for end in enclosing if end > node.start_byte] + [node.end_byte]
                if len(enclosing) > MAX_NESTING:
                    self.is_parsed = False
                    break
            self.is_plain &= not _is_complex(node)
            if node.type == "redirected_statement":
                self._reassign_misplaced(node, misplaced)
            elif node.type == "file_redirect":
                self._redirect(node, source)
            elif node.type in COMMANDS:
                taken.update(child.id for child in node.children)
                nodes = [*node.children, *misplaced.pop(node.id, [])]
                self._command(nodes, source, depth, node.id in fed or any(map(_is_input, nodes)))
            elif node.type == "test_command" and node.children[0].type == "[":
                self._test(node, source)
            elif node.type == "variable_assignment" and node.id not in taken:
                self.commands.append(Command((), (text_of(node, source),)))
            elif node.type == "for_statement":
                self.commands.append(Command((), (f"{text_of(node.children[1], source)}=",)))
        return root

    def _reassign_misplaced(self, statement: "Node", misplaced: dict[int, list["Node"]]) -> None:
        """Gives the words after a redirection back to their command.

        In `a >f b`, the grammar gives `b` to the redirection, but bash gives it to `a`.
        """
        words = [word for child in statement.children for word in _misplaced_words(child)]
        owner = statement.child_by_field_name("body") if words else None
        while owner and owner.type in ("list", "pipeline", "negated_command"):
            owner = owner.children[-1]
        if owner and owner.type in COMMANDS:
            misplaced[owner.id] = words
        elif words:
            self.is_parsed = False

    def _redirect(self, node: "Node", source: bytes) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        destination = node.child_by_field_name("destination")
        if destination is None or operator.endswith("-"):
            return
        target = read_word(text_of(destination, source))
        is_descriptor = operator.endswith("&") and (target.text.isdigit() or target.text == "-")
        is_pipe = destination.type == "process_substitution"
        if not (is_descriptor or is_pipe or target.text == "/dev/null"):
            self.redirects.append(Redirect(target, writes=">" in operator))

    def _command(self, nodes: list["Node"], source: bytes, depth: int, has_input: bool) -> None:
        leading = list(takewhile(lambda n: n.type in ("variable_assignment", *REDIRECTS), nodes))
        assignments = tuple(text_of(node, source) for node in leading if node.type not in REDIRECTS)
        self.is_parsed &= not any(map(_misplaced_words, nodes))
        rest = [node for node in nodes[len(leading) :] if node.type not in REDIRECTS]
        self._add(self._words(rest, source), assignments, depth, has_input)

    def _test(self, node: "Node", source: bytes) -> None:
        """Adds `[ ... ]` as a command.

        The grammar reads `[ a > b ]` as a comparison, but in bash it writes the file b.
        """
        nodes, stack = [], [node]
        while stack:
            part = stack.pop()
            if part is node or part.type.endswith("_expression"):
                stack += reversed(part.children)
            else:
                nodes.append(part)
        self.is_parsed &= not any(c in n.type for n in nodes if not n.is_named for c in "<>&|()")
        self.is_parsed &= "\n" not in text_of(node, source)
        self.is_parsed &= not any(n.type in ("regex", "redirected_statement") for n in nodes)
        self.commands.append(Command(tuple(self._words(nodes, source))))

    def _words(self, nodes: Sequence["Node"], source: bytes) -> list[Word]:
        """Turns nodes into words. Adjacent nodes make one word."""
        spans: list[tuple[int, int]] = []
        for node in nodes:
            is_adjacent = spans and spans[-1][1] == node.start_byte
            spans.append((spans.pop()[0] if is_adjacent else node.start_byte, node.end_byte))
            self.is_parsed &= node.type != "subshell"
        words = []
        for start, end in spans:
            text = source[start:end].decode(errors="replace")
            if source[end : end + 1] in (b"<", b">"):
                # A descriptor, or a variable that is to receive one.
                self.is_plain &= not text.endswith("}")
                if text.isdigit():
                    continue
            words.append(read_word(text))
        return words

    def _add(
        self, words: Sequence[Word], assignments: tuple[str, ...], depth: int, has_input: bool
    ) -> None:
        if depth > MAX_NESTING or (words and words[0].source in RESERVED.split()):
            self.is_parsed = False
            return
        inner, is_transparent = unwrap(words) if words else ([], False)
        launched = launched_by(words) if words else []
        is_wrapper = bool(inner or launched)
        self.commands.append(
            Command(tuple(words), assignments, is_transparent, is_wrapper, has_input)
        )
        for command in inner:
            self._add_inner(command, assignments, depth + 1, has_input)
        for command in launched:
            if len(self.launched) > MAX_LAUNCHED:
                self.is_parsed = False
                return
            found = _CommandFinder()
            found._add_inner(command, assignments, depth + 1, has_input)
            self.launched += [*found.commands, *found.launched]
            if not found.is_parsed:
                self.launched.append(Command((UNKNOWN,)))

    def _add_inner(
        self, command: Inner, assignments: tuple[str, ...], depth: int, has_input: bool
    ) -> None:
        if isinstance(command, str):
            self.read(command, depth, has_input)
        else:
            own = tuple(w.text for w in takewhile(_is_assignment, command))
            self._add(command[len(own) :], assignments + own, depth, has_input)


def _fed_children(node: "Node", is_fed: bool) -> list["Node"]:
    """Returns the children whose commands may get input from the line."""
    # The grammar puts the rest of `cat <<EOF | sh` inside the here-document.
    if is_fed or node.type in ("heredoc_redirect", "process_substitution", "function_definition"):
        return node.children
    if node.type == "pipeline":
        return node.children[1:]
    is_redirected = node.type != "command" and any(map(_is_input, node.children))
    return node.children if is_redirected else []


def _is_input(node: "Node") -> bool:
    return node.type in REDIRECTS and any(child.type.startswith("<") for child in node.children)


def _misplaced_words(node: "Node") -> list["Node"]:
    """Returns the command's words that the grammar has put inside a redirection."""
    if node.type == "file_redirect":
        closes = any(child.type in (">&-", "<&-") for child in node.children)
        return node.children_by_field_name("destination")[0 if closes else 1 :]
    if node.type == "heredoc_redirect":
        inner = [word for child in node.children for word in _misplaced_words(child)]
        return node.children_by_field_name("argument") + inner
    return []


def _is_assignment(word: Word) -> bool:
    return "=" in word.text.partition("/")[0]


def _is_complex(node: "Node") -> bool:
    if node.type == "expansion":
        return [child.type for child in node.children] != ["${", "variable_name", "}"]
    if node.type in ("heredoc_body", "herestring_redirect"):
        return any(inner.type == "variable_name" for inner in descend(node))
    return node.type in COMPLEX_SYNTAX
