"""Replays logged conversations through the real Vivace, with and without its shortcuts.

    python bench/replay.py CASES GIT_DIR [--vivace PATH] [--baseline PATH] [--details FILE]

CASES has one conversation a line, as JSON: for each turn its prompt, its commit and the calls of
each round. GIT_DIR is a clone that holds those commits. Neither is part of this repository.

Reads, searches and edits really run. No logged command does: a stand-in for bash prints its logged
output. The scripted model leaves out a call whose result the request already holds, and a round
goes when all its calls do. Time is computed from token counts, with the hosted profile.

Distrust a run in which refused edits (misfits), rounds that were cut off (unplayed) or reads that
were needed after all (repairs) grow.
"""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

Json = dict[str, Any]
FIXED_S, PREFILL, CACHED, DECODE = 2.4, 25_000, 250_000, 85
TOOLS = {
    "Read": "read_file",
    "Grep": "grep_search",
    "Glob": "glob",
    "Edit": "edit",
    "Write": "write_file",
}
READER = r"cd|cat|ls|head|tail|wc|grep|rg|sed -n|git (?:status|diff|log|show)"
CHECK = r"go (?:test|build|vet)|mise run (?:test|lint|fmt|build)|golangci-lint run"
STATUS = r"(?m)^(?:On br|Your br|Changes |Untracked|no changes|nothing|  \(use|\t|[ MAD?]{2} ).*"
PREFIX = re.compile(r"^(?:\+|(?:\./)?([\w./-]+\.\w+)[:-]\d+[:-]|\s*\d+[:→|\t-])")
MISFIT = "old_string|has changed since|does not exist"  # an edit that the product refused
# The product finds this in place of bash, so it sees a command's text but runs none.
BASH = """#!/bin/sh
for line; do :; done
key=$(printf %s "$line" | md5sum | cut -c1-32)
{ read code wait; cat; } < "${0%/*}/$key" && sleep "$wait" && exit "$code"
"""
# So heavy a history of hosted rounds that the instant ones do not move the meter.
SUMS = {"rounds": 2, "tokens": 25e3, "wait_s": 5.8, "tokens_squared": 625e6, "tokens_by_wait": 85e3}
METER = {key: value * 1e12 for key, value in (SUMS | {"output_tokens": 85, "decode_s": 1}).items()}


def is_only(programs: str, line: str) -> bool:
    bare = re.sub(r"""'[^']*'|"[^"$`]*"|2>&1|2>/dev/null""", "", line)
    parts = re.split(r"&&|\|\||[|;\n]", bare)
    return not re.search("[<>$`]", bare) and all(re.match(rf"\s*({programs})\b", p) for p in parts)


def is_change(call: Json) -> bool:
    return call["logged"] in ("Edit", "Write") and "output" not in call


def mapped(call: Json) -> tuple[str, Json]:
    args = call["args"]
    if "output" in call:  # the text of a command that could do harm is not even passed on
        other = f"logged {hashlib.md5(json.dumps(call).encode()).hexdigest()}"
        is_plain = is_only(f"{READER}|{CHECK}", args["command"])
        return "run_shell_command", {"command": args["command"] if is_plain else other}
    if call["logged"] == "Read":
        first, last = call["lines"]
        args = {"file_path": args["file_path"], "offset": first - 1, "limit": last - first + 1}
    elif call["logged"] == "Grep":
        kind = {"glob": f"*.{args['type']}"} if "type" in args else {}
        args = kind | {key: args[key] for key in ("pattern", "path", "glob") if key in args}
    return TOOLS[call["logged"]], args


def bare(line: str) -> str:
    return PREFIX.sub("", line).strip()


@lru_cache(maxsize=4096)
def facts(text: str) -> frozenset[tuple[str, str]]:
    """Each line with the one before it, with the file that its row names, and alone."""
    rows = [
        ((found and found[1]) or "", bare(r))
        for r in text.split("\n")
        for found in [PREFIX.match(r)]
    ]
    lines = [line for _, line in rows if line]
    return frozenset([*pairwise(lines), *rows, *(("", line) for line in lines)])


