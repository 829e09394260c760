import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from itertools import count
from pathlib import Path

import pytest

from vivace.core.events import Notice
from vivace.core.history import INTERRUPTED
from vivace.core.messages import AssistantMessage, UserMessage
from vivace.features.planning import PLAN_OFF
from vivace.permissions.modes import Mode
from vivace.runtime.options import ResumeOptions
from vivace.store.transcript import chats_folder
from vivace.store.transcript_reading import Saved, saved_chats

from support.faults import SCALE
from support.files import write
from support.server import call, calls, say, shell
from support.talk import VIVACE, assert_valid, run_vivace

FIXTURE = Path(__file__).parents[1] / "fixtures/transcript-v1.jsonl"
ID = "0b9f6a52-1c3d-4e5f-8a7b-9c0d1e2f3a4b"


@pytest.fixture
def vivace(server, project):
    return lambda *words: run_vivace(project, server.env, *words)


@pytest.fixture
async def saved(talk):
    """The file of a conversation that has ended."""
    t = talk()
    await t.turn("first", shell("echo one"), say("answer 1"))
    await t.turn("second", say("answer 2"))
    await t.turn("third", say("answer 3"))
    await t.session.close()
    return t.session.transcript.file.path


def test_the_first_version_is_read():
    saved = Saved("id", FIXTURE, 0)
    loaded = saved.load()
    assert (saved.outline().title, loaded.warnings, loaded.chat.system) == (
        "Make x two",
        [],
        "Be exact.",
    )
    assert loaded.chat.history == [
        UserMessage("Make x two", "A summary."),
        AssistantMessage("Done."),
    ]
    assert (len(loaded.chat.said), len(loaded.chat.edits), len(loaded.chat.notes)) == (5, 2, 1)
    assert loaded.chat.said[1].replay == {"signature": "s"}


def test_a_resumed_request_begins_with_the_last_one(vivace, server, project, home):
    write(project, {"a.py": "x = 1\n", "QWEN.md": "Use tabs.\n\nAlways."})
    server.play(call("read_file", file_path="QWEN.md"), say("一"), say("two"), say("three"))
    assert vivace("--session-id", ID.upper(), "Explain a.py").returncode == 0
    write(home, {".vivace/settings.json": {"speed": {"concise": False}}})
    done = vivace("-c", "more")
    assert (done.stdout, done.stderr) == ("two\n", "")
    assert server.requests[-1]["messages"][-1]["content"].startswith("more")
    assert vivace("-r", ID[:6], "-p", "again").stdout == "three\n"
    assert_valid(server.requests)
    (file,) = chats_folder(project).iterdir()
    assert (file.name, file.stat().st_mode & 0o777) == (f"{ID}.jsonl", 0o600)


async def test_what_changed_since_is_appended_once(talk, server, project):
    write(project, {"QWEN.md": "Use tabs.", "AGENTS.md": "Be kind.\n\nNote: always."})
    t = talk()
    await t.turn("one", say("1"))
    t.session.policy.set_mode(Mode.PLAN)
    await t.turn("two", say("2"))
    await t.session.close()
    write(project, {"QWEN.md": "Use spaces."})
    (project / "AGENTS.md").unlink()
    for _ in range(2):
        t = talk(opening=ResumeOptions())
        await t.turn("next", say("ok"))
        await t.session.close()
    note, none = (request["messages"][-1]["content"] for request in server.requests[-2:])
    assert "Use spaces." in note and PLAN_OFF in note and "Working folder" not in note
    assert 'from="AGENTS.md">\n(These no longer apply.)' in note
    assert none == "next"
    assert_valid(server.requests)


