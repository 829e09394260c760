import asyncio
import re
import subprocess

import pytest

from vivace.providers.meter import HOSTED, Meter, Speed
from vivace.runtime.options import ResumeOptions
from vivace.shortcuts.briefing import layout, plugin
from vivace.shortcuts.briefing.changelog import unreleased
from vivace.shortcuts.briefing.commands import read_commands
from vivace.shortcuts.briefing.prompts import is_about_work_in_hand

from support.files import commit_all, git, write
from support.server import call, calls, say, shell
from support.talk import run_vivace

OK = say("ok")
TOKEN = "ghp_" + "k3Jd9Qz7Lm2Xv8Rt5Yb1Nc4Hs6Wf0Pg3Ua7E"
CHANGELOG = "# Changes\n\n## Unreleased\n\n### Fixed\n\n- One.\n\n## 1.0\n\n- Old.\n"
FILES = {
    "src/a.py": "A = 1\n",
    "src/b.py": "B = 1\n",
    "Makefile": "test:\n\tpytest -q\n",
    "CHANGELOG.md": CHANGELOG,
}


@pytest.fixture(autouse=True)
def repository(project, monkeypatch):
    monkeypatch.setattr(Meter, "speed", HOSTED)
    write(project, FILES)
    commit_all(project)


@pytest.fixture
def briefed(talk):
    def start(settings={}, speed={}, **fields):  # noqa: B006
        return talk(settings={"speed": {"briefing": True} | speed} | settings, **fields)

    return start


def attached(server, request=-1):
    """The attachments of a request's last message, by label."""
    text = server.requests[request]["messages"][-1]["content"]
    return dict(re.findall(r'(?s)<attachment name="(.*?)">\n(.*?)\n</attachment>', text))


def complete(server):
    text = server.requests[-1]["messages"][-1]["content"]
    return text.partition("Complete and current")[2].partition("Only in part")[0]


async def test_the_first_request_is_briefed(briefed, server, project):
    write(project, {"src/a.py": "A = 2\n", "new/my notes.txt": "x"})
    await briefed().turn("Fix the crash", OK)
    sent = attached(server)
    assert sent["git status"] == '## main\n M src/a.py\n?? "new/my notes.txt"'
    assert sent["git log -5"].endswith(" Start")
    assert sent["file list"] == (
        './: CHANGELOG.md Makefile\nnew/: "my notes.txt"\nsrc/: a.py b.py\n'
        "Ignored files are not listed."
    )
    assert "make test: pytest -q" in sent["commands"]
    assert sent["CHANGELOG.md, lines 3-9 of 11"].endswith("- One.\n\n## 1.0")
    assert "A = 2" not in server.text()
    assert "file list" in complete(server)


def test_it_reaches_the_first_request_of_a_script(server, project, home):
    write(home, {".vivace/settings.json": {"speed": {"lookMs": 10_000}}})
    server.play(OK)
    run_vivace(project, server.env, "--yolo", "-p", "Fix the crash")
    assert {"git status", "commands", "git log -5", "file list"} <= attached(server).keys()


@pytest.mark.parametrize("prompt", ["hi", "Hello there!", "你好", "Show me src/a.py and src/b.py"])
async def test_it_waits_for_the_first_real_prompt(briefed, server, prompt):
    t = briefed()
    await t.turn(prompt, OK)
    assert not attached(server)
    await t.turn("Fix the crash", OK)
    assert "file list" in attached(server)


async def test_a_later_turn_gets_only_what_changed(briefed, server, project):
    t = briefed()
    await t.turn("Fix the crash", OK)
    await t.turn("Fix the other one", OK)
    assert not attached(server)
    await t.session.close()
    write(project, {"src/b.py": "B = 2\n"})
    t = briefed(opening=ResumeOptions())
    await t.turn("And the third", OK)
    assert attached(server) == {"git status": "## main\n M src/b.py"}
    t.session.conversation.replace_history([], "rewind")
    await t.turn("Fix the crash", OK)
    assert "file list" in attached(server)


async def test_the_status_is_that_of_enter_and_not_of_typing(briefed, server, project):
    t = briefed()
    t.runner.typed("Fix th")
    await asyncio.sleep(0.2)
    write(project, {"src/b.py": "B = 2\n"})
    await t.turn("Fix the crash", OK)
    assert attached(server)["git status"] == "## main\n M src/b.py"
    assert "file list" in attached(server)


async def test_a_large_repository_s_status_follows_the_batch(briefed, server, monkeypatch):
    monkeypatch.setattr(plugin, "tracked_files", lambda _: layout.MANY_FILES)
    await briefed().turn("Fix the crash", shell("touch made.txt"), OK)
    assert "file list" in attached(server, 0)
    assert "git status" not in attached(server, 0)
    assert attached(server)["git status"] == "## main\n?? made.txt"


