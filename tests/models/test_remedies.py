import base64
import io
import json
import random

import PIL.Image
import pytest
from msgspec.structs import replace

from vivace.core.errors import ModelError
from vivace.core.events import Notice
from vivace.core.messages import AssistantMessage, Image, ToolCall, ToolMessage, UserMessage
from vivace.core.model import Request
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint
from vivace.models.images import MAX_BASE64_CHARS, fitted
from vivace.models.workarounds import CHAT_FIELDS
from vivace.providers.selection import ModelChoice

from support.server import Status, call, say
from support.wires import REPLIES, Look, check_with_sdk, client_of, ignore, of

APIS = ("openai", "anthropic", "openai-responses")
GO = UserMessage("go")
USE_RESPONSES = (
    "Function tools with reasoning_effort are not supported for gpt-6 in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


def request(*messages):
    return Request("Be brief.", [Look()], messages)


def refusal(text, status=400):
    return Status(status, {"error": {"type": "invalid_request_error", "message": text}})


def picture(width, height, format="PNG", mode="RGB"):
    PIL.Image.new(mode, (width, height)).save(data := io.BytesIO(), format)
    return Image(f"image/{format.lower()}", base64.b64encode(data.getvalue()).decode())


def size_of(encoded):
    return PIL.Image.open(io.BytesIO(base64.b64decode(encoded))).size


def holds(server, text):
    return [text in json.dumps(body) for body in server.requests]


@pytest.mark.parametrize(
    ("host", "fields", "api"),
    [
        ("api.openai.com", {}, "openai-responses"),
        ("eu.api.openai.com", {"extra_body": {"max_tokens": 9}}, "openai-responses"),
        ("gateway.example", {"row": "openai"}, "openai-responses"),
        ("gateway.example", {}, "openai"),
        ("api.openai.com", {"keeps_api": True}, "openai"),
        ("api.openai.com", {"extra_body": {"seed": 1}}, "openai"),
        ("api.openai.com", {"quirks": {"body": {"seed": 1}}}, "openai"),
    ],
)
def test_openai_gets_responses_unless_settings_need_chat(host, fields, api):
    assert Client(Endpoint(f"https://{host}/v1", "gpt-6", **fields)).api == api


def test_every_field_that_only_chat_has_is_listed():
    from openai.types.chat.completion_create_params import CompletionCreateParamsBase as Chat
    from openai.types.responses.response_create_params import ResponseCreateParamsBase as Responses

    only_chat = Chat.__annotations__.keys() - Responses.__annotations__.keys()
    assert only_chat - set(CHAT_FIELDS) == {"messages", "max_tokens", "max_completion_tokens"}


@pytest.mark.parametrize(
    ("wire", "api"), [(None, "openai-responses"), ("chat-completions", "openai")]
)
async def test_settings_can_name_the_api(talk, server, wire, api):
    generation = {"quirks": {"row": "openai", "hasWebsocket": False}}
    entry = {"id": "gpt-6", "baseUrl": server.url, "wireApi": wire, "generationConfig": generation}
    chat = talk(settings={"modelProviders": {"openai": [entry]}}, choice=ModelChoice("gpt-6"))
    assert (await chat.turn("Go", REPLIES[api]("ok"))).outcome == "answered"
    check_with_sdk(api, server.requests[0])
    assert server.requests[0]["prompt_cache_key"] == chat.session.id


@pytest.mark.parametrize(
    "complaint",
    [refusal(USE_RESPONSES), refusal("This model is only supported in v1/responses.", 404)],
)
async def test_a_refusal_that_points_to_responses_moves_there_and_keeps_thinking(server, complaint):
    own = {"max_tokens": 99, "verbosity": "low"}
    client, events = client_of(server, model="gpt-6", effort="high", extra_body=own), []
    server.play(complaint, *[REPLIES["openai-responses"]("ok")] * 2)
    for _ in range(2):
        await client.reply(request(GO), events.append)
    assert server.paths == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]
    check_with_sdk("openai-responses", body := server.requests[-1])
    assert (body["reasoning"], body["max_output_tokens"]) == ({"effort": "high"}, 99)
    assert body["text"] == {"verbosity": "low"} and len(of(events, Notice)) == 1


@pytest.mark.parametrize(
    "complaint",
    [
        refusal("Not found", 404),
        refusal("Missing scopes: api.responses.write", 401),
        refusal("The requested model is not supported with the Responses API."),
        refusal("No."),
    ],
)
async def test_a_server_that_refuses_the_preferred_api_gets_chat(server, complaint):
    fields = {"keeps_api": False, "quirks": {"hasWebsocket": False}}
    client = client_of(server, "openai", "openai", "gpt-6", **fields)
    server.play(complaint, say("one"), say("two"))
    for _ in range(2):
        await client.reply(request(GO), ignore)
    assert server.paths == ["/v1/responses", "/v1/chat/completions", "/v1/chat/completions"]


