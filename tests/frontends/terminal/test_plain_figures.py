"""/stats and /timing, as a newcomer reads them."""

import json
import re

import pytest

from support.files import write
from support.server import chunk, say, shell
from support.talk import run_vivace
from support.user import User

PRICED = {"modelPricing": {"m": {"inputPerMillionTokens": 2, "outputPerMillionTokens": 8}}}
JARGON = r"(?i)no data|P50|P95|Mark\b|directive|primary|further_action|veto|fast model|decoding"


def without_usage(reply):
    return [step for step in reply if "usage" not in str(step)]


def test_stats_are_a_few_plain_lines_that_agree_with_cost(styled_terminal, server, home, project):
    write(home, {".vivace/settings.json": json.dumps(PRICED)})
    server.play(
        say("Elsewhere.", prompt=777),
        say("One.", prompt=8000),
        say("Two.", prompt=9000, cached=7000),
    )
    run_vivace(project, server.env, "Another conversation")
    t = styled_terminal("-i", "Hi")
    t.expect("1 round").send("More")
    t.expect("1 round", 2).send("/stats")
    shown = t.expect("/stats all").text.partition("This conversation: 2 turns\n")[2]
    shown = shown.partition("\n\n")[0]
    assert shown.startswith("Usual wait") and len(shown.splitlines()) <= 7
    assert sum(map(int, re.findall(r"(\d+)% (?!cached)", shown))) == 100
    assert shown.endswith("17,000 in (41% cached), 20 out\nCost           ~$0.0342 (an estimate)")
    assert not re.search(JARGON, shown)
    t.send("/cost")
    t.expect("Conversation  ~$0.0342").send("/stats 7d all")
    t.expect("3 turns in 2 conversations").expect("17,777 in")


def test_the_full_table_leaves_out_what_is_not_in_use(styled_terminal, server):
    finishing = [chunk(content="Done."), chunk("stop"), b"data: [DONE]\n\n"]
    server.play(*[without_usage(shell("echo hi")), finishing] * 3)
    t = styled_terminal("-y")
    for number, prompt in enumerate(["Run it", "Run it and fix it", "Once more"], 1):
        t.send(prompt)
        t.expect("2 rounds", number)
    t.send("/stats full")
    shown = t.expect("modelPricing").text.partition("This conversation: 3 turns")[2]
    assert "The tokens of 6 requests are estimates" in shown
    assert not re.search(f"{JARGON}|cached|from the cache|How turns ended|Skills", shown)


def test_timing_calls_a_guess_an_estimate(styled_terminal, server, project, look):
    write(project, {"b.py": "b = 2\n"})
    server.play([0.2, *say("It is in b.py.")])
    t = styled_terminal("-i", "Explain b.py", env={"COLUMNS": "200"})  # as left by a wider window
    t.expect("1 round").send("/timing")
    shown = t.expect("Estimate: it may have saved a round").text
    assert "A round is one request to the model" in shown and not re.search(JARGON, shown)
    for label in ("round 1", "whole turn"):  # the chart fits the window
        assert re.search(rf"\n{label} +\S+ +[\d.]+ m?s\n", shown), shown


@pytest.mark.parametrize("line", ["/stats", "/stats full", "/stats --full"])
async def test_without_the_log_tokens_and_cost_are_still_known(talk, line):
    t = talk(settings=PRICED | {"decisionLog": False})
    await t.turn("Hi", say("Hello.", prompt=5000))
    said = await User(t).type(line)
    assert "5,000" in said and "~$0.0101" in said and "decision log is off" in said


async def test_a_cache_that_is_not_in_use_is_not_named(talk):
    t = talk()
    await t.turn("Hi", say("Hello.", prompt=5000))
    for line in ("/stats", "/cost"):
        said = await User(t).type(line)
        assert "5,000 in" in said and "cached" not in said


async def test_a_new_conversation_does_not_pass_off_earlier_figures_as_its_own(talk):
    t = talk()
    await t.turn("Hi", say("Hello."))
    await User(t).type("/clear")
    assert "no turn yet. Earlier: 1 turn in 1 conversation" in await User(t).type("/stats")
