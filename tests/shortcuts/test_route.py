import json
import threading

import pytest
from msgspec.structs import replace

from vivace.core import events
from vivace.core.events import CallArrived, Notice, RouteDecided, RouteFellBack, Usage
from vivace.providers.pool import family_of
from vivace.session.resume import find
from vivace.shortcuts.routing.vetoes import BatchFacts, veto

from support.files import write
from support.server import CUT, Forever, Status, call, call_chunks, calls, chunk, say, shell
from support.talk import assert_valid, run_vivace

QUERY = "Which files are here?"
ROUTING = {"fastModel": "m-fast", "experimental": {"summaryRoundFastModel": True}}
HOLDING = {
    "further_action": {"has_action_word": True},
    "write_tool": {"has_write": True},
    "unresolved_error": {"has_unresolved_error": True},
    "deep_reasoning": {"has_analysis_word": True},
    "cross_result": {"distinct_calls": 3},
    "output_tokens": {"output_tokens": 1},
    "would_compact": {"would_compact": True},
    "lang_unsupported": {"is_language_known": False},
    "compact_or_clear": {"is_after_reset": True},
    "no_gain": {"gain": 1.49},
}


def look():
    return call("glob", pattern="*")


def asked(server):
    return [request["model"] for request in server.requests]


def teach(t, model, wait_s, prefill=1e6):
    for tokens in (100, 5_000) * 5:
        first_s = wait_s + tokens / prefill
        event = events.RoundEnded(model, Usage(tokens, 100, 0), first_s, first_s + 0.1)
        t.session.models.meter.record(
            replace(t.session.models.primary.endpoint, model=model), event
        )


@pytest.fixture
def routed(talk):
    def start(strategy="auto", is_measured=True, **settings):
        t = talk(may_route=True, settings=ROUTING | {"summaryTierStrategy": strategy} | settings)
        if is_measured:
            teach(t, "m", 3)
            teach(t, "m-fast", 0.1)
        return t

    return start


def test_the_first_veto_that_holds_is_the_reason():
    facts = BatchFacts(distinct_calls=2, gain=1.5)
    assert veto(facts) is None
    assert veto(replace(facts, gain=None)) == "no_gain"
    for reason, fields in reversed(HOLDING.items()):
        facts = replace(facts, **fields)
        assert veto(facts) == reason


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("qwen3-coder-plus", "Qwen/Qwen2.5-0.5B", True),
        ("o3", "openai/gpt-5-mini", True),
        ("us.anthropic.claude-opus-4", "claude-haiku-4-5", True),
        ("devstral-2", "ministral-3b", True),
        ("glm-5", "GLM-4.5-Air", True),
        ("qwen3-max", "deepseek-chat", False),
        ("7b", "1b", False),
    ],
)
def test_families(one, other, is_same):
    assert (family_of(one) == family_of(other)) is is_same


async def test_a_summary_goes_to_the_fast_model_and_the_next_turn_does_not(routed, server):
    t = routed(model={"generationConfig": {"quirks": {"noThinking": {"enable_thinking": False}}}})
    assert (await t.turn(QUERY, look(), say("None."))).answer == "None."
    await t.turn("Thanks", say("Fine."))
    assert asked(server) == ["m", "m-fast", "m"]
    assert [request.get("enable_thinking") for request in server.requests] == [None, False, None]
    (decided,) = t.of(RouteDecided)
    assert (decided.tier_requested, decided.model, decided.veto_reason) == ("fast", "m-fast", None)
    assert_valid(server.requests)


@pytest.mark.parametrize(
    ("prompt", "replies", "reason"),
    [
        ("Fix the files", [look()], "further_action"),
        (QUERY, [shell("touch a")], "write_tool"),
        (QUERY, [shell("ls")], None),
        (QUERY, [call("read_file", file_path="no"), look()], "unresolved_error"),
        ("Why are these files here?", [look()], "deep_reasoning"),
        (QUERY, [calls(*(("glob", {"pattern": p}) for p in "abc"))], "cross_result"),
        (QUERY, [call("read_file", file_path="big.txt")], "output_tokens"),
        ("Quels fichiers sont là ?", [look()], "lang_unsupported"),
        ("这里有哪些文件？", [look()], None),
    ],
)
async def test_vetoes_in_a_real_turn(routed, server, project, prompt, replies, reason):
    write(project, {"big.txt": ("word " * 10 + "\n") * 400})
    t = routed()
    await t.turn(prompt, *replies, say("ok"))
    assert t.of(RouteDecided)[-1].veto_reason == reason
    assert asked(server)[-1] == ("m" if reason else "m-fast")


async def test_a_history_near_the_fast_model_s_window_stays_on_the_primary(routed, server):
    entry = {"id": "m-fast", "baseUrl": server.url, "generationConfig": {"contextWindowSize": 900}}
    t = routed(modelProviders={"openai": [entry]})
    await t.turn(QUERY, look(), say("ok"))
    assert t.of(RouteDecided)[0].veto_reason == "would_compact"


