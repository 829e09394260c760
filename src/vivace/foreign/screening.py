"""Decides which of the other agents' files may be used, and records what became of each."""

import os
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from vivace.config.load import Config, workspace_of
from vivace.config.other_agents import OtherAgent
from vivace.context.files import Hides
from vivace.core.errors import ConfigError
from vivace.foreign.consent import PROJECT
from vivace.foreign.personal import PersonalFiles
from vivace.permissions.secrets import looks_secret
from vivace.process.children import Launcher
from vivace.workspace.folders import files_below, real


class Place(Struct, frozen=True):
    """A file or folder of another agent."""

    path: Path
    agent: OtherAgent
    root: Path | None  # of the project that brings it; None if the user does

    def at(self, path: Path) -> "Place":
        return Place(path, self.agent, self.root)


class Entry(Struct, frozen=True):
    """What became of one file."""

    path: Path
    agent: OtherAgent
    is_used: bool
    needs: tuple[str, ...] = ()  # the consents that it needs to be used in full
    grants: tuple[str, ...] = ()  # what it runs or allows, in words
    problem: str = ""  # why it, or a part of it, is passed over. It opens with the path.
    command: str = ""  # the name of its slash command


class Screening:
    """`answers` are the user's consents, by key. Close this after use.

    The home folders of the agents in `skipped` are not searched for skills, rules and the like.
    """

    def __init__(
        self, config: Config, answers: Mapping[str, bool], hides: Hides, skipped: Container[str]
    ) -> None:
        self._skipped = skipped
        self.config, self.answers, self.entries = config, answers, list[Entry]()
        self._workspace, self._hides = workspace_of(config), hides
        self._personal = PersonalFiles(Launcher(self._workspace, config.child_env))

    def admit(
        self,
        place: Place,
        grants: Sequence[str] = (),
        *,
        works_without_grants: bool = False,
        command: str = "",
    ) -> bool:
        """Records a file, and returns whether it has the consent to be used.

        Raises ConfigError if no consent would do.
        """
        self._check(place)
        needs, reach = self._needs(place)
        may_use = self._has(needs)
        if grants and place.root and PROJECT not in needs:
            needs = (*needs, PROJECT)
        is_used = may_use if works_without_grants else self._has(needs)
        entry = Entry(place.path, place.agent, is_used, needs, (*reach, *grants), command=command)
        self.entries.append(entry)
        return is_used

    def may_grant(self, place: Place) -> bool:
        """Whether an admitted file may run or allow anything."""
        return not place.root or self._has([PROJECT])

    def remark(self, place: Place, problem: str, *, is_used: bool = False) -> None:
        self.entries.append(Entry(place.path, place.agent, is_used, problem=problem))

    @contextmanager
    def reading(self, place: Place) -> Iterator[None]:
        """Records a broken file as passed over, since none of theirs may stop a start."""
        try:
            yield
        except ConfigError as error:
            self.remark(place, str(error))
        except OSError as error:
            self.remark(place, f"{place.path}: cannot be read ({error.strerror}).")

    def markdown_below(self, folder: Place) -> Iterator[Place]:
        """Yields the Markdown files in and below a folder.

        A project's link to a folder elsewhere is followed only with consent, as it may be huge.
        """
        escapes = list[Path]()
        paths = files_below(folder.path, folder.root, escapes.append)
        for link in escapes:
            needs = (folder.agent.key, PROJECT)
            if self._has(needs):
                paths += files_below(link, real(link), lambda _: None)
            self.entries.append(
                Entry(link, folder.agent, self._has(needs), needs, (f"leads to {real(link)}",))
            )
        for path in paths:
            is_hidden = any(part.startswith(".") for part in path.relative_to(folder.path).parts)
            if path.suffix.lower() == ".md" and not is_hidden:
                yield folder.at(path)

    def folders(self, agent: OtherAgent, name: str) -> Iterator[Place]:
        """Yields the agent's folders of this name that exist, nearest first."""
        for folder, root in agent.settings_folders(self.config.folder):
            if (root or agent.key not in self._skipped) and os.path.isdir(folder / name):
                yield Place(folder / name, agent, root)

    def close(self) -> None:
        self._personal.close()

    def _has(self, needs: Sequence[str]) -> bool:
        return all(map(self.answers.get, needs))

    def _check(self, place: Place) -> None:
        path, target = place.path, real(place.path)
        if looks_secret(path) or looks_secret(target) or ".git" in map(str.lower, target.parts):
            raise ConfigError(f"{path}: may hold secrets.")
        is_near = any(map(target.is_relative_to, self._workspace.folders)) or place.root
        if (is_near and self._workspace.is_hidden(path)) or self._hides(path):
            raise ConfigError(f"{path}: an ignore file, or a deny or ask rule, hides it.")
        if place.root and not target.is_relative_to(place.root) and target.suffix.lower() != ".md":
            raise ConfigError(f"{path}: leads outside {place.root}, and not to a Markdown file.")

    def _needs(self, place: Place) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The consents for sending the file, and in words where it reaches outside its project."""
        key, root = place.agent.key, place.root
        if not root:
            return (key,), ()
        # A skill's folder becomes readable, so it counts as well as the file.
        for target in real(place.path), real(place.path.parent):
            if not (target.is_relative_to(root) or target.is_relative_to(real(place.agent.home))):
                return (key, PROJECT), ("is outside the project, and is linked to or imported",)
        return (key,) if self._personal.holds(place.path) else (), ()
