"""Extracts the text of a PDF."""

import logging
import re
from io import BytesIO

from pypdf import PdfReader
from pypdf.errors import DependencyError, FileNotDecryptedError

from vivace.core.messages import paragraphs
from vivace.core.text import counted
from vivace.core.tool import ToolError

MAX_PAGES = 20  # for one call


def pdf_text(data: bytes, name: str, pages: str = "") -> tuple[str, bool]:
    """Returns the text of those pages, and whether that is the whole document."""
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it would write over the screen
    try:
        document = PdfReader(BytesIO(data)).pages
        total = len(document)
        numbers = _chosen(pages, total, name)
        texts = [document[number - 1].extract_text().strip() for number in numbers]
    except ToolError:
        raise
    except (FileNotDecryptedError, DependencyError):
        raise ToolError("encrypted", f"{name} is encrypted. Decrypt it first.") from None
    except Exception as error:  # a damaged file raises errors of many kinds
        raise ToolError("unreadable", f"{name} cannot be read as a PDF: {error}.") from None
    span = f"{numbers[0]}-{numbers[-1]} of {total}"
    if not any(texts):
        message = f"{name} has no text on pages {span}. It may be a scan, which needs OCR."
        raise ToolError("no_text", message)
    is_whole = len(numbers) == total
    blocks = (f"[Page {n}]\n{text or '(no text)'}" for n, text in zip(numbers, texts, strict=True))
    text = paragraphs("" if is_whole else f"[Only pages {span}.]", *blocks)
    return text.encode(errors="replace").decode(), is_whole


def _chosen(pages: str, total: int, name: str) -> range:
    found = re.fullmatch(r"(\d{1,9})(-(\d{1,9})?)?", "".join(pages.split()) or "1-")
    if not found:
        raise ToolError("invalid_arguments", f"pages must look like 3, 3-5 or 3-, not {pages!r}.")
    first = int(found[1])
    last = int(found[3] or total) if found[2] else first
    if not 1 <= first <= min(last, total):
        message = f"There are no pages {pages or 'to read'}: {name} has {counted(total, 'page')}."
        raise ToolError("invalid_arguments", message)
    return range(first, min(last, total) + 1)[:MAX_PAGES]
