"""What is claimed as saved, and what is reported of attachments."""

import json
import sys

import pytest
from prompt_toolkit.utils import get_cwidth

from vivace.core.events import Attached
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.transcript import lookups
from vivace.frontends.terminal.transcript.items import Page
from vivace.providers.meter import Meter, Speed

from support.decisions import PODS, log_file, logged
from support.files import write
from support.server import Status, call, calls, say, shell
from support.talk import run_vivace

CHECK = f"{sys.executable} -B -m unittest -q test_a"
TEST = "import unittest, a\nclass T(unittest.TestCase):\n  def test(self): assert a.N == 3\n"
LONG = "".join(f"line_{number} = {number}\n" for number in range(1, 20_001))


@pytest.fixture(autouse=True)
def slow_model(monkeypatch):
    monkeypatch.setattr(Meter, "speed", Speed(60, 1000, 50))


@pytest.fixture
def totals(project):
    def of(t):
        t.session.recorder.flush()
        return json.loads(run_vivace(project, {}, "stats", "--json").stdout)["shortcuts"]

    return of


def set_to(number):
    return call("write_file", file_path="a.py", content=f"N = {number}\n")


def entry(t, name):
    return next(one for one in logged(t, "turn")[-1]["shortcuts"] if one["name"] == name)


@pytest.mark.parametrize(
    ("replies", "rounds"),
    [
        ([set_to(3), say("ok")], 1),
        ([set_to(3), shell(CHECK), say("ok")], 0),
        ([set_to(3), shell("echo other"), say("ok")], 1),
        ([set_to(2), set_to(3), shell(CHECK), say("ok")], 1),
        ([set_to(3), set_to(4), shell(CHECK), say("ok")], 1),
        ([set_to(3), Status(400, "No.")], 0),
    ],
)
async def test_a_recheck_saves_a_round_unless_the_model_repeats_it(talk, project, replies, rounds):
    write(project, {"test_a.py": TEST, "a.py": "N = 1\n"})
    t = talk()
    end = await t.turn("Fix it", call("read_file", file_path="a.py"), shell(CHECK), *replies)
    assert entry(t, "recheck")["is_taken"]
    assert end.saved_s == 61 * rounds
    assert sum("saved_ms_est" in one for one in logged(t, "turn")[0]["shortcuts"]) == rounds


async def test_a_skip_is_dropped_from_stats_if_the_summary_is_asked_for(
    talk, server, project, totals
):
    write(project, PODS)
    t = talk()
    for _ in range(2):
        end = await t.turn("What pods do I have?", call("skill", skill="pods"))
        assert [claim.name for claim in end.savings] == ["skipRound"]
    server.play(say("One."))
    t.runner.continue_turn()
    await t.runner.idle()
    uses = totals(t)
    assert (uses["skipRound"]["taken"], uses["skipRound"]["saved_rounds"]) == (2, 1)
    assert uses["skipRound"]["saved_s"] == pytest.approx(end.saved_s, abs=0.001)
    assert (uses["skillRun"]["taken"], uses["skillRun"]["saved_s"]) == (2, 0)


async def test_a_skip_that_a_stop_hook_reopens_has_saved_nothing(talk, project):
    write(project, PODS)
    once = "[ -e stopped ] || { touch stopped; echo more >&2; exit 2; }"
    t = talk(settings={"hooks": {"Stop": [{"hooks": [{"type": "command", "command": once}]}]}})
    end = await t.turn("What pods do I have?", call("skill", skill="pods"), say("One."))
    assert (end.rounds, end.saved_s) == (2, 0)
    assert entry(t, "skipRound").keys() == {"name", "at_ms", "is_taken"}


async def test_an_early_answer_saves_a_round_until_its_summary_is_asked_for(talk, server, totals):
    def finishing(line):
        return calls(("run_shell_command", {"command": line}), ("finish", {"answer": "Done."}))

    t = talk()
    dropped = await t.turn("Make it", finishing("touch a && exit 1"), say("It failed."))
    kept = await t.turn("Make it", shell("touch b"), finishing("touch c"))
    assert (dropped.saved_s, kept.saved_s) == (0, 60)
    assert logged(t, "turn")[-1]["ending"] is None  # its last round was no summary
    assert totals(t)["finish"]["saved_s"] == 60
    server.play(say("I made c."))
    t.runner.summarize()
    await t.runner.idle()
    assert totals(t)["finish"]["saved_s"] == 0


