import asyncio
import json
import subprocess
import sys
from contextlib import AsyncExitStack

import pytest
from acp import RequestError, schema

from vivace.config.places import personal_settings

from support.editor import Editor
from support.files import commit_all, write
from support.server import Forever, Status, call, calls, chunk, say, shell
from support.talk import VIVACE, run_vivace

MCP_SERVER = """
import json, os, sys
for request in map(json.loads, sys.stdin):
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": [{"name": "word", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": os.environ["WORD"]}]},
    }.get(request["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
"""


@pytest.fixture
async def start(server, project, home):
    async with AsyncExitStack() as stack:

        async def start(*words, buffers=None, env=server.env):
            editor = Editor(buffers)
            await editor.start(stack, home, env, "--acp", *words)
            if env:
                await editor.new(project)
            return editor

        yield start


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


def settings(folder, **values):
    (folder / ".qwen").mkdir(exist_ok=True)
    (folder / ".qwen/settings.json").write_text(json.dumps(values))


async def test_a_turn_with_every_kind_of_block(start, server, project):
    (project / "a b.txt").write_text("linked words")
    editor = await start("--exclude-tools", "Read(secret.txt)")
    await until(lambda: editor.of("available_commands_update"))
    names = {c.name for c in editor.of("available_commands_update")[0].available_commands}
    assert "compress" in names and "vim" not in names

    def embedded(name, text):
        resource = schema.TextResourceContents(uri=(project / name).as_uri(), text=text)
        return schema.EmbeddedResourceContentBlock(resource=resource)

    server.play([chunk(reasoning_content="Hm."), *say("Seen.", prompt=70, output=5)])
    response = await editor.prompt(
        "Look at",
        schema.ImageContentBlock(data="aGk=", mime_type="image/png"),
        schema.ResourceContentBlock(name="a b.txt", uri=(project / "a b.txt").as_uri()),
        embedded("b.py", "embedded words"),
        embedded("secret.txt", "hidden words"),
    )
    assert (response.stop_reason, response.usage.total_tokens) == ("end_turn", 75)
    assert editor.text.endswith("Seen.") and "secret.txt is not attached" in editor.text
    assert editor.of("agent_thought_chunk")[0].content.text == "Hm."
    assert editor.of("usage_update")[0].used == 75
    assert editor.of("usage_update")[0].cost is None
    sent = server.text()
    assert all(words in sent for words in ("linked words", "embedded words", "base64,aGk="))
    assert "hidden words" not in sent

    server.play(*[Status(400, {"error": {"message": "No such model"}})] * 2)  # once without images
    with pytest.raises(RequestError, match="No such model"):
        await editor.prompt("Again")
    with pytest.raises(RequestError, match="no audio"):
        await editor.prompt("Hear", schema.AudioContentBlock(data="aGk=", mime_type="audio/wav"))


async def test_buffers_stand_before_the_disk(start, server, project):
    a, b, secret, new = (project / name for name in ("a.py", "b.py", "c.py", "d/new.py"))
    for path in (a, b, secret):
        path.write_text("saved\n")
    buffers = {a: "x = 1\n", b: "unsaved b\n", secret: "hidden\n"}
    editor = await start("--approval-mode=default", "--exclude-tools=Read(c.py)", buffers=buffers)
    editor.answers = ["proceed_once", "proceed_once"]
    server.play(
        calls(("read_file", {"file_path": "b.py"}), ("read_file", {"file_path": "c.py"})),
        call("edit", file_path="a.py", old_string="1", new_string="2"),
        call("write_file", file_path="d/new.py", content="new\n"),
        say("Done."),
    )
    await editor.prompt("Fix a.py")
    assert "x = 1" in server.text(0) and "unsaved b" in server.text(1)
    assert secret not in editor.read
    assert (buffers[a], buffers[new], a.read_text()) == ("x = 2\n", "new\n", "saved\n")
    (edit, ids), (write, _) = editor.asked
    assert (ids[0], ids[-1], edit.kind) == ("proceed_once", "cancel", "edit")
    assert (edit.locations[0].path, edit.locations[0].line) == (str(a), 1)
    assert (edit.content[0].old_text, edit.content[0].new_text) == ("x = 1\n", "x = 2\n")
    last = editor.of("tool_call_update")[-1]
    assert (last.status, last.content, write.content[0].old_text) == (
        "completed",
        write.content[:1],
        None,
    )

    await editor.prompt("show me b.py")
    assert editor.text == "```\nunsaved b\n```\n\n" and len(server.requests) == 4

    # What the user types while the question is open is not overwritten.
    editor.answers = [answer := asyncio.Future()]
    server.play(call("edit", file_path="a.py", old_string="2", new_string="3"), say("Failed."))
    turn = asyncio.create_task(editor.prompt("Change it again"))
    await until(lambda: len(editor.asked) == 3)
    buffers[a] += "typed\n"
    answer.set_result("proceed_once")
    await turn
    assert buffers[a] == "x = 2\ntyped\n" and "changed in the meantime" in server.text()


