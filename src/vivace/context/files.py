"""The instructions that users keep for agents: QWEN.md, AGENTS.md, their imports, and rules."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from vivace.config import places
from vivace.config.environment import is_dotenv
from vivace.config.extensions import installed_extensions
from vivace.config.front_matter import listed, read_front_matter
from vivace.config.load import Config, workspace_of
from vivace.core.errors import ConfigError
from vivace.workspace.folders import Workspace, files_below, real
from vivace.workspace.reading import read_text

MAX_CONTEXT_CHARS = 400_000  # all files together
MAX_IMPORT_DEPTH = 5
LANGUAGE_FILE, ANY_LANGUAGE = "output-language.md", "llm-output-language: auto"
LINK_ADVICE = " Only a link to a Markdown file, in a trusted folder (/trust), may do that."

Hides = Callable[[Path], bool]  # whether a permission rule keeps a file from the model


class ContextFile(Struct, frozen=True):
    path: Path
    text: str


class PathRule(Struct, frozen=True):
    """A rule that waits until a file that it is about is touched."""

    paths: tuple[str, ...]
    files: list[ContextFile]  # itself, then its imports


class _Source(Struct, frozen=True):
    path: Path
    bound: Path | None  # the folder that it and its imports stay in; None for the user's own
    is_rule: bool = False
    may_link_out: bool = False  # it is in a trusted folder, so may be a link to Markdown anywhere


class _RuleHeader(Struct):
    paths: str | tuple[str, ...] = ()


def load_context(config: Config, hides: Hides = lambda _: False) -> list[ContextFile]:
    """Loads the context files, most general first. An import follows the file that names it."""
    if config.is_safe_mode:
        return []
    reader = _Reader(workspace_of(config), config.warn, hides)
    rules = (source for source in _rules(config) if not _paths_of(source))
    for source in (*_named_files(config), *_further_files(config), *rules):
        reader.add(source, 0)
    return [*reader.files.values(), *_language(config, hides)]


def load_path_rules(config: Config, hides: Hides) -> Iterator[PathRule]:
    for source in () if config.is_safe_mode else _rules(config):
        if paths := _paths_of(source):
            reader = _Reader(workspace_of(config), config.warn, hides)
            reader.add(source, 0)
            yield PathRule(paths, list(reader.files.values()))


def load_folder_context(
    folder: Path,
    names: Iterable[str],
    workspace: Workspace,
    may_show: Callable[[Path], bool],
    warn: Callable[[str], None],
) -> list[ContextFile]:
    """Loads one subfolder's context files and their imports, each only if it may be shown."""
    reader = _Reader(workspace, warn, lambda _: False, may_show)
    for name in names:
        reader.add(_Source(folder / name, workspace.root), 0)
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
    def __init__(
        self,
        workspace: Workspace,
        warn: Callable[[str], None],
        hides: Hides,
        may_show: Callable[[Path], bool] = lambda _: True,
    ) -> None:
        self.workspace, self.warn, self.hides, self.may_show = workspace, warn, hides, may_show
        self.files: dict[str, ContextFile] = {}  # by text, so that a copy is sent once
        self.visited: set[Path] = set()
        self.room = MAX_CONTEXT_CHARS

    def add(self, source: _Source, depth: int) -> None:
        path = source.path
        if not os.path.isfile(path) or real(path) in self.visited or not self.may_show(path):
            return
        try:
            _check(source)
            if (depth or path.is_symlink()) and self.workspace.is_hidden(path):
                raise ConfigError(f"{path}: an ignore file hides it.")
            if (depth or path.is_symlink()) and self.hides(path):
                raise ConfigError(f"{path}: a deny or ask rule covers it.")
            self.visited.add(real(path))
            text = _text_of(source)
            self._keep(path, text)
        except ConfigError as error:
            self.warn(f"{error} It is left out of the context.")
            return
        for name in imports_in(text) if depth < MAX_IMPORT_DEPTH else ():
            self.add(_imported(source, name), depth + 1)

    def _keep(self, path: Path, text: str) -> None:
        if not text or text in self.files:
            return
        if len(text) > self.room:
            raise ConfigError(f"{path}: takes context files over {MAX_CONTEXT_CHARS:,} characters.")
        self.room -= len(text)
        self.files[text] = ContextFile(path, text)


def _imported(source: _Source, name: str) -> _Source:
    """Finds an import beside the file that names it, or if that is a link, beside its target."""
    path, bound, beside = source.path.parent / name, source.bound, real(source.path).parent
    if not os.path.isfile(path):
        path = beside / name
    is_linked_out = bound and not beside.is_relative_to(bound)
    return _Source(path, beside if is_linked_out and real(path).is_relative_to(beside) else bound)


