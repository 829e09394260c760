"""Markdown costs an answer no word and no number, and names are drawn as written."""

import random
import re

import pytest

from vivace.frontends.terminal.markdown.stream import MarkdownStream, markdown
from vivace.frontends.terminal.text import highlighting
from vivace.frontends.terminal.text.wrapping import width_of

from support.faults import SCALE
from support.server import say

AS_WRITTEN = [
    *("42.", "1986. A year", "7) seven", "3. c\n9. i\n9. again", "007. Bond", "-", "#", "*", "+ 1"),
    *("> 5", ">= 5", ">>> x", "#5 and C#", "2 * 3 * 4", "2*3*4", "2**3**4", "(a)**2 + (b)**(3)"),
    *("*.py and *.js", "*.py,*.js", "*.py or test_*", "*foo*.py", "**/*.py and src/**"),
    *("**/build/**", "src/**/a/**", "f(*args, **kwargs)", "char *p, *q", "/* note */"),
    *("Edit __init__.py", "__name__ == __main__", "_private_", "_a and _b", "a_b_c and d_e_"),
    *(r"C:\dir\_x\*.txt", r"\\server\share", "ends in \\", r"^\d+\.\*(a|b)\[x\]$", ".*a.*b.*"),
    *("[a-z](x|y)", "handlers[0](a.b)", "List<T> <b>x</b>", "<!-- note -->", "<https://a.io>"),
    *("&amp; &#35; &copy;", "[x]: y", '[1]: a.py "Title"', "![alt](a.png)", "Note[^1]\n[^1]: Here"),
    *("~/a ~/b", "~~", "a ~~ b ~~ c", "`", "a | b", "| a | b |\n| c | d |", "Title\n====="),
    *("    x = *a* + 1", "$a_1 * b_2$", "https://a.io/_x_/*y*", "宽字符 é 🙂"),
    *("f(*args,\n**kwargs)", "char *p;\nchar *q;", "**a\n\nb**", "*.py\n*.js"),
]
STYLED = [
    ("**a b** c", "a b c", {"a b": "bold"}),
    ("(*a*), ***b***.", "(a), b.", {"a": "italic", "b": "bold italic"}),
    ("_a b_ __c d__ ~~e~~", "a b c d e", {"a b": "italic", "c d": "bold", "e": "strike"}),
    ("**a *b* c**", "a b c", {"a ": "bold", "b": "bold italic", " c": "bold"}),
    ("**a *b***", "a b", {"a ": "bold", "b": "bold italic"}),
    ("*a **b** c*", "a b c", {"a ": "italic", "b": "italic bold", " c": "italic"}),
    ("**__init__.py**: **src/**", "__init__.py: src/", {"__init__.py": "bold", "src/": "bold"}),
    ("**`**kw`** ``a`b``", "**kw a`b", {"**kw": "bold ansicyan", "a`b": "ansicyan"}),
    ("这是**重点。**内容", "这是重点。内容", {"重点。": "bold"}),
    ("**a**/**b** **c:**d", "a/b c:d", {"a": "bold", "b": "bold", "c:": "bold"}),
    ("## 1. Use C#", "1. Use C#", {"1. Use C#": "bold"}),
    ('[a](b.md "c")', 'a (b.md "c")', {"a": "underline"}),
    ("**a\nb** and *c\nd\ne*\nf", "a b and c d e\nf", {"a b": "bold", "c d e": "italic"}),
    ("- run `a\n  -b` now", "• run a -b now", {"a -b": "ansicyan"}),
    ("> **a\n> b**", "> a b", {"> ": "dim", "a b": "italic bold"}),
    ("**a\n- b**", "**a\n• b**", {}),
    ("[a](b.org/c_(d))", "a (b.org/c_(d))", {"a": "underline"}),
    ("- a\n    * b\n- [x] c", "• a\n    • b\n• [x] c", {}),
]
FORMS = [
    *("{} {} ", "{}\n{}\n", "\n\n{}. {}", "\n# {} {}\n", "\n- {}\n  - {}\n", "\n{}.\n{})\n"),
    *("\n> {}\n> > {}\n", " **{} so** `{}` ", " *{} ", " _{} {}_ ", " ~~{}~~ ", " `{} ", " [{} "),
    *("\n```{} {}\n", "\n```\n{}\n\n{}\n```\n", "\n~~~py\n{} '{}\n", "\n1. ```sh\n   {}\n   ```\n"),
    *("\n| {} | b |\n|---|--:|\n| c | d | {} |\n", "\n| `{}|` | {} | c |\n", " <{}> &{}; "),
    *(' [{}](x/y "{}") ', "\n[{}]: {}\n", " ![{}](x/{}) ", "\n{}\n---\n{}\n", "\n    {}\n\t{}\n"),
    *("{} " + "so " * 60 + "{} ", "{}\r\n{}\r\n", " {}" + "x" * 90 + "{} ", "宽{}" + "字" * 50),
    *(" **{}\n{}** ", " *{}\nso\n> {}* ", "\n|a|b|\n|-|-|\n|{}<br>{}|so|\n"),
    "\n|{}|b|\n|-|-|\n" + "|so so|so|\n" * 45 + "|{}|\n",
]


def text_of(lines):
    return "\n".join("".join(fragment[1] for fragment in line) for line in lines)


@pytest.mark.parametrize("text", AS_WRITTEN)
def test_what_is_no_markup_is_drawn_as_written(text):
    assert text_of(markdown(text, 60)) == text


