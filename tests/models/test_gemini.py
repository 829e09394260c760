"""Gemini's own API: what goes back, how replies end, and where settings go."""

import json

import pytest
from msgspec.structs import replace

from vivace.core.errors import ContextOverflowError, ModelError
from vivace.core.events import Notice, Retrying, RoundEnded
from vivace.core.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from vivace.models.endpoint import Cloud

from support.clouds import ASK, ask, endpoint_for, root_of
from support.server import Status, say
from support.talk import run_vivace
from support.wires import PICTURE, gemini_chunk, gemini_reply, of

STOP = gemini_chunk(finish="STOP")
WAIVER = "skip_thought_signature_validator"


def variables(url, model="gemini-3-pro"):
    return {"GEMINI_API_KEY": "a-key", "GEMINI_MODEL": model, "GEMINI_BASE_URL": url}


@pytest.fixture
def endpoint(server, project):
    yield endpoint_for(project, variables(root_of(server)))
    for body in server.requests:
        check_with_genai(body)


def check_with_genai(body):
    """The SDK's types refuse a field that they do not know."""
    from google.genai import types

    rest = {k: v for k, v in body.items() if k not in ("contents", "generationConfig")}
    types.GenerateContentConfig.model_validate_json(json.dumps(rest))
    types.GenerationConfig.model_validate_json(json.dumps(body.get("generationConfig", {})))
    for content in body["contents"]:
        types.Content.model_validate_json(json.dumps(content))


def called(name, signature=None, **fields):
    part = {"functionCall": {"name": name, "args": {}} | fields}
    return part | {"thoughtSignature": signature} if signature else part


async def sent_after(server, endpoint, *messages):
    server.play(gemini_reply("ok"))
    await ask(endpoint, replace(ASK, messages=[*ASK.messages, *messages]))
    return server.requests[-1]["contents"][1:]


async def test_each_signature_goes_back_on_its_own_part(server, endpoint):
    signed = {"text": "", "thoughtSignature": "dGV4dA=="}
    calls = [called("look", "Y2FsbA==", id="x"), called("look", id="y", args={"path": "b"})]
    pieces = [{"text": "hm", "thought": True}, {"text": "Let "}, {"text": "me."}, signed, *calls]
    server.play([*map(gemini_chunk, pieces), STOP])
    reply = await ask(endpoint)
    late_first = ToolMessage("y", "No.", is_error=True), ToolMessage("x", "Seen.")
    model, user = await sent_after(server, endpoint, reply, *late_first)
    assert (reply.text, reply.reasoning) == ("Let me.", "hm")
    assert model == {"role": "model", "parts": [{"text": "Let me."}, signed, *calls]}
    assert [part["functionResponse"] for part in user["parts"]] == [
        {"name": "look", "id": "x", "response": {"output": "Seen."}},
        {"name": "look", "id": "y", "response": {"error": "No."}},
    ]
    on_vertex = replace(endpoint, cloud=Cloud("vertex-ai"))
    assert '"id"' not in json.dumps(await sent_after(server, on_vertex, reply, *late_first))


async def test_a_held_call_keeps_its_place_and_its_signature(server, endpoint):
    calls = [called("finish", "Y2FsbA=="), called("look")]
    server.play([gemini_chunk(*calls, finish="STOP")])
    reply = await ask(endpoint)
    held = replace(reply, calls=reply.calls[1:], held_calls=reply.calls[:1])
    model, user = await sent_after(server, endpoint, held, ToolMessage(held.calls[0].id, "Seen."))
    assert model["parts"] == calls
    assert [part["functionResponse"]["name"] for part in user["parts"]] == ["finish", "look"]


async def test_another_model_s_first_call_gets_the_waiver(server, endpoint):
    calls = (ToolCall("1", "look", '{"path": "cut'), ToolCall("2", "look", "{}"))
    model, _ = await sent_after(server, endpoint, AssistantMessage(calls=calls, model="other"))
    assert model["parts"] == [called("look", WAIVER), called("look")]


async def test_a_refused_signature_is_replaced_by_the_waiver(server, endpoint):
    server.play(gemini_reply("", [{}], "hm"))
    reply = await ask(endpoint)
    server.play(Status(400, {"error": {"message": "Corrupted thought signature."}}))
    assert (await sent_after(server, endpoint, reply))[0]["parts"] == [called("look", WAIVER)]


@pytest.mark.parametrize("model", ["gemini-3-pro", "gemini-2.5-pro"])
async def test_images_go_where_the_model_takes_them(server, endpoint, model):
    reply = AssistantMessage(calls=(ToolCall("1", "look", "{}"),))
    history = reply, ToolMessage("1", "", images=(PICTURE,)), UserMessage("", images=(PICTURE,))
    sent = await sent_after(server, replace(endpoint, model=model), *history)
    image = [{"inlineData": {"mimeType": "image/png", "data": "aGk="}}]
    inside = sent[1]["parts"][0]["functionResponse"].get("parts")
    assert (inside if model == "gemini-3-pro" else sent[2]["parts"]) == sent[-1]["parts"] == image


async def test_every_finish_reason_of_the_sdk_is_told_from_a_whole_answer(server, endpoint):
    from google.genai.types import FinishReason

    outcomes = {}
    for reason in FinishReason:
        server.replies[:] = [[gemini_chunk({"text": "Half"}, finish=reason.value)]] * 2
        events = []
        try:
            cut = (await ask(endpoint, emit=events.append)).cut
            outcomes[reason.value] = cut or ("notice" if of(events, Notice) else "whole")
        except ModelError:
            outcomes[reason.value] = "retried" if of(events, Retrying) else "failed"
    assert [reason for reason, outcome in outcomes.items() if outcome == "whole"] == ["STOP"]
    assert outcomes["MAX_TOKENS"] == outcomes["CONTINUATION"] == "limit"
    assert outcomes["SAFETY"] == outcomes["RECITATION"] == outcomes["MODEL_ARMOR"] == "filter"
    assert (outcomes["MALFORMED_FUNCTION_CALL"], outcomes["OTHER"]) == ("retried", "notice")