async def test_a_system_text_that_is_asked_for_wins(talk, server, saved):
    t = talk(opening=ResumeOptions(), system_prompt="New rules.")
    await t.turn("next", say("ok"))
    assert server.requests[-1]["messages"][0]["content"] == "New rules."
    assert t.session.id == t.session.models.primary.cache_key == saved.stem


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["-c", "-r", ID], "--continue cannot be used with --resume"),
        (["-c", "--session-id", ID], "--session-id cannot"),
        (["-r", ID, "--session-id", ID], "--session-id cannot"),
        (["--fork-session"], "needs --continue or --resume"),
        (["--session-id", "../x"], "takes a UUID"),
        (["-r", "../x"], "no saved conversation ../x"),
        (["-r"], "needs an id"),
    ],
)
def test_bad_flags_are_refused(vivace, server, words, complaint):
    done = vivace("-p", "hi", *words)
    assert (done.returncode, server.requests) == (1, [])
    assert complaint in done.stderr


async def test_a_used_id_is_refused(vivace, saved):
    assert "exists already" in vivace("--session-id", saved.stem, "hi").stderr


async def test_nothing_is_written_before_a_message_or_with_recording_off(
    talk, vivace, server, project
):
    await talk().session.close()
    server.play(call("write_file", file_path="a", content="1"), say("ok"), say("ok"))
    assert vivace("-y", "--chat-recording=false", "hi").returncode == 0
    assert not chats_folder(project).exists()
    assert "no saved conversation" in vivace("-c", "--chat-recording", "hi").stderr
    assert [saved.outline().title for saved in saved_chats(project)] == ["hi"]


async def test_a_fork_leaves_the_original(talk, server, project, saved):
    before = saved.read_bytes()
    t = talk(opening=ResumeOptions(saved.stem, is_fork=True))
    await t.turn("fourth", say("ok"))
    assert_valid(server.requests)
    assert saved.read_bytes() == before
    fork = next(one for one in saved_chats(project) if one.id == t.session.id)
    assert (fork.outline().title, fork.load().chat.history) == ("first", t.messages)


async def test_a_second_process_goes_on_in_a_copy(talk, vivace, server, project):
    t = talk()
    await t.turn("first", say("1"))
    server.play(say("2"))
    assert "open in another Vivace" in vivace("-c", "theirs").stderr
    await t.turn("ours", say("3"))
    prompts = [[p.text for p in saved.load().chat.prompts] for saved in saved_chats(project)]
    assert sorted(prompts) == [["first", "ours"], ["first", "theirs"]]


async def test_any_one_damaged_line_costs_only_itself(talk, server, project, saved):
    lines = saved.read_bytes().splitlines(keepends=True)
    for at, line in enumerate(lines):
        cut = line[: len(line) // 2] + b"\n" * (at < len(lines) - 1)
        saved.write_bytes(data := b"".join([*lines[:at], cut, *lines[at + 1 :]]))
        t = talk(opening=ResumeOptions())
        assert f"1 record, damaged or of an unknown kind, from line {at + 1}" in str(
            t.session.warnings
        )
        await t.turn("next", say("ok"))
        await t.session.close()
        assert_valid(server.requests[-1:])
        assert sum(f"answer {n}" in server.text() for n in (1, 2, 3)) >= 2
        assert "Working folder" in server.text()
        assert saved.read_bytes().startswith(data)
        assert saved_chats(project)[0].load().chat.history == t.messages


async def test_a_newer_version_is_read_and_left_alone(talk, server, project, saved):
    data = saved.read_bytes().replace(b'"version":1', b'"version":2') + b'{"type":"novel"}\n'
    saved.write_bytes(data)
    t = talk(opening=ResumeOptions())
    await t.turn("next", say("ok"))
    assert "newer Vivace" in str(t.session.warnings)
    assert_valid(server.requests)
    assert saved.read_bytes() == data
    assert b'"novel"' in t.session.transcript.file.path.read_bytes()


async def test_a_file_that_an_editor_saved_is_like_a_clean_one(talk, server, project, saved):
    saved.write_bytes(b"\xef\xbb\xbf" + saved.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    t = talk(opening=ResumeOptions())
    await t.turn("next", say("ok"))
    assert (t.session.warnings, saved_chats(project)[0].outline().title) == ([], "first")
    assert_valid(server.requests)


async def test_a_full_disk_costs_one_warning_and_nothing_once_there_is_room(talk, project):
    t = talk()
    await t.turn("first", say("1"))
    size = t.session.transcript.file.path.stat().st_size
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size + 10, limits[1]))
    try:
        ends = [await t.turn("while full", say("2")) for _ in range(2)]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [end.outcome for end in ends] == ["answered"] * 2
    assert ["Cannot save" in notice.text for notice in t.of(Notice)] == [True]
    await t.turn("after", say("3"))
    loaded = saved_chats(project)[0].load()
    assert (loaded.warnings, loaded.chat.history) == ([], t.messages)