async def test_a_late_part_does_not_cost_an_early_answer(briefed, monkeypatch):
    monkeypatch.setattr(layout, "MANY_FILES", 1)
    edit = "edit", {"file_path": "src/a.py", "old_string": "1", "new_string": "2"}
    end = await briefed().turn("Fix the crash", calls(edit, ("finish", {"answer": "Early."})), OK)
    assert end.answer == "Early."


async def test_a_file_s_diff_does_not_bring_a_folder_of_that_name(briefed, server, project):
    write(project, {"conf": "plain\n", "old/.env": "A=hidden\n"})
    commit_all(project)
    line = "git rm -qr conf old; mkdir conf; echo B=hidden >conf/.env; echo new >old; git add -A"
    subprocess.run(line, shell=True, cwd=project, check=True)
    await briefed().turn("commit this", OK)
    assert "-plain" in server.text() and "+new" in server.text()
    assert "hidden" not in server.text() and ".env" not in server.text()


async def test_a_value_taken_out_of_a_kubernetes_secret_stays_back(briefed, server, project):
    head = "kind: Secret\n" + "# A comment.\n" * 9 + "data:\n  login: "
    write(project, {"db.yaml": f"{head}aGlkZGVu\n"})
    commit_all(project)
    write(project, {"db.yaml": f"{head}${{LOGIN}}\n", "src/a.py": "A = 2\n"})
    await briefed().turn("commit this", OK)
    assert "+A = 2" in server.text() and "aGlkZGVu" not in server.text()


async def test_commit_this_gets_the_diff_and_small_new_files(briefed, server, project):
    write(project, {"src/a.py": "A = 2\n", "src/c.py": "C = 1\n", "big.txt": "line\n" * 9_000})
    await briefed().turn("commit this", OK)
    sent = attached(server)
    assert "-A = 1\n+A = 2" in sent["git diff HEAD"]
    assert sent["git status"].endswith("?? big.txt\n?? src/c.py\nNone is staged.")
    assert sent["src/c.py"] == "C = 1"
    assert "big.txt" not in sent


async def test_a_file_that_is_staged_in_part_gives_two_diffs(briefed, server, project):
    write(project, {"src/a.py": "A = 2\n"})
    git(project, "add", "src/a.py")
    git(project, "mv", "src/b.py", "src/d.py")
    write(project, {"src/a.py": "A = 3\n"})
    await briefed().turn("提交一下", OK)
    sent = attached(server)
    assert "MM src/a.py\nR  src/b.py -> src/d.py" in sent["git status"]
    assert "-A = 1\n+A = 2" in sent["git diff --cached"]
    assert "-A = 2\n+A = 3" in sent["git diff"]


async def test_a_diff_that_is_too_large_says_what_is_missing(briefed, server, project):
    write(project, {"src/a.py": "A = 2\n" * 30_000, "src/b.py": "B = 2\n"})
    await briefed().turn("review", OK)
    assert attached(server)["git diff HEAD"].endswith("+B = 2\nToo long to attach: src/a.py")
    assert "git diff" not in complete(server)


@pytest.mark.parametrize("rules", [[], ["Read(private/**)"]])
async def test_everything_passes_the_filter(briefed, server, project, rules):
    private = ("private/denied.py", "hidden/agent.py", ".env")
    write(project, dict.fromkeys(private, "1\n") | {".qwenignore": "hidden/\n" if rules else ""})
    write(project, {"src/b.py": f"B = '{TOKEN}'\n", "Makefile": f"test:\n\tpytest {TOKEN}\n"})
    git(project, "add", "-A")
    git(project, "commit", "-qm", f"Use {TOKEN}")
    write(project, dict.fromkeys((*private, "private/new.py", "src/a.py", "src/b.py"), "2\n"))
    prompt = "commit this" if rules else "Stay out of private/ and hidden/. Commit this"
    await briefed({"permissions": {"deny": rules}}).turn(prompt, OK)
    sent = attached(server)
    assert not re.search(rf"private|hidden|\.env|{TOKEN[:12]}", str(sent))
    # Under a Read rule, the model could not run git diff either.
    assert ("+2" in sent.get("git diff HEAD", "")) == (not rules)
    assert sent["git status"].count("Other changes are not shown.") == 1
    assert not complete(server)


async def test_git_is_left_alone_if_the_model_may_not_run_it(briefed, server):
    await briefed({"permissions": {"deny": ["Bash(git *)"]}}).turn("commit this", OK)
    assert attached(server).keys() == {"commands", "file list"}


async def test_a_repository_with_no_commits(briefed, server, project):
    git(project, "checkout", "-q", "--orphan", "fresh")
    await briefed().turn("commit this", OK)
    assert attached(server)["git status"].startswith("## No commits yet on fresh\nA  ")
    assert "+A = 1" in attached(server)["git diff --cached"]


async def test_a_merge_on_a_detached_head(briefed, server, project):
    for number, start in ((2, ["-b", "other"]), (3, ["--detach", "main"])):
        git(project, "checkout", "-q", *start)
        write(project, {"src/a.py": f"A = {number}\n"})
        git(project, "commit", "-qam", "Change")
    with pytest.raises(subprocess.CalledProcessError):
        git(project, "merge", "other")
    await briefed().turn("Resolve the conflicts", OK)
    sent = attached(server)
    assert sent["git status"].startswith("## HEAD (no branch)\nA merge is in progress.\nUU src/a")
    assert "<<<<<<<" in sent["git diff HEAD"]


