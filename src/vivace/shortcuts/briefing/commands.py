"""How to test, lint and build the project, and which of the programs for that are installed."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from vivace.shortcuts.briefing.part import add_if_new, fitting, quoted, shortened
from vivace.shortcuts.outbox.bundle import Bundle
from vivace.shortcuts.project_tasks import RUNNERS, Task, read_manifest, read_tasks
from vivace.workspace.folders import repository_root

MAX_TOKENS = 350
MAX_LINE_CHARS = 140
MAX_CI_FILES, MAX_CI_LINES, MAX_CI_CHARS = 3, 3, 70
MAIN_TASKS = (
    "test",
    "tests",
    "py",
    "check",
    "lint",
    "typecheck",
    "typing",
    "fmt",
    "format",
    "build",
)
CHECK_WORD = (
    r"(?<![a-z])(?:tests?|pytest|unittest|[tn]ox|lint|check|typecheck|verify|clippy|vet|mypy|tsc"
    r"|ctest|vitest|jest|eslint)(?![a-z])"
)
CI_NAME = r"(?i)ci|(?:run.|unit.)?test|lint|check|main|build|python|node|go|rust|maven|gradle"
CALLS = {"mise": "mise run", "deno": "deno task", "pdm": "pdm run", "tox": "tox -e"}
NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
PYTHON_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm"}
PYTHON_FILES = (
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "tox.ini",
    "pytest.ini",
    "requirements-dev.txt",
)
PYTHON_CHECKS = {"ruff": "ruff check", "flake8": "flake8", "mypy": "mypy", "pyright": "pyright"}
# A manifest, the wrapper script that may stand in for the program, and the usual commands.
TOOLCHAINS = (
    ("go.mod", "", "go test ./...; go vet ./...; go build ./..."),
    (".golangci.yml", "", "golangci-lint run"),
    (".golangci.yaml", "", "golangci-lint run"),
    ("Cargo.toml", "", "cargo test; cargo clippy; cargo build"),
    ("pom.xml", "mvnw", "mvn -q test -Dtest=CLASS; mvn -q verify"),
    ("build.gradle", "gradlew", "gradle test --tests CLASS; gradle build"),
    ("build.gradle.kts", "gradlew", "gradle test --tests CLASS; gradle build"),
    ("CMakeLists.txt", "", "cmake -B build; cmake --build build; ctest --test-dir build"),
    ("meson.build", "", "meson setup build; meson test -C build"),
)


class Hint(Struct, frozen=True):
    source: Path  # the file that it comes from, which the filter must allow
    text: str
    programs: tuple[str, ...] = ()  # that it needs on the PATH


class Commands(Struct, frozen=True):
    hints: list[Hint]
    installed: set[str]

    def attach(self, bundle: Bundle, tokens: int) -> None:
        sources = set(filter(bundle.filter.may_show, {hint.source for hint in self.hints}))
        hints = [h for h in self.hints if h.source in sources and bundle.filter.may_send(h.text)]
        programs = dict.fromkeys(program for hint in hints for program in hint.programs)
        found = " ".join(program for program in programs if program in self.installed)
        missing = " ".join(program for program in programs if program not in self.installed)
        state = f"{found and f'On PATH: {found}. '}{missing and f'Not on PATH: {missing}.'}".strip()
        # Only now, since the filter would not know a secret that was cut in two.
        texts = (shortened(" ".join(hint.text.split()), MAX_LINE_CHARS) for hint in hints)
        lines = fitting(filter(None, [state, *texts]), min(tokens, MAX_TOKENS))
        add_if_new(bundle, "commands", lines, is_complete=False)


def read_commands(root: Path, path_variable: str) -> Commands:
    hints = [*_toolchains(root), *_python(root, path_variable), *_tasks(root)]
    known = " ".join(hint.text for hint in hints)
    hints += [hint for hint in _ci(root) if hint.text.partition(": ")[2] not in known][
        :MAX_CI_LINES
    ]
    programs = {program for hint in hints for program in hint.programs}
    return Commands(hints, {name for name in programs if shutil.which(name, path=path_variable)})


def _toolchains(folder: Path) -> Iterator[Hint]:
    for manifest, wrapper, text in TOOLCHAINS:
        program = text.split()[0]
        if not os.path.isfile(source := folder / manifest):
            continue
        if wrapper and os.path.isfile(folder / wrapper):
            yield Hint(source, text.replace(f"{program} ", f"./{wrapper} "), ("java",))
        else:
            yield Hint(source, text, (program,))
    for name in ("scripts/test", "script/test", "scripts/test.sh", "scripts/lint", "script/lint"):
        if os.path.isfile(folder / name):
            yield Hint(folder / name, name)


def _python(folder: Path, path_variable: str) -> Iterator[Hint]:
    texts = {folder / name: text for name in PYTHON_FILES if (text := read_manifest(folder / name))}
    tests = sorted([*folder.glob("test*.py"), *folder.glob("test*/test*.py")])[:1]
    tests += [] if texts or tests else sorted(folder.glob("*.py"))[:1]
    if not (sources := [*texts, *tests]):
        return
    venv = next((v for v in (".venv", "venv") if os.path.exists(folder / v / "bin/python")), None)
    managers = [name for lock, name in PYTHON_LOCKS.items() if os.path.isfile(folder / lock)][:1]
    python = "python" if shutil.which("python", path=path_variable) else "python3"
    prefix, programs = "", [*managers, *dict.fromkeys(("python", python))]
    if venv:
        prefix, python, programs = f"{venv}/bin/", "python", managers
    elif managers and shutil.which(managers[0], path=path_variable):
        prefix, python, programs = f"{managers[0]} run ", "python", managers
    yield Hint(sources[0], f"Python: {prefix}{python}" if prefix else "", tuple(programs))

    def using(tool: str, command: str) -> Iterator[Hint]:
        uses = [path for path, text in texts.items() if re.search(rf"\b{tool}\b", text)]
        uses += (t for t in tests if tool == "pytest" and _is_for_pytest(read_manifest(t)))
        is_absent = venv and not os.path.exists(folder / venv / "bin" / tool)
        for source in uses[:1]:
            text = f"{tool} is not in {venv}" if is_absent else prefix + command
            yield Hint(source, text, () if prefix else (tool,))

    if pytest := list(using("pytest", f"{python} -m pytest -q" if venv else "pytest -q")):
        yield from pytest
    elif tests and tests[0].name.startswith("test"):
        where = f" discover -s {quoted(tests[0].parent.name)}" if tests[0].parent != folder else ""
        yield Hint(tests[0], f"{prefix}{python} -m unittest{where}")
    for tool, command in PYTHON_CHECKS.items():
        yield from using(tool, command)


def _is_for_pytest(test: str) -> bool:
    return bool(re.search(r"(?m)^(?:import pytest|(?:async )?def test)", test))


def _tasks(folder: Path) -> Iterator[Hint]:
    for runner in RUNNERS:
        tasks = read_tasks(folder, runner)
        call = f"{_node_manager(folder)} run" if runner == "npm" else CALLS.get(runner, runner)
        main = [name for name in MAIN_TASKS if name in tasks]
        for source, task in (tasks[name] for name in main):
            summary = _summary(task) or str(source.relative_to(folder))
            yield Hint(source, f"{call} {task.name}: {summary}", (call.split()[0],))
        others = [name for name in tasks if name not in main and re.search(CHECK_WORD, name)]
        others = [name for name in others if "watch" not in name]  # it would never end
        for source in [tasks[name][0] for name in others[:1]]:
            names = " ".join(name for name in others if tasks[name][0] == source)
            yield Hint(source, f"Also for {call}: {names}", (call.split()[0],))
        if runner == "npm" and (main or others) and _lacks_modules(folder):
            yield Hint(folder / "package.json", "There is no node_modules.", ("node",))


def _summary(task: Task) -> str:
    """What a task runs, on one line. A script file is only named."""
    lines = (line.strip() for line in task.script.replace("\\\n", " ").split("\n"))
    steps = [line for line in lines if line and not line.startswith(("#", "echo ", "set -"))]
    needs = [f"(with {', '.join(task.needs)})"] if task.needs else []
    return " ".join(needs if task.script.startswith("#!") else [*needs, "; ".join(steps)]).strip()


def _node_manager(folder: Path) -> str:
    named = re.search(
        r'"packageManager": *"(pnpm|yarn|bun)@', read_manifest(folder / "package.json")
    )
    folders = (folder, repository_root(folder) or folder)
    locked = (name for up in folders for lock, name in NODE_LOCKS.items() if (up / lock).exists())
    return named[1] if named else next(locked, "npm")


def _lacks_modules(folder: Path) -> bool:
    places = (
        up / name for up in (folder, *folder.parents) for name in ("node_modules", ".pnp.cjs")
    )
    has_needs = "ependencies" in read_manifest(folder / "package.json")
    return has_needs and not any(map(os.path.exists, places))


def _ci(top: Path) -> Iterator[Hint]:
    """The one-line checks of the CI files. They are not parsed, since YAML is slow to import."""
    workflows = sorted(top.glob(".github/workflows/*.y*ml"))
    likely = (path for path in workflows if re.match(CI_NAME, path.stem))
    found = set()
    for path in [*likely][:MAX_CI_FILES] or [top / ".gitlab-ci.yml"]:
        step = r"(?m)^ +(?:- )?(?:run: *)?((?:\./)?[a-z][\w./-]* [^:\n]*(?::\S[^:\n]*)*)$"
        for line in re.findall(step, read_manifest(path)):
            is_noise = re.search(
                r"\$|\binstall\b|^(?:echo|if|test|cd|git|grep|rustup|sudo) |\\$", line
            )
            command = " ".join(line.split()[:4])
            if re.search(CHECK_WORD, command) and not is_noise and command not in found:
                found.add(command)
                if len(line) <= MAX_CI_CHARS:
                    yield Hint(path, f"CI: {line.strip()}")
