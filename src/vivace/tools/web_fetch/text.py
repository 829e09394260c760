"""Converts a fetched page to text for the model."""

import warnings
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, UnusualUsageWarning
from markdownify import MarkdownConverter

from vivace.core.tool import ToolError
from vivace.models.pages import Page

HTML = ("text/html", "application/xhtml+xml")
INVISIBLE_TAGS = ("script", "style", "template", "svg", "iframe")


def page_text(page: Page, url: str, format: str) -> str:
    if page.media_type == "application/pdf":
        from vivace.tools.pdfs import pdf_text

        return pdf_text(page.body, url)[0]
    if page.media_type in HTML and format != "html":
        return _converted(page, url, format)
    try:
        text = page.body.decode(page.charset or "utf-8-sig", "replace")
    except LookupError:
        raise ToolError("binary", f"{url} has the unknown charset {page.charset}.") from None
    if "\0" in text or page.media_type.startswith(("image/", "audio/", "video/")):
        raise ToolError("binary", f"{url} is not text but {page.media_type}.")
    return text


def _converted(page: Page, url: str, format: str) -> str:
    warnings.simplefilter("ignore", UnusualUsageWarning)
    soup = BeautifulSoup(page.body, "html.parser", from_encoding=page.charset)
    for tag in soup.find_all(INVISIBLE_TAGS):
        tag.clear()
    if format != "text":
        _complete_links(soup, url)
        converter = MarkdownConverter(heading_style="atx", bullets="-", escape_underscores=False)
        with suppress(RecursionError):  # tags that are never closed nest without end
            return str(converter.convert_soup(soup)).strip()
    return "\n".join(filter(str.strip, soup.get_text().splitlines()))


def _complete_links(soup: BeautifulSoup, url: str) -> None:
    """Makes links absolute, so that the model can fetch them. Drops costly inline data."""
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in soup.find_all(name):
            if target := str(tag.get(attribute, "")):
                with suppress(ValueError):
                    tag[attribute] = "" if target.startswith("data:") else urljoin(url, target)
