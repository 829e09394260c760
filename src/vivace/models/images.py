"""Scales an image down to a size that every provider accepts."""

import base64
import io
import logging
import warnings
from typing import TYPE_CHECKING

from vivace.core.messages import Image

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_SIDE = 2_000  # pixels; Claude's limit once a request holds over 20 images
MAX_BASE64_CHARS = 5_000_000  # Claude counts the encoded size
FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
JPEG_QUALITY = 85

log = logging.getLogger(__name__)


def fitted(image: Image) -> Image:
    """Returns the image, made smaller if it must be. One that cannot be read stays as it is."""
    picture = _opened(image)
    if picture is None or _fits(picture, image):
        return image
    from PIL.ImageOps import exif_transpose

    original = f"{picture.width}x{picture.height}" if max(picture.size) > MAX_SIDE else ""
    try:
        if picture.mode in ("1", "P"):  # or else scaling would only skip pixels, and lose text
            picture = picture.convert("RGBA")
        picture.thumbnail((MAX_SIDE, MAX_SIDE))
        picture = exif_transpose(picture)
        if image.media_type != "image/jpeg":
            encoded = _encoded(picture, "PNG")
            if len(encoded) <= MAX_BASE64_CHARS:
                return Image("image/png", encoded, original)
        return Image("image/jpeg", _encoded(picture.convert("RGB"), "JPEG"), original)
    except (OSError, ValueError, SyntaxError):  # Pillow raises all three for a damaged file
        log.debug("An image could not be scaled", exc_info=True)
        return image


def is_acceptable(image: Image) -> bool:
    """Returns whether the image can be read, and is small enough for every provider."""
    picture = _opened(image)
    return picture is not None and _fits(picture, image)


def _fits(picture: "Picture", image: Image) -> bool:
    return max(picture.size) <= MAX_SIDE and len(image.base64) <= MAX_BASE64_CHARS


def _opened(image: Image) -> "Picture | None":
    """Reads the header. Returns None if it is damaged, or the pixels would fill the memory."""
    from PIL.Image import DecompressionBombError, DecompressionBombWarning
    from PIL.Image import open as open_picture

    try:
        with warnings.catch_warnings(action="error", category=DecompressionBombWarning):
            return open_picture(io.BytesIO(base64.b64decode(image.base64)), formats=FORMATS)
    except (OSError, ValueError, DecompressionBombError, DecompressionBombWarning):
        log.debug("An image could not be read", exc_info=True)
        return None


def _encoded(picture: "Picture", format: str) -> str:
    picture.save(data := io.BytesIO(), format, quality=JPEG_QUALITY)
    return base64.b64encode(data.getvalue()).decode()
