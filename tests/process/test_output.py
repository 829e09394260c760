"""Whatever is cut is said to be, with the way to get the rest."""

import json
import random
import re
import sys

import pytest

from vivace import Kind, Tool, ToolResult
from vivace.core.events import Notice
from vivace.core.messages import Seen
from vivace.core.tool import MAX_PAGED_CHARS, MAX_RESULT_CHARS, ToolError
from vivace.process import output
from vivace.shortcuts.trim import MAX_CHARS, shortened

from support.files import saved_file, write
from support.processes import until
from support.server import call, chunk, ending, say, shell
from support.talk import run_vivace
from support.user import User

NOTE = r"\n\[([\d,]+) characters left out\. The whole output is in \S+\]\n"


def random_text(rng, size):
    """Lines of any length, in several scripts, between two marks."""
    words = rng.choices(
        ["word ", "错误", "é", "🙂", "\n", "x" * 900, "\t", "error "], k=size // 100 + 9
    )
    return f"FIRST{(''.join(words) * 100)[:size]}LAST"


def assert_accounted_for(sent, whole):
    """All of `whole` was sent, or else its two ends, a true count and a true copy."""
    if whole in sent:
        return
    head, count, tail = re.split(NOTE, sent[sent.rindex("FIRST") : sent.rindex("LAST") + 4])
    assert whole.startswith(head) and whole.endswith(tail)
    assert len(head) + int(count.replace(",", "")) + len(tail) == len(whole)
    assert whole in saved_file(sent).read_text()


def last_message(server):
    return server.requests[-1]["messages"][-1]["content"]


class Report(Tool):
    name, description, kind = "report", "Reports.", Kind.READ

    def __init__(self, text):
        self.text = text

    async def run(self, arguments):
        if arguments.get("how") == "fail":
            raise ToolError("failed", self.text)
        seen = (Seen("/a", "digest", True),)
        is_answer = arguments.get("how") == "skip"
        return ToolResult(self.text, seen=seen, skip_llm_round=is_answer, result_is_terminal=True)


async def from_library_tool(talk, text):
    await talk(tools=[Report(text)]).turn("Go", call("report"), say("ok"))


async def from_failed_tool(talk, text):
    await talk(tools=[Report(text)]).turn("Go", call("report", how="fail"), say("ok"))


async def from_command(talk, text):
    t = talk(settings={"speed": {"trimResults": False}})
    await t.turn("Go", shell("sh -c 'cat text'"), say("ok"))


async def from_shell_line(talk, text):
    await User(t := talk()).type("!cat text")
    await t.turn("Why?", say("ok"))


async def from_subagent(talk, text):
    order = call("agent", description="job", prompt="Report")
    await talk().turn("Go", order, [chunk(content=text), *ending()], say("ok"))


async def from_background_subagent(talk, text):
    tasks = (t := talk()).session.tool_context.tasks

    async def report():
        return text

    tasks.start("agent", "job", report())
    await until(lambda: tasks.notifications.waiting)
    await t.turn("Go", say("ok"))


async def from_hook(talk, text):
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "cat reply.json"}]}]}
    await talk(settings={"hooks": hooks}).turn("Go", say("ok"))


async def from_blocking_hook(talk, text):
    hook = {"type": "command", "command": "cat text >&2; exit 2"}
    t = talk(settings={"hooks": {"PreToolUse": [{"hooks": [hook]}]}})
    await t.turn("Go", shell("true"), say("ok"))


SOURCES = [source for name, source in list(globals().items()) if name.startswith("from_")]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("seed", range(3))
async def test_any_text_arrives_whole_or_accounted_for(talk, server, project, source, seed):
    rng = random.Random(f"{source.__name__} {seed}")
    size = [rng.randrange(24_000), rng.randrange(24_980, 25_020), rng.randrange(25_000, 450_000)]
    text = random_text(rng, size[seed])
    reply = {"hookSpecificOutput": {"additionalContext": text}}
    write(project, {"text": text, "reply.json": json.dumps(reply, ensure_ascii=False)})
    await source(talk, text)
    sent = "\n".join(message["content"] or "" for message in server.requests[-1]["messages"][1:])
    is_custom = any(word in source.__name__ for word in ("hook", "tool"))
    assert len(sent) < (MAX_PAGED_CHARS if is_custom else MAX_RESULT_CHARS) + 3_000
    assert_accounted_for(sent, text)


@pytest.mark.parametrize("seed", range(40))
def test_a_cut_fits_and_is_not_cut_again(tmp_path, seed):
    rng = random.Random(seed)
    text, most = random_text(rng, rng.randrange(600_000)), rng.randrange(1_000, MAX_PAGED_CHARS)
    sent = output.cut(tmp_path, text, most, rng.choice([0.2, 0.9]))
    assert len(sent) <= most and output.cut(tmp_path, sent, most) == sent
    assert_accounted_for(sent, text)


