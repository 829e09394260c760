"""What a user of Claude Code or Codex sees, and what their scripts get."""

import json
import subprocess
import sys

import pytest

from support.files import write
from support.server import say
from support.talk import run_vivace

YES, NO = "2", "1"


@pytest.fixture
def theirs(home, project):
    write(
        home,
        {
            ".claude/CLAUDE.md": "HOME-NOTES",
            ".claude/skills/tea/SKILL.md": "---\ndescription: HOME-SKILL\n---\nBrew.",
            ".codex/AGENTS.md": "CODEX-NOTES",
        },
    )
    write(
        project,
        {
            "CLAUDE.md": "SHARED-NOTES",
            "CLAUDE.local.md": "LOCAL-NOTES",
            ".claude/commands/ship.md": "---\nallowed-tools: Bash(touch:*)\n---\n"
            "Ship $1 !`touch ran`",
            ".claude/agents/critic.md": "---\nname: critic\ndescription: Picky\nmodel: opus\n---",
        },
    )


def all_sent(server):
    return json.dumps([*server.requests, *server.warmings])


def test_each_question_is_asked_once(styled_terminal, server, project, theirs):
    first = styled_terminal("--trust", ready="Use your personal files for Claude Code?")
    for name in "~/.claude/CLAUDE.md", "CLAUDE.local.md", "~/.claude/skills/tea":
        assert name in first.text
    assert not (server.requests or server.warmings)
    first.wait(0.6).press(YES)
    first.expect("Use your personal files for Codex?").wait(0.6).press(NO)
    first.expect("May they do that?").expect("ship.md runs touch ran").wait(0.6).press(YES)
    server.play(say("Shipped."))
    first.expect(" · m").send("/ship v2")
    first.expect("Shipped.")
    text = all_sent(server)
    for part in "HOME-NOTES", "HOME-SKILL", "SHARED-NOTES", "LOCAL-NOTES", "Ship v2", "Picky":
        assert part in text
    assert "CODEX-NOTES" not in text and (project / "ran").exists()

    second = styled_terminal()
    assert "consent" not in second.text
    second.send("/consent codex")
    second.expect("Use your personal files for Codex?").wait(0.6).press(YES)
    second.expect("Saved.")
    server.play(say("ok"))
    run_vivace(project, server.env, "-p", "Hi")
    assert "CODEX-NOTES" in server.text()


def test_what_is_passed_over_is_named_at_the_first_start(styled_terminal, server, project):
    write(project, {"AGENTS.md": "Ours", "CLAUDE.md": "Theirs", ".claude/commands/init.md": "Go"})
    first = styled_terminal()
    first.expect("Passed over: CLAUDE.md").expect("@CLAUDE.md").expect("commands/init.md")
    assert "skill" not in first.text  # a command is not counted as one
    assert "Passed over" not in styled_terminal().text
    server.play(*[say("ok")] * 5)
    assert "Passed over: CLAUDE.md" in run_vivace(project, server.env, "doctor").stdout


@pytest.mark.parametrize("flags", [(), ("--yolo",)])
def test_a_script_runs_as_before(server, home, project, theirs, flags):
    server.play(say("Answer"))
    ran = run_vivace(project, server.env, *flags, "-p", "/ship v2")
    assert (ran.returncode, ran.stdout) == (0, "Answer\n")
    assert ran.stderr == (
        "Needs your consent (vivace consent): ~/.claude/CLAUDE.md, ~/.codex/AGENTS.md, "
        "CLAUDE.local.md and 2 more.\n"
    )
    text = all_sent(server)
    assert "/ship v2" in text and "SHARED-NOTES" in text
    assert not any(word in text for word in ("HOME-", "CODEX-", "LOCAL-"))
    assert not (project / "ran").exists() and not (home / ".vivace/consent.json").exists()


def test_consent_needs_no_terminal(server, project, theirs):
    listing = run_vivace(project, {}, "consent").stdout
    assert "In use from Claude Code: CLAUDE.md, .claude/agents/critic.md." in listing
    assert (
        "(runs touch ran; allows Bash(touch:*)). To use that, run vivace consent project" in listing
    )
    for words in ("project", "yes"), ("claude", "no"), ("codex", "no"):
        assert run_vivace(project, {}, "consent", *words).returncode == 0
    server.play(say("Answer"))
    ran = run_vivace(project, server.env, "-p", "/ship v2")
    assert (ran.stdout, ran.stderr) == ("Answer\n", "")
    assert "Ship v2" in server.text() and (project / "ran").exists()


def test_a_start_without_their_files_loads_nothing_for_them(server, home, project):
    write(home, {".claude/settings.json": {}, ".codex/skills/.system/a/SKILL.md": "Bundled"})
    code = (
        "import sys, pathlib; from vivace.session.session import Options, Session\n"
        "Session(Options(pathlib.Path.cwd()))\n"
        "print(*(name for name in sys.modules if name.startswith('vivace.foreign')))"
    )
    env = server.env | {"HOME": str(home)}
    ran = subprocess.run([sys.executable, "-c", code], cwd=project, env=env, capture_output=True)
    assert ran.stdout == b"\n"
