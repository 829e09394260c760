"""First-run setup with what it finds. Every provider's row points at the scripted server."""

import json

import pytest
from msgspec.structs import replace

from vivace.commands.dispatch import submit
from vivace.commands.start import start
from vivace.models.endpoint import Endpoint
from vivace.models.listing import served_models
from vivace.models.transport import Transport
from vivace.providers import selection, table
from vivace.providers.selection import ModelChoice, NoModelError, find_endpoint
from vivace.runtime.options import Options, config_for

from support.files import write
from support.server import ModelServer, Status, say
from support.user import User
from support.wires import REPLIES, messages_reply

PRESETS = [row for row in table.PROVIDERS if row.models and row.url]  # a cloud derives its URL
OLLAMA = {"/api/ps": {"models": []}}


@pytest.fixture(autouse=True)
def rows(server, monkeypatch):
    """Gives each provider a path of its own on the scripted server."""
    root, connect = server.url.removesuffix("/v1"), Transport.__init__

    def connect_only_to_loopback(transport, endpoint):
        assert endpoint.is_loopback
        connect(transport, endpoint)

    monkeypatch.setattr(Transport, "__init__", connect_only_to_loopback)
    moved = {}
    for number, row in enumerate(table.PROVIDERS):
        version = "v1beta" if row.api == "gemini" else "v1"
        moved[row.name] = replace(row, url=row.url and f"{root}/{number}/{version}")
    for module in (table, selection):
        monkeypatch.setattr(module, "PROVIDERS", tuple(moved.values()))
    for kind, row in table.AUTH_TYPES.items():
        monkeypatch.setitem(table.AUTH_TYPES, kind, moved[row.name])
    for module in (table, selection):
        monkeypatch.setattr(module, "OPENAI", moved["OpenAI"])
    return moved


async def set_up(project, *answers):
    """Returns the user, and the endpoint that the next start will use."""
    user = User(answers=answers)
    await (await start(Options(project, can_ask=True), user)).close()
    assert not user.answers
    return user, find_endpoint(config_for(Options(project)), ModelChoice())


async def declined(project, *answers):
    user = User(answers=[*answers, None])
    with pytest.raises(NoModelError):
        await start(Options(project, can_ask=True), user)
    return user


def path_of(row):
    return "/" + row.url.split("/", 3)[3]


@pytest.mark.parametrize("name", [row.name for row in PRESETS])
async def test_a_key_alone_makes_setup_one_choice(name, rows, server, project, home, monkeypatch):
    row = rows[name]
    for other in PRESETS:
        monkeypatch.setenv(other.key_variable, f"secret-{other.key_variable}")
    server.play(REPLIES[row.api]("OK"))
    _, endpoint = await set_up(project, f"{name}: {row.models[0]}, with {row.key_variable}")
    key = f"secret-{row.key_variable}"
    assert (endpoint.base_url, endpoint.model, endpoint.api_key) == (row.url, row.models[0], key)
    assert "secret-" not in (home / ".vivace/settings.json").read_text()
    assert len(server.requests) == 1 and "read_code" in json.dumps(server.requests[0]["tools"])
    for path, headers in [*server.gets, (server.paths[0], server.headers[0])]:
        assert path.startswith(path_of(row))
        assert {value.split()[-1] for value in headers.values() if "secret-" in value} == {key}


async def test_found_keys_come_first_and_go_nowhere_until_picked(server, project, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "a-key")
    labels = (await declined(project)).options[0]
    assert labels[0].startswith("Groq: ") and labels[1].startswith("A provider")
    assert server.gets == server.requests == []


async def test_the_list_confirms_the_model_and_gives_its_window(rows, server, project, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "a-key")
    row = rows["OpenRouter"]
    listed = [{"id": "other"}, {"id": row.models[1], "context_length": 77_000}]
    server.documents[f"{path_of(row)}/models"] = {"data": listed}
    server.play(say("OK"))
    _, endpoint = await set_up(project, "OpenRouter")
    assert (endpoint.model, endpoint.context_window) == (row.models[1], 77_000)


async def test_it_asks_if_the_list_has_no_usual_model(rows, server, project, monkeypatch):
    monkeypatch.setenv("XAI_API_KEY", "a-key")
    server.documents[f"{path_of(rows['xAI'])}/models"] = {"data": [{"id": "a"}, {"id": "b"}]}
    server.play(say("OK"))
    assert (await set_up(project, "xAI", "b"))[1].model == "b"


