import json
import random
import re
import time
from html.parser import HTMLParser

import pytest
from msgspec.structs import replace

from vivace.config.load import load_config
from vivace.measure.stats.report import survey
from vivace.measure.stats.tables import as_text
from vivace.store.decisions import BatchRecord, CallEntry, DecisionLog, RoundEntry, TurnRecord

from support.decisions import log_file
from support.files import write
from support.server import call, say, shell
from support.talk import run_vivace


def turn(**fields):
    usual = TurnRecord(1, time.time(), "t", "p", "c", "openai", "m", "query", False)
    return replace(usual, **{"rounds": [entry()]} | fields)


def entry(**fields):
    return replace(RoundEntry("m", "m", 0, 0, 1000, 400, input_tokens=1000), **fields)


def batch(veto):
    usual = BatchRecord(1, time.time(), "t", "p", "query", *[False] * 2, 1, 1, *[False] * 3, 5)
    return replace(usual, user_strategy="auto", veto_reason=veto)


@pytest.fixture
def report(project):
    def of(*records, **settings):
        log_file().unlink(missing_ok=True)
        DecisionLog().add(records)
        made, of.tally = survey(load_config(project, is_trusted=True, overrides=settings), {}, 0)
        return made

    return of


@pytest.fixture
def stats(project):
    return lambda *words: run_vivace(project, {}, "stats", *words)


def figure(report, name):
    return next(figure for figure in report.figures if figure.name == name)


def values(report, *names):
    return [(figure(report, name).value, figure(report, name).verdict) for name in names]


def test_times_stand_beside_their_marks_without_approvals_cancels_or_shell_lines(report):
    turns = [
        turn(total_ms=n * 200 + 900, parts_ms={"approval": 900, "tools": n * 200})
        for n in range(1, 101)
    ]
    made = report(*turns[:70], turn(total_ms=1e6, outcome="cancelled"), turn(rounds=[]))
    assert values(made, "turn.query.p50", "turn.query.p95") == [(7, "met"), (13.4, "missed")]
    assert "tools" in figure(made, "turn.query.p95").advice
    assert values(made, "turn.action.p50") == [(None, None)]


@pytest.mark.parametrize(
    ("cached", "verdict"), [(701, "met"), (700, "look closer"), (399, "missed")]
)
def test_cache_hits_name_what_changed_the_prefix(report, cached, verdict):
    made = report(turn(rounds=[entry(cached_tokens=cached, after="compaction"), entry()]))
    assert values(made, "cache.all", "cache.round_2") == [(cached / 1000, verdict), (None, None)]
    assert ("after a compaction" in figure(made, "cache.all").advice) == (verdict != "met")


def test_a_request_for_more_counts_against_the_last_ending_of_its_conversation(report):
    made = report(
        turn(ending="skip", calls=[CallEntry("skill", 0, 1)], has_directive=True),
        turn(conversation_id="other", ending="fast", calls=[CallEntry("glob", 0, 1)]),
        turn(asks_for_more=True),
        turn(asks_for_more=True, ending="primary"),
        turn(ending="skip"),
    )
    expected = [(0.5, "missed"), (0, "met"), (0, None), (0.5, "missed")]
    assert values(made, "more.skip", "more.fast", "more.primary", "directive") == expected


def test_fast_rounds_vetoes_and_cost(report):
    fast = entry(model="f", requested_model="f", is_routed=True)
    fell = replace(fast, model="m", fallback_reason="tool_call_seen", wasted_tokens=1000)
    made = report(
        *[turn(ending="fast", rounds=[fast])] * 3,
        *[turn(ending="primary", rounds=[entry()])] * 4,
        turn(ending="primary", rounds=[fell]),
        *map(batch, ["no_gain", "no_gain", "write_tool", None]),
        modelPricing={"m": {"inputPerMillionTokens": 10}, "f": {"inputPerMillionTokens": 1}},
    )
    names = (f"fast.{name}" for name in ("share", "fallbacks", "wasted", "predicted", "cost"))
    assert values(made, *names) == [
        (3 / 8, "met"),
        (0.25, "missed"),
        (0.25, "missed"),
        (0.75, "missed"),
        (pytest.approx(0.35), "met"),
    ]
    assert {name: use.cost for name, use in made.models.items()} == {"f": 0.004, "m": 0.05}
    assert made.vetoes == {"no_gain": 2, "write_tool": 1, "none": 1}
    assert re.search("not measured to be quicker +2\n", as_text(made, report.tally))


def arm(name, means_s, turns=1):
    return [
        turn(
            experiment="attach",
            arm=name,
            conversation_id=f"{name}{number}",
            prompt_id=str(prompt),
            total_ms=mean_s * 1000,
        )
        for number, mean_s in enumerate(means_s)
        for prompt in range(turns)
    ]


