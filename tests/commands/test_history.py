import json
import shutil

import pytest

from vivace.commands.dispatch import submit
from vivace.core.errors import InputError
from vivace.features.planning import PLAN_ON
from vivace.permissions.modes import Mode
from vivace.runtime.options import ResumeOptions

from support.files import write
from support.server import call, say, shell
from support.talk import assert_valid


class User:
    """A host that picks, each time, the option that begins with the next of its answers."""

    def __init__(self, *answers):
        self.answers, self.told, self.input = list(answers), [], ""

    async def choose(self, question, options):
        self.told.append(question)
        answer = self.answers.pop(0)
        return answer and next(at for at, text in enumerate(options) if text.startswith(answer))

    def say(self, text, syntax=""):
        self.told.append(text)

    warn = say

    def replay(self, messages):
        pass

    def fill_input(self, text):
        self.input = text


async def run(t, line, *answers):
    await submit(t.session, user := User(*answers), line)
    assert not user.answers
    return user


def edit(old, new):
    return call("edit", file_path="a.py", old_string=old, new_string=new)


@pytest.fixture
async def edited(talk, project):
    write(project, {"a.py": "x = 1\r\n"})
    (project / "a.py").chmod(0o755)
    t = talk()
    await t.turn("one: fix a.py", edit("1", "2"), edit("2", "3"), say("ok"))
    await t.turn("two", edit("3", "4"), call("write_file", file_path="b", content="b"), say("ok"))
    return t


async def test_both_are_rewound_also_after_a_resume(edited, talk, server, project):
    await edited.session.close()
    t = talk(opening=ResumeOptions())
    user = await run(t, "/rollback", "two", "The conversation and 2 files")
    assert (user.input, (project / "a.py").read_bytes()) == ("two", b"x = 3\r\n")
    assert not (project / "b").exists()
    await t.session.close()
    t = talk(opening=ResumeOptions())
    await t.turn("instead", say("ok"))
    assert_valid([*server.requests[:3], server.requests[-1]])
    assert "Created b" not in server.text()
    await run(t, "/rewind", "one", "The conversation and 1 file")
    assert (project / "a.py").read_bytes() == b"x = 1\r\n"
    assert (project / "a.py").stat().st_mode & 0o777 == 0o755
    await t.turn("anew", say("ok"))
    assert len(server.requests[-1]["messages"]) == 2
    assert server.text().count("Working folder") == 1


async def test_the_model_hears_of_files_that_alone_were_restored(edited, talk, server):
    await run(edited, "/rewind", "two", "Only")
    await edited.session.close()
    await talk(opening=ResumeOptions()).turn("next", say("ok"))
    assert "undid your recent edits to: a.py, b" in server.requests[-1]["messages"][-1]["content"]
    assert_valid(server.requests)


async def test_a_rewound_mode_is_told_again(talk, server):
    t = talk()
    await t.turn("one", say("ok"))
    t.session.policy.set_mode(Mode.PLAN)
    await t.turn("two", say("ok"))
    await run(t, "/rewind", "two", "The conversation")
    await t.turn("three", say("ok"))
    assert server.text().count(PLAN_ON) == 1


@pytest.mark.parametrize(
    ("answer", "text", "has_b"),
    [("Leave", "mine", False), ("Overwrite", "x = 1\n", False), (None, "mine", True)],
)
async def test_a_later_change_is_asked_about(edited, project, answer, text, has_b):
    write(project, {"a.py": "mine"})
    await run(edited, "/rewind", "one", "The conversation and", answer)
    assert ((project / "a.py").read_text(), (project / "b").exists()) == (text, has_b)
    assert bool(edited.messages) == has_b


async def test_a_change_between_two_edits_is_asked_about(edited, project):
    write(project, {"a.py": "x = 4\nmine\n"})
    await edited.turn("three: fix a.py", edit("4", "5"), say("ok"))
    await run(edited, "/rewind", "two", "Only", "Leave")
    assert (project / "a.py").read_text() == "x = 5\nmine\n"


async def test_a_lost_copy_leaves_its_file(edited, project):
    shutil.rmtree(edited.session.transcript.snapshots.folder)
    user = await run(edited, "/rewind", "two", "Only")
    lost = "a.py is not restored: its saved copy is gone."
    assert user.told[-2:] == [lost, "Restored b (deleted)."]
    assert (project / "a.py").read_text() == "x = 4\n"


async def test_rewind_needs_no_recording(talk, project, home):
    write(project, {"a.py": "x = 1\n"})
    t = talk(settings={"general": {"chatRecording": False}})
    await t.turn("fix a.py", edit("1", "2"), say("ok"))
    await run(t, "/rewind", "fix", "Only")
    assert (project / "a.py").read_text() == "x = 1\n"
    assert not list(home.rglob("snapshots"))


async def test_compress_takes_instructions_and_can_be_rewound(talk, server, project):
    t = talk()
    await t.turn("one", say("long " * 200))
    await t.turn("two", say("short"))
    server.play(say("THE GIST"))
    await run(t, "/summarize keep the dates")
    assert server.text().endswith("keep the dates")
    assert_valid(server.requests)
    await t.turn("three", say("ok"))
    assert "THE GIST" in server.text() and "long long" not in server.text()
    await run(t, "/export")
    assert "long long" in next(project.glob("*.md")).read_text()
    await run(t, "/rewind", "two", "The conversation")
    await t.turn("four", say("ok"))
    assert_valid([server.requests[0], server.requests[-1]])


async def test_an_export_keeps_text_as_text_and_overwrites_nothing(talk, project):
    t = talk()
    await t.turn("Is <b>this</b> bold?", shell("echo '```'"), say("<script>x</script> & no"))
    stem = f"vivace-{t.session.id[:8]}"
    write(project, {f"{stem}.html": "mine"})
    for kind in ("HTML", "md", "json", "jsonl"):
        await run(t, f"/export {kind}")
    page = (project / f"{stem}-2.html").read_text()
    assert "&lt;script&gt;x&lt;/script&gt; &amp; no" in page and "<b>" not in page
    assert (project / f"{stem}.html").read_text() == "mine"
    assert "\n````\n" in (project / f"{stem}.md").read_text()
    lines = [json.loads(line) for line in (project / f"{stem}.jsonl").read_text().splitlines()]
    assert json.loads((project / f"{stem}.json").read_text()) == {"version": 1, "messages": lines}
    assert [line["type"] for line in lines] == ["user", "assistant", "tool", "assistant"]


@pytest.mark.parametrize("line", ["/rewind", "/compress", "/export", "/export pdf"])
async def test_a_command_with_nothing_to_work_on_says_so(talk, line):
    with pytest.raises(InputError, match=r"There is nothing|takes one of"):
        await run(talk(), line)
