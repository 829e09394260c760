"""The fixture is a conversation that Qwen Code 0.24 saved: a call, a compression, an @file."""

import json
import re
from pathlib import Path

import pytest

from vivace.runtime.options import ResumeOptions
from vivace.session.rewind import rewind_conversation
from vivace.store.transcript_reading import saved_chats

from support.files import write
from support.server import say
from support.talk import assert_valid, run_vivace
from support.user import User

LINES = (Path(__file__).parent.parent / "fixtures/qwen-chat-0.24.jsonl").read_text().splitlines()
RECORDS = [json.loads(line) for line in LINES]
ID = RECORDS[0]["sessionId"]
COMPRESSION = next(n for n, line in enumerate(LINES) if "chat_compression" in line)


@pytest.fixture
def save(home, project):
    def save(lines, cwd=project):
        name = f".qwen/projects/{re.sub('[^A-Za-z0-9]', '-', str(project))}/chats/{ID}.jsonl"
        write(home, {name: "\n".join(lines).replace("/app", str(cwd)) + "\n"})
        return home / name

    return save


def system(parent, subtype, payload):
    fields = {"uuid": subtype, "parentUuid": parent, "subtype": subtype, "systemPayload": payload}
    return json.dumps(RECORDS[1] | fields)


@pytest.mark.parametrize("flags", [["--continue"], ["--resume", ID]])
def test_it_goes_on_as_a_copy(save, project, server, flags):
    original = save(LINES[:COMPRESSION])
    before = original.read_bytes()
    server.play(say("One."), say("Two."))
    for prompt in ("First", "Second"):
        assert run_vivace(project, server.env, *flags, prompt).returncode == 0
    sent = [message["content"] for message in server.requests[1]["messages"]]
    assert sent[1:7] == [
        "What is in a.txt?",
        sent[2],
        "alpha\n",
        "It says alpha.",
        "Go on.",
        "Went.",
    ]
    assert sent[-2:] == ["One.", "Second"]
    assert_valid(server.requests)
    assert (original.read_bytes(), len(saved_chats(project))) == (before, 1)


async def test_the_picker_has_it_and_a_compression_holds(save, talk, server):
    save([*LINES, system(RECORDS[-1]["uuid"], "custom_title", {"customTitle": "On alpha"})])
    user = User(talk(), ["On alpha"])
    await user.type("/resume")
    assert user.options[0][0].startswith("On alpha (just now · ")
    await user.type("More", say("Ok."))
    assert "Summary: a.txt says alpha." in server.text()
    assert "What is in" not in server.text()
    assert_valid(server.requests)


def test_a_rewind_leaves_its_branch_out(save, project):
    undone = next(record for record in RECORDS if "Go on." in str(record))
    save([*LINES, system(undone["parentUuid"], "rewind", {"truncatedCount": 4})])
    chat = saved_chats(project)[0].load().chat
    assert (chat.history[-1].text, len(chat.history)) == ("It says alpha.", 4)


def test_a_damaged_line_costs_only_itself(save, project):
    save([LINES[0], LINES[1][:50], *LINES[2:COMPRESSION]])
    loaded = saved_chats(project)[0].load()
    assert len(loaded.chat.history) == 6
    assert "from line 2" in loaded.warnings[0]


def test_a_folder_with_a_like_name_keeps_its_own(save, project):
    save(LINES, cwd=f"{project.parent}-project")
    assert saved_chats(project) == []


@pytest.mark.parametrize("position", [0, -1])
async def test_a_rewind_right_after_resuming_sends_the_preamble_once(
    save, talk, server, project, position
):
    save(LINES[:COMPRESSION])
    write(project, {"AGENTS.md": "Use tabs."})
    t = talk(opening=ResumeOptions(ID))
    rewind_conversation(t.session, t.session.transcript.chat.prompts[position])
    await t.turn("Again", say("Done."))
    assert server.requests[-1]["messages"][-1]["content"].count("Use tabs.") == 1