@pytest.mark.parametrize("seed", range(40))
def test_trimming_keeps_both_ends_and_counts_the_lines(seed):
    rng = random.Random(seed)
    text = random_text(rng, rng.randrange(MAX_CHARS, rng.choice([12_000, 100_000])))
    sent = shortened(text)
    assert sent.startswith("FIRST") and sent.endswith("LAST") and len(sent) < MAX_CHARS
    gaps = [int(count) for count in re.findall(r"(?m)^\[(\d+) lines\]$", sent)]
    assert sent.count("\n") - len(gaps) + sum(gaps) == text.count("\n")


async def test_a_long_skill_is_cut_too(talk, server, project):
    text = random_text(random.Random(0), 300_000)
    write(project, {".vivace/skills/s/SKILL.md": f"---\nname: s\ndescription: Sings.\n---\n{text}"})
    await talk().turn("Go", call("skill", skill="s"), say("ok"))
    assert re.search(NOTE, last_message(server)) and last_message(server).endswith("LAST")


async def test_what_was_cut_is_not_seen_and_may_be_read_unasked(talk, server):
    t = talk(tools=[Report("".join(f"row {n}\n" for n in range(100_000)))], mode="default")

    def read(body):
        saved = saved_file(body["messages"][-1]["content"])
        return call("read_file", file_path=str(saved), offset=50_000, limit=1)

    await t.turn("Go", call("report"), read, say("ok"))
    assert t.results[0].is_partial and not t.results[0].seen
    assert "row 50000" in last_message(server)


async def test_a_long_result_that_is_the_answer_reaches_the_user_whole(talk):
    text = "row\n" * 20_000 + "end"
    assert (
        await talk(tools=[Report(text)]).turn(
            "What workspaces do I have?", call("report", how="skip")
        )
    ).answer == text


@pytest.mark.parametrize(
    "printed",
    [
        "'x' * 9000 + WANTED",
        "'x' * 90_000 + WANTED + '\\nbye' * 9000",
        "'x' * 9000 + WANTED + 'x' * 90_000",
    ],
)
async def test_a_long_line_keeps_its_status(talk, server, project, printed):
    write(project, {"run.py": f"WANTED = ' status: FAILED'\nprint({printed})"})
    await talk().turn("Go", shell(f"{sys.executable} run.py"), say("ok"))
    assert "status: FAILED" in last_message(server) and len(last_message(server)) < MAX_CHARS


@pytest.mark.parametrize("is_trimmed", [True, False])
async def test_a_saved_file_that_is_cut_is_not_called_whole(talk, server, monkeypatch, is_trimmed):
    monkeypatch.setattr(output, "MAX_SAVED_CHARS", 100_000)
    t = talk(settings={"speed": {"trimResults": is_trimmed}})
    await t.turn("Go", shell("sh -c 'seq 100000'"), say("ok"))
    sent = last_message(server)
    assert "whole" not in sent and "cut too" in sent and "\n100000" in sent
    assert saved_file(sent).read_text()[100_000:] == output.END_OF_SAVED


async def test_a_monitor_keeps_what_an_event_has_no_room_for(talk):
    tasks = (t := talk()).session.tool_context.tasks
    await t.turn("Watch", call("monitor", command="sleep .2; seq 3000"), say("ok"))
    await until(lambda: not tasks.running)
    assert saved_file(tasks.find("monitor-1").result).read_text().startswith("1\n2\n")


@pytest.mark.parametrize("most", [None, 5_000])
async def test_the_user_s_own_code_is_cut_late_by_a_setting_and_with_a_notice(
    talk, server, project, most
):
    class Dump(Tool):
        name, description = "dump", "Gives a table."

        async def run(self, arguments):
            return ToolResult("r" * 100_000)

    write(project, {"text": "h" * 100_000})
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "cat text"}]}]}
    tools = {"maxCustomOutputChars": most} if most else {}
    t = talk(tools=[Dump()], settings={"hooks": hooks, "tools": tools})
    await t.turn("Go", call("dump"), say("ok"))
    assert [letter * 100_000 in server.text() for letter in "rh"] == [not most] * 2
    assert sum("maxCustomOutputChars" in notice.text for notice in t.of(Notice)) == (
        2 if most else 0
    )


def test_after_a_resume_only_the_output_of_that_conversation_is_read_unasked(server, project):
    def saved_by(command):
        server.play(shell(command), say("ok"))
        run_vivace(project, server.env, "-y", "Go")
        return re.search(r"is in (\S+txt)", server.text())[1]

    other, own = saved_by("seq 1 30000"), saved_by("seq 50001 80000")
    reads = (call("read_file", file_path=path, offset=9_000, limit=1) for path in (own, other))
    server.play(*reads, say("ok"))
    assert "Held back" not in run_vivace(project, server.env, "-c", "Go on").stderr
    first, second = (request["messages"][-1]["content"] for request in server.requests[-2:])
    assert "\n59001\n" in first and second.startswith("Not allowed")
