import os

import pytest

from vivace.config.load import load_config
from vivace.core.errors import ConfigError
from vivace.core.events import Usage
from vivace.models.quirks_table import quirks_of
from vivace.providers.selection import (
    ModelChoice,
    NoModelError,
    endpoint_named,
    fallback_endpoints,
    find_endpoint,
    known_models,
)

A, B = "https://a.example/v1", "https://b.example/v1"
OPENAI = {"OPENAI_BASE_URL": A, "OPENAI_API_KEY": "key-a", "OPENAI_MODEL": "m"}
ANTHROPIC = {"ANTHROPIC_API_KEY": "key-claude", "ANTHROPIC_MODEL": "claude-x"}
GEMINI = {"GEMINI_API_KEY": "key-gemini", "GEMINI_MODEL": "gemini-x"}
ON_A = ("openai", A, "m", "key-a")
ON_CLAUDE = ("anthropic", "https://api.anthropic.com/v1", "claude-x", "key-claude")
GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta"
PROVIDERS = {
    "openai": [
        {"id": "big", "baseUrl": B, "envKey": "B_KEY", "wireApi": "responses"},
        {"id": "keyless", "baseUrl": B},
        {"id": "both", "baseUrl": A},
        {"id": "painter", "imageOnly": True},
    ],
    "lab": [{"id": "both", "baseUrl": "https://b.example/claude", "envKey": "B_KEY"}],
    "unmapped": [{"id": "lost"}],
}
LISTED = {"modelProviders": PROVIDERS, "providerProtocol": {"lab": "anthropic"}}