async def test_a_blocked_prompt_is_not_retried(server, endpoint):
    server.play([{"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}])
    with pytest.raises(ModelError, match="refused"):
        await ask(endpoint)
    assert len(server.requests) == 1


@pytest.mark.parametrize("first", [{"text": "One, "}, {"text": "hm", "thought": True}])
async def test_a_paused_reply_is_resumed_with_its_token(server, endpoint, first):
    paused = gemini_chunk(first, finish="CONTINUATION", continuationToken="bW9yZQ==")
    server.play([paused], gemini_reply("two."))
    events = []
    reply = await ask(endpoint, emit=events.append)
    assert (reply.text, reply.cut) == ("two." if "thought" in first else "One, two.", "")
    assert server.requests[1] == server.requests[0] | {"continuationToken": "bW9yZQ=="}
    assert [ended.usage.input_tokens for ended in of(events, RoundEnded)] == [100]


async def test_errors_are_read_in_a_stream_and_in_a_list(server, endpoint):
    busy = {"error": {"code": 503, "message": "The model is overloaded.", "status": "UNAVAILABLE"}}
    long = "The input token count (9) exceeds the maximum number of tokens allowed (1048576)."
    server.play([gemini_chunk({"text": "Ha"}), busy], Status(400, [{"error": {"message": long}}]))
    with pytest.raises(ContextOverflowError) as caught:
        await ask(endpoint)
    assert caught.value.limit == 1048576


async def test_a_model_that_cannot_think_is_asked_without(server, endpoint):
    refusal = "Unable to submit request because thinking is not supported by this model."
    server.play(Status(400, {"error": {"message": refusal}}), gemini_reply("ok"))
    await ask(endpoint)
    assert ["generationConfig" in body for body in server.requests] == [True, False]


async def test_a_side_request_can_forbid_calls(server, endpoint):
    server.play(gemini_reply("ok"))
    await ask(endpoint, replace(ASK, may_call=False, is_side=True))
    assert server.requests[0]["toolConfig"] == {"functionCallingConfig": {"mode": "NONE"}}


OWN_BUDGET = {"extra_body": {"generationConfig": {"thinkingConfig": {"thinkingBudget": 7}}}}


@pytest.mark.parametrize(
    ("model", "generation", "amount"),
    [
        ("gemini-3-pro", {}, {}),
        ("gemini-3-pro", {"reasoning": {"effort": "max"}}, {"thinkingLevel": "HIGH"}),
        ("gemini-3-pro", {"reasoning": False}, {"thinkingLevel": "LOW"}),
        ("gemini-3-pro", {"reasoning": {"effort": "low"}} | OWN_BUDGET, {"thinkingBudget": 7}),
        ("gemini-2.5-pro", {"reasoning": {"effort": "medium"}}, {"thinkingBudget": 8192}),
        ("gemini-2.5-pro", {"reasoning": False}, {"thinkingBudget": 1024}),
        ("gemini-2.5-flash", {"reasoning": False}, {"thinkingBudget": 0}),
    ],
)
async def test_the_effort_becomes_a_level_or_a_budget(server, project, model, generation, amount):
    server.play(gemini_reply("ok"))
    await ask(endpoint_for(project, variables(root_of(server), model), generation))
    thinking = server.requests[0]["generationConfig"]["thinkingConfig"]
    assert thinking == {"includeThoughts": bool(amount.get("thinkingBudget", 1))} | amount


async def test_qwen_code_s_sampling_settings_get_gemini_s_names(server, project):
    sampling = {"temperature": 0, "top_p": 0.5, "top_k": 4, "max_tokens": 99, "stop": "END"}
    safety = [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "OFF"}]
    generation = {
        "samplingParams": sampling | {"repetition_penalty": 1.1},
        "extra_body": {"safety_settings": safety},
    }
    server.play(gemini_reply("ok"))
    await ask(endpoint_for(project, variables(root_of(server), "gemini-2.0-flash"), generation))
    check_with_genai(body := server.requests[0])
    assert body["safetySettings"] == safety
    assert body["generationConfig"] == {
        "temperature": 0,
        "topP": 0.5,
        "topK": 4,
        "maxOutputTokens": 99,
        "stopSequences": ["END"],
    }


OWN_PATH = "/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse"


@pytest.mark.parametrize(
    ("given", "paths"),
    [
        ("/v1beta/openai/", ["/v1beta/openai/chat/completions"]),
        ("/v1", ["/v1/chat/completions"]),
        ("", [OWN_PATH, "/v1beta/openai/chat/completions"]),
        ("/a/v1beta", ["/a" + OWN_PATH, "/a/v1beta/chat/completions"]),
        ("/gemini", ["/gemini/chat/completions", "/gemini" + OWN_PATH]),
    ],
)
def test_a_gateway_is_reached_whichever_api_it_has(server, project, given, paths):
    is_own = paths[-1].endswith("sse")
    first = [gemini_chunk({"text": "One, "}, finish="MAX_TOKENS")] if is_own else None
    rest = [first, gemini_reply("two.")] if is_own else [say("One, two.")]
    server.play(*[Status(404, "Not here.")] * (len(paths) - 1), *rest)
    done = run_vivace(project, variables(root_of(server) + given), "Count")
    assert (done.stdout, server.paths) == ("One, two.\n", paths + paths[-1:] * is_own)
    assert server.headers[-1]["x-goog-api-key" if is_own else "authorization"].endswith("a-key")
