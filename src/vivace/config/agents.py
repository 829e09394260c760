"""Finds and reads agent files, each of which describes a kind of subagent."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from vivace.config import places
from vivace.config.extensions import installed_extensions
from vivace.config.front_matter import listed, read_front_matter
from vivace.config.load import Config
from vivace.core.errors import ConfigError
from vivace.workspace.folders import real

FORK = "fork"
# Approval modes, by their lower-case spelling with no dashes. "" is the caller's mode.
MODES = {
    "": "",
    "bubble": "",
    "plan": "plan",
    "default": "default",
    "dontask": "default",
    "autoedit": "auto-edit",
    "acceptedits": "auto-edit",
    "auto": "auto",
    "yolo": "yolo",
    "bypasspermissions": "yolo",
}


class AgentKind(Struct, frozen=True):
    """A kind of subagent: built in, or described by an agent file."""

    name: str
    description: str
    body: str = ""  # its system text, if not the caller's
    path: Path | None = None
    model: str = ""
    tools: tuple[str, ...] = ("*",)
    disallowed_tools: tuple[str, ...] = ()
    approval_mode: str = ""
    may_loosen: bool = True  # whether its mode holds even if the caller's is stricter
    max_turns: int | None = None
    background: bool = False
    is_isolated: bool = False  # it always works in a worktree

    @property
    def has_loose_mode(self) -> bool:
        return self.approval_mode not in ("", "plan", "default")


GENERAL = AgentKind("general-purpose", "Any task of several steps.")
EXPLORE = AgentKind(
    "Explore",
    "Searches and reads, and changes nothing.",
    tools=("read_file", "grep_search", "glob", "list_directory", "run_shell_command"),
    approval_mode="plan",
)


class _ModelConfig(Struct, frozen=True):
    model: str = ""


class _RunConfig(Struct, frozen=True):
    max_turns: Annotated[int, Meta(gt=0)] | None = None


class _Header(Struct, rename="camel"):
    name: str
    description: str
    model: str = ""
    tools: str | tuple[str, ...] = ("*",)
    disallowed_tools: str | tuple[str, ...] = ()
    approval_mode: str = ""
    permission_mode: str = ""
    max_turns: Annotated[int, Meta(gt=0)] | None = None
    background: bool = False
    model_config: _ModelConfig = _ModelConfig()
    run_config: _RunConfig = _RunConfig()
    hooks: Any = None
    executor: Any = None
    mcp_servers: Any = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w:.-]+", self.name) or self.name.casefold() == FORK:
            raise ValueError(f"Expected letters, digits and _:.-, and not {FORK} - at `$.name`")
        for key, mode in ("approval", self.approval_mode), ("permission", self.permission_mode):
            if _folded(mode) not in MODES:
                raise ValueError(f"{mode!r} is no approval mode - at `$.{key}Mode`")
        # Without these it would run unguarded, or as another program than the file means.
        for key, value in ("hooks", self.hooks), ("executor", self.executor):
            if value:
                raise ValueError(f"This key is not supported - at `$.{key}`")


def load_agents(config: Config) -> dict[str, AgentKind]:
    """Returns the kinds of subagent by lower-case name.

    A project's override the user's, which override an extension's.
    """
    own = [extension.agents_folder for extension in installed_extensions(config)]
    own += [place / "agents" for place in places.user_folders()]
    if config.is_trusted:
        project = _read_all(_project_folders(config), config, None)
    else:
        project = (_without_privileges(kind, config) for kind in project_agents(config))
    kinds = (GENERAL, EXPLORE, *_read_all(own, config, None), *project)
    return {kind.name.casefold(): kind for kind in kinds}


def project_agents(config: Config) -> Iterator[AgentKind]:
    """Yields the project's agents as they would be once it is trusted."""
    return _read_all(_project_folders(config), config, places.project_root(config.folder))


def _project_folders(config: Config) -> list[Path]:
    return [place / "agents" for place in places.project_folders(config.folder)]


def _read_all(folders: list[Path], config: Config, confined_to: Path | None) -> Iterator[AgentKind]:
    """Reads the agent files in these folders. `confined_to` is an untrusted project's root."""
    for folder in () if config.is_safe_mode else filter(os.path.isdir, folders):
        for path in filter(os.path.isfile, sorted(folder.glob("*.[mM][dD]"))):
            try:
                if confined_to and not real(path).is_relative_to(confined_to):
                    raise ConfigError(f"{path}: leads outside a project that is not trusted.")
                yield _read(path, config)
            except ConfigError as error:
                config.warn(f"{error} The agent is left out.")


def _read(path: Path, config: Config) -> AgentKind:
    header, body = read_front_matter(path, _Header)
    if header.mcp_servers:
        config.warn(f"{path}: mcpServers is not supported here. Name them in the settings.")
    model = (header.model or header.model_config.model).strip()
    return AgentKind(
        header.name,
        " ".join(header.description.split()),
        body,
        path,
        model="" if model.lower() == "inherit" else model,
        tools=listed(header.tools),
        disallowed_tools=listed(header.disallowed_tools),
        approval_mode=MODES[_folded(header.approval_mode or header.permission_mode)],
        max_turns=header.max_turns or header.run_config.max_turns,
        background=header.background,
    )


def _without_privileges(kind: AgentKind, config: Config) -> AgentKind:
    if kind.model or kind.has_loose_mode:
        config.warn(
            f"{kind.path}: until this folder is trusted (--trust), "
            "it cannot choose a model or loosen the approval mode."
        )
    return replace(kind, model="", may_loosen=False)


def _folded(mode: str) -> str:
    return re.sub(r"[\s_-]", "", mode).lower()