def _check(source: _Source) -> None:
    path, target = source.path, real(source.path)
    if is_dotenv(path) or is_dotenv(target):
        raise ConfigError(f"{path}: is a dotenv file, which may hold secrets.")
    if source.bound and not target.is_relative_to(source.bound):
        if not (source.may_link_out and target.suffix.lower() == ".md"):
            raise ConfigError(f"{path}: leads outside {source.bound}.{LINK_ADVICE}")
    elif source.bound and ".git" in map(str.lower, target.relative_to(source.bound).parts):
        raise ConfigError(f"{path}: is one of git's own files, which may hold secrets.")


def _text_of(source: _Source) -> str:
    if source.is_rule:
        return read_front_matter(source.path, _RuleHeader)[1]
    return read_text(source.path).strip()


def _paths_of(rule: _Source) -> tuple[str, ...]:
    """Reads a rule's `paths`. A broken rule has none, and is reported when its text is read."""
    try:
        _check(rule)
        return listed(read_front_matter(rule.path, _RuleHeader)[0].paths)
    except ConfigError:
        return ()


def _language(config: Config, hides: Hides) -> list[ContextFile]:
    """Loads the output language. `auto` adds nothing, as the system text already asks for that."""
    if language := config.settings.general.output_language:
        wish = f"Answer in {language}, unless the user asks for another language."
        is_auto = language.lower() == "auto"
        return [] if is_auto else [ContextFile(Path("general.outputLanguage"), wish)]
    root, reader = (
        places.project_root(config.folder),
        _Reader(workspace_of(config), config.warn, hides),
    )
    own = [
        _Source(place / LANGUAGE_FILE, root, may_link_out=config.is_trusted)
        for place in places.project_folders(config.folder)
    ]
    users = [_Source(place / LANGUAGE_FILE, None) for place in places.user_folders()]
    for source in reversed(users + own):
        if not reader.files:
            reader.add(source, 0)
    return [file for file in reader.files.values() if ANY_LANGUAGE not in file.text]


def imports_in(text: str, *, from_home: bool = False) -> list[str]:
    """Finds the @paths outside code. With `from_home`, also those that begin with `~/`."""
    start = r"[^\W\d_]|[./]" + "|~/" * from_home
    names: list[str] = []
    fence = ""
    for line in text.split("\n") if "@" in text else ():
        mark = re.match(r"\s*(`{3,}+(?=[^`]*$)|~{3,})", line)
        if mark and mark[1].startswith(fence):
            fence = "" if fence else mark[1]
        elif not fence:
            names += re.findall(rf"(?<!\S)@((?:{start})\S*)", re.sub("`+[^`]*`+", "`", line))
    return list(dict.fromkeys(names))


def first_with_text(paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if os.path.isfile(path) and os.path.getsize(path)), None)


def _named_files(config: Config) -> Iterator[_Source]:
    root, folders = places.project_root(config.folder), places.context_folders(config.folder)
    for name in config.settings.context.file_name:
        yield from (_Source(place / name, None) for place in places.user_folders())
        for folder in reversed(folders):
            is_own = folder.is_relative_to(root)
            bound = root if is_own else folder
            yield _Source(folder / name, bound, may_link_out=is_own and config.is_trusted)
    for place in places.project_folders(root):
        yield _Source(place / "QWEN.local.md", root, may_link_out=config.is_trusted)


def _further_files(config: Config) -> Iterator[_Source]:
    context = config.settings.context
    if context.load_from_include_directories:
        for folder in workspace_of(config).folders[1:]:
            yield from (_Source(folder / name, folder) for name in context.file_name)
    for extension in installed_extensions(config):
        yield from (_Source(path, real(extension.folder)) for path in extension.context_files)


def _rules(config: Config) -> Iterator[_Source]:
    root = places.project_root(config.folder)
    own = dict.fromkeys((*places.project_folders(root), *places.project_folders(config.folder)))

    def warn(folder: Path) -> None:
        config.warn(f"{folder}: leads outside {root}. Its rules are left out.{LINK_ADVICE}")

    for place in (*places.user_folders(), *own):
        folder, bound = place / "rules", root if place in own else None
        if not os.path.isdir(folder):
            continue
        limit = None if config.is_trusted else bound
        files = (p for p in files_below(folder, limit, warn) if p.suffix.lower() == ".md")
        yield from (_Source(path, bound, True, config.is_trusted) for path in files)
