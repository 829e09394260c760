"""/review: which changes it sends, with what around them, and what it keeps back."""

import json
import os
import threading
from subprocess import CalledProcessError

import pytest

from vivace.commands.dispatch import commands, submit
from vivace.core.errors import InputError
from vivace.core.events import HeldBack, Notice, RoundStarted

from support.files import git, write
from support.server import call, say
from support.talk import run_vivace
from support.user import User

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
SHORTCUTS = {"speed": {"briefing": True, "index": True}}


def commit(project, files, message="Change"):
    write(project, files)
    git(project, "add", "-A")
    git(project, "commit", "-q", "--allow-empty", "-m", message)


def module(rate="0.1"):
    """A file that is too long to go whole, with a long method in its middle."""
    filler = [f"def filler_{n}():\n    return {n}\n\n\n" for n in range(200)]
    body = "".join(f"        step_{n} = {n}\n" for n in range(80))
    method = f"    def tax(self):\n{body}        return {rate}\n\n\n"
    other = "    def other(self):\n        pass\n\n"
    return "".join([*filler[:100], "class Cart:\n", other, method, *filler[100:]])


@pytest.fixture(autouse=True)
def repository(project):
    git(project, "init", "-q", "-b", "main")
    commit(project, {"a.py": "one = 1\n", "cart.py": module()}, "Begin")


@pytest.fixture
def review(talk, server):
    """Runs /review. Returns what the model got, and all that the user was told."""

    async def run(argument="", **fields):
        user = User(talk(**fields))
        said = await user.type(f"/review {argument}", say("No findings."))
        server.replies.clear()
        told = [event.text for event in user.talk.of(Notice | HeldBack)]
        error = user.talk.runner.last and user.talk.runner.last.error
        sent = server.text() if user.talk.of(RoundStarted) else ""
        return sent, "\n".join([said, *told, str(error or "")]).strip()

    return run


async def test_staged_unstaged_and_new_files_go_in_one_request(project, review, server):
    write(project, {"a.py": "one = 2\n"})
    git(project, "add", "a.py")
    write(project, {"cart.py": module("0.25"), "new/b.py": "two = 2\n"})
    sent, told = await review(settings=SHORTCUTS)
    assert told == "Reviewing the uncommitted changes: 3 files, +3 -2"
    assert "-one = 1\n1 +one = 2" in sent and "1 +two = 2" in sent
    assert "401  class Cart:" in sent and "405      def tax(self):" in sent
    assert "-        return 0.1\n486 +        return 0.25" in sent
    assert "filler_50" not in sent and sent.count("one = 2") == sent.count("return 0.25") == 1
    assert len(server.requests) == 1


async def test_what_is_staged_counts_though_the_file_was_put_back(project, review):
    write(project, {"a.py": "one = 2\n"})
    git(project, "add", "a.py")
    write(project, {"a.py": "one = 1\n"})
    assert "+one = 2" in (await review())[0]


async def test_a_commit_is_shown_as_it_was(project, review):
    commit(project, {"cart.py": module("0.25")}, "Raise the tax")
    write(project, {"cart.py": "\n" * 9 + module("0.5").replace("step_", "later_")})
    sent, _ = await review("HEAD look at cart.py and Cart.tax", settings=SHORTCUTS)
    assert "486 +        return 0.25" in sent and "step_0" in sent and "later_" not in sent
    assert "Raise the tax" in sent and "Focus on: look at cart.py" in sent
    assert "not as it is on disk" in sent


@pytest.fixture
def forked(project):
    git(project, "switch", "-qc", "topic")
    commit(project, {"b.py": "first = 1\n"})
    commit(project, {"c.py": "second = 2\n"})
    git(project, "switch", "-q", "main")
    commit(project, {"a.py": "on_main = 1\n"})


@pytest.mark.parametrize(
    ("here", "name"),
    [
        *(("topic", name) for name in ("main", "topic", "main..", "main...topic")),
        *(("main", name) for name in ("topic", "topic~2..topic")),
    ],
)
async def test_a_branch_is_its_changes_since_the_fork(project, forked, review, here, name):
    git(project, "switch", "-q", here)
    write(project, {"draft.py": "draft = 1\n"})
    sent, told = await review(name)
    assert "+first = 1" in sent and "+second = 2" in sent
    assert "on_main" not in sent and "draft = 1" not in sent
    assert ("Uncommitted changes are not" in told) == (here == "topic" and "." not in name)


