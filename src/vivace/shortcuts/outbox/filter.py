"""Decides what may be sent to the model without the model or the user asking for it."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath

from vivace.config.other_agents import LOCAL_NOTES, PersonalPlaces
from vivace.core.events import HeldBack
from vivace.core.gate import Decision
from vivace.core.tool import Access, Kind, ToolError
from vivace.core.turn import Conversation, Round, Turn
from vivace.permissions import secrets
from vivace.process.git_ignores import GitIgnores
from vivace.shortcuts.outbox.bans import Bans
from vivace.shortcuts.outbox.secret_shapes import declares_kubernetes_secret, holds_secret
from vivace.tools.tool_context import ToolContext
from vivace.workspace.folders import real, repository_root
from vivace.workspace.text_file import TextFile

MAX_SCANNED_BYTES = 2_000_000
MAX_ASKED_OF_GIT = 2_000  # paths of one listing
SECRET_FOLDERS = frozenset(("secret", "secrets", ".secrets", "credentials", ".credentials"))

logger = logging.getLogger(__name__)


class Filter:
    """The one filter for all that is sent unasked. If a check fails, its answer is no."""

    def __init__(
        self, conversation: Conversation, tool_context: ToolContext, main: Conversation
    ) -> None:
        """`main` is the user's conversation, whose bans hold in a subagent too."""
        self._conversation, self._main = conversation, main
        self._tool_context, self._workspace = tool_context, tool_context.workspace
        self._git = GitIgnores(tool_context.launcher)
        self._personal = PersonalPlaces()  # they go with consent, and never as a guess
        self._unrecorded: Callable[[], list[str]] = list  # prompts that no history holds yet
        self._prompts: list[str] = []
        self._bans = Bans(self._workspace.root, [])  # as read from those prompts
        self._is_clean: dict[tuple[Path, str], bool] = {}  # by a file's path and digest
        self.held_back: dict[str, None] = {}  # the names of what the next request would have had
        self._told: set[str] = set()

    def follow(self, turn: Turn, round: Round) -> None:
        """Takes in the bans of a message that is about to be sent, or is still waiting."""
        self._unrecorded = lambda: [m.text for m in (round.message, *turn.inbox) if m]

    def settle(self) -> None:
        """Tells the user what was held back, each name once. Call it when a bundle is taken."""
        self._git.close()
        names = tuple(name for name in self.held_back if name not in self._told)
        self.held_back.clear()
        self._told.update(names)
        if names:
            self._conversation.emit(HeldBack(names))

    def end_turn(self) -> None:
        self._git.close()
        self.held_back.clear()
        self._unrecorded = list

    def allows(self, access: Access) -> bool:
        """Whether the model could do this itself, unasked and unobserved."""
        conversation = self._conversation
        with _failing_closed():
            return (
                access.tool in conversation.tools
                and conversation.gate.judge(access).decision is Decision.ALLOW
                and not conversation.is_watched([access])
            )
        return False

    def may_name(self, path: Path, *, has_consent: bool = False) -> bool:
        """Whether the path may appear in a listing. The file is not opened.

        `has_consent` says that the user lets it go even if it is personal.
        """
        workspace = self._workspace
        with _failing_closed():
            forms, bans = {real(path.parent) / path.name, real(path)}, self._current_bans()
            labels = {workspace.label(form) for form in (Path(os.path.normpath(path)), *forms)}
            return (
                workspace.contains(path)
                and not any(self._looks_secret(label) or bans.covers(label) for label in labels)
                and not workspace.is_hidden(path)
                and self.allows(Access("read_file", Kind.READ, {"file_path": str(path)}, path))
                and (has_consent or not self._is_personal(path, forms))
            )
        return False

    def nameable(self, relative_paths: Iterable[str]) -> list[str]:
        """Those of the paths from `list_files` that may appear in a listing. It opens no file."""
        with _failing_closed():
            names, bans = list(relative_paths), self._current_bans()
            left_out = set(filter(self._looks_secret, _holding(secrets.CUES, names)))
            left_out.update(self._personal_among(names))
            left_out.update(filter(bans.covers, names) if bans else ())
            if len(names) <= MAX_ASKED_OF_GIT:
                left_out |= self._ignored_by_git(self._workspace.root, names)
            return [name for name in names if name not in left_out] if left_out else names
        return []

    def may_show(self, path: Path, *, has_consent: bool = False) -> bool:
        """Whether text from the file may be sent. If not, the user is told its name."""
        with _failing_closed():
            try:
                if self.may_name(path, has_consent=has_consent):
                    return self.may_quote(self._tool_context.files.read(path))
            except ToolError as error:
                if error.code in ("not_found", "is_folder", "binary"):  # these have no text
                    return True
        self.hold_back(path)
        return False

    def may_diff(self, path: Path) -> bool:
        """Whether the file's changes may be sent. Pass their text to `may_send` as well.

        A value that was taken out of a Kubernetes Secret is known only by lines far from it.
        """
        if not self.may_show(path):
            return False
        with _failing_closed():
            try:
                if not declares_kubernetes_secret(self._tool_context.files.read(path).text):
                    return True
            except ToolError:  # it has no text, as `may_show` has found
                return True
        self.hold_back(path)
        return False

    def may_quote(self, file: TextFile) -> bool:
        """The half of `may_show` that judges content. One secret holds back the whole file."""
        with _failing_closed():
            if (key := (file.path, file.digest)) not in self._is_clean:
                is_too_large = len(file.data) > MAX_SCANNED_BYTES
                self._is_clean[key] = not (is_too_large or holds_secret(file.text, file.path.name))
            if self._is_clean[key]:
                return True
        self.hold_back(file.path)
        return False

    def may_send(self, text: str) -> bool:
        """Whether the text, such as a diff or a commit's subject, has no secret's shape in it."""
        with _failing_closed():
            return not holds_secret(text)
        return False

    def hold_back(self, what: Path | str) -> None:
        """Notes a file, or the label of a text, that would have been attached."""
        self.held_back[self._workspace.label(what) if isinstance(what, Path) else what] = None

    def _current_bans(self) -> Bans:
        is_main = self._conversation is self._main
        own = [*self._conversation.prompts, *self._unrecorded()]
        prompts, tasks = (own, []) if is_main else (self._main.prompts, own)
        if self._prompts != [*prompts, *tasks]:
            self._bans = Bans(self._workspace.root, prompts, tasks)
            self._prompts = [*prompts, *tasks]
        return self._bans

    def _looks_secret(self, label: str) -> bool:
        """Wider than what needs approval: it takes in the data files of a folder of secrets."""
        path = PurePath(label.lower())
        is_in_folder = not SECRET_FOLDERS.isdisjoint(path.parts[:-1])
        is_data = path.suffix in secrets.DATA_SUFFIXES
        return (is_in_folder and is_data) or secrets.looks_secret(self._workspace.root / label)

    def _is_personal(self, path: Path, forms: set[Path]) -> bool:
        return (
            any(map(self._personal.holds, forms))
            or self._workspace.is_git_ignored(path)
            or any(self._ignored_by_git(form.parent, [form.name]) for form in forms)
        )

    def _personal_among(self, names: Sequence[str]) -> Iterator[str]:
        root = self._workspace.root
        likely = _holding([LOCAL_NOTES.lower()], names)
        for name in names if self._personal.are_near(root) else likely:
            if self._personal.holds(f"{root}/{name}"):
                yield name

    def _ignored_by_git(self, folder: Path, names: Sequence[str]) -> set[str]:
        if (top := repository_root(folder)) is None:
            return set()
        start = "".join(f"{part}/" for part in folder.relative_to(top).parts)
        ignored = self._git.among(top, [start + name for name in names])
        return {name.removeprefix(start) for name in ignored}


@contextmanager
def _failing_closed() -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.debug("The filter failed, so something was held back", exc_info=True)


def _holding(cues: Iterable[str], names: Sequence[str]) -> set[str]:
    """The names that hold a cue in any letter case. One search of all is quicker than many."""
    text = os.fsencode("\0" + "\0".join(names) + "\0")
    lowered, found = text.lower(), set()
    for cue in map(str.encode, cues):
        end = 0
        while (at := lowered.find(cue, end)) >= 0:
            start, end = text.rfind(b"\0", 0, at) + 1, text.find(b"\0", at)
            found.add(os.fsdecode(text[start:end]))
    return found