@pytest.mark.parametrize("api", ["openai", "anthropic"])
@pytest.mark.parametrize(
    "text",
    [
        "thinking is enabled but reasoning_content is missing in assistant tool call message",
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
        "Missing `reasoning_content` field in the assistant message at message index 2",
    ],
)
async def test_missing_reasoning_is_added_and_the_real_one_stays(server, api, text):
    client, history = client_of(server, api), [GO]
    server.play(REPLIES[api]("", [{}], "real"), REPLIES[api]("", [{}]), refusal(text))
    server.play(REPLIES[api]("", [{}]), REPLIES[api]("ok"))
    for _ in range(4):
        history.append(reply := await client.reply(request(*history), ignore))
        history += [ToolMessage(one.id, "seen") for one in reply.calls]
    replies = [m for m in server.requests[-1]["messages"] if m["role"] == "assistant"]
    thoughts = [m.get("reasoning_content") or m["content"][0]["thinking"] for m in replies]
    assert thoughts == ["real", " ", " "]


@pytest.mark.parametrize("change", ["history", "system", "tools"])
async def test_claude_s_thinking_from_before_a_change_stays_out_and_later_goes_back(server, change):
    client = client_of(server, "anthropic", "anthropic")
    server.play(*(REPLIES["anthropic"]("ok", thought=one) for one in ("old", "new", "last")))
    old = await client.reply(request(GO), ignore)
    changed = {
        "history": request(UserMessage("A summary."), old, GO),
        "system": replace(request(GO, old, GO), system="Other."),
        "tools": replace(request(GO, old, GO), tools=[]),
    }[change]
    new = await client.reply(changed, ignore)
    await client.reply(replace(changed, messages=[*changed.messages, new, GO]), ignore)
    assert not any(holds(server, "signed old"))
    assert holds(server, "signed new") == [False, False, True]


@pytest.mark.parametrize(
    ("api", "text"),
    [
        ("anthropic", "messages.1.content.0: Invalid `signature` in `thinking` block"),
        ("anthropic", "`thinking` blocks in the latest assistant message cannot be modified."),
        ("openai-responses", "The encrypted content for item rs_1 could not be verified."),
    ],
)
async def test_a_refused_signature_costs_only_the_thinking_so_far(server, api, text):
    client, history = client_of(server, api, effort="high"), [GO]
    old, new, last = (REPLIES[api]("ok", thought=one) for one in ("old", "new", "last"))
    server.play(old, refusal(text), new, last)
    for _ in range(3):
        history += [await client.reply(request(*history), ignore), GO]
    assert holds(server, "signed old") == [False, True, False, False]
    assert holds(server, "signed new")[-1] and all(holds(server, '"high"'))


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "complaint",
    [
        refusal("messages[1].content must be a string"),
        refusal("m is not a multimodal model"),
        refusal("No endpoints found that support image input", 404),
    ],
)
async def test_a_text_only_model_is_found_out_once(server, api, complaint):
    client, events = client_of(server, api), []
    server.play(complaint, REPLIES[api]("one"), REPLIES[api]("two"))
    for width in (8, 9):
        await client.reply(request(UserMessage("See", images=(picture(width, 8),))), events.append)
    assert holds(server, "base64") == [True, False, False]
    assert len(of(events, Notice)) == 1


async def test_a_wrong_guess_is_taken_back(server):
    client, asked = client_of(server), request(UserMessage("See", images=(picture(8, 8),)))
    server.play(
        refusal("No."), refusal("Other."), *[refusal("An invalid argument.")] * 2, say("ok")
    )
    with pytest.raises(ModelError, match="No"):
        await client.reply(asked, ignore)
    await client.reply(asked, ignore)
    assert holds(server, "base64") == [True, False, True, False, True]
    assert holds(server, "stream_options") == [True, True, True, True, False]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "text",
    [
        "At least one of the image dimensions exceed max allowed size: 8000 pixels",
        "At most 1 image(s) may be provided in one request.",
    ],
)
async def test_only_the_refused_image_is_left_out(server, api, text):
    large, small, later = picture(8001, 2), picture(8, 8), picture(9, 9)
    history = [GO, AssistantMessage(calls=(ToolCall("1", "look", "{}"),))]
    history.append(ToolMessage("1", "Two.", images=(large, small)))
    client = client_of(server, api)
    server.play(refusal(text), REPLIES[api]("one"), REPLIES[api]("two"))
    await client.reply(request(*history), ignore)
    await client.reply(request(*history, UserMessage("And", images=(later,))), ignore)
    assert [holds(server, one.base64)[-1] for one in (large, small, later)] == [False, True, True]
    assert holds(server, text) == [False, True, True]


