"""Tells a test, lint or build command from one that could do harm if it ran twice."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePath

from vivace.core.text import without_decoration
from vivace.core.tool import ToolResult
from vivace.permissions.shell.parsing import analyse
from vivace.tools.details import CommandDetails

CHECKS = """
    pytest, py.test, unittest, tox, nox, mypy, pyright, pylint, flake8, ruff check, compileall,
    jest, vitest, mocha, tsc, eslint, node --test, deno test, deno check, deno lint, bun test,
    cargo test, cargo check, cargo build, cargo clippy, cargo nextest, go test, go vet, go build,
    golangci-lint run, dotnet test, dotnet build, swift test, swift build, mix test, mix compile,
    rspec, rubocop, rake test, phpunit, phpstan, ctest, cmake --build, dart test, flutter test,
    shellcheck, zig test, zig build test, py_compile, vue-tsc, biome check, rails test,
    python manage.py test, php artisan test, ruff format --check, black --check, prettier --check,
    cargo fmt --check, gcc, g++, cc, c++, clang, clang++, javac, rustc
"""
# These run whatever task is named, so every task must be a check.
SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun")  # one task, and then its arguments
TASK_RUNNERS = ("make", "just", "ninja", "mvn", "mvnw", "gradle", "gradlew", "tox", "nox")
TASK = (
    r"(?::[\w-]+)*:?(?:tests?|check|lint|build|type-?check|compile|verify|py\d*)"
    r"(?:[:_-](?:unit|types|all))?"
)
WRAPPERS = """
    python -m, python -B -m, uv run, poetry run, pdm run, pipenv run, npx, bunx, pnpm exec,
    bundle exec, pnpm, yarn
"""
WRAPPER_FLAGS = ("--frozen", "--locked", "--no-sync", "--no-install", "--silent", "-q", "-y")
FLAGS_WITH_VALUE = ("-C", "-j", "-pl", "--tests", "--filter", "--prefix", "--workspace")
FAILURE = r"\bFAIL(ED)?\b|\berror(\[\w+\]| TS\d+)?:|\b[1-9]\d* (failed|failing|errors?)\b"
HARMLESS = ("cd", "head", "tail")  # not grep, which fails when there is no error to find
# With one of these, a check rewrites files or does something else.
OTHER_WORK = (
    r"--(?:fix|write|update|snapshot-update|auto|watch|force-regen|bless).*|-[uaA]|-update"
    r"|(?:-t:|-P|--target=)?(?i:install|deploy|publish|release)"
)


def has_failed(result: ToolResult) -> bool:
    """Whether a call failed. A piped check loses its exit code, so its output decides."""
    details = result.details
    if result.error or not isinstance(details, CommandDetails):
        return bool(result.error)
    is_piped_check = "|" in details.line and is_check(details.line)
    return is_piped_check and bool(re.search(FAILURE, without_decoration(details.excerpt)))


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
    if _does_other_work(words):
        return False
    name = PurePath(words[0]).name.rstrip("0123456789.")  # python3.12 is python
    words = [name, *(word for word in words[1:] if word not in WRAPPER_FLAGS)]
    if (rest := _after(WRAPPERS, words)) and _is_check_command(rest):
        return True
    if name in SCRIPT_RUNNERS + TASK_RUNNERS:
        tasks = _tasks(words)[: 1 if name in SCRIPT_RUNNERS else None]
        # With no task, make does whatever its file has first.
        has_task = bool(tasks) or name in ("tox", "nox", "ninja")
        return has_task and all(re.fullmatch(TASK, task) for task in tasks)
    return _after(CHECKS, words) is not None


def _does_other_work(words: Sequence[str]) -> bool:
    is_configuration = ("-c", "--config", "--configuration", "--profile")  # "-c Release"
    pairs = pairwise(words)
    return any(re.fullmatch(OTHER_WORK, w) for before, w in pairs if before not in is_configuration)


def _tasks(words: list[str]) -> list[str]:
    own = words[: words.index("--") if "--" in words else None]
    return [
        word
        for before, word in pairwise(own)
        if word != "run"
        and not word.startswith("-")
        and not (before in FLAGS_WITH_VALUE and (before != "-j" or word.isdigit()))
    ]


def _after(beginnings: str, words: list[str]) -> list[str] | None:
    for beginning in map(str.split, beginnings.split(",")):
        if words[: len(beginning)] == beginning:
            return words[len(beginning) :]
    return None
