"""Runs that must come out the same from `qwen` and from `vivace`."""

import json

from msgspec import Struct

from support.server import Forever, Status, call, calls, chunk, say, shell

JSON, STREAM = "-o json", "-o stream-json"
PARTIAL = f"{STREAM} --include-partial-messages"
SESSION = f"{STREAM} --input-format stream-json"
SCHEMA = json.dumps({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})
ID = "123e4567-e89b-42d3-a456-426614174000"
DONE, TOUCH = say("Done."), shell("touch made")
REFUSED = Status(400, {"error": {"message": "No."}})
TWO_TOUCHES = calls(*(("run_shell_command", {"command": f"touch {name}"}) for name in "xy"))


class Case(Struct):
    line: str
    replies: list = []
    stdin: str = ""
    settings: dict = {}
    files: dict = {}
    is_repository: bool = False


class FileCall(Struct):
    """A reply that needs the project's path, since Qwen Code takes only absolute ones."""

    tool: str
    file: str
    arguments: dict = {}

    def within(self, project):
        return call(self.tool, file_path=str(project / self.file), **self.arguments)


def lines(*messages):
    return "".join(f"{json.dumps(message)}\n" for message in messages)


def user(content):
    return {"type": "user", "message": {"role": "user", "content": content}}


def control(subtype, **fields):
    request = {"subtype": subtype, **fields}
    return {"type": "control_request", "request_id": subtype, "request": request}


WRITE = FileCall("write_file", "new.txt", {"content": "new\n"})
READ = FileCall("read_file", "a.txt")
EDIT = FileCall("edit", "a.txt", {"old_string": "alpha", "new_string": "beta"})
ANSWER = call("structured_output", n=1)

CASES = {
    "words": Case("go on", [DONE]),
    "piped input": Case("", [DONE], stdin="go on"),
    "only the last text": Case("-y go", [[chunk(content="First."), *TOUCH], DONE]),
    "no prompt": Case(""),
    "server error": Case("go", [REFUSED]),
    "unknown flag": Case("--nonsense go"),
    "two prompts": Case("-p a b"),
    "yolo with a mode": Case("go -y --approval-mode plan"),
    "continue with resume": Case(f"go -c -r {ID}"),
    "fork alone": Case("go --fork-session"),
    "bad session id": Case("go --session-id x"),
    "partial without a stream": Case("go --include-partial-messages"),
    "input without a stream": Case("--input-format stream-json"),
    "two dual outputs": Case("go --json-fd 3 --json-file f"),
    "bad format": Case("go -o xml"),
    "yolo=true": Case("--yolo=true go", [TOUCH, DONE]),
    "yolo false": Case("--yolo false --approval-mode default go", [TOUCH, DONE]),
    "no-yolo": Case("--no-yolo --approval-mode=default go", [TOUCH, DONE]),
    "camel case": Case("--outputFormat=json --approvalMode yolo go", [TOUCH, DONE]),
    "list with spaces": Case(
        "--approval-mode default --allowed-tools glob edit write_file -p go", [WRITE, DONE]
    ),
    "list takes the prompt": Case("--allowed-tools glob go", [DONE]),
    "harmless flags": Case("go --channel CI --experimental-skills --auth-type openai", [DONE]),
    "json": Case(f"go {JSON}", [DONE]),
    "json by setting": Case("go", [DONE], settings={"output": {"format": "json"}}),
    "json with an edit": Case(f"go {JSON} --approval-mode auto-edit", [READ, EDIT, DONE]),
    "json server error": Case(f"go {JSON}", [REFUSED]),
    "stream with a write": Case(f"go {STREAM} -y --session-id {ID}", [WRITE, DONE]),
    "stream with a failed call": Case(f"go {STREAM}", [FileCall("read_file", "missing"), DONE]),
    "stream server error": Case(f"go {STREAM}", [REFUSED]),
    "denied by the mode": Case(f"go {STREAM} --approval-mode default", [TOUCH, DONE]),
    "denied in plan mode": Case(f"go {STREAM} --approval-mode plan", [WRITE, DONE]),
    "denied by a rule": Case(f"go {STREAM} -y --exclude-tools run_shell_command", [TOUCH, DONE]),
    "partial messages": Case(
        f"go {PARTIAL} -y",
        [[chunk(reasoning_content="Hm."), chunk(content="Look."), *TWO_TOUCHES], DONE],
    ),
    "round cap": Case(f"go {JSON} -y --max-session-turns 1", [TOUCH]),
    "call budget": Case("go -y --max-tool-calls 1", [TWO_TOUCHES]),
    "no calls": Case("go -y --max-tool-calls 0", [TOUCH]),
    "call budget kept": Case("go -y --max-tool-calls 2", [TWO_TOUCHES, DONE]),
    "call budget by setting": Case("go -y", [TOUCH], settings={"model": {"maxToolCalls": 0}}),
    "time budget": Case(f"go {JSON} --max-wall-time 3s", [[Forever()]]),
    "bad time budget": Case("go --max-wall-time 500ms"),
    "schema": Case(f"go --json-schema '{SCHEMA}'", [ANSWER]),
    "schema from a file": Case(
        f"go {JSON} --json-schema @s.json",
        [call("structured_output"), ANSWER],
        files={"s.json": SCHEMA},
    ),
    "schema and prose": Case(f"go {JSON} --json-schema '{SCHEMA}'", [DONE]),
    "schema beside a call": Case(
        f"go -y --json-schema '{SCHEMA}'",
        [calls(("run_shell_command", {"command": "touch x"}), ("structured_output", {"n": 1}))],
    ),
    "broken schema": Case("go --json-schema {"),
    "worktree": Case(f"go {STREAM} -y --worktree w", [TOUCH, DONE], is_repository=True),
    "worktree without git": Case("go --worktree w"),
    "two turns": Case(
        SESSION, [say("One."), say("Two.")], lines(user("a"), user([{"type": "text", "text": "b"}]))
    ),
    "a failed turn, then another": Case(SESSION, [REFUSED, DONE], lines(user("a"), user("b"))),
    "control requests": Case(
        SESSION,
        stdin=lines(
            control("initialize"),
            control("set_model", model="m"),
            control("set_permission_mode", mode="plan"),
            control("set_effort", effort="low"),
            control("mcp_server_status"),
            control("continue_last_turn"),
            control("nonsense"),
        ),
    ),
    "a broken input line": Case(SESSION, [DONE], "{\n"),
}
