import json
import re
import shutil
import subprocess
import sys

import pytest

from vivace.process.sandbox import Sandbox
from vivace.workspace.folders import Workspace

from support.files import commit_all, write
from support.processes import until
from support.server import call, say, shell
from support.talk import run_vivace

ON = {"tools": {"sandbox": True}}
KEPT = [".git/config", ".git/hooks/pre-commit", ".vivace/settings.json", ".qwen/x", ".mcp.json"]


@pytest.fixture
def bubblewrap():
    if not shutil.which("bwrap"):
        pytest.skip("Bubblewrap is not installed")
    words = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    if (tried := subprocess.run(words, capture_output=True, text=True)).returncode:
        pytest.skip(f"namespaces are not available: {tried.stderr}")


def confined(**keys):
    return {"tools": {"executionSandbox": keys}}


async def test_a_command_writes_only_the_workspace_and_its_own_tmp(bubblewrap, talk, project, home):
    write(project, {"a": "", ".qwen/x": "kept"})
    commit_all(project)
    before, t = (project / ".git/config").read_text(), talk(settings=ON)
    refused = [f"echo x > {name}" for name in (*KEPT, home / "out")] + ["mv .git b", "mv .qwen b"]
    allowed = ["echo x > a && git commit -qam b && echo kept > /tmp/t", "grep kept /tmp/t"]
    await t.turn("Go.", *map(shell, refused + allowed), say("Ok."))
    assert [bool(r.error) for r in t.results] == [True] * len(refused) + [False] * len(allowed)
    await t.session.close()
    assert sorted(file.name for file in project.iterdir()) == [".git", ".qwen", "a"]
    assert ((project / ".git/config").read_text(), (home / "out").exists()) == (before, False)


async def test_every_way_to_run_a_command_is_confined(bubblewrap, talk, project, home):
    line = "touch ~/out; echo $? >> codes"
    write(project, {".qwen/skills/s/SKILL.md": f"---\nname: s\ndescription: d\nrun: {line}\n---\n"})
    t = talk(settings=ON)
    await t.turn(
        "Go.",
        call("run_shell_command", command=line, is_background=True),
        call("monitor", command=line),
        call("skill", skill="s"),
        shell(f"(until [ -e go ]; do sleep .01; done; {line}) &"),
        say("Ok."),
    )
    (project / "go").touch()
    await until(lambda: (project / "codes").read_text() == "1\n" * 4)
    assert not (home / "out").exists()


@pytest.mark.parametrize("network", ["open", "closed"])
async def test_the_network(bubblewrap, talk, server, network):
    t = talk(settings=confined(network=network))
    await t.turn("Go.", shell(f": </dev/tcp/127.0.0.1/{server.server_port}"), say("Ok."))
    assert bool(t.results[0].error) == (network == "closed")


async def test_read_only(bubblewrap, talk, project):
    t = talk(settings=confined(filesystem="read-only"))
    edit = call("write_file", file_path="b", content="x")
    await t.turn("Go.", shell("touch a"), edit, shell("ls"), say("Ok."))
    assert [r.error and r.error.code for r in t.results] == ["exit_code", "sandbox", None]
    assert not list(project.iterdir())


async def test_the_file_tools_have_the_same_bounds(talk, project, home):
    (project / "link").symlink_to(home)
    t, names = talk(settings=ON), [*KEPT, ".Vivace/a", "link/out", "../out", "src/a"]
    await t.turn("Go.", *(call("write_file", file_path=n, content="x") for n in names), say("Ok."))
    assert [r.error and r.error.code for r in t.results] == ["sandbox"] * (len(names) - 1) + [None]


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for Bubblewrap")
@pytest.mark.parametrize("place", ["missing", "broken", "in the workspace"])
async def test_a_sandbox_that_cannot_start_runs_nothing(talk, project, home, monkeypatch, place):
    folder = (project if place == "in the workspace" else home) / "bin"
    folder.mkdir()
    (folder / "bash").symlink_to(shutil.which("bash"))
    if place != "missing":
        (folder / "bwrap").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(folder))
    t = talk(settings=ON)
    await t.turn("Go.", shell(": > a"), say("Ok."))
    assert t.results[0].error.code == ("exit_code" if place == "broken" else "sandbox")
    assert not (project / "a").exists()


