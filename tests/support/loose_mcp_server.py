"""An MCP server written by hand, which breaks the specification as real ones do.

Given `json` or `events`, it serves HTTP with that kind of body, and prints its URL.
"""

import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ODD_SCHEMA = {
    "required": None,
    "anyOf": [{"required": ["id"]}],
    "properties": {
        "id": {"type": "int", "required": True, "description": None},
        "due": {"type": ["string", "null"], "pattern": "(", "enum": None},
        "tags": {"type": "array", "minItems": "1"},
        "owner": {"$ref": "#/$defs/gone"},
        "short": "string",
    },
}
TOOLS = [
    {"name": "echo", "description": "half \ud83d", "inputSchema": ODD_SCHEMA, "annotations": 3},
    {"name": "reply", "description": None},
    {"name": "die", "inputSchema": None, "outputSchema": []},
    {"name": "météo/now", "inputSchema": {"type": "string", "properties": []}},
    {"description": "no name"},
    None,
]


def answer(request):
    method, params = request["method"], request.get("params", {})
    match method, params.get("name"):
        case "initialize", _:
            offers = {"tools": True, "prompts": {}, "resources": {}}
            return {"result": {"protocolVersion": "2024-11-05", "capabilities": offers}}
        case "tools/list", _:
            return {"result": {"tools": TOOLS, "nextCursor": None}, "error": None}
        case "resources/list", _:
            return {"result": {"resources": [{"uri": "a b"}, {"name": "lost"}]}}
        case "resources/templates/list", _:
            return {"result": {}}
        case "tools/call", "reply":
            return json.loads(params["arguments"]["json"])
        case "tools/call", "die":
            child = subprocess.Popen(["sleep", "60"], process_group=0)
            with open(os.environ["MCP_LOG"], "a") as log:
                print(f"pid {os.getpid()}\npid {child.pid}", file=log)
            if (code := params["arguments"].get("code")) is not None:
                os._exit(code)
        case "tools/call", _:
            return {"result": {"content": json.dumps(params["arguments"])}}
    return {"error": {"code": -32000, "message": "no"}}


def line_for(request):
    return json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer(request))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        has_events = sys.argv[1] == "events"
        self.send_response(200 if "id" in request else 202)
        self.send_header("content-type", "text/event-stream" if has_events else "application/json")
        self.end_headers()
        if "id" in request:
            line = line_for(request)
            self.wfile.write((f"data: {line}\r\n\r\n" if has_events else line).encode())

    def log_message(self, *_):
        pass


if sys.argv[1:]:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/mcp", flush=True)
    server.serve_forever()
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print("working...", line_for(request), end="\r\n", flush=True)
