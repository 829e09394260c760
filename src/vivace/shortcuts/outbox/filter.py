"""Decides what may be sent to the model without the model or the user asking for it."""

from collections.abc import Iterable
from pathlib import Path

from vivace.core.gate import Decision
from vivace.core.tool import Access, Kind
from vivace.core.turn import Conversation
from vivace.permissions.secrets import looks_secret, may_look_secret
from vivace.shortcuts.outbox.secret_shapes import holds_secret
from vivace.workspace.folders import Workspace, real


class Filter:
    """The one filter for all that is sent unasked."""

    def __init__(self, conversation: Conversation, workspace: Workspace) -> None:
        self._conversation, self._workspace = conversation, workspace

    def allows(self, access: Access) -> bool:
        """Whether the model could do this itself, unasked and unobserved."""
        conversation = self._conversation
        return (
            access.tool in conversation.tools
            and conversation.gate.judge(access).decision is Decision.ALLOW
            and not conversation.is_watched([access])
        )

    def may_name(self, path: Path) -> bool:
        """Whether the path may appear in a listing. The file is not opened."""
        workspace = self._workspace
        return (
            workspace.contains(path)
            and not (looks_secret(path) or looks_secret(real(path)))
            and not (workspace.is_hidden(path) or workspace.is_git_ignored(path))
            and self.allows(Access("read_file", Kind.READ, {"file_path": str(path)}, path))
        )

    def may_show(self, path: Path) -> bool:
        """Whether text from the file may be sent."""
        return self.may_name(path)

    def may_send(self, text: str) -> bool:
        """Whether the text, such as a diff or a commit's subject, has no secret's shape in it."""
        return not holds_secret(text)

    def nameable(self, relative_paths: Iterable[str]) -> list[str]:
        """Those of the paths from `list_files` that may appear in a listing. It opens no file."""
        root, names = self._workspace.root, list(relative_paths)
        secret = {name for name in may_look_secret(names) if looks_secret(root / name)}
        return [name for name in names if name not in secret]
