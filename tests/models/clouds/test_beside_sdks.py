"""Vivace and each official SDK ask one scripted server, and must send and read the same."""

import json
from urllib.parse import unquote

import pytest

from vivace.core.errors import ModelError
from vivace.core.events import Retrying, RoundEnded
from vivace.models.client import Client

from support.clouds import (
    ASK,
    AWS_KEYS,
    TokenServer,
    ask,
    endpoint_for,
    frame,
    frames,
    named_events,
    only_loopback,  # noqa: F401
    root_of,
    service_account,
)
from support.server import Status
from support.wires import (
    chat_reply,
    check_with_sdk,
    gemini_reply,
    messages_reply,
    of,
    responses_reply,
)

SAID = ("Looking.", [{"path": "é"}, {"path": "b"}], "hm")
ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc"


async def both(server, stream, endpoint):
    """Vivace asks first. Returns what it read, and leaves the stream for the SDK."""
    server.play(stream, stream)
    events = []
    reply = await ask(endpoint, emit=events.append)
    usage = of(events, RoundEnded)[0].usage
    calls = [(call.name, json.loads(call.arguments)) for call in reply.calls]
    counts = (usage.input_tokens, usage.output_tokens, usage.cached_tokens)
    return reply.text, reply.reasoning, calls, counts


def assert_alike(server, *headers):
    assert server.paths[0] == server.paths[1]
    for name in headers:
        assert server.headers[0].get_all(name) == server.headers[1].get_all(name), name


def read_by_genai(server, model, version, **options):
    from google import genai
    from google.genai import types

    body = server.requests[0]
    config = body["generationConfig"] | {k: body[k] for k in ("systemInstruction", "tools")}
    http = {"base_url": root_of(server), "api_version": version}
    with genai.Client(http_options=http, **options) as client:
        chunks = list(
            client.models.generate_content_stream(
                model=model,
                contents=body["contents"],
                config=types.GenerateContentConfig.model_validate(config),
            )
        )
    parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
    usage = chunks[-1].usage_metadata
    output = usage.candidates_token_count + usage.thoughts_token_count
    return (
        "".join(part.text or "" for part in parts if not part.thought),
        "".join(part.text for part in parts if part.thought),
        [(p.function_call.name, p.function_call.args) for p in parts if p.function_call],
        (usage.prompt_token_count, output, usage.cached_content_token_count),
    )


def read_by_anthropic(server, client, model):
    body = {k: v for k, v in server.requests[0].items() if k not in ("anthropic_version", "stream")}
    body.pop("anthropic_beta", None)
    check_with_sdk("anthropic", body | {"model": model})
    assert "cache_control" in body["system"][0]
    with client.messages.stream(**body | {"model": model}) as stream:
        message = stream.get_final_message()
    blocks, usage = message.content, message.usage
    prompt = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
    return (
        "".join(block.text for block in blocks if block.type == "text"),
        "".join(block.thinking for block in blocks if block.type == "thinking"),
        [(block.name, block.input) for block in blocks if block.type == "tool_use"],
        (prompt, usage.output_tokens, usage.cache_read_input_tokens),
    )


def without_version(body):
    return {key: value for key, value in body.items() if key != "anthropic_version"}


@pytest.mark.parametrize("model", ["gemini-3-pro", "models/gemini-3-pro", "tunedModels/mine"])
async def test_gemini(server, project, model):
    env = {"GEMINI_API_KEY": "a-key", "GEMINI_MODEL": model, "GEMINI_BASE_URL": root_of(server)}
    ours = await both(server, gemini_reply(*SAID), endpoint_for(project, env))
    assert ours == read_by_genai(server, model, "v1beta", api_key="a-key")
    assert_alike(server, "x-goog-api-key", "authorization")
    assert server.requests[0].keys() == server.requests[1].keys()


