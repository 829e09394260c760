import json
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from vivace.core.events import Notice, RoundStarted
from vivace.store import decisions
from vivace.store.decisions import DecisionLog

from support.decisions import PODS, log_file, logged
from support.files import write
from support.server import call, calls, say, shell
from support.talk import run_vivace
from support.user import User

FIXTURE = Path(__file__).parent.parent / "fixtures/decisions-v1.jsonl"
ROUTING = {
    "fastModel": "m-fast",
    "experimental": {"summaryRoundFastModel": True},
    "summaryTierStrategy": "always_fast",
}
FIELDS = """turn_id prompt_id decision tier_requested tier_actual signal_skipLlmRound
signal_resultIsTerminal user_strategy veto_reason tool_count distinct_tool_count has_write_tool
has_error has_cancel output_tokens_est user_prompt_classification fast_ttft_ms primary_ttft_ms
fast_tokens_consumed total_rt_ms fallback_triggered fallback_reason tokens_source version"""


def has(record, **fields):
    assert {name: record[name] for name in fields} == fields


async def test_each_batch_has_a_record_with_every_field(talk):
    t = talk()
    look = ("glob", {"pattern": "*"})
    await t.turn("Fix it", calls(look, look), shell("touch made; exit 1"), say("No."))
    (turn,), (first, second) = logged(t, "turn"), logged(t, "batch")
    assert set(FIELDS.split()) <= set(first)
    has(first, tool_count=2, distinct_tool_count=1, has_write_tool=False, has_error=False)
    has(second, has_write_tool=True, has_error=True, has_cancel=False, tokens_source="usage")
    has(second, decision="primary", veto_reason="further_action", turn_id=turn["turn_id"])
    has(turn, conversation_id=t.session.id, user_prompt_classification="action", outcome="answered")
    assert "(leanSummary): the prompt asked for an action" in await User(t).type("/timing")


async def test_a_skip_and_the_enter_after_it_share_a_prompt(talk, server, project):
    write(project, PODS)
    t = talk()
    await t.turn("What pods do I have?", call("skill", skill="pods"))
    server.play(say("One."))
    t.runner.continue_turn()
    await t.runner.idle()
    (skipped, more), (batch,) = logged(t, "turn"), logged(t, "batch")
    has(batch, decision="skip", signal_skipLlmRound=True, tier_actual=None)
    has(skipped, ending="skip", asks_for_more=False, skills=[{"name": "pods"}])
    has(more, prompt_id=skipped["prompt_id"], asks_for_more=True)


async def test_a_fast_round_and_a_fallback(talk):
    t = talk(may_route=True, settings=ROUTING)
    look = call("glob", pattern="*")
    await t.turn("Which files are here?", look, say("None."))
    await t.turn("Which files are here now?", look, look, say("None."))
    (_, turn), (fast, fell) = logged(t, "turn"), logged(t, "batch")
    has(fast, decision="fast", tier_actual="fast", fast_tokens_consumed=110, primary_ttft_ms=None)
    has(fell, tier_requested="fast", tier_actual="primary", fallback_reason="tool_call_seen")
    has(fell, fallback_triggered=True, tokens_source="estimated", user_strategy="always_fast")
    has(turn["rounds"][1], requested_model="m-fast", model="m")
    assert min(fell["fast_tokens_consumed"], fell["fast_ttft_ms"], turn["parts_ms"]["retry"]) > 0
    assert "did it again: it tried to call a tool" in await User(t).type("/timing")


async def test_an_attached_file_that_is_read_anyway_is_counted(talk, project):
    write(project, {"a.py": "a = 1\n", "b.py": "b = 2\n"})
    t = talk()
    await t.turn("Explain a.py and b.py", call("read_file", file_path="a.py"), say("Two."))
    (turn,) = logged(t, "turn")
    has(turn, attached_files=2, files_read_again=1)
    assert turn["attached_tokens"] > 10