async def test_root_and_merge_commits(project, forked, review):
    git(project, "merge", "-q", "--no-edit", "topic")
    sent, told = await review("HEAD")
    assert "first parent: 2 files" in told and "+first = 1" in sent and "on_main" not in sent
    assert "+one = 1" in (await review("HEAD~2"))[0]


async def test_a_conflict_is_shown_as_it_is_on_disk(project, forked, review):
    git(project, "switch", "-q", "topic")
    commit(project, {"a.py": "on_topic = 1\n"})
    with pytest.raises(CalledProcessError):
        git(project, "merge", "main")
    sent, told = await review()
    assert "+<<<<<<<" in sent and "1 file," in told


@pytest.mark.parametrize(
    ("argument", "focus"),
    [
        ("look at errors", "look at errors"),
        ("-- main", "main"),
        ("a.py", "a.py"),
        ("注意安全", "注意安全"),
        ("HEAD --output=made $(touch made)", "--output=made $(touch made)"),
    ],
)
async def test_other_words_are_the_focus(project, review, argument, focus):
    write(project, {"a.py": "one = 2\n"})
    assert f"Focus on: {focus}\n" in (await review(argument))[0]
    assert not (project / "made").exists()


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("mian the tests", "mian. Did you mean main?"),
        ("far", "Did you mean origin/far?"),
        ("security", "/review -- security"),
        ("main..gone", "commit gone"),
        ("origin/gone be strict", "commit origin/gone"),
        ("HEAD~9", "commit HEAD~9"),
        ("HEAD@{99}", "commit HEAD@"),
        ("--output=made", "commit --output"),
    ],
)
async def test_an_unknown_name_sends_nothing(project, talk, server, argument, cause):
    git(project, "update-ref", "refs/remotes/origin/far", "HEAD")
    user = User(talk())
    with pytest.raises(InputError) as raised:
        await user.type(f"/review {argument}")
    assert cause in str(raised.value) and user.input == f"/review {argument}"
    assert not server.requests and not (project / "made").exists()


async def test_nothing_to_review_sends_nothing(project, review, server):
    for argument in ("", "main", "HEAD..HEAD"):
        assert (await review(argument))[1].startswith("There is nothing to review")
    git(project, "switch", "-q", "--orphan", "empty")
    assert (await review())[1].startswith("There is nothing to review")
    (project / ".git").rename(project / "away")
    with pytest.raises(InputError, match="not in a git repository"):
        await review()
    assert not server.requests


async def test_the_first_files_of_a_branch_with_no_commit(project, review):
    git(project, "switch", "-q", "--orphan", "empty")
    write(project, {"staged.py": "one = 1\n", "new.py": "two = 2\n"})
    git(project, "add", "staged.py")
    sent, _ = await review()
    assert "1 +one = 1" in sent and "1 +two = 2" in sent


async def test_only_what_is_staged(project, review):
    write(project, {"a.py": "one = 2\n"})
    git(project, "add", "a.py")
    write(project, {"a.py": "one = 3\n", "b.py": "two = 2\n"})
    sent, told = await review("--staged be strict")
    assert told == "Reviewing the staged changes: 1 file, +1 -1"
    assert "+one = 2" in sent and "Focus on: be strict" in sent and "one = 3" not in sent


@pytest.mark.parametrize("argument", ["src/", "src/b.py", "@src/b.py", "HEAD -- ./src"])
async def test_only_the_named_files(project, review, argument):
    write(project, {"a.py": "one = 2\n", "src/b.py": "two = 2\n", "src2/c.py": "three = 3\n"})
    if argument.startswith("HEAD"):
        commit(project, {})
    sent, told = await review(argument)
    assert "(only " in told and "+two = 2" in sent
    assert "one = 2" not in sent and "three = 3" not in sent


async def test_a_named_file_with_no_changes_is_reviewed_as_it_is(project, review):
    write(project, {"b.py": "two = 2\n"})
    sent, _ = await review("a.py")
    assert "as it is" in sent and "one = 1" in sent and "two = 2" not in sent
    (project / ".git").rename(project / "away")
    assert "one = 1" in (await review("a.py"))[0]


