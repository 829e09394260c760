import pytest

from vivace.providers.meter import Meter, Speed
from vivace.shortcuts.checks import is_check
from vivace.shortcuts.plain_check import is_plain_check

from support.files import write
from support.server import call, say, shell

PLAIN = """
    make build, make -j 4 build test, make -C web build V=1, CI=1 npm test -- a.js, npm run build,
    PYTHONPATH=src timeout 60 python -m pytest -q -k push_works 2>&1 | tail -20,
    cd deploy && NODE_ENV=test npx jest, cargo build --release, go build -o out ./...,
    mvn -q test -Dtest=ATest, cmake --build build --target all, gcc -DX=1 -c a.c,
    uv run --no-sync pytest tests/test_update.py --tb=short, ./gradlew build --offline
"""
MAY_ACT = """
    PUSH=1 make build, make build PUSH=1, make PUSH:=1 test, npm test -- -u, env X=1 make test,
    PUSH=1; make build, export PUSH=1 && make test, timeout 9 env PUSH=1 make test,
    CI=1 UPDATE_SNAPSHOTS=1 cargo test, npx cross-env PUSH=1 jest, RAILS_ENV=production rspec,
    DATABASE_URL=postgres://live pytest, MAKEFLAGS=PUSH=1 make test, just push=true build,
    npm run build -- --ship, npm run build --push, just build eu-west, npm test -- --record,
    pytest --record-mode=all, pytest --run-live, mvn verify -Dship=true, mvn test -P ship,
    ./gradlew build -Pship, dotnet build /p:DeployOnBuild=true, cmake --build . --target flash,
    make --eval=x test, cd a && PUSH=1 make build | tail, pytest && PUSH=1 make build
"""


@pytest.mark.parametrize("line", [line.strip() for line in PLAIN.split(",")])
def test_a_plain_check_may_be_repeated(line):
    assert is_check(line) and is_plain_check(line)


@pytest.mark.parametrize("line", [line.strip() for line in MAY_ACT.split(",")])
def test_one_that_may_act_may_not(line):
    assert not (is_check(line) and is_plain_check(line))


@pytest.mark.parametrize(
    ("line", "runs"), [("CI=1 sh build.sh", 2), ("PUSH=1 sh build.sh", 1), ("sh build.sh eu", 1)]
)
async def test_only_a_plain_check_runs_again(talk, project, monkeypatch, line, runs):
    monkeypatch.setattr(Meter, "speed", Speed(60, 1000, 50))
    write(project, {"build.sh": "echo run >> runs; false\n"})
    edit = call("write_file", file_path="a.txt", content="yes\n")
    await talk().turn("Fix it", shell(line), edit, say("ok"))
    assert (project / "runs").read_text().count("run") == runs