async def test_only_the_first_summary_after_a_clear_is_vetoed(routed):
    t = routed()
    t.session.conversation.replace_history([], "clear")
    await t.turn(QUERY, look(), say("ok"))
    await t.turn(QUERY, look(), say("ok"))
    assert [event.veto_reason for event in t.of(RouteDecided)] == ["compact_or_clear", None]


async def test_there_is_no_gain_until_measured_nor_where_the_lost_cache_costs_more(routed):
    t = routed(is_measured=False)
    await t.turn(QUERY, look(), say("ok"))
    teach(t, "m", 3)
    teach(t, "m-fast", 0.1, prefill=300)
    await t.turn(QUERY, look(), say("ok"))
    assert [event.veto_reason for event in t.of(RouteDecided)] == ["no_gain", "no_gain"]


@pytest.mark.parametrize(
    ("strategy", "prompt", "model"),
    [("always_fast", "Fix it", "m-fast"), ("always_primary", QUERY, "m")],
)
async def test_strategies(routed, server, strategy, prompt, model):
    t = routed(strategy)
    await t.turn(prompt, look(), say("ok"))
    assert asked(server) == ["m", model]
    assert t.of(RouteDecided)[0].strategy == strategy


async def test_it_is_off_by_default_and_still_tells_of_each_decision(talk, server):
    t = talk(may_route=True, settings={"fastModel": "m-fast", "summaryTierStrategy": "always_fast"})
    await t.turn("Fix it", look(), look(), say("ok"))
    assert set(asked(server)) == {"m"}
    assert [(e.strategy, e.veto_reason) for e in t.of(RouteDecided)] == [
        ("off", "further_action")
    ] * 2


def test_headless_never_routes(server, project, home):
    settings = ROUTING | {"summaryTierStrategy": "always_fast"}
    write(home, {".vivace/settings.json": json.dumps(settings)})
    server.play(look(), say("ok"))
    assert run_vivace(project, server.env, QUERY).stdout == "ok\n"
    assert asked(server) == ["m", "m"]


async def test_another_family_is_refused_with_one_notice(routed, server):
    t = routed("always_fast", fastModel="other")
    await t.turn(QUERY, look(), look(), say("ok"))
    assert set(asked(server)) == {"m"}
    assert ["same family" in notice.text for notice in t.of(Notice)] == [True]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ([chunk(content="VOID"), *shell("touch ran")], "tool_call_seen"),
        ([chunk(content="VOID"), *look()], "tool_call_seen"),
        ([chunk(content="VOID"), CUT], "error"),
        (Status(429, "busy"), "error"),
        (Status(404, "no such model"), "error"),
        (say(" "), "error"),
        ([Forever()], "timeout"),
        ([chunk(content="VOID"), Forever()], "timeout"),
    ],
)
async def test_a_fallback_repeats_the_request_and_leaves_nothing(
    routed, server, project, home, reply, reason
):
    retry_policy = {"generationConfig": {"timeout": 1_000}} if reason == "timeout" else {}
    t = routed(model=retry_policy)
    assert (await t.turn(QUERY, look(), reply, say("Right."))).answer == "Right."
    await t.turn("Thanks", say("Fine."))
    assert asked(server) == ["m", "m-fast", "m", "m"]
    assert server.requests[1]["messages"] == server.requests[2]["messages"]
    assert [event.reason for event in t.of(RouteFellBack)] == [reason]
    assert len(t.of(CallArrived)) == len(t.of(events.CallStarted)) == 1
    assert not (project / "ran").exists()
    assert "VOID" not in server.text()
    transcripts = [file.read_text() for file in home.rglob(f"{t.session.id}.jsonl")]
    assert ["Right." in text and "VOID" not in text for text in transcripts] == [True]
    assert_valid(server.requests)


async def test_the_fast_stream_is_closed_at_its_first_call(routed, server):
    reply = [*call_chunks(0, "glob", {"pattern": "a"}), *call_chunks(1, "glob", "{"), Forever()]
    await routed().turn(QUERY, look(), reply, say("ok"))
    assert server.hung_up.wait(10)


async def test_five_fallbacks_switch_routing_off(routed, server):
    t = routed("always_fast")
    for _ in range(5):
        assert not t.of(Notice)
        await t.turn(QUERY, look(), look(), say("ok"))
    await t.turn(QUERY, look(), say("ok"))
    assert asked(server)[-2:] == ["m", "m"]
    assert ["5 of its last 5" in notice.text for notice in t.of(Notice)] == [True]


async def test_trying_again_stays_on_the_primary(routed, server):
    t = routed("always_fast")
    t.send(QUERY, look(), [chunk(reasoning_content="Hm"), Forever()], look(), say("ok"))
    await t.until(events.ReasoningDelta)
    t.runner.cancel()
    await t.runner.idle()
    assert t.runner.continue_turn()
    await t.runner.idle()
    assert asked(server) == ["m", "m-fast", "m", "m"]
    assert [event.veto_reason for event in t.of(RouteDecided)] == [None, "retry", "retry"]
    assert not t.of(RouteFellBack)


