"""Finds the URL and the API of a model on Vertex AI, Bedrock or Azure. It imports no SDK."""

import os
import re
from collections.abc import Mapping
from urllib.parse import urlencode, urlsplit

from msgspec.structs import replace

from vivace.core.errors import ConfigError
from vivace.models.endpoint import Api, Cloud, CloudName, Endpoint
from vivace.providers.connection import checked_url, first

Env = Mapping[str, str]
PREFIXES: dict[CloudName, str] = {"vertex-ai": "GOOGLE_", "bedrock": "AWS_", "azure": "AZURE_"}
AZURE_HOST = r".+\.(openai|cognitiveservices|services\.ai)\.azure\.com"
BEDROCK_HOST = (
    r"(?:.+\.)?bedrock-(mantle|runtime)(?:-fips)?\.([a-z0-9-]+)\."
    r"(?:api\.aws|(?:vpce\.)?amazonaws\.com)"
)
# Only the runtime knows ARNs, inference profiles such as `us.`, and ids with a version.
RUNTIME_ID = r"^arn:|^(global|[a-z]{2}|apac|us-gov)\.|:\d+$|-v\d+$"
CLAUDE = r"(?i)claude|anthropic"
RESPONSES_ON_BEDROCK = r"openai\.gpt-(?!oss)"
CHAT_ON_AZURE = r"(?i)deepseek|llama|stral|grok|kimi|phi-|qwen|glm|cohere|gpt-oss|model-router"


def on_cloud(name: CloudName, asked: Endpoint, wire_api: Api | None, env: Env) -> Endpoint:
    """Completes an endpoint that has its model, any key, and any URL that the user named."""
    cloud = Cloud(name, variables=_variables(name, env), named_url=asked.base_url)
    asked = replace(asked, base_url=asked.base_url and checked_url(asked.base_url, name))
    place = {"vertex-ai": _on_vertex, "bedrock": _on_bedrock, "azure": _on_azure}[name]
    return place(replace(asked, auth_type=name), cloud, wire_api, env)


def with_cloud_of_host(endpoint: Endpoint, env: Env) -> Endpoint:
    """Recognises a cloud's own URL under another auth type, such as `openai`."""
    if re.fullmatch(AZURE_HOST, endpoint.host):
        return replace(endpoint, cloud=Cloud("azure", variables=_variables("azure", env)))
    if found := re.fullmatch(BEDROCK_HOST, endpoint.host):
        variables, is_runtime = _variables("bedrock", env), found[1] == "runtime"
        cloud = Cloud("bedrock", found[2], variables=variables, is_runtime=is_runtime)
        return replace(endpoint, cloud=cloud)
    return endpoint


def _on_vertex(asked: Endpoint, cloud: Cloud, _: Api | None, env: Env) -> Endpoint:
    api: Api = "gemini"
    projects, regions = ["GOOGLE_CLOUD_PROJECT"], ["GOOGLE_CLOUD_LOCATION"]
    if re.search(CLAUDE, asked.model):
        api, asked = "anthropic", replace(asked, api_key="")  # a key is good only for Gemini
        projects.insert(0, "ANTHROPIC_VERTEX_PROJECT_ID")
        regions.insert(0, "CLOUD_ML_REGION")
    if asked.api_key:  # it stands for its project, and is used on the global host
        projects = regions = []
    region = _region(env, *regions) or "global"
    if region in ("us", "eu"):
        host = f"aiplatform.{region}.rep.googleapis.com"
    else:
        host = f"{region}-aiplatform.googleapis.com".removeprefix("global-")
    url = asked.base_url or f"https://{host}"
    if not re.search(r"/v1(beta1)?(/|$)", urlsplit(url).path):
        url = replace(asked, base_url=url).url("/v1beta1" if api == "gemini" else "/v1")
    cloud = replace(cloud, region=region, project=first(env, *projects) or "")
    return replace(asked, base_url=url, api=api, cloud=cloud)