async def test_a_long_diff_of_a_generated_file_is_only_named(project, review):
    long = "".join(f"package_{n} 1.0\n" for n in range(2000))
    write(project, {"package-lock.json": long, "go.sum": "short 1.0\n", "clock.py": long})
    sent, told = await review()
    assert all("Left out (generated): package-lock.json." in text for text in (sent, told))
    assert "+short 1.0" in sent and sent.count("+package_1999 ") == 1


async def test_files_of_every_kind(project, review):
    russian = "# Считает налог на добавленную стоимость для заказа\nналог = {}\n"
    odd = ["-x y.py", 'qu"o*te\n.py', "模块.py", os.fsdecode(b"caf\xe9.py")]

    def files(n):
        return {
            "dos.py": f"a = 0\r\nb = {n}\r\n".encode(),
            "ru.py": russian.format(n).encode("cp1251"),
            "wide.txt": f"wide {n}\n".encode("utf-16"),
            "logo.png": bytes([0, n]),
            "patch.txt": f"diff --git a/1 b/1\n@@ -1 +1 @@\n\n{n}".encode(),
        } | {name: f"odd_{at} = {n}\n".encode() for at, name in enumerate(odd)}

    for name, data in (files(1) | {"gone.py": b"gone = 1\n", "eol.txt": b"same\n"}).items():
        (project / name).write_bytes(data)
    commit(project, {})
    for name, data in (files(2) | {"eol.txt": b"same\r\n", "empty.py": b""}).items():
        (project / name).write_bytes(data)
    git(project, "mv", "cart.py", "basket.py")
    (project / "gone.py").unlink()
    (project / "a.py").chmod(0o755)
    (project / "link").symlink_to("a.py")
    for argument in ("", "HEAD"):
        sent, told = await review(argument)
        assert "\r" not in sent and "filler" not in sent and " one = 1" not in sent
        assert "15 files" in told and "\n" not in told
        for text in (
            *("1  a = 0\n-b = 1\n2 +b = 2", "2 +налог = 2", "1 +wide 2", "-gone = 1", "4 +2"),
            *("logo.png (binary", "renamed from cart.py", "100755", "only line endings"),
            *("empty.py (new)", "1 +a.py", *(f"+odd_{at} = 2" for at in range(4))),
        ):
            assert text in sent
        commit(project, {})


async def test_private_changes_are_held_back_and_named(project, review):
    commit(project, {"old.py": f"key = '{TOKEN}'\n", ".env": "A=hidden\n", ".qwenignore": "ig*"})
    git(project, "mv", ".env", "moved.txt")
    private = ["ignored.py", "denied.py", "banned.py", ".env.local"]
    write(project, dict.fromkeys(private, "hidden = 1\n") | {"old.py": "", "a.py": "one = 2\n"})
    write(project, {"new.py": f"key = '{TOKEN}'\n"})
    commit(project, {}, f"Use {TOKEN}")
    write(project, {"new.py": "clean on disk"})
    settings = {"permissions": {"deny": ["Read(denied.py)"]}}
    sent, told = await review("HEAD but do not read banned.py", settings=settings)
    assert "+one = 2" in sent and "held back" in sent
    assert not any(text in sent for text in ("hidden", TOKEN, "ignored.py", "denied.py"))
    assert all(name in told for name in (*private, "old.py", "new.py", "moved.txt", "messages"))


async def test_with_only_private_changes_nothing_is_sent(project, review):
    write(project, {".env": "A=1\n"})
    sent, told = await review()
    assert not sent and "Held back .env" in told and "nothing to review" in told


async def test_a_file_that_a_hook_watches_is_left_to_the_model(project, review):
    write(project, {"a.py": "one = 2\n"})
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}
    sent, told = await review(settings={"hooks": hooks})
    assert "one = 2" not in sent and all("read): a.py" in text for text in (sent, told))


def test_in_a_subfolder_the_rest_is_named_and_not_sent(project, server):
    write(project, {"a.py": "one = 2\n", "web/b.py": "two = 2\n"})
    server.play(say("Fine."))
    done = run_vivace(project / "web", server.env, "-p", "/review")
    assert "changes in b.py" in server.text() and "one = 2" not in server.text()
    assert "outside this folder): ../a.py" in done.stderr and done.stdout == "Fine.\n"


