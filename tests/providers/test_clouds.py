"""Which URL, API and key the settings give for a cloud. Nothing is sent."""

import pytest

from vivace.config.load import load_config
from vivace.core.errors import ConfigError
from vivace.providers.selection import endpoint_named

from support.clouds import endpoint_for

RESOURCE = "https://r.openai.azure.com"
GOOGLE = "https://generativelanguage.googleapis.com/v1beta"


@pytest.mark.parametrize("region", ["global", "us", "eu", "europe-west4"])
def test_vertex_s_hosts_are_those_of_the_sdk(project, region):
    from anthropic import AnthropicVertex

    env = {"GOOGLE_CLOUD_PROJECT": "p", "GOOGLE_CLOUD_LOCATION": region, "GOOGLE_MODEL": "claude-x"}
    sdk = AnthropicVertex(region=region, project_id="p", access_token="t")
    assert endpoint_for(project, env).url("/") == str(sdk.base_url)


@pytest.mark.parametrize(
    ("model", "url", "api"),
    [
        ("anthropic.claude-opus-5", "mantle.eu-west-1.api.aws/anthropic/v1", "anthropic"),
        ("global.anthropic.claude-opus-5", "runtime.eu-west-1.amazonaws.com", "anthropic"),
        ("anthropic.claude-opus-4-6-v1", "runtime.eu-west-1.amazonaws.com", "anthropic"),
        ("arn:aws:bedrock:us-west-2:1:profile/a", "runtime.us-west-2.amazonaws.com", "anthropic"),
        ("openai.gpt-6-sol", "mantle.eu-west-1.api.aws/openai/v1", "openai-responses"),
        ("openai.gpt-oss-120b", "mantle.eu-west-1.api.aws/v1", "openai"),
        ("openai.gpt-oss-120b-1:0", "runtime.eu-west-1.amazonaws.com/openai/v1", "openai"),
    ],
)
def test_a_bedrock_id_picks_the_service_and_the_api(project, model, url, api):
    endpoint = endpoint_for(project, {"AWS_REGION": "eu-west-1", "BEDROCK_MODEL": model})
    assert (endpoint.base_url, endpoint.api) == (f"https://bedrock-{url}", api)


@pytest.mark.parametrize(
    ("given", "model", "url", "api"),
    [
        ("/", "prod", f"{RESOURCE}/openai/v1", "openai-responses"),
        ("/openai/v1/responses", "prod", f"{RESOURCE}/openai/v1", "openai-responses"),
        ("/openai/v1/", "DeepSeek-V4", f"{RESOURCE}/openai/v1", "openai"),
        ("/openai/responses?api-version=1", "codex", f"{RESOURCE}/openai/v1", "openai-responses"),
        ("?api-version=1", "prod", f"{RESOURCE}/openai?api-version=1", "openai"),
        ("", "claude-opus-5", "https://r.services.ai.azure.com/anthropic/v1", "anthropic"),
    ],
)
def test_azure_s_endpoint_in_each_form(project, given, model, url, api):
    env = {"AZURE_OPENAI_ENDPOINT": RESOURCE + given, "AZURE_OPENAI_DEPLOYMENT": model}
    endpoint = endpoint_for(project, env | {"AZURE_OPENAI_API_KEY": "k"})
    assert (endpoint.base_url, endpoint.api, endpoint.api_key) == (url, api, "k")


@pytest.mark.parametrize(
    ("url", "cloud"),
    [
        (f"{RESOURCE}/openai/v1", "azure"),
        ("https://bedrock-mantle.us-east-2.api.aws/v1", "bedrock"),
        (f"{RESOURCE}.example.com/v1", None),
        ("https://bedrock-mantle.us-east-2.api.aws.example.com/v1", None),
    ],
)
def test_under_openai_only_a_cloud_s_own_host_gets_its_credentials(project, url, cloud):
    env = {"OPENAI_BASE_URL": url, "OPENAI_MODEL": "m", "BEDROCK_MODEL": "another-program-s"}
    endpoint = endpoint_for(project, env)
    assert (endpoint.base_url, endpoint.api) == (url, "openai")
    assert (endpoint.cloud and endpoint.cloud.name) == cloud


