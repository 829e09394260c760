import asyncio
import os
import subprocess
import sys

import pytest

from vivace.tools import search as search_module
from vivace.tools.details import Match
from vivace.tools.file_list import list_files
from vivace.tools.search import search

from support.files import commit_all, git, saved_file, write
from support.processes import until, wait_until_gone
from support.server import call as model_call
from support.talk import VIVACE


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
    *rows, note = result.content.split("\n")
    assert rows == [f"{name}:1:a Needle here" for name in names] and note.endswith(": .env]")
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
    write(project, {"a:b": b"\xef\xbb\xbf-x\r\n", "bin": b"\0-x\n", "c": b"\xef\xbb\xbf\n\xff-x"})
    write(project, {"long": "-x" * 10**5, os.fsdecode(b"z\xff"): "-x\n"})
    assert (await call("grep_search", pattern="-x$")).content.split("\n") == [
        "a:b:1:-x",
        "c:2:\ufffd-x",
        f"long:1:[line cut] {'-x' * 150}",
        "z\ufffd:1:-x",
        "[Long lines are cut around their first match. read_file gives the rest.]",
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
    *names, note = listed.content.split("\n")
    assert names == ["link/", "src/", "a.py", "link.py", "pipe"] and "not listed: 1." in note
    for path, code in (("a.py", "not_a_folder"), ("nowhere", "not_found"), ("notes", "ignored")):
        assert (await call("list_directory", path=path)).error.code == code


async def test_long_listings_say_that_they_were_cut(call, project):
    write(project, {f"{number}.py": "" for number in range(301)})
    for result in (await call("glob", pattern="*"), await call("list_directory", path=".")):
        assert result.is_partial
        assert "[Cut at 300 of 301 names." in result.content
        assert len(saved_file(result.content).read_text().split()) == 301


async def test_a_folder_that_the_call_names_is_followed(call, project, tmp_path, engine):
    write(project, {"site/pages/a.md": "word", "made/b.md": "word", ".gitignore": "made/\n"})
    write(tmp_path, {"outside/c.md": "word"})
    (project / "docs").symlink_to("site/pages")
    (project / "away").symlink_to(tmp_path / "outside")
    (project / "README.md").symlink_to("site/pages/a.md")
    for pattern, found in {
        "docs/*.md": "docs/a.md",
        "./docs/**/*.md": "docs/a.md",
        "docs/": "docs/a.md",
        "made/*.md": "made/b.md",
        "*.md": "README.md\nsite/pages/a.md",
    }.items():
        assert (await call("glob", pattern=pattern)).content == found
    for arguments in ({"glob": "docs/*.md"}, {"path": "docs"}):
        result = await call("grep_search", pattern="word", **arguments)
        assert result.content == "site/pages/a.md:1:word"
    assert (await call("list_directory", path="docs")).content == "a.md"
    assert (await call("glob", pattern="away/*.md")).error.code == "outside"
    assert (await call("grep_search", pattern="word", glob="away/*")).error.code == "outside"


@pytest.mark.parametrize("engine", ["rg", "git"], indirect=True)
async def test_tracked_files_are_searched_and_listed_though_ignored(call, project, engine):
    names = "scripts/a.sh", "scripts/gone.sh", "scripts/hidden.sh", "out/deep/b.sh"
    write(project, dict.fromkeys([*names, "scripts/local.sh"], "word\n"))
    write(project, {".gitignore": "scripts/*\nout/\n", ".qwenignore": "hidden.sh\n"})
    commit_all(project)
    git(project, "add", "-f", *names)
    git(project, "config", "core.fsmonitor", f": > {project}/ran")
    (project / "scripts/gone.sh").unlink()
    for path, found in {"scripts": ["a.sh"], ".": ["b.sh", "a.sh"]}.items():
        result = await call("grep_search", pattern="word", path=path)
        assert [match.path.name for match in result.details.matches] == found
        result = await call("glob", pattern="*.sh", path=path)
        assert [path.name for path in result.details.paths] == found
    assert (await call("list_directory", path="scripts")).content.startswith("a.sh\n[Ignored")
    assert (await call("list_directory", path=".")).content.startswith("out/\nscripts/\n")
    assert not (project / "ran").exists()


async def test_grep_finds_text_in_other_encodings(call, tool_context, project, engine):
    text = "int total; /* 计算订单的总价，并且返回给调用者 */\r\n"
    write(project, {f"{name}.c": text.encode(name) for name in ("gbk", "utf-16", "utf-8")})
    write(project, {"logo.png": b"\x89PNG\r\n\x1a\n\0\0"})
    tool_context.files.encodings = ["gbk"]
    for pattern in ("total", "订单.总价"):
        result = await call("grep_search", pattern=pattern)
        assert [match.text for match in result.details.matches] == [text.strip()] * 3
        assert "gbk.c as gbk" in result.content and not result.is_partial


async def test_the_model_cannot_tell_whether_a_secret_file_matches(call, project, engine):
    write(project, {"a.py": "old_name other", "k8s/secret.yaml": "old_name"})
    hit, miss = [await call("grep_search", pattern=word) for word in ("old_name", "other")]
    assert hit.content == miss.content and "k8s/secret.yaml" in hit.content
    assert "k8s/secret.yaml" in hit.shown and "k8s/secret.yaml" not in miss.shown


async def test_a_long_line_is_cut_around_its_match(call, project, engine):
    write(project, {"a.js": "é;" * 70_000 + "useState()" + "b;" * 5_000})
    result = await call("grep_search", pattern=".*useState")
    assert "é;useState()b;" in result.content and len(result.content) < 500


@pytest.mark.parametrize("engine", ["neither"], indirect=True)
async def test_a_slow_line_is_skipped_and_named(call, project, engine):
    write(project, {"a": "a" * 80 + "b\naa\n"})
    result = await call("grep_search", pattern="(a+)+$")
    assert result.is_partial and result.content.startswith("a:2:aa\n[Skipped")
    assert "there: a:1." in result.content


@pytest.mark.parametrize("engine", ["neither"], indirect=True)
async def test_a_search_has_a_time_limit(call, project, engine, monkeypatch):
    monkeypatch.setattr(search_module, "MAX_SECONDS", 0.5)
    write(project, {"a": ("a" * 80 + "b\n") * 1_000})
    result = await call("grep_search", pattern="(a+)+$")
    assert result.is_partial and "Stopped after 0.5 seconds" in result.content


@pytest.mark.parametrize("program", ["search_worker", "rg"])
async def test_no_searcher_outlives_a_kill(server, project, tmp_path, program):
    write(project, {"a": ("a" * 80 + "b\n") * 1_000})
    (folder := tmp_path / "bin").mkdir()
    if program == "rg":
        (folder / "rg").write_text(f"#!{sys.executable}\nimport time\ntime.sleep(60)\n")
        (folder / "rg").chmod(0o755)
    server.play(model_call("grep_search", pattern="(a+)+$"))
    env = os.environ | server.env | {"PATH": str(folder)}
    words = [*VIVACE, "--no-shortcuts", "Go"]
    with subprocess.Popen(words, cwd=project, env=env, stdin=subprocess.DEVNULL) as vivace:

        def children(pattern):
            words = ["pgrep", "-P", str(vivace.pid), "-f", pattern]
            return subprocess.run(words, capture_output=True, text=True).stdout.split()

        try:
            await until(lambda: children(program) and children("vivace-watcher"))
            await asyncio.sleep(0.3)
            pids = children(program)
        finally:
            vivace.kill()
    assert pids
    for pid in pids:
        await wait_until_gone(pid)
