"""Every way of asking what git ignores is compared with real git."""

import random

import pytest

from vivace.tools.file_list import list_files
from vivace.workspace.folders import Workspace

from support.files import commit_all, git, write

NAMES = ["a.log", "keep.log", "a.py", "build/a.py", "build/keep.log"]
NAMES += ["sub/a.log", "sub/keep.log", "sub/build/a.py"]
PATTERNS = "* */ ** *.log keep.log /a.py build build/ /build build/* build/** sub/**/a.py sub"
PATTERNS += " /keep.log sub/a.log"


def shown_by_git(root):
    return set(git(root, "ls-files", "-o", "--exclude-standard").split()) & set(NAMES)


def shown_by_workspace(root):
    workspace = Workspace(root)
    return {name for name in NAMES if not workspace.is_git_ignored(root / name)}


@pytest.fixture
def agree(call, tool_context):
    async def listed(folder):
        for name in (await call("list_directory", path=folder)).content.split("\n"):
            if name.endswith("/"):
                async for inner in listed(folder + name):
                    yield inner
            else:
                yield folder + name

    async def agree(root, ignores):
        expected = shown_by_git(root)
        assert shown_by_workspace(root) == expected, ignores
        for folder in ("", "sub/"):
            if tool_context.workspace.is_git_ignored(root / folder):
                continue  # naming an ignored folder shows what is in it
            found = await call("glob", pattern="*", path=folder)
            matches = (await call("grep_search", pattern="needle", path=folder)).details.matches
            shown = {
                "glob": found.content.split("\n"),
                "grep": [str(match.path.relative_to(root)) for match in matches],
                "list": [name async for name in listed(folder)],
            }
            below = {name for name in expected if name.startswith(folder)}
            shown = {tool: set(names) & set(NAMES) for tool, names in shown.items()}
            assert shown == dict.fromkeys(shown, below), (folder, ignores)

    return agree


@pytest.fixture(params=["repository", "worktree", "separate git folder"])
def exclude(request, project, tmp_path):
    """Makes the project a checkout of this kind, and returns its exclude file."""
    main = tmp_path / "main"
    write(tmp_path, {".gitignore": "*.py\n"})  # above the repository, so it does not count
    if request.param == "repository":
        git(main := project, "init", "-q")
    elif request.param == "worktree":
        write(main, {"first": ""})
        commit_all(main)
        git(main, "worktree", "add", "-q", str(project))
    else:  # as in a submodule
        main.mkdir()
        git(project, "init", "-q", f"--separate-git-dir={main}/.git")
    write(project, dict.fromkeys(NAMES, "needle\n"))
    return str(main / ".git/info/exclude")


def random_ignores(chance, files):
    def text():
        picked = chance.sample(PATTERNS.split(), chance.randrange(3))
        return "".join(f"{chance.choice(['', '!'])}{pattern}\n" for pattern in picked)

    return {file: text() for file in files}


async def test_the_tools_agree_with_git(home, project, exclude, engine, agree):
    user = str(home / ".config/git/ignore")
    files = [".gitignore", "sub/.gitignore", "build/.gitignore", exclude, user]
    chance = random.Random(11)
    for ignores in [
        {".gitignore": "!keep.log", exclude: "*.log"},
        {exclude: "!keep.log", user: "*.log"},
        {exclude: "/keep.log\nsub/a.log", user: "/build"},
        {exclude: "\ufeff*.log"},
        {".gitignore": "\ufeff*.log\r\nbuild\r\n", "sub/.gitignore": "!a.log\n!build"},
        {".gitignore": "build/", "build/.gitignore": "!a.py"},
        {".gitignore": "*\n!*/\n!*.py"},
        {".gitignore": "!\n[z-a]\nx\\\n*.py"},
        *(random_ignores(chance, files) for _ in range(5)),
    ]:
        write(project, dict.fromkeys(files, "") | ignores)
        await agree(project, ignores)


def test_random_patterns_agree_with_git(home, project, exclude):
    chance = random.Random(7)
    files = [".gitignore", "sub/.gitignore", exclude, str(home / ".config/git/ignore")]
    for _ in range(100):
        write(project, ignores := random_ignores(chance, files))
        assert shown_by_workspace(project) == shown_by_git(project), ignores


@pytest.mark.parametrize("scope", ["--global", "--local"])
async def test_the_excludes_file_that_git_is_set_to_use(home, project, engine, agree, scope):
    git(project, "init", "-q")
    git(project, "config", "--global", "core.excludesFile", "~/other")
    git(project, "config", scope, "core.excludesFile", "~/my #1")
    write(home, {"my #1": "*.log", "other": "*.py", ".config/git/ignore": "build"})
    write(project, dict.fromkeys(NAMES, "needle\n"))
    assert shown_by_git(project) == {name for name in NAMES if name.endswith(".py")}
    await agree(project, scope)


async def test_a_nested_repository_has_its_own_rules(tool_context, project, engine):
    write(project, {".gitignore": "*.log", "a.log": "", "sub/a.log": "", "sub/a.py": ""})
    git(project, "init", "-q")
    git(project / "sub", "init", "-q")
    write(project, {"sub/.git/info/exclude": "*.py"})
    assert git(project / "sub", "ls-files", "-o", "--exclude-standard") == "a.log\n"
    assert await list_files(tool_context) == [".gitignore", "sub/a.log"]


async def test_a_link_to_a_folder_is_a_file_to_git(call, project):
    write(project, {".gitignore": "build/", "real/a": ""})
    (project / "build").symlink_to("real")
    assert (await call("list_directory", path=".")).content == "build/\nreal/\n.gitignore"


def test_a_changed_ignore_file_counts_at_once(project):
    workspace = Workspace(project)
    for text in "abab":
        write(project, {".vivaceignore": text})
        assert workspace.is_hidden(project / "a") is (text == "a")


def test_a_very_deep_path(project):
    write(project, {".qwenignore": "/secret"})
    assert not Workspace(project).is_hidden(project / ("a/" * 1500))


@pytest.mark.filterwarnings("error")
def test_character_classes_work_as_in_git(project):
    patterns = "log[[:digit:]]\n[[:upper:]_]x\nn[![:alpha:]]\np[[:punct:]]\n[[]a]\n"
    names = ["log1", "logd", "Ax", "_x", "ax", "n1", "na", "p+", "pp", "[a]"]
    write(project, {".gitignore": patterns, **dict.fromkeys(names, "")})
    kept = [name for name in names if not Workspace(project).is_git_ignored(project / name)]
    assert kept == ["logd", "ax", "na", "pp"]
