"""Rewrites a line without its loops, variables and `xargs`, so that its words are known.

The result is only judged, never run. It does all that the line may do, and perhaps more, provided
that it only reads: otherwise, the files and the answers that it was built from may change.
"""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from tree_sitter import Node

from vivace.permissions.secrets import looks_secret
from vivace.permissions.shell import programs
from vivace.permissions.shell.effects import effects_of
from vivace.permissions.shell.git import git_is_inert, run_git
from vivace.permissions.shell.listers import Listing, is_filter, listing_of
from vivace.permissions.shell.options import Arguments
from vivace.permissions.shell.parsing import REDIRECTS, analyse
from vivace.permissions.shell.syntax import descend, parse, text_of
from vivace.permissions.shell.words import Word, expand, read_word
from vivace.workspace.folders import real

MAX_PASSES = 12
MAX_VALUES = 200  # of one loop
MAX_CHARS = 40_000
MAY_READ = (*programs.READERS, "git", "find", "xargs", "read", "test", "[", "timeout", "time")
# Variables that neither bash nor a read-only program looks at.
OWN_VARIABLE = r"[a-z][a-z0-9_]*|[A-Z]|BASE|BRANCH|COMMIT|DIR|FILES?|LOG|REPO|ROOT|SHA|SRC"
# Programs that treat any number of further operands alike.
CONSUMERS = (
    "basename cat dirname du echo egrep file grep head ls md5sum realpath rg sha256sum stat tail wc"
)
XARGS_OPTIONS = "-r -ILnP= --no-run-if-empty --null"
GIT_QUERY = r"git (?:rev-parse|merge-base|branch --show-current)(?: [-\w./~^@]+)*"
GIT_COMMITS = r"git (?:rev-list|log(?=.* --format=%[hH]))(?: [-\w./~^@]+| --format=%[hH])*"
COMPARERS = ("cmp", "comm", "diff", "paste")
BRACES = r"([\w./*-]*)\{([\w./*-]+(?:,[\w./*-]+)+)\}([\w./*-]*)"
PIPE = rb"\s*(?:2> ?/dev/null\s*)?\|\s*"
# Commands in a `while read` loop that cannot take half a line of its input.
KEEPS_LINES = (
    r"(?:echo|printf|cat|wc|ls|stat|basename|dirname|du) .*"
    r"""|(?:head(?: -n)?(?: -?\d+)?"""
    r"""|(?:grep|sed|awk)(?: -[cEilnq]+)* (?:\w+|'[^-'][^']*'|"\w[^"]*"))"""
    r' "?\$\w+"?'
)
UNKNOWN_TEXT = "$(true)"  # stands for a value that is not known, and is no secret

Patch = tuple[int, int, str]
Value = str | None  # None is one that is not known


class _Unsure(Exception):
    """The line has no plain form that is sure to cover it."""


def unrolled(line: str, folder: Path) -> str | None:
    """Returns the line's plain form, or None if it has no other."""
    names = (command.words[0] for command in analyse(line).commands if command.words)
    if not all(name in MAY_READ for name in names):
        return None
    plain = line
    try:
        for _ in range(MAX_PASSES):
            if len(plain) > MAX_CHARS or not analyse(plain).is_parsed:
                return None
            if (simpler := _Pass(plain, folder).result()) == plain:
                return None if plain == line else plain
            plain = simpler
    except (_Unsure, OSError, ValueError, subprocess.SubprocessError):
        return None
    return None


