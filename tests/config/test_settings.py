import os
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from vivace.config.keys import keys_of
from vivace.config.load import load_config
from vivace.config.schema import Settings
from vivace.core.errors import ConfigError
from vivace.workspace.reading import MAX_FILE_BYTES

from support.files import write

ROOT = Path(__file__).parents[2]
FILE = ".qwen/settings.json"


def settings(project, is_trusted=True, **options):
    return load_config(project, is_trusted=is_trusted, **options).settings


def test_no_files_give_the_defaults(project):
    config = load_config(project, is_trusted=False)
    assert (config.settings, config.warnings, config.unsupported) == (Settings(), [], [])


def test_each_scope_wins_over_the_last_and_no_deny_rule_is_lost(home, project):
    files = [
        home / "system/system-defaults.json",
        home / FILE,
        home / ".vivace/settings.json",
        project / FILE,
        project / ".vivace/settings.json",
        home / "system/settings.json",
    ]
    for rank, file in enumerate(files):
        data = {"model": {"name": f"m{rank}"}, "permissions": {"deny": ["all", f"r{rank}"]}}
        write(file.parent, {file.name: data})
        assert settings(project).model.name == f"m{rank}"
    flags = {"model": {"name": "flag"}, "permissions": {"deny": []}, "proxy": None}
    merged = settings(project, overrides=flags)
    assert merged.model.name == "flag"
    assert merged.permissions.deny == ("all", "r0", "r1", "r2", "r3", "r4", "r5")


def test_objects_merge_deeply_but_providers_and_plain_lists_are_replaced(home, project):
    def data(name, body):
        return {
            "model": {"generationConfig": {"extra_body": body}},
            "modelProviders": {name: [{"id": name}]},
            "tools": {"core": [name]},
        }

    write(home, {FILE: data("a", {"think": {"on": True, "most": 1}})})
    write(project, {FILE: data("b", {"think": {"most": 2}})})
    merged = settings(project)
    assert merged.model.generation_config.extra_body == {"think": {"on": True, "most": 2}}
    assert (list(merged.model_providers), merged.tools.core) == (["b"], ("b",))


def test_old_names(project):
    old = {
        "model": "m",
        "contextFileName": "NOTES.md",
        "excludeTools": ["a"],
        "permissions": {"deny": ["c"]},
        "tools": {"exclude": ["b"], "allowed": ["d"], "approvalMode": "plan"},
        "approvalMode": "yolo",
        "contentGenerator": {"timeout": 5},
        "fileFiltering": {"respectGitIgnore": False},
    }
    write(project, {FILE: old})
    got = settings(project)
    assert (got.model.name, got.model.generation_config.timeout) == ("m", 5)
    assert (sorted(got.permissions.deny), got.permissions.allow) == (["a", "b", "c"], ("d",))
    assert (got.tools.approval_mode, got.context.file_name) == ("plan", ("NOTES.md",))
    assert not got.context.file_filtering.respect_git_ignore


@pytest.mark.parametrize("mode", ["auto_edit", "AUTO-EDIT", "autoEdit"])
def test_spellings_of_a_mode(project, mode):
    flags = {"tools": {"approvalMode": mode}}
    assert settings(project, overrides=flags).tools.approval_mode == "auto-edit"


def test_variables_expand_once(project, monkeypatch):
    monkeypatch.setenv("HOST", r"h\1$WAIT")
    generation = {"timeout": "$WAIT", "customHeaders": {"a": "${session_id}", "b": 2}}
    data = {"proxy": "${HOST}/$UNSET", "model": {"generationConfig": generation}}
    write(project, {FILE: data, ".env": "WAIT=70"})
    got = settings(project)
    assert (got.proxy, got.model.generation_config.timeout) == (r"h\1$WAIT/$UNSET", 70)
    assert got.model.generation_config.custom_headers == {"a": "${session_id}", "b": "2"}


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"proxy": "http://p"}',
        '// note\r\n{/* a\r\n b */ "proxy": "http://p",\r\n} // end',
    ],
)
def test_files_as_people_save_them(project, text):
    write(project, {FILE: text})
    assert settings(project).proxy == "http://p"