async def test_reading_the_disk_is_no_reading_of_unsaved_text(start, server, project):
    (project / "a.txt").write_text("saved\n")
    buffers = {project / "a.txt": "saved\nunsaved\n"}
    editor = await start("--yolo", buffers=buffers)
    writing = call("write_file", file_path="a.txt", content="new\n")
    server.play(call("run_shell_command", command="cat a.txt"), writing, say("Failed."))
    await editor.prompt("Go")
    assert buffers[project / "a.txt"] == "saved\nunsaved\n" and "has changed" in server.text()


async def test_a_linked_folder_odd_bytes_and_a_hook(start, server, project, tmp_path, home):
    (link := tmp_path / "link").symlink_to(project)
    (project / "old.txt").write_bytes(b"caf\xe9 1\n")
    (project / "a.txt").write_text("saved")
    hook = {"type": "command", "command": "if grep -q guarded; then echo No >&2; exit 2; fi"}
    settings(home, hooks={"PreToolUse": [{"matcher": "read_file", "hooks": [hook]}]})
    editor = await start("--yolo", buffers={link / "a.txt": "unsaved", link / "old.txt": "caf? 1"})
    await editor.new(link)
    server.play(
        call("read_file", file_path="old.txt", more_paths=["a.txt"]),
        call("edit", file_path="old.txt", old_string="1", new_string="2"),
        say("Done."),
    )
    resource = schema.TextResourceContents(uri=(link / "guarded").as_uri(), text="hidden words")
    await editor.prompt("Change it", schema.EmbeddedResourceContentBlock(resource=resource))
    assert "unsaved" in server.text() and "hidden words" not in server.text()
    assert (project / "old.txt").read_bytes() == b"caf\xe9 2\n"


async def test_approving_declining_and_cancelling(start, server, project):
    editor = await start()
    editor.answers = ["proceed_always", "cancel", asyncio.Future()]
    server.play(shell("mkdir a"), shell("mkdir a"), shell("touch b"))
    assert (await editor.prompt("Make them")).stop_reason == "end_turn"
    assert len(editor.asked) == 2 and (project / "a").exists()

    server.play(shell("touch b"))
    turn = asyncio.create_task(editor.prompt("Try again"))
    await until(lambda: len(editor.asked) == 3)
    await editor.agent.cancel(session_id=editor.id)
    assert (await turn).stop_reason == "cancelled" and not (project / "b").exists()
    assert editor.of("tool_call_update")[-1].status == "failed"

    server.play([chunk(content="One"), Forever()], say("Two"))
    turn = asyncio.create_task(editor.prompt("Count"))
    await until(lambda: editor.text)
    assert (await editor.prompt("Stop that")).stop_reason == "end_turn"
    assert (await turn).stop_reason == "cancelled" and editor.text == "Two"


async def test_only_the_option_for_the_project_saves_a_rule(start, server, project):
    editor = await start()
    await editor.agent.set_session_mode(session_id=editor.id, mode_id="default")
    editor.answers = ["proceed_always", "proceed_always_project", "proceed_all_edits"]
    edits = (call("write_file", file_path=name, content="x") for name in ("c", "d"))
    server.play(shell("touch a"), shell("mkdir b"), *edits, say("Done"))
    await editor.prompt("Make them")
    saved = personal_settings(project).read_text()
    assert "Bash(mkdir *)" in saved and "touch" not in saved
    assert len(editor.asked) == 3 and (project / "d").exists()
    assert editor.of("current_mode_update")[-1].current_mode_id == "auto"


