"""The model catalogue: its look-ups, its prices and the script that writes it."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import msgspec
import pytest

from vivace.core.events import Usage
from vivace.models.catalogue import FILE, ModelFacts, _find, facts_of
from vivace.models.endpoint import Endpoint
from vivace.models.price import Price
from vivace.models.quirks_table import quirks_of

GATEWAY, OPENAI = "https://gateway.example/v1", "https://api.openai.com/v1"
DASHSCOPE = "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("claude-sonnet-5", 1_000_000),
        ("qwen3.8-max", 991_808),
        ("glm-5.2", 1_000_000),
        ("qwen-max", 30_720),
        ("GLM-4.5", 128_000),
        ("codestral-latest", 128_000),
        ("anthropic/claude-opus-4.6", 1_000_000),
        ("z-ai/glm-4.5:free", 128_000),
        ("claude-sonnet-5-20991231", 1_000_000),
        ("gpt-5.6", 272_000),
        ("xx.anthropic.claude-sonnet-5-20991231-v1:0", 1_000_000),
        *((name, None) for name in ("unheard-of", "", "gpt", "#", "模型\ud800", "a\tb\n")),
    ],
)
def test_a_window_is_found_by_the_models_name_on_any_server(model, window):
    assert facts_of(Endpoint(GATEWAY, model)).window == window


@pytest.mark.parametrize(
    ("url", "model", "is_priced"),
    [
        (OPENAI, "gpt-5.6", True),
        (OPENAI, "claude-opus-5", False),
        (GATEWAY, "gpt-5.6", False),
        ("http://127.0.0.1:8000/v1", "gpt-5.6", False),
        ("https://api.openai.com.gateway.example/v1", "gpt-5.6", False),
        ("https://mine.openai.azure.com/openai/v1", "gpt-5.6", True),
        ("https://bedrock-runtime.us-east-1.amazonaws.com", "us.anthropic.claude-sonnet-4-6", True),
        ("https://us-east5-aiplatform.googleapis.com", "claude-opus-4-5@20251101", True),
        ("https://generativelanguage.googleapis.com/v1beta", "models/gemini-2.5-pro", True),
        (DASHSCOPE, "qwen3-coder-plus", True),
        ("https://coding-intl.dashscope.aliyuncs.com/v1", "qwen3-coder-plus", False),
        ("https://token-plan.cn-beijing.maas.aliyuncs.com/v1", "qwen3-coder-plus", False),
        ("https://api.z.ai/api/paas/v4", "glm-4.5", True),
        ("https://api.z.ai/api/coding/paas/v4", "glm-4.5", False),
        ("https://api.kimi.com/coding/v1", "kimi-k3", False),
    ],
)
def test_a_price_holds_only_on_the_service_that_charges_it(url, model, is_priced):
    assert (facts_of(Endpoint(url, model)).price is not None) is is_priced


def test_only_a_model_that_is_known_to_take_no_images_is_spared_them():
    assert not quirks_of(Endpoint(GATEWAY, "deepseek-v4-pro")).takes_images
    assert quirks_of(
        Endpoint(GATEWAY, "deepseek-v4-pro", quirks={"takesImages": True})
    ).takes_images
    assert quirks_of(Endpoint(GATEWAY, "unheard-of")).takes_images


def test_each_kind_of_token_has_its_price_by_size_and_tier():
    price = Price(2, 10, 0.2, 2.5, above={1000: Price(4, 20)}, tiers={"priority": Price(6, 30, 1)})
    assert price.of(Usage(1000, 100, 600, 200)) == pytest.approx((400 + 120 + 500 + 1000) / 1e6)
    assert price.of(Usage(1001, 0, 600)) == pytest.approx(4004 / 1e6)
    assert price.of(Usage(100, 10, 50, tier="priority")) == pytest.approx(650 / 1e6)


def test_every_line_can_be_found_and_the_source_is_credited():
    lines = Path(FILE).read_text().splitlines()
    assert "version 1" in lines[0] and "litellm" in lines[2] and "# MIT License" in lines
    for line in (line for line in lines if not line.startswith("#")):
        model, provider, written = line.split("\t")
        facts = msgspec.json.decode(written, type=ModelFacts)
        assert facts.price is None or (facts.price.input > 0 and facts.price.output > 0)
        with open(FILE, "rb") as file:
            assert _find(file, f"{model}\t{provider}") == facts


def test_the_script_turns_a_wheels_table_into_lines(tmp_path):
    chat = {"mode": "chat", "litellm_provider": "xai", "max_input_tokens": 9.0}
    table = {
        "xai/One": chat | {"input_cost_per_token": 1e-6, "output_cost_per_token": 3e-6},
        "xai/free": chat | {"input_cost_per_token": 0, "output_cost_per_token": 0},
        "xai/picture": chat | {"mode": "image_generation"},
    }
    with zipfile.ZipFile(tmp_path / "w.whl", "w") as wheel:
        wheel.writestr("litellm/model_prices_and_context_window_backup.json", json.dumps(table))
        wheel.writestr("litellm-9.dist-info/licenses/LICENSE", "MIT License\n\nIts text")
    script = Path(__file__).parents[2] / "scripts/model-catalogue"
    subprocess.run([sys.executable, script, "w.whl", "--output=out"], cwd=tmp_path, check=True)
    assert (tmp_path / "out").read_text().splitlines()[-3:] == [
        "# Its text",
        'free\txai\t{"window":9}',
        'one\txai\t{"window":9,"price":{"input":1.0,"output":3.0}}',
    ]
