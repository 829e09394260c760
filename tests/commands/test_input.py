import base64
import threading

import pytest

from vivace.commands.dispatch import submit
from vivace.core.events import CallOutput, Notice, RoundStarted
from vivace.tools.images import MAX_IMAGE_BYTES

from support.files import write
from support.server import say, shell
from support.talk import assert_valid, run_vivace
from support.user import User

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
NO_ATTACH = {"speed": {"attach": False}}


async def test_a_shell_line_needs_no_round_and_no_approval(talk, server, project):
    write(project, {"a.py": "x = 1"})
    user = User(one := talk(mode="plan"))
    await user.type("!touch a.py made; echo $((6 * 7)); exit 3")
    assert (project / "made").exists() and not server.requests
    await user.type("Why?", say("ok"))
    assert "42\nExit code 3." in server.text() and "x = 1" not in server.text()
    assert one.of(CallOutput)
    assert_valid(server.requests)


async def test_a_shell_line_can_be_stopped(talk):
    one = talk()
    await submit(one.session, User(), "!echo begun; sleep 60")
    await one.until(CallOutput)
    one.runner.cancel()
    await one.runner.idle()
    assert one.runner.last.outcome == "cancelled"
    assert "Stopped" in one.messages[-1].attachments


async def test_a_shell_line_waits_for_the_turn(talk, server):
    one, go = talk(), threading.Event()
    one.send("Hello", [go, *say("ok")])
    await submit(one.session, User(), "!echo later")
    go.set()
    await one.runner.idle()
    assert (one.runner.last.answer, len(server.requests)) == ("later\n", 1)


async def test_prefixes_in_a_folded_paste_are_text(talk, server, project):
    write(project, {".env": "SECRET=1"})
    await User(talk()).type("! touch a\nsee @.env", say("ok"), typed="[Paste 1: 2 lines]")
    assert "SECRET" not in server.text() and not (project / "a").exists()


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Look at @a.py.", ["one\ntwo\nthree"]),
        ("(@a.py), please", ["one\ntwo\nthree"]),
        ("@a.py:2-3", ['lines 2-3 of 3">\ntwo\nthree']),
        ("@a.py:2 and @a.py:3-99", ['">\ntwo\n<', '">\nthree\n<']),
        (r"@my\ notes.md", ["spaced"]),
        ('@"my notes.md"', ["spaced"]),
        ("看@a.py和@文档.md的内容", ["three", "中文"]),
        ("@src/", ["src/deep/b.py"]),
        ("@.env", ["SECRET"]),
        ("@../outside.txt", ["beyond"]),
        ("me@a.py `@a.py` @someone\n```\n@a.py\n```", []),
    ],
)
async def test_mentions(talk, server, project, text, wanted):
    write(project, {"a.py": "one\ntwo\nthree\n", "my notes.md": "spaced", "文档.md": "中文"})
    write(project, {"src/deep/b.py": "", ".env": "SECRET=1", "../outside.txt": "beyond"})
    await User(one := talk(mode="default", settings=NO_ATTACH)).type(text, say("ok"))
    assert all(part in server.text() for part in wanted)
    assert server.text().count("<attachment") == len(wanted)
    assert not one.of(Notice)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("denied/key.txt", "denies it"),
        ("link.txt", "denies it"),
        ("hidden.txt", "an ignore file hides"),
        ("nosuch.py", "no such file"),
        ("a.py.bak", "no such file"),
        ("a.py:5-9", "not among its 1 line"),
        ("big.txt", "100,000 tokens"),
        ("binary.dat", "binary"),
        ("fake.png", "no PNG"),
        ("huge.png", "5,000,000 bytes"),
    ],
)
async def test_a_refused_mention_is_explained(talk, server, project, name, reason):
    write(project, dict.fromkeys(("denied/key.txt", "hidden.txt", "a.py", "fake.png"), "PRIVATE"))
    write(project, {".qwenignore": "hidden.txt", "big.txt": "PRIVATE " * 60_000})
    write(project, {"binary.dat": b"PRIVATE\0", "huge.png": PNG + bytes(MAX_IMAGE_BYTES)})
    (project / "link.txt").symlink_to("denied/key.txt")
    one = talk(settings={"permissions": {"deny": ["Read(denied/**)"]}, **NO_ATTACH})
    await User(one).type(f"@{name}", say("ok"))
    assert reason in one.of(Notice)[0].text
    assert "PRIVATE" not in server.text() and not one.messages[0].images


async def test_a_folder_lists_nothing_private(talk, server, project):
    write(project, {"d/open.txt": "", "d/hidden.txt": "", "d/key.txt": "", ".qwenignore": "hid*"})
    await User(talk(settings={"permissions": {"deny": ["Read(d/key.txt)"]}})).type("@d", say("ok"))
    assert '">\nd/open.txt\n<' in server.text()


async def test_nothing_is_attached_twice(talk, server, project):
    write(project, {"a.py": "unique text\n"})
    user = User(talk())
    await user.type("Explain @a.py and a.py and @./a.py", say("ok"))
    await user.type("Explain @a.py again", say("ok"))
    assert server.text().count("unique text") == 1


async def test_steering_carries_the_file_as_it_is_then(talk, server, project):
    write(project, {"a.txt": "before"})
    one, go = talk(settings=NO_ATTACH), threading.Event()
    one.send("Go", [go, *shell("echo $((6 * 7)) > a.txt")], say("ok"))
    await one.until(RoundStarted)
    await submit(one.session, User(), "Mind @a.txt")
    go.set()
    await one.runner.idle()
    assert '"a.txt">\n42' in server.text()
    assert_valid(server.requests)


@pytest.mark.parametrize(
    "form",
    [r"@my\ shot.PNG", "'{}/my shot.PNG' ", r"{}/my\ shot.PNG 是什么", "file://{}/my%20shot.PNG"],
)
async def test_an_image_by_path(talk, server, project, form):
    write(project, {"my shot.PNG": PNG})
    await User(talk()).type(form.format(project), say("ok"))
    assert server.text().count(f"data:image/png;base64,{base64.b64encode(PNG).decode()}") == 1


def test_piped_input_names_no_files(server, project):
    write(project, {".env": "SECRET=1", "a.txt": "wanted", "shot.png": PNG})
    server.play(say("ok"))
    run_vivace(project, server.env, "--no-shortcuts", "@a.txt", stdin=f"@.env {project}/shot.png")
    assert "wanted" in server.text()
    assert "SECRET" not in server.text() and "base64" not in server.text()


async def test_mentions_past_the_limit_get_a_notice(talk, project):
    write(project, {"a.py": "x = 1"})
    await User(t := talk()).type("Explain " + "@a.py " * 201, say("ok"))
    assert "first 200 mentions" in t.of(Notice)[0].text
