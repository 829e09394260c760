import json
import re

import pytest

from vivace.shortcuts.routing.calibration import Trial, judge

from support.files import write
from support.server import Status, call, say
from support.talk import assert_valid, run_vivace


def calibrate(server, project, *words):
    server.warming_reply = say(".")
    return run_vivace(project, server.env, "calibrate", *words)


@pytest.mark.parametrize(
    ("fast", "compacting_share", "met"),
    [
        ([1] * 20, 0, (True, True, True)),
        ([1.1] * 20, 0, (False, True, True)),
        ([1] * 18 + [1.3] * 2, 0, (True, False, True)),
        ([1] * 19 + [9], 0, (True, True, True)),
        ([1] * 20, 0.1, (True, True, False)),
    ],
)
def test_the_verdict(fast, compacting_share, met):
    trials = [Trial(2, seconds, False) for seconds in fast]
    assert judge(trials, compacting_share, compaction_s=10).targets_met == met


def test_the_primary_keeps_its_cache_and_the_fast_model_has_none(server, project, home):
    prices = {"m": {"inputPerMillionTokens": 1_000, "outputPerMillionTokens": 0}}
    settings = {"fastModel": "m-fast", "modelPricing": prices}
    write(home, {".vivace/settings.json": json.dumps(settings)})
    write(project, {"AGENTS.md": "Private."})
    server.play(*[say("Slow."), say("Fast.")] * 2)
    server.play(say("Slow."), call("write_file", file_path="x", content=""))
    done = calibrate(server, project, "--prompts", "3", "--yes")
    assert done.returncode == 0, done.stderr
    tokens = int(re.search(r"([\d,]+) tokens in", done.stdout)[1].replace(",", ""))
    assert f"m: about {tokens / 1_000:.2f} by modelPricing" in done.stdout
    assert "Fallbacks: 1 of 3" in done.stdout
    assert "Routing is not recommended." in done.stdout
    primary, fast = server.requests[::2], server.requests[1::2]
    assert_valid([*server.warmings, *primary])
    assert {request["model"] for request in fast} == {"m-fast"}
    assert len({request["messages"][0]["content"][:8] for request in fast}) == 3
    assert len({json.dumps(request["tools"][0]) for request in fast}) == 3
    assert "Private." not in json.dumps(server.requests)
    assert not (project / "x").exists()
    measured = json.loads((home / ".vivace/meter.json").read_text())["models"]
    assert set(measured) == {"127.0.0.1 m", "127.0.0.1 m-fast"}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--fast", "m-fast"], "Pass --yes"),
        (["--yes"], "There is no fast model"),
        (["--fast", "m-fast", "--prompts", "0"], "--prompts must be from 1"),
    ],
)
def test_nothing_is_sent_without_consent_and_a_fast_model(server, project, words, said):
    done = calibrate(server, project, *words)
    assert done.returncode == 1
    assert said in done.stderr
    assert not server.requests + server.warmings


def test_a_fast_model_that_the_server_lacks_stops_it_at_once(server, project):
    server.play(say("Slow."), Status(404, "no such model"))
    done = calibrate(server, project, "--fast", "m-typo", "--yes")
    assert done.returncode == 1
    assert "no such model" in done.stderr


def test_the_cost_counts_no_more_output_than_the_cap_allows(server, project):
    done = calibrate(server, project, "--fast", "m-fast", "--prompts", "4", "--max-tokens", "40")
    assert "and 160 out for each" in done.stdout


def test_it_asks_first(terminal, server):
    screen = terminal("calibrate", "--fast", "m-fast", "--prompts", "1", ready="Go ahead?")
    assert "1 made-up prompt" in screen.text
    assert not server.requests
    server.play(say("Slow."), say("Fast."))
    screen.press("y\r")
    screen.expect("Routing is")


def test_a_terminal_is_shown_the_count_until_the_report(terminal, server, home):
    write(home, {".vivace/settings.json": {"fastModel": "m-fast"}})
    server.play(*[say("Slow."), say("Fast.")] * 2)
    screen = terminal("calibrate", "--prompts", "2", "--yes", ready="This sends")
    assert screen.exit_code() == 0
    assert b"Calibrating: 1 of 2" in screen.raw and "Calibrating" not in screen.text