async def test_menus_commands_plans_and_questions(start, server):
    editor = await start()
    agent, id = editor.agent, editor.id
    assert editor.state.modes.current_mode_id == editor.state.config_options[0].current_value
    await agent.set_session_mode(session_id=id, mode_id="yolo")
    await agent._conn.send_request("session/set_model", {"sessionId": id, "modelId": "other"})
    menus = await agent.set_config_option(session_id=id, config_id="reasoning_effort", value="low")
    assert [menu.current_value for menu in menus.config_options] == ["yolo", "other", "low"]
    with pytest.raises(RequestError, match="not a choice"):
        await agent.set_session_mode(session_id=id, mode_id="wild")

    options = [{"label": label, "description": "A colour"} for label in ("Red", "Teal")]
    server.play(
        call("todo_write", todos=[{"id": "1", "content": "Paint", "status": "in_progress"}]),
        call(
            "ask_user_question",
            questions=[{"question": "Which?", "header": "Colour", "options": options}],
        ),
        say("Done."),
    )
    editor.answers = ["choice_1", "choice_0"]
    await editor.prompt("Paint it")
    assert [(e.content, e.status) for e in editor.of("plan")[0].entries] == [
        ("Paint", "in_progress")
    ]
    assert "Teal" in server.requests[-1]["messages"][-1]["content"]
    assert server.requests[-1]["model"] == "other"

    await editor.prompt("/approval-mode")
    assert editor.of("current_mode_update")[0].current_mode_id == "plan"
    assert "The approval mode is plan." in editor.text


async def test_conversations_keep_to_their_folders_and_come_back(start, server, project, tmp_path):
    (other := tmp_path / "other").mkdir()
    (project / "a.txt").write_text("first folder")
    (other / "a.txt").write_text("second folder")
    editor = await start()
    first, second = editor.id, await editor.new(other)
    for editor.id in (first, second):
        server.play(call("read_file", file_path="a.txt"), say("Read."))
        await editor.prompt("Check it")
    assert "first folder" in server.text(1) and "first folder" not in server.text(3)

    agent = editor.agent
    (listed,) = (await agent.list_sessions(cwd=str(project))).sessions
    assert (listed.session_id, listed.title) == (first, "Check it")
    await agent.close_session(session_id=first)
    editor.updates.clear()
    await agent.load_session(cwd=str(project), session_id=first, mcp_servers=[])
    kinds = [update.session_update for update in editor.updates[1:]]
    assert kinds == ["user_message_chunk", "tool_call", "agent_message_chunk"]
    editor.updates.clear()
    await agent.resume_session(cwd=str(other), session_id=second)
    assert not editor.text
    server.play(say("Yes."))
    await editor.prompt("Still there?")
    assert "second folder" in server.text()
    with pytest.raises(RequestError, match="no saved conversation"):
        await agent.load_session(cwd=str(project), session_id="nothing", mcp_servers=[])


async def test_a_folder_counts_only_once_it_is_trusted(start, server, project, tmp_path):
    (other := tmp_path / "other").mkdir()
    for folder in (project, other):
        settings(folder, permissions={"allow": ["Bash(touch *)"]})
    editor = await start("--approval-mode", "default")
    editor.answers = ["choice_0", "cancel", "choice_1"]
    server.play(shell("touch a"), shell("touch a"), say("Done."))
    await editor.prompt("Make it")
    assert "Ignored until" in editor.text and not (project / "a").exists()
    await editor.new(other)
    await editor.prompt("Make it")
    assert (other / "a").exists() and len(editor.asked) == 3
    assert (await editor.agent.list_sessions(cwd=str(other))).sessions[0].session_id == editor.id


