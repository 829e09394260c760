"""The spellings of a command that rules are compared with, and the rule to offer for it."""

import shlex
from itertools import takewhile

from vivace.permissions.shell.options import Arguments
from vivace.permissions.shell.parsing import Command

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
    *("prettier", "jest", "vitest", "rspec", "mkdir", "dotnet build", "dotnet test", "mvn test"),
)
LAUNCHERS = ("python -m", "python3 -m", "uv run", "poetry run", "npx", "bundle exec")
SCRIPT_RUNNERS = ("npm run", "pnpm run", "yarn run", "bun run", "make", "just")  # then its name


def allowed_forms(command: Command) -> list[str]:
    """Returns the spellings of a command that an allow rule may match.

    A rule may leave out leading assignments, unless they could change what runs.
    """
    forms = [command.source, *([shlex.join(command.words)] if command.is_literal else [])]
    whole = [" ".join([*command.assignments, form]).strip() for form in forms]
    return whole if changes_what_runs(command) else whole + forms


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
    """Returns the narrowest useful allow rule, or None if any would allow too much."""
    sets_loader_variable = changes_what_runs(command)
    if not sets_loader_variable and (length := _routine_length(command.words)):
        start = command.parts[:length]
        if all(part.is_literal for part in start):
            return f"Bash({' '.join(part.source for part in start)} *)"
    exact = allowed_forms(command)[0] if sets_loader_variable else command.source
    # A rule also covers further arguments, so one for `python` or `rm -rf` would cover any.
    has_operand = any(not word.startswith("-") for word in command.words[1:])
    is_script = bool(command.words) and "/" in command.words[0] and not _is_installed(command)
    is_narrow = command.is_literal and (has_operand or is_script)
    return f"Bash({exact})" if is_narrow and "*" not in exact and "\n" not in exact else None


def _is_installed(command: Command) -> bool:
    return "bin" in command.words[0].split("/")


def _routine_length(words: tuple[str, ...]) -> int:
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
