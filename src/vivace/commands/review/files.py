"""Reads both sides of each change, if the filter lets them go, and has git compare them."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from vivace.commands.review.repository import DIFF, Repository
from vivace.commands.review.target import ON_DISK, Change
from vivace.core.text import counted
from vivace.core.tool import ToolError
from vivace.shortcuts.briefing.part import quoted
from vivace.shortcuts.outbox.filter import MAX_SCANNED_BYTES, Filter
from vivace.tools.tool_context import ToolContext
from vivace.workspace.text_file import TextFile, as_text_file

MAX_FILES = 500
SUBMODULE, LINK = "160000", "120000"
WHOLE_FILES = ("--no-index", "--no-renames", "--text", f"--unified={MAX_SCANNED_BYTES}")
TOO_LARGE, WATCHED = "too large", "a hook must see them read"


class FileDiff(Struct):
    label: str
    facts: list[str]  # such as "new" or "binary"
    old: TextFile | None = None
    new: TextFile | None = None
    rows: list[str] = []  # every line of both sides, each after "+", "-" or a space
    is_on_disk: bool = False  # whether the file there holds just the new side


class Reading:
    """The diffs of some changes, and the names of the files that have none."""

    def __init__(
        self,
        repository: Repository,
        context: ToolContext,
        filter: Filter,
        is_watched: Callable[[Path], bool],
    ) -> None:
        self._repository, self._context = repository, context
        self._filter, self._is_watched = filter, is_watched
        self._blobs: dict[str, bytes] = {}
        self.diffs: list[FileDiff] = []
        self.left_out: dict[str, list[str]] = {}  # by reason; the model may know these names
        self.outside: list[str] = []  # of the workspace

    def read(self, changes: Sequence[Change]) -> None:
        inside = []
        for change in changes:
            if self._context.workspace.contains((self._repository.top / change.name).parent):
                inside.append(change)
            else:
                self.outside.append(self._label(change.name))
        if others := inside[MAX_FILES:]:
            self.leave_out(counted(len(others), "more file"), f"over {MAX_FILES} files")
        allowed = [change for change in inside[:MAX_FILES] if self._may_read(change)]
        files = (one for one in allowed if SUBMODULE not in (one.old_mode, one.new_mode))
        ids = {blob for one in files for blob in (one.old_id, one.new_id)}
        self._blobs = self._repository.blobs(ids - {"", ON_DISK})
        self.diffs = [diff for change in allowed if (diff := self._diff(change))]
        self._compare([diff for diff in self.diffs if diff.old or diff.new])

    def leave_out(self, label: str, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(label)

    def _label(self, name: str) -> str:
        return quoted(os.path.relpath(self._repository.top / name, self._repository.folder))

    def _may_read(self, change: Change) -> bool:
        label, filter = self._label(change.name), self._filter
        names = {change.name, change.old_name}
        paths = [self._repository.top / name for name in names]
        if not (all(map(filter.may_name, paths)) and all(map(filter.may_send, names))):
            filter.hold_back(label)
        elif any(map(self._is_watched, paths)):
            self.leave_out(label, WATCHED)
        else:
            return True
        return False

    def _diff(self, change: Change) -> FileDiff | None:
        diff = FileDiff(self._label(change.name), [])
        if not (change.old_id and change.new_id):
            diff.facts.append("new" if change.new_id else "deleted")
        elif change.old_mode != change.new_mode:
            diff.facts.append(f"mode {change.old_mode} became {change.new_mode}")
        if change.old_name != change.name:
            diff.facts.append(f"renamed from {self._label(change.old_name)}")
        if SUBMODULE in (change.old_mode, change.new_mode) or change.name.endswith("/"):
            diff.facts.append("another repository, not shown")
            return diff
        path = self._repository.top / change.name
        if change.new_mode == LINK or (change.new_id == ON_DISK and path.is_symlink()):
            diff.facts.append("a symbolic link")
        try:
            old = self._side(change.old_name, change.old_id)
            new = self._side(change.name, change.new_id)
        except ToolError as error:
            if error.code == "binary":
                diff.facts.append("binary, not shown")
                return diff
            self.leave_out(diff.label, TOO_LARGE if error.code == "too_large" else "unreadable")
            return None
        if not all(self._filter.may_quote(file) for file in (old, new) if file):
            return None
        if old and new and old.data != new.data and old.lines == new.lines:
            diff.facts.append("only line endings or the encoding changed")
        diff.old, diff.new = old, new
        diff.is_on_disk = bool(new and _holds(path, new.data))
        return diff

    def _side(self, name: str, blob: str) -> TextFile | None:
        path, files = self._repository.top / name, self._context.files
        if not blob:
            return None
        if blob == ON_DISK and path.is_symlink():
            return TextFile(path, os.fsencode(os.readlink(path)))
        if blob in self._blobs:
            return as_text_file(path, self._blobs[blob], files.encodings)
        if blob != ON_DISK or len((file := files.read(path)).data) > MAX_SCANNED_BYTES:
            raise ToolError("too_large", name)
        return file

    def _compare(self, diffs: Sequence[FileDiff]) -> None:
        """Compares the texts and not the bytes, so that encodings and line endings do not count."""
        with TemporaryDirectory() as folder:
            for side, files in ("a", [d.old for d in diffs]), ("b", [d.new for d in diffs]):
                Path(folder, side).mkdir()
                for number, file in enumerate(files):
                    text = "".join(f"{line}\n" for line in file.lines) if file else ""
                    Path(folder, side, str(number)).write_bytes(os.fsencode(text))
            output = self._repository.git(*DIFF, *WHOLE_FILES, "a", "b", folder=Path(folder))
        for part in re.split(r"(?m)^diff --git ", output)[1:]:
            heading, _, body = part.partition(" @@\n")
            number = int(heading.partition("\n")[0].rpartition("/")[2])
            diffs[number].rows = [row or " " for row in body.split("\n")[:-1]]


def _holds(path: Path, data: bytes) -> bool:
    is_file = os.path.isfile(path) and not path.is_symlink() and os.access(path, os.R_OK)
    return is_file and path.stat().st_size == len(data) and path.read_bytes() == data
