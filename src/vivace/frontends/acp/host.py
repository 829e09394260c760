"""The editor's Host: how a slash command prints and asks through ACP."""

from collections.abc import Sequence

from vivace.frontends.acp.calls import fenced
from vivace.frontends.acp.view import View
from vivace.frontends.headless.host import HeadlessHost


class EditorHost(HeadlessHost):
    def __init__(self, view: View) -> None:
        self._view = view

    def say(self, text: str, syntax: str = "") -> None:
        self._view.paragraph(text if syntax == "markdown" else fenced(text, syntax))

    def warn(self, text: str) -> None:
        self._view.paragraph(text)

    async def choose(self, question: str, options: Sequence[str]) -> int | None:
        return await self._view.editor.choose(question, options)
