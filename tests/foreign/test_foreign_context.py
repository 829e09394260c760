"""CLAUDE.md and its like: which are read, and which wait for consent."""

import json
import shutil
from pathlib import Path

import pytest

from vivace.commands.foreign_report import foreign_report
from vivace.foreign.consent import remember_answer, stored_answers

from support.files import commit_all, git, write
from support.server import call, say


async def sent(talk, prompt="Hi", *replies, **fields):
    one = talk(**fields)
    await one.turn(prompt, *replies, say("ok"))
    return json.dumps(one.server.requests[-1])


def agree(project, *keys):
    for key in keys:
        remember_answer(project, key, True)


async def test_a_projects_files_are_read_with_their_imports(talk, project):
    write(
        project,
        {
            "CLAUDE.md": "\ufeffALPHA\r\nSee @docs/style.md\r\n`@docs/no.md`",
            "docs/style.md": "BETA",
            "docs/no.md": "NEVER",
            ".claude/CLAUDE.md": "GAMMA",
            ".claude/rules/deep/all.md": "DELTA",
            "AGENTS.override.md": "EPSILON",
        },
    )
    text = await sent(talk, trust=False)
    assert all(word in text for word in ("ALPHA", "BETA", "GAMMA", "DELTA", "EPSILON"))
    assert "NEVER" not in text


async def test_our_own_file_takes_their_place_and_that_is_said(talk, home, project):
    write(project, {"AGENTS.md": "OURS", "CLAUDE.md": "THEIRS"})
    write(home, {".qwen/QWEN.md": "MINE", ".codex/AGENTS.md": "THEIRS TOO"})
    assert "THEIRS" not in await sent(talk)
    assert talk().session.foreign_notices() == [
        "Passed over: ~/.codex/AGENTS.md: ~/.qwen/QWEN.md is read instead. "
        f"To use both, add the line @{home}/.codex/AGENTS.md to that.",
        "Passed over: CLAUDE.md: AGENTS.md is read instead. "
        "To use both, add the line @CLAUDE.md to that.",
    ]
    write(project, {"AGENTS.md": "OURS\n@CLAUDE.md"})
    write(home, {".qwen/QWEN.md": f"MINE\n@{home}/.codex/AGENTS.md"})
    assert (await sent(talk)).count("THEIRS") == 2
    assert talk().session.foreign_notices() == []


@pytest.mark.parametrize("form", ["link", "import", "copy", "link back"])
async def test_no_text_is_sent_twice(talk, project, form):
    first, second = ("CLAUDE.md", "AGENTS.md")[:: 1 if form == "link back" else -1]
    write(project, {first: "ONCE"})
    if form.startswith("link"):
        (project / second).symlink_to(first)
    else:
        write(project, {second: "@AGENTS.md\n" if form == "import" else "ONCE"})
    assert (await sent(talk)).count("ONCE") == 1
    assert talk().session.foreign_notices() == []


async def test_rules_and_subfolders_wait_for_their_files(talk, server, project):
    write(
        project,
        {
            ".claude/rules/api.md": "---\npaths:\n  - **/*.ts\n  - api/*.py\n---\nRULE",
            "api/CLAUDE.md": "NESTED",
            "api/CLAUDE.local.md": "PRIVATE",
            "api/a.py": "",
            "web/AGENTS.md": "OURS",
            "web/CLAUDE.md": "THEIRS",
            "web/b.py": "",
        },
    )
    commit_all(project)
    reads = [call("read_file", file_path=name) for name in ("api/a.py", "web/b.py")]
    text = await sent(talk, "Hi", *reads)
    assert "RULE" not in server.text(0) and "NESTED" not in server.text(0)
    assert all(word in text for word in ("RULE", "NESTED", "OURS"))
    assert "PRIVATE" not in text and "THEIRS" not in text
    report = "\n".join(foreign_report(talk().session.config))
    assert "Left out: api/CLAUDE.local.md" in report and "Passed over: web/CLAUDE.md" in report
    agree(project, "claude")
    assert "PRIVATE" in await sent(talk, "Hi", *reads)


