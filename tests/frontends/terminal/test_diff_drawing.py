"""Diffs of every shape, as rows."""

import random

import pytest

from vivace.frontends.terminal.diffs import drawing
from vivace.frontends.terminal.diffs.parsing import parse
from vivace.frontends.terminal.text import highlighting, lines
from vivace.frontends.terminal.transcript.items import Code, Page
from vivace.tools.diffs import Diff


def rows(old, new, width=80, **options):
    files = parse(Diff(old, new).unified("a.py", "a.py"))
    return list(drawing.draw(files, width, is_coloured=True, has_headings=False, **options))


def texts(*words, **options):
    return [lines.text_of(row).rstrip() for row in rows(*words, **options)]


def marks(old, new):
    return [[text for style, text in row if "reverse" in style] for row in rows(old, new)]


def test_lines_that_look_like_headers_are_content():
    assert texts("-- a\n@@ -1 +1 @@\n", "++ b\n@@ -1 +1 @@\n") == [
        "     1 -  -- a",
        "     1 +  ++ b",
        "     2    @@ -1 +1 @@",
    ]


def test_hunks_have_a_gap_between_them_and_a_missing_newline_is_named():
    middle = "".join(f"{n}\n" for n in range(100))
    drawn = texts(f"a\n{middle}z\n", f"{middle}z")
    assert drawn[3:6] == ["      3    2", "      ⋮", "     98    97"]
    assert drawn[-3:] == ["    102 -  z", "    101 +  z", "           (No newline at end of file)"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("f(a)", "g(f(a), 2)", [[], ["g(", ", 2)"]]),
        ("a one two b", "a three four b", [["one two"], ["three four"]]),
        ("x = 1", "x = 1  ", [[], ["··"]]),
        ("\tx = 1", "    x = 1", [["→   "], ["····"]]),
        ("\tx = 1", "\tx = 2", [["1"], ["2"]]),
        ("x = 1\r", "x = 1", [["\\r"], []]),
        ("x = 1\r", "x = 2\r", [["1"], ["2"]]),
        ("name = '你好世界'", "name = '你好朋友'", [["世界"], ["朋友"]]),
        ("a = b", "a = b\u200b", [[], ["\\u200b"]]),
        ("alpha", "omega", [[], []]),
    ],
)
def test_changed_words_are_marked(old, new, expected):
    assert [list(filter(None, row)) for row in marks(f"{old}\n", f"{new}\n")] == expected


def test_a_removed_line_is_compared_with_the_added_line_that_is_like_it():
    assert marks("total = a + b\n", "# Why.\ntotal = a + c\n") == [["b"], [], ["c"]]


@pytest.mark.parametrize("seed", range(20))
def test_a_long_line_wraps_under_the_code_and_loses_nothing(seed):
    chance = random.Random(seed)
    old, new = ("".join(chance.choices("ab 世界é(😀'", k=300)).strip() for _ in range(2))
    width = chance.randint(20, 100)
    drawn = [lines.text_of(row) for row in rows(f"{old}\n", f"{new}\n", width)]
    assert max(map(lines.columns, drawn)) <= width
    for sign, text in (("-", old), ("+", new)):
        assert "".join(row[10:] for row in drawn if row[7] == sign) == text


def test_a_huge_diff_is_folded_and_only_its_start_is_styled(monkeypatch):
    sizes, code = [], highlighting.code
    monkeypatch.setattr(highlighting, "code", lambda t, name: sizes.append(len(t)) or code(t, name))
    new = "".join(f"value_{n} = {n}\n" for n in range(20_000))
    assert texts("", new, max_rows=40)[-1] == "    … 19,960 more lines (Ctrl+O)"
    assert sum(sizes) < 1_000
    assert texts("", new)[-1] == "    20000 +  value_19999 = 19999"
    assert sum(sizes) < drawing.MAX_STYLED_CHARS


def test_a_huge_line_is_folded_with_a_note():
    drawn = texts("", "x" * 1_000_000 + "\n", max_rows=40)
    assert len(drawn) == 41 and "the line goes on (Ctrl+O)" in drawn[-1]


def test_a_long_diff_of_a_command_keeps_every_heading_and_its_real_counts():
    text = "".join(Diff("", "a\n" * 1_500).unified("/dev/null", name) for name in "xyz")
    drawn = [lines.text_of(row) for row in Code(text, "diff").draw(Page(80))]
    assert [row for row in drawn if "new file" in row] == [
        f"  {name}  +1,500 -0  new file" for name in "xyz"
    ]
    assert len(drawn) < 2_100