async def test_a_model_that_has_taken_an_image_is_never_taken_for_text_only(server):
    good, bad = picture(8, 8), picture(9, 9)
    client, first = client_of(server), UserMessage("See", images=(good,))
    server.play(say("one"), refusal("No."), say("two"))
    await client.reply(request(first), ignore)
    await client.reply(request(first, UserMessage("And", images=(bad,))), ignore)
    assert all(holds(server, good.base64)) and holds(server, bad.base64) == [False, True, False]


async def test_a_large_image_is_scaled_before_it_enters_the_history(talk, server, project):
    (project / "read.png").write_bytes(base64.b64decode(picture(9000, 90).base64))
    chat = talk()
    await chat.turn("Look", call("read_file", file_path="read.png"), say("ok"))
    (image,) = (i for m in chat.messages if isinstance(m, ToolMessage) for i in m.images)
    assert size_of(image.base64) == (2000, 20)
    assert image.base64 in server.text() and "scaled down from 9000x90" in server.text()


@pytest.mark.parametrize(
    ("format", "mode"),
    [("PNG", "RGBA"), ("PNG", "1"), ("JPEG", "CMYK"), ("GIF", "P"), ("WEBP", "RGB")],
)
def test_each_kind_of_image_is_scaled_and_a_small_one_is_untouched(format, mode):
    assert size_of(fitted(picture(40, 4000, format, mode)).base64) == (20, 2000)
    assert fitted(small := picture(2000, 40, format, mode)) is small


def test_a_heavy_image_is_made_lighter_and_a_damaged_one_is_left_to_the_server():
    noise = PIL.Image.frombytes("RGB", (1150, 1150), random.Random(1).randbytes(3 * 1150**2))
    noise.save(data := io.BytesIO(), "PNG")
    heavy = Image("image/png", base64.b64encode(data.getvalue()).decode())
    assert len(fitted(heavy).base64) <= MAX_BASE64_CHARS < len(heavy.base64)
    for damaged in (picture(4000, 400).base64[:200], "aGk=", "é"):
        assert fitted(image := Image("image/png", damaged)) is image


@pytest.mark.parametrize(
    ("api", "fields", "text", "sent"),
    [
        (
            "openai",
            {"row": "openai", "effort": "none"},
            "'reasoning_effort' does not support 'none'. Supported values are: 'low' and 'high'.",
            {"reasoning_effort": "low"},
        ),
        (
            "anthropic",
            {"effort": "xhigh"},
            "This model does not support effort level 'xhigh'. Supported levels: high, low, max.",
            {"output_config": {"effort": "max"}, "thinking": {"type": "adaptive"}},
        ),
        (
            "openai",
            {"extra_body": {"max_tokens": 99}},
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            {"max_completion_tokens": 99, "max_tokens": None},
        ),
        ("anthropic", {}, "max_tokens: 32000 > 8192, which is the maximum", {"max_tokens": 8192}),
        ("anthropic", {}, "Range of max_tokens should be [1, 8192]", {"max_tokens": 8192}),
    ],
)
async def test_a_value_that_the_server_offers_is_taken(server, api, fields, text, sent):
    client = client_of(server, api, **fields)
    server.play(refusal(text), REPLIES[api]("one"), REPLIES[api]("two"))
    for _ in range(2):
        await client.reply(request(GO), ignore)
    assert {key: server.requests[-1].get(key) for key in sent} == sent


async def test_a_server_that_wants_strings_gets_no_markers(server):
    server.play(refusal("messages[0].content must be a string"), say("ok"))
    await client_of(server, "openai", "dashscope").reply(request(GO), ignore)
    assert [m["content"] for m in server.requests[1]["messages"]] == ["Be brief.", "go"]


@pytest.mark.parametrize("api", APIS)
async def test_a_server_that_refuses_everything_is_not_tried_for_ever(server, api):
    words = [USE_RESPONSES, "invalid signature", "reasoning_content is missing", "corrupt image"]
    words += ["extra inputs", "cache_control", "effort: supported values low", "No.", "image"]
    rng = random.Random(api)
    asked = request(UserMessage("See", images=(picture(8, 8), picture(9, 9))))
    for _ in range(10):
        server.replies = [refusal(rng.choice(words)) for _ in range(60)]
        with pytest.raises(ModelError):
            await client_of(server, api, model="claude", effort="high").reply(asked, ignore)
        assert len(server.replies) > 30


async def test_gemini_behind_a_gateway_gets_the_waiver_for_a_signature_that_it_misses(server):
    foreign = AssistantMessage(calls=(ToolCall("1", "look", "{}"),), model="other")
    server.play(refusal("Function call is missing a thought_signature in its parts."), say("ok"))
    await client_of(server).reply(request(GO, foreign), ignore)
    assert holds(server, "skip_thought_signature_validator") == [False, True]