def _on_bedrock(asked: Endpoint, cloud: Cloud, wire_api: Api | None, env: Env) -> Endpoint:
    model, known_host = asked.model, re.fullmatch(BEDROCK_HOST, asked.host)
    is_runtime = known_host[1] == "runtime" if known_host else bool(re.search(RUNTIME_ID, model))
    stated = known_host or re.match(r"arn:([\w-]+):bedrock:([a-z0-9-]+):", model)
    region = stated[2] if stated else _aws_region(env)
    if not region and not (asked.base_url and asked.api_key):
        raise ConfigError("Bedrock needs a region. Set AWS_REGION, such as us-east-1.")
    api: Api
    if not wire_api and (re.search(CLAUDE, model) or model.startswith("arn:")):
        api, path = "anthropic", "" if is_runtime else "/anthropic/v1"
    elif re.search(RESPONSES_ON_BEDROCK, model):
        api, path = wire_api or "openai-responses", "/openai/v1"
    else:
        api, path = wire_api or "openai", "/openai/v1" if is_runtime else "/v1"
    host = f"runtime.{region}.amazonaws.com" if is_runtime else f"mantle.{region}.api.aws"
    root = _without_path(asked.base_url, r"(/anthropic(/v1)?|(/openai)?/v1)")
    url = replace(asked, base_url=root or f"https://bedrock-{host}").url(path)
    cloud = replace(cloud, region=region, is_runtime=is_runtime)
    return replace(asked, base_url=url, api=api, cloud=cloud)


def _aws_region(env: Env) -> str:
    """Reads the region from the variables, or else from the profile."""
    if region := _region(env, "AWS_REGION", "AWS_DEFAULT_REGION"):
        return region
    import configparser

    file = os.path.expanduser(first(env, "AWS_CONFIG_FILE") or "~/.aws/config")
    profile = first(env, "AWS_PROFILE") or "default"
    config = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
    try:
        config.read(file, encoding="utf-8-sig")
    except (configparser.Error, ValueError):
        raise ConfigError(f"{file} cannot be read. Mend it, or set AWS_REGION.") from None
    found = (config.get(name, "region", fallback="") for name in (f"profile {profile}", profile))
    source = f"The region in {file}"
    return _region({source: next(filter(None, found), "")}, source)


def _on_azure(asked: Endpoint, cloud: Cloud, wire_api: Api | None, env: Env) -> Endpoint:
    if not asked.base_url:
        raise ConfigError(
            "Azure needs its URL. Set AZURE_OPENAI_ENDPOINT, such as https://NAME.openai.azure.com."
        )
    key = asked.api_key or cloud.variables.get("AZURE_OPENAI_AD_TOKEN", "")
    asked, parts = replace(asked, api_key=key, cloud=cloud), urlsplit(asked.base_url)
    root = _without_path(asked.base_url, r"/(openai|anthropic)(/v1|/deployments/[^/]+)?")
    base, _, query = root.partition("?")
    if "/anthropic" in parts.path or (re.search(CLAUDE, asked.model) and not wire_api):
        base = base.replace(".openai.azure.com", ".services.ai.azure.com")
        return replace(asked, base_url=f"{base}/anthropic/v1", api="anthropic")
    if re.search(
        r"/responses/?(\?|$)", cloud.named_url
    ):  # the portal's URI, with a preview version
        return replace(asked, base_url=f"{base}/openai/v1", api=wire_api or "openai-responses")
    is_chat = bool(re.search(CHAT_ON_AZURE, asked.model))
    version = first(env, "OPENAI_API_VERSION", "AZURE_OPENAI_API_VERSION")
    if version and not query and not parts.path.endswith("/v1"):
        query = urlencode({"api-version": version})
    if "/deployments/" in parts.path:
        if not query:
            raise ConfigError(
                "This form of Azure's URL needs ?api-version=, or OPENAI_API_VERSION."
            )
        url, is_chat = asked.base_url.partition("?")[0], True
    elif "api-version=" in query and not parts.path.endswith("/v1"):
        url, is_chat = f"{base}/openai", True
    else:
        url = f"{base}/openai/v1"
    api = wire_api or ("openai" if is_chat else "openai-responses")
    return replace(asked, base_url=f"{url}?{query}" if query else url, api=api)


def _without_path(url: str, ending: str) -> str:
    base, mark, query = url.partition("?")
    return re.sub(f"{ending}$", "", base) + mark + query


def _region(env: Env, *names: str) -> str:
    """Reads a region. It becomes part of a host's name, so nothing else may pass for one."""
    for name in names:
        if region := (first(env, name) or "").lower():
            if not re.fullmatch(r"[a-z0-9-]+", region):
                raise ConfigError(f"{name} must be a region's name, not {region!r}.")
            return region
    return ""


def _variables(name: CloudName, env: Env) -> dict[str, str]:
    return {k: v.strip() for k, v in env.items() if k.startswith(PREFIXES[name]) and v.strip()}
