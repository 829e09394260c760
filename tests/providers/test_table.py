from pathlib import Path

import pytest

from vivace.commands.first_run import servers
from vivace.config.load import load_config
from vivace.models.catalogue import facts_of
from vivace.models.endpoint import Endpoint
from vivace.providers import selection, table
from vivace.providers.selection import ModelChoice, NoModelError, find_endpoint
from vivace.providers.table import PROVIDERS, Provider
from vivace.runtime.options import Options

from support.server import say
from support.talk import run_vivace
from support.user import User
from support.wires import messages_reply


@pytest.fixture
def acme(server, monkeypatch):
    rows = (*PROVIDERS, Provider("Acme", "openai", server.url, "ACME_API_KEY"))
    for module in (selection, table):
        monkeypatch.setattr(module, "PROVIDERS", rows)


async def test_a_new_row_is_offered_at_first_run(acme, server, project):
    server.models = ["acme-1"]
    server.play(say("OK"))
    setup = await servers.provider(Options(project), User(answers=["Acme", "typed-key"]))
    endpoint = setup.endpoint
    assert (endpoint.base_url, endpoint.model, endpoint.api_key) == (
        server.url,
        "acme-1",
        "typed-key",
    )


def test_a_new_row_s_key_goes_only_to_its_own_url(acme, server, project, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "acme-key")
    config = load_config(project, is_trusted=True)
    assert find_endpoint(config, ModelChoice("m", server.url)).api_key == "acme-key"
    assert find_endpoint(config, ModelChoice("m", f"{server.url}/other")).api_key == ""


@pytest.mark.parametrize("key", ["", "a-key"])
def test_a_gateway_s_token_goes_as_a_bearer_token(server, project, key):
    server.play(messages_reply("Hi."))
    env = {"BASE_URL": server.url, "AUTH_TOKEN": "a-token", "MODEL": "m", "API_KEY": key}
    done = run_vivace(project, {f"ANTHROPIC_{name}": value for name, value in env.items()}, "Hello")
    assert (done.stdout, server.paths) == ("Hi.\n", ["/v1/messages"])
    assert server.headers[0].get_all("Authorization") == ["Bearer a-token"]
    assert server.headers[0]["x-api-key"] == (key or None)


def test_the_token_goes_to_no_other_server(server, project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "a-token")
    listed = {"modelProviders": {"anthropic": [{"id": "m", "baseUrl": server.url}]}}
    config = load_config(project, is_trusted=True, overrides=listed)
    assert find_endpoint(config, ModelChoice("m")).headers == {}


@pytest.mark.parametrize("row", [row for row in PROVIDERS if row.models], ids=lambda row: row.name)
def test_with_only_a_key_the_error_gives_flags_that_work(row, project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv(row.key_variable, "its-own")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    config = load_config(project, is_trusted=True)
    with pytest.raises(NoModelError) as caught:
        find_endpoint(config, ModelChoice())
    line = next(line for line in str(caught.value).splitlines() if f"for {row.name}," in line)
    words = line.partition(" add ")[2].split()
    flags = dict(zip(words[::2], words[1::2], strict=True))
    choice = ModelChoice(
        flags["--model"], flags.get("--openai-base-url"), auth_type=flags.get("--auth-type")
    )
    endpoint = find_endpoint(config, choice)
    assert (endpoint.model, endpoint.api_key) == (row.models[0], "its-own")
    assert endpoint.base_url.startswith(row.url)


def test_the_catalogue_knows_every_model_that_setup_offers():
    offered = [Endpoint(row.url, model) for row in PROVIDERS for model in row.models]
    assert [endpoint for endpoint in offered if not facts_of(endpoint).window] == []


def test_the_manual_lists_each_preset():
    lines = (Path(__file__).parents[2] / "docs/providers.md").read_text().splitlines()
    for row in PROVIDERS:
        if row.models and row.key_variable:
            assert any(row.key_variable in line and f"`{row.models[0]}`" in line for line in lines)


@pytest.mark.parametrize("generation", [{}, {"contextWindowSize": 8192}, {"quirks": "ollama"}])
def test_ollama_with_no_known_window_gets_a_warning(generation, project):
    settings = {"model": {"generationConfig": generation}}
    config = load_config(project, is_trusted=True, overrides=settings)
    find_endpoint(config, ModelChoice("qwen3:8b", "http://localhost:11434/v1"))  # sends nothing
    assert ("cuts a longer prompt" in "".join(config.warnings)) == (not generation)
