import pytest

from vivace.config.load import load_config
from vivace.config.skills import Skill, load_skills

from support.files import write

FILE = ".qwen/skills/s/SKILL.md"
FULL = """---
name: 部署
description: Use when: it's #1
run: ./bin/deploys "$@"
postExecution: {skipLlmRound: true, resultIsTerminal: yes}
allowedTools: Bash(echo a, b), Read
argument-hint: [env] [region]
when_to_use: over
  two lines
model: fast
hooks: {Stop: &none [], Start: *none}
paths: "*.{py,md}"
priority: 2
user-invocable: "false"
disable-model-invocation: true
license: MIT
---

One
---
Two
"""


def skill(name, description="d", fields=""):
    return f"---\nname: {name}\ndescription: {description}\n{fields}\n---\nBody"


def load(project, is_trusted=True, **settings):
    config = load_config(project, is_trusted=is_trusted, overrides={"skills": settings})
    return load_skills(config), config.warnings


@pytest.mark.parametrize("text", [FULL, "\ufeff\n" + FULL.replace("\n", "\r\n")])
def test_every_field(project, text):
    write(project, {FILE: text})
    path = project / FILE
    expected = Skill(
        *("部署", "Use when: it's #1", "One\n---\nTwo", path, path.parent, './bin/deploys "$@"'),
        skip_llm_round=True,
        result_is_terminal=True,
        allowed_tools=("Bash(echo a, b)", "Read"),
        argument_hint="[env] [region]",
        when_to_use="over two lines",
        model="fast",
        hooks={"Stop": [], "Start": []},
        paths=("*.{py,md}",),
        priority=2,
        user_invocable=False,
        disable_model_invocation=True,
    )
    assert load(project) == ({"部署": expected}, [])


def test_the_nearer_skill_wins(home, project):
    names = (".agents/skills", ".qwen/skills", ".vivace/skills")
    for folder in [home / "more", *(top / name for top in (home, project) for name in names)]:
        write(folder, {"s/SKILL.md": skill("s")})
        assert load(project, directories=["~/more"])[0]["s"].folder == folder / "s"


def test_switching_skills_off(home, project):
    write(project, {f".qwen/skills/{n}/SKILL.md": skill(n) for n in "abcd"})
    write(home, {".qwen/skills/u/SKILL.md": skill("u", fields="priority: 1")})
    lists = {"disabled": ["A"], "enabled": ["a", "B"], "defaultDisabled": ["b", "c"]}
    assert list(load(project, **lists)[0]) == ["u", "b", "d"]
    assert list(load(project, disabledLevels=["project"])[0]) == ["u"]


@pytest.mark.parametrize("file", [FILE, "tools/s/SKILL.md"])
def test_an_untrusted_projects_skill_has_no_powers(home, project, file):
    write(project, {file: FULL})
    write(home, {FILE: skill("mine", fields="run: ls")})
    skills, _ = load(project, False, directories=["tools"])
    theirs = skills["部署"]
    assert (theirs.run, theirs.model, theirs.hooks, theirs.allowed_tools) == (None, None, {}, ())
    assert not theirs.skip_llm_round
    assert skills["mine"].run == "ls"


def test_a_link_out_of_the_project_needs_trust(home, project):
    write(home, {"kept/s/SKILL.md": skill("s")})
    (project / ".qwen").mkdir()
    (project / ".qwen/skills").symlink_to(home / "kept")
    skills, warnings = load(project, False)
    assert not skills and "leads outside" in warnings[0]
    assert list(load(project)[0]) == ["s"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Only a body", ":1: in the front matter: Object missing required field `name`"),
        ("---\nname: s\n", ":1: the front matter has no closing"),
        ("---\n- a\n---\n", ":1: in the front matter: Expected `object`"),
        (skill("a b"), ":2: in the front matter: Expected only letters"),
        (skill("s", "' '"), ":3: in the front matter: Expected some text"),
        (skill("s", fields="run: [a]"), ":4: in the front matter: Expected `str`"),
        (skill("s", fields="run: a: b"), ":4: is not valid YAML"),
        (skill("s", fields="run: 'open"), ":4: is not valid YAML"),
        (skill("s", fields="a: !!python/name:os.system"), ":4: is not valid YAML"),
        (skill("s", fields="a: 2020-13-45"), ":1: in the front matter: month"),
        (skill("s", fields="a: \x07"), ":1: in the front matter: unacceptable character"),
        (skill("s", fields="hooks: &a {b: *a}"), ":1: in the front matter: over"),
        pytest.param(skill("s", fields=BOMB), ":1: in the front matter: over", id="aliases"),
        pytest.param(skill("s", fields="a: " + "[" * 90_000), ":", id="deep"),
    ],
)
def test_a_broken_skill_is_named_and_left_out(project, text, message):
    write(project, {FILE: text, ".qwen/skills/t/SKILL.md": skill("t")})
    skills, [warning] = load(project)
    assert list(skills) == ["t"]
    assert warning.startswith(f"{project / FILE}{message}")
