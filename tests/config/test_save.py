import json
from pathlib import Path

import pytest

from vivace.config.load import load_config
from vivace.config.save import save_setting
from vivace.core.errors import ConfigError

from support.files import write

FIXTURE = Path(__file__).parents[1] / "fixtures/config/settings-v4.json"
FILE = ".vivace/settings.json"


def test_the_stored_format(home, project):
    entry = {"id": "big", "baseUrl": "http://localhost:9000/v1", "envKey": "LAB_KEY"}
    save_setting(home / FILE, "model.name", "big")
    save_setting(home / FILE, "modelProviders.openai", [entry])
    save_setting(home / FILE, "permissions.deny", ["Read(./secrets/**)"])
    assert (home / FILE).read_text() == FIXTURE.read_text()
    assert (home / FILE).stat().st_mode & 0o777 == 0o600
    config = load_config(project, is_trusted=False)
    assert config.settings.model_providers["openai"][0].env_key == "LAB_KEY"
    assert config.unsupported == config.warnings == []


def test_other_keys_stay_as_written(project):
    write(project, {FILE: '\ufeff{"model": "m", "odd": "a\\"//$HOME",}'})
    save_setting(project / FILE, "model.maxSessionTurns", 3)
    expected = {"$version": 4, "model": {"name": "m", "maxSessionTurns": 3}, "odd": 'a"//$HOME'}
    assert json.loads((project / FILE).read_text()) == expected


@pytest.mark.parametrize(
    ("name", "text", "key", "message"),
    [
        (FILE, "{} // mine", "model.name", "would lose its comments"),
        (FILE, "{", "model.name", "not valid JSON"),
        (FILE, '{"model": [1]}', "model.name", "Expected an object"),
        (FILE, '{"$version": 5}', "model.name", "newer format"),
        (FILE, "{}", "model.nmae", "not a supported setting"),
        (FILE, "{}", "speed.attach", "Expected `bool`"),
        (".qwen/settings.json", "{}", "model.name", "not one of Vivace's own"),
    ],
)
def test_refusals_change_nothing(project, name, text, key, message):
    write(project, {name: text})
    with pytest.raises(ConfigError, match=f"{message}.*{key} was not saved"):
        save_setting(project / name, key, "m")
    assert (project / name).read_text() == text


def test_a_project_cannot_aim_the_write_elsewhere(home, project):
    write(home, {FILE: "{}"})
    (project / ".vivace").symlink_to(home / ".vivace")
    with pytest.raises(ConfigError, match="is a link"):
        save_setting(project / FILE, "permissions.allow", ["Bash"])
    assert (home / FILE).read_text() == "{}"
