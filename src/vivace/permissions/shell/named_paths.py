"""Finds the paths that a command names, when it is not known what the command does with them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vivace.permissions.shell import programs
from vivace.permissions.shell.parsing import Command
from vivace.permissions.shell.programs import Use
from vivace.permissions.shell.rule_forms import is_check, routine_length
from vivace.permissions.shell.words import Word, expand, read_word
from vivace.workspace.globs import expand_braces

INTERPRETERS = r"(?:python|perl|ruby|php|lua|sqlite)[\d.]*|node|deno|bun|[gm]?awk|Rscript"
# Their first operand is a subcommand or a script's name, which a folder may happen to share.
WITH_SUBCOMMANDS = "git npm pnpm yarn bun cargo go docker gh pip uv poetry mvn gradle dotnet mise"
QUOTED = r"""(?<=['"])[^'"\s\\]+(?=\\?['"])"""
SEPARATORS = r"[=:,@<>]"  # as in `--file=x`, `HEAD:x`, `x::test` and `@x`
CHANGING_READERS = ("sed", "awk", "gawk", "mawk", "sort", "xxd")  # with other scripts or options


def named_paths(command: Command, line: str, folder: Path | None) -> Iterator[tuple[Use, Path]]:
    """Yields what Read and Edit rules are to judge: each word that is a path, or looks like one."""
    name = "".join(command.words[:1]).rpartition("/")[2]
    if name in f"{programs.COPIERS} {programs.WRITERS}".split():
        return  # what these read and write is known
    job = "".join(command.words[1:2])
    is_git_reader = name == "git" and job in programs.GIT_READERS and job != "config"
    only_reads = (
        is_check(command.words)
        or (name in programs.READERS and name not in CHANGING_READERS)
        or name in programs.OTHER_READERS.split()
        or (is_git_reader and not any(word.startswith("--ou") for word in command.words))
    )
    may_write = not only_reads or name in programs.EDITING_READERS.split()
    for text in dict.fromkeys(_texts(command, name, line, folder)):
        path = Path(text) if text.startswith("/") else folder and folder / text
        if not path or "\0" in text or "\n" in text:
            continue
        exists = os.path.lexists(path)
        # Git also finds files in its history.
        if exists or ("/" in text and " " not in text) or (name == "git" and "." in text):
            yield Use.MAY_READ, path
        if may_write and (exists or re.fullmatch(r"\S*[/.]\S*", text)):
            yield Use.MAY_WRITE, path


def _texts(command: Command, name: str, line: str, folder: Path | None) -> Iterator[str]:
    skipped = max(routine_length(command.words), 1)
    if name in WITH_SUBCOMMANDS.split() and skipped == 1:
        skipped += "".join(command.words[1:2]).isalpha()
    words = [read_word(text.partition("=")[2]) for text in command.assignments]
    # A wrapper's other words belong to the command that it runs, which is judged by itself.
    if not command.is_wrapper or name == "find":
        before = ("", *command.words)
        pairs = list(zip(before, command.parts, strict=False))[skipped:]
        words += [word for option, word in pairs if not _is_message(name, option)]
    for word in words:
        for text in _values(word, folder):
            pieces = [text, *re.split(SEPARATORS, text)] if "://" not in text else []
            pieces += [text[2:]] if re.match(r"-\w", text) else []
            yield from (os.path.expanduser(p) for p in pieces if p and not p.startswith("-"))
    if re.fullmatch(INTERPRETERS, name):  # its script may be in a here-document
        yield from (os.path.expanduser(t) for t in re.findall(QUOTED, line) if set(t) & set("./"))


def _is_message(name: str, option: str) -> bool:
    return name == "git" and option in ("-m", "-am", "--message")


def _values(word: Word, folder: Path | None) -> Iterator[str]:
    """Yields what a word expands to, as far as braces, globs, $HOME and $PWD tell."""
    sources = {word.source}
    if word.is_computed:
        known = {"HOME": str(Path.home()), "PWD": str(folder or ".")}
        source = word.source.replace("$(pwd)", "$PWD")
        source = re.sub(r"\$\{?(HOME|PWD)\b\}?", lambda found: known[found[1]], source)
        with suppress(ValueError):
            sources = expand_braces(source)
    for one in map(read_word, sorted(sources)) if word.is_computed else [word]:
        yield from (match.text for match in expand(one, folder))
