"""Turns what a server sends into a result of bounded size."""

import binascii
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from vivace.core.messages import Image, Json
from vivace.core.text import well_formed
from vivace.core.tool import ToolError, ToolResult
from vivace.process.output import MAX_SHOWN_CHARS, Output
from vivace.tools.images import MAX_IMAGE_BYTES, MAX_IMAGES, SIGNATURES


def result_of(blocks: Iterable[Json], folder: Path) -> ToolResult:
    """Turns content blocks or a resource's contents into a result. Long text goes to `folder`."""
    texts, images, is_partial = [], list[Image](), False
    for block in blocks:
        block = block.get("resource", block)
        if "text" in block:
            texts.append(block["text"])
        elif block.get("type") == "resource_link":
            texts.append(f"Resource {block['name']}: {block['uri']}")
        elif len(images) < MAX_IMAGES and (image := _image(block)):
            images.append(image)
            texts.append(f"[Image {len(images)}: {image.media_type}]")
        else:
            is_partial = True
            texts.append(f"[Left out: {block.get('mimeType', 'binary')} data]")
    output = Output(folder, lambda _: None)
    output.add(well_formed("\n".join(texts)).encode())
    is_partial |= output.is_long
    return ToolResult(output.text(MAX_SHOWN_CHARS), is_partial=is_partial, images=tuple(images))


def result_of_call(reply: Json, folder: Path) -> ToolResult:
    blocks = reply.get("content", [])
    if "structuredContent" in reply and not any("text" in block for block in blocks):
        blocks = [*blocks, {"text": msgspec.json.encode(reply["structuredContent"]).decode()}]
    result = result_of(blocks, folder)
    if reply.get("isError"):
        return ToolResult.failed(ToolError("mcp_tool", result.content or "The tool failed."))
    return result


def _image(block: Json) -> Image | None:
    """Reads an image, checking its bytes: a bad one in the history fails every later request."""
    try:
        data = binascii.a2b_base64(block.get("data") or block.get("blob", ""))
    except ValueError:
        return None
    kind = next((kind for start, kind in SIGNATURES.items() if re.match(start, data)), None)
    if kind is None or len(data) > MAX_IMAGE_BYTES:
        return None
    return Image(kind, binascii.b2a_base64(data, newline=False).decode())
