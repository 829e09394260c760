"""Measures how often the first request already holds the code that a real commit changed.

    python bench/recall.py GIT_DIR [--vivace PATH] [--commits 50]

Each commit's subject is the prompt, in a checkout of its parent. A commit counts as found if the
request holds 80% of the old lines of its largest source hunk, context included. Each prompt is
sent twice: cold, with an empty home folder, and warm, once the index has been built.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

SOURCE = r"\.(?:py|[cm]?jsx?|tsx?|go|rs|java|c|h|cc|cpp|hpp|rb|cs|php|kt|swift)$"
NOT_SOURCE = (
    r"(?:^|/)(?:\w*tests?|examples?|docs?|bench\w*)/|(?:^|/)test_|[._](?:test|spec)\.|Test\."
)
NO_CHANGE_OF_BEHAVIOUR = (
    r"(?i)^(?:chore|style|tests?|ci|build|deps|wip|revert|merge)\b|\b(?:docs?|docstrings?|javadocs?"
    r"|typos?|comments?|lint\w*|clippy|refactor\w*|renam\w+|clean ?up|tidy|simplif\w+|bump|release"
    r"|version|changelog|feedback|review|typing|mypy|black|gofmt|rustfmt|unused|warnings?)\b"
)
MIN_SUBJECT_WORDS, MAX_SOURCE_FILES, MAX_FILES, MAX_CHANGED_LINES = 4, 2, 6, 40
FOUND_SHARE = 0.8
CHARS_PER_TOKEN = 4
MAX_BUILD_S = 120
# Rounds at a hosted model's speeds, so that loopback is not taken for a slow local server.
SUMS = {"rounds": 2, "tokens": 25e3, "wait_s": 5.8, "tokens_squared": 625e6, "tokens_by_wait": 85e3}
METER = {key: value * 1e6 for key, value in (SUMS | {"output_tokens": 85, "decode_s": 1}).items()}


@dataclass
class Commit:
    id: str
    subject: str
    file: str
    old_lines: list[str]

    def is_in(self, text: str) -> bool:
        return sum(line in text for line in self.old_lines) >= FOUND_SHARE * len(self.old_lines)


def git(folder: Path, *words: str) -> str:
    command = ["git", "-C", str(folder), *words]
    return subprocess.check_output(command, encoding="utf-8", errors="replace")


def small_commits(repository: Path) -> Iterator[Commit]:
    """The small commits that change behaviour, newest first."""
    for row in git(
        repository, "log", "--no-merges", "--min-parents=1", "--format=%H %s"
    ).splitlines():
        id, _, subject = row.partition(" ")
        subject = re.sub(r" \(#\d+\)$", "", subject)
        if len(subject.split()) < MIN_SUBJECT_WORDS or re.search(NO_CHANGE_OF_BEHAVIOUR, subject):
            continue
        counts = git(repository, "diff", "--numstat", "--no-renames", f"{id}^", id)
        files = [line.split("\t") for line in counts.splitlines()]
        sources = [f for f in files if re.search(SOURCE, f[2]) and not re.search(NOT_SOURCE, f[2])]
        changed = sum(int(count) for file in sources for count in file[:2] if count.isdigit())
        is_small = len(files) <= MAX_FILES and len(sources) <= MAX_SOURCE_FILES
        if is_small and 0 < changed <= MAX_CHANGED_LINES:
            hunks = [
                (file, hunk) for *_, file in sources for hunk in hunks_of(repository, id, file)
            ]
            file, hunk = max(hunks, key=lambda one: sum(line[0] != " " for line in one[1]))
            # A line such as "}" would be found anywhere.
            old = [line[1:].strip() for line in hunk if line[0] != "+" and re.search(r"\w", line)]
            if old:
                yield Commit(id, subject, file, old)


def hunks_of(repository: Path, id: str, file: str) -> list[list[str]]:
    diff = git(repository, "diff", "-U3", f"{id}^", id, "--", file)
    hunks = re.split(r"(?m)^@@.*\n", diff)[1:]
    return [re.findall(r"(?m)^[-+ ].*", hunk) for hunk in hunks]


class Recorder(BaseHTTPRequestHandler):
    """Keeps each request, and answers once any index is complete, so that the next run is warm."""

    requests: list[dict] = []
    home = Path()

    def do_POST(self) -> None:
        self.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        deadline = time.monotonic() + MAX_BUILD_S
        time.sleep(0.3)  # a large project's build starts after the request
        while (self.home / "index").exists() and time.monotonic() < deadline:
            if any(self.home.glob("index/*/complete")):
                break
            time.sleep(0.05)
        choice = {"index": 0, "delta": {"content": "Done."}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


def first_request(vivace: str, url: str, checkout: Path, prompt: str) -> str:
    """All the text of the first request: its messages and its tools."""
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(Recorder.home.parent),
        "OPENAI_BASE_URL": url,
        "OPENAI_API_KEY": "none",
        "OPENAI_MODEL": "m",
    }
    Recorder.requests.clear()
    command = [vivace, "--yolo", f"--prompt={prompt}"]
    subprocess.run(
        command, cwd=checkout, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True
    )
    request = Recorder.requests[0]
    texts = [message["content"] for message in request["messages"]]
    return "\n".join([*texts, json.dumps(request.get("tools"), separators=(",", ":"))])


def check_out(checkout: Path, commit: Commit) -> None:
    git(checkout, "checkout", "--quiet", "--force", f"{commit.id}^")
    # A project's own agent settings may name hooks and servers, which must not run here.
    for name in (".qwen", ".vivace", ".claude"):
        shutil.rmtree(checkout / name, ignore_errors=True)
    for name in (".mcp.json", ".env"):
        (checkout / name).unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repository", type=Path, metavar="GIT_DIR")
    parser.add_argument("--vivace", default=str(Path(sys.executable).with_name("vivace")))
    parser.add_argument("--commits", type=int, default=50)
    arguments = parser.parse_args()
    vivace, repository = os.path.abspath(arguments.vivace), arguments.repository.resolve()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Recorder)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    results: dict[str, list[tuple[bool, int]]] = {"cold": [], "warm": []}
    with tempfile.TemporaryDirectory() as folder:
        checkout, Recorder.home = Path(folder, "project"), Path(folder, "home/.vivace")
        git(Path(folder), "clone", "--quiet", "--shared", "-n", str(repository), str(checkout))
        for commit in islice(small_commits(repository), arguments.commits):
            check_out(checkout, commit)
            shutil.rmtree(Recorder.home, ignore_errors=True)
            Recorder.home.mkdir(parents=True)
            meter = {"version": 1, "models": {"127.0.0.1 m": METER}}
            (Recorder.home / "meter.json").write_text(json.dumps(meter))
            for state, rows in results.items():
                text = first_request(vivace, url, checkout, commit.subject)
                rows.append((commit.is_in(text), len(text) // CHARS_PER_TOKEN))
                print(f"{state} {'found' if rows[-1][0] else 'MISS '} {rows[-1][1]:6}", end="  ")
            print(commit.id[:8], commit.subject, flush=True)
    for state, rows in results.items():
        tokens = [tokens for _, tokens in rows]
        print(
            f"{state}: found {sum(found for found, _ in rows)} of {len(rows)}; first request: "
            f"median {statistics.median(tokens):,.0f} tokens, most {max(tokens):,}"
        )


if __name__ == "__main__":
    main()
