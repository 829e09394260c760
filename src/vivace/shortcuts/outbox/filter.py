"""Decides what may be sent to the model without the model or the user asking for it."""

from pathlib import Path

from vivace.core.gate import Decision
from vivace.core.tool import Access, Kind
from vivace.core.turn import Conversation
from vivace.permissions.secrets import looks_secret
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
