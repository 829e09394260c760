"""The instructions that users keep for agents: QWEN.md, AGENTS.md, their imports, and rules."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from vivace.config import places
from vivace.config.environment import is_dotenv
from vivace.config.front_matter import read_front_matter
from vivace.config.load import Config, workspace_of
from vivace.config.reading import read_text
from vivace.config.workspace import real, repository_root
from vivace.core.errors import ConfigError

MAX_CONTEXT_CHARS = 400_000  # all files together
MAX_IMPORT_DEPTH = 5


class ContextFile(Struct, frozen=True):
    path: Path
    text: str


class _Source(Struct, frozen=True):
    path: Path
    bound: Path | None  # the folder that it and its imports stay in; None for the user's own
    is_rule: bool = False


class _RuleHeader(Struct):
    paths: str | tuple[str, ...] = ()


def load_context(config: Config) -> list[ContextFile]:
    """From the most general to the most particular. An import follows the file that names it."""
    reader = _Reader(config)
    for source in (*_named_files(config), *_rules(config)):
        reader.add(source, 0)
    return list(reader.files.values())


def system_override(config: Config) -> str | None:
    """The text that QWEN_SYSTEM_MD puts in the place of the system prompt."""
    value = config.env.get("QWEN_SYSTEM_MD", "").strip()
    if value.lower() in ("", "0", "false"):
        return None
    is_switch = value.lower() in ("1", "true")
    names = [f"{places.VIVACE}/system.md", f"{places.QWEN}/system.md"] if is_switch else [value]
    paths = [Path(os.path.abspath(config.folder / os.path.expanduser(name))) for name in names]
    path = next(filter(os.path.isfile, paths), None)
    if path is None:
        raise ConfigError(f"QWEN_SYSTEM_MD: there is no file {' or '.join(map(str, paths))}.")
    root = places.project_root(config.folder)
    is_project = path.is_relative_to(root) and not config.is_trusted
    _check(_Source(path, root if is_project else None))
    return read_text(path)


class _Reader:
    def __init__(self, config: Config) -> None:
        self.warnings, self.workspace = config.warnings, workspace_of(config)
        self.files: dict[str, ContextFile] = {}  # by text, so that a copy is sent once
        self.visited: set[Path] = set()
        self.room = MAX_CONTEXT_CHARS

    def add(self, source: _Source, depth: int) -> None:
        path = source.path
        if not os.path.isfile(path) or real(path) in self.visited:
            return
        try:
            _check(source)
            if (depth or path.is_symlink()) and self.workspace.is_hidden(path):
                raise ConfigError(f"{path}: an ignore file hides it.")
            self.visited.add(real(path))
            text = _text_of(source)
            self._keep(path, text)
        except ConfigError as error:
            self.warnings.append(f"{error} It is left out of the context.")
            return
        for name in _imports(text) if depth < MAX_IMPORT_DEPTH else ():
            self.add(_Source(path.parent / name, source.bound), depth + 1)

    def _keep(self, path: Path, text: str) -> None:
        if not text or text in self.files:
            return
        if len(text) > self.room:
            raise ConfigError(f"{path}: takes context files over {MAX_CONTEXT_CHARS:,} characters.")
        self.room -= len(text)
        self.files[text] = ContextFile(path, text)


def _check(source: _Source) -> None:
    path, target = source.path, real(source.path)
    if is_dotenv(path) or is_dotenv(target):
        raise ConfigError(f"{path}: is a dotenv file, which may hold secrets.")
    if source.bound and not target.is_relative_to(source.bound):
        raise ConfigError(f"{path}: leads outside {source.bound}.")
    if source.bound and ".git" in map(str.lower, target.relative_to(source.bound).parts):
        raise ConfigError(f"{path}: is one of git's own files, which may hold secrets.")


def _text_of(source: _Source) -> str:
    if not source.is_rule:
        return read_text(source.path).strip()
    header, body = read_front_matter(source.path, _RuleHeader)
    return "" if header.paths else body


def _imports(text: str) -> list[str]:
    names: list[str] = []
    fence = ""
    for line in text.split("\n") if "@" in text else ():
        mark = re.match(r"\s*(`{3,}+(?=[^`]*$)|~{3,})", line)
        if mark and mark[1].startswith(fence):
            fence = "" if fence else mark[1]
        elif not fence:
            names += re.findall(r"(?<!\S)@((?:[^\W\d_]|[./])\S*)", re.sub("`+[^`]*`+", "`", line))
    return list(dict.fromkeys(names))


def _named_files(config: Config) -> Iterator[_Source]:
    root = places.project_root(config.folder)
    top = (repository_root(config.folder) or real(Path.home())).parent
    above = [config.folder, *config.folder.parents]
    folders = above[: above.index(top) + 1] if top in above else above
    for name in config.settings.context.file_name:
        yield from (_Source(place / name, None) for place in places.user_folders())
        for folder in reversed(folders):
            yield _Source(folder / name, root if folder.is_relative_to(root) else folder)
    yield from (_Source(place / "QWEN.local.md", root) for place in places.project_folders(root))


def _rules(config: Config) -> Iterator[_Source]:
    root = places.project_root(config.folder)
    own = dict.fromkeys((*places.project_folders(root), *places.project_folders(config.folder)))
    for place in (*places.user_folders(), *own):
        folder, bound = place / "rules", root if place in own else None
        if not os.path.isdir(folder):
            continue
        if bound and not real(folder).is_relative_to(bound):
            config.warnings.append(f"{folder}: leads outside {bound}. Its rules are left out.")
        else:
            yield from (_Source(path, bound, True) for path in sorted(folder.rglob("*.md")))
