"""Made-up questions with their tool results, so that calibrating sends nothing of a project."""

import random
from collections.abc import Iterator
from itertools import cycle, islice

import msgspec

from vivace.core.messages import AssistantMessage, Message, ToolCall, ToolMessage, UserMessage

NOUNS = ("invoice", "ledger", "parcel", "route", "tenant", "quota", "sensor", "archive", "ticket")
VERBS = ("load", "merge", "parse", "sync", "prune", "render", "check", "export")
LINES = (3, 6, 12, 30)

# A question, the command that answers it, and the shape of a line of its output.
KINDS = (
    ("Which files have uncommitted edits?", "git status --short", " M src/{a}/{v}_{b}.py"),
    ("What were the latest commits about?", "git log --oneline", "{n:07x} {v} each {a} by {b}"),
    ("现在有哪些分支？", "git branch -v", "  {v}-{a} {n:07x} {v} the {b}"),
    ("Which folder is the largest?", "du -s data/*", "{k}\tdata/{a}_{b}"),
    ("Are all the pods healthy?", "kubectl get pods", "{a}-{n:x}  1/1  Running  {d}  {k}m"),
    ("这个项目依赖哪些包？", "pip freeze", "{a}-{b}=={d}.{k}.0"),
    ("Where is anything left to do?", "grep -rn TODO src", "src/{a}.ts:{k}: // TODO {v} the {b}"),
    ("Which test is the slowest?", "cat timings.txt", "{d}.{k}s test_{v}_{a}_with_{b}"),
    ("日志里最常见的警告是什么？", "tail app.log", "WARN {a}: could not {v} {b} {k}"),
    ("What can be configured here?", "cat defaults.ini", "{a}_{v}_limit = {k}"),
    ("How many endpoints are there?", "cat routes.txt", "GET /v{d}/{a}/{b}  {v}_{a}"),
)


def exchanges(count: int) -> Iterator[list[Message]]:
    """Yields a question, a call and its result at a time. They are the same on every run."""
    rng = random.Random(0)
    for number, (question, command, shape) in enumerate(islice(cycle(KINDS), count)):
        arguments = msgspec.json.encode({"command": command}).decode()
        call = ToolCall(f"call{number:05}", "run_shell_command", arguments)
        output = "\n".join(_line(shape, rng) for _ in range(rng.choice(LINES)))
        yield [UserMessage(question), AssistantMessage(calls=(call,)), ToolMessage(call.id, output)]


def _line(shape: str, rng: random.Random) -> str:
    a, b = rng.sample(NOUNS, 2)
    n, k, d = rng.getrandbits(28), rng.randrange(1, 900), rng.randrange(1, 10)
    return shape.format(a=a, b=b, v=rng.choice(VERBS), n=n, k=k, d=d)