async def test_gemini_on_vertex_with_a_key(server, project):
    env = {"GOOGLE_API_KEY": "a-key", "GOOGLE_MODEL": "gemini-3", "GOOGLE_CLOUD_PROJECT": "unused"}
    endpoint = endpoint_for(project, env | {"GOOGLE_VERTEX_BASE_URL": root_of(server)})
    ours = await both(server, gemini_reply(*SAID), endpoint)
    assert ours == read_by_genai(server, "gemini-3", "v1beta1", vertexai=True, api_key="a-key")
    assert_alike(server, "x-goog-api-key", "authorization")


@pytest.fixture
def vertex(server, tmp_path):
    with TokenServer() as tokens:
        yield service_account(tmp_path / "key.json", tokens) | {
            "GOOGLE_VERTEX_BASE_URL": root_of(server),
            "GOOGLE_CLOUD_PROJECT": "work",
            "GOOGLE_CLOUD_LOCATION": "europe-west4",
            "GOOGLE_CLOUD_QUOTA_PROJECT": "payer",
        }


@pytest.mark.parametrize("model", ["gemini-3", "google/gemini-3", "projects/p/locations/l/x/1"])
async def test_gemini_on_vertex_signed_in(server, project, vertex, model):
    from google.oauth2.credentials import Credentials

    endpoint = endpoint_for(project, vertex | {"GOOGLE_MODEL": model})
    ours = await both(server, gemini_reply(*SAID), endpoint)
    place = {"project": "work", "location": "europe-west4"}
    credentials = Credentials("issued-token-1", quota_project_id="payer")
    assert ours == read_by_genai(
        server, model, "v1beta1", vertexai=True, credentials=credentials, **place
    )
    assert_alike(server, "authorization", "x-goog-user-project", "x-goog-api-key")


async def test_claude_on_vertex(server, project, vertex):
    from anthropic import AnthropicVertex

    model = "claude-sonnet-4-5@20250929"
    env = {"GOOGLE_MODEL": model, "CLOUD_ML_REGION": "us-east5", "GOOGLE_API_KEY": "for-gemini"}
    stream = named_events(messages_reply(*SAID))
    ours = await both(server, stream, endpoint_for(project, vertex | env))
    sdk = AnthropicVertex(
        region="us-east5", project_id="work", access_token="issued-token-1", base_url=server.url
    )
    assert ours == read_by_anthropic(server, sdk, model)
    assert_alike(server, "authorization", "x-api-key")
    assert without_version(server.requests[0]) == without_version(server.requests[1])
    assert server.requests[0]["anthropic_version"] == "vertex-2023-10-16"


def bedrock(server, project, model, env, generation=None):
    place = {"AWS_BEDROCK_BASE_URL": root_of(server), "AWS_REGION": "eu-west-1"}
    return endpoint_for(project, place | {"BEDROCK_MODEL": model} | env, generation)