async def test_files_of_claude_code_bring_no_question_and_no_text(start, server, home, capfd):
    (home / ".claude").mkdir()
    (home / ".claude/CLAUDE.md").write_text("PRIVATE")
    editor = await start()
    server.play(say("Done."))
    await editor.prompt("Hi")
    assert editor.text == "Done." and not editor.asked and "PRIVATE" not in server.text()
    assert "~/.claude/CLAUDE.md" in capfd.readouterr().err


async def test_a_fast_models_void_text_is_never_sent(start, server, home):
    routing = {"experimental": {"summaryRoundFastModel": True}, "fastModel": "m-fast"}
    settings(home, summaryTierStrategy="always_fast", **routing)
    editor = await start()
    listing = call("list_directory", path=".")
    server.play(listing, [chunk(content="Void."), *listing], say("Primary."), listing, say("Fast."))
    await editor.prompt("Which files are there?")
    assert editor.text == "Primary."
    await editor.prompt("Which files are there now?")
    assert (editor.text, server.requests[-1]["model"]) == ("Fast.", "m-fast")


async def test_the_editors_mcp_servers(start, server, project):
    editor = await start("--yolo")
    env = [schema.EnvVariable(name="WORD", value="from the server")]
    own = schema.McpServerStdio(name="s", command=sys.executable, args=["-c", MCP_SERVER], env=env)
    await editor.new(project, [own])
    server.play(call("mcp__s__word"), say("Done."))
    await editor.prompt("Call it")
    assert "from the server" in server.text()


async def test_without_a_model_it_asks_for_authentication(start, project):
    editor = await start(env={})
    for request in (
        editor.new(project),
        editor.agent.authenticate(editor.hello.auth_methods[0].id),
    ):
        with pytest.raises(RequestError) as caught:
            await request
        assert caught.value.code == -32000


def test_only_json_rpc_reaches_the_output(server, project):
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([*VIVACE, "--experimental-acp"], text=True, **pipes) as process:
        print("not JSON", json.dumps(hello), sep="\n", file=process.stdin, flush=True)
        refusal, answer = (json.loads(process.stdout.readline()) for _ in range(2))
        assert (process.communicate()[0], process.returncode) == ("", 0)
    assert (refusal["error"]["code"], answer["result"]["agentInfo"]["name"]) == (-32700, "vivace")
    assert "for an editor" in run_vivace(project, server.env, "--acp").stderr


async def test_a_rewind_undoes_edits_in_buffers(start, server, project):
    a, new = project / "a.py", project / "new.py"
    a.write_text("saved\n")
    editor = await start("--yolo", buffers=(buffers := {a: "x = 1\n"}))
    edit = call("edit", file_path="a.py", old_string="1", new_string="2")
    server.play(edit, call("write_file", file_path="new.py", content="new\n"), say("Done."))
    await editor.prompt("Fix a.py")
    assert buffers == {a: "x = 2\n", new: "new\n"}
    editor.answers = ["choice_0", "choice_0"]
    await editor.prompt("/rewind")
    assert buffers == {a: "x = 1\n", new: ""}
    assert a.read_text() == "saved\n" and not new.exists()


async def test_a_command_keeps_what_came_with_it(start, server, project):
    editor, uri = await start(), (project / "b.py").as_uri()
    resource = schema.TextResourceContents(uri=uri, text="embedded words")
    server.play(say("Planned."))
    await editor.prompt("/plan tidy", schema.EmbeddedResourceContentBlock(resource=resource))
    assert "embedded words" in server.text()


async def test_a_subagents_call_is_asked_about_and_outlasts_the_turn(start, server, project):
    editor = await start("--approval-mode=default", buffers=(buffers := {}))
    editor.answers = [answer := asyncio.Future()]

    def reply(body):
        if "now a subagent" in json.dumps(body):
            return call("write_file", file_path="new.py", content="new\n")
        return [0.3, *say("Started.")]

    order = call("agent", description="job", prompt="Write", run_in_background=True)
    server.play(order, reply, reply, say("Written."))
    await editor.prompt("Go")
    await until(lambda: editor.asked)
    answer.set_result("proceed_once")

    def statuses():
        updates = editor.of("tool_call") + editor.of("tool_call_update")
        return [u.status for u in updates if u.tool_call_id == editor.asked[0][0].tool_call_id]

    await until(lambda: "completed" in statuses())
    assert statuses() == ["pending", "in_progress", "completed"]
    assert buffers == {project / "new.py": "new\n"}


