import pytest

from vivace.permissions.shell.parsing import MAX_LINE, analyse


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("""a 'b c' "d e" f\\ g h''i""", ("a", "b c", "d e", "f g", "hi")),
        ('a "x\\"y" "^b$" "\\d" 工作', ("a", 'x"y', "^b$", "\\d", "工作")),
        ("a b \\\n  c", ("a", "b", "c")),
        ("a 2>/dev/null b c", ("a", "b", "c")),
        ("a 0<f", ("a",)),
        ("a - <<'E'\nx\nE", ("a", "-")),
        ("a '*' {} HEAD@{1} # note", ("a", "*", "{}", "HEAD@{1}")),
        ("[ -f x ]", ("[", "-f", "x", "]")),
    ],
)
def test_words_are_unquoted(line, words):
    found = analyse(line)
    assert found.is_parsed
    assert [(c.words, c.is_literal) for c in found.commands] == [(words, True)]


@pytest.mark.parametrize("word", ["$x", '"a$x"', "${x}", "*.py", "a[12]", "{a,b}", "~x", "$'a'"])
def test_words_that_the_shell_rewrites_are_not_literal(word):
    assert not analyse(f"a {word}").commands[0].is_literal


@pytest.mark.parametrize(
    ("line", "is_simple"),
    [
        ("cat 'a b'", True),
        ("cat a\n", True),
        *((line, False) for line in ("", "a; b", "a | b", "a &", "A=1 a", "a >/dev/null", "<f a")),
        *((line, False) for line in ("(a)", "a $x", "a *", "a <<<x", "timeout 1 a", "a 'b")),
    ],
)
def test_simple_lines(line, is_simple):
    assert analyse(line).is_simple is is_simple


@pytest.mark.parametrize(
    "line",
    [
        "a 'b",
        "to\\\nuch x",
        "a\n\\touch x",
        "a ${x:-`touch x`}",
        "a ${x#$(touch x)}",
        "a \"${x:-'$(touch x)'}\"",
        "a `b \\`touch x\\``",
        "a `b` `touch x`",
        "cat <<E\n`touch x`\nE",
        "cat <<E\n E\necho '$(touch x)'\nE",
        "[ a > x ]",
        "time { touch x; }",
        "coproc touch x",
        "a\0b",
        pytest.param("eval " * 100 + "a", id="nested"),
        pytest.param("a $(" * 5_000 + ")" * 5_000, id="deep"),
        pytest.param("a " * MAX_LINE, id="long"),
    ],
)
def test_a_line_that_bash_may_read_otherwise_is_unparsed(line):
    assert not analyse(line).is_parsed


def test_a_quoted_document_is_only_text():
    found = analyse("cat <<'E' >f\n`a` $(b) \\\nE\n")
    assert found.is_plain
    assert [command.words for command in found.commands] == [("cat",)]
    assert [(r.target.text, r.writes) for r in found.redirects] == [("f", True)]


def test_a_long_list_is_analysed_whole():
    assert len(analyse(" && ".join(["a b"] * 5_000)).commands) == 5_000
