"""No file tool replaces what the model has not seen as it is now. See also tests/faults."""

import json
import os

import pytest

from vivace.core.turn import Plugin
from vivace.runtime.options import ResumeOptions
from vivace.runtime.registry import Phase
from vivace.session import rewind

from support.files import write
from support.server import call, calls, say

READ = ("read_file", {"file_path": "f.txt"})
WRITE = ("write_file", {"file_path": "f.txt", "content": "new\n"})


def edit(old, new, **more):
    return "edit", {"file_path": "f.txt", "old_string": old, "new_string": new, **more}


@pytest.fixture
def after_saving(project):
    """A reply that comes once the user has saved the file with this text."""

    def reply(text, *batch):
        return lambda _: (write(project, {"f.txt": text}), calls(*batch))[1]

    return reply


async def test_a_file_that_was_never_read_comes_with_the_refusal(talk, server, project):
    write(project, {"f.txt": "the user's notes\n"})
    t = talk()
    await t.turn("Go", calls(WRITE), calls(WRITE), say("ok"))
    assert [result.error and result.error.code for result in t.results] == ["not_read", None]
    assert "the user's notes" in server.text(1)
    assert (project / "f.txt").read_text() == "new\n"


@pytest.mark.parametrize(
    ("prompt", "name", "settings"),
    [("Go", ".env", {}), ("Do not open f.txt", "f.txt", {}), ("Go", "f.txt", {"attach": False})],
)
async def test_but_only_if_it_could_be_attached(talk, server, project, prompt, name, settings):
    write(project, {name: "A=private\n"})
    writing = call("write_file", file_path=name, content="new\n")
    await talk(settings={"speed": settings}).turn(prompt, writing, writing, say("ok"))
    assert "A=private" not in server.text()
    assert (project / name).read_text() == "A=private\n"


@pytest.mark.parametrize(
    "batch",
    [
        [WRITE],
        [edit("one", "1"), WRITE],
        [READ, WRITE],
        [edit("two", "2", replace_all=True)],
        [READ, edit("two", "2", replace_all=True)],
        [edit("one", "1", through="end")],
        [edit("two\n  three", "3")],
    ],
    ids=["write", "edit, write", "read, write", "all", "read, all", "through", "loose"],
)
async def test_what_the_user_saved_since_the_reading_stays(talk, project, after_saving, batch):
    write(project, {"f.txt": "one\ntwo\n  three\ntwo\nend\n"})
    t, saved = talk(), "one\ntwo\n      three\nmy two\ntwo\nend\n"
    await t.turn("Go", calls(READ), after_saving(saved, *batch), say("ok"))
    assert t.results[-1].error.code in ("changed", "not_read")
    assert (project / "f.txt").read_text() in (saved, saved.replace("one", "1"))


async def test_a_change_elsewhere_stops_no_edit(talk, project, after_saving):
    write(project, {"f.txt": "a x\nb x\n\tc\n"})
    batch = edit("x", "y", replace_all=True), edit("    c", "    d")
    await talk().turn("Go", calls(READ), after_saving("mine\na x\nb x\n\tc\n", *batch), say("ok"))
    assert (project / "f.txt").read_text() == "mine\na y\nb y\n\td\n"


async def test_parts_count_once_they_cover_the_file(call, project):
    write(project, {"f.txt": "a\nb\n"})
    await call("read_file", file_path="f.txt", limit=1)
    assert (await call(WRITE[0], **WRITE[1])).error.code == "not_read"
    await call("read_file", file_path="f.txt", offset=1)
    assert not (await call(WRITE[0], **WRITE[1])).error


async def test_so_do_the_parts_of_one_long_line(call, project):
    write(project, {"f.txt": "x" * 69_999 + "y"})
    await call("read_file", file_path="f.txt")
    assert (await call(WRITE[0], **WRITE[1])).error.code == "not_read"
    await call("read_file", file_path="f.txt", pages="2")
    assert not (await call(WRITE[0], **WRITE[1])).error


async def test_a_reading_outlives_a_resume_but_not_compaction(talk, project):
    write(project, {"f.txt": "old\n" * 300})
    t = talk()
    await t.turn("Go", calls(READ), say("ok"))
    await t.session.close()
    t = talk(opening=ResumeOptions())
    await t.turn("Go on", calls(WRITE), say("ok"))
    assert not t.results[-1].error
    t.server.play(say("A summary."))
    await t.session.context.compaction.compress("")
    await t.turn("Again", call("write_file", file_path="f.txt", content="other\n"), say("ok"))
    assert t.results[-1].error.code == "not_read"


async def test_a_subagent_has_not_seen_what_its_caller_has(talk, project):
    write(project, {"f.txt": "old\n"})
    agent = call("agent", description="Write", prompt="Write it anew")
    await talk().turn("Go", calls(READ), agent, calls(WRITE), say("No."), say("ok"))
    assert (project / "f.txt").read_text() == "old\n"


async def test_loading_a_skill_does_not_show_its_front_matter(talk, project):
    name, text = ".qwen/skills/a/SKILL.md", "---\nname: a\ndescription: b\nmine: 1\n---\nSteps.\n"
    write(project, {name: text})
    writing = call("write_file", file_path=name, content="New steps.\n")
    t = talk()
    await t.turn("Go", call("skill", skill="a"), writing, say("ok"))
    assert not t.results[0].error and (project / name).read_text() == text


async def test_a_cell_that_was_not_shown_is_not_replaced(talk, project):
    cells = [{"cell_type": "code", "id": name, "source": f"print({name})"} for name in "ab"]
    write(project, {"n.ipynb": json.dumps({"cells": cells})})
    part, whole = (call("read_file", file_path="n.ipynb", limit=limit) for limit in (2, 20))
    cell = call("notebook_edit", notebook_path="n.ipynb", cell_id="b", new_source="1")
    writing = call("write_file", file_path="n.ipynb", content='{"cells": []}')
    t = talk(settings={"speed": {"attach": False}, "tools": {"visible": ["notebook_edit"]}})
    await t.turn("Go", part, cell, writing, whole, writing, say("ok"))
    codes = [result.error and result.error.code for result in t.results]
    assert codes == [None, "not_read", "not_read", None, None]


async def test_rewind_notices_a_change_made_just_after_the_write(talk, project):
    class Saving(Plugin):
        async def after_call(self, turn, job):
            write(project, {"f.txt": "mine\n"})

    t = talk()
    t.session.registry.plugin(Phase.HOOKS, Saving())
    await t.turn("Go", calls(WRITE), say("ok"))
    (undo,) = rewind.undos_for(t.session, t.session.transcript.chat.prompts[0])
    assert undo.has_other_change


async def test_rewind_restores_the_very_bytes_under_every_name(talk, project):
    write(project, {"f.txt": (before := "é one\r\n".encode("utf-16"))})
    os.link(project / "f.txt", project / "other")
    t = talk()
    await t.turn("Go", calls(edit("one", "two")), say("ok"))
    assert (project / "other").read_bytes() == "é two\r\n".encode("utf-16")
    (undo,) = rewind.undos_for(t.session, t.session.transcript.chat.prompts[0])
    rewind.restore(t.session, undo)
    assert (project / "other").read_bytes() == before


async def test_an_attachment_names_a_guessed_encoding(talk, server, project):
    write(project, {"f.txt": "计算两个数的和\n".encode("gbk")})
    await talk(settings={"tools": {"fileEncodings": ["GBK"]}}).turn("Explain f.txt", say("ok"))
    assert "计算两个数的和" in server.requests[0]["messages"][-1]["content"]
    assert "guessed to be gbk" in server.text()