def assert_signed(server, number, service):
    """Checks a signature as AWS does: from the request as it arrived."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    headers = server.headers[number]
    fields = dict(f.split("=") for f in headers["authorization"].replace(",", "").split()[1:])
    assert fields["Credential"].endswith(f"/eu-west-1/{service}/aws4_request")
    signed = {name: headers[name] for name in fields["SignedHeaders"].split(";")}
    url = root_of(server) + server.paths[number]
    request = AWSRequest("POST", url, signed, server.bodies[number])
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(*AWS_KEYS.values()), service, "eu-west-1")
    text = signer.string_to_sign(request, signer.canonical_request(request))
    assert signer.signature(text, request) == fields["Signature"]


@pytest.mark.parametrize("has_key", [True, False])
@pytest.mark.parametrize(
    ("model", "service"),
    [
        ("anthropic.claude-sonnet-5", "bedrock-mantle"),
        ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", "bedrock"),
        (ARN, "bedrock"),
    ],
)
async def test_claude_on_bedrock(server, project, model, service, has_key):
    from anthropic import AnthropicBedrock, AnthropicBedrockMantle

    is_runtime, betas = service == "bedrock", {"anthropic-beta": "one, two"}
    stream = (frames if is_runtime else named_events)(messages_reply(*SAID))
    env = {"AWS_BEARER_TOKEN_BEDROCK": "a-key"} if has_key else AWS_KEYS
    ours = await both(
        server, stream, bedrock(server, project, model, env, {"customHeaders": betas})
    )
    kind, path = (AnthropicBedrock, "") if is_runtime else (AnthropicBedrockMantle, "/anthropic")
    sdk = kind(
        api_key="a-key",
        aws_region="eu-west-1",
        base_url=root_of(server) + path,
        default_headers=betas,
    )
    assert ours == read_by_anthropic(server, sdk, model)
    assert_alike(server, "anthropic-beta", "x-api-key", *["authorization"] * has_key)
    assert without_version(server.requests[0]) == without_version(server.requests[1])
    if not has_key:
        assert_signed(server, 0, service)


@pytest.mark.parametrize("model", ["eu.anthropic.claude-haiku-4-5-20251001-v1:0", ARN])
async def test_the_runtime_s_request_fits_botocore_s_model_of_the_api(server, project, model):
    from botocore.session import Session

    await both(server, frames(messages_reply("Hi.")), bedrock(server, project, model, AWS_KEYS))
    sdk = Session().create_client(
        "bedrock-runtime",
        "eu-west-1",
        endpoint_url=root_of(server),
        **{name.lower(): value for name, value in AWS_KEYS.items()},
    )
    response = sdk.invoke_model_with_response_stream(
        modelId=model, body=server.bodies[0], contentType="application/json"
    )
    assert [json.loads(e["chunk"]["bytes"]) for e in response["body"]] == messages_reply("Hi.")
    assert unquote(server.paths[0]) == unquote(server.paths[1])
    assert server.paths[0].count("/") == server.paths[1].count("/")
    assert_signed(server, 1, "bedrock")  # so the check itself is right


async def test_each_error_frame_in_botocore_s_model_is_understood(server, project):
    from botocore.session import Session

    shape = Session().get_service_model("bedrock-runtime").shape_for("ResponseStream")
    endpoint = bedrock(server, project, ARN, AWS_KEYS)
    for name in shape.members.keys() - {"chunk"}:
        error = frame({"message": "Not now."}, message_type="exception", exception_type=name)
        server.replies[:] = [[*frames(messages_reply("Hi.")[:3]), error]] * 2
        events = []
        with pytest.raises(ModelError, match="Not now") as caught:
            await ask(endpoint, emit=events.append)
        assert bool(of(events, Retrying)) == (name != "validationException")
        assert (caught.value.kind == "rate_limit") == (name == "throttlingException")


async def test_a_damaged_frame_is_retried(server, project):
    good = frames(messages_reply("Hi."))
    server.play([good[0][:40] + b"?" + good[0][41:], *good[1:]], good)
    assert (await ask(bedrock(server, project, ARN, AWS_KEYS))).text == "Hi."


async def test_warming_the_runtime_without_a_stream_uses_invoke(server, project):
    quirks = {"quirks": {"warming": {"max_tokens": 1, "stream": False}}}
    client = Client(bedrock(server, project, "us.anthropic.claude-opus-5", AWS_KEYS, quirks))
    server.play(Status(200, {"type": "message", "usage": {"cache_creation_input_tokens": 9}}))
    assert (await client.warm(ASK)).input_tokens == 9
    assert server.paths == ["/model/us.anthropic.claude-opus-5/invoke"]
    await client.close()


def read_responses(server, sdk):
    check_with_sdk("openai-responses", server.requests[0])
    assert server.requests[0]["prompt_cache_key"]
    response = list(sdk.responses.create(**server.requests[0]))[-1].response
    calls = [(i.name, json.loads(i.arguments)) for i in response.output if hasattr(i, "call_id")]
    usage = response.usage
    counts = (usage.input_tokens, usage.output_tokens, usage.input_tokens_details.cached_tokens)
    return response.output_text, "hm", calls, counts


async def test_gpt_on_bedrock(server, project):
    from openai import OpenAI
    from openai.providers import bedrock as provider

    endpoint = bedrock(server, project, "openai.gpt-6-sol", AWS_KEYS)
    ours = await both(server, responses_reply(*SAID), endpoint)
    url = f"{root_of(server)}/openai/v1"
    sdk = OpenAI(provider=provider(base_url=url, api_key="a-key", region="eu-west-1"))
    assert ours == read_responses(server, sdk)
    assert_alike(server)
    assert_signed(server, 0, "bedrock-mantle")


def azure(server, project, model, path="", **env):
    place = {"AZURE_OPENAI_ENDPOINT": root_of(server) + path, "AZURE_OPENAI_DEPLOYMENT": model}
    return endpoint_for(project, place | {"AZURE_OPENAI_API_KEY": "a-key"} | env)


async def test_azure_s_v1(server, project):
    from openai import OpenAI

    ours = await both(server, responses_reply(*SAID), azure(server, project, "prod", "/"))
    sdk = OpenAI(base_url=f"{root_of(server)}/openai/v1/", api_key="a-key")
    assert ours == read_responses(server, sdk)
    assert_alike(server, "authorization", "api-key")


@pytest.mark.parametrize(
    ("path", "env", "credentials"),
    [
        ("", {"OPENAI_API_VERSION": "2024-10-21"}, {"api_key": "a-key"}),
        ("/openai/deployments/prod/chat/completions?api-version=2024-10-21", {}, {}),
        (
            "/openai?api-version=2024-10-21",
            {"AZURE_OPENAI_API_KEY": "", "AZURE_OPENAI_AD_TOKEN": "eyJ.a.b"},
            {"azure_ad_token": "eyJ.a.b"},
        ),
    ],
)
async def test_azure_s_older_form(server, project, path, env, credentials):
    from openai import AzureOpenAI

    ours = await both(server, chat_reply(*SAID), azure(server, project, "prod", path, **env))
    place = {"azure_endpoint": root_of(server), "api_version": "2024-10-21"}
    sdk = AzureOpenAI(**place, **credentials or {"api_key": "a-key"})
    check_with_sdk("openai", server.requests[0])
    chunks = list(sdk.chat.completions.create(**server.requests[0]))
    assert ours[0] == "".join(c.choices[0].delta.content or "" for c in chunks if c.choices)
    assert ours[3][2] == chunks[-1].usage.prompt_tokens_details.cached_tokens
    assert_alike(server, "api-key", *["authorization"] * ("azure_ad_token" in credentials))


async def test_an_older_url_moves_to_responses_when_the_model_asks(server, project):
    endpoint = azure(server, project, "gpt-6", "/openai/deployments/prod?api-version=2024-10-21")
    refusal = "Function tools are not supported in /v1/chat/completions. Please use /v1/responses."
    server.play(Status(400, {"error": {"message": refusal}}), responses_reply("Hi."))
    assert (await ask(endpoint)).text == "Hi."
    assert (server.paths[1], server.requests[1]["model"]) == ("/openai/v1/responses", "prod")


async def test_claude_on_azure(server, project):
    from anthropic import AnthropicFoundry

    stream = named_events(messages_reply(*SAID))
    ours = await both(server, stream, azure(server, project, "prod", "/anthropic/v1/messages"))
    sdk = AnthropicFoundry(api_key="a-key", base_url=f"{root_of(server)}/anthropic/")
    assert ours == read_by_anthropic(server, sdk, "prod")
    assert_alike(server, "x-api-key", "authorization")
    assert server.requests[0] == server.requests[1]