def shown(known: set[tuple[str, str]], text: str, path: str = "?") -> dict[int, bool]:
    """For each non-blank line, whether the request has it beside a neighbour or under its path."""
    rows = [
        (0, "?"),
        *((n, bare(r)) for n, r in enumerate(text.split("\n"), 1) if bare(r)),
        (0, "?"),
    ]
    triples = zip(rows, rows[1:], rows[2:], strict=False)
    return {
        n: not known.isdisjoint([(a, b), (b, c), (path, b)]) for (_, a), (n, b), (_, c) in triples
    }


def is_most(flags: list[bool]) -> bool:
    return bool(flags) and sum(flags) >= 0.9 * len(flags)


class Model:
    """Plays one turn after another, and keeps the account of each round."""

    def __init__(self, work: Path, stubs: Path) -> None:
        self.work, self.stubs, self.last, self.misfits = work, stubs, [""], 0
        self.todo: list[Json] = []
        self.sent: list[Json] = []
        self.account: list[Json] = []

    def is_known(self, call: Json, texts: list[str], fresh: str) -> bool:
        """`fresh` is what the product has added of its own accord since the last change."""
        known: set[tuple[str, str]] = set().union(*map(facts, texts))
        args, line = call["args"], call["args"].get("command", "")
        if "lines" in call:
            flags = shown(known, self.read(args["file_path"]), args["file_path"])
            return is_most(
                [f for n, f in flags.items() if call["lines"][0] <= n <= call["lines"][1]]
            )
        if call["logged"] == "Glob" and (names := call.get("files")):
            return all(any(name in text for text in texts) for name in names)
        if call.get("files"):
            return all(self.has_matches(known, args, path) for path in call["files"])
        if not is_only(READER, line):
            return bool(line) and f"`{line}` was run" in fresh  # a check that the product has run
        if "git " in line:
            has_status = "git status" in line and '"git status"' in fresh
            rest = re.sub(STATUS, "", call["output"]) if has_status else call["output"]
            flags = shown(set(facts(fresh)), rest)
            return (has_status and not flags) or is_most(list(flags.values()))
        if re.search(r"\b(grep|rg|ls)\b", line):
            rows = list(filter(None, map(bare, call["output"].split("\n"))))
            return bool(rows) and all(("", row) in known for row in rows)
        return is_most(list(shown(known, call["output"]).values()))

    def has_matches(self, known: set[tuple[str, str]], args: Json, path: str) -> bool:
        text, flag = self.read(path), "(?i)" * bool(args.get("-i"))
        try:
            hits = [
                n for n, r in enumerate(text.split("\n"), 1) if re.search(flag + args["pattern"], r)
            ]
        except re.error:
            return False
        flags, both = shown(known, text, path), args.get("-C") or args.get("context") or 0
        if args.get("output_mode", "files_with_matches") == "files_with_matches":
            return any(map(flags.get, hits))
        near = {
            n + d
            for n in hits
            for d in range(-int(args.get("-B") or both), int(args.get("-A") or both) + 1)
        }
        return all(map(flags.get, hits)) and is_most([flags[n] for n in near if n in flags])

    def read(self, path: str) -> str:
        return (
            (self.work / path).read_text(errors="replace") if (self.work / path).is_file() else ""
        )

    def reply(self, request: Json) -> Json:
        messages, texts, fresh = request["messages"], [], ""
        for message in messages:
            functions = [call["function"] for call in message.get("tool_calls", [])]
            values = [(f["name"], json.loads(f["arguments"])) for f in functions]
            texts += [message["content"] or ""]
            texts += [a.get("new_string") or a.get("content") or "" for _, a in values]
            if message["role"] == "user":
                fresh += message["content"]
            elif message["role"] == "assistant" and not (values and all(
                name not in ("edit", "write_file") and is_only(READER, a.get("command", "ls"))
                for name, a in values
            )):  # fmt: skip
                fresh = ""
        results = [m["content"] for m in messages if m["role"] == "tool"][-len(self.sent) :]
        edits = [(c, r) for c, r in zip(self.sent, results, strict=False) if is_change(c)]
        errors = [call for call, result in edits if "Read it first" in result]
        self.misfits += sum(bool(re.search(MISFIT, result[:300])) for _, result in edits)
        if errors:  # a left-out read was needed after all, which costs a round
            reads = [
                {"logged": "Read", "args": c["args"], "lines": [1, 1], "tokens": 50} for c in errors
            ]
            return self.play(request, {"thinking": 0, "text": 0}, reads + errors, "repair")
        while self.todo:
            step = self.todo.pop(0)
            calls: list[Json] = []
            for call in step["calls"]:  # what follows a change in its round sees other files
                is_late = any(map(is_change, calls))
                calls += [call] if is_late or not self.is_known(call, texts, fresh) else []
            if calls or not step["calls"]:
                return self.play(request, step, calls, "played")
            self.account.append({"kind": "dropped", "thinking": step["thinking"]})
        return {"content": "."}  # the user had interrupted this turn, so this round is not counted

    def play(self, request: Json, step: Json, calls: list[Json], kind: str) -> Json:
        for call in reversed([*calls, *(c for later in self.todo for c in later["calls"])]):
            if "output" in call:  # the nearest run of a command wins; a slow failure stays slow
                is_slow = call["is_slow"] and (call["code"] or "FAIL" in call["output"])
                wait = (
                    1.6
                    if is_slow and is_only(f"cd|head|tail|{CHECK}", call["args"]["command"])
                    else 0
                )
                key = hashlib.md5(mapped(call)[1]["command"].encode()).hexdigest()
                (self.stubs / key).write_text(
                    f"{call['code']} {wait}\n{call['output']}", errors="replace"
                )
        parts = list(map(json.dumps, [request.get("tools"), *request["messages"]]))
        same = takewhile(lambda pair: pair[0] == pair[1], zip(parts, self.last, strict=False))
        cached = sum(len(part) for part, _ in same) // 4
        new, output = sum(map(len, parts)) // 4 - cached, step["thinking"] + step["text"]
        output += sum(call["tokens"] for call in calls)
        seconds = FIXED_S + new / PREFILL + cached / CACHED + output / DECODE
        self.account.append({"kind": kind, "new": new, "cached": cached, "seconds": seconds})
        self.last, self.sent = parts, calls
        functions = [{"name": name, "arguments": json.dumps(a)} for name, a in map(mapped, calls)]
        sent = [
            {"index": n, "id": f"c{len(parts)}_{n}", "function": f} for n, f in enumerate(functions)
        ]
        return {"content": "word" * max(step["text"], not calls), "tool_calls": sent}


