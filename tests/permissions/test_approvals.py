"""What runs after an approval, and the warnings on rules, in whole conversations."""

import random

import pytest

from vivace.core.events import Approval, ApprovalRequested, TurnEnded

from support.files import write
from support.server import call, say

CALLS = [
    ("write_file", {"file_path": "out/new.txt", "content": "x"}),
    ("run_shell_command", {"command": "echo x > out/new.txt"}),
    ("run_shell_command", {"command": "touch new.txt", "directory": "out"}),
    ("run_shell_command", {"command": "cd out && cp ../a.txt new.txt"}),
    ("run_shell_command", {"command": "perl -e 'open F, q(>), shift' out/new.txt"}),
]


@pytest.mark.parametrize("seed", range(10))
async def test_an_approval_covers_only_the_files_that_were_meant(talk, project, seed):
    rng = random.Random(seed)
    (name, arguments), is_moved = CALLS[seed % len(CALLS)], seed < len(CALLS)
    other = rng.choice(["vault", "../elsewhere"])
    write(project, {"a.txt": "", "shown/.keep": "", f"{other}/.keep": ""})
    (link := project / "out").symlink_to("shown")
    one = talk(mode="default", can_ask=True)
    one.send("go", call(name, **arguments), say("done"))
    asked = await one.until(ApprovalRequested)
    if is_moved:
        link.unlink()
        link.symlink_to(other)
    asked.answer(rng.choice([Approval.ONCE, Approval.ALWAYS]))
    await one.until(TurnEnded)
    assert not (project / other / "new.txt").exists()
    assert (project / "shown/new.txt").exists() is not is_moved
    assert ("came to mean other files" in str(one.server.requests[-1])) is is_moved


async def test_a_deny_rule_added_during_the_question_holds(talk, project):
    one = talk(mode="default", can_ask=True)
    one.send("go", call("run_shell_command", command="touch x"), say("done"))
    asked = await one.until(ApprovalRequested)
    one.session.policy.rules.deny.add(["Bash(touch *)"])
    asked.answer(Approval.ONCE)
    await one.until(TurnEnded)
    assert one.results[0].error.code == "denied" and not (project / "x").exists()


@pytest.mark.parametrize(
    ("rule", "likely"),
    [
        ("touch", "Bash(touch *)"),
        ("Bsh(touch *)", "Bash(touch *)"),
        ("Raed(.env)", "Read(.env)"),
        ("git(push *)", "Bash(git push *)"),
        ("Bash(git\xa0push *)", "Bash(git push *)"),
        (".env", "Read(.env)"),
        ("Read(/etc/passwd)", "Read(//etc/passwd)"),
    ],
)
async def test_a_rule_that_guards_nothing_is_warned_of(talk, rule, likely):
    fine = ["WebSearch", "mcp__db__*", "Write(/src/**)", "Task(x)", "bash(rm *)", "notebook_edit"]
    (warning,) = talk(settings={"permissions": {"deny": [rule, *fine]}}).session.warnings
    assert rule in warning and warning.endswith(f"Did you mean {likely}?")
