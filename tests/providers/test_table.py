import pytest

from vivace.commands.first_run import servers
from vivace.config.load import load_config
from vivace.providers import selection
from vivace.providers.selection import ModelChoice, find_endpoint
from vivace.providers.table import PROVIDERS, Provider
from vivace.runtime.options import Options

from support.user import User


@pytest.fixture
def acme(server, monkeypatch):
    rows = (*PROVIDERS, Provider("Acme", "openai", server.url, "ACME_API_KEY"))
    for module in (selection, servers):
        monkeypatch.setattr(module, "PROVIDERS", rows)


async def test_a_new_row_is_offered_at_first_run(acme, server, project):
    server.models = ["acme-1"]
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