def serve(model: Model) -> HTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            delta = model.reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            chunk = json.dumps({"choices": [{"delta": delta, "finish_reason": "stop"}]})
            head = "HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
            self.wfile.write(f"{head}data: {chunk}\n\ndata: [DONE]\n\n".encode())

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    return server


def replay(options: argparse.Namespace, command: list[str], case: Json) -> list[Json]:
    with tempfile.TemporaryDirectory() as name:
        work, home, stubs = (Path(name, part) for part in ("work", "home/.vivace", "bin"))
        for folder in (work, home, stubs):
            folder.mkdir(parents=True)
        (stubs / "bash").write_text(BASH)
        (stubs / "bash").chmod(0o755)
        (home / "settings.json").write_text(
            '{"speed": {"lookMs": 10000}}'
        )  # a busy machine is late
        server, turns = serve(model := Model(work, stubs)), []
        env = {"HOME": str(home.parent), "PATH": f"{stubs}:/usr/bin:/bin", "OPENAI_API_KEY": "none"}
        env |= {
            "OPENAI_MODEL": "mock",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1",
        }
        call = partial(
            subprocess.run,
            cwd=work,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            check=True,
            timeout=600,
        )
        call(["git", "init", "-qb", "main"])
        (work / ".git/objects/info/alternates").write_text(f"{options.objects}\n")
        for number, turn in enumerate(case["turns"]):
            kept = {path: model.read(path) for path in turn["keep"]}
            call(["sh", "-c", f"git reset -q --hard {turn['commit']} && git clean -qfdx"])
            for path, text in kept.items():
                (work / path).parent.mkdir(parents=True, exist_ok=True)
                (work / path).write_text(text)
            (home / "meter.json").write_text(
                json.dumps({"version": 1, "models": {"127.0.0.1 mock": METER}})
            )
            model.todo, model.sent, model.account, model.misfits = list(turn["rounds"]), [], [], 0
            call(
                [
                    *command,
                    "--yolo",
                    *["-c"] * (number > 0),
                    f"--prompt={turn['prompt']}",
                ]
            )
            where = {
                "id": case["id"],
                "turn": number,
                "logged": len(turn["rounds"]),
            }
            turns.append(
                where
                | {
                    "rounds": model.account,
                    "last": model.last[-1],
                    "unplayed": len(model.todo),
                    "misfits": model.misfits,
                }
            )
        server.shutdown()
        return turns