async def test_a_round_says_what_changed_its_prefix(talk):
    t = talk()
    await t.turn("Note it", call("save_memory", fact="Tabs."), say("Noted."))
    t.session.set_endpoint(msgspec.structs.replace(t.session.models.primary.endpoint, model="n"))
    await t.turn("Hello", say("Hi."))
    await t.turn("Hello", say("Hi."))
    causes = [entry.get("after") for turn in logged(t, "turn") for entry in turn["rounds"]]
    assert causes == ["start", "memory", "model", None]


def test_the_log_is_private_and_has_no_text_or_file_name(server, project):
    write(project, {"canary.py": "canary_text = 1\n"})
    server.play(
        calls(
            ("read_file", {"file_path": "canary.py"}),
            ("read_file", {"file_path": "canary-missing.py"}),
            ("run_shell_command", {"command": "echo canary; exit 1"}),
            ("write_file", {"file_path": "canary2.py", "content": "canary"}),
            ("skill", {"skill": "canary"}),
            ("canary_tool", {"canary": 1}),
        ),
        say("The canary sings."),
    )
    done = run_vivace(project, server.env, "--yolo", "Explain canary_text in canary.py")
    assert done.returncode == 0, done.stderr
    text = log_file().read_text()
    assert len(json.loads(text.splitlines()[-1])["calls"]) == 6
    assert "canary" not in text.lower()
    assert project.name not in text
    assert log_file().stat().st_mode & 0o777 == 0o600


async def test_nothing_is_written_until_the_turn_is_over(talk):
    t, existed = talk(), []
    t.session.listeners.append(lambda _: existed.append(log_file().exists()))
    await t.turn("Look", call("glob", pattern="*"), say("Nothing."))
    assert len(t.of(RoundStarted)) == 2
    assert not any(existed)
    await t.session.recorder.close()
    assert log_file().exists()


def test_only_the_recorder_is_imported_at_start_up():
    code = "import sys, vivace.frontends.headless.run; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = {name for name in modules if "vivace.measure" in name or "decisions" in name}
    assert ours == {"vivace.measure", "vivace.measure.recorder", "vivace.measure.turn_info"}


async def test_a_setting_turns_the_log_off(talk):
    t = talk(settings={"decisionLog": False})
    await t.turn("Hello", say("Hi."))
    t.session.recorder.flush()
    assert t.session.recorder.last
    assert not log_file().exists()


async def test_a_log_that_cannot_be_written_costs_one_notice(talk, home):
    write(home, {".vivace/log": "in the way"})
    t = talk()
    for _ in range(2):
        assert (await t.turn("Hello", say("Hi."))).outcome == "answered"
        t.session.recorder.flush()
    assert ["decision log is off" in notice.text for notice in t.of(Notice)] == [True]


def test_the_first_version_reads_and_writes_the_same():
    write(log_file().parent, {log_file().name: FIXTURE.read_bytes()})
    log = DecisionLog()
    lines = [json.loads(msgspec.json.encode(record)) for record in log.read()]
    assert (lines, log.skipped) == ([*map(json.loads, FIXTURE.read_text().splitlines())], 0)
    turns = sum(line["type"] == "turn" for line in lines)
    assert FIXTURE.stat().st_size / turns * 100_000 < decisions.FILE_BYTES * decisions.OLD_FILES


@pytest.mark.parametrize("since", [0, 95])
def test_the_oldest_records_make_room(monkeypatch, since):
    monkeypatch.setattr(decisions, "FILE_BYTES", 2_000)
    monkeypatch.setattr(decisions, "OLD_FILES", 3)
    log = DecisionLog()
    record = msgspec.json.decode(FIXTURE.read_bytes().splitlines()[0], type=decisions.Record)
    for moment in range(100):
        log.add([msgspec.structs.replace(record, time=moment)])
    times = [record.time for record in log.read(since)]
    assert times == list(range(100 - len(times), 100))
    assert len(times) == 5 if since else 10 < len(times) < 20
    assert len(list(log.file.parent.iterdir())) == 4
