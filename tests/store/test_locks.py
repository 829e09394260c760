"""Eight processes change each shared file at once, and nothing is lost."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from vivace.config.save import save_setting, user_settings
from vivace.core.errors import ConfigError
from vivace.store import locks

from support.files import write
from support.talk import run_vivace

PROCESSES, CHANGES = 8, 10
# Each process loads, says so, and waits for the others before its first change.
SCRIPT = """
import asyncio, sys
from pathlib import Path
from types import SimpleNamespace
from vivace.config.schema import McpOAuth
from vivace.context.memory import memory_file, remember
from vivace.features.mcp.authorization import TokenStore
from vivace.frontends.subcommands import mcp
from vivace.cli.subcommands import SubcommandParser
from vivace.permissions.trust import remember_trust
from vivace.providers import meter
from vivace.store import decisions
from vivace.store.files import home
from vivace.store.jobs import Job, JobFile
from vivace.store.prompts import PromptLog

meter.MAX_MODELS, decisions.FILE_BYTES, decisions.OLD_FILES = 1000, 50, 1000
token = SimpleNamespace(model_dump=lambda **_: {})
print(flush=True)
sys.stdin.read()
for name in sys.argv[1:]:
    remember_trust(Path("/", name), True)
    remember(memory_file("user", Path.cwd()), name)
    remember(memory_file("user", Path.cwd()), "the same fact")
    PromptLog(Path.cwd()).add(name)
    with JobFile(home() / "jobs.json").editing() as jobs:
        jobs.append(Job(name, "", 0))
    asyncio.run(TokenStore(name, "", McpOAuth(), is_new=True).set_tokens(token))
    mcp.run(SubcommandParser("mcp"), ["add", name, "true"])
    decisions.DecisionLog().add([name])
    speeds = meter.Meter(home() / "meter.json", SimpleNamespace(model=""))
    speeds._new[name] = meter.Sums()
    speeds.save()
"""
FILES = (
    *("trust.json", "memory.md", "projects/*/prompts.jsonl", "jobs.json", "meter.json"),
    *("mcp-oauth-tokens.json", "settings.json", "log/decisions*"),
)


def linked(home, name, text):
    """Makes one of Vivace's files a link into the user's dotfiles."""
    write(home, {f"dotfiles/{name}": text})
    (home / ".vivace").mkdir(exist_ok=True)
    (home / ".vivace" / name).symlink_to(real := home / "dotfiles" / name)
    real.chmod(0o640)
    return real


def test_every_shared_file_keeps_every_change(home, project):
    dotfiles = [linked(home, "trust.json", "{}"), linked(home, "memory.md", "")]
    names = [[f"name-{p}-{c}" for c in range(CHANGES)] for p in range(PROCESSES)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    children = [
        subprocess.Popen([sys.executable, "-c", SCRIPT, *own], cwd=project, **pipes)
        for own in names
    ]
    for child in children:
        child.stdout.readline()
    with ThreadPoolExecutor(PROCESSES) as pool:
        list(pool.map(subprocess.Popen.communicate, children))
    assert [child.returncode for child in children] == [0] * PROCESSES
    for pattern in FILES:
        text = "".join(file.read_text() for file in (home / ".vivace").glob(pattern))
        assert {text.count(name) for own in names for name in own} == {1}, pattern
    memory = dotfiles[1].read_text()
    assert (memory.count("# Saved memory"), memory.count("the same fact")) == (1, 1)
    assert [file.stat().st_mode & 0o777 for file in dotfiles] == [0o640] * 2
    assert not list(home.rglob("*.lock"))


def test_eight_commands_each_add_their_rule_to_linked_settings(home, project, server):
    real = linked(home, "settings.json", "{}")
    rules = [f"Bash(tool{number} *)" for number in range(PROCESSES)]

    def deny(rule):
        return run_vivace(project, server.env, "-p", f"/permissions deny {rule}", timeout=60)

    with ThreadPoolExecutor(PROCESSES) as pool:
        assert all("Added" in done.stdout for done in pool.map(deny, rules))
    assert sorted(json.loads(real.read_text())["permissions"]["deny"]) == rules
    assert user_settings().is_symlink()
    assert (real.stat().st_mode & 0o777, list(real.parent.iterdir())) == (0o640, [real])


def test_saving_a_key_makes_the_file_private(home):
    real = linked(home, "settings.json", "{}")
    save_setting(user_settings(), "env", {"VIVACE_A_API_KEY": "k"})
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_lock_that_is_never_released_is_an_error(monkeypatch):
    monkeypatch.setattr(locks, "WAIT_S", 0.05)
    with locks.locked(user_settings()), ThreadPoolExecutor() as pool:
        saving = pool.submit(save_setting, user_settings(), "general.vimMode", True)
        with pytest.raises(ConfigError, match=r"another process has held .* was not saved"):
            saving.result()
