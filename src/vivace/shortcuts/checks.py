"""Tells a test, lint or build command from one that could do harm if it ran twice."""

import os
import re
from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from fnmatch import fnmatchcase
from functools import cache
from itertools import pairwise
from pathlib import Path, PurePath

from vivace.core.text import without_decoration
from vivace.core.tool import ToolResult
from vivace.permissions.shell.parsing import analyse
from vivace.shortcuts.project_tasks import RUNNERS, Task, read_manifest, read_tasks
from vivace.tools.details import CommandDetails
from vivace.workspace.folders import Workspace

CHECKS = """
    pytest, py.test, unittest, mypy, pyright, pylint, flake8, ruff check, compileall,
    jest, vitest, mocha, tsc, eslint, node --test, deno test, deno check, deno lint, bun test,
    cargo test, cargo check, cargo build, cargo clippy, cargo nextest, go test, go vet, go build,
    golangci-lint run, dotnet test, dotnet build, swift test, swift build, mix test, mix compile,
    rspec, rubocop, rake test, phpunit, phpstan, ctest, cmake --build, dart test, flutter test,
    shellcheck, zig test, zig build test, py_compile, vue-tsc, biome check, rails test,
    python manage.py test, php artisan test, ruff format --check, black --check, prettier --check,
    cargo fmt --check, gcc, g++, cc, c++, clang, clang++, javac, rustc, meson test,
    meson compile, gotestsum, staticcheck, ava, tap, uvu, xo, standard, oxlint, ty check
"""
# These run whatever task is named, so every task must be a check.
NPM_ALIKE = ("npm", "pnpm", "yarn", "bun")
SCRIPT_RUNNERS = (*NPM_ALIKE, "mise", "deno", "composer", "poe", "pdm")  # one task, then arguments
TASK_RUNNERS = ("make", "just", "task", "ninja", "mvn", "mvnw", "gradle", "gradlew", "tox", "nox")
TASK = (
    r"(?::[\w-]+)*:?(?:tests?|check|lint|build|type-?check|compile|verify|py\d*)"
    r"(?:[:_-](?:unit|types|all))?"
)
WRAPPERS = """
    python -m, python -B -m, uv run, poetry run, pdm run, pipenv run, npx, bunx, pnpm exec,
    bundle exec, pnpm, yarn, uvx, mise exec, mise x, coverage run -m, cross-env, nyc, c8
"""
WRAPPER_FLAGS = ("--frozen", "--locked", "--no-sync", "--no-install", "--silent", "-q", "-y")
WRAPPER_OPTIONS = ("--with", "--group", "--extra", "--python")  # each takes a value
FOLDER_FLAGS = ("-C", "--prefix", "--cwd", "--dir")
OTHER_MANIFEST_FLAGS = ("--filter", "--workspace", "-f")
FLAGS_WITH_VALUE = ("-j", "-pl", "--tests", *FOLDER_FLAGS, *OTHER_MANIFEST_FLAGS)
FAILURE = (
    r"\bFAIL(ED)?\b|\berror(\[\w+\]| TS\d+)?:|\b[1-9]\d* (failed|failing|errors?)\b"
    r"|[#ℹ] fail +[1-9]"
)
HARMLESS = ("cd", "head", "tail")  # not grep, which fails when there is no error to find
# With one of these, a check rewrites files or does something else.
OTHER_WORK = (
    r"--(?:fix|write|update|snapshot-update|auto|watch|force-regen|bless).*|-[uaA]|-update"
    r"|(?:-t:|-P|--target=)?(?i:install|deploy|publish|release)"
)
# A task that runs one of these deploys, publishes, installs or rewrites files.
EFFECTS = (
    r"(?:sudo|ssh|scp|rsync|curl|wget|kubectl|helm|terraform|aws|gcloud|az|gh|twine|vercel|netlify"
    r"|wrangler|flyctl|goreleaser|semantic-release|pre-commit|prek|pip-sync)(?: .*)?"
    r"|git(?: -\S+)* (?:add|commit|push|pull|tag|checkout|switch|restore|reset|clean|stash).*"
    r"|(?:npm|pnpm|yarn|bun|uv|poetry|pdm|cargo) (?:i|ci|add|sync|lock|update|version|fix)\b.*|yarn"
    r"|go (?:get|fix|generate|mod tidy(?! -diff)).*|.* (?:--?push|push|upload|migrate)(?: .*)?"
    r"|(?:sed|perl|clang-format) (?:.* )?-p?i.*"
    r"|(?:gofmt|gofumpt|goimports|shfmt|prettier) (?:.* )?-w.*"
    r"|(?:black|isort|rustfmt|\S+ (?:fmt|format))(?!.* --(?:check|diff|verify|dry))(?: .*)?"
)
EFFECT_IN_NAME = r"(?i)(?<![a-z])(?:deploy|publish|release|install|upload|push|fix|watch)(?![a-z])"
# In a task, these only prepare for the checks or report on them.
SCAFFOLDING = (*HARMLESS, "echo", "printf", "set", "export", "true", "exit", "mkdir", "test", "[")
RUNS_TESTS = r"test|jest|mocha|spec|\b(?:tox|nox|ava|tape?|uvu)\b"
# What these do is told by their first argument: a subcommand, or a script.
DISPATCHERS = (
    *("python", "node", "tsx", "ruby", "php", "sh", "bash", "java", "go", "cargo", "dotnet"),
    *("swift", "mix", "rake", "rails", "meson", "dart", "flutter", "zig", *SCRIPT_RUNNERS),
)
MAX_TASKS = 200  # followed for one line


