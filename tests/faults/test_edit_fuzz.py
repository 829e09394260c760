"""Any call of a file tool, on any bytes, gives a result or a clear error that changes nothing."""

import random

import pytest

from vivace.workspace.text_file import Files

from support.faults import SCALE, babble

pytestmark = pytest.mark.parametrize("seed", range(SCALE))
WORDS = ["a", "b", "é", "和", " ", "    ", "\t", "\n", "\n", "\r\n", "\r", "\ufeff", "\ufffd", "😀"]
ENCODINGS = ["utf-8", "utf-8", "utf-8-sig", "utf-16", "utf-32", "gbk", "cp932", "latin-1"]


def any_text(rng, most):
    return babble(rng, WORDS, most).replace("\0", "")


def any_bytes(rng):
    data = babble(rng, WORDS, 14).encode(rng.choice(ENCODINGS), "ignore")
    return rng.choice([data, data, data, data[:-1], data + rng.randbytes(2)])


def any_edit(rng, text):
    def part():
        start = rng.randint(0, len(text))
        quoted = text[start : start + rng.randint(0, 8)]
        return rng.choice([quoted, quoted.replace("\t", "  "), quoted.replace("    ", "\t")])

    forms = [{}, {}, {"replace_all": True}, {"through": part()}]
    forms += [{"insert": rng.choice(["before", "after", "end"])}]
    edit = {"old_string": part(), "new_string": any_text(rng, 5)}
    return edit | rng.choice(forms) | rng.choice([{}, {}, *forms])


async def test_edits_of_any_form(seed, call, tool_context, project):
    rng, path, made = random.Random(seed), project / "f", 0
    for _ in range(400):
        tool_context.files = Files(rng.choice([(), ["gbk"], ["cp932", "latin-1"]]))
        tool_context.history.reset([])
        path.write_bytes(before := any_bytes(rng))
        text = (await call("read_file", file_path="f")).content.split("right one.]\n")[-1]
        if rng.random() < 0.15:
            result = await call("write_file", file_path="f", content=any_text(rng, 9))
        else:
            further = [any_edit(rng, text) for _ in range(rng.choice([0, 0, 1]))]
            result = await call("edit", file_path="f", more_edits=further, **any_edit(rng, text))
        if result.error:
            assert path.read_bytes() == before and result.content
        else:
            made += 1
            assert result.details[0].new_text == tool_context.files.read(path).text
    assert made > 50


async def test_an_edit_leaves_the_bytes_around_it(seed, call, project):
    rng, path = random.Random(seed), project / "f"
    for _ in range(150):
        head, tail = (rng.randbytes(rng.randrange(12)).replace(b"\0", b"") for _ in range(2))
        path.write_bytes(b"%s\nold text\n%s" % (head, tail))
        result = await call("edit", file_path="f", old_string="old text", new_string="new")
        assert not result.error and path.read_bytes() == b"%s\nnew\n%s" % (head, tail)