async def test_a_subfolder_sees_its_own_changes(server, project):
    write(project, {"src/a.py": "A = 2\n", "Makefile": "outside"})
    server.play(OK)
    write(project.parent, {"home/.vivace/settings.json": {"speed": {"lookMs": 10_000}}})
    env = server.env | {"HOME": str(project.parent / "home")}
    run_vivace(project / "src", env, "--yolo", "-p", "commit this")
    sent = attached(server)
    assert sent["git status"].startswith("## main\n M a.py\nOther changes are not shown.")
    assert sent["git diff HEAD"].startswith("diff --git a/a.py b/a.py")
    assert "Makefile" not in server.text()


async def test_a_folder_with_no_git(briefed, server, project):
    (project / ".git").rename(project.parent / "elsewhere")
    await briefed().turn("commit this", OK)
    assert attached(server).keys() == {"commands", "file list"}


@pytest.mark.parametrize("is_tracked", [True, False])
async def test_a_large_project_is_summed_up(briefed, server, project, is_tracked):
    names = (f"lib/part{i}/module_number_{j}.py" for i in range(30) for j in range(20))
    write(project, dict.fromkeys([*names, "lib/billing/invoice.py"], ""))
    if is_tracked:
        commit_all(project)
    await briefed().turn("Fix the billing total", OK)
    files = attached(server)["file list"]
    assert "lib/billing/: invoice.py" in files
    assert "part9/(20)" in files if is_tracked else "part9/ " in f"{files} ".replace("\n", " ")
    assert len(files) < 2_400
    assert "file list" not in complete(server)


async def test_the_changelog_can_be_edited_unread(briefed, project):
    edit = call("edit", file_path="CHANGELOG.md", old_string="- One.", new_string="- Two.")
    await briefed().turn("Fix the crash", edit, OK)
    assert "- Two." in (project / "CHANGELOG.md").read_text()


async def test_a_slow_model_gets_a_named_file_first(briefed, server, monkeypatch):
    monkeypatch.setattr(Meter, "speed", Speed(0.1, 50, 40))
    t = briefed()
    await t.turn("Explain src/a.py", OK)
    assert attached(server).keys() == {"src/a.py"}
    await t.turn("Fix the crash", OK)
    assert next(iter(attached(server))) == "git status"


async def test_switched_off_it_leaves_the_diff_to_attach(briefed, server, project):
    write(project, {"src/a.py": "A = 2\n"})
    await briefed(speed={"briefing": False}).turn("Review my changes", OK)
    assert attached(server).keys() == {"git status", "git diff HEAD"}
    await briefed(speed={"briefing": False, "attach": False}).turn("Review my changes", OK)
    assert not attached(server)


@pytest.mark.parametrize(
    ("prompt", "is_about"),
    [
        *((p, True) for p in ("commit", "Looks good, commit and push", "please run the tests")),
        *((p, True) for p in ("can you review this?", "open a PR", "帮我提交", "跑一下测试")),
        *((p, False) for p in ("Fix the commit parser", "commit hooks crash", "review a.py")),
        *((p, False) for p in ("Fix the crash and run the tests", "修复表单提交的问题")),
    ],
)
def test_prompts_about_the_work_in_hand(prompt, is_about):
    assert is_about_work_in_hand(prompt) == is_about


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ("# Log\n## [Unreleased]\n```\n# code\n```\n### Added\n- a\n## [1.0]\n- b", (2, 8)),
        ("Version 2\n---------\n\nUnreleased\n\n- a\n\nVersion 1\n---------", (1, 8)),
        ("## UNRELEASED\n- a", (1, 2)),
        ("# Log\n## 1.0\n- Fix unreleased locks", None),
    ],
)
def test_the_unreleased_section(text, span):
    assert unreleased(text.split("\n")) == span


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"package.json": '\ufeff{"scripts":\r\n{"test": "jest"}}', "yarn.lock": ""}, "yarn run"),
        ({"package.json": "{", "go.mod": "module a"}, "go test ./..."),
        ({"pom.xml": "<project/>", "mvnw": ""}, "./mvnw -q test"),
        ({"tests/test_a.py": "import unittest"}, "python3 -m unittest discover -s tests"),
        ({"tests/test_a.py": "def test_a(): pass"}, "pytest -q"),
        ({"setup.cfg": "[tool:pytest]", ".venv/bin/python": ""}, "pytest is not in .venv"),
        ({".github/workflows/ci.yml": "steps:\r\n  - run: zig build test\r\n"}, "CI: zig build"),
    ],
)
def test_how_to_test(tmp_path, files, expected):
    write(tmp_path / "other", files)
    hints = read_commands(tmp_path / "other", str(tmp_path)).hints
    assert any(hint.text.startswith(expected) for hint in hints)
