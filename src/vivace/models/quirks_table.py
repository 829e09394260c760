"""The quirks of each known server and model. One that is unconfirmed has its safe value."""

import re

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from vivace.core.errors import ConfigError
from vivace.models.catalogue import facts_of
from vivace.models.endpoint import Api, CloudName, Endpoint
from vivace.models.quirks import EFFORT, SESSION, Quirks


class ServerProfile(Struct, frozen=True):
    """A server's quirks, and the patterns that say which endpoints they apply to."""

    name: str
    api: Api
    quirks: Quirks
    source: str
    host: str = ""  # a pattern for the end of the host; without one, it is chosen by name only
    model: str = ""  # a pattern for a part of the model's name
    cloud: CloudName | None = None  # in place of a host


CHAT = Quirks()
RESPONSES = Quirks(
    call_id=".{1,64}",
    body={},
    output_cap="max_output_tokens",
    effort={"reasoning": {"effort": EFFORT}},
    warming={"max_output_tokens": 16},  # the least that OpenAI accepts
)
MESSAGES = Quirks(
    call_id="[a-zA-Z0-9_-]{1,64}",
    body={},
    effort={"thinking": {"type": "adaptive"}, "output_config": {"effort": EFFORT}},
    effort_levels=("low", "medium", "high", "xhigh", "max"),
    no_thinking={"thinking": {"type": "disabled"}},
)
DASHSCOPE = Quirks(
    must_alternate=False,
    body=CHAT.body | {"parallel_tool_calls": True, "preserve_thinking": True},
    no_thinking={"enable_thinking": False},
    marks_cache=True,
)
# Without tools, GLM answers content in parts as if it were blank (QwenLM/qwen-code#5599).
DASHSCOPE_GLM = replace(DASHSCOPE, parts_need_tools=True)
OPENAI_CHAT = Quirks(
    priority={"service_tier": "priority"},
    must_alternate=False,
    call_id=".{1,40}",
    body=CHAT.body | {"prompt_cache_key": SESSION},
    output_cap="max_completion_tokens",
    no_thinking={"reasoning_effort": "none"},
    warming=None,
    cache_survives_no_calls=True,
    writes_calls_as_text=False,
)
OPENAI = replace(
    RESPONSES,
    priority=OPENAI_CHAT.priority,
    must_alternate=False,
    body={"prompt_cache_key": SESSION, "include": ["reasoning.encrypted_content"]},
    no_thinking={"reasoning": {"effort": "none"}},
    cache_survives_no_calls=True,
    has_websocket=True,
    writes_calls_as_text=False,
)
GPT = replace(RESPONSES, body=OPENAI.body, no_thinking=OPENAI.no_thinking)
NEW_OPENAI = replace(
    OPENAI,
    marks_cache=True,
    cache_lifetime_s=1800,
    warming={"prompt_cache_options": {"prewarm": True}},
)
CLAUDE = replace(MESSAGES, marks_cache=True, writes_calls_as_text=False)
ANTHROPIC = replace(
    CLAUDE,
    priority={"speed": "fast"},
    must_alternate=False,
    tool_fields={"eager_input_streaming": True},
    warming={"max_tokens": 0, "stream": False},
    takes_bearer=False,
)
GEMINI = Quirks(
    unsigned_call={
        "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
    },
    no_thinking={"reasoning_effort": "low"},  # the newer models cannot stop
    warming=None,
    writes_calls_as_text=False,
)
GEMINI_OWN = Quirks(
    priority=OPENAI_CHAT.priority,
    unsigned_call={"thoughtSignature": "skip_thought_signature_validator"},
    body={"thinking_config": {"include_thoughts": True}},
    effort={"thinking_config": {"thinking_level": EFFORT}},
    effort_levels=("low", "medium", "high"),
    no_thinking={"thinking_config": {"thinking_level": "low"}},
    warming=None,
    writes_calls_as_text=False,
)
GEMINI_FLASH_2_5 = replace(
    GEMINI_OWN, no_thinking={"thinking_config": {"thinking_budget": 0, "include_thoughts": False}}
)
GEMINI_UNTHINKING = replace(GEMINI_OWN, body={}, effort={}, no_thinking={})
CLOUD_CLAUDE = replace(CLAUDE, must_alternate=False, takes_bearer=False)
CLOUD_RESPONSES = replace(OPENAI, has_websocket=False)
DEEPSEEK = Quirks(
    must_alternate=False,
    needs_reasoning=True,
    no_thinking={"thinking": {"type": "disabled"}},
    cache_lifetime_s=3600,
    warming=None,  # only a whole earlier request matches
)
GEMINI_CAN_STOP = replace(GEMINI, no_thinking={"reasoning_effort": "none"})
OPENROUTER = Quirks(
    priority=OPENAI_CHAT.priority,
    body=CHAT.body | {"session_id": SESSION},
    effort={"reasoning": {"effort": EFFORT}},
    no_thinking={"reasoning": {"effort": "none"}},
)
MISTRAL = Quirks(call_id="[a-zA-Z0-9]{9}")
# Without `preserve_thinking`, Qwen's templates rewrite earlier replies at each user message.
LOCAL = Quirks(
    body=CHAT.body | {"chat_template_kwargs": {"preserve_thinking": True}},
    no_thinking={"chat_template_kwargs": {"enable_thinking": False, "thinking": False}},
    cache_lifetime_s=3600,  # really until it is evicted
)
# Qwen's switch acts at the end of the prompt. That of other templates may act at its start.
LOCAL_QWEN = replace(LOCAL, cache_survives_no_thinking=True)
VLLM = replace(LOCAL, cache_survives_no_calls=True)
VLLM_QWEN = replace(LOCAL_QWEN, cache_survives_no_calls=True)
LLAMA_CPP = replace(LOCAL, body=LOCAL.body | {"parallel_tool_calls": True, "return_progress": True})
# At llama.cpp's own temperature, 0.8, SmolLM often picks the wrong tool.
LLAMA_CPP_SMOL = replace(LLAMA_CPP, body=LLAMA_CPP.body | {"temperature": 0.2}, needs_primer=True)
LLAMA_CPP_QWEN = replace(LOCAL_QWEN, body=LLAMA_CPP.body)
# It may cut a long prompt without a word, so its smallest default window is assumed.
OLLAMA = Quirks(context_window=4096, no_thinking={"reasoning_effort": "none"})