class Role(IntEnum):
    """What a command is. Several together have the highest of their roles."""

    NOTHING = auto()
    CHECK = auto()
    UNKNOWN = auto()
    EFFECT = auto()


class Checks:
    """Knows the usual checks, and the project's own tasks by what they run."""

    def __init__(self, workspace: Workspace) -> None:
        self._root = workspace.root

    def is_check(self, line: str, folder: Path | None = None) -> bool:
        """Whether the whole line is checks. It runs in the workspace's root by default."""
        return _is_plain(line) and _Judge().script(line, folder or self._root) is Role.CHECK

    def has_failed(self, result: ToolResult) -> bool:
        return has_failed(result, self.is_check)


def is_check(line: str) -> bool:
    """Whether the whole line is checks, apart from changing folder and filtering their output.

    Tasks are judged by their names alone. `Checks` also reads what they run.
    """
    return _is_plain(line) and _Judge().script(line, None) is Role.CHECK


def runs_tests(line: str) -> bool:
    """Whether a program, task or script is named as tests. `git add tests` only mentions them."""
    commands = (command.words for command in analyse(line).commands if command.words)
    return any(_runs_tests(words) for words in commands if words[0] != "test")


def has_failed(result: ToolResult, is_check: Callable[[str], bool] = is_check) -> bool:
    """Whether a call failed. A piped check loses its exit code, so its output decides.

    If the statuses of its parts were recorded, they decide instead.
    """
    details = result.details
    if result.error or not isinstance(details, CommandDetails):
        return bool(result.error)
    is_piped_check = "|" in details.line and is_check(details.line)
    if is_piped_check and details.statuses:
        return any(details.statuses)
    return is_piped_check and bool(re.search(FAILURE, without_decoration(details.excerpt)))


def _runs_tests(given: Sequence[str]) -> bool:
    words = _normalised(given)
    name = words[0]
    named = _tasks(words) if name in TASK_RUNNERS else _tasks(words)[: name in DISPATCHERS]
    if any(re.search(RUNS_TESTS, PurePath(word).name) for word in (name, *named)):
        return True
    if rest := _wrapped(words):
        return _runs_tests(rest)
    return words[:2] == ["node", "--test"] or any(re.match(r"(?:\./)?tests?/", w) for w in named)


def _normalised(given: Sequence[str]) -> list[str]:
    name = PurePath(given[0]).name.rstrip("0123456789.")  # python3.12 is python
    return [name, *(word for word in given[1:] if word not in WRAPPER_FLAGS)]


def _is_plain(line: str) -> bool:
    parsed = analyse(line)
    writes = any(redirect.writes for redirect in parsed.redirects)
    return parsed.is_plain and not writes and all(c.is_literal for c in parsed.commands)