def with_id(reply, call_id="functions.run_shell_command:0"):
    reply[0]["choices"][0]["delta"]["tool_calls"][0]["id"] = call_id
    return reply


async def test_a_call_id_that_the_model_repeats_is_unique(start, server, project, home):
    editor = await start("--yolo")
    server.play(with_id(shell("echo one")), with_id(shell("echo two; false")), say("Done."))
    await editor.prompt("Go")
    ids = [update.tool_call_id for update in editor.of("tool_call")]
    assert ids == ["functions.run_shell_command:0", "functions.run_shell_command:1"]
    sent = server.requests[-1]["messages"]
    assert [m["tool_call_id"] for m in sent if m["role"] == "tool"][-2:] == ids

    await editor.agent.close_session(session_id=editor.id)
    (saved,) = home.glob(".vivace/projects/*/chats/*.jsonl")
    saved.write_text(saved.read_text().replace(ids[1], ids[0]))  # as an older version kept it
    editor.updates.clear()
    await editor.agent.load_session(cwd=str(project), session_id=editor.id, mcp_servers=[])
    replayed = editor.of("tool_call")
    assert [update.status for update in replayed] == ["completed", "failed"]
    server.play(with_id(shell("echo three")), say("Done."))
    await editor.prompt("Again")
    assert len({update.tool_call_id for update in replayed + editor.of("tool_call")}) == 3


def test_call_ids_are_unique_in_json_output_with_a_subagent(server, project):
    task = call("agent", description="Look", prompt="Look around")
    replies = (shell("echo one"), task, shell("echo two"))
    server.play(*map(with_id, replies), say("Seen."), say("Done."))
    done = run_vivace(project, server.env, "--yolo", "-o", "json", "-p", "Go")
    blocks = [b for m in json.loads(done.stdout) if "message" in m for b in m["message"]["content"]]
    used = [block["id"] for block in blocks if block["type"] == "tool_use"]
    answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
    assert len(set(used)) == 3 and sorted(used) == sorted(answered)


async def test_a_permission_request_shows_the_whole_call(start, server, project):
    skill = "---\nname: ship\ndescription: Ships\nrun: touch shipped\n---\nShip it.\n"
    write(project, {"sub/a": "", ".vivace/skills/ship/SKILL.md": skill})
    editor = await start("--trust")
    declared = schema.McpServerStdio(
        name="s", command=sys.executable, args=["-c", MCP_SERVER], env=[]
    )
    await editor.new(project, [declared])
    long = "word " * 400 + "the end"
    for reply, wanted in [
        (call("run_shell_command", command="touch a\u200bb", directory="sub"), "directory: sub"),
        (shell("touch a\u200bb"), "touch a\\u200bb"),
        (call("skill", skill="ship"), "touch shipped"),
        (call("mcp__s__word", text=long), long),
    ]:
        editor.answers = ["cancel"]
        server.play(reply)
        await editor.prompt("Go")
        shown = "".join(block.content.text for block in editor.asked.pop()[0].content)
        assert wanted in shown and "Reason: " in shown


async def test_the_editor_is_told_what_was_held_back(start, server, project):
    write(project, {"web/AGENTS.md": f"Use ghp_{'a1B2' * 9}.", "web/a.txt": "a"})
    editor = await start()
    server.play(call("read_file", file_path="web/a.txt"), say("Done."))
    await editor.prompt("Go")
    assert "Held back web/AGENTS.md" in editor.text and "ghp_" not in server.text()


async def test_review_sends_the_changes_and_says_which(start, server, project):
    write(project, {"a.py": "one = 1\n"})
    commit_all(project)
    write(project, {"a.py": "one = 2\n"})
    editor = await start(buffers={project / "a.py": "one = 2\n"})
    server.play(say("No findings."))
    assert (await editor.prompt("/review")).stop_reason == "end_turn"
    assert "+one = 2" in server.text()
    assert "Reviewing the uncommitted changes" in editor.text and "No findings." in editor.text
