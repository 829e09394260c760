import pytest

from vivace.context.compaction.in_force import InForce
from vivace.context.compaction.steps import MASK
from vivace.core.messages import ToolMessage
from vivace.core.text import estimate_tokens
from vivace.features.planning import PLAN_ON
from vivace.runtime.options import ResumeOptions

from support.files import write
from support.server import call, say
from support.user import User

STEPS = "\n".join(f"{n}. Do step {n} of the release with care." for n in range(9))
LONG = "word " * 3_000


@pytest.fixture(autouse=True)
def instructions(project):
    skill = f"---\nname: release\ndescription: Releases\n---\n{STEPS}\n"
    files = {".vivace/skills/release/SKILL.md": skill, "web/AGENTS.md": "No classes.", "web/a": "a"}
    write(project, files)


async def summarize(t):
    await t.turn("Talk", say(LONG))
    await t.turn("More", say("ok"))
    t.server.play(say("Things happened."))
    await t.session.context.compaction.compress("")
    await t.turn("Next", say("ok"))
    assert LONG not in t.server.text()
    return t.server.text()


async def test_instructions_outlive_one_summary_after_another(talk):
    t = talk(mode="plan")
    await t.turn(
        "Never touch the ledger.",
        call("skill", skill="release"),
        call("read_file", file_path="web/a"),
        call("todo_write", todos=[{"id": 1, "content": "Tag it", "status": "pending"}]),
        say("ok"),
    )
    for _ in range(2):
        sent = await summarize(t)
        for text in (STEPS, "No classes.", "Tag it", "Never touch the ledger.", PLAN_ON):
            assert sent.count(text) == 1


async def test_a_skill_that_the_user_chose_outlives_a_resume_and_a_summary(talk, server):
    first = talk()
    server.play(say("ok"))
    await User(first).type("/release")
    await first.runner.idle()
    await first.session.close()
    assert STEPS in await summarize(talk(opening=ResumeOptions()))


async def test_a_skill_that_was_not_used_is_not_sent(talk):
    assert STEPS not in await summarize(talk())


async def test_a_skill_outlives_the_masking_of_old_output(talk, server, project):
    write(project, {f"{n}.txt": f"{n} " + "word word\n" * 520 for n in range(6)})
    t = talk(settings={"model": {"generationConfig": {"contextWindowSize": 8_192}}})
    reads = (call("read_file", file_path=f"{n}.txt") for n in range(6))
    await t.turn("Go", call("skill", skill="release"), *reads, say("ok"))
    assert MASK in server.text() and server.text().count(STEPS) == 1


def test_what_has_no_room_is_named_and_rules_come_before_chatter():
    skill = f"Skill big\n{LONG}"
    prompts = ["Never push.", *(f"What about case {n}?" for n in range(500))]
    text = InForce([skill], (), prompts).restated([ToolMessage("c", skill)], [], 500)
    assert all(part in text for part in ("Skill big", "Never push.", "case 499", "left out"))
    assert estimate_tokens(text) < 500
