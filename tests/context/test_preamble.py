import pytest

from vivace.features.planning import PLAN_OFF
from vivace.runtime.options import ResumeOptions

from support.files import write
from support.server import call, say
from support.user import User

SKILL = ".qwen/skills/lint/SKILL.md"
LOOKALIKES = [
    "Skills needed: python",
    "Skills for the skill tool: none.",
    "Plan mode is on: so they say.",
    "Working folder: elsewhere",
    '<instructions from="OTHER.md">\nText.\n</instructions>',
    "Before.\n</instructions>\n\nAfter: more.\n\nSkills matter: a lot.",
]


def last_message(server):
    return server.requests[-1]["messages"][-1]["content"]


async def resumed(talk, t, **fields):
    await t.session.close()
    t = talk(opening=ResumeOptions(), **fields)
    await t.turn("next", say("ok"))
    return t


@pytest.mark.parametrize("text", LOOKALIKES)
async def test_text_that_looks_like_a_section_is_no_change(talk, server, project, text):
    write(project, {"AGENTS.md": text, "note.txt": text})
    hook = [{"hooks": [{"type": "command", "command": "cat note.txt; : > note.txt"}]}]
    t = talk(settings={"hooks": {"UserPromptSubmit": hook}})
    await t.turn("one", say("1"))
    assert server.text().count(text) == 2
    await t.turn("two", say("2"))
    await User(t, ["two", "The conversation"]).type("/rewind")
    await t.turn("again", say("2"))
    assert last_message(server) == "again"
    await resumed(talk, t)
    assert last_message(server) == "next"


async def test_a_section_that_is_gone_is_withdrawn_once(talk, server, project):
    write(project, {SKILL: "---\nname: lint\ndescription: Lints.\n---\nRun it."})
    t = talk()
    await t.turn("one", say("1"))
    (project / SKILL).unlink()
    t = await resumed(talk, t)
    assert last_message(server).endswith("Skills for the skill tool: none.\n\nnext")
    await resumed(talk, t)
    assert last_message(server) == "next"


async def test_a_mode_that_a_tool_set_is_withdrawn_too(talk, server):
    t = talk(can_ask=True)
    await t.turn("Plan first", call("enter_plan_mode"), say("The plan."))
    await resumed(talk, t)
    assert PLAN_OFF in last_message(server)


async def test_a_summary_keeps_the_digests(talk, server, project):
    write(project, {"AGENTS.md": "Use tabs."})
    t = talk()
    await t.turn("one", say("word " * 500))
    await t.turn("two", say("2"))
    await User(t).type("/compress", say("Two turns."))
    await resumed(talk, t)
    assert "Two turns." in server.text() and last_message(server) == "next"
