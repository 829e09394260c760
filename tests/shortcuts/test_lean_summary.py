import pytest

from support.files import write
from support.server import call, say
from support.talk import assert_valid

SURVIVES = {
    "noThinking": {"enable_thinking": False},
    "cacheSurvivesNoThinking": True,
    "cacheSurvivesNoCalls": True,
}


@pytest.fixture
def lean(talk, project):
    write(project, {"a.txt": "one\n"})

    def start(quirks=SURVIVES, **settings):
        return talk(settings={"model": {"generationConfig": {"quirks": quirks}}} | settings)

    return start


def wishes(server):
    return [(r.get("enable_thinking"), r.get("tool_choice")) for r in server.requests]


@pytest.mark.parametrize(
    ("prompt", "fields", "thinking"),
    [
        ("Which files are here?", {}, False),
        ("Fix the files", {}, None),
        ("Which files are here?", {"speed": {"leanSummary": False}}, None),
        ("Which files are here?", {"quirks": SURVIVES | {"cacheSurvivesNoThinking": False}}, None),
    ],
)
async def test_thinking_is_off_only_where_that_is_safe(lean, server, prompt, fields, thinking):
    await lean(**fields).turn(prompt, call("glob", pattern="*"), say("ok"))
    assert wishes(server) == [(None, None), (thinking, None)]


async def test_calls_are_forbidden_on_the_summary_that_follows_a_skip(lean, server):
    t = lean(speed={"attach": False})
    assert (await t.turn("Show a.txt", call("read_file", file_path="a.txt"))).outcome == "skipped"
    server.play(say("It says one."))
    t.runner.continue_turn()
    await t.runner.idle()
    assert wishes(server) == [(None, None), (False, "none")]
    assert_valid(server.requests)


async def test_always_summarize_forbids_calls_only_where_a_skip_was_possible(lean, server):
    t = lean(alwaysSummarize=True)
    await t.turn(
        "Show a.txt", call("glob", pattern="*"), call("read_file", file_path="a.txt"), say("ok")
    )
    assert wishes(server) == [(None, None), (False, None), (False, "none")]
