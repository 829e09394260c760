"""The placeholders, shell lines and @paths in the other agents' skills and commands."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from vivace.config.skills import Skill

SHELL_LINE = r"(?ms)^[ \t]*```![ \t]*\n(.*?)\n[ \t]*```|(?<![^\s(])!`([^`\n]+)`"
# A price, such as $1.50 or $1,000, is no placeholder.
PLACEHOLDER = r"\\\$|\$\$|\$(ARGUMENTS\[\d\]|\{CLAUDE_\w+\}|\d(?![.,]?\d)|[A-Za-z_]\w*)"
MENTION = r"(?<![^\s(])@([^\s`,;)]*[^\s`,;).:!?])"
ALL = "ARGUMENTS"


def split(body: str) -> Iterator[tuple[str, bool]]:
    """Yields the body in pieces, each with whether it is a shell line."""
    start = 0
    for found in re.finditer(SHELL_LINE, body):
        yield body[start : found.start()], False
        yield (found[1] or found[2] or "").strip(), True
        start = found.end()
    yield body[start:], False


def shell_lines(body: str) -> list[str]:
    return [text for text, is_line in split(body) if is_line]


class Arguments:
    """The values of a skill's placeholders. A value is put in once, and never looked at again."""

    def __init__(self, skill: Skill, typed: str, root: Path) -> None:
        assert skill.template
        self._is_codex, self.words = skill.template.is_codex, _words(typed)
        self.is_used = False  # whether a placeholder has taken any of what was typed
        # Claude Code first counted from $1, and later from $0. A file shows which it means.
        names = {found[1] for found in re.finditer(PLACEHOLDER, skill.body)}
        first = 0 if "0" in names and not self._is_codex else 1
        self._typed = {ALL: typed} | {str(at): word for at, word in enumerate(self.words, first)}
        self._folders = {"{CLAUDE_SKILL_DIR}": skill.folder, "{CLAUDE_PROJECT_DIR}": root}
        if self._is_codex:
            named = (word.split("=", 1) for word in self.words if re.match(r"[A-Z]\w*=", word))
            self._typed = dict.fromkeys("123456789", "") | dict(named) | self._typed
        else:
            self._typed |= {f"{ALL}[{at}]": word for at, word in enumerate(self.words)}
            for at, name in enumerate(skill.template.argument_names):
                self._typed[name] = "".join(self.words[at : at + 1])

    def fill(self, text: str) -> str:
        """Fills in prose. A placeholder that has no value stays as it is written."""

        def filled(found: re.Match[str]) -> str:
            if found[0] == ("$$" if self._is_codex else "\\$"):
                return "$"
            return found[0] if (value := self._value(found[1])) is None else value

        return re.sub(PLACEHOLDER, filled, text)

    def bind(self, line: str) -> tuple[list[str], str]:
        """Returns the words for `bash -c`, and an equivalent line for the permission check.

        Values are passed as parameters, so that the shell never parses them.
        """
        from vivace.permissions.shell.binding import (
            bind,
            single_quoted,
            whole_words,
            with_marks_expanded,
        )

        values, marks = list[str](), list[str]()

        def parameter(value: str) -> str:
            values.append(value)
            marks.append(f"${{{len(values)}}}")
            return marks[-1]

        def filled(found: re.Match[str]) -> str:
            value, start = self._value(found[1]), len(line[: found.start()].encode())
            if found[1] == ALL and start in bare:
                return " ".join(map(parameter, self.words))
            if value is None and re.fullmatch(rf"\d|{ALL}\[\d\]", found[1] or ""):
                # Within single quotes it is awk's, or the like. Elsewhere it is an empty argument.
                return found[0] if start in quoted else ""
            return found[0] if value is None else parameter(value)

        bare, quoted = whole_words(line), single_quoted(line)
        script = with_marks_expanded(re.sub(PLACEHOLDER, filled, line), marks)
        script, shown = bind(script, values, Path()) if values else (script, script)
        return [script, "bash", *values], shown

    def _value(self, name: str | None) -> str | None:
        if name in self._folders:
            return str(self._folders[name])
        self.is_used |= name in self._typed
        return self._typed.get(name or "")


def _words(typed: str) -> list[str]:
    lexer = shlex.shlex(typed, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:  # an apostrophe, most likely
        return typed.split()
