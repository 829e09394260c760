import base64
from io import BytesIO

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from vivace.tools.images import MAX_IMAGE_BYTES

from support.server import call, say

PNG = b"\x89PNG\r\n\x1a\n\0"


def entries(**values):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})


def pdf(*texts, password=None):
    writer, out = PdfWriter(), BytesIO()
    font = entries(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in texts:
        page, content = writer.add_blank_page(200, 200), ContentStream(None, writer)
        content.set_data(f"BT /F 12 Tf ({text}) Tj ET".encode())
        page.update(entries(Resources=entries(Font=entries(F=font))))
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner")
    writer.write(out)
    return out.getvalue()


async def test_images_reach_the_model(talk, server, project):
    for name in ("a.PNG", "b.jpg"):
        (project / name).write_bytes(PNG)
    await talk().turn("go", call("read_file", file_path="a.PNG", more_paths=["b.jpg"]), say("ok"))
    assert server.text().count(f"data:image/png;base64,{base64.b64encode(PNG).decode()}") == 2


@pytest.mark.parametrize(
    ("pages", "numbers"),
    [("", range(1, 21)), ("3", [3]), (" 2 - 3", [2, 3]), ("21-", [21, 22]), ("22-99", [22])],
)
async def test_pages_of_a_pdf(call, project, pages, numbers):
    (project / "a.pdf").write_bytes(pdf(*(f"text {n}" for n in range(1, 23)), password=""))
    result = await call("read_file", file_path="a.pdf", pages=pages)
    note, *blocks = result.content.split("\n\n")
    assert note == f"[Only pages {numbers[0]}-{numbers[-1]} of 22.]" and result.is_partial
    assert blocks == [f"[Page {n}]\ntext {n}" for n in numbers]


@pytest.mark.parametrize(
    ("name", "make", "pages", "cause"),
    [
        ("a.png", lambda: b"text", "", "no PNG"),
        ("a.png", lambda: PNG + bytes(MAX_IMAGE_BYTES), "", "over the limit"),
        ("a.pdf", lambda: pdf(""), "", "may be a scan"),
        ("a.pdf", lambda: pdf("a", password="x"), "", "is encrypted"),
        ("a.pdf", lambda: pdf("a")[:200], "", "cannot be read as a PDF"),
        ("a.pdf", lambda: pdf("a"), "2", "has 1 page"),
        ("a.pdf", lambda: pdf("a"), "one", "pages must look like"),
    ],
)
async def test_what_cannot_be_read_says_why(call, project, name, make, pages, cause):
    (project / name).write_bytes(make())
    assert cause in (await call("read_file", file_path=name, pages=pages)).error.message
