"""Reads CLAUDE.md and its like, their imports, and Claude Code's rules."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from vivace.config import places
from vivace.config.other_agents import CLAUDE, OTHER_AGENTS, SUBFOLDER_CONTEXT
from vivace.context.files import (
    MAX_CONTEXT_CHARS,
    MAX_IMPORT_DEPTH,
    ContextFile,
    PathRule,
    first_with_text,
    imports_in,
)
from vivace.core.errors import ConfigError
from vivace.foreign.header import Header
from vivace.foreign.screening import Place, Screening
from vivace.workspace.folders import real
from vivace.workspace.ignore import GitIgnoreMatcher
from vivace.workspace.reading import read_text


class ContextReader:
    """`own` is what Vivace reads anyway. No text of it is read a second time."""

    def __init__(self, screening: Screening, own: Sequence[ContextFile]) -> None:
        self._screening = screening
        self._visited = {real(file.path) for file in own}
        self._texts = {file.text for file in own}
        self._room = MAX_CONTEXT_CHARS - sum(len(file.text) for file in own)

    def read(self) -> tuple[list[ContextFile], list[PathRule]]:
        """Returns the files for the preamble, and the rules that wait for a path."""
        files, rules = list[ContextFile](), list[PathRule]()
        named = list(self._named_files())
        for place, own in named:
            files += () if own else self._with_imports(place)
        for folder in reversed(list(self._screening.folders(CLAUDE, "rules"))):
            for place in self._screening.markdown_below(folder):
                with self._screening.reading(place):
                    header = Header(place.path)
                    if paths := header.items("paths"):
                        # Another rule may import the same file, and be the only one to be sent.
                        before = {*self._visited}, {*self._texts}
                        rules.append(PathRule(paths, self._with_imports(place, header.body)))
                        self._visited, self._texts = before
                    else:
                        files += self._with_imports(place, header.body)
        for place, own in named:
            if own:
                self._pass_over(place, own)
        return files, rules

    def look_below(self) -> None:
        """Records the subfolders' files, which a conversation reads only once it works there."""
        config = self._screening.config
        root, ignores = places.project_root(config.folder), GitIgnoreMatcher(config.folder)
        for name, folders, files in os.walk(config.folder):
            folders[:] = sorted(
                f for f in folders if f[0] != "." and not ignores.matches(f"{name}/{f}/")
            )
            if (folder := Path(name)) == config.folder:
                continue
            for file in sorted(SUBFOLDER_CONTEXT.keys() & files):
                place = Place(folder / file, SUBFOLDER_CONTEXT[file], root)
                if own := first_with_text(map(folder.joinpath, config.settings.context.file_name)):
                    self._pass_over(place, own)
                else:
                    with self._screening.reading(place):
                        self._screening.admit(place)

    def _pass_over(self, place: Place, own: Path) -> None:
        """Records a file that `own` takes the place of, unless it adds nothing to that."""
        with self._screening.reading(place):
            if real(place.path) in {*self._visited, real(own)} or not os.path.isfile(place.path):
                return
            text, own_text = read_text(place.path).strip(), read_text(own)
            if text not in own_text and not self._only_imports(place, text, own):
                name = os.path.relpath(place.path, own.parent) if place.root else place.path
                if real(place.path) not in (real(own.parent / n) for n in imports_in(own_text)):
                    problem = f"{own} is read instead. To use both, add the line @{name} to that."
                    self._screening.remark(place, f"{place.path}: {problem}")

    def _named_files(self) -> Iterator[tuple[Place, Path | None]]:
        """Yields each file, the most general first, with the file of ours that takes its place."""
        config = self._screening.config
        names, root = config.settings.context.file_name, places.project_root(config.folder)
        users = first_with_text(place / name for place in places.user_folders() for name in names)
        for agent in OTHER_AGENTS:
            if path := first_with_text(agent.home / name for name in agent.user_context):
                yield Place(path, agent, None), users
        for folder in reversed(places.context_folders(config.folder)):
            own = first_with_text(folder / name for name in names)
            bound = root if folder.is_relative_to(root) else folder
            is_home = folder == real(Path.home())
            for agent in OTHER_AGENTS:
                for path in filter(os.path.isfile, map(folder.joinpath, agent.context)):
                    if not (is_home and path.parent != folder):  # that is the user's, from above
                        yield Place(path, agent, None if is_home else bound), own

    def _with_imports(
        self, place: Place, text: str | None = None, depth: int = 0
    ) -> list[ContextFile]:
        files, target = list[ContextFile](), real(place.path)
        if target in self._visited or not os.path.isfile(target):
            return files
        self._visited.add(target)
        with self._screening.reading(place):
            text = read_text(place.path).strip() if text is None else text
            if len(text) > self._room:
                limit = f"{MAX_CONTEXT_CHARS:,} characters"
                raise ConfigError(f"{place.path}: takes context files over {limit}.")
            if text and text not in self._texts and self._screening.admit(place):
                self._texts.add(text)
                self._room -= len(text)
                files.append(ContextFile(place.path, text))
                for path in _imported(place, text) if depth < MAX_IMPORT_DEPTH else ():
                    files += self._with_imports(place.at(path), depth=depth + 1)
        return files

    def _only_imports(self, place: Place, text: str, own: Path) -> bool:
        is_bare = all(word.startswith("@") for word in text.split())
        return is_bare and {*map(real, _imported(place, text))} <= {*self._visited, real(own)}


def _imported(place: Place, text: str) -> Iterator[Path]:
    """Finds each import beside the file that names it, or if that is a link, beside its target."""
    for name in map(os.path.expanduser, imports_in(text, from_home=True)):
        path = place.path.parent / name
        path = path if os.path.isfile(path) else real(place.path).parent / name
        yield real(path.parent) / path.name