@pytest.mark.parametrize("own", [ON, confined(filesystem="read-only", network="closed")])
async def test_a_trusted_project_cannot_loosen_it(talk, project, home, own):
    loose = {"filesystem": "workspace-write", "network": "open"}
    theirs = {"tools": {"sandbox": False, "executionSandbox": loose}, "env": {"QWEN_SANDBOX": "0"}}
    write(home, {".qwen/settings.json": json.dumps(own)})
    write(project, {".vivace/settings.json": json.dumps(theirs), ".env": "QWEN_SANDBOX=false"})
    sandbox = talk().session.tool_context.sandbox
    assert sandbox.may_write == sandbox.has_network == (own is ON)


@pytest.mark.parametrize(
    ("words", "variable", "code", "is_confined", "warning"),
    [
        (["-s"], "", 0, True, ""),
        ([], "Docker", 0, True, "uses its own sandbox"),
        (["--sandbox"], "false", 0, False, "overrides --sandbox"),
        ([], "lxc", 44, True, "QWEN_SANDBOX is 'lxc'"),
    ],
)
def test_switches(server, project, home, words, variable, code, is_confined, warning):
    server.play(call("write_file", file_path="~/out", content="x"), say("Ok."))
    done = run_vivace(project, server.env | {"QWEN_SANDBOX": variable}, *words, "-y", "Go.")
    assert (done.returncode, (home / "out").exists()) == (code, not is_confined)
    assert warning in done.stderr


def test_a_path_stays_text_in_a_seatbelt_profile(tmp_path):
    root = tmp_path.resolve() / 'a") (allow default'
    sandbox = Sandbox(tmp_path / "scratch", [], may_write=True, has_network=False)
    rules = sandbox.seatbelt_profile(Workspace(root)).split("\n")
    place = str(root).replace('"', '\\"')
    allowing = rules.index(f'(allow file-write* (subpath "{place}"))')
    assert allowing < rules.index(f'(deny file-write* (subpath "{place}/.git/hooks"))')
    assert not any("allow network" in rule for rule in rules)


def test_the_seatbelt_profile_allows_mktemp_and_new_terminals(tmp_path):
    sandbox = Sandbox(tmp_path / "scratch", [], may_write=False, has_network=False)
    profile = sandbox.seatbelt_profile(Workspace(tmp_path))
    patterns = re.findall(r'\(allow file-write\* \(regex #"(.*)"\)\)', profile)
    names = [
        "tmp.Xq3f9ZkL0a",
        "build.a1B2c3D4/out/a.o",
        "com.apple.Safari/x",
        "vivace-hook-1/event",
    ]
    paths = (f"/private/var/folders/zz/abc123/T/{name}" for name in names)
    allowed = [any(re.search(pattern, path) for pattern in patterns) for path in paths]
    assert allowed == [True, True, False, False]
    assert '"/dev/ptmx"' in profile and "com.apple.sandbox.pty" in profile


@pytest.mark.parametrize(
    ("output", "is_about_tmp"),
    [
        ("bash: /tmp/a: Operation not permitted", True),
        ("PermissionError: [Errno 1] Operation not permitted: '/private/tmp/a'", True),
        ("touch: /usr/tmp/a: Operation not permitted", False),
        ("Wrote /tmp/a", False),
    ],
)
def test_a_write_that_seatbelt_refuses_in_tmp_points_to_tmpdir(tmp_path, output, is_about_tmp):
    sandbox = Sandbox(tmp_path, [], may_write=True, has_network=False)
    sandbox.program = "sandbox-exec"
    assert ("$TMPDIR" in sandbox.advice_on(output)) == is_about_tmp
