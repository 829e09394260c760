import random

import pytest

from vivace.config.load import load_config, workspace_of
from vivace.core.errors import ConfigError
from vivace.workspace.folders import Workspace

from support.files import git, write

NAMES = ["a.log", "keep.log", "a.py", "build/a.py", "build/keep.log", "sub/a.log", "sub/build/a.py"]


@pytest.mark.parametrize(
    "ignores",
    [
        {".gitignore": "*.log\n!keep.log\n/build/"},
        {".gitignore": "\ufeff*.log\r\nbuild\r\n", "sub/.gitignore": "!a.log\n!build"},
        {".gitignore": "build/", "build/.gitignore": "!a.py"},
        {".gitignore": "*\n!*/\n!*.py"},
        {".gitignore": "!keep.log", ".git/info/exclude": "*.log"},
        {".gitignore": "!\n[z-a]\nx\\\n*.py", "sub/.gitignore": ""},
    ],
)
def test_agrees_with_git(project, ignores):
    git(project, "init", "-q")
    write(project, dict.fromkeys(NAMES, "") | ignores)
    shown = set(git(project, "ls-files", "--others", "--exclude-standard").split()) & set(NAMES)
    workspace = Workspace(project)
    assert {name for name in NAMES if not workspace.is_git_ignored(project / name)} == shown


def test_random_patterns_agree_with_git(project):
    chance = random.Random(7)
    patterns = "* */ ** *.log keep.log /a.py build build/ /build build/* build/** sub/**/a.py sub"
    git(project, "init", "-q")
    write(project, dict.fromkeys(NAMES, ""))
    for _ in range(150):
        for file in (".gitignore", "sub/.gitignore"):
            picked = chance.sample(patterns.split(), chance.randrange(4))
            write(project, {file: "".join(f"{chance.choice(['', '!'])}{p}\n" for p in picked)})
        shown = set(git(project, "ls-files", "-o", "--exclude-standard").split()) & set(NAMES)
        workspace = Workspace(project)
        assert {name for name in NAMES if not workspace.is_git_ignored(project / name)} == shown


def test_links_neither_escape_nor_uncover(home, project):
    write(project, {".qwenignore": "secret/", "secret/a": ""})
    (project / "alias").symlink_to("secret")
    (project / "out").symlink_to(home)
    workspace = Workspace(project)
    assert workspace.is_hidden(project / "alias/a") and workspace.is_hidden(project / "alias/new")
    assert workspace.contains(project / "alias/a") and not workspace.contains(project / "out/new")


@pytest.mark.parametrize("name", ["x" * 300, "a\0", "\ud800"])
def test_names_that_no_file_can_have(project, name):
    write(project, {".qwenignore": "secret"})
    assert Workspace(project).is_hidden(project / name / "secret")


def test_a_changed_ignore_file_counts_at_once(project):
    workspace = Workspace(project)
    for text, is_hidden in [("a", True), ("bb", False)]:
        write(project, {".vivaceignore": text})
        assert workspace.is_hidden(project / "a") is is_hidden


def test_an_unreadable_ignore_file_does_not_hide_nothing(project):
    write(project, {".qwenignore": "secret".encode("utf-16")})
    with pytest.raises(ConfigError, match=r"\.qwenignore:1: is not UTF-8"):
        Workspace(project).is_hidden(project / "secret")


def test_the_workspace_follows_the_settings(home, project):
    write(project, {".gitignore": "g", ".qwenignore": "q", ".aiignore": "a", ".mine": "m"})
    filtering = {"respectGitIgnore": False, "customIgnoreFiles": [".mine"]}
    flags = {"context": {"includeDirectories": ["~/lib"], "fileFiltering": filtering}}
    workspace = workspace_of(load_config(project, is_trusted=False, overrides=flags))
    assert [name for name in "gqam" if workspace.is_hidden(project / name)] == ["q", "m"]
    assert not workspace.respects_git_ignore
    assert workspace.contains(home / "lib/a")
