"""Reads the other agents' skills, and their commands, which are skills that only the user calls."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from vivace.config.other_agents import CLAUDE, CODEX
from vivace.config.skills import Skill, Template, is_enabled
from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.core.text import first_few
from vivace.foreign.header import Header
from vivace.foreign.screening import Place, Screening
from vivace.foreign.templates import shell_lines
from vivace.importing.items import Item, RefusalError
from vivace.importing.sources import Source
from vivace.providers.selection import known_models
from vivace.workspace.folders import real
from vivace.workspace.reading import read_text

MAX_CODEX_DEPTH = 3


class _Switch(Struct):
    path: str = ""
    name: str = ""
    enabled: bool = True


class _CodexSkills(Struct, frozen=True):
    config: tuple[_Switch, ...] = ()


class _CodexConfig(Struct):
    skills: _CodexSkills = _CodexSkills()


def read_skills(screening: Screening, own: Mapping[str, Skill]) -> dict[str, Skill]:
    """Returns those whose names are free. Of two with one name, the project's wins."""
    taken, found = {name.casefold(): skill for name, skill in own.items()}, {}
    for place, name, is_command in _files(screening):
        with screening.reading(place):
            header = Header(place.path)
            skill = _plain_skill(header, name, is_command)
            if other := taken.get(skill.name.casefold()):
                if other.body != skill.body:
                    problem = f"{other.path} has the same name. To use both, rename one."
                    screening.remark(place, f"{place.path}: {problem}")
            elif is_command or is_enabled(skill, screening.config):
                complete = _for_claude if place.agent is CLAUDE else _for_codex
                if admitted := complete(screening, place, header, skill):
                    taken[skill.name.casefold()] = found[skill.name] = admitted
    return found


def _files(screening: Screening) -> Iterator[tuple[Place, str, bool]]:
    """Yields each file with the name that its path gives it, and whether it is a command."""
    levels = {level.lower() for level in screening.config.settings.skills.disabled_levels}
    kinds = (CLAUDE, "skills"), (CLAUDE, "commands"), (CODEX, "skills"), (CODEX, "prompts")
    folders = [folder for kind in kinds for folder in screening.folders(*kind)]
    for folder in sorted(folders, key=lambda folder: not folder.root):
        if folder.path.name == "skills":
            if ("project" if folder.root else "user") not in levels:
                for path in _skill_files(folder):
                    yield folder.at(path), path.parent.name, False
        elif folder.agent is CLAUDE or not folder.root:  # Codex has no prompts in projects
            prefix = ("prompts",) if folder.agent is CODEX else ()
            for place in screening.markdown_below(folder):
                parts = place.path.relative_to(folder.path).with_suffix("").parts
                yield place, ":".join((*prefix, *parts)), True


def _skill_files(folder: Place) -> list[Path]:
    """Codex lets skills be grouped in folders. Hidden ones hold those that it bundles."""
    depths = range(1, MAX_CODEX_DEPTH + 1) if folder.agent is CODEX else [1]
    found = (path for depth in depths for path in folder.path.glob("[!.]*/" * depth + "SKILL.md"))
    return sorted(filter(os.path.isfile, found))


def _plain_skill(header: Header, name: str, is_command: bool) -> Skill:
    """The part of a skill that both agents share, and that grants nothing."""
    path, written = header.path, "" if is_command else header.text("name")
    if not header.body and (is_command or not header.text("description")):
        raise ConfigError(f"{path}:1: has no prompt.")
    return Skill(
        written if re.fullmatch(r"[\w:.-]+", written) else re.sub(r"[^\w:.-]", "_", name),
        header.text("description") or header.body.partition("\n")[0].lstrip("# "),
        header.body,
        path,
        path.parent,
        argument_hint=header.text("argument-hint"),
        when_to_use=header.text("when_to_use"),
        paths=header.items("paths"),
        user_invocable=header.flag("user-invocable", default=True),
        disable_model_invocation=header.flag("disable-model-invocation") or is_command,
        is_command=is_command,
    )


