"""Turns flags into the options of a conversation."""

import asyncio
import os
import sys
from argparse import Namespace
from pathlib import Path

from vivace.cli.flags import SETTINGS
from vivace.config.schema import SWITCHES
from vivace.core.messages import Json
from vivace.core.text import printable, well_formed
from vivace.features.mcp.settings import read_mcp_config
from vivace.models.endpoint import Endpoint
from vivace.permissions.trust import trust_of
from vivace.providers.selection import ModelChoice
from vivace.runtime.options import Options, ResumeOptions
from vivace.store import debug_log

# Without these, a resumed conversation would not start, or would be less confined than it was.
REPEATED_FLAGS = (
    *("insecure", "screen_reader", "sandbox", "safe_mode", "bare"),
    *("core_tools", "exclude_tools", "include_directories"),
)


def options_from(flags: Namespace, endpoint: Endpoint | None, *, can_ask: bool) -> Options:
    opening = ResumeOptions(flags.resume, flags.session_id, flags.fork_session)
    trust = flags.trust or flags.approval_mode == "yolo" or None
    folder = Path.cwd() if flags.worktree is None else _worktree(flags.worktree, trust)
    options = Options(
        folder,
        _settings(flags),
        ModelChoice(
            flags.model,
            flags.openai_base_url,
            flags.openai_api_key,
            flags.auth_type,
            flags.insecure,
        ),
        endpoint,
        trust=trust,
        can_ask=can_ask,
        mcp_servers=read_mcp_config(flags.mcp_config) if flags.mcp_config else {},
        allowed_mcp_servers=flags.allowed_mcp_server_names,
        is_in_worktree=flags.worktree is not None,
        system_prompt=flags.system_prompt and well_formed(flags.system_prompt),
        further_system_prompt=well_formed(flags.append_system_prompt),
        resume_flags=_resume_flags(flags, folder),
        is_safe_mode=flags.safe_mode or flags.bare,
        extensions=tuple(flags.extensions or ()),
        opening=opening if flags.latest or opening != ResumeOptions() else None,
    )
    debug_log.hide(options.choice, options.settings, options.mcp_servers, endpoint)
    return options


def _resume_flags(flags: Namespace, folder: Path) -> tuple[str, ...]:
    """The flags that chose the folder, the model and the limits. Secrets become placeholders."""
    values = {
        "--worktree": None if flags.worktree is None else folder.name,
        "--local": flags.local,
        "-m": flags.model,
        "--auth-type": flags.auth_type,
        "--openai-base-url": _unless_secret(flags.openai_base_url),
        "--openai-api-key": flags.openai_api_key and "KEY",
        "--proxy": _unless_secret(flags.proxy),
    }
    words = [word for pair in values.items() if pair[1] is not None for word in pair if word]
    for name in REPEATED_FLAGS:
        flag, value = f"--{name.replace('_', '-')}", getattr(flags, name)
        words += [flag] if value is True else [f"{flag}={item}" for item in value or ()]
    return tuple(words)


def _unless_secret(url: str | None) -> str | None:
    return "URL" if url and ("@" in url or "?" in url) else url


def _worktree(slug: str, trust: bool | None) -> Path:
    from vivace.process.worktree import add_worktree

    slug, is_trusted = slug or f"run-{os.urandom(3).hex()}", bool(trust or trust_of(Path.cwd()))
    path = asyncio.run(add_worktree(Path.cwd(), slug, is_trusted=is_trusted))
    print(f"vivace: working in {printable(str(path))}", file=sys.stderr)
    return path


def _settings(flags: Namespace) -> Json:
    settings: Json = {}
    if flags.no_shortcuts:
        settings["speed"] = {**dict.fromkeys(SWITCHES, False), "experiment": ""}
    for flag, key in SETTINGS.items():
        if (value := getattr(flags, flag)) is not None:
            *sections, name = key.split(".")
            place = settings
            for section in sections:
                place = place.setdefault(section, {})
            place[name] = value
    return settings
