"""What the user is told about their files, and what happens to files that they also handle."""

import os
import shutil

import pytest

from vivace.core.events import Notice

from support.files import write
from support.server import call, say
from support.talk import run_vivace

CHINESE = "初始化配置文件并检查参数是否正确"


async def test_the_user_is_told_once_of_a_guess_and_of_a_broken_link(talk, project):
    write(project, {"a.c": f"// {CHINESE}\nint a;\n".encode("gbk"), "node_modules/b.js": "old\n"})
    os.link(project / "node_modules/b.js", project.parent / "store")
    t = talk()
    await t.turn(
        "Go",
        call("read_file", file_path="a.c"),
        call("edit", file_path="a.c", old_string="int a", new_string="int b"),
        call("edit", file_path="node_modules/b.js", old_string="old", new_string="new"),
        say("ok"),
    )
    guess, link = (notice.text for notice in t.of(Notice))
    assert guess.startswith("a.c: ") and "gb18030" in guess and "tools.fileEncodings" in guess
    assert link.startswith("node_modules/b.js: ") and "hard link" in link


def test_a_guess_for_a_file_that_is_read_after_the_start_is_shown(terminal, server, project, home):
    write(home, {".vivace/commands/check.md": CHINESE.encode("gbk")})
    server.play(say("Checked."))
    t = terminal(columns=300)
    t.send("/check")
    assert t.expect("Checked.").text.count("was read as gb18030") == 1


def test_export_does_not_make_a_deleted_folder_anew(terminal, server, project):
    server.play(say("Hello."))
    t = terminal(columns=300)
    t.send("Hi")
    t.expect("1 round")
    shutil.rmtree(project)
    t.send("/export")
    t.expect("no longer exists")
    assert not project.exists()


async def test_nor_does_a_write(talk, project):
    def delete_and_write(_):
        shutil.rmtree(project)
        return call("write_file", file_path="a", content="a")

    await talk().turn("Go", delete_and_write)
    assert not project.exists()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("added", ["", "Mine.\n"])
async def test_a_context_file_counts_as_seen_while_it_is_as_sent(talk, project, ending, added):
    text = f"# Rules{ending}Use tabs.{ending}"
    write(project, {"AGENTS.md": text.encode()})

    def rewrite(_):
        write(project, {"AGENTS.md": (text + added).encode()})
        return call("write_file", file_path="AGENTS.md", content="Use spaces.\n")

    await talk().turn("Go", rewrite, say("ok"))
    wanted = text + added if added else f"Use spaces.{ending}"
    assert (project / "AGENTS.md").read_bytes() == wanted.encode()


def test_a_guess_for_a_context_file_is_shown_in_an_untrusted_folder_too(server, project):
    write(project, {"AGENTS.md": CHINESE.encode("gbk")})
    server.play(say("ok"))
    assert run_vivace(project, server.env, "Go").stderr.count("was read as gb18030") == 1
    assert CHINESE in server.text()


@pytest.mark.parametrize(
    "rules",
    [{"web/AGENTS.md": "Use tabs."}, {".qwen/rules/a.md": "---\npaths: web/**\n---\nUse tabs."}],
)
def test_instructions_outlive_a_compaction_after_a_resume(server, project, rules):
    write(project, rules | {"web/a.txt": "some words\n" * 1900})
    server.play(call("read_file", file_path="web/a.txt"), say("Read."))
    run_vivace(project, server.env, "Go")
    server.play(say("A summary."))
    run_vivace(project, server.env, "-c", "/compress")
    server.replies[:] = [say("ok")]
    run_vivace(project, server.env, "-c", "Go on")
    assert "Use tabs." in server.text() and server.text().count("some words") < 100


@pytest.mark.parametrize("keeps", [True, False])
async def test_a_setting_decides_on_hard_links_and_the_user_is_told(talk, project, keeps):
    write(project, {"a": "old\n"})
    os.link(project / "a", project / "b")
    t = talk(settings={"tools": {"keepHardLinks": keeps}})
    await t.turn("Go", call("edit", file_path="a", old_string="old", new_string="new"), say("ok"))
    assert [(project / name).read_text() for name in "ab"] == [
        "new\n",
        "new\n" if keeps else "old\n",
    ]
    (notice,) = t.of(Notice)
    assert ("tools.keepHardLinks" if keeps else "was broken") in notice.text


async def test_a_setting_turns_guessing_off(talk, project):
    write(project, {"a": b"caf\xe9 au lait\nold\n"})
    t = talk(settings={"tools": {"fileEncodings": ["utf-8"]}})
    await t.turn("Go", call("edit", file_path="a", old_string="old", new_string="和"), say("ok"))
    assert (project / "a").read_bytes() == b"caf\xe9 au lait\n" + "和\n".encode()