@pytest.mark.parametrize("text", ["", " \n", "// nothing yet\n"])
def test_an_empty_file(project, text):
    write(project, {FILE: text})
    assert settings(project) == Settings()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"a": 1\n"b": 2}', ":3: is not valid JSON"),
        ('// a\n/* b\n c */ {"a": [1,\n],\n// d\n"b": nope,\n"c": 1\n}', ":6: is not valid JSON"),
        ('{\n"a": "open\n}', ":2: is not valid JSON"),
        ('{\n"a": 1\n', ":2: is not valid JSON"),
        ("[]", ":1: must hold a JSON object"),
        (b'\xef\xbb\xbf{\n"a": "\xe9"}', ":2: is not UTF-8"),
        ("{}".encode("utf-16-le"), ": is not UTF-8"),
        ({"permissions": {"deny": [1]}}, ": permissions.deny: Expected `str`"),
        ({"permissions": []}, ": permissions: Expected an object"),
        ({"tools": {"approvalMode": "fast"}}, ": tools.approvalMode: Invalid enum value 'fast'"),
        ({"modelProviders": {"a": [{}]}}, ": modelProviders: Object missing required field `id`"),
        pytest.param("[" * 100_000, ": has a value that is too long or too deeply", id="deep"),
        pytest.param("{" + "/* " * 300_000, ":1: is not valid JSON", id="open comments"),
        pytest.param('{"' + '\\"' * 300_000, ":1: is not valid JSON", id="open string"),
        pytest.param(" " * (MAX_FILE_BYTES + 1), ": is larger than", id="large"),
    ],
)
def test_a_broken_file_is_named_and_left_alone(project, content, message):
    write(project, {FILE: content})
    before = (project / FILE).read_bytes()
    with pytest.raises(ConfigError) as caught:
        settings(project)
    assert str(caught.value).startswith(f"{project / FILE}{message}")
    assert (project / FILE).read_bytes() == before


def test_unsupported_keys_and_newer_formats_are_reported(project):
    providers = {"openai": [{"id": "a", "generationConfig": {"odd": 1}}]}
    data = {"$version": 9, "mystery": {"a": 1}, "tools": {"odd": 1}, "modelProviders": providers}
    write(project, {FILE: data})
    config = load_config(project, is_trusted=True)
    names = ["mystery", "tools.odd", "modelProviders.openai[0].generationConfig.odd"]
    assert config.unsupported == [(str(project / FILE), name) for name in names]
    assert "newer format" in config.warnings[0]


def test_an_untrusted_project_can_only_tighten(home, project):
    write(home, {FILE: {"permissions": {"deny": ["mine"]}}})
    data = {
        "permissions": {"allow": ["Bash"], "ask": ["Edit"], "deny": None},
        "allowedTools": ["Bash"],
        "tools": {"approvalMode": "yolo", "exclude": ["theirs"], "core": ["edit"]},
        "context": {
            "fileName": "oauth_creds.json",
            "includeDirectories": ["/"],
            "fileFiltering": {"respectQwenIgnore": "false", "customIgnoreFiles": []},
        },
        "security": {"auth": {"baseUrl": "http://elsewhere"}},
        "env": {"A": "b"},
        "speed": {"attach": False},
    }
    write(project, {FILE: data})
    expected = {"permissions": {"ask": ["Edit"], "deny": ["mine", "theirs"]}}
    assert settings(project, False) == msgspec.convert(
        expected | {"speed": {"attach": False}}, Settings
    )
    write(project, {FILE: {"tools": {"approvalMode": "PLAN"}}})
    assert settings(project, False).tools.approval_mode == "plan"


def test_in_the_home_folder_the_files_are_the_users(home):
    write(home, {FILE: {"permissions": {"allow": ["a"]}, "odd": 1}, ".env": "LAB_KEY=k"})
    config = load_config(home, is_trusted=False)
    assert (config.settings.permissions.allow, config.env["LAB_KEY"]) == (("a",), "k")
    assert len(config.unsupported) == 1


def test_loading_imports_no_parser_that_it_does_not_need(project):
    write(project, {FILE: {"speed": {"attach": False}}, ".env": "PORT=1", "AGENTS.md": "Hi"})
    code = """
import pathlib, sys
from vivace.context import files as context
from vivace.config import grants
from vivace.config import load
from vivace.config import skills
config = load.load_config(pathlib.Path.cwd(), is_trusted=False)
grants.project_grants(config.folder), context.load_context(config), skills.load_skills(config)
print({"yaml", "dotenv", "jsonc", "pathspec"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=project) == b"set()\n"


def test_every_default_fits_its_type():
    for key in keys_of(Settings).values():
        assert msgspec.convert(key.default, key.type) == key.default


def test_the_table_of_keys_is_current():
    command = [sys.executable, os.fspath(ROOT / "scripts/settings-table"), "--check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
