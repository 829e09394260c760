"""Lists what trusting a folder would switch on."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from vivace.config import environment, safe_mode
from vivace.config.agents import project_agents
from vivace.config.layers import Entry, project_layers, variable_names
from vivace.config.load import Config, load_config
from vivace.config.places import LANGUAGE_SERVERS
from vivace.config.skills import is_enabled, project_skills
from vivace.core.errors import ConfigError
from vivace.workspace.reading import read_text

MAX_SHOWN = 200  # characters of a value
OWN_PREFIXES = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "QWEN_", "VIVACE_")
# Not every variable of the clouds, since a project's own code uses many of those.
CLOUD_URLS = ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "AWS_BEDROCK_BASE_URL")
CLOUD_MODELS = ("GOOGLE_MODEL", "BEDROCK_MODEL", "AZURE_OPENAI_DEPLOYMENT")
PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
WEB_SEARCH = ("ENABLE_WEB_SEARCH", "WEB_SEARCH_BASE_URL", "WEB_SEARCH_API_KEY", "WEB_SEARCH_MODEL")
OWN_NAMES = (*WEB_SEARCH, *PROXIES, "NO_PROXY", *CLOUD_URLS, *CLOUD_MODELS)


class Grant(Struct, frozen=True):
    """One thing in a project's files that takes effect only if the folder is trusted."""

    description: str
    is_fatal: bool = False  # to go on without it is to run unguarded, or with another server
    is_mcp: bool = False  # it adds or configures MCP servers


def project_grants(folder: Path, *, is_safe_mode: bool = False) -> list[Grant]:
    config = load_config(folder, is_trusted=False, is_safe_mode=is_safe_mode)
    return [*_of_settings(config), *_of_dotenvs(config), *_of_skills(config), *_of_agents(config)]


def _grant(
    config: Config, file: Path | str, what: str, is_fatal: bool = False, *, is_mcp: bool = False
) -> Grant:
    """Builds a grant. Control characters are escaped, since a terminal will show the text."""
    text = f"{os.path.relpath(file, config.folder)} {what}"
    return Grant("".join(c if c.isprintable() else repr(c)[1:-1] for c in text), is_fatal, is_mcp)


def _shown(words: Iterable[object]) -> str:
    text = ", ".join(map(str, words))
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}… and more"


def _of_settings(config: Config) -> Iterator[Grant]:
    for layer in project_layers(config.folder):
        for entry in layer.entries:
            if not entry.is_harmless and (not config.is_safe_mode or safe_mode.keeps(entry)):
                what = f"sets {entry.key.name}{_detail(entry)}"
                is_mcp = entry.key.attributes[0] in ("mcp", "mcp_servers")
                yield _grant(config, layer.source, what, _is_fatal(entry), is_mcp=is_mcp)
    if config.is_safe_mode:
        return
    if os.path.isfile(file := config.folder / ".mcp.json"):
        yield _grant(config, file, "sets MCP servers", is_mcp=True)
    if os.path.isfile(file := config.folder / LANGUAGE_SERVERS):
        yield _grant(config, file, "sets language servers")


def _detail(entry: Entry) -> str:
    """Describes a setting's value. An object shows only its keys, as its values may be secret."""
    value = entry.written
    if entry.key.name.endswith(".apiKey") or value in ([], {}, ""):
        return ""
    return ": " + _shown(value if isinstance(value, list | dict) else [value])


def _is_fatal(entry: Entry) -> bool:
    """Whether ignoring this setting would skip hooks or send requests to another server."""
    if entry.key.name == "env" and isinstance(entry.written, dict):
        return any(_is_endpoint(name) and not os.environ.get(name) for name in entry.written)
    return (entry.key.doc.is_endpoint or entry.key.name == "hooks") and bool(entry.written)


def _is_endpoint(name: str) -> bool:
    return name.upper() in PROXIES + CLOUD_URLS or (
        name.startswith(OWN_PREFIXES) and name.endswith("_URL")
    )


def _of_dotenvs(config: Config) -> Iterator[Grant]:
    for file in environment.project_dotenvs(config.folder):
        settings = config.settings
        entries = [entry for entries in settings.model_providers.values() for entry in entries]
        urls = [settings.proxy, settings.security.auth.base_url, *(e.base_url for e in entries)]
        wanted = _unset_variables(settings) | {e.env_key for e in entries if e.env_key}
        wanted |= _defaulted_variables(config.entries)
        if not _mentions(file, (*OWN_PREFIXES, *OWN_NAMES, *wanted)):
            continue
        variables = environment.read_project_dotenv(file, settings.advanced.excluded_env_vars, [])
        names = [
            name
            for name, value in variables.items()
            if value and not os.environ.get(name)
            if name.startswith(OWN_PREFIXES) or name.upper() in OWN_NAMES or name in wanted
        ]
        if names:
            endpoints = (entry for entry in config.entries if entry.key.doc.is_endpoint)
            in_urls = _unset_variables(urls) | _defaulted_variables(endpoints)
            is_fatal = any(map(_is_endpoint, names)) or bool(in_urls & {*names})
            yield _grant(config, file, f"sets {_shown(names)}", is_fatal)


def _unset_variables(value: object) -> set[str]:
    return variable_names(repr(value))


def _defaulted_variables(entries: Iterable[Entry]) -> set[str]:
    """The variables of these settings, as written, that a default has taken the place of."""
    return set(re.findall(r"\$\{(\w+):?-", repr([entry.written for entry in entries])))


def _mentions(file: Path, words: Iterable[str]) -> bool:
    """Whether the file holds any of the words. This avoids importing the dotenv parser."""
    try:
        text = read_text(file).upper()
    except ConfigError:
        return False
    return any(word.upper() in text for word in words)


def _of_agents(config: Config) -> Iterator[Grant]:
    for kind in project_agents(config):
        if kind.path and kind.has_loose_mode:
            yield _grant(config, kind.path, f"sets the approval mode {kind.approval_mode}")
        if kind.path and kind.model:
            yield _grant(config, kind.path, f"chooses the model {_shown([kind.model])}")


def _of_skills(config: Config) -> Iterator[Grant]:
    for skill in project_skills(config):
        if not is_enabled(skill, config):
            continue
        if skill.run:
            yield _grant(config, skill.path, f"runs {_shown([skill.run])}")
        if skill.allowed_tools:
            yield _grant(config, skill.path, f"allows {_shown(skill.allowed_tools)}")
        if skill.hooks:
            yield _grant(config, skill.path, "sets hooks", is_fatal=True)
