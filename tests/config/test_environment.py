import os

import pytest

from vivace.config.load import load_config
from vivace.core.errors import ConfigError

from support.files import write


def env_of(folder, is_trusted=True):
    return load_config(folder, is_trusted=is_trusted).env


def test_the_first_value_that_is_not_empty_wins(home, project, monkeypatch):
    monkeypatch.setenv("V0", "real")
    monkeypatch.setenv("V1", "")
    files = [project / ".vivace/.env", project / ".env"]
    files += [home / ".vivace/.env", home / ".qwen/.env", home / ".env"]
    for rank, file in enumerate(files, 1):
        write(file.parent, {file.name: "".join(f"V{n}={rank}\n" for n in range(rank + 1))})
    write(home, {".qwen/settings.json": {"env": {"V5": "no", "V6": 6, "V7": "$V2"}}})
    before = dict(os.environ)
    env = env_of(project)
    assert [env[f"V{n}"] for n in range(8)] == ["real", "1", "2", "3", "4", "5", "6", "2"]
    assert dict(os.environ) == before


def test_only_the_nearest_file_counts_and_a_virtual_environment_is_none(project):
    write(project, {".env": "FAR=1", "a/.qwen/.env": "NEAR=1", "a/.env": "PLAIN=1"})
    write(project, {"a/b/.env/bin/python": ""})
    assert {"FAR", "NEAR", "PLAIN"} & set(env_of(project / "a/b")) == {"NEAR"}


def test_what_a_project_cannot_set(home, project, monkeypatch):
    barred = ["DEBUG", "MINE", "QWEN_HOME", "LD_PRELOAD", "QWEN_CODE_TRUSTED_FOLDERS_PATH"]
    for name in (*barred, "NODE_OPTIONS"):
        monkeypatch.delenv(name, raising=False)
    write(home, {".qwen/settings.json": {"advanced": {"excludedEnvVars": ["MINE"]}}})
    write(project, {".env": "".join(f"{name}=True\n" for name in (*barred, "FINE"))})
    write(project, {".qwen/settings.json": {"env": {"NODE_OPTIONS": "x"}}})
    assert {*barred, "NODE_OPTIONS", "FINE"} & set(env_of(project)) == {"FINE"}
    assert "FINE" not in env_of(project, is_trusted=False)


def test_a_file_as_people_write_it(project):
    text = '\ufeffexport A1="x y" # note\r\n\r\nnot a line\r\nA2 = pa$HOME${HOME}\r\n'
    write(project, {".env": text})
    config = load_config(project, is_trusted=True)
    assert (config.env["A1"], config.env["A2"]) == ("x y", "pa$HOME${HOME}")
    assert config.warnings == [f"{project}/.env:3: is not NAME=value, and was skipped."]
    assert "x y" not in repr(config)


def test_a_file_that_is_not_text_only_warns(project):
    write(project, {".env": "A=1".encode("utf-16-le")})
    assert "Save it as UTF-8" in load_config(project, is_trusted=True).warnings[0]


def test_a_variable_that_no_process_could_take(project):
    write(project, {".qwen/settings.json": {"env": {"A=B": "c"}}})
    with pytest.raises(ConfigError, match="'A=B' cannot be"):
        env_of(project)
