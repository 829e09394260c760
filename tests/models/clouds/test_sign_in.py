"""The clouds' own libraries sign in, against token services on loopback."""

import asyncio
import json
import sys
from urllib.parse import unquote

import pytest

from vivace.core.errors import ModelError
from vivace.models.client import Client

from support.clouds import (
    ASK,
    TokenServer,
    ask,
    endpoint_for,
    only_loopback,  # noqa: F401
    root_of,
    service_account,
    service_principal,
)
from support.network import Relay, tls_context
from support.server import Status
from support.talk import run_vivace
from support.wires import gemini_reply, ignore, messages_reply, responses_reply

PLACES = {
    "vertex": ("GOOGLE_VERTEX_BASE_URL", {"GOOGLE_MODEL": "gemini-3", "GOOGLE_CLOUD_PROJECT": "p"}),
    "bedrock": ("AWS_BEDROCK_BASE_URL", {"BEDROCK_MODEL": "anthropic.claude", "AWS_REGION": "r"}),
    "azure": ("AZURE_OPENAI_ENDPOINT", {"AZURE_OPENAI_DEPLOYMENT": "prod"}),
}
REPLIES = {"vertex": gemini_reply, "bedrock": messages_reply, "azure": responses_reply}
each_cloud = pytest.mark.parametrize("cloud", PLACES)


def place(cloud, server):
    variable, env = PLACES[cloud]
    return env | {variable: root_of(server)}


@pytest.fixture
def tokens(cloud, tmp_path):
    """It speaks TLS under a private CA, except for AWS's container credentials, which never do."""
    with TokenServer(None if cloud == "bedrock" else tls_context(tmp_path / "ca.pem")) as running:
        yield running


@pytest.fixture
def env(cloud, server, tokens, tmp_path, monkeypatch):
    if cloud == "bedrock":
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", root_of(tokens))
        return place(cloud, server)
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "ca.pem"))
    if cloud == "azure":
        return place(cloud, server) | service_principal(tokens)
    return place(cloud, server) | service_account(tmp_path / "key.json", tokens)


def sent_tokens(server):
    return [(h["x-amz-security-token"] or h["authorization"]).split()[-1] for h in server.headers]


@each_cloud
async def test_one_token_serves_every_model(cloud, env, server, tokens, project):
    server.play(*[REPLIES[cloud]("Hi.")] * 2)
    await asyncio.gather(*(ask(endpoint_for(project, env)) for _ in "ab"))
    assert sent_tokens(server) == ["issued-token-1"] * 2 and len(tokens.requests) == 1


@each_cloud
async def test_a_token_is_renewed_before_it_ends(cloud, env, server, tokens, project):
    server.play(*[REPLIES[cloud]("Hi.")] * 2)
    tokens.lifetime_s = 20
    await ask(endpoint_for(project, env))
    await ask(endpoint_for(project, env))
    assert len(set(sent_tokens(server))) == 2


@each_cloud
async def test_it_signs_in_early_and_off_the_event_loop(cloud, env, server, tokens, project):
    tokens.gate.clear()
    client = Client(endpoint_for(project, env))
    connecting = asyncio.create_task(client.connect())
    while not tokens.requests:  # only a loop that is free gets past this, and opens the gate
        await asyncio.sleep(0.01)
    assert not connecting.done()
    connecting.cancel()
    tokens.gate.set()
    server.play(REPLIES[cloud]("Hi."))
    await client.reply(ASK, ignore)
    assert sent_tokens(server) == ["issued-token-1"]
    await client.close()


@each_cloud
async def test_after_a_refused_token_the_next_turn_signs_in_again(cloud, env, server, project):
    expired = Status(403, {"message": "The security token included in the request is expired"})
    server.play(expired if cloud == "bedrock" else Status(401, "No."), REPLIES[cloud]("Hi."))
    with pytest.raises(ModelError) as caught:
        await ask(endpoint_for(project, env))
    assert caught.value.kind == "authentication_failed" and "API key" not in str(caught.value)
    await ask(endpoint_for(project, env))
    assert sent_tokens(server) == ["issued-token-1", "issued-token-2"]


@each_cloud
def test_a_token_reaches_neither_the_error_nor_the_log(cloud, env, server, project, home):
    server.play(Status(400, {"error": {"message": "Cannot use issued-token-1 here."}}))
    done = run_vivace(project, env, "--debug", "Hello")
    log = (home / ".vivace/log/debug.log").read_text()
    assert done.returncode == 1 and sent_tokens(server) == ["issued-token-1"]
    assert "Cannot use [key] here" in done.stderr and "Cannot use [key] here" in log
    assert "issued-" not in done.stderr + done.stdout + log


@pytest.mark.parametrize(
    ("cloud", "remedy"), [("vertex", "gcloud auth"), ("bedrock", "aws sso"), ("azure", "az login")]
)
def test_no_credentials_is_one_line_that_says_what_to_do(cloud, remedy, server, project):
    done = run_vivace(project, place(cloud, server), "Hello")
    assert done.returncode == 1 and not server.requests
    assert len(done.stderr.splitlines()) == 1 and remedy in done.stderr


@pytest.mark.parametrize(
    ("cloud", "module"),
    [
        ("vertex", "google.auth.transport.requests"),
        ("bedrock", "botocore.auth"),
        ("azure", "azure"),
    ],
)
async def test_a_missing_extra_is_named(cloud, module, server, project, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModelError, match=rf"needs an extra: .* pip install '\.\[{cloud}\]'\.$"):
        await ask(endpoint_for(project, place(cloud, server)))


