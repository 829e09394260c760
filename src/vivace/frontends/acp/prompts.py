"""Turns the blocks of an editor's prompt into a message."""

import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from acp import schema

from vivace.core import attachments
from vivace.core.errors import InputError
from vivace.core.events import Notice
from vivace.core.gate import Decision
from vivace.core.messages import Image
from vivace.core.text import well_formed
from vivace.core.tool import Access, Kind, ToolError
from vivace.core.turn import Round, Turn
from vivace.models.images import fitted
from vivace.permissions.policy import Policy
from vivace.runtime.hooks import Hooks
from vivace.runtime.prepared import Step, attach
from vivace.session.session import Session
from vivace.tools.images import MAX_IMAGE_BYTES, MAX_IMAGES
from vivace.workspace.folders import Workspace, real
from vivace.workspace.text_file import TextFile


def read_prompt(session: Session, blocks: list[Any]) -> tuple[str, str, Step]:
    """Returns the text, the text with links as @ mentions, and a step that attaches the rest."""
    workspace = session.tool_context.workspace
    words, links, images, resources = [], [], [], []
    for block in blocks:
        match getattr(block, "resource", block):
            case schema.TextContentBlock(text=text):
                words.append(text)
            case schema.ResourceContentBlock(uri=uri):
                words.append(_label(workspace, uri))
                links += [f'@"{words[-1]}"'] if _path(uri) else []
            case schema.TextResourceContents() as resource:
                words.append(_label(workspace, resource.uri))
                resources.append(resource)
            case (
                schema.ImageContentBlock(mime_type=kind, data=data)
                | schema.BlobResourceContents(mime_type=str(kind), blob=data)
            ) if kind.startswith("image/"):
                images.append(Image(kind, data))
            case _:
                raise InputError("A prompt may hold text and images, but no audio or other data.")
    if len(images) > MAX_IMAGES or any(len(i.base64) * 3 // 4 > MAX_IMAGE_BYTES for i in images):
        raise InputError(f"A prompt may have {MAX_IMAGES} images, of {MAX_IMAGE_BYTES:,} bytes.")
    text = well_formed(_joined(words))
    if not (text.strip() or images):
        raise InputError("The prompt is empty.")
    return text, " ".join([text, *links]), partial(_attach, session, images, resources)


async def _attach(
    session: Session,
    images: list[Image],
    resources: list[schema.TextResourceContents],
    turn: Turn,
    round: Round,
) -> None:
    attach(round, "", images=map(fitted, images))
    for resource in resources:
        label, path = _label(session.tool_context.workspace, resource.uri), _path(resource.uri)
        text = well_formed(resource.text)
        try:
            if path:
                await _check_allowed(session.policy, session.hooks, path, text)
        except ToolError as error:
            session.emit(Notice(f"{label} is not attached: {error}"))
            continue
        is_whole = not urlsplit(resource.uri).fragment
        seen = [TextFile(path, text.encode()).seen(is_whole)] if path and is_whole else []
        attach(round, attachments.block(label, text), seen)


async def _check_allowed(policy: Policy, hooks: Hooks, path: Path, text: str) -> None:
    """Raises ToolError if a deny rule or a hook blocks the file. It needs no approval."""
    access = Access("read_file", Kind.READ, {"file_path": str(path)}, path)
    if (verdict := policy.judge(access)).decision is Decision.DENY:
        raise ToolError("denied", f"{verdict.reason}.")
    await hooks.before_attaching(access, lambda: text)


def _joined(words: list[str]) -> str:
    text: list[str] = []
    for word in filter(None, words):
        is_touching = text and not (text[-1][-1].isspace() or word[0].isspace())
        text += [" ", word] if is_touching else [word]
    return "".join(text)


def _path(uri: str) -> Path | None:
    return Path(unquote(urlsplit(uri).path)) if uri.startswith("file://") else None


def _label(workspace: Workspace, uri: str) -> str:
    """Names a resource as a user would type it, so a selection #L3:9 becomes :3-9."""
    if (path := _path(uri)) is None:
        return uri
    lines = "-".join(re.findall(r"\d+", urlsplit(uri).fragment)[:2])
    return workspace.label(real(path.parent) / path.name) + (lines and f":{lines}")