async def test_a_gateway_s_key_is_not_offered_to_the_vendor(server, project, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "a-token")
    server.models = ["theirs"]
    server.play(messages_reply("OK"))
    user, endpoint = await set_up(project, "127.0.0.1, with ANTHROPIC_AUTH_TOKEN")
    assert not any(label.startswith("Anthropic") for label in user.options[0])
    assert (endpoint.base_url, endpoint.model) == (server.url, "theirs")
    assert server.gets[0][1].get_all("Authorization") == ["Bearer a-token"]
    assert "a-token" not in (home / ".vivace/settings.json").read_text()


async def test_a_variable_that_moves_on_takes_its_key_along(rows, server, project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-the-vendor")
    row = rows["Anthropic"]
    listed = [{"id": row.models[0], "max_input_tokens": 77_000}]
    server.documents[f"{path_of(row)}/models"] = {"data": listed}
    server.play(messages_reply("OK"))
    assert (await set_up(project, "Anthropic"))[1].context_window == 77_000
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-a-gateway")
    endpoint = find_endpoint(config_for(Options(project)), ModelChoice())
    assert (endpoint.base_url, endpoint.api_key) != (row.url, "for-a-gateway")


async def test_a_key_in_the_settings_stays_with_its_own_type(server, project, home, monkeypatch):
    write(home, {".qwen/settings.json": {"security": {"auth": {"apiKey": "for-openai"}}}})
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-anthropic")
    server.play(messages_reply("OK"))
    await set_up(project, "Anthropic")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(Exception, match="ANTHROPIC_API_KEY is not set"):
        find_endpoint(config_for(Options(project)), ModelChoice())


async def test_the_test_thinks_as_a_round_does(server, project, home):
    server.models = ["m"]
    entry = {"id": "m", "baseUrl": server.url, "generationConfig": {"quirks": "deepseek"}}
    write(home, {".qwen/settings.json": {"modelProviders": {"openai": [entry]}}})
    server.play(say("OK"))
    await set_up(project, "One of the models", "m")
    assert server.requests[0]["tools"] and "thinking" not in server.requests[0]


async def test_a_refused_key_is_named_and_nothing_is_saved(server, project, home, monkeypatch):
    monkeypatch.setenv("MOONSHOT_API_KEY", "for-china")
    server.play(Status(401, {"error": {"message": "Invalid Authentication"}}))
    user = await declined(project, "Moonshot (international)")
    assert "came from MOONSHOT_API_KEY" in user.said[1] and "regions" in user.said[1]
    assert not (home / ".vivace/settings.json").exists()


async def test_ollama_is_found_and_its_window_is_read_once_loaded(server, project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    server.models, server.documents = ["nomic-embed-text", "llama3:8b", "qwen3:8b"], dict(OLLAMA)

    def load(size):
        server.documents["/api/ps"] = {"models": [{"name": "qwen3:8b", "context_length": size}]}
        return say("OK")

    server.play(lambda _: load(8192), lambda _: load(65_536))
    with ModelServer() as web_app:
        monkeypatch.setenv("VIVACE_LOCAL_PORTS", f"{web_app.server_port}, {server.server_port}")
        label = f"Ollama on port {server.server_port}: qwen3:8b"
        user, endpoint = await set_up(project, label)
        assert (endpoint.row, endpoint.context_window) == ("ollama", 8192)
        assert "only 8,192 tokens" in user.said[1] and "OLLAMA_CONTEXT_LENGTH" in user.said[1]
        assert len(user.options[0]) == 5
        assert not any(headers["Authorization"] for _, headers in server.gets + web_app.gets)

        session = await start(Options(project, can_ask=True), user := User(answers=[label]))
        await submit(session, user, "/auth")
        await session.close()
    assert session.models.primary.endpoint.context_window == 65_536


@pytest.mark.parametrize(
    ("entry", "documents", "row"),
    [
        ({"owned_by": "vllm", "max_model_len": 40_000}, {}, "vllm"),
        ({"owned_by": "sglang", "max_model_len": 40_000}, {}, "sglang"),
        (
            {"owned_by": "llamacpp", "meta": {"n_ctx_train": 262_144}},
            {"/props": {"default_generation_settings": {"n_ctx": 40_000}}},
            "llama.cpp",
        ),
        (
            {"owned_by": "organization_owner"},
            {
                "/api/ps": {"error": "Unexpected endpoint or method."},
                "/api/v0/models": {
                    "data": [{"id": "qwen3", "state": "loaded", "loaded_context_length": 40_000}]
                },
            },
            None,
        ),
    ],
)
async def test_a_server_s_row_and_window_are_saved(entry, documents, row, server, project):
    server.documents = documents | {"/v1/models": {"data": [{"id": "qwen3"} | entry]}}
    server.play(say("OK"))
    user, endpoint = await set_up(project, "A server", "Another", server.url)
    assert (endpoint.row, endpoint.context_window) == (row, 40_000)
    assert "keeps only" not in "".join(user.said)


async def test_a_window_that_the_user_set_beats_the_server_s(server, project, home):
    generation = {"contextWindowSize": 20_000}
    entry = {"id": "m", "baseUrl": f"{server.url}/", "generationConfig": generation}
    write(home, {".qwen/settings.json": {"modelProviders": {"openai": [entry]}}})
    listed = {"id": "m", "owned_by": "vllm", "max_model_len": 40_000}
    server.documents["/v1/models"] = {"data": [listed]}
    server.play(say("OK"))
    _, endpoint = await set_up(project, "A server", "Another", server.url)
    assert (endpoint.row, endpoint.context_window) == ("vllm", 20_000)


async def test_a_word_that_is_no_port_is_named(project, monkeypatch):
    monkeypatch.setenv("VIVACE_LOCAL_PORTS", "http,99999")
    assert "http, 99999, which is not a port" in (await declined(project)).said[1]


async def test_every_page_of_a_list_is_read(server):
    last = {"id": "c", "max_input_tokens": 1_000_000}
    server.documents = {
        "/v1/models?x=1": {"data": [{"id": "a"}, {"id": "b/&"}], "has_more": True},
        "/v1/models?x=1&after_id=b%2F%26": {"data": [last], "has_more": True},
        "/v1/models?x=1&after_id=c": {"data": [last], "has_more": True},  # it would never end
    }
    served = await served_models(Endpoint(f"{server.url}?x=1", "m", api="anthropic"))
    assert (list(served), served["c"].window) == (["a", "b/&", "c"], 1_000_000)


async def test_gemini_s_list_is_read(server):
    server.documents = {
        "/v1/models": {"models": [{"name": "models/a"}], "nextPageToken": "t"},
        "/v1/models?pageToken=t": {"models": [{"name": "models/b", "inputTokenLimit": 9}]},
    }
    served = await served_models(Endpoint(server.url, "m", api="gemini"))
    assert {name: one.window for name, one in served.items()} == {"a": None, "b": 9}


@pytest.mark.parametrize("models", [[], ["nomic-embed-text", "qwen3-coder:480b-cloud"]])
async def test_ollama_with_no_model_of_its_own_is_not_offered(models, server, project, monkeypatch):
    server.models, server.documents = models, OLLAMA
    monkeypatch.setenv("VIVACE_LOCAL_PORTS", str(server.server_port))
    user = await declined(project)
    assert "has no chat model" in user.said[1] and user.options[0][0].startswith("A provider")


async def test_a_low_output_limit_in_the_list_is_kept_to(server, project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "a-token")
    server.documents["/v1/models"] = {"data": [{"id": "small", "max_tokens": 4096}]}
    server.play(messages_reply("OK"))
    _, endpoint = await set_up(project, "127.0.0.1")
    assert server.requests[0]["max_tokens"] == endpoint.extra_body["max_tokens"] == 4096
    assert endpoint.headers == {"Authorization": "Bearer a-token"}


@pytest.mark.parametrize(
    ("name", "answers", "api"),
    [
        ("Vertex AI", ["Vertex AI: gemini"], "gemini"),
        ("Amazon Bedrock", ["Amazon Bedrock: anthropic."], "anthropic"),
        ("Azure", ["127.0.0.1, with AZURE", "my-gpt"], "openai-responses"),
        ("Azure", ["A provider", "Azure", "my-gpt"], "openai-responses"),
    ],
)
async def test_a_cloud_s_key_is_offered(name, answers, api, rows, server, project, monkeypatch):
    monkeypatch.setenv(rows[name].key_variable, "cloud-key")
    monkeypatch.setenv(rows[name].url_variable, server.url.removesuffix("/v1"))
    server.play(REPLIES[api]("OK"))
    _, endpoint = await set_up(project, *answers)
    assert (endpoint.auth_type, endpoint.api_key) == (rows[name].api, "cloud-key")
    assert (len(server.requests), server.gets) == (1, [])


async def test_a_cloud_account_with_no_key_is_offered(project, monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "mine")
    monkeypatch.setenv("AWS_PROFILE", "work")
    user = await declined(project)
    assert user.options[0][0].endswith(", with GOOGLE_CLOUD_PROJECT")
    assert "AWS_PROFILE is set" in user.said[1] and "Set AWS_REGION" in user.said[1]
