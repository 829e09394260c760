import json
import sys

import pytest

from vivace.core.events import QuestionAsked, TodosChanged
from vivace.core.states import State
from vivace.features.planning import PLAN_OFF, PLAN_ON
from vivace.permissions.modes import Mode

from support.files import write
from support.server import call, calls, say
from support.talk import assert_valid
from support.user import User

LEAVE = "tool_call", {"name": "exit_plan_mode", "arguments": {"plan": "1. Write it"}}
CREATE = "write_file", {"file_path": "a", "content": "x"}
QUESTION = {"question": "Which?", "options": [{"label": "A"}, {"label": "B"}]}


def todos(*statuses):
    steps = enumerate(statuses)
    return "todo_write", {"todos": [{"id": n, "content": f"do {n}", "status": s} for n, s in steps]}


@pytest.mark.parametrize(
    ("answers", "mode", "outcome"),
    [
        (["Yes, in auto-edit mode"], Mode.AUTO_EDIT, "answered"),
        (["Add tests"], Mode.PLAN, "answered"),
        (["No, keep planning"], Mode.PLAN, "declined"),
        ([], Mode.PLAN, "declined"),
    ],
)
async def test_only_an_approved_plan_ends_plan_mode(talk, server, project, answers, mode, outcome):
    t = talk(mode="plan", can_ask=True)
    t.send("Plan it", calls(LEAVE, CREATE), say("ok"))
    asked = await t.until(QuestionAsked)
    assert (asked.text, t.runner.state) == ("1. Write it", State.CONFIRMING)
    asked.answer(answers)
    await t.runner.idle()
    assert '"name": "exit_plan_mode"' in server.text(0)
    assert (t.session.policy.mode, t.runner.last.outcome) == (mode, outcome)
    assert (project / "a").exists() == (PLAN_OFF in server.text()) == (mode is not Mode.PLAN)
    assert ("Add tests" in server.text()) == (answers == ["Add tests"])
    assert_valid(server.requests)


async def test_entering_plan_mode_binds_the_rest_of_the_batch(talk, server, project):
    t = talk(can_ask=True)
    await t.turn("Plan it", calls(("enter_plan_mode", {}), CREATE), say("ok"))
    assert PLAN_ON in server.text() and not (project / "a").exists()


async def test_with_nobody_there_each_says_so(talk, server):
    t = talk(mode="plan")
    ask = "ask_user_question", {"questions": [QUESTION]}
    await t.turn("Go", calls(LEAVE, ask, ("enter_plan_mode", {})), say("ok"))
    assert [result.error.code for result in t.results] == ["no_user"] * 3
    assert '"name": "exit_plan_mode"' not in server.text(0)


async def test_answers_reach_the_model(talk, server):
    t = talk(mode="default", can_ask=True)
    questions = [QUESTION, QUESTION | {"question": "And?", "multiSelect": True}]
    t.send("Go", call("ask_user_question", questions=questions), say("ok"))
    (await t.until(QuestionAsked)).answer(["B"])
    second = await t.until(QuestionAsked, 2)
    second.answer(["A", "my own"])
    await t.runner.idle()
    assert second.allows_several and "Which? → B\nAnd? → A; my own" in server.text()


@pytest.mark.parametrize("questions", [[], [QUESTION] * 5, [QUESTION | {"options": []}], ["x"]])
async def test_bad_questions_are_not_asked(talk, questions):
    t = talk(can_ask=True)
    await t.turn("Go", call("ask_user_question", questions=questions), say("ok"))
    assert t.results[0].error.code == "invalid_arguments"


async def test_the_list_changes_without_approval_and_goes_with_the_history(talk, server):
    t = talk(mode="plan")
    await t.turn("Go", calls(todos("completed", "pending"), todos("soon")), say("ok"))
    assert [todo.status for todo in t.of(TodosChanged)[-1].todos] == ["completed", "pending"]
    assert "same reply" in t.results[0].content and "same reply" not in server.text(0)
    assert "in_progress" in t.results[1].error.message
    await User(t).type("/clear")
    assert t.of(TodosChanged)[-1].todos == ()


async def test_hooks_hear_of_todos_and_can_refuse(talk, project):
    script = """import json, sys
event = json.load(sys.stdin)
print(json.dumps([event["hook_event_name"], event["phase"]]), file=open("log", "a"))
sys.exit(2 if event["hook_event_name"] == "TodoCompleted" else 0)
"""
    hook = [{"hooks": [{"type": "command", "command": f"{sys.executable} hook.py"}]}]
    hooks = {"TodoCreated": hook, "TodoCompleted": hook}
    write(project, {"hook.py": script, ".qwen/settings.json": {"hooks": hooks}})
    t = talk()
    await t.turn("Go", calls(todos("pending"), todos("completed")), say("ok"))
    assert list(map(json.loads, (project / "log").read_text().splitlines())) == [
        ["TodoCreated", "validation"],
        ["TodoCreated", "postWrite"],
        ["TodoCompleted", "validation"],
    ]
    assert len(t.of(TodosChanged)) == 1 and t.results[1].error.code == "denied"
