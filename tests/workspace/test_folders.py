import pytest

from vivace.config.load import load_config, workspace_of
from vivace.core.errors import ConfigError
from vivace.workspace.folders import Workspace

from support.files import write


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


def test_an_unreadable_ignore_file_does_not_hide_nothing(project):
    write(project, {".qwenignore": "secrète".encode("latin-1")})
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