@pytest.mark.parametrize(
    ("cloud", "key"),
    [
        ("vertex", "GOOGLE_API_KEY"),
        ("bedrock", "AWS_BEARER_TOKEN_BEDROCK"),
        ("azure", "AZURE_OPENAI_API_KEY"),
    ],
)
def test_with_a_key_no_library_is_loaded(cloud, key, server, project):
    server.play(REPLIES[cloud]("Hi."))
    env = place(cloud, server) | {key: "a-key", "PYTHONPROFILEIMPORTTIME": "1"}
    done = run_vivace(project, env, "Hello")
    loaded = {line.rpartition("|")[2].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert done.stdout == "Hi.\n" and "vivace" in loaded
    assert not loaded & {"google", "botocore", "azure", "requests"}


@each_cloud
async def test_a_header_of_the_user_s_turns_sign_in_off(cloud, env, server, tokens, project):
    server.play(REPLIES[cloud]("Hi."))
    await ask(endpoint_for(project, env, {"customHeaders": {"Authorization": "Bearer mine"}}))
    assert (sent_tokens(server), tokens.requests) == (["mine"], [])


@pytest.mark.parametrize("cloud", ["vertex", "azure"])
async def test_refused_credentials_can_be_mended_without_a_restart(
    cloud, env, server, tokens, project
):
    tokens.play(Status(400, {"error": "invalid_grant", "error_description": "It was\nrevoked."}))
    with pytest.raises(ModelError, match=r"^Cannot sign in to .*It was revoked\. (Run|Set)"):
        await ask(endpoint_for(project, env))
    server.play(REPLIES[cloud]("Hi."))
    assert (await ask(endpoint_for(project, env))).text == "Hi."


@pytest.mark.parametrize("cloud", ["vertex", "azure"])
async def test_sign_in_uses_the_proxy_setting(cloud, env, server, tokens, project):
    server.play(REPLIES[cloud]("Hi."))
    ports = {True: tokens.server_port, False: server.server_port}
    async with Relay(lambda head: ports[head.startswith(b"CONNECT")]) as proxy:
        await ask(endpoint_for(project, env, proxy=f"http://{proxy.address}"))
    assert proxy.heads[0].startswith(f"CONNECT 127.0.0.1:{tokens.server_port} ")


@pytest.mark.parametrize("cloud", ["vertex"])
@pytest.mark.parametrize("text", [None, "", "[]", '{"type": "service_account"}'])
async def test_a_bad_key_file_is_the_user_s_error(cloud, text, env, project, tmp_path):
    file = tmp_path / "key.json"
    file.unlink() if text is None else file.write_text(text)
    with pytest.raises(ModelError, match=r"^Cannot sign in to Google Cloud: ") as caught:
        await ask(endpoint_for(project, env))
    assert caught.value.fault == "user"


@pytest.mark.parametrize("cloud", ["vertex"])
async def test_the_project_can_come_from_the_credentials(env, server, tokens, project, tmp_path):
    settings = {"security": {"auth": {"selectedType": "vertex-ai"}}}
    env |= {"GOOGLE_CLOUD_PROJECT": ""}
    server.play(gemini_reply("Hi."))
    await ask(endpoint_for(project, env, **settings))
    assert server.paths[0].startswith("/v1beta1/projects/from-file/locations/global/publishers/")
    env |= service_account(tmp_path / "other.json", tokens, project_id=None)
    with pytest.raises(ModelError, match="Set GOOGLE_CLOUD_PROJECT"):
        await ask(endpoint_for(project, env, **settings))


async def test_an_aws_profile_gives_the_keys_and_the_region(server, project, home):
    (home / ".aws").mkdir()
    (home / ".aws/config").write_text("[default]\nregion=a\n[profile work]\nregion = eu-north-1\n")
    keys = "[work]\naws_access_key_id=AKIDWORK\naws_secret_access_key=secret-for-tests\n"
    (home / ".aws/credentials").write_text(keys)
    server.play(messages_reply("Hi."))
    env = place("bedrock", server) | {"AWS_PROFILE": "work", "AWS_REGION": ""}
    await ask(endpoint_for(project, env))
    scope = server.headers[0]["authorization"].split("/")
    assert scope[0].endswith("=AKIDWORK") and scope[2] == "eu-north-1"


@pytest.mark.parametrize(
    ("path", "resource"),
    [("", "ai.azure.com"), ("/openai?api-version=1", "cognitiveservices.azure.com")],
)
async def test_a_managed_identity_gets_the_scope_of_the_url(
    path, resource, server, project, monkeypatch
):
    server.play(Status(400, json.dumps({"error": "Enough."})))
    with TokenServer() as tokens, pytest.raises(ModelError, match="Enough"):
        monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
        monkeypatch.setenv("IDENTITY_ENDPOINT", root_of(tokens))
        monkeypatch.setenv("IDENTITY_HEADER", "a-header")
        env = place("azure", server) | {"AZURE_OPENAI_ENDPOINT": root_of(server) + path}
        await ask(endpoint_for(project, env))
    assert f"resource=https://{resource}" in unquote(tokens.requests[0])
    assert sent_tokens(server) == ["issued-token-1"]
