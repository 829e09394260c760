"""Checks of the files and variables that configure Vivace."""

import os
from collections.abc import Iterator
from pathlib import Path

from vivace.commands.custom_files import load_commands
from vivace.commands.doctor.finding import Finding
from vivace.commands.foreign_report import used_and_unused
from vivace.config import places, safe_mode
from vivace.config.extensions import MANIFEST, installed_extensions
from vivace.config.layers import Layer
from vivace.config.load import Config, workspace_of
from vivace.config.skills import load_skills
from vivace.context.files import load_context, load_path_rules, system_override
from vivace.context.memory import load_memory
from vivace.core.errors import ConfigError
from vivace.workspace.ignore import read_ignore_file

UNSUPPORTED_FILES = (
    *("output-styles", "workflows", "locales", "channels", "memories", "team-memory"),
    *("oauth_creds.json", "mcp-oauth-tokens.json", "sandbox.Dockerfile", "sandbox.bashrc"),
)
SUPPORTED_VARIABLES = {
    *safe_mode.VARIABLES,
    *("QWEN_CODE", "QWEN_CODE_API_TIMEOUT_MS", "QWEN_CODE_DISABLE_CRON"),
    *("QWEN_CODE_MAX_OUTPUT_TOKENS", "QWEN_CODE_MAX_TOOL_CONCURRENCY"),
    *("QWEN_CODE_SYSTEM_DEFAULTS_PATH", "QWEN_CODE_SYSTEM_SETTINGS_PATH"),
    *("QWEN_CODE_TRUSTED_FOLDERS_PATH", "QWEN_CODE_UNATTENDED_RETRY"),
    *("QWEN_DISABLED_SLASH_COMMANDS", "QWEN_HOME", "QWEN_MODEL", "QWEN_PROJECT_DIR"),
    *("QWEN_RUNTIME_DIR", "QWEN_SANDBOX", "QWEN_SKILL_ROOT", "QWEN_STREAM_IDLE_TIMEOUT_MS"),
    *("QWEN_SYSTEM_MD", "QWEN_TELEMETRY_ENABLED", "QWEN_TELEMETRY_LOG_PROMPTS"),
    *("QWEN_TELEMETRY_OTLP_ENDPOINT", "QWEN_TELEMETRY_OTLP_PROTOCOL", "QWEN_TELEMETRY_OUTFILE"),
    *("QWEN_TELEMETRY_TARGET", "QWEN_TLS_INSECURE"),
}


def check_settings(folder: Path) -> Iterator[Finding]:
    """Checks each settings file and key separately, so that one fault hides no other."""
    folders = (*places.user_folders(), *places.project_folders(folder))
    files = (place / places.SETTINGS for place in folders)
    for path in (places.system_defaults(), *files, places.system_settings()):
        try:
            layer = Layer.read(path)
        except ConfigError as error:
            yield Finding("Broken", str(error))
            continue
        yield from (Finding("Not supported", f"{path}: {key}") for key in layer.unsupported)
        for entry in layer.entries:
            try:
                entry.value(os.environ)
            except ConfigError as error:
                yield Finding("Broken", str(error))


def check_files(config: Config) -> Iterator[Finding]:
    workspace = workspace_of(config)
    try:
        for name in workspace.agent_ignores:
            read_ignore_file(config.folder / name)
        system_override(config)
        load_context(config)
        list(load_path_rules(config, lambda _: False))
    except ConfigError as error:
        yield Finding("Broken", str(error))
    load_skills(config)
    load_memory(config)
    used, unused = used_and_unused(config)
    yield from (Finding("Setup", line) for line in used)
    yield from (Finding("Not in use", line) for line in unused)
    yield from (Finding("Broken", c.problem) for c in load_commands(config) if c.problem)
    yield from (Finding("Broken", warning) for warning in config.warnings)
    yield from (Finding("Not supported", text) for text in _unsupported(config))


def _unsupported(config: Config) -> Iterator[str]:
    yield from (f"{file}: {key}" for file, key in config.unsupported)
    for name in sorted(config.env.keys() - SUPPORTED_VARIABLES):
        if name.startswith("QWEN_") and not name.endswith("_KEY"):  # a provider's envKey
            yield f"The variable {name}"
    home = places.qwen_home()
    for place in (home, *places.project_folders(config.folder, (places.QWEN,))):
        paths = (place / name for name in UNSUPPORTED_FILES)
        yield from (str(path) for path in paths if os.path.isfile(path) or any(path.glob("*")))
    for path in sorted(home.glob("extensions/*/plugin.json")):
        if not os.path.isfile(path.with_name(MANIFEST)):
            yield str(path)
    for extension in installed_extensions(config):
        yield from (f"{extension.folder / MANIFEST}: {key}" for key in extension.unsupported)