def _for_codex(screening: Screening, place: Place, _: Header, skill: Skill) -> Skill | None:
    if skill.is_command:
        alias = skill.name.removeprefix("prompts:")
        skill = replace(skill, aliases=(alias,), template=Template(is_codex=True))
    elif _is_off_in_codex(skill):
        raise ConfigError(f"{place.path}: Codex's config.toml switches it off.")
    elif os.path.isfile(policy := skill.folder / "agents" / "openai.yaml"):
        is_manual = re.search(r"(?im)^[^#\n]*allow_implicit_invocation:\s*false", read_text(policy))
        skill = replace(
            skill, disable_model_invocation=skill.disable_model_invocation or bool(is_manual)
        )
    return skill if screening.admit(place, command=skill.name) else None


def _is_off_in_codex(skill: Skill) -> bool:
    file = CODEX.home / "config.toml"
    if not os.path.isfile(file) or "skills" not in (text := read_text(file)):
        return False
    try:
        switches = msgspec.toml.decode(text, type=_CodexConfig).skills.config
    except msgspec.DecodeError as error:
        raise ConfigError(
            f"{skill.path}: {file} may switch it off, and is broken: {error}."
        ) from None
    own = real(skill.path), real(skill.folder)
    return any(
        switch.name == skill.name
        or (switch.path and real(Path(os.path.expanduser(switch.path))) in own)
        for switch in switches
        if not switch.enabled
    )


def _for_claude(screening: Screening, place: Place, header: Header, skill: Skill) -> Skill | None:
    path, lines = place.path, shell_lines(skill.body)
    if header.text("context") == "fork" and header.text("agent") not in ("", "general-purpose"):
        raise ConfigError(f"{path}: Vivace cannot confine a skill to an `agent`.")
    if header.tools("disallowed-tools"):
        raise ConfigError(f"{path}: Vivace cannot hold a skill to its `disallowed-tools`.")
    folders = {"SKILL": skill.folder, "PROJECT": screening.config.folder}
    hooks = _hooks(place, header.value("hooks"))
    rules = {text: _allow_rules(place, text, folders) for text in header.words("allowed-tools")}
    allowed = tuple(rule for own in rules.values() for rule in own)
    model = header.text("model") if header.text("model") in known_models(screening.config) else ""
    grants = [
        *(f"runs {line}" for line in lines),
        *(f"sets a {hook.label}" for hook in hooks),
        *([f"allows {', '.join(text for text in rules if rules[text])}"] if allowed else []),
        *([f"chooses the model {model}"] if model else []),
    ]
    # Without its lines the prompt would have gaps, and without its hooks it would be unguarded.
    is_optional = not (lines or hooks)
    if not screening.admit(place, grants, works_without_grants=is_optional, command=skill.name):
        return None
    if refused := [text for text in rules if not rules[text]]:
        problem = f"allowed-tools: no rule means just {first_few(refused)}, so it allows nothing."
        screening.remark(place, f"{path}: {problem}", is_used=True)
    if screening.may_grant(place):
        by_event: Json = {}
        for hook in hooks:
            by_event.setdefault(hook.key[-1], []).extend(hook.value)
        skill = replace(skill, allowed_tools=allowed, hooks=by_event, model=model or None)
    names, may_share = header.words("arguments"), screening.answers.get(CLAUDE.key, False)
    return replace(skill, template=Template(argument_names=names, may_read_personal=may_share))


def _allow_rules(place: Place, entry: str, folders: Mapping[str, Path]) -> list[str]:
    """The rules for an entry of `allowed-tools`. There are none if any would allow more."""
    from vivace.importing.claude_rules import rewritten

    for name, folder in folders.items():
        entry = entry.replace(f"${{CLAUDE_{name}_DIR}}", str(folder))
    try:
        return rewritten(entry, _as_settings(place), is_restriction=False)
    except RefusalError:
        return []


def _hooks(place: Place, written: object) -> list[Item]:
    """Translates a skill's hooks as `vivace import` does. Raises ConfigError if one is refused."""
    if not written:
        return []
    from vivace.importing.hooks import hook_items

    try:
        hooks = list(hook_items(_as_settings(place), written))
    except msgspec.ValidationError as error:
        raise ConfigError(f"{place.path}: hooks: {error}.") from None
    if refused := next((hook for hook in hooks if hook.refusal), None):
        raise ConfigError(f"{place.path}: {refused.label}: {refused.refusal}.")
    return hooks


def _as_settings(place: Place) -> Source:
    return Source(place.agent, "settings", place.path, is_in_project=bool(place.root))
