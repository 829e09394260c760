"""Reads an image for the model."""

import base64
import re
from pathlib import Path

from vivace.core.messages import Image
from vivace.core.tool import ToolError
from vivace.models.images import fitted
from vivace.workspace.text_file import read_bytes

MAX_IMAGE_BYTES = 5_000_000
MAX_IMAGES = 20  # in a message, or in a result
SIGNATURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8": "image/gif",
    rb"(?s)RIFF....WEBP": "image/webp",
}


def read_image(path: Path) -> Image:
    """Reads an image. Its type comes from its bytes, since providers refuse a wrong label."""
    data = read_bytes(path, MAX_IMAGE_BYTES)
    kind = next((kind for start, kind in SIGNATURES.items() if re.match(start, data)), None)
    if kind is None:
        raise ToolError("not_an_image", f"{path.name} is no PNG, JPEG, GIF or WebP image.")
    return fitted(Image(kind, base64.b64encode(data).decode()))