ALIBABA_DOCS = "https://www.alibabacloud.com/help/en/model-studio/context-cache"
OPENAI_DOCS = "https://developers.openai.com/api/docs/guides/prompt-caching"
ANTHROPIC_DOCS = "https://platform.claude.com/docs/en/build-with-claude/prompt-caching"
GEMINI_DOCS = "https://ai.google.dev/gemini-api/docs/openai"
GEMINI_OWN_DOCS = "https://ai.google.dev/gemini-api/docs/thought-signatures"
AZURE_DOCS = "https://learn.microsoft.com/azure/ai-foundry/openai/how-to/prompt-caching"
BEDROCK_DOCS = "https://docs.aws.amazon.com/bedrock/latest/userguide/models-api-compatibility.html"
DEEPSEEK_DOCS = "https://api-docs.deepseek.com/guides/thinking_mode"
OPENROUTER_DOCS = "https://openrouter.ai/docs/guides/best-practices/prompt-caching"
VLLM_DOCS = "https://docs.vllm.ai/en/stable/features/reasoning_outputs/"
SGLANG_CODE = "https://github.com/sgl-project/sglang/tree/main/python/sglang/srt/entrypoints/openai"
LLAMA_CPP_DOCS = "https://github.com/ggml-org/llama.cpp/blob/master/tools/server/README.md"
OLLAMA_DOCS = "https://docs.ollama.com/api/openai-compatibility"
MISTRAL_CODE = "https://github.com/mistralai/mistral-common"

ALIBABA = r"(dashscope(-\w+)?|maas)\.aliyuncs\.com"
CODING_PLAN = rf"coding(-intl)?\.{ALIBABA}"
NEEDS_REASONING = r"kimi|deepseek-(v[4-9]|flash|reasoner)"  # on chat completions, on any host
OPENAI_HOST, ROUTER = r"api\.openai\.com", r"openrouter\.ai"
BEFORE_THINKING = r"gemini-(1\.|2\.0)"
FROM_GPT_5_6 = r"gpt-(5\.([6-9]|\d\d)|[6-9])"

