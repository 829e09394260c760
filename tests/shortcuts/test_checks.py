from itertools import filterfalse

import pytest

from vivace.providers.meter import Meter, Speed
from vivace.shortcuts.checks import Checks, is_check, runs_tests
from vivace.workspace.folders import Workspace

from support.files import write
from support.server import call, say, shell

PROJECT = {
    "package.json": """\ufeff{ // as an editor may save it\r
      "scripts": {
        "ci": "npm run types && npm test", "types": "tsc --noEmit", "test": "node test/run.js",
        "lint": "eslint --fix .", "build": "tsc", "postbuild": "npm publish", "start": "node a.js",
        "spec": "cross-env A=1 mocha test/*.js", "loop": "npm run loop", "deploy": "tsc"}}""",
    "Makefile": (
        "PY := python -m\r\n.PHONY: qa\r\nqa: unit # all of it\r\n\t@echo done\r\n\r\n"
        "unit:\r\n\t$(PY) pytest \\\r\n\t  -q\r\ntest: deps\r\n\tpytest\r\n"
        "deps:\r\n\tpip install .\r\ncheck:\r\n\tblack .\r\nstyle:\r\n\tblack --check .\r\n"
    ),
    "justfile": "alias t := suite\n\nsuite *args:\n  cargo test {{args}}\n\nlint:\n  cargo fmt\n",
    "mise.toml": """
        [tasks]
        "test:ci" = "go test -race ./..."
        fmt = "gofmt -s -w ."
        all = {depends = ["test:*", "vet"]}
        check = {depends = ["fmt", "test:ci"]}
    """,
    "mise-tasks/vet": "#!/bin/sh\nset -eu\ngo vet ./...\n",
    "Taskfile.yml": "tasks:\n  unit: go test ./...\n  test:\n    cmds: [{task: unit}, git push]\n",
    "tox.ini": "[testenv]\ncommands = pytest {posargs}\n[testenv:typing]\ncommands = mypy\n"
    "[testenv:lint]\ncommands = pre-commit run\n",
    "pyproject.toml": '[tool.poe.tasks]\ncov = "coverage run -m pytest"\n',
    "scripts/test": '#!/bin/sh\nexec ./run-all "$@"\n',
    "scripts/lint.sh": "ruff format .\nruff check\n",
    "web/package.json": {"scripts": {"unit": "vitest run", "test": "jest -u"}},
    "broken/package.json": '{"scripts": [',
    "broken/Taskfile.yml": "tasks: [",
    "broken/mise.toml": "tasks = 3",
}
CHECKS = """
    npm run ci, pnpm types, yarn spec, npm test, make qa, make style V=1, just t, just suite,
    mise run test:ci, mise run all, mise vet, task unit, tox, tox -e typing, tox -e py313,
    uv run poe cov, scripts/test -k a, cd web && npm run unit, npm --prefix web run unit,
    cd scripts && just t, cd broken && mise run lint, mise run all 2>&1 | tail -5
"""
OTHERS = """
    npm run lint, npm run build, npm start, npm run loop, npm run deploy, npm run unit, make test,
    make check, make qa deps, just lint, mise run fmt, mise run check, task test, tox -e lint,
    bash scripts/lint.sh, cd web && npm test, cd web && make qa, npm run types -- --watch
"""


@pytest.fixture
def checks(project):
    write(project, PROJECT)
    return Checks(Workspace(project))


@pytest.mark.parametrize("line", [line.strip() for line in CHECKS.split(",")])
def test_a_task_that_runs_checks_is_a_check(checks, line):
    assert checks.is_check(line)


@pytest.mark.parametrize("line", [line.strip() for line in OTHERS.split(",")])
def test_a_task_that_does_anything_else_is_not(checks, line):
    assert not checks.is_check(line)


@pytest.mark.parametrize(
    "line",
    [
        "cd x && PYTHONPATH=src python -m pytest -q 2>&1 | tail -20",
        "uv run --with pytest pytest",
        "mise run lint",
        "task test",
    ],
)
def test_the_usual_checks_need_no_project(line):
    assert is_check(line)


async def test_a_script_of_the_project_is_run_again(talk, server, project, monkeypatch):
    monkeypatch.setattr(Meter, "speed", Speed(60, 1000, 50))
    write(project, {"sub/test.sh": "grep -q yes ../a.txt\n"})
    await talk(settings={"speed": {"briefing": False}}).turn(
        "Fix it",
        call("run_shell_command", command="sh test.sh", directory="sub"),
        call("write_file", file_path="a.txt", content="yes\n"),
        say("ok"),
    )
    assert "`sh test.sh` was run again. It now passes" in server.text()


async def test_a_script_that_installs_is_not_run_again(talk, server, project, monkeypatch):
    monkeypatch.setattr(Meter, "speed", Speed(60, 1000, 50))
    write(project, {"test.sh": "false && make install\n"})
    edit = call("write_file", file_path="a.txt", content="yes\n")
    await talk().turn("Fix it", shell("sh test.sh"), edit, say("ok"))
    assert "run again" not in server.text()


def test_lines_that_run_tests_and_lines_that_only_name_them():
    running = (
        "cd a && .venv/bin/python -m pytest -q; uv run --frozen pytest; npm run tests-only; "
        "timeout 9 go test ./...; mvn -q clean test; node --test; node test/parse.js; "
        "python3 test_a.py; ./run_tests.sh; npx jest; pnpm test; cargo test; ctest"
    )
    naming = (
        "git add tests; git commit -m test; python -m ruff check tests; npx eslint test/a.js; "
        "go vet ./tests; test -e a; rm test_a.py; cargo build --tests; npm install jest"
    )
    assert list(filterfalse(runs_tests, running.split("; "))) == []
    assert list(filter(runs_tests, naming.split("; "))) == []