class _Judge:
    """Finds the role of one line. Given a folder, it follows the line's tasks and scripts."""

    def __init__(self) -> None:
        self._read_tasks = cache(read_tasks)
        self._roles: dict[tuple[Path, str], Role] = {}

    def script(self, text: str, folder: Path | None, neutral: Sequence[str] = HARMLESS) -> Role:
        parsed = analyse(text)
        roles = [Role.NOTHING if parsed.is_parsed else Role.UNKNOWN]
        if any(redirect.writes for redirect in parsed.redirects):
            roles.append(Role.UNKNOWN)
        for words in (c.words for c in parsed.commands if c.words and not c.is_transparent):
            if words[0] == "cd" and folder:
                folder = Path(os.path.normpath(folder / words[-1]))
            elif words[0] not in neutral:
                roles.append(self._command(words, folder))
        return max(roles)

    def _command(self, given: Sequence[str], folder: Path | None) -> Role:
        words = _normalised(given)
        role = self._program(words, folder)
        if role is Role.UNKNOWN and (rest := _wrapped(words)):
            role = self._command(rest, folder)
        path = given[1] if words[0] in ("sh", "bash") and given[1:] else given[0]
        if role is Role.UNKNOWN and folder and ("/" in path or path.endswith(".sh")):
            role = self._shell_file(path, folder)
        # A short flag, such as -u for updating snapshots, means something else to other programs.
        telling = [w for w in given if role is Role.CHECK or not re.fullmatch(r"-\w", w)]
        has_effect = _does_other_work(telling) or re.fullmatch(EFFECTS, " ".join(words))
        return Role.EFFECT if has_effect else role

    def _program(self, words: list[str], folder: Path | None) -> Role:
        name = words[0]
        if _after(CHECKS, words) is not None:
            return Role.CHECK
        if name not in SCRIPT_RUNNERS + TASK_RUNNERS:
            return Role.UNKNOWN
        runner = "npm" if name in NPM_ALIKE else name
        tasks = _tasks(words)[: 1 if name in SCRIPT_RUNNERS else None]
        if not tasks and name in ("tox", "nox", "ninja"):
            tasks = ["py" if name == "tox" else "build"]
        for flag, value in pairwise(words):
            if folder and flag in FOLDER_FLAGS:
                folder = folder / value
            elif flag in OTHER_MANIFEST_FLAGS:
                folder = None
        roles = (self._task(runner, task, folder) for task in tasks)
        return max(roles, default=Role.UNKNOWN)  # make would do whatever its file has first

    def _task(self, runner: str, name: str, folder: Path | None) -> Role:
        tasks = {}
        if folder and runner in RUNNERS:
            # All but make look for their file in the folders above too.
            folders = [folder] if runner == "make" else [folder, *folder.parents]
            folder = next((up for up in folders if self._read_tasks(up, runner)), folder)
            tasks = self._read_tasks(folder, runner)
        if runner == "tox" and name not in tasks and re.fullmatch(r"py[\d.]*", name):
            name = "py"
        if not folder or not (found := [t for n, (_, t) in tasks.items() if fnmatchcase(n, name)]):
            return _by_name(name, Role.UNKNOWN)
        return max(self._follow(runner, task, folder) for task in found)

    def _shell_file(self, name: str, folder: Path) -> Role:
        text = read_manifest(folder / name)
        if not (text and (name.endswith(".sh") or re.match(r"#!.*sh\b", text))):
            return Role.UNKNOWN
        role = self._follow(name, Task(PurePath(name).stem, text), folder)
        return Role.UNKNOWN if role is Role.NOTHING else role

    def _follow(self, runner: str, task: Task, folder: Path) -> Role:
        key = folder, f"{runner} {task.name}"
        if key not in self._roles:
            if len(self._roles) >= MAX_TASKS:
                return Role.EFFECT  # what is not read may have one
            self._roles[key] = Role.UNKNOWN  # for a task that calls itself
            needed = (self._task(runner, need, folder) for need in task.needs)
            role = max([self.script(task.script, folder, SCAFFOLDING), *needed])
            self._roles[key] = _by_name(task.name, role)
        return self._roles[key]


def _by_name(name: str, role: Role) -> Role:
    """A task's role, given that of its commands. A name vouches only for those that are unknown."""
    if role is Role.EFFECT or re.search(EFFECT_IN_NAME, name):
        return Role.EFFECT
    return Role.CHECK if re.fullmatch(TASK, name) else role


def _wrapped(words: list[str]) -> list[str]:
    """The command that a wrapper such as `uv run` starts, without the wrapper's own options."""
    rest = _after(WRAPPERS, words) or []
    while rest and (rest[0] in WRAPPER_OPTIONS or rest[0] == "--" or "=" in rest[0]):
        rest = rest[2 if rest[0] in WRAPPER_OPTIONS else 1 :]
    return rest


def _does_other_work(words: Sequence[str]) -> bool:
    is_configuration = ("-c", "--config", "--configuration", "--profile")  # "-c Release"
    pairs = pairwise(words)
    return any(re.fullmatch(OTHER_WORK, w) for before, w in pairs if before not in is_configuration)


def _tasks(words: list[str]) -> list[str]:
    own = words[: words.index("--") if "--" in words else None]
    return [
        name
        for before, word in pairwise(own)
        if word not in ("run", "run-script", "task")
        and "=" not in word  # a variable for make
        and not word.startswith("-")
        and not (before in FLAGS_WITH_VALUE and (before != "-j" or word.isdigit()))
        for name in word.split(",")  # tox -e lint,py312
    ]


def _after(beginnings: str, words: list[str]) -> list[str] | None:
    for beginning in map(str.split, beginnings.split(",")):
        if words[: len(beginning)] == beginning:
            return words[len(beginning) :]
    return None
