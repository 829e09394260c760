"""What a conversation costs, the limit on spending, and the priority tier."""

import json
import shutil
from pathlib import Path

import pytest

from vivace.config.load import load_config
from vivace.core.errors import InputError
from vivace.core.events import RoundEnded, TextDelta, Usage
from vivace.core.spending import dollars
from vivace.models.billing import priced
from vivace.models.endpoint import Endpoint
from vivace.providers.pricing import price_at
from vivace.providers.selection import ModelChoice
from vivace.runtime.options import ResumeOptions
from vivace.store.transcript import transcript_path

from support.files import write
from support.server import Forever, Status, call, chunk, say, shell
from support.talk import run_vivace
from support.user import User
from support.wires import REPLIES, check_with_sdk

# A scripted reply has 100 tokens in and 10 out, so at these prices it costs 20 cents.
RATES = {
    "inputPerMillionTokens": 1000,
    "outputPerMillionTokens": 10_000,
    "cacheReadPerMillionTokens": 100,
    "cacheWritePerMillionTokens": 1250,
}
PRICED = {"modelPricing": {"m": RATES}}
FIXTURES = Path(__file__).parents[1] / "fixtures"


def counted_as(**fields):
    counts = {"prompt_tokens": 100, "completion_tokens": 10} | fields
    return [chunk(content="ok"), chunk("stop"), {"choices": [], "usage": counts}]


def on_api(talk, server, api, quirks, settings):
    generation = {"model": {"generationConfig": {"quirks": quirks}}}
    url = server.url + "beta" if api == "gemini" else server.url
    auth = {"security": {"auth": {"selectedType": api, "baseUrl": url, "apiKey": "k"}}}
    return talk(choice=ModelChoice("m"), settings=settings | generation | auth)


def headless(project, server, settings, *words):
    write(project, {".vivace/settings.json": json.dumps(settings)})
    return run_vivace(project, server.env, "--trust", "-y", "--no-shortcuts", *words)


@pytest.mark.parametrize(
    ("api", "cost"), [("openai", 0.146), ("openai-responses", 0.146), ("anthropic", 0.1535)]
)
async def test_cached_tokens_have_their_own_prices_on_each_api(talk, server, api, cost):
    user = User(on_api(talk, server, api, {}, PRICED))
    await user.type("Hi", REPLIES[api]("ok"))
    assert f"Conversation  ~${cost:.4f}" in await user.type("/cost")


@pytest.mark.parametrize(
    ("fields", "cost"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 50, "cache_write_tokens": 40}}, 0.165),
        ({"prompt_tokens_details": {"cache_creation_input_tokens": 100}}, 0.225),
        ({"prompt_tokens_details": {}, "prompt_cache_hit_tokens": 100}, 0.11),
        ({"cached_tokens": 100}, 0.11),
        ({"total_tokens": 130}, 0.4),  # thinking that only the total counts
        ({"cost": 7}, 0.2),  # the user's price wins
    ],
)
async def test_each_servers_counts_are_read(talk, fields, cost):
    chat = talk(settings=PRICED)
    await chat.turn("Hi", counted_as(**fields))
    assert chat.of(RoundEnded)[0].usage.cost == pytest.approx(cost)


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"cost": 0.0123}, "$0.0123"),
        ({"cost_in_usd_ticks": 25_000_000_000}, "$2.50"),
        ({"cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, "$2.50"),
        *(({"cost": odd}, "unknown") for odd in (None, 0, -1, True, "x", {"a": 1}, 10**400)),
    ],
)
async def test_a_cost_that_the_server_states_is_no_estimate(talk, fields, shown):
    user = User(talk())
    await user.type("Hi", counted_as(**fields))
    said = await user.type("/cost")
    assert f"Last turn     {shown}\n" in said
    assert ('"modelPricing": {"m"' in said) is (shown == "unknown")


async def test_subagents_compaction_and_wasted_replies_are_counted(talk):
    user = User(talk(settings=PRICED))
    agent = call("agent", description="Look", prompt="Look around")
    await user.type("Hi", agent, say("Found"), say(""), say("Done " * 500))
    assert "Last turn     ~$0.8000" in await user.type("/cost")
    await user.type("/compress", say("A summary"))
    assert "Conversation  ~$1.00" in await user.type("/cost")


