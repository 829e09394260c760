"""Tells a test, lint or build command from one that could do harm if it ran twice."""

from collections.abc import Sequence
from pathlib import PurePath

from vivace.permissions.shell import analyse

CHECKS = """
    pytest, py.test, unittest, tox, nox, mypy, pyright, pylint, flake8, ruff check, compileall,
    jest, vitest, mocha, tsc, eslint, node --test, deno test, deno check, deno lint, bun test,
    cargo test, cargo check, cargo build, cargo clippy, cargo nextest, go test, go vet, go build,
    golangci-lint run, dotnet test, dotnet build, swift test, swift build, mix test, mix compile,
    rspec, rubocop, rake test, phpunit, phpstan, ctest, cmake --build, dart test, flutter test,
    shellcheck, zig test
"""
# These run whatever task is named, so every task must be a check.
TASK_RUNNERS = ("make", "just", "npm", "pnpm", "yarn", "bun", "mvn", "mvnw", "gradle", "gradlew")
TASKS = ("test", "tests", "check", "lint", "build", "typecheck", "compile", "verify")
WRAPPERS = "python -m, python -B -m, uv run, poetry run, pdm run, npx, pnpm exec, bundle exec"
HARMLESS = ("cd", "head", "tail", "grep")
REWRITING_FLAGS = ("--fix", "--write", "--update", "--snapshot-update", "--auto", "--watch")
REWRITING_LETTERS = ("-u", "-a", "-A", "-update")


def is_check(line: str) -> bool:
    """Whether the whole line is checks, apart from changing folder and filtering their output."""
    parsed = analyse(line)
    if not parsed.is_plain or any(redirect.writes for redirect in parsed.redirects):
        return False
    if not all(command.is_literal for command in parsed.commands):
        return False
    named = (c.words for c in parsed.commands if c.words and not c.is_transparent)
    commands = [words for words in named if words[0] not in HARMLESS]
    return bool(commands) and all(map(_is_check_command, commands))


def _is_check_command(words: Sequence[str]) -> bool:
    if any(word.startswith(REWRITING_FLAGS) or word in REWRITING_LETTERS for word in words):
        return False
    words = [PurePath(words[0]).name.rstrip("0123456789."), *words[1:]]  # python3.12 is python
    if (rest := _after(WRAPPERS, words)) is not None:
        return bool(rest) and _is_check_command(rest)
    if words[0] in TASK_RUNNERS:
        own = words[1 : words.index("--") if "--" in words else None]
        tasks = [word for word in own if word != "run" and not word.startswith("-")]
        if tasks and all(task in TASKS for task in tasks):
            return True
    return _after(CHECKS, words) is not None


def _after(beginnings: str, words: list[str]) -> list[str] | None:
    for beginning in map(str.split, beginnings.split(",")):
        if words[: len(beginning)] == beginning:
            return words[len(beginning) :]
    return None