async def test_a_huge_diff_says_what_is_left_out(project, review):
    long = "".join(f"value_{n} = {n}\n" for n in range(30_000))
    write(project, {"a.py": "one = 2\n", "b.py": long, "c.py": long * 2, "d.txt": "x" * 3_000_000})
    sent, told = await review()
    assert "+one = 2" in sent and "1 +value_0" in sent and len(sent) < 420_000
    for text in (sent, told):
        assert "Left out (too large): d.txt, the end of b.py, c.py." in text


async def test_git_runs_no_program_of_the_repository(project, review, tmp_path):
    commit(project, {".gitattributes": "* diff=x filter=a=b\n"})
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\necho $@ >> {tmp_path}/ran\n")
    program.chmod(0o755)
    (project / ".git/hooks/post-index-change").symlink_to(program)
    keys = ["diff.external", "diff.x.textconv", "diff.x.command", "core.fsmonitor", "core.pager"]
    for key in (*keys, "filter.a=b.clean", "filter.a=b.process", "gpg.program"):
        git(project, "config", "--file", ".git/more", key, str(program))
    for key, value in {"filter.a=b.required": "true", "include.path": "more"}.items():
        git(project, "config", key, value)
    write(project, {"a.py": "one = 2\n", "cart.py": module()})
    assert "+one = 2" in (await review())[0] and "+* diff" in (await review("HEAD"))[0]
    assert not (tmp_path / "ran").exists()


async def test_the_users_own_git_settings_change_nothing(home, project, review):
    config = (
        "[diff]\nnoprefix\nsuppressBlankEmpty\nmnemonicPrefix\nrenames=copies\n[color]\nui=always"
    )
    write(home, {".gitconfig": config + "\n[core]\nautocrlf=true\n"})
    write(project, {"a.py": "one = 2\n", "cart.py": module("0.25")})
    sent, _ = await review()
    assert "486 +        return 0.25\n487  \n" in sent and "\x1b" not in sent


async def test_a_queued_review_sees_what_the_turn_wrote(talk, server):
    user, go = User(talk()), threading.Event()
    writing = call("write_file", file_path="b.py", content="late = 1\n")
    user.talk.send("Write it", [go, *writing], say("Done."), say("No findings."))
    await submit(user.talk.session, user, "/review")
    go.set()
    await user.talk.runner.idle()
    assert "1 +late = 1" in server.text()


async def test_a_read_is_never_the_answer(project, talk, server):
    write(project, {"a.py": "one = 2\n"})
    user = User(talk(settings=SHORTCUTS))
    await user.type("/review show cart.py", call("read_file", file_path="cart.py"), say("Fine."))
    assert user.talk.runner.last.answer == "Fine." and "tools" in server.requests[-1]


async def test_branches_are_completed(forked, talk):
    (review,) = [c for c in commands(talk().session) if c.name == "review"]
    assert "topic" in review.choices()


def test_it_runs_headless_with_json_output(project, server):
    write(project, {"a.py": "one = 2\n"})
    server.play(say("No findings."))
    words = ("-p", "/review", "--approval-mode", "default", "-o", "json")
    done = run_vivace(project, server.env, *words)
    assert json.loads(done.stdout)[-1]["result"] == "No findings." and "+one = 2" in server.text()


@pytest.mark.parametrize(
    ("piped", "line", "has_work_tree"),
    [
        ("@@ -1 +1 @@\n-x\n+piped", "/review", False),
        ("@@ -1 +1 @@\n-x\n+piped", "/review security", False),
        ("The ticket says piped.", "/review", True),
        ("The ticket says piped.", "/review security", True),
    ],
)
def test_piped_text_is_sent_once(project, server, piped, line, has_work_tree):
    write(project, {"a.py": "one = 2\n"})
    server.play(say("Fine."))
    done = run_vivace(project, server.env, "-p", line, stdin=piped)
    assert done.stdout == "Fine.\n" and ("no branch or commit" in done.stderr) == (" " in line)
    assert server.text().count(piped) == 1 and ("one = 2" in server.text()) == has_work_tree


def test_piped_text_needs_no_repository(tmp_path, server):
    server.play(say("Fine."))
    assert run_vivace(tmp_path, server.env, "-p", "/review", stdin="x = 1").stdout == "Fine.\n"
    assert "x = 1" in server.text() and "Review the text above" in server.text()
