import pytest

from vivace.core.events import Notice, Retrying
from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.models.endpoint import RetryPolicy

from support.server import Forever, Status, chunk, ending
from support.talk import run_vivace
from support.wires import REPLIES, client_of, messages_reply, of, responses_reply

APIS = ("openai", "anthropic", "openai-responses")
GO = Request("", (), [UserMessage("Go")])


def ended(api, reason, text="half"):
    events = REPLIES[api](text)
    if api == "anthropic":
        events[-2]["delta"]["stop_reason"] = reason
    elif api == "openai-responses":
        events[-1]["response"]["status"] = reason
    else:
        events[-3] = chunk(reason)
    return events


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("reason", "text", "cut"),
    [
        ("eos", "half", ""),
        ("STOP", "half", ""),
        ("model_length", "half", "limit"),
        ("sensitive", "half", "filter"),
        ("guardrail_intervened", "half", "filter"),
        ("content_filter: OTHER", "half", "filter"),
        ("abort", "whole", ""),
        ("network_error", "whole", ""),
        ("insufficient_system_resource", "whole", ""),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", "whole", ""),
    ],
)
async def test_a_known_reason_means_done_cut_refused_or_retry(server, api, reason, text, cut):
    server.play(ended(api, reason), REPLIES[api]("whole"))
    events = []
    reply = await client_of(server, api).reply(GO, events.append)
    assert (reply.text, reply.cut, of(events, Notice)) == (text, cut, [])


@pytest.mark.parametrize("api", APIS)
async def test_an_unknown_reason_is_shown(server, api):
    server.play(ended(api, "solar_flare"))
    events = []
    assert (await client_of(server, api).reply(GO, events.append)).text == "half"
    (notice,) = of(events, Notice)
    assert "solar_flare" in notice.text


def refusals():
    item = {"type": "message", "content": [{"type": "refusal", "refusal": "I cannot help."}]}
    explained = ended("anthropic", "refusal", "")
    explained[-2]["delta"]["stop_details"] = {"type": "refusal", "explanation": "I cannot help."}
    return [
        ("openai", [chunk(refusal="I cannot "), chunk(refusal="help."), *ending()]),
        ("openai", ended("openai", "content_filter", "I cannot help.")),
        ("anthropic", explained),
        ("openai-responses", Status(200, {"status": "completed", "output": [item]})),
    ]


@pytest.mark.parametrize(("api", "reply"), refusals())
def test_a_refusal_is_shown_and_fails_a_headless_run(server, project, api, reply):
    server.play(reply)
    env = server.env | {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "k"}
    run = run_vivace(project, env, "--auth-type", api, "-m", "m", "-p", "Go")
    assert (run.returncode, len(server.requests)) == (1, 1)
    assert "refused" in run.stderr and "I cannot help." in run.stdout + run.stderr


@pytest.mark.parametrize(
    ("api", "events", "pause_at"),
    [
        ("openai", REPLIES["openai"]("whole", thought="hm"), 1),
        ("anthropic", messages_reply("whole", thought="hm"), 2),
        ("openai-responses", responses_reply("whole", thought="hm"), 2),
    ],
)
async def test_a_model_that_is_thinking_may_be_silent_for_longer(server, api, events, pause_at):
    server.play([*events[:pause_at], 0.4, *events[pause_at:]])
    client = client_of(server, api, retry_policy=RetryPolicy(stall_s=0.2, retries=0, thinking_s=30))
    assert (await client.reply(GO, lambda _: None)).text == "whole"


@pytest.mark.parametrize(("field", "limit_s"), [("content", 0.1), ("reasoning_content", 0.3)])
async def test_every_silence_has_its_limit(server, field, limit_s):
    server.play([chunk(**{field: "a"}), Forever()], REPLIES["openai"]("whole"))
    events, policy = [], RetryPolicy(stall_s=0.1, first_delay_s=0, thinking_s=0.3)
    await client_of(server, retry_policy=policy).reply(GO, events.append)
    assert f"nothing for {limit_s} s" in of(events, Retrying)[0].reason


@pytest.mark.parametrize(
    ("generation", "limits"),
    [({}, (600, 240, 600)), ({"timeout": 9000, "streamIdleTimeoutMs": 5000}, (9, 5, 0))],
)
async def test_thinking_gets_ten_minutes_unless_settings_say_otherwise(talk, generation, limits):
    session = talk(settings={"model": {"generationConfig": generation}}).session
    policy = session.models.primary.endpoint.retry_policy
    assert (policy.first_event_s, policy.stall_s, policy.thinking_s) == limits