def test_the_interval_takes_a_conversation_as_its_unit(report):
    on, off = range(1, 11), range(6, 16)
    for turns in (1, 50):
        made = report(*arm("on", on, turns), *arm("off", off, turns))
        # Student's t at 18 degrees of freedom is 2.101, and the standard error 1.354.
        assert made.experiments[0].interval_s == pytest.approx((-7.845, -2.155), abs=0.005)
    assert "quicker when on" in as_text(made, report.tally)
    few = report(*arm("on", on, 50), *arm("off", off[:9], 50))
    assert few.experiments[0].interval_s is None
    assert "too little data" in " ".join(as_text(few, report.tally).split())


def test_a_switch_that_does_nothing_rarely_seems_to(report):
    rng, clear = random.Random(5), 0
    for _ in range(100):
        on, off = ([rng.lognormvariate(1, 0.5) for _ in range(12)] for _ in range(2))
        low, high = report(*arm("on", on), *arm("off", off)).experiments[0].interval_s
        clear += not low < 0 < high
    assert clear <= 10


async def test_a_skill_that_is_followed_by_one_command_gets_its_front_matter(talk, stats, project):
    body = "---\nname: pods\ndescription: Lists pods.\n---\nRun `echo alpha` and report.\n"
    write(project, {".qwen/skills/pods/SKILL.md": body})
    for prompt, replies in [("List them", [call("skill", skill="pods")])] * 2 + [("List pods", [])]:
        t = talk()
        await t.turn(prompt, *replies, shell("echo alpha"), say("One."))
        t.session.recorder.flush()
    (habit,) = json.loads(stats("--json").stdout)["skills"]
    assert habit == {"name": "pods", "uses": 3, "followed": 3, "front_matter": 'run: "echo alpha"'}


def test_an_empty_log_has_no_data(stats, project):
    done = stats()
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "There is no data: no turn has been recorded yet.\n"
    assert stats("--html").stdout == "Wrote vivace-stats.html\n"
    assert "no data" in (project / "vivace-stats.html").read_text()


def test_the_subcommand_prints_the_tables(stats):
    DecisionLog().add([turn(total_ms=1000, rounds=[entry(model="my-model")])])
    shown = stats().stdout
    assert shown.startswith("1 turn in 1 conversation\n\nWait for")
    assert re.search(r"\nmy-model +1 ", shown) and "no data" not in shown


def test_damaged_lines_are_skipped_with_a_warning(stats):
    DecisionLog().add([turn()])
    good = log_file().read_bytes()
    newer, absurd = good.replace(b'"version":1', b'"version":2'), good.replace(b":0", b":-1")
    bad = [b"\xff\n", b"[" * 100_000 + b"\n", newer, absurd, good[:40]]
    log_file().write_bytes(good.replace(b"\n", b"\r\n\n") + b"".join(bad))
    DecisionLog().add([turn()])
    done = stats("--json")
    assert (json.loads(done.stdout)["version"], json.loads(done.stdout)["turns"]) == (1, 2)
    assert "Skipped 5 lines" in done.stderr
    assert "decisions.jsonl:3" in done.stderr


@pytest.mark.parametrize(("since", "turns"), [("1h", 1), ("3D", 2), ("2001-01-01", 3)])
def test_since(stats, since, turns):
    DecisionLog().add([turn(time=time.time() - days * 86_400) for days in (0, 2, 30)])
    assert json.loads(stats("--json", "--since", since).stdout)["turns"] == turns


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["of", "the", "repo"], "use -p"),
        (["--since", "soon"], "neither an age"),
        (["--html", "."], "Cannot write ."),
    ],
)
def test_bad_arguments_are_named(stats, words, message):
    done = stats(*words)
    assert (bool(done.returncode), done.stdout) == (True, "")
    assert message in done.stderr


def test_names_stay_text(stats, project):
    name = '"><script src="x">\x1b[2J</script>'
    calls, rounds = [CallEntry(name, 0, 1, name)], [entry(model=name)]
    fields = {"experiment": name, "arm": "on", "user_prompt_classification": name}
    DecisionLog().add([turn(total_ms=1000, calls=calls, rounds=rounds, **fields), batch(name)])
    assert "\x1b" not in stats().stdout
    stats("--html", "page.html")
    parser, tags, texts = HTMLParser(), {}, []
    parser.handle_starttag = lambda tag, pairs: tags.setdefault(tag, set()).update(dict(pairs))
    parser.handle_data = texts.append
    parser.feed((project / "page.html").read_text())
    assert "script" not in tags
    assert not {"src", "href"} & set().union(*tags.values())
    assert name in texts