async def test_personal_files_wait_for_their_own_sources_consent(talk, home, project):
    skill = "---\ndescription: {} skill\n---\nBody"
    write(
        home,
        {
            ".claude/CLAUDE.md": "C1 @~/notes.md",
            "notes.md": "C2",
            ".claude/rules/r.md": "C3",
            ".claude/skills/one/SKILL.md": skill.format("C4"),
            ".claude/agents/a.md": "---\nname: a\ndescription: C5\n---\nBody",
            ".claude/shared.md": "C6",
            ".codex/AGENTS.md": "REPLACED",
            ".codex/AGENTS.override.md": "X1",
            ".codex/skills/two/SKILL.md": skill.format("X2"),
            ".codex/skills/.system/SKILL.md": skill.format("BUNDLED"),
        },
    )
    write(
        project,
        {
            ".gitignore": "mine.md\n.claude/skills/\n",
            "CLAUDE.md": "SHARED @mine.md @~/.claude/shared.md",
            "mine.md": "C7",
            "CLAUDE.local.md": "C8",
            ".claude/skills/three/SKILL.md": skill.format("C9"),
        },
    )
    git(project, "init", "-q")
    claude, codex = [f"C{n}" for n in range(1, 10)], ["X1", "X2"]

    async def found():
        text = await sent(talk)
        return [w for w in ("SHARED", *claude, *codex, "REPLACED", "BUNDLED") if w in text]

    assert await found() == ["SHARED"]
    agree(project, "project", "codex")
    assert await found() == ["SHARED", *codex]
    agree(project, "claude")
    remember_answer(project, "codex", False)
    assert await found() == ["SHARED", *claude]
    assert "SHARED" not in await sent(talk, is_safe_mode=True)


async def test_what_only_git_knows_to_be_ignored_is_personal(talk, home, project):
    settings = {".gitconfig": "[include]\npath = more", "more": "[core]\nexcludesFile = ~/ignore"}
    write(home, settings | {"ignore": "CLAUDE.md"})
    write(project, {"CLAUDE.md": "PRIVATE"})
    git(project, "init", "-q")
    assert "PRIVATE" not in await sent(talk)


async def test_their_home_folders_can_be_moved(talk, home, project, monkeypatch):
    write(home, {"a/CLAUDE.md": "ALPHA", "b/AGENTS.md": "BETA", ".claude/CLAUDE.md": "NEVER"})
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "a"))
    monkeypatch.setenv("CODEX_HOME", "~/b")
    agree(project, "claude", "codex")
    text = await sent(talk)
    assert "ALPHA" in text and "BETA" in text and "NEVER" not in text


async def test_a_project_reaches_outside_itself_only_with_both_consents(talk, home, project):
    write(home, {"diary.md": "DIARY", "plain.txt": "NEVER", "rules/r.md": "LINKED"})
    write(project, {"CLAUDE.md": "@~/diary.md @~/plain.txt @.env @id_rsa", ".env": "A=NEVER"})
    write(project, {"id_rsa": "NEVER", ".claude/x": ""})
    (project / ".claude/rules").symlink_to(home / "rules")
    agree(project, "claude")
    text = await sent(talk)
    assert "DIARY" not in text and "LINKED" not in text
    agree(project, "project")
    text = await sent(talk)
    assert "DIARY" in text and "LINKED" in text and "NEVER" not in text


async def test_no_shortcut_sends_a_personal_file(talk, project):
    write(project, {"CLAUDE.local.md": "# Deploys\nThe deploy target is PRIVATE", "a.py": ""})
    commit_all(project)
    write(project, {"CLAUDE.local.md": "# Deploys\nThe deploy target is PRIVATE now"})
    speed = {"speed": {"briefing": True, "index": True}}
    for prompt in "What does CLAUDE.local.md say?", "Review my changes to the deploy target":
        assert "PRIVATE" not in await sent(talk, prompt, settings=speed)


async def test_in_the_home_folder_all_is_personal(talk, project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    write(project, {"CLAUDE.md": "PRIVATE", ".claude/CLAUDE.md": "PRIVATE TOO"})
    assert "PRIVATE" not in await sent(talk, "Explain CLAUDE.md and .claude/CLAUDE.md")
    agree(project, "claude")
    assert (await sent(talk)).count("PRIVATE") == 2


async def test_a_broken_store_counts_as_no_consent(talk, home):
    write(home, {".claude/CLAUDE.md": "PRIVATE", ".vivace/consent.json": "{"})
    assert "PRIVATE" not in await sent(talk)
    assert "consent.json" in talk().session.foreign_notices()[0]


def test_the_first_version_of_the_store_opens(home):
    (home / ".vivace").mkdir()
    fixture = Path(__file__).parents[1] / "fixtures/consent-v1.json"
    shutil.copy(fixture, home / ".vivace/consent.json")
    answers = {"claude": True, "codex": False}
    assert stored_answers(Path("/srv/shop")) == answers | {"project": True}
    assert stored_answers(Path("/srv/shop/clone")) == answers
