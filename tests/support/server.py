"""A scripted model server on loopback, which records what it is sent."""

import json
import select
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

IDS = count(1)
CUT = object()  # in a stream: drop the connection here


class Status:
    """A reply that is not a stream."""

    def __init__(self, code, body, headers=None):
        self.code, self.headers = code, {"Content-Type": "application/json"} | (headers or {})
        self.body = body if isinstance(body, str) else json.dumps(body)


class Forever:
    """In a stream: send this, again and again, until the client hangs up."""

    def __init__(self, data=b": ping\n\n"):
        self.data = data


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def usage(prompt=100, output=10, cached=0):
    counts = {"prompt_tokens": prompt, "completion_tokens": output}
    return {"choices": [], "usage": counts | {"prompt_tokens_details": {"cached_tokens": cached}}}


def prefill(done, total, cached=0):
    """llama.cpp's report of how much of the prompt it has read."""
    counts = {"total": total, "cache": cached, "processed": done, "time_ms": 1}
    return chunk(role="assistant", content=None) | {"prompt_progress": counts}


def ending(reason="stop", **counts):
    return [chunk(reason), usage(**counts), b"data: [DONE]\n\n"]


def say(text, **counts):
    pieces = [chunk(content=text[at : at + 8]) for at in range(0, len(text), 8)]
    return [*pieces, *ending(**counts)]


def call_chunks(index, name, arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    head = {"index": index, "id": f"c{next(IDS)}", "function": {"name": name, "arguments": ""}}
    halves = (text[: len(text) // 2], text[len(text) // 2 :])
    rest = ({"index": index, "function": {"arguments": half}} for half in halves)
    return [chunk(tool_calls=[piece]) for piece in (head, *rest)]


def calls(*batch):
    """Each of the batch is (name, arguments)."""
    pieces = [piece for i, one in enumerate(batch) for piece in call_chunks(i, *one)]
    return [*pieces, *ending("tool_calls")]


def call(name, /, **arguments):
    return calls((name, arguments))


def shell(command):
    return call("run_shell_command", command=command)


class ModelServer(ThreadingHTTPServer):
    """Answers each request with the next of `replies`.

    A reply is a Status, a function from the request's body to a reply, or a list of steps: an
    event as a dict, raw bytes, seconds to wait, a threading.Event to wait for, CUT or Forever.
    """

    daemon_threads = True

    def __init__(self, *replies):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies = list(replies)
        self.requests, self.headers, self.paths, self.ports, self.times = [], [], [], [], []
        self.bodies = []  # the requests, as bytes
        self.warming_reply = None  # if set, warming requests get it, and stay out of the script
        self.warmings = []
        self.models = []  # if any, GET /models lists them
        self.documents = {}  # what GET answers, by path and query
        self.gets = []  # the path and headers of each
        self.hung_up = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.env = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "test-key", "OPENAI_MODEL": "m"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def play(self, *replies):
        self.replies += replies

    def text(self, number=-1):
        """All that a request showed the model."""
        return "\n".join(str(m["content"]) for m in self.requests[number]["messages"])

    def handle_error(self, *_):
        self.hung_up.set()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.gets.append((self.path, self.headers))
        if self.path in self.server.documents:
            return self.answer(Status(200, self.server.documents[self.path]))
        is_listed = self.server.models and self.path == "/v1/models"
        data = [{"id": name} for name in self.server.models]
        return self.answer(Status(200, {"data": data}) if is_listed else Status(404, "Not here."))

    def do_POST(self):
        server = self.server
        data = self.rfile.read(int(self.headers["Content-Length"]))
        arrived, body = time.monotonic(), json.loads(data)
        if server.warming_reply and body.get("max_tokens") == 1:
            server.warmings.append(body)
            return self.answer(server.warming_reply)
        server.headers.append(self.headers)
        server.bodies.append(data)
        server.paths.append(self.path)
        server.ports.append(self.client_address[1])
        server.times.append(arrived)
        reply = server.replies.pop(0) if server.replies else Status(400, "The script has ended.")
        server.requests.append(body)
        return self.answer(reply(body) if callable(reply) else reply)

    def answer(self, reply):
        if isinstance(reply, Status):
            data = reply.body.encode()
            self.begin(reply.code, reply.headers | {"Content-Length": len(data)})
            self.wfile.write(data)
            return
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for step in reply:
            if step is CUT:
                self.close_connection = True
                return
            self.take(step)
        self.write(b"")

    def take(self, step):
        match step:
            case dict():
                self.write(f"data: {json.dumps(step)}\n\n".encode())
            case bytes():
                self.write(step)
            case threading.Event():
                assert step.wait(20)
            case Forever():
                while not select.select([self.connection], [], [], 0.02)[0]:
                    self.write(step.data)
                raise ConnectionResetError
            case _:
                time.sleep(step)

    def begin(self, code, headers):
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def write(self, data):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def log_message(self, *_):
        pass
