import sys

import pytest

from vivace.core.events import Approval, ApprovalRequested, CallStarted
from vivace.providers.meter import Meter, Speed
from vivace.shortcuts.checks import is_check

from support.files import write
from support.server import call, calls, say, shell

CHECK = f"{sys.executable} -B -m unittest -q test_a"
TEST = (
    "import unittest, a\nclass T(unittest.TestCase):\n  def test(self): self.assertEqual(a.N, 3)\n"
)


def set_to(number):
    return "write_file", {"file_path": "a.py", "content": f"N = {number}\n"}


@pytest.fixture(autouse=True)
def slow_model(project, monkeypatch):
    write(project, {"test_a.py": TEST, "a.py": "N = 1\n"})
    monkeypatch.setattr(Meter, "speed", Speed(60, 1000, 50))


def checks_run(t):
    return sum(event.title == CHECK for event in t.of(CallStarted))


async def test_a_failed_check_runs_again_after_each_edit_until_it_passes(talk, server):
    t = talk()
    await t.turn("Fix a.py", shell(CHECK), *(calls(set_to(n)) for n in (2, 3, 4)), say("ok"))
    second, third = (request["messages"][-1]["content"] for request in server.requests[2:4])
    assert "still fails" in second
    assert "2 != 3" in second
    assert "now passes" in third
    assert checks_run(t) == 3


@pytest.mark.parametrize(
    "batch",
    [
        calls(set_to(2), ("run_shell_command", {"command": CHECK})),
        call("edit", file_path="a.py", old_string="absent", new_string=""),
    ],
)
async def test_not_after_the_model_s_own_check_or_a_failed_edit(talk, server, batch):
    await talk().turn("Fix a.py", shell(CHECK), batch, say("ok"))
    assert "run again" not in server.text()


async def test_a_failure_behind_tail_is_seen_too(talk, server):
    replies = shell(f"{CHECK} 2>&1 | tail -20"), calls(set_to(3)), calls(set_to(3)), say("ok")
    await talk().turn("Fix a.py", *replies)
    assert '<attachment name="test_a.py">' in server.text(1)
    assert server.requests[2]["messages"][-1]["content"].rstrip().endswith("OK")
    assert server.text().count("was run again") == 1


async def test_not_if_it_is_slow(talk, monkeypatch):
    monkeypatch.setattr(Meter, "speed", Speed(0, 1000, 10**6))
    t = talk()
    await t.turn("Fix a.py", shell(CHECK), calls(set_to(3)), say("ok"))
    assert checks_run(t) == 1


async def test_not_if_it_needs_approval(talk):
    t = talk(mode="auto-edit", can_ask=True)
    t.session.listeners.append(
        lambda e: isinstance(e, ApprovalRequested) and e.answer(Approval.ONCE)
    )
    await t.turn("Fix a.py", shell(CHECK), calls(set_to(3)), say("ok"))
    assert (checks_run(t), len(t.of(ApprovalRequested))) == (1, 1)


@pytest.mark.parametrize(
    "line",
    [
        "pytest -q tests",
        "uv run pytest",
        "cd web && npm run lint",
        "CI=1 npm test -- a.js",
        "go test ./... 2>&1 | tail",
        "timeout 9 cargo test",
        ".venv/bin/python3.12 -m mypy .",
        "make -j4 test",
        "./gradlew build",
        "./gradlew :app:test --tests Foo",
        "npm run test:unit",
        "yarn test src/a.test.ts",
        "pnpm vitest run",
        "pnpm --filter web test",
        "npx -y tsc",
        "make -j 4 -C sub test",
        "gcc -Wall -c a.c",
        "javac A.java",
        "ruff format --check .",
        "python manage.py test",
        "uv run --frozen pytest",
        "dotnet build -c Release",
        "cargo build --release",
        "tox -e py312",
    ],
)
def test_checks(line):
    assert is_check(line)


@pytest.mark.parametrize(
    "line",
    [
        "pytest && git push",
        "make deploy",
        "pytest | grep FAILED",
        "make test deploy",
        "npm run release",
        "ruff check --fix",
        "jest -u",
        "cd a",
        "pytest > log",
        "pytest $(rm a)",
        "python run.py",
        "python -m http.server",
        "sudo pytest",
        "pytest &",
        "mvn test deploy",
        "make",
        "make -j deploy test",
        "tox -e upload",
        "nox -s release",
        "cmake --build b --target install",
        "dotnet build -t:Publish",
        "npm run lint:fix",
        "npm run build:prod",
        "yarn add jest",
        "ruff format .",
    ],
)
def test_other_commands(line):
    assert not is_check(line)
