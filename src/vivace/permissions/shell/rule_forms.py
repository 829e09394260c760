"""The spellings of a command that rules are compared with, and the rule to offer for it."""

import shlex
from itertools import takewhile

from vivace.permissions.rules import EXACT, Rule
from vivace.permissions.shell.options import Arguments
from vivace.permissions.shell.parsing import Command
from vivace.permissions.shell.words import read_word

# Variables that choose which program runs or what it loads.
LOADER_PREFIXES = ("LD_", "DYLD_", "GIT_", "BASH", "NPM_CONFIG_", "PERL5", "XDG_")
LOADER_SUFFIXES = ("PATH", "HOME", "_OPTIONS", "OPT", "OPTS", "PAGER", "EDITOR", "WRAPPER", "PROXY")
LOADER_VARIABLES = ("ENV", "IFS", "PS4", "SHELL", "CC", "CXX", "GOFLAGS", "MAKEFLAGS", "GLOBIGNORE")

# Commands that do one job whatever their arguments, so that a rule may leave those open.
ROUTINES = (
    *(f"{tool} {job}" for tool in ("npm", "pnpm", "yarn", "bun") for job in ("test", "lint")),
    *(f"cargo {job}" for job in ("build", "check", "clippy", "fmt", "test")),
    *(f"go {job}" for job in ("build", "fmt", "test", "vet")),
    *(f"git {job}" for job in ("add", "commit", "status", "switch")),
    *("pytest", "unittest", "mypy", "pyright", "ruff", "black", "flake8", "tsc", "eslint"),
    *(f"{tool} test" for tool in ("dart", "deno", "dotnet", "flutter", "mix", "rails", "swift")),
    *("prettier", "jest", "vitest", "rspec", "phpunit", "mkdir", "dotnet build", "mvn test"),
)
LAUNCHERS = ("python -m", "python3 -m", "uv run", "poetry run", "npx", "pnpm exec", "bundle exec")
SCRIPT_RUNNERS = ("npm run", "pnpm run", "yarn run", "bun run", "make", "just")  # then its name
TARGET_RUNNERS = ("make", "just", "mvn")  # each further argument is another job
FORMATTERS = ("fmt", "ruff", "black", "eslint", "prettier", "mkdir", "lint")  # routines that write
DISCARDERS = (
    *("rm", "rmdir", "unlink", "shred", "truncate", "mv", "find", "rsync"),
    *(f"git {job}" for job in ("clean", "reset", "checkout", "restore", "rm")),
)


def allows(rule: Rule, command: Command) -> bool:
    """Whether an allow rule covers the command."""
    forms = exact_forms(command) if rule.is_exact else allowed_forms(command)
    return any(map(rule.covers_command, forms))


def exact_forms(command: Command) -> list[str]:
    """Returns the spellings that an exact allow rule may match, with every assignment.

    There are none if the command's words do not tell all that it is given.
    """
    is_computed = any(part.is_computed for part in command.parts) or any(
        read_word(text).is_computed for text in command.assignments
    )
    return [] if is_computed or command.has_input else _with_assignments(command)


def allowed_forms(command: Command) -> list[str]:
    """Returns the spellings of a command that an allow rule may match.

    A rule may leave out leading assignments, unless they could change what runs.
    """
    whole = _with_assignments(command)
    return whole if changes_what_runs(command) else whole + _spellings(command)


def _spellings(command: Command) -> list[str]:
    return [command.source, *([shlex.join(command.words)] if command.is_literal else [])]


def _with_assignments(command: Command) -> list[str]:
    return [" ".join([*command.assignments, form]).strip() for form in _spellings(command)]


def restricted_forms(command: Command) -> list[str]:
    """Returns the spellings of a command that a deny or ask rule may match.

    These also leave out quotes, the program's folder and git's own options.
    """
    if not command.parts:
        return list(command.assignments)
    name, rest = command.words[0].rpartition("/")[2], command.parts[1:]
    forms = [*allowed_forms(command), command.source, " ".join(command.words)]
    forms.append(" ".join([name, *command.words[1:]]))
    if name == "git":
        operands = Arguments(rest, "-cC= --git-dir= --work-tree=", stops=True).operands
        forms.append(" ".join([name, *(word.text for word in operands)]))
    return forms


def known_start(command: Command) -> str:
    """Returns the command's words up to the first that is only known when the line runs."""
    name, *rest = [w.text for w in takewhile(lambda w: not w.is_computed, command.parts)] or [""]
    return " ".join([name.rpartition("/")[2], *rest])


def changes_what_runs(command: Command) -> bool:
    """Whether the command sets a variable, such as PATH, that changes which code runs."""
    names = (text.partition("=")[0].rstrip("+").upper() for text in command.assignments)
    return any(
        not name.isidentifier()
        or name in LOADER_VARIABLES
        or name.startswith(LOADER_PREFIXES)
        or name.endswith(LOADER_SUFFIXES)
        for name in names
    )


def rule_for(command: Command) -> str | None:
    """Returns the allow rule to offer, or None if any would cover more than it shows.

    The rule is exact, or else it ends in a `*` that says that it is not.
    """
    start = command.parts[: routine_length(command.words)]
    is_routine = start and start[0].text.rpartition("/")[2] not in TARGET_RUNNERS
    is_readable = all(part.is_literal and "*" not in part.source for part in start)
    if is_routine and is_readable and not changes_what_runs(command):
        return f"Bash({' '.join(part.source for part in start)} *)"
    exact = "".join(exact_forms(command)[:1])
    is_whole = exact and exact.isprintable() and not exact.endswith("\\") and command.is_literal
    return f"Bash({EXACT}{exact})" if is_whole else None


def discards_files(command: Command) -> bool:
    """Whether it is a well-known way to delete files or to lose changes to them."""
    return any(_length_of(form.split(), DISCARDERS) for form in restricted_forms(command))


def is_check(words: tuple[str, ...]) -> bool:
    """Whether it is a routine command that leaves the files that it names as they are."""
    start = [word.rpartition("/")[2] for word in words[: routine_length(words)]]
    is_script = bool(_length_of(start, SCRIPT_RUNNERS)) and not start[-1].startswith("test")
    writes = start[-1:] and start[-1] in FORMATTERS and words[len(start) :][:1] != ("check",)
    return bool(start) and not is_script and not writes and "--fix" not in words


def routine_length(words: tuple[str, ...]) -> int:
    """Returns how many words name a routine command, or 0 if it is not one."""
    names = [words[0].rpartition("/")[2], *words[1:]] if words else []
    skipped = _length_of(names, LAUNCHERS)
    if length := _length_of(names[skipped:], ROUTINES):
        return skipped + length
    length = _length_of(names, SCRIPT_RUNNERS)
    has_script = length and len(names) > length and names[length][:1].isalpha()
    return length + 1 if has_script else 0


def _length_of(names: list[str], starts: tuple[str, ...]) -> int:
    return next((len(s) for s in map(str.split, starts) if names[: len(s)] == s), 0)