async def test_a_cancelled_reply_is_estimated(talk):
    chat = talk(settings=PRICED)
    chat.send("Hi", [chunk(content="x" * 400), Forever()])
    await chat.until(TextDelta)
    chat.runner.cancel()
    await chat.runner.idle()
    spent = chat.session.models.ledger.last_turn
    assert (spent.output_tokens, spent.estimated) == (100, 1) and spent.cost > 1


async def test_a_resumed_conversation_keeps_its_cost_and_a_new_one_has_none(talk):
    first = User(talk(settings=PRICED))
    await first.type("Hi", say("Hello " * 500))
    await first.type("/compress", say("A summary"))
    await first.type("/clear")
    assert "no request yet" in await first.type("/cost")
    user = User(talk(opening=ResumeOptions()))
    assert "Conversation  ~$0.4000\n" in await user.type("/cost")
    await user.type("More", say("ok"))
    assert "Conversation  ~$0.4000 + unknown" in await user.type("/cost")


@pytest.mark.parametrize(
    ("fixture", "shown"),
    [("release-1/transcript.jsonl", "~$0.2000 + unknown"), ("transcript-v1-cost.jsonl", "~$1.70")],
)
async def test_a_stored_transcript_has_the_cost_that_it_recorded(talk, project, fixture, shown):
    path = transcript_path(project, "11111111-1111-4111-8111-111111111111")
    path.parent.mkdir(parents=True)
    shutil.copy(FIXTURES / fixture, path)
    user = User(talk(settings=PRICED, opening=ResumeOptions()))
    await user.type("More", say("ok"))
    assert f"Conversation  {shown}\n" in await user.type("/cost")


def test_the_json_result_and_the_stats_have_the_cost(project, server):
    server.play(shell("true"), say("Done", cached=100), say("Again"))
    result = json.loads(headless(project, server, PRICED, "-o", "json", "Go").stdout)[-1]
    assert result["total_cost_usd"] == 0.31 and result["cost"]["turn"]["is_estimate"]
    result = json.loads(headless(project, server, {}, "-o", "json", "-c", "On").stdout)[-1]
    assert result["total_cost_usd"] is result["cost"]["turn"]["known_usd"] is None
    whole = result["cost"]["conversation"]
    assert (whole["usd"], whole["known_usd"], whole["unpriced_requests"]) == (None, 0.31, 1)
    assert "~$0.3100 + unknown" in run_vivace(project, {}, "stats").stdout


def test_a_run_stops_at_its_limit(project, server):
    server.play(shell("echo 1"), shell("echo 2"), say("Never"))
    done = headless(project, server, PRICED, "--max-cost", "$0.30", "Go")
    assert (done.returncode, len(server.requests)) == (55, 2)
    assert "--max-cost" in done.stderr and "~$0.4000" in done.stderr


def test_the_limit_stops_a_subagent_too(project, server):
    server.play(call("agent", description="Look", prompt="Look"), shell("echo 1"), say("Never"))
    done = headless(project, server, PRICED | {"model": {"maxCostUsd": 0.3}}, "Go")
    assert (done.returncode, len(server.requests)) == (55, 2)


@pytest.mark.parametrize(
    ("limit", "code", "cause"),
    [("1", 52, "modelPricing"), *((bad, 1, "dollars") for bad in ("0", "nan", "1,5", ""))],
)
def test_a_limit_that_cannot_be_kept_sends_nothing(project, server, limit, code, cause):
    done = headless(project, server, {}, f"--max-cost={limit}", "Go")
    assert (done.returncode, server.requests) == (code, []) and cause in done.stderr