def test_a_cloud_s_key_does_not_follow_an_entry_to_another_host(project):
    env = {"AZURE_OPENAI_ENDPOINT": RESOURCE, "AZURE_OPENAI_API_KEY": "k"}
    for url, key in ((f"{RESOURCE}/openai/v1", "k"), ("https://other.openai.azure.com", "")):
        listed = {"azure": [{"id": "m", "baseUrl": url}]}
        endpoint = endpoint_for(project, env, model={"name": "m"}, modelProviders=listed)
        assert endpoint.api_key == key


def test_another_model_on_the_same_cloud_gets_its_own_api(project):
    env = {"GOOGLE_API_KEY": "k", "GOOGLE_MODEL": "gemini-3", "GOOGLE_CLOUD_PROJECT": "p"}
    config = load_config(project, is_trusted=True, overrides={"env": env})
    gemini = endpoint_for(project, env)
    claude = endpoint_named(config, "claude-opus-5", gemini)
    assert (claude.api, claude.api_key, claude.cloud.project) == ("anthropic", "", "p")
    back = endpoint_named(config, "gemini-3", claude)
    assert (back.api, back.base_url, back.api_key) == ("gemini", gemini.base_url, "k")


@pytest.mark.parametrize(
    ("generation", "url", "api"),
    [
        ({}, GOOGLE, "gemini"),
        ({"extra_body": {"reasoning_effort": "low"}}, f"{GOOGLE}/openai", "openai"),
    ],
)
def test_settings_for_gemini_s_chat_completions_keep_them(project, generation, url, api):
    env = {"GEMINI_API_KEY": "k", "GEMINI_MODEL": "gemini-3"}
    first = endpoint_for(project, env, generation)
    second = endpoint_named(load_config(project, is_trusted=True), "gemini:gemini-4", first)
    assert (first.base_url, first.api) == (second.base_url, second.api) == (url, api)


@pytest.mark.parametrize(
    ("env", "model", "said"),
    [
        ({}, "bedrock:m", "Set AWS_REGION"),
        ({"AWS_REGION": "example.com/"}, "bedrock:m", "AWS_REGION must be a region"),
        ({"GOOGLE_CLOUD_LOCATION": "a b"}, "vertex-ai:m", "GOOGLE_CLOUD_LOCATION must be"),
        ({}, "azure:m", "Set AZURE_OPENAI_ENDPOINT"),
        ({"AZURE_OPENAI_ENDPOINT": "r"}, "azure:m", "must look like https://"),
        ({"AZURE_OPENAI_ENDPOINT": f"{RESOURCE}/openai/deployments/d"}, "azure:m", "api-version"),
    ],
)
def test_what_is_missing_is_named(project, env, model, said):
    with pytest.raises(ConfigError, match=said):
        endpoint_for(project, env, model={"name": model})


def test_the_profile_s_region_is_read_from_a_file_as_people_save_it(project, home):
    (home / ".aws").mkdir()
    text = "\ufeff# mine\r\n[default]\r\nRegion = eu-north-1 # near\r\ns3 =\r\n  a = 1\r\n"
    (home / ".aws/config").write_text(text, newline="")
    assert endpoint_for(project, {"BEDROCK_MODEL": "m"}).cloud.region == "eu-north-1"


def test_a_gateway_s_id_that_begins_like_a_cloud_stays_on_the_gateway(project):
    env = {"OPENAI_BASE_URL": "https://gateway.example/v1", "OPENAI_MODEL": "azure:gpt-4o"}
    endpoint = endpoint_for(project, env)
    assert (endpoint.host, endpoint.model) == ("gateway.example", "azure:gpt-4o")
    assert endpoint_for(project, env, model={"name": env.pop("OPENAI_MODEL")}) == endpoint


def test_the_base_url_variable_of_google_s_sdk_is_read(project):
    env = {
        "GEMINI_API_KEY": "k",
        "GEMINI_MODEL": "m",
        "GOOGLE_GEMINI_BASE_URL": "https://g.example",
    }
    endpoint = endpoint_for(project, env)
    assert (endpoint.base_url, endpoint.api_key) == ("https://g.example/v1beta", "k")


def test_a_vertex_entry_with_gemini_s_host_reaches_vertex(project):
    entry = {"id": "m", "envKey": "GOOGLE_API_KEY", "baseUrl": GOOGLE.removesuffix("/v1beta")}
    settings = {"model": {"name": "m"}, "modelProviders": {"vertex-ai": [entry]}}
    endpoint = endpoint_for(project, {"GOOGLE_API_KEY": "k"}, **settings)
    assert (endpoint.host, endpoint.api_key) == ("aiplatform.googleapis.com", "k")
