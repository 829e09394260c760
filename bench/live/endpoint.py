"""A Chat Completions server that hands each request to the model and records the round."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, takewhile

from runs import POLL_S, Json, Run, put

CHARS_PER_TOKEN = 4
CAPS = ("max_tokens", "max_completion_tokens")
WARMING_CAP = 16
POLLS_PER_KEEP_ALIVE = 100

Call = tuple[str, str]  # a tool's name, and its arguments as JSON


def parse_reply(reply: str) -> tuple[str, list[Call]]:
    """Splits a reply into its text and its calls. Raises ValueError for a malformed call."""
    text, *parts = ("\n" + reply).split("\nCALL ")
    calls = []
    for part in parts:
        name, arguments = part.strip().split(None, 1)
        calls.append((name, json.dumps(json.loads(arguments, strict=False))))
    return text.strip(), calls


def text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


def tokens_of(tools: list[Json], messages: list[Json]) -> int:
    if not messages:
        return 0
    return len(json.dumps([tools, messages], ensure_ascii=False)) // CHARS_PER_TOKEN


def chunks_of(text: str, calls: list[Call], number: int) -> list[Json]:
    deltas: list[Json] = [{"role": "assistant", "content": text}]
    for index, (name, arguments) in enumerate(calls):
        call = {"index": index, "id": f"call_{number}_{index}", "type": "function"}
        deltas.append({"tool_calls": [call | {"function": {"name": name, "arguments": arguments}}]})
    choices = [{"delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"delta": {}, "finish_reason": "tool_calls" if calls else "stop"})
    return [{"id": "x", "choices": [{"index": 0} | choice]} for choice in choices]


class Endpoint(ThreadingHTTPServer):
    """The server of one job, with what the model has been shown so far."""

    def __init__(self, run: Run) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.run = run
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.rounds: list[Json] = []
        self.tools: list[Json] = []
        self.messages: list[Json] = []
        self.replied_at = 0.0
        self.one_at_a_time = threading.Lock()

    def begin_round(self, body: Json) -> Json:
        """Measures a request, and writes out what it adds to the one before."""
        pairs = zip(self.messages, body["messages"], strict=False)
        known = [old for old, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        lines = [
            f"[tool] {json.dumps(tool['function'])}"
            for tool in body["tools"]
            if tool not in self.tools
        ]
        lines += [
            f"[{message['role']}]\n{text_of(message.get('content'))}"
            for message in body["messages"][len(known) :]
            if message["role"] != "assistant"
        ]
        cached = tokens_of(self.tools, known)
        is_after_calls = any(m["role"] == "tool" for m in body["messages"][len(known) :])
        return {
            "new": tokens_of(body["tools"], body["messages"]) - cached,
            "cached": cached,
            "tools_s": time.monotonic() - self.replied_at if is_after_calls else 0,
            "request": "\n".join(lines),
        }

    def end_round(self, body: Json, record: Json, reply: str) -> list[Json]:
        """Records a round, and returns the chunks that carry its reply."""
        text, calls = parse_reply(reply)
        written = text + "".join(name + arguments for name, arguments in calls)
        self.rounds.append(record | {"out": len(written) // CHARS_PER_TOKEN, "reply": reply})
        self.tools, self.messages = body["tools"], body["messages"]
        self.replied_at = time.monotonic()
        return chunks_of(text, calls, len(self.rounds))


class Handler(BaseHTTPRequestHandler):
    server: Endpoint

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        is_warming = any(body.get(cap) and body[cap] <= WARMING_CAP for cap in CAPS)
        if not is_warming and not body.get("tools"):
            self.send_error(400)  # a title or a classifier, which is no round
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        try:
            for chunk in chunks_of("", [], 0) if is_warming else self.ask_model(body):
                self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
            self.wfile.write(b"data: [DONE]\n\n")
        except ConnectionError:
            pass  # the agent cancelled its request

    def ask_model(self, body: Json) -> list[Json]:
        run = self.server.run
        with self.server.one_at_a_time:
            record = self.server.begin_round(body)
            put(run.request, record["request"])
            try:
                self.wait_for_reply()
            finally:
                run.request.unlink(missing_ok=True)
            reply = run.reply.read_text(encoding="utf-8")
            run.reply.unlink()
            return self.server.end_round(body, record, reply)

    def wait_for_reply(self) -> None:
        for poll in count(1):
            if self.server.run.reply.exists():
                return
            time.sleep(POLL_S)
            if poll % POLLS_PER_KEEP_ALIVE == 0:  # the model may think for longer than agents wait
                self.wfile.write(b": waiting\n\n")