class _Pass:
    """One step of the rewriting. It undoes the first kind of construct that the line still has."""

    def __init__(self, line: str, start: Path) -> None:
        self.line, self.source, self.start = analyse(line), line.encode(), start
        self.root = parse(self.source)
        self.nodes = list(descend(self.root))
        self.commands = [node for node in self.nodes if node.type == "command"]

    def result(self) -> str:
        rewrites = (self._constant, self._assignment, self._loop, self._arguments)
        for rewrite in (*rewrites, self._fed, self._test):
            patches: list[Patch] = []
            for node in self.nodes:
                if not patches or node.start_byte >= patches[-1][1]:
                    patches += rewrite(node)
            if patches:
                return self._patched(0, len(self.source), patches)
        return self.source.decode()

    def _constant(self, node: Node) -> Iterator[Patch]:
        """Fills in $HOME, $PWD and the answers of `$(git rev-parse …)` and its like."""
        text = self._text(node).strip()
        inner = text[2:-1] if node.type == "command_substitution" and text[0] == "$" else ""
        if self._variable(node) == "HOME" and "HOME" in os.environ:
            yield self._filled(node, os.environ["HOME"])
        elif (self._variable(node) == "PWD" or inner == "pwd") and (here := self._folder(node)):
            yield self._filled(node, str(here))
        elif re.fullmatch(GIT_QUERY, inner) and (output := self._git_output(inner, node)):
            yield self._filled(node, output.rstrip("\n"))

    def _git_output(self, command: str, node: Node) -> str | None:
        words, here = [Word(word, word) for word in command.split()], self._folder(node)
        if here and effects_of(words).is_read_only and git_is_inert(here):
            return run_git(here, "--no-optional-locks", *command.split()[1:])
        return None

    def _arguments(self, node: Node) -> Iterator[Patch]:
        """Expands one pair of braces, or moves each `<(…)` out of a command that compares."""
        if node.type != "command":
            return
        texts = [self._text(child) for child in node.children]
        inputs = [self._text(c) for c in node.children if c.type == "process_substitution"]
        if inputs and texts[0] in COMPARERS and self._words(node):
            plain = " ".join("/dev/null" if text in inputs else text for text in texts)
            yield node.start_byte, node.end_byte, f"{{ : {' '.join(inputs)}; {plain}; }}"
            return
        for child, text in zip(node.children[1:], texts[1:], strict=True):
            if (found := re.fullmatch(BRACES, text)) and self._words(node):
                forms = (found[1] + one + found[3] for one in found[2].split(","))
                yield child.start_byte, child.end_byte, " ".join(forms)

    def _assignment(self, node: Node) -> Iterator[Patch]:
        """Replaces `name=value`, where it is sure to take effect, and its later uses."""
        if node.type != "variable_assignment":
            return
        statement = node
        while statement.parent and statement.parent.type in (
            "list",
            "pipeline",
            "redirected_statement",
        ):
            statement = statement.parent
        block = statement.parent
        is_first = statement.start_byte == node.start_byte
        ends = re.match(rb" *(?:;|&&|\n)", self.source[node.end_byte :])
        if not (block and block.type in ("program", "compound_statement") and is_first and ends):
            return
        name, _, source = self._text(node).partition("=")
        word = read_word(source)
        is_known = word.is_literal and "~" not in word.text[word.has_tilde :]
        value = expand(word, None)[0].text if is_known else None
        rest = self._bound(name, value, node.end_byte, block.end_byte)
        yield node.start_byte, block.end_byte, f": {source}{rest}"

    def _loop(self, node: Node) -> Iterator[Patch]:
        """Writes a loop's body once for each value."""
        body = node.child_by_field_name("body")
        if not body or body.type != "do_group":
            return
        if node.type == "for_statement" and node.children[0].type == "for":
            items = node.children_by_field_name("value")
            name, head = self._text(node.children[1]), " ".join(map(self._text, items))
            values = [value for item in items for value in self._values(item)]
        elif reads := re.match(
            r"while (?:IFS= )?read (?:-r )?(\w+)\s*[;\n]\s*do\b", self._text(node)
        ):
            inside = (c for c in self.commands if body.start_byte < c.start_byte < body.end_byte)
            keeps_lines = all(re.fullmatch(KEEPS_LINES, self._text(c)) for c in inside)
            name, head = reads[1], ""
            values = _whole_values(self._piped_into(node) if keeps_lines else None)
        else:
            return
        if len(values) > MAX_VALUES:
            raise _Unsure
        start, end = body.children[0].end_byte, body.children[-1].start_byte
        copies = (f"{{ {self._bound(name, v, start, end)}\n}}\n" for v in values or [None])
        yield node.start_byte, node.end_byte, f"{{ : {head}\n{''.join(copies)}}}"

    def _values(self, item: Node) -> list[Value]:
        if item.type == "command_substitution":
            inner = self._text(item)[2:-1]
            output = self._git_output(inner, item) if re.fullmatch(GIT_COMMITS, inner) else None
            if output and re.fullmatch(r"[0-9a-f\n]+", output):
                return list(output.split())
            return _whole_values(self._substituted(item))
        words = expand(read_word(self._text(item)), self._folder(item))
        return [None if word.is_computed else word.text for word in words]

    def _fed(self, node: Node) -> Iterator[Patch]:
        """Gives a command the paths that `xargs`, `find -exec` or a last `$(…)` may give it."""
        if node.type != "command" or not (words := self._words(node)):
            return
        texts, last = [word.text for word in words], node.children[-1]
        if texts[0] == "xargs":
            # Arguments takes a digit for a count.
            rest = [
                Word("--null") if word.text in ("-0", "-0r", "-r0") else word for word in words[1:]
            ]
            arguments = Arguments(rest, XARGS_OPTIONS, stops=True)
            listing, inner, first = self._piped_into(node), arguments.operands, ":"
            if not listing or not arguments.is_understood:
                return
            is_null = arguments.has("--null")
            if is_null != listing.ends_with_null or not (is_null or listing.survives_splitting):
                return
            marks = [word.text for word in arguments.values("-I")]
            inner = _before_mark(inner, marks[-1]) if marks else inner
        elif texts[0] == "find" and "-exec" in texts and texts[-1] in (";", "+"):
            at = texts.index("-exec")
            first = " ".join([*(word.source for word in words[:at]), "-print"])
            listing = self._listing([*words[:at], Word("-print")], node)
            inner = _before_mark(words[at + 1 : -1], "{}")
        elif last.type == "command_substitution" and texts[0] != "echo":
            listing, inner, first = self._substituted(last), words[:-1], f": {self._text(last)}"
        else:
            return
        if listing and _is_consumer(inner):
            # The search stands for reading them all. A search skips links and may pass secrets.
            folder = self._folder(node) or self.start
            special = (
                p for p in listing.paths if os.path.islink(folder / p) or looks_secret(PurePath(p))
            )
            bare = " ".join(word.source for word in inner)  # it may also be given nothing
            fed = f"{bare}; {bare} /dev/null {shlex.join(special)}"
            search = f"grep -r x -- {shlex.join(listing.starts)}"
            yield node.start_byte, node.end_byte, f"{{ {first}; {search}; {fed}; }}"

    def _test(self, node: Node) -> Iterator[Patch]:
        """Rewrites a test of a file. Other tests in `[[` may evaluate their words."""
        is_test = node.type == "test_command"
        if is_test and (
            found := re.fullmatch(r"\[\[ ((?:! )?-[defsL] \S+) \]\]", self._text(node))
        ):
            yield node.start_byte, node.end_byte, f"test {found[1]}"

    def _piped_into(self, node: Node) -> Listing | None:
        """Returns the paths that may come down the pipe to this node."""
        around = (one for one in self.nodes if one.start_byte <= node.start_byte < one.end_byte)
        redirects = (self._text(c) for one in around for c in one.children if c.type in REDIRECTS)
        has_other_input = any(re.match(r"\d*<|0>", text) for text in redirects)
        before = self._before_pipe(node)
        return self._printed_by(before)[0] if before and not has_other_input else None

    def _substituted(self, node: Node) -> Listing | None:
        """Returns the words that an unquoted `$(…)` may stand for."""
        for last in self.commands:
            if re.fullmatch(
                rb"\s*(?:2> ?/dev/null\s*)?\)", self.source[last.end_byte : node.end_byte]
            ):
                listing, first = self._printed_by(last)
                is_alone = self.source[node.start_byte : first.start_byte].strip() == b"$("
                if (
                    listing
                    and is_alone
                    and listing.survives_splitting
                    and not listing.ends_with_null
                ):
                    return None if re.search(r"[*?[]", "".join(listing.paths)) else listing
        return None

    def _printed_by(self, node: Node) -> tuple[Listing | None, Node]:
        """Returns the paths that a command prints, and the command that first listed them."""
        while is_filter(self._words(node)) and (before := self._before_pipe(node)):
            node = before
        return self._listing(self._words(node), node), node

    def _before_pipe(self, node: Node) -> Node | None:
        gaps = ((one, self.source[one.end_byte : node.start_byte]) for one in self.commands)
        return next((one for one, gap in gaps if re.fullmatch(PIPE, gap)), None)

    def _listing(self, words: Sequence[Word], node: Node) -> Listing | None:
        if not words or not (folder := self._folder(node)):
            return None
        return listing_of([match for word in words for match in expand(word, folder)], folder)

    def _words(self, node: Node) -> list[Word]:
        """Returns a command's words, or none if it has more than words."""
        words = tuple(read_word(self._text(child)) for child in node.children)
        is_whole = any(command.parts == words for command in self.line.commands)
        # The grammar gives the words after a redirection to the redirection.
        has_more = any(len(one.children_by_field_name("destination")) > 1 for one in self.nodes)
        return list(words) if is_whole and not has_more else []

    def _folder(self, node: Node) -> Path | None:
        """Returns the folder in which a node runs. Only a `cd` that opens the line is followed."""
        moves = [command for command in self.line.commands if command.words[:1] == ("cd",)]
        if not moves:
            return self.start
        if moves != [self.line.commands[0]] or not self.line.starts_in_sequence:
            return None
        if node.end_byte <= self.commands[0].end_byte:
            return self.start
        words = moves[0].parts[1:]
        if len(words) != 1 or not words[0].is_literal or words[0].text.startswith("-"):
            return None
        target = Path(os.path.normpath(self.start / expand(words[0], None)[0].text))
        is_sure = target == real(self.start / expand(words[0], None)[0].text) and target.is_dir()
        return (
            target if is_sure and os.access(target, os.X_OK) and not os.getenv("CDPATH") else None
        )

    def _bound(self, name: str, value: Value, start: int, end: int) -> str:
        """Returns a stretch of the line, with this value for each use of the variable."""
        inside = [node for node in self.nodes if start <= node.start_byte and node.end_byte <= end]
        setters = (
            n for n in inside if n.type in ("variable_assignment", "for_statement", "command")
        )
        sets = rf"{re.escape(name)}\b[+=[]|(?:for|(?:IFS= )?read(?: -r)?)\s+{re.escape(name)}\b"
        if not re.fullmatch(OWN_VARIABLE, name) or any(
            re.match(sets, self._text(n)) for n in setters
        ):
            raise _Unsure
        uses = [self._filled(node, value) for node in inside if self._variable(node) == name]
        return self._patched(start, end, uses)

    def _variable(self, node: Node) -> str:
        if node.type not in ("simple_expansion", "expansion"):
            return ""
        found = re.fullmatch(r"\s*\$(?:(\w+)|\{(\w+)\})", self._text(node))
        goes_on = re.match(rb"\\\n", self.source[node.end_byte :]) or (
            found and found[1] and re.match(rb"\w", self.source[node.end_byte :])
        )
        return (found[1] or found[2]) if found and not goes_on else ""

    def _filled(self, node: Node, value: Value) -> Patch:
        """Replaces an expansion with its value, in quotes."""
        start = self.source.index(b"$", node.start_byte)
        place = node.parent.type if node.parent else ""
        if value is None:
            return start, node.end_byte, UNKNOWN_TEXT
        if place in ("command", "concatenation") and re.fullmatch(r"[\w./-]*[*?][\w./*?-]*", value):
            return start, node.end_byte, f"''{value}"  # bash expands a glob that a variable holds
        is_one_word = place == "string" or not re.search(r"^$|[\s*?[]", value)
        if not is_one_word or place == "heredoc_body" or re.search(r"['`\\\n]", value):
            raise _Unsure
        return start, node.end_byte, f"\"'{value}'\"" if place == "string" else f"'{value}'"

    def _patched(self, start: int, end: int, patches: list[Patch]) -> str:
        parts = []
        for first, last, text in patches:
            parts += [self.source[start:first].decode(), text]
            start = last
        return "".join(parts) + self.source[start:end].decode()

    def _text(self, node: Node) -> str:
        return text_of(node, self.source)


def _is_consumer(words: Sequence[Word]) -> bool:
    return (
        bool(words) and words[0].text in CONSUMERS.split() and not effects_of(words).follows_links
    )


def _whole_values(listing: Listing | None) -> list[Value]:
    """Returns the values that a loop over these paths may take."""
    if (
        listing
        and listing.is_spelled_alike
        and listing.survives_splitting
        and not listing.ends_with_null
    ):
        return list(listing.paths)
    return [None]


def _before_mark(words: Sequence[Word], mark: str) -> list[Word]:
    """Returns the words before a last placeholder, or none if the placeholder is elsewhere too."""
    texts = [word.text for word in words]
    is_last = texts[-1:] == [mark] and not any(mark in text for text in texts[:-1])
    return list(words[:-1]) if is_last and not {";", "+"} & set(texts) else []
