"""Finds and reads skills: folders with a SKILL.md."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from vivace.config import places
from vivace.config.extensions import installed_extensions
from vivace.config.front_matter import listed, read_front_matter
from vivace.config.load import Config
from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.workspace.folders import real

AGENTS = ".agents"
MAX_CACHED = 2_000

Stamp = tuple[int, int]  # a file's size and change time


class Template(Struct, frozen=True):
    """How the body of a skill from Claude Code or Codex is filled in."""

    is_codex: bool = False  # then it has no shell lines and no @paths
    argument_names: tuple[str, ...] = ()
    may_read_personal: bool = False
    may_run: bool = True


class Skill(Struct, frozen=True):
    name: str
    description: str
    body: str
    path: Path  # of its SKILL.md
    folder: Path
    run: str | None = None
    skip_llm_round: bool = False
    result_is_terminal: bool = False
    allowed_tools: tuple[str, ...] = ()
    argument_hint: str | None = None
    when_to_use: str | None = None
    model: str | None = None
    hooks: Json = {}
    paths: tuple[str, ...] = ()
    priority: float = 0
    user_invocable: bool = True
    disable_model_invocation: bool = False
    template: Template | None = None  # None: the body is sent as it is written
    is_command: bool = False  # its body takes the place of the user's message
    aliases: tuple[str, ...] = ()


class _PostExecution(Struct, frozen=True, rename="camel"):
    skip_llm_round: bool = False
    result_is_terminal: bool = False


class _Header(Struct):
    name: str | int
    description: str
    run: str = ""
    post_execution: _PostExecution = field(default=_PostExecution(), name="postExecution")
    allowed_tools: str | tuple[str, ...] = field(default=(), name="allowedTools")
    argument_hint: str | None = field(default=None, name="argument-hint")
    when_to_use: str | None = None
    model: str | None = None
    hooks: Json = {}
    paths: str | tuple[str, ...] = ()
    priority: float = 0
    user_invocable: bool = field(default=True, name="user-invocable")
    disable_model_invocation: bool = field(default=False, name="disable-model-invocation")

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w:.-]+", str(self.name)):
            raise ValueError("Expected only letters, digits and _:.- - at `$.name`")
        if not self.description.strip():
            raise ValueError("Expected some text - at `$.description`")


def load_skills(config: Config) -> dict[str, Skill]:
    """Returns the enabled skills by name, with the highest priority first."""
    nearest_first = [
        *(
            skill if config.is_trusted else _without_privileges(skill)
            for skill in project_skills(config)
        ),
        *_user_skills(config),
        *_extension_skills(config),
    ]
    skills = {skill.name: skill for skill in reversed(nearest_first)}
    ordered = sorted(skills.values(), key=lambda skill: (-skill.priority, skill.name))
    return {skill.name: skill for skill in ordered if is_enabled(skill, config)}


def project_skills(config: Config) -> Iterator[Skill]:
    """Yields the project's skills as written, whether or not the folder is trusted."""
    usual = places.project_folders(config.folder, (places.VIVACE, places.QWEN, AGENTS))
    # A relative folder holds the project's files, whoever's settings name it.
    further = [config.folder / path for path in _extra_folders(config) if not path.is_absolute()]
    confined_to = None if config.is_trusted else places.project_root(config.folder)
    return _read_all(
        [place / "skills" for place in usual] + further, "project", config, confined_to
    )


def without_command(skill: Skill) -> Skill:
    """Removes a skill's `run` line, and the directives that describe that line's output."""
    template = skill.template and replace(skill.template, may_run=False)
    return replace(
        skill, run=None, template=template, skip_llm_round=False, result_is_terminal=False
    )


def is_enabled(skill: Skill, config: Config) -> bool:
    def is_in(names: tuple[str, ...]) -> bool:
        return bool(names) and skill.name.lower() in (name.strip().lower() for name in names)

    lists = config.settings.skills
    return not is_in(lists.disabled) and (is_in(lists.enabled) or not is_in(lists.default_disabled))


def _user_skills(config: Config) -> Iterator[Skill]:
    usual = (*reversed(places.user_folders()), Path.home() / AGENTS)
    further = [path for path in _extra_folders(config) if path.is_absolute()]
    return _read_all([place / "skills" for place in usual] + further, "user", config, None)


def _extension_skills(config: Config) -> Iterator[Skill]:
    """Yields skills named `extension:skill`. `skills.disabled` may use either name."""
    disabled = [name.strip().lower() for name in config.settings.skills.disabled]
    for extension in installed_extensions(config):
        for skill in _read_all([extension.skills_folder], "extension", config, None):
            if skill.name.lower() not in disabled:
                yield replace(skill, name=f"{extension.name}:{skill.name}")


def _extra_folders(config: Config) -> list[Path]:
    return [Path(os.path.expanduser(name)) for name in config.settings.skills.directories]


def _read_all(
    folders: list[Path], level: str, config: Config, confined_to: Path | None
) -> Iterator[Skill]:
    if config.is_safe_mode or level in map(str.lower, config.settings.skills.disabled_levels):
        return
    for folder in filter(os.path.isdir, folders):
        is_inside = confined_to and real(folder).is_relative_to(confined_to)
        for name, stamp in _skill_files(folder):
            # Resolving every path would cost more than reading the skills.
            is_plain = is_inside and not any(map(os.path.islink, (name, os.path.dirname(name))))
            try:
                if (
                    confined_to
                    and not is_plain
                    and not real(Path(name)).is_relative_to(confined_to)
                ):
                    raise ConfigError(f"{name}: leads outside a project that is not trusted.")
                yield _read(name, stamp)
            except ConfigError as error:
                config.warn(f"{error} The skill is left out.")


def _skill_files(folder: Path) -> Iterator[tuple[str, Stamp]]:
    for entry in sorted(os.listdir(folder)) if os.access(folder, os.R_OK) else ():
        if os.path.isfile(name := f"{folder}/{entry}/SKILL.md"):
            status = os.stat(name)
            yield name, (status.st_size, status.st_ctime_ns)


@lru_cache(MAX_CACHED)
def _read(name: str, stamp: Stamp) -> Skill:
    """Reads a SKILL.md. Cached, as a project's are read for the trust question and for use."""
    path = Path(name)
    header, body = read_front_matter(path, _Header)
    return Skill(
        str(header.name),
        header.description.strip(),
        body,
        path,
        path.parent,
        run=header.run.strip() or None,
        skip_llm_round=header.post_execution.skip_llm_round,
        result_is_terminal=header.post_execution.result_is_terminal,
        allowed_tools=listed(header.allowed_tools),
        argument_hint=header.argument_hint,
        when_to_use=header.when_to_use,
        model=header.model,
        hooks=header.hooks,
        paths=listed(header.paths),
        priority=header.priority,
        user_invocable=header.user_invocable,
        disable_model_invocation=header.disable_model_invocation,
    )


def _without_privileges(skill: Skill) -> Skill:
    return replace(without_command(skill), hooks={}, model=None, allowed_tools=())
