import pytest

from vivace.config.load import load_config
from vivace.context.files import MAX_CONTEXT_CHARS, load_context, system_override
from vivace.core.errors import ConfigError

from support.files import write


def load(folder, **overrides):
    config = load_config(folder, is_trusted=False, overrides=overrides)
    return [file.text for file in load_context(config)], config.warnings


def test_the_order(home, project):
    repo = project / "parent/repo"
    files = [home / ".qwen/QWEN.md", home / ".vivace/QWEN.md", repo.parent / "QWEN.md"]
    files += [repo / "QWEN.md", repo / "sub/QWEN.md", home / ".qwen/AGENTS.md", repo / "AGENTS.md"]
    files += [repo / ".qwen/QWEN.local.md", home / ".qwen/rules/a.md", repo / ".qwen/rules/x/b.md"]
    for rank, file in enumerate(files):
        write(file.parent, {file.name: f"\ufeff{rank}\r\n"})
    write(project, {"QWEN.md": "too high"})
    write(repo, {".git/HEAD": "", "sub/deeper/QWEN.md": "too low", "sub/AGENTS.md": "3"})
    assert load(repo / "sub") == (list("0123456789"), [])


def test_other_names(project):
    write(project, {"AGENTS.md": "a", "NOTES.md": "n"})
    assert load(project, context={"fileName": "NOTES.md"})[0] == ["n"]


def test_only_rules_without_paths_load(project):
    rules = {"a.md": "---\ndescription: d\n---\nall", "b.md": "---\npaths: ['*.py']\n---\nsome"}
    write(project / ".vivace/rules", rules | {"c.md": "---\npaths: [\n---\n"})
    texts, [warning] = load(project)
    assert texts == ["all"] and "c.md:" in warning


def test_imports(project):
    text = "See @docs/a.md\n`@no.md` ``a @no.md `` me@no.md @gone.md\n````\n```\n@no.md\n````\n@./c"
    write(project, {"AGENTS.md": text, "no.md": "no", "c": "c @" + "x" * 5000})
    write(project, {"docs/a.md": "a @b.md", "docs/b.md": "b @../AGENTS.md"})
    texts, warnings = load(project)
    assert ([text[0] for text in texts], warnings) == (["S", "a", "b", "c"], [])


def test_imports_stop_five_deep(project):
    write(project, {"AGENTS.md": "@f1"} | {f"f{n}": f"@f{n + 1}" for n in range(1, 9)})
    assert load(project)[0][-1] == "@f6"


@pytest.mark.parametrize(
    "name", ["../secret", "out", "./.env", "./.ENV.local", "to-env", "./.git/config", "hidden"]
)
def test_a_project_pulls_in_nothing_private(project, name):
    secrets = ("../secret", ".env", ".ENV.local", ".git/config", "hidden")
    write(project, dict.fromkeys(secrets, "secret") | {".qwenignore": "hidden"})
    write(project, {"AGENTS.md": f"@{name}"})
    (project / "out").symlink_to("../secret")
    (project / "to-env").symlink_to(".env")
    (project / "QWEN.md").symlink_to(name)
    texts, warnings = load(project)
    assert (texts, len(warnings)) == ([f"@{name}"], 2)


def test_rules_that_link_out_of_the_project(home, project):
    write(home, {"notes/a.md": "secret"})
    (project / ".qwen").mkdir()
    (project / ".qwen/rules").symlink_to(home / "notes")
    texts, [warning] = load(project)
    assert not texts and "leads outside" in warning


def test_a_home_folder_in_git_is_not_the_project(home):
    write(home, {".git/HEAD": "", ".ssh/id": "secret", "app/AGENTS.md": "@../.ssh/id"})
    assert load(home / "app")[0] == ["@../.ssh/id"]


def test_the_users_own_file_may_import_from_anywhere(home, project):
    write(home, {".qwen/QWEN.md": "@../style.md", "style.md": "style"})
    assert load(project)[0] == ["@../style.md", "style"]


def test_the_size_limit(project):
    write(project, {"QWEN.md": "a" * (MAX_CONTEXT_CHARS - 1), "AGENTS.md": "bb"})
    texts, [warning] = load(project)
    assert len(texts) == 1 and "AGENTS.md: takes context files over" in warning


def test_the_system_override(home, project, monkeypatch):
    def override(value):
        monkeypatch.setenv("QWEN_SYSTEM_MD", value)
        return system_override(load_config(project, is_trusted=False))

    write(home, {"mine.md": "mine"})
    write(project, {".qwen/system.md": "theirs"})
    values = ["", "False", "1", "~/mine.md"]
    assert list(map(override, values)) == [None, None, "theirs", "mine"]
    with pytest.raises(ConfigError, match="there is no file"):
        override("gone.md")
    (project / ".vivace").mkdir()
    (project / ".vivace/system.md").symlink_to(home / "mine.md")
    with pytest.raises(ConfigError, match="leads outside"):
        override("true")
