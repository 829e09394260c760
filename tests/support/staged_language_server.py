"""A language server that reports syntax first and types later, and never repeats a report.

Given `versioned`, it names versions and announces its work. Given `late`, it names versions, and
holds the second report until it is asked for symbols.
"""

import json
import sys
import time

MODE, last = sys.argv[1], {}


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message})
    print(f"Content-Length: {len(body)}\r\n\r\n{body}", end="", flush=True)


def report(document, found):
    if MODE != "unversioned" or last.get(document["uri"]) != found:
        version = {} if MODE == "unversioned" else {"version": document["version"]}
        params = {"uri": document["uri"], "diagnostics": found, **version}
        send(method="textDocument/publishDiagnostics", params=params)
    last[document["uri"]] = found


def progress(kind):
    if MODE == "versioned":
        send(method="$/progress", params={"token": 1, "value": {"kind": kind}})


while header := sys.stdin.buffer.readline():
    while sys.stdin.buffer.readline().strip():
        pass
    message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    method, params = message.get("method"), message.get("params")
    if method in ("textDocument/didOpen", "textDocument/didChange"):
        document = params["textDocument"]
        text = params.get("contentChanges", [document])[0]["text"]
        place = {end: {"line": 0, "character": 0} for end in ("start", "end")}
        errors = [{"range": place, "message": "Wrong type"}] * ("wrong" in text)
        progress("begin")
        report(document, [])
        if MODE != "late":
            time.sleep(0.3)
            report(document, errors)
        progress("end")
    if method == "textDocument/documentSymbol":
        report(document, errors)
    if "id" in message:
        send(id=message["id"], result={"capabilities": {}} if method == "initialize" else None)