@pytest.fixture
def configure(project, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return lambda env, **settings: load_config(
        project, is_trusted=True, overrides={"env": env} | settings
    )


def found(config, **flags):
    return find_endpoint(config, ModelChoice(**flags))


def place(endpoint):
    return endpoint.api, endpoint.base_url, endpoint.model, endpoint.api_key


def auth(**fields):
    return {"security": {"auth": fields}}


def generation(**fields):
    return {"model": {"generationConfig": fields}}


@pytest.mark.parametrize(
    ("env", "settings", "flags", "expected"),
    [
        (OPENAI | ANTHROPIC, {}, {}, ON_A),
        (ANTHROPIC, {}, {}, ON_CLAUDE),
        (ANTHROPIC | GEMINI, {}, {}, ("gemini", GEMINI_URL, "gemini-x", "key-gemini")),
        (OPENAI | ANTHROPIC, auth(selectedType="anthropic"), {}, ON_CLAUDE),
        (OPENAI | ANTHROPIC, auth(selectedType="qwen-oauth"), {"auth_type": "openai"}, ON_A),
        (OPENAI | ANTHROPIC, {}, {"model": "anthropic:claude-x"}, ON_CLAUDE),
        (OPENAI, {}, {"model": "qwen3:8b"}, ("openai", A, "qwen3:8b", "key-a")),
        (OPENAI, {}, {"auth_type": "openai-responses"}, ("openai-responses", *ON_A[1:])),
        (OPENAI | {"OPENAI_BASE_URL": A + "/chat/completions/"}, {}, {}, ON_A),
        (ANTHROPIC | {"ANTHROPIC_BASE_URL": ON_CLAUDE[1] + "/"}, {}, {}, ON_CLAUDE),
        ({}, auth(baseUrl=A, apiKey="key-a") | {"model": {"name": "m"}}, {}, ON_A),
        (ANTHROPIC, {}, {"base_url": A, "api_key": "key-a", "model": "m"}, ON_A),
        (OPENAI | {"B_KEY": "b"}, LISTED, {"model": "big"}, ("openai-responses", B, "big", "b")),
        (OPENAI, LISTED, {"model": "both"}, ("openai", A, "both", "key-a")),
    ],
)
def test_flags_variables_and_settings_choose_the_endpoint(
    configure, env, settings, flags, expected
):
    assert place(found(configure(env, **settings), **flags)) == expected


@pytest.mark.parametrize(
    ("env", "settings", "flags"),
    [
        (OPENAI, LISTED, {"model": "keyless"}),
        (OPENAI, {}, {"base_url": B}),
        ({"OPENAI_BASE_URL": B}, auth(baseUrl=A, apiKey="key-a"), {"model": "m"}),
        ({"ANTHROPIC_BASE_URL": B}, auth(apiKey="key-a"), {"model": "anthropic:m", "api_key": "k"}),
    ],
)
def test_a_key_goes_only_to_its_own_server(configure, env, settings, flags):
    endpoint = found(configure(env, **settings), **flags)
    assert (endpoint.base_url, endpoint.api_key) == (B, "")


@pytest.mark.parametrize(
    ("env", "settings", "said"),
    [
        ({}, auth(selectedType="qwen-oauth"), "Qwen OAuth.*--auth-type openai"),
        ({}, auth(selectedType="claude"), "'claude' is not an auth type"),
        ({}, {"model": {"name": "gemini:g"}}, "GEMINI_API_KEY is not set"),
        ({}, LISTED | {"model": {"name": "big"}}, "B_KEY is not set"),
        (OPENAI | {"OPENAI_BASE_URL": "me:s3cret@a.example"}, {}, "not 'a.example'"),
        (OPENAI | {"OPENAI_API_KEY": "s3cret\nx"}, {}, "API key has a character"),
        (OPENAI, {"proxy": "http://me:s3cret@host:port"}, "proxy must look like"),
        (OPENAI | {"QWEN_CODE_MAX_OUTPUT_TOKENS": "8k"}, {}, "whole number"),
        (OPENAI, generation(customHeaders={"a b": "s3cret"}), "'a b'"),
        (OPENAI, generation(quirks="vlm"), "names no row.*vllm"),
        (OPENAI, generation(quirks={"alternate": True}), "unknown field `alternate`"),
        (OPENAI, generation(quirks={"callId": "["}), "quirks cannot be used"),
    ],
)
def test_what_cannot_work_is_explained(configure, env, settings, said):
    with pytest.raises(ConfigError, match=said) as caught:
        found(configure(env, **settings))
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("env", [{}, {"OPENAI_MODEL": "m"}])
def test_a_model_needs_a_name_and_a_server(configure, env):
    with pytest.raises(NoModelError):
        found(configure(env))
    assert "s3cret" not in repr(ModelChoice("m", "https://me:s3cret@a.example", "s3cret"))


def test_generation_settings_reach_the_endpoint_but_no_entry(configure):
    settings = generation(
        samplingParams={"max_tokens": 9},
        extra_body={"top_k": 1},
        customHeaders={"X-Id": "${session_id}"},
        reasoning={"effort": "low"},
        enableCacheControl=False,
        modalities={"image": False},
        quirks={"row": "openai", "mustAlternate": True},
        timeout=0,
    )
    env = OPENAI | {"QWEN_CODE_MAX_OUTPUT_TOKENS": "77", "QWEN_CODE_UNATTENDED_RETRY": "TRUE"}
    config = configure(env, **settings, **LISTED)
    endpoint = found(config, auth_type="openai-responses", model="gpt-6")
    assert endpoint.extra_body == {"max_output_tokens": 9, "top_k": 1}
    assert (endpoint.headers, endpoint.effort) == ({"X-Id": "${session_id}"}, "low")
    assert endpoint.max_output_tokens == 77
    assert endpoint.retry_policy.outwaits_busy and endpoint.retry_policy.first_event_s is None
    quirks = quirks_of(endpoint)
    assert quirks.has_websocket and quirks.must_alternate
    assert not quirks.marks_cache and not quirks.takes_images
    listed = found(config, model="keyless")
    assert (listed.extra_body, listed.headers, listed.row) == ({}, {}, None)
    assert found(configure(OPENAI, model={"reasoningEffort": "max"})).effort == "max"


@pytest.mark.parametrize(
    ("model", "fields", "window"),
    [
        ("unheard-of", {}, 200_000),
        ("qwen3.5-plus", {}, 991_808),
        ("Qwen/Qwen3.5-27B", {}, 262_144),
        ("openai/gpt-5.2", {}, 272_000),
        ("qwen3:8b", {"quirks": "ollama"}, 4096),
        ("qwen3:8b", {"quirks": "ollama", "contextWindowSize": 32_000}, 32_000),
    ],
)
def test_the_window_comes_from_the_setting_the_row_or_the_name(configure, model, fields, window):
    assert found(configure(OPENAI, **generation(**fields)), model=model).context_window == window


def test_a_proxy_from_the_environment_spares_loopback(configure):
    config = configure(OPENAI | {"HTTPS_PROXY": "proxy.example:8080"})
    assert found(config).network.proxy == "http://proxy.example:8080"
    assert found(config, base_url="https://127.0.0.1/v1").network.proxy is None


def test_other_models_are_named_from_the_current_one(configure):
    prices = {"gpt-5": {"inputPerMillionTokens": 2, "outputPerMillionTokens": 10}}
    config = configure(ANTHROPIC | {"B_KEY": "b"}, **LISTED, modelPricing=prices)
    current = found(config, model="m", base_url=A, api_key="key-a", is_insecure=True)
    beside = endpoint_named(config, "gpt-5", current)
    assert (place(beside), beside.context_window) == (("openai", A, "gpt-5", "key-a"), 272_000)
    assert current.price is None and beside.price.of(Usage(1_000_000, 100_000)) == 3
    assert place(endpoint_named(config, "anthropic:claude-x", current)) == ON_CLAUDE
    assert place(endpoint_named(config, "both", current)) == ("openai", A, "both", "key-a")
    assert endpoint_named(config, "keyless", current).api_key == ""
    lab = endpoint_named(config, "anthropic:both", current)
    assert place(lab) == ("anthropic", "https://b.example/claude/v1", "both", "b")
    assert lab.network.is_insecure


def test_models_are_listed_for_picking_for_speed_and_for_falling_back(configure):
    config = configure(OPENAI, **LISTED, fastModel="quick", modelFallbacks="m, x,,x, keyless,y,z")
    current = found(config)
    assert known_models(config)[:5] == ["big", "keyless", "openai:both", "anthropic:both", "quick"]
    assert ["unmapped" in warning for warning in config.warnings] == [True]
    assert [e.model for e in fallback_endpoints(config, current)] == ["x", "keyless", "y"]
    assert config.warnings[-1].endswith("and not z.")
    assert endpoint_named(config, config.settings.fast_model, current).model == "quick"