def start(server, project, *words):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(
        [*VIVACE, "-y", *words], cwd=project, env=os.environ | server.env, **quiet
    )


def wait_for(holds):
    deadline = time.monotonic() + 20
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_a_call_that_a_kill_cut_off_is_answered_and_not_run_again(vivace, server, project):
    server.play(shell("echo ran >> log; sleep 2"), say("ok"))
    child = start(server, project, "go")
    wait_for((project / "log").exists)
    child.kill()
    child.wait()
    done = vivace("-y", "-c", "and now?")
    assert (done.stdout, done.stderr) == ("ok\n", "")
    assert INTERRUPTED in server.text()
    assert (project / "log").read_text() == "ran\n"
    assert_valid(server.requests)


@pytest.mark.parametrize("seed", range(SCALE))
def test_kills_at_random_moments_lose_no_call_and_tear_no_file(vivace, server, project, seed):
    chance, numbers, rest = random.Random(seed), count(), "<end>\n" + ("x" * 999 + "\n") * 2_000
    write(project, {"big": rest, "log": ""})

    def batch(_body):
        edited, logged = (f"step-{next(numbers)}. " for _ in range(2))
        return calls(
            ("read_file", {"file_path": "big", "limit": 1}),
            ("edit", {"file_path": "big", "old_string": "<end>", "new_string": f"{edited}<end>"}),
            ("run_shell_command", {"command": f"echo {logged} >> log"}),
        )

    server.play(*[batch] * 2_000)
    for kill in range(3):
        wanted = len(server.requests) + chance.randint(0 if kill else 2, 3)
        child = start(server, project, "-c", "go on")
        wait_for(lambda: len(server.requests) >= wanted)  # noqa: B023
        deadline, at_write = time.monotonic() + chance.uniform(0, 0.2), chance.random() < 0.3
        while time.monotonic() < deadline and not (at_write and any(project.glob(".*.tmp"))):
            time.sleep(0.0002)
        child.kill()
        assert child.wait() == -signal.SIGKILL
        assert (project / "big").read_text().endswith(rest)
    ran = ((project / "big").read_text().removesuffix(rest) + (project / "log").read_text()).split()
    server.replies[:] = [say("ok")] * 2  # the request of a killed process may still arrive
    assert vivace("-y", "-c", "and now?").stdout == "ok\n"
    assert len(ran) == len(set(ran)) >= 2
    assert all(step in json.dumps(server.requests[-1]) for step in ran)
    assert len(saved_chats(project)) == 1
    assert_valid(server.requests)


async def test_the_terminal_picks_replays_and_clears(terminal, server, project, saved):
    shutil.copy(FIXTURE, saved.with_stem(ID))
    t = terminal("-r", ready="Resume which conversation?")
    t.expect("Make x two").press("third")
    t.expect_gone("Make x two").send("")
    t.expect("> third").expect("answer 3").expect(" · m").send("/clear")
    t.expect(f"/resume {saved.stem[:8]}")
    server.play(say("fresh"), say("old again"))
    t.send("hello")
    t.until(lambda: "1 round" in t.text.partition("fresh")[2])
    assert "third" not in server.text() and "Working folder" in server.text()
    t.send(f"/resume {saved.stem[:8]}")
    t.expect("answer 3", 2).send("back")
    t.expect("old again")
    assert_valid([*server.requests[:-2], server.requests[-1]])