# The first profile that matches is used.
ROWS = (
    ServerProfile("dashscope-coding", "openai", DASHSCOPE_GLM, ALIBABA_DOCS, CODING_PLAN, "glm"),
    ServerProfile("dashscope-coding", "openai", DASHSCOPE, ALIBABA_DOCS, CODING_PLAN),
    ServerProfile("dashscope", "openai", DASHSCOPE_GLM, ALIBABA_DOCS, ALIBABA, "glm"),
    ServerProfile("dashscope", "openai", DASHSCOPE, ALIBABA_DOCS, ALIBABA),
    ServerProfile(
        "dashscope", "anthropic", replace(MESSAGES, marks_cache=True), ALIBABA_DOCS, ALIBABA
    ),
    ServerProfile(
        "gemini",
        "openai",
        GEMINI_CAN_STOP,
        GEMINI_DOCS,
        r"generativelanguage\.googleapis\.com",
        r"2\.5-flash",
    ),
    ServerProfile("openai", "openai", OPENAI_CHAT, OPENAI_DOCS, OPENAI_HOST),
    ServerProfile("openai", "openai-responses", NEW_OPENAI, OPENAI_DOCS, OPENAI_HOST, FROM_GPT_5_6),
    ServerProfile("openai", "openai-responses", OPENAI, OPENAI_DOCS, OPENAI_HOST),
    ServerProfile("anthropic", "anthropic", ANTHROPIC, ANTHROPIC_DOCS, r"api\.anthropic\.com"),
    ServerProfile("gemini", "openai", GEMINI, GEMINI_DOCS, r"generativelanguage\.googleapis\.com"),
    ServerProfile("gemini", "gemini", GEMINI_FLASH_2_5, GEMINI_OWN_DOCS, ".*", r"2\.5-flash"),
    ServerProfile("gemini", "gemini", GEMINI_UNTHINKING, GEMINI_OWN_DOCS, ".*", BEFORE_THINKING),
    ServerProfile("gemini", "gemini", GEMINI_OWN, GEMINI_OWN_DOCS, ".*"),
    ServerProfile("vertex-ai", "anthropic", CLOUD_CLAUDE, ANTHROPIC_DOCS, cloud="vertex-ai"),
    ServerProfile("bedrock", "anthropic", CLOUD_CLAUDE, ANTHROPIC_DOCS, cloud="bedrock"),
    ServerProfile("bedrock", "openai-responses", CLOUD_RESPONSES, BEDROCK_DOCS, cloud="bedrock"),
    ServerProfile("azure", "anthropic", CLOUD_CLAUDE, ANTHROPIC_DOCS, cloud="azure"),
    ServerProfile("azure", "openai-responses", CLOUD_RESPONSES, AZURE_DOCS, cloud="azure"),
    ServerProfile("azure", "openai", OPENAI_CHAT, AZURE_DOCS, "", r"gpt-[5-9]|^o\d", "azure"),
    ServerProfile("deepseek", "openai", DEEPSEEK, DEEPSEEK_DOCS, r"api\.deepseek\.com"),
    ServerProfile(
        "openrouter",
        "openai",
        replace(OPENROUTER, marks_cache=True),
        OPENROUTER_DOCS,
        ROUTER,
        "^(anthropic|qwen)/",
    ),
    ServerProfile("openrouter", "openai", OPENROUTER, OPENROUTER_DOCS, ROUTER),
    ServerProfile("vllm", "openai", VLLM_QWEN, VLLM_DOCS, model="qwen3"),
    ServerProfile("vllm", "openai", VLLM, VLLM_DOCS),
    ServerProfile("sglang", "openai", LOCAL_QWEN, SGLANG_CODE, model="qwen3"),
    ServerProfile("sglang", "openai", LOCAL, SGLANG_CODE),
    ServerProfile("llama.cpp", "openai", LLAMA_CPP_QWEN, LLAMA_CPP_DOCS, model="qwen3"),
    ServerProfile("llama.cpp", "openai", LLAMA_CPP_SMOL, LLAMA_CPP_DOCS, model="smollm[23]"),
    ServerProfile("llama.cpp", "openai", LLAMA_CPP, LLAMA_CPP_DOCS),
    ServerProfile("ollama", "openai", OLLAMA, OLLAMA_DOCS),
    # These match by the model, on any host. Unmarked, Claude behind a gateway caches nothing.
    ServerProfile("claude", "anthropic", CLAUDE, ANTHROPIC_DOCS, ".*", "claude"),
    ServerProfile("gpt", "openai-responses", GPT, OPENAI_DOCS, ".*", "gpt-[5-9]"),
    ServerProfile("mistral", "openai", MISTRAL, MISTRAL_CODE, ".*", "(mi|dev|code|magi|mini)stral"),
)
PLAIN: dict[Api, Quirks] = {
    "openai": CHAT,
    "gemini": GEMINI_UNTHINKING,
    "openai-responses": RESPONSES,
    "anthropic": MESSAGES,
}


def quirks_of(endpoint: Endpoint) -> Quirks:
    names = sorted({"plain", *(row.name for row in ROWS)})
    if endpoint.row and endpoint.row not in names:
        raise ConfigError(f"quirks names no row: {endpoint.row!r}. They are: {', '.join(names)}.")
    quirks = next((row.quirks for row in ROWS if _matches(row, endpoint)), PLAIN[endpoint.api])
    if facts_of(endpoint).images is False:
        quirks = replace(quirks, takes_images=False)
    if endpoint.api == "openai" and re.search(NEEDS_REASONING, endpoint.model.lower()):
        quirks = replace(quirks, needs_reasoning=True)
    if endpoint.cloud and endpoint.cloud.name == "vertex-ai":
        quirks = replace(quirks, priority={})  # there a header asks for it, and no field
    if not endpoint.quirks:
        return quirks
    try:
        quirks = msgspec.convert(msgspec.to_builtins(quirks) | endpoint.quirks, Quirks)
        re.compile(quirks.call_id)
    except (msgspec.ValidationError, re.error) as error:
        raise ConfigError(f"generationConfig.quirks cannot be used: {error}.") from None
    return quirks


def usual_window(endpoint: Endpoint) -> int | None:
    return quirks_of(endpoint).context_window or facts_of(endpoint).window


def _matches(row: ServerProfile, endpoint: Endpoint) -> bool:
    if row.api != endpoint.api:
        return False
    if endpoint.row and row.name != endpoint.row:
        return False
    if row.model and not re.search(row.model, endpoint.model.lower()):
        return False
    if row.cloud and endpoint.cloud and row.cloud == endpoint.cloud.name:
        return True
    return bool(endpoint.row or (row.host and re.search(rf"(^|\.){row.host}$", endpoint.host)))
