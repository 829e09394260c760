"""Turns what a server sends into a result of bounded size, and says where the rest is."""

import binascii
import hashlib
import json
import mimetypes
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vivace.core.messages import Image, Json
from vivace.core.text import well_formed
from vivace.core.tool import MAX_RESULT_CHARS, ToolError, ToolResult
from vivace.features.mcp.loose import listed, text_of
from vivace.models.images import fitted
from vivace.process.output import Output
from vivace.store.files import replace_file
from vivace.tools.images import MAX_IMAGE_BYTES, MAX_IMAGES, SIGNATURES

LINK_FIELDS = ("title", "description", "mimeType", "size")
NOT_CONTENT = ("content", "structuredContent", "isError", "_meta", "resultType")


class _Parts:
    """The text and the images of a result, gathered block by block."""

    def __init__(self, folder: Path) -> None:
        self.texts: list[str] = []
        self.images: list[Image] = []
        self.is_partial, self._folder = False, folder

    def add(self, block: Any) -> None:
        match block:
            case {"resource": dict(resource)}:
                if resource.get("uri"):
                    self.texts.append(f"Resource {resource['uri']}:")
                self.add(resource)
            case {"type": "resource_link", "uri": uri}:
                facts = ", ".join(text_of(block[key]) for key in LINK_FIELDS if block.get(key))
                name = block.get("name") or "link"
                self.texts.append(f"Resource {name}: {uri}" + (facts and f" ({facts})"))
            case {"text": str(text)} if block.get("type") in ("text", None):
                self.texts.append(text)
            case {"blob": str(data)} | {"type": "image" | "audio", "data": str(data)}:
                self._add_binary(data, text_of(block.get("mimeType")) or "binary")
            case _:
                self.texts.append(text_of(block))

    def _add_binary(self, encoded: str, media_type: str) -> None:
        try:
            data = binascii.a2b_base64(re.sub(r"^data:[^,]*,", "", encoded) + "==")
        except ValueError:
            self.texts.append(f"[{media_type} data that is not base64] {encoded}")
            return
        if media_type.startswith("text/"):
            with suppress(UnicodeDecodeError):
                self.texts.append(data.decode())
                return
        # The bytes decide, since a bad image in the history fails every later request.
        kind = next((kind for start, kind in SIGNATURES.items() if re.match(start, data)), None)
        if kind and len(data) <= MAX_IMAGE_BYTES and len(self.images) < MAX_IMAGES:
            image = Image(kind, binascii.b2a_base64(data, newline=False).decode())
            self.images.append(fitted(image))
            self.texts.append(f"[Image {len(self.images)}: {kind}]")
        else:
            self.is_partial = True
            self.texts.append(f"[Left out: {media_type} data, {self._saved(data, media_type)}]")

    def _saved(self, data: bytes, media_type: str) -> str:
        suffix = mimetypes.guess_extension(media_type) or ".bin"
        path = self._folder / f"{hashlib.sha256(data).hexdigest()[:16]}{suffix}"
        try:
            replace_file(path, data, private=True)
        except OSError as error:
            return f"which could not be saved: {error.strerror}"
        return f"saved as {path}"


def result_of(blocks: Iterable[Any], folder: Path) -> ToolResult:
    """Turns content blocks or a resource's contents into a result. The rest goes to `folder`."""
    parts = _Parts(folder)
    for block in blocks:
        parts.add(block)
    output = Output(folder, lambda _: None)
    output.add(well_formed("\n".join(parts.texts)).encode())
    is_partial, images = parts.is_partial or output.is_long, tuple(parts.images)
    result = ToolResult(output.text(MAX_RESULT_CHARS), is_partial=is_partial, images=images)
    if output.is_long:
        return replace(result, display=output.text(), line_count=output.line_count)
    return result


def result_of_call(reply: Json, folder: Path) -> ToolResult:
    blocks, structured = listed(reply.get("content")), reply.get("structuredContent")
    if structured is not None and not _repeats(structured, blocks):
        blocks = [*blocks, text_of(structured)]
    if others := {k: v for k, v in reply.items() if k not in NOT_CONTENT and v is not None}:
        blocks = [*blocks, text_of(others)]
    result = result_of(blocks, folder)
    if reply.get("isError") in (True, "true"):
        error = ToolError("mcp_tool", result.content or "The tool failed.")
        return replace(result, content=error.message, error=error)
    return result


def _repeats(structured: Any, blocks: list[Any]) -> bool:
    """Whether the blocks already say it. SDKs send a value twice, often wrapped in one key."""
    texts = [b["text"] for b in blocks if isinstance(b, dict) and isinstance(b.get("text"), str)]
    values = [*map(_decoded, texts)]
    said = [*texts, *values, texts, values, blocks]
    if isinstance(structured, dict) and structured.keys() in ({"result"}, {"content"}):
        said += [dict.fromkeys(structured, value) for value in said]
    return bool(blocks) and structured in said


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