async def test_a_round_that_takes_in_a_new_message_stays_on_the_primary(routed, server):
    t, gate = routed("always_fast"), threading.Event()
    t.send(QUERY, [chunk(content="Looking."), gate, *look()], say("ok"))
    await t.until(events.TextDelta)
    t.send("And tidy up")
    gate.set()
    await t.runner.idle()
    assert asked(server) == ["m", "m"]


@pytest.mark.parametrize(("named", "model"), [("other", "other"), ("fast", "m-fast"), ("m", "m")])
async def test_a_skill_s_model_has_the_rest_of_the_turn(routed, server, project, named, model):
    write(
        project,
        {".qwen/skills/s/SKILL.md": f"---\nname: s\ndescription: d\nmodel: {named}\n---\nGo"},
    )
    t = routed("always_fast")
    await t.turn(QUERY, call("skill", skill="s"), look(), say("ok"))
    await t.turn("Thanks", say("Fine."))
    assert asked(server) == ["m", model, model, "m"]
    assert {event.veto_reason for event in t.of(RouteDecided)} == {"skill_model"}
    assert_valid(server.requests)


async def test_the_meter_counts_a_fast_round_for_its_own_endpoint(routed, server):
    entry = {"id": "m-fast", "baseUrl": server.url.replace("127.0.0.1", "localhost")}
    t = routed("always_fast", is_measured=False, modelProviders={"openai": [entry]})
    await t.turn(QUERY, look(), say("ok"))
    assert list(json.loads(t.session.models.meter.file.read_text())["models"]) == [
        "127.0.0.1 m",
        "localhost m-fast",
    ]


async def test_mixed_models_resume_and_compact(routed, server, project):
    t = routed()
    await t.turn(QUERY, look(), [chunk(reasoning_content="Hm."), *say("From fast. " * 300)])
    await t.turn(QUERY, look(), look(), say("From primary. " * 300))
    await t.session.close()
    again = routed()
    again.session.resume(find(project, t.session.id))
    assert again.messages == t.messages
    await again.turn(QUERY, look(), say("Fast again."))
    assert asked(server) == ["m", "m-fast", "m", "m-fast", "m", "m", "m-fast"]
    for model in ("m", "m-fast"):  # each is sent only its own reasoning
        assert_valid([request for request in server.requests if request["model"] == model])
    server.play(say("The user looked at files."))
    await again.session.context.compaction.compress("")
    await again.turn(QUERY, look(), say("After."))
    assert asked(server)[7:] == ["m", "m", "m"]
    assert "The user looked at files." in server.text()
    assert_valid(server.requests[-2:])


def test_the_screen_keeps_nothing_of_a_fast_reply_that_fell_back(terminal, server, home):
    settings = ROUTING | {"summaryTierStrategy": "always_fast"}
    write(home, {".vivace/settings.json": json.dumps(settings)})
    void = [chunk(content="VOID one.\n\nVOID two.\n\nVOID"), 0.3, *look()]
    server.play(look(), void, say("Right."))
    screen = terminal("-i", QUERY).expect("2 rounds")
    assert asked(server) == ["m", "m-fast", "m"]
    assert "Right." in screen.text
    assert "VOID" not in screen.text
    assert "again" not in screen.text


def test_a_skill_that_the_user_chooses_brings_its_model(terminal, server, project):
    write(project, {".qwen/skills/s/SKILL.md": "---\nname: s\ndescription: d\nmodel: x\n---\nGo"})
    server.play(say("Done."))
    terminal("--trust", "-i", "/s").expect("1 round")
    assert asked(server) == ["x"]


async def test_a_busy_primary_gives_way_to_its_fallbacks(talk, server):
    t = talk(settings={"modelFallbacks": "spare"})
    assert (await t.turn("Hello", *[Status(429, "busy")] * 3, say("Hi"))).answer == "Hi"
    assert asked(server) == ["m", "m", "m", "spare"]


async def test_a_failing_listener_causes_no_second_request(routed, server):
    def listen(event):
        if isinstance(event, events.TextDelta):
            raise ValueError("broken screen")

    t = routed("always_fast")
    t.session.listeners.append(listen)
    end = await t.turn(QUERY, look(), say("None."), say("Again."))
    assert asked(server) == ["m", "m-fast"]
    assert "ValueError: broken screen" in str(end.error)
    assert not t.of(RouteFellBack)


async def test_a_bug_in_the_fast_models_client_falls_back(routed, server, monkeypatch):
    t = routed("always_fast")
    monkeypatch.setattr(t.session.models.named("m-fast"), "reply", lambda *_: 1 / 0)
    assert (await t.turn(QUERY, look(), say("None."))).answer == "None."
    assert asked(server) == ["m", "m"]
    assert len(t.of(RouteFellBack)) == 1