@pytest.mark.parametrize(
    ("replies", "used", "read_again"),
    [
        ([say("See data.py, a.pyc and a.py.bak.")], 0, 0),
        ([say("It is in `./a.py`.")], 1, 0),
        ([say("问题在a.py中")], 1, 0),
        ([set_to(2), say("Done.")], 1, 0),
        ([call("edit", file_path="a.py", old_string="absent", new_string=""), say("No.")], 0, 0),
        ([call("read_file", file_path="a.py"), shell("cat a.py"), say("One.")], 0, 1),
    ],
)
async def test_an_attachment_is_a_cost_and_is_used_or_not(
    talk, project, totals, replies, used, read_again
):
    write(project, {"a.py": "N = 1\n", "b.py": "M = 2\n"})
    t = talk()
    end = await t.turn("Explain a.py and b.py", *replies)
    use = totals(t)["attach"]
    assert (use["files"], use["files_used"], use["files_read_again"]) == (2, used, read_again)
    assert use["prefill_s"] == pytest.approx(use["attached_tokens"] / 1000)
    assert use["attached_tokens"] > 10
    assert end.saved_s == use["saved_s"] == 0


@pytest.mark.parametrize(("offset", "read_again"), [(9_998, 1), (100, 0)])
async def test_only_lines_that_were_sent_can_be_read_again(talk, project, offset, read_again):
    write(project, {"long.py": LONG})
    t = talk()
    read = call("read_file", file_path="long.py", offset=offset, limit=3)
    await t.turn("Explain long.py:10000", read, say("A number."))
    (turn,) = logged(t, "turn")
    assert (turn["attached_files"], turn["files_read_again"]) == (1, read_again)


def test_the_unproven_claims_of_an_older_log_are_not_added_up(project, request):
    old = request.path.parent.parent / "fixtures/decisions-v1.jsonl"
    write(log_file().parent, {log_file().name: old.read_bytes()})
    uses = json.loads(run_vivace(project, {}, "stats", "--json").stdout)["shortcuts"]
    assert {name: (use["taken"], use["saved_s"]) for name, use in uses.items()} == dict.fromkeys(
        ("attach", "skillRun", "skipRound"), (1, 0)
    )


def attached_line(attached, width):
    return lines.text_of(*lookups.attachments(attached).draw(Page(width)))


def test_the_attached_line_groups_ranges_and_counts_what_does_not_fit():
    ranges = [Attached(f"源{n % 5}.py, lines {n}-{n}", f"源{n % 5}.py") for n in range(20)]
    attachments = [Attached("git status"), *ranges]
    line = attached_line(attachments, 60)
    assert line == "  Attached 源0.py, 4 parts; 源1.py, 4 parts; and 4 more"
    assert attached_line(attachments, 200).endswith("源4.py, 4 parts; git status")
    assert all(get_cwidth(attached_line(attachments, width)) <= width for width in range(20, 120))
    assert "\x1b" not in attached_line([Attached("a\x1b[2J\nb")], 80)


def test_the_terminal_shows_one_line_and_timing_shows_all(terminal, server, project):
    write(project, {"a.py": "a = 1\n", "b.py": "b = 2\n", "c.py": "c = 3\n"})
    server.play(call("read_file", file_path="a.py"), say("It is in b.py."))
    screen = terminal()
    screen.send("Explain a.py and b.py beside @c.py please")
    screen.expect("2 rounds").send("/timing")
    screen.expect("before the model asks (attach)").expect("a.py: not used, read again").expect(
        "b.py: used"
    )
    assert screen.text.count("ttached a.py") == 1
    assert "✓ Read a.py · attached a.py; b.py; c.py" in screen.text
    assert "saved" not in screen.text and "saving" not in screen.text
    screen.send("/stats full")
    assert "Saved" not in screen.expect("Read again").expect("Used: the model").text