@pytest.mark.parametrize(("is_granted", "factor"), [(True, 2), (False, 1)])
@pytest.mark.parametrize(
    ("api", "cost"), [("openai", 0.146), ("openai-responses", 0.146), ("anthropic", 0.1535)]
)
async def test_fast_is_costed_by_the_tier_that_served(talk, server, api, cost, is_granted, factor):
    quirks = {"row": api.partition("-")[0], "hasWebsocket": False}
    prices = {"modelPricing": {"m": RATES | {"priorityFactor": 2}}}
    user = User(on_api(talk, server, api, quirks, prices))
    assert "$2000 in" in await user.type("/fast")
    reply, tier = REPLIES[api]("ok"), "priority" if is_granted else "default"
    if api == "anthropic":
        reply[0]["message"]["usage"]["speed"] = "fast" if is_granted else "standard"
    else:
        (reply[0] if api == "openai" else reply[-1]["response"])["service_tier"] = tier
    await user.type("Hi", reply)
    assert user.talk.of(RoundEnded)[0].usage.cost == pytest.approx(cost * factor)
    assert await user.type("/fast") == "Priority is off."
    await user.type("Hi", REPLIES[api]("ok"))
    asked = [body.get("service_tier") or body.get("speed") for body in server.requests]
    assert asked == ["fast" if api == "anthropic" else "priority", None]
    assert ("fast-mode" in str(server.headers[0])) is (api == "anthropic")
    check_with_sdk(api, server.requests[0])


@pytest.mark.parametrize(("served", "tier"), [("priority", "priority"), ("standard", "")])
async def test_gemini_has_a_priority_tier(talk, server, served, tier):
    user = User(on_api(talk, server, "gemini", {}, PRICED))
    await user.type("/fast")
    reply = REPLIES["gemini"]("ok")
    reply[-1]["usageMetadata"] = {"promptTokenCount": 9, "serviceTier": served}
    await user.type("Hi", reply)
    assert server.requests[0]["serviceTier"] == "priority"
    assert user.talk.of(RoundEnded)[0].usage.tier == tier


async def test_priority_is_for_one_model_and_yields_to_a_refusal(talk, server):
    user = User(on_api(talk, server, "openai", {"priority": {"service_tier": "priority"}}, {}))
    assert "price is unknown" in await user.type("/fast on")
    refusal = Status(400, {"error": {"message": "Invalid service_tier argument"}})
    await user.type("Hi", refusal, say("ok"))
    assert user.talk.of(RoundEnded)[0].usage.tier == ""
    assert "Priority is off" in await user.type("/model other")
    await user.type("Hi", say("ok"))
    assert ["service_tier" in body for body in server.requests] == [True, False, False]


@pytest.mark.parametrize("line", ["/fast", "/fast some-model"])
async def test_fast_without_a_tier_points_to_the_fast_model(talk, line):
    with pytest.raises(InputError, match="/model --fast"):
        await User(talk()).type(line)


async def test_a_users_command_or_skill_keeps_its_name(talk, server, project):
    skill = "---\nname: fast\ndescription: Hurry.\n---\nMy own skill\n"
    write(project, {".vivace/commands/cost.md": "My own command"})
    write(project, {".vivace/skills/fast/SKILL.md": skill})
    user = User(talk())
    await user.type("/cost", say("ok"))
    await user.type("/fast", say("ok"))
    assert "My own command" in server.text(0) and "My own skill" in server.text(1)


def test_the_catalogue_prices_a_vendor_and_fills_in_the_users_price(project):
    def cost(usage, **rates):
        settings = {"modelPricing": {"claude-opus-5": rates}}
        endpoint = Endpoint("https://api.anthropic.com/v1", "claude-opus-5")
        price = price_at(load_config(project, is_trusted=True, overrides=settings), endpoint)
        return priced(usage, Endpoint(endpoint.base_url, endpoint.model, price=price)).cost

    cached = Usage(10**6, 0, 10**6)
    assert cost(cached) == 0.5
    assert cost(cached, inputPerMillionTokens=10) == 1
    assert cost(Usage(0, 10**6, tier="fast")) == 50
    assert cost(Usage(0, 10**6, tier="ultrafast")) is None
    assert cost(Usage(0, 10**6, cost=3)) == 3


def test_no_amount_looks_like_zero():
    assert [*map(dollars, (1e-9, 0.00004, 0.5, 1234.5))] == [
        "$0.000001",
        "$0.000040",
        "$0.5000",
        "$1,234.50",
    ]