def totals(turns: list[Json]) -> list[float]:
    """Rounds, seconds, the same with the dropped rounds' thinking, new input, and all input."""
    rounds = [step for turn in turns for step in turn["rounds"]]
    keys = ("seconds", "thinking", "new", "cached")
    seconds, thinking, new, cached = (sum(step.get(key, 0) for step in rounds) for key in keys)
    count = sum(step["kind"] != "dropped" for step in rounds)
    return [count, seconds, seconds + thinking / DECODE, new / 1000, (new + cached) / 1000]


def check_stand_in(options: argparse.Namespace, command: list[str], case: Json) -> None:
    """Stops the run if logged commands would reach the real bash."""
    probe: Json = {"logged": "Bash", "args": {"command": "ls"}, "output": "STUB"}
    probe |= {"code": 0, "is_slow": 0, "tokens": 0}
    steps = [{"thinking": 0, "text": 0, "calls": calls} for calls in ([probe], [])]
    turn = case["turns"][0] | {"prompt": "go", "rounds": steps}
    if "STUB" not in replay(options, command, case | {"turns": [turn]})[0]["last"]:
        raise SystemExit("The product did not use the stand-in for bash, so commands would run.")


def run(options: argparse.Namespace) -> None:
    where = [
        "git",
        "-C",
        options.mirror,
        "rev-parse",
        "--path-format=absolute",
        "--git-path",
        "objects",
    ]
    options.objects = subprocess.check_output(where, text=True).strip()
    cases = list(map(json.loads, options.cases.open()))
    commands = [options.vivace], [options.baseline or options.vivace, "--no-shortcuts"]
    for command in commands:
        check_stand_in(options, command, cases[0])
    with ProcessPoolExecutor(options.jobs) as pool:
        arms = [pool.map(partial(replay, options, command), cases) for command in commands]
        on, off = ([turn | {"last": ""} for turns in one for turn in turns] for one in arms)
    if options.details:
        options.details.write_text(json.dumps({"on": on, "off": off}))
    report(on, off)


def report(on: list[Json], off: list[Json]) -> None:
    groups: dict[str, Callable[[Json], bool]] = {
        "all": lambda t: True,
        "first turns": lambda t: not t["turn"],
        "later turns": lambda t: t["turn"] > 0,
    }
    for low, high in ((1, 2), (3, 5), (6, 10), (11, 25), (26, 80)):
        groups[f"{low}-{high} rounds"] = partial(lambda a, b, t: a <= t["logged"] <= b, low, high)
    print("| Turns | N | Logged | Rounds | Seconds | Thinking kept | New, k | All input, k |")
    print("|---" * 8 + "|")
    for label, belongs in groups.items():
        if mine := list(filter(belongs, on)):
            pairs = zip(totals(mine), totals(list(filter(belongs, off))), strict=True)
            cells = " | ".join(f"{a:.0f} / {b:.0f} = {a / b:.3f}" for a, b in pairs)
            print(f"| {label} | {len(mine)} | {sum(t['logged'] for t in mine)} | {cells} |")
    for label, arm in (("With", on), ("Without", off)):
        odd = {key: sum(turn[key] for turn in arm) for key in ("misfits", "unplayed")}
        odd["repairs"] = sum(step["kind"] == "repair" for turn in arm for step in turn["rounds"])
        print(f"\n{label} shortcuts: {odd}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", type=Path, help="the logged conversations")
    parser.add_argument("mirror", help="a clone of the repository that they worked in")
    parser.add_argument("--vivace", default=shutil.which("vivace"))
    parser.add_argument("--baseline", help="another vivace, for the run without shortcuts")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--details", type=Path, help="write the account of every round here")
    run(parser.parse_args())