@pytest.mark.parametrize(("source", "text", "styles"), STYLED)
def test_markup_becomes_style(source, text, styles):
    lines = markdown(source, 60)
    assert text_of(lines) == text
    assert {part: style.strip() for line in lines for style, part in line if style} == styles


@pytest.mark.parametrize("seed", range(3 * SCALE))
def test_every_word_and_number_is_drawn_however_the_answer_is_split(seed):
    rng = random.Random(seed)
    for _ in range(60):
        forms, width = rng.choices(FORMS, k=rng.randint(1, 8)), rng.choice([20, 60, 160])
        text = "".join(form.format(7000 + n, f"w{8000 + n}") for n, form in enumerate(forms))
        stream, lines, at = MarkdownStream(lambda width=width: width), [], 0
        while at < len(text):
            stream.add(text[at : (at := at + rng.choice([1, 2, 7, 40]))])
            lines += stream.advance()
        for drawn in (text_of(lines + stream.finish()), text_of(markdown(text, width))):
            assert set(re.findall(r"w?[78]\d{3}", drawn)) == set(re.findall(r"w?[78]\d{3}", text))
            assert [drawn.count(w) for w in ("so", "字")] == [text.count(w) for w in ("so", "字")]


def test_a_long_paragraph_is_final_but_for_its_last_rows_and_looks_the_same():
    text = "-" + " Some **bold words that run on** and `a b`, then [c d](e.md)." * 20
    stream, lines = MarkdownStream(lambda: 40), []
    for character in text:
        stream.add(character)
        lines += stream.advance()
        assert len(stream.tail) <= 2
    assert text_of(lines + stream.finish()) == text_of(markdown(text, 40))
    assert max(map(width_of, lines)) <= 40


def test_a_table_has_columns_where_its_words_fit():
    source = "| Name | n |\n|---|--:|\n| `a|b` and more words | 5 |\n| 宽 | 100 | extra |"
    assert text_of(markdown(source, 24)).split("\n") == [
        "Name            n",
        "────────────  ───  ─────",
        "a|b and more    5",
        "words",
        "宽            100  extra",
    ]
    assert text_of(markdown(source, 12)).endswith("\n\nName: 宽\nn: 100\nextra")


def test_a_table_in_a_list_is_indented_and_a_cell_may_have_lines():
    source = "1. See\n   | a | b |\n   |---|---|\n   | one<br>two | `<br>` |"
    assert text_of(markdown(source, 60)) == "1. See\n   a    b\n   ───  ────\n   one  <br>\n   two"


def test_a_span_over_a_line_break_looks_the_same_when_it_streams():
    text = "Words " * 12 + "**bold words\nthat go on** and an *open one\nthat never ends.\nLast"
    stream, lines = MarkdownStream(lambda: 40), []
    for at, character in enumerate(text, 1):
        stream.add(character)
        lines += stream.advance()
        assert re.findall(r"\w+", text_of(lines + stream.tail)) == re.findall(r"\w+", text[:at])
    assert text_of(lines + stream.finish()) == text_of(markdown(text, 40))
    assert text_of(markdown(text, 40)).count("*") == 1


def test_code_is_drawn_as_it_would_be_pasted():
    code = f"if a:\n    b = '{'long ' * 30}'\n\n\n# **c**"
    indented = "".join(f"   {line}\n" for line in code.split("\n"))
    drawn = text_of(markdown(f'1. Run:\n   ```py title="a.py"\n{indented}   ```', 40))
    assert drawn == f'1. Run:\n\npy title="a.py"\n{code}'


@pytest.mark.parametrize(
    ("language", "start", "end"), [("py", 'x = """', '"""'), ("js", "/*", "*/")]
)
def test_a_long_string_or_comment_keeps_its_colour_while_it_streams(language, start, end):
    stream, lines = MarkdownStream(lambda: 80), []
    for line in [f"```{language}", start, *["if so"] * 12, end]:
        stream.add(f"{line}\n")
        lines += stream.advance()
    assert lines[2:14] == [highlighting.code(f"{start}\nif so\n{end}", language)[1]] * 12


def test_an_answer_that_is_one_number_is_drawn(styled_terminal, server):
    server.play(say("42."))
    t = styled_terminal()
    t.send("Go")
    assert "\n42.\n" in t.expect("1 round").text


def test_pastes_stay_marked_while_rows_are_printed(terminal, server):
    server.play(say("one\ntwo\n"))
    t = terminal()
    t.send("Go")
    assert b"\x1b[?2004l" not in t.expect("1 round").raw.partition(b"\x1b[?2004h")[2]


def test_names_paths_and_code_are_drawn_as_written_and_readably(styled_terminal, server):
    code = '@cache\nclass A(int):\n    def f(self):  # note\n        return "s" or 1'
    table = f"| File | Why |\n|---|---|\n| {'d/' * 25}a.py | {'because ' * 12}| 99 |"
    names = "\n".join(AS_WRITTEN)
    server.play(say(f"# Plan\n{names}\n\n[see](a.md) `it`\n```python\n{code}\n```\n{table}"))
    t = styled_terminal()
    t.send("Go")
    text = t.expect("1 round").text
    assert f"Plan\n{names}\n\nsee (a.md) it" in text and code in text
    assert text.count("because") == 12 and f"{'d/' * 25}a.py" in text and "99" in text
