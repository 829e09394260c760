import asyncio
import os

import pytest

from vivace.tools.details import Match
from vivace.tools.file_list import list_files
from vivace.tools.search import search

from support.files import commit_all, git, write


@pytest.fixture
def tree(project, tool_context, tmp_path, engine):
    names = "a.py .hidden src/b.py src/keep.log src/c.log build/d.py notes/e.md src/f.txt denied.py"
    write(project, dict.fromkeys([*names.split(), ".env", "gone.py"], "a Needle here\n"))
    write(project, {".gitignore": "\ufeffbuild/\r\n# made\r\n*.log\r\n", ".qwenignore": "notes/\n"})
    write(project, {"src/.gitignore": "!keep.log\n", "src/.qwenignore": "f.txt\n"})
    write(tmp_path, {"outside/g.py": "needle\n"})
    (project / "link").symlink_to(tmp_path / "outside")
    (project / "link.py").symlink_to(tmp_path / "outside/g.py")
    commit_all(project)
    git(project, "add", "-f", "src/c.log")
    (project / "gone.py").unlink()
    os.mkfifo(project / "pipe")
    tool_context.hides = lambda path: path.name == "denied.py"


async def test_listing_leaves_out_what_is_ignored_or_private(tool_context, project, tree):
    files = [name for name in await list_files(tool_context) if not name.endswith("ignore")]
    assert files == [".env", ".hidden", "a.py", "src/b.py", "src/keep.log"]
    assert (await list_files(tool_context, project / "src"))[2:] == ["b.py", "keep.log"]
    assert await list_files(tool_context, project / "build") == ["d.py"]
    assert await list_files(tool_context, project / "notes") == []


async def test_ignore_files_count_outside_a_repository_unless_switched_off(
    tool_context, project, engine
):
    write(project, {".gitignore": "a\n", "a": "", "b": ""})
    assert await list_files(tool_context) == [".gitignore", "b"]
    tool_context.workspace.respects_git_ignore = False
    assert await list_files(tool_context) == [".gitignore", "a", "b"]


async def test_odd_and_anchored_ignore_lines(call, tool_context, project, engine):
    write(project, {".gitignore": "!\nbad\\\n[z-a]\n/src/made\n", "src/made/a": "x", "src/b": "x"})
    commit_all(project)
    assert (await call("grep_search", pattern="x")).content == "src/b:1:x"
    write(project, {".gitignore": "/src/made\n"})
    assert await list_files(tool_context, project / "src") == ["b"]


async def test_grep_shows_only_what_may_be_read(call, tree):
    result = await call("grep_search", pattern="ne+dle")
    names = ".hidden", "a.py", "src/b.py", "src/keep.log"
    assert result.content == "\n".join(f"{name}:1:a Needle here" for name in names)
    assert not result.is_partial


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ({"glob": "*.py"}, ["a.py", "b.py"]),
        ({"glob": "!*.{py,log}"}, [".hidden"]),
        ({"glob": "src/*.py", "path": "src"}, ["b.py"]),
        ({"path": "a.py"}, ["a.py"]),
        ({"path": "build"}, ["d.py"]),
        *(({"path": path}, []) for path in (".env", "notes", "src/f.txt", "denied.py")),
    ],
)
async def test_grep_can_be_narrowed(call, tree, arguments, names):
    result = await call("grep_search", pattern="needle", **arguments)
    assert [match.path.name for match in result.details.matches] == names


async def test_grep_failures_set_an_error(call, tree):
    for path, code in (("link", "outside"), ("link.py", "outside"), ("pipe", "not_found")):
        assert (await call("grep_search", pattern="needle", path=path)).error.code == code
    assert (await call("grep_search", pattern="(")).error.code == "bad_pattern"


async def test_grep_copes_with_any_file(call, project, engine):
    write(project, {"a:b": b"\xef\xbb\xbf-x\r\n", "bin": b"\0-x\n", "c": b"\n\xff-x"})
    write(project, {"long": "-x" * 10**5, os.fsdecode(b"z\xff"): "-x\n"})
    assert (await call("grep_search", pattern="-x$")).content.split("\n") == [
        "a:b:1:-x",
        "c:2:\ufffd-x",
        f"long:1:{'-x' * 150} [line cut]",
        "z\ufffd:1:-x",
    ]


async def test_grep_says_when_it_was_cut(call, project, engine):
    write(project, {"a": "x\n" * 3})
    assert not (await call("grep_search", pattern="x", limit=3)).is_partial
    result = await call("grep_search", pattern="x", limit=2)
    assert result.is_partial
    assert result.content.startswith("a:1:x\na:2:x\n[Cut at 2")


async def test_a_word_is_literal_whole_and_exact(tool_context, project, engine):
    write(project, {"a": "a.b_c\nA.B\naxb\nf(a.b)\n"})
    found = await search(tool_context, "a.b", limit=9, is_word=True)
    assert found.matches == (Match(project / "a", 4, "f(a.b)"),)


@pytest.mark.parametrize("engine", ["neither"], indirect=True)
async def test_a_regex_that_never_ends_can_be_cancelled(tool_context, project, engine):
    write(project, {"a": "a" * 80 + "b"})
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(search(tool_context, "(a+)+$", limit=1), 0.3)


async def test_glob_and_list_directory(call, prepare, project, tree):
    assert (await call("glob", pattern="**/*.PY")).content == "a.py\nsrc/b.py"
    assert (await call("glob", pattern=f"{project}/*.py")).content == "a.py"
    assert (await call("glob", pattern="*.py", path="src")).content == "src/b.py"
    assert prepare("glob", pattern="../outside/*").accesses[0].path == project / "../outside"
    listed = await call("list_directory", path=".", ignore=[".*"])
    assert listed.content.split() == ["link/", "src/", "a.py", "link.py", "pipe"]
    for path, code in (("a.py", "not_a_folder"), ("nowhere", "not_found"), ("notes", "ignored")):
        assert (await call("list_directory", path=path)).error.code == code


async def test_long_listings_say_that_they_were_cut(call, project):
    write(project, {f"{number}.py": "" for number in range(301)})
    for result in (await call("glob", pattern="*"), await call("list_directory", path=".")):
        assert result.is_partial
        assert result.content.endswith("[Cut at 300 of 301 names.]")
