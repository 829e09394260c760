import pytest

from vivace.config.skills import Skill
from vivace.core.tool import Kind

from support.files import write


@pytest.fixture
def add(tool_context, project):
    def add(name="demo", **fields):
        folder = project / "skills" / name
        write(folder, {"SKILL.md": f"---\nname: {name}\n---\nDo this.\n"})
        tool_context.skills[name] = Skill(
            name, "", "Do this.", folder / "SKILL.md", folder, **fields
        )
        return tool_context.skills[name]

    return add


async def test_a_skill_gives_its_folder_and_body(add, call, prepare, granted):
    skill = add(allowed_tools=("Bash(make)",))
    [access] = prepare("skill", skill="Demo").accesses
    assert (access.subject, access.kind, granted) == ("demo", Kind.READ, [])
    result = await call("skill", skill="demo")
    assert result.content.endswith(f"{skill.folder}\n\nDo this.")
    assert [(seen.path, seen.is_whole) for seen in result.seen] == [(str(skill.path), True)]
    assert granted == ["Bash(make)"]
    skill.path.write_text("Something else.")
    assert not (await call("skill", skill="demo")).seen


@pytest.mark.parametrize("name", ["nothing", "manual"])
async def test_only_skills_for_the_model_are_found_or_listed(add, call, name):
    add()
    add("manual", disable_model_invocation=True)
    assert (await call("skill", skill=name)).error.message.endswith("The skills are: demo.")


async def test_a_skill_that_runs_carries_its_directives_only_on_success(add, call, project):
    run = 'pwd; printenv QWEN_SKILL_ROOT; exit "$1"'
    skill = add(run=run, skip_llm_round=True, result_is_terminal=True)
    result = await call("skill", skill="demo", args="0")
    assert result.display == f"{project}\n{skill.folder}\n"
    assert "Do this." in result.content
    assert result.content.endswith(result.display)
    assert (result.skip_llm_round, result.result_is_terminal) == (True, True)
    result = await call("skill", skill="demo", args="1")
    assert result.error
    assert (result.skip_llm_round, result.result_is_terminal) == (False, False)


@pytest.mark.parametrize(
    ("run", "printed"),
    [
        ("printf '<%s>'", "<a b><$(touch x);*>"),
        ("printf '<%s>'; # all\n", "<a b><$(touch x);*>"),
        ("printf '$1<%s>'", "$1<a b>$1<$(touch x);*>"),
        ("printf '<%s>' \"$@\"", "<a b><$(touch x);*>"),
        ("printf '<%s>' $@", "<a b><$(touch x);*>"),
        ("printf '<%s>' é ${1} $3", "<é><a b>"),
        ("printf '<%s>' \"x $1 $2 y\"", "<x a b $(touch x);* y>"),
        ("printf '<%s>' \"$*\" $#", "<a b $(touch x);*><2>"),
        ("printf '<%s>' \"$(echo $1)\"", "<a b>"),
        ("printf '<%s>' ${1:-none}", "<a b>"),
        ("shift; printf '<%s>' \"$1\"", "<$(touch x);*>"),
        ("for w; do printf '<%s>' \"$w\"; done", "<a b><$(touch x);*>"),
        ("cat <<END\n$1\nEND", "a b\n"),
    ],
)
async def test_args_stay_words_and_the_judged_line_does_the_same(
    add, call, prepare, project, run, printed
):
    add(run=run)
    arguments = {"skill": "demo", "args": "'a b' '$(touch x);*'"}
    assert (await call("skill", **arguments)).display == printed
    line = prepare("skill", **arguments).accesses[1].command
    assert (await call("run_shell_command", command=line)).content == printed
    assert not (project / "x").exists()


def test_the_call_takes_the_kind_of_its_filled_in_command(add, prepare):
    folder = add(run='find "$QWEN_SKILL_ROOT" "$@"').folder
    assert prepare("skill", skill="demo", args="-name x").is_safe
    action = prepare("skill", skill="demo", args="-delete")
    assert not action.is_safe
    assert action.accesses[1].tool == "run_shell_command"
    assert action.accesses[1].command == f"find {folder} -delete"


async def test_unbalanced_args_are_an_error(add, call):
    add(run="echo")
    assert (await call("skill", skill="demo", args="it's")).error.code == "invalid_arguments"
