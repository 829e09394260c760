"""What the first release stored still opens."""

import pytest

from vivace.features.planning import PLAN_OFF
from vivace.runtime.options import ResumeOptions
from vivace.store.transcript import transcript_path

from support.files import write
from support.released import FILES, FIXTURES
from support.server import Status, say
from support.talk import assert_valid

ID = "0b9f6a52-1c3d-4e5f-8a7b-9c0d1e2f3a4b"
SUMMARY = "The user asked about a file, which says alpha."


@pytest.fixture
def old(talk, project):
    """Call it to resume the release's conversation, which was compacted and left in plan mode."""
    write(project, FILES)
    text = (FIXTURES / "transcript.jsonl").read_text().replace("/project", str(project))
    write(project, {transcript_path(project, ID): text})
    return lambda: talk(opening=ResumeOptions(resume=ID))


async def test_a_transcript_without_digests_gets_the_whole_preamble_once(old, server):
    for _ in range(2):
        t = old()
        assert t.session.warnings == []
        await t.turn("next", say("ok"))
        await t.session.close()
    whole, nothing = (request["messages"][-1]["content"] for request in server.requests)
    assert all(part in whole for part in ("Use tabs.", "- lint:", "Working folder", PLAN_OFF))
    assert nothing == "next"
    assert SUMMARY in server.text() and "The plan: keep it." in server.text()
    assert_valid(server.requests)


async def test_its_summary_goes_into_the_next_one(old, server):
    too_long = Status(400, "The prompt is too long.")
    server.play(too_long, say("Shorter."))
    await old().session.context.compaction.compress("")
    assert "<conversation>" in server.text() and SUMMARY in server.text()
