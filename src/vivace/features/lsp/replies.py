"""What language servers reply, as lines for the model. Lines and columns count from 1."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from vivace.core.messages import Json
from vivace.core.text import ellipsized
from vivace.core.tool import ToolError
from vivace.permissions.secrets import looks_secret
from vivace.tools.tool_context import ToolContext
from vivace.workspace.folders import real

MAX_LINE_CHARS = 300
SEVERITIES = {1: "error", 2: "warning", 3: "note", 4: "hint"}


def path_of(uri: str) -> Path:
    return real(Path(unquote(urlsplit(uri).path)))


def severity(diagnostic: Json) -> str:
    return SEVERITIES.get(diagnostic.get("severity", 1), "error")


def hover_text(contents: Any) -> str:
    if isinstance(contents, list):
        return "\n".join(map(hover_text, contents))
    return str(contents["value"] if isinstance(contents, dict) else contents).strip()


class Wording:
    """Formats a server's replies, leaving out the files that a search would leave out."""

    def __init__(self, tool_context: ToolContext) -> None:
        self.tool_context, self.workspace = tool_context, tool_context.workspace
        self._lines: dict[Path, list[str]] = {}

    def locations(self, reply: Any) -> Iterator[str]:
        for found in [reply] if isinstance(reply, dict) else reply or []:
            path = path_of(found.get("uri") or found["targetUri"])
            span = found.get("range") or found["targetSelectionRange"]
            yield from self._entry(path, span, self._line(path, span).strip())

    def symbols(self, reply: Any, path: Path | None, parent: str = "") -> Iterator[str]:
        from lsprotocol.types import SymbolKind

        kinds = {kind.value: kind.name.lower() for kind in SymbolKind}
        for symbol in reply or []:
            place = symbol.get("location", {})
            name = ".".join(filter(None, [parent or symbol.get("containerName"), symbol["name"]]))
            span = symbol.get("selectionRange") or place.get("range")
            text = f"{kinds.get(symbol['kind'], 'symbol')} {name}"
            yield from self._entry(path or path_of(place["uri"]), span, text)
            if children := symbol.get("children"):
                yield from self.symbols(children, path, name)

    def diagnostics(self, found: list[Json], path: Path) -> Iterator[str]:
        for item in sorted(found, key=lambda item: item.get("severity") or 1):
            text = f"{severity(item)}: {' '.join(item['message'].split())}"
            yield from self._entry(path, item["range"], text)

    def _entry(self, path: Path, span: Json | None, text: str) -> Iterator[str]:
        if self.tool_context.hides(path) or self.workspace.is_hidden(path) or looks_secret(path):
            return
        place = self.workspace.label(path)
        if span:
            column = span["start"]["character"]  # in UTF-16 units
            if line := self._line(path, span):
                column = len(line.encode("utf-16-le")[: 2 * column].decode("utf-16-le", "ignore"))
            place += f":{span['start']['line'] + 1}:{column + 1}"
        yield f"{place} {ellipsized(text, MAX_LINE_CHARS)}".rstrip()

    def _line(self, path: Path, span: Json) -> str:
        """Reads a span's first line. Empty outside the workspace, where reading needs approval."""
        if path not in self._lines:
            self._lines[path] = []
            with suppress(ToolError):
                if self.workspace.contains(path):
                    self._lines[path] = self.tool_context.files.read(path).lines
        number = span["start"]["line"]
        return "".join(self._lines[path][number : number + 1])
