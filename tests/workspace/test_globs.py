import random
import subprocess
from pathlib import Path

import pytest

from vivace.config.front_matter import listed
from vivace.core.tool import ToolError
from vivace.workspace.globs import Glob, PathPattern, escape, expand_braces

ROOT = Path("/nowhere/[root]")


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("src/*.py", "src/a/b.py", False),
        ("src/**/*.py", "src/b.py", True),
        ("src/**", "src/a/b", True),
        ("src/", "src/a", True),
        ("./*.py", "a/b.py", False),
        ("{a,b/{c,d}}/*.ts", "b/d/e.ts", True),
        ("conf/{a,{b,c}}.txt", "conf/b.txt", True),
        ("conf/{a,{b,c}}.txt", "conf/d.txt", False),
        ("conf/{a,{b}}.txt", "conf/{b}.txt", True),
        ("{a,b}/*", "{a,b}/c", True),
        ("{{name}}/*", "{{name}}/c", True),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", True),
        ("app/[id]/*.tsx", "app/id/page.tsx", False),
        ("app/[[...slug]]/**", "app/[[...slug]]/page.tsx", True),
        ("pages/[id].*", "pages/[id].tsx", True),
        ("logs/[12].txt", "logs/1.txt", True),
        ("app/[[]id]/*", "app/[id]/a", True),
        ("*a" * 30 + "b", "a" * 200, False),
    ],
)
def test_tools_and_rules_read_a_glob_alike(pattern, path, expected):
    assert Glob(pattern).matches(path) is expected
    for is_restriction in (False, True):
        rule = PathPattern(pattern, ROOT, is_restriction=is_restriction)
        assert rule.matches(ROOT / path) is expected
        assert not expected or rule.may_match_below((ROOT / path).parent)


def test_an_empty_glob_matches_nothing():
    assert not Glob("").matches("a")


def test_braces_expand_as_in_bash():
    chance = random.Random(3)

    def word(depth):
        groups = ("{" + ",".join(word(depth - 1) for _ in range(2)) + "}" for _ in range(depth))
        return chance.choice("abc") + "".join(group for group in groups if chance.random() < 0.6)

    words = [word(2) for _ in range(100)]
    script = "\n".join(f"echo {each}" for each in words)
    printed = subprocess.check_output(["bash", "-c", script], text=True).splitlines()
    for each, line in zip(words, printed, strict=True):
        assert expand_braces(each) == {each, *line.split()}


def test_too_many_alternatives_are_refused():
    assert Glob("{a,b}" * 8).matches("ab" * 4)
    with pytest.raises(ToolError, match="over 256 alternatives"):
        Glob("{a,b}" * 9)


def test_an_escaped_name_matches_only_itself():
    chance = random.Random(5)
    names = {"".join(chance.choices("a*?[]{},!", k=chance.randint(1, 5))) for _ in range(250)}
    names |= {"{a,b}", "[a]", "a", "b"}
    paths = {name: ROOT / name for name in names | set(map(escape, names))}
    for name in names:
        rule = PathPattern(f"/{escape(name)}", ROOT, is_restriction=False)
        assert [other for other, path in paths.items() if rule.matches(path)] == [name]


def test_an_empty_alternative_does_not_leave_the_root():
    rule = PathPattern("/{,src}/etc/**", ROOT, is_restriction=False)
    assert rule.matches(ROOT / "etc/a") and not rule.matches(Path("/etc/a"))


def test_a_restriction_follows_a_link_with_brackets_in_its_name(project):
    (project / "[id]").symlink_to("target")
    assert PathPattern("[id]/**", project, is_restriction=True).matches(project / "target/a")
    assert not PathPattern("[id]/**", project, is_restriction=False).matches(project / "target/a")


def test_a_line_of_front_matter_is_not_split_inside_nested_brackets():
    items = ("conf/{a,{b,c},d}.txt", "Read(app/(shop)/{a,b}, c)", "Bash(echo {)", "b}")
    assert listed(", ".join(items)) == items
