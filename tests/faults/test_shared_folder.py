"""Vivace in a folder where others are at work: a user with an editor, and a second Vivace.

Every line of every file has a label of its own, so that a lost line is noticed.
"""

import asyncio
import json
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import pytest

from vivace.core.events import Approval, ApprovalRequested, CallEnded, TextDelta, TurnEnded
from vivace.core.states import State
from vivace.runtime.options import ResumeOptions
from vivace.session import rewind

from support.faults import SCALE
from support.files import write
from support.server import ModelServer, call, calls, say
from support.talk import Talk, assert_valid, run_vivace

TURNS = 12
NAMES = ["a.txt", "b.txt", "c.txt"]
ENCODINGS = ["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"]
SETTINGS = {"tools": {"fileEncodings": ["cp1252"]}}
LABEL = r"<\d+>"


class Folder:
    """The files, and the source of new lines."""

    def __init__(self, root):
        self.root, self.numbers = root, count()

    def line(self):
        return f"\t<{next(self.numbers)}> café\n"

    def labels(self, name):
        path = self.root / name
        data = path.read_bytes() if path.is_file() else b""
        return set(re.findall(LABEL, data.replace(b"\0", b"").decode("latin-1")))


class Model:
    """Makes calls of every form, on lines that it has ever been sent, however long ago."""

    def __init__(self, folder, rng):
        self.folder, self.rng = folder, rng
        self.remembered = {name: ["<none>"] for name in NAMES}
        self.knows = set()  # the labels in its latest request and reply

    def __call__(self, body):
        rng, sent = self.rng, json.dumps(body["messages"])
        if "Write a summary" in json.dumps(body["messages"][-1]):
            return say("A summary.")
        shown = set(re.findall(LABEL, sent))
        for name in NAMES:
            labels = sorted(self.folder.labels(name) & shown)
            self.remembered[name] = labels or self.remembered[name]
        batch = [self.one_call() for _ in range(rng.choice([0, 1, 1, 1, 2, 3]))]
        if held := re.search(r'"held": (\d+) and', body["messages"][-1]["content"]):
            batch.insert(0, ("edit", self.one_edit() | {"held": int(held[1])}))
        self.knows = shown | set(re.findall(LABEL, json.dumps(batch)))
        if batch and rng.random() < 0.25:
            batch += [("run_shell_command", {"command": "touch ../built"})]
            batch += [("finish", {"answer": "All made."})]
        return calls(*batch) if batch else say("Done.")

    def one_call(self):
        rng, name = self.rng, self.rng.choice(NAMES)
        part = {"offset": rng.randrange(3), "limit": rng.randint(1, 3)}
        return rng.choice(
            [
                ("read_file", {"file_path": name}),
                ("read_file", {"file_path": name, **part}),
                ("run_shell_command", {"command": f"head -n 2 {name}"}),
                *[("write_file", {"file_path": name, "content": self.folder.line()})] * 3,
                *[("edit", self.one_edit())] * 3,
                *[("edit", self.one_edit() | {"more_edits": [self.one_edit()]})] * 2,
            ]
        )

    def one_edit(self):
        rng, name = self.rng, self.rng.choice(NAMES)
        old, last = sorted(rng.choices(self.remembered[name], k=2))
        new = self.folder.line()
        form = rng.choice(
            [
                {"old_string": old},
                {"old_string": f"    {old} café\n"},
                {"old_string": old, "insert": rng.choice(["before", "after"])},
                {"old_string": "", "insert": "end"},
                *[{"old_string": old, "through": last}] * 2,
                {"old_string": "café", "new_string": "thé", "replace_all": True},
            ]
        )
        return {"file_path": name, "new_string": new} | form


class User:
    """Edits, moves and deletes files at any event, types, cancels, and approves most calls."""

    def __init__(self, folder, rng):
        self.folder, self.rng = folder, rng
        for name in NAMES:
            self.save(folder.root / name, [folder.line() for _ in range(5)])

    def save(self, path, lines):
        text = "".join(lines).replace("\n", self.rng.choice(["\n", "\r\n"]))
        path.write_bytes(text.encode(self.rng.choice(ENCODINGS)))

    def change_a_file(self):
        rng, (name, other) = self.rng, self.rng.sample(NAMES, 2)
        path, move = self.folder.root / name, rng.choice(["edit"] * 6 + ["move", "delete", "link"])
        if move == "edit" or not path.exists():
            lines = [f"\t{label} café\n" for label in sorted(self.folder.labels(name))]
            at = rng.randint(0, len(lines))
            lines[at : at + rng.randrange(2)] = [self.folder.line(), self.folder.line()]
            self.save(path, lines)
        elif move == "move":
            path.replace(path.with_name(other))
        elif move == "delete":
            path.unlink()
        else:
            path.with_name(other).unlink(missing_ok=True)
            path.with_name(other).hardlink_to(path)

    def on_event(self, talk, event):
        luck, loop = self.rng.random(), asyncio.get_running_loop()
        if luck < (0.2 if isinstance(event, ApprovalRequested) else 0.04):
            loop.call_soon(self.change_a_file)
        if isinstance(event, ApprovalRequested):
            loop.call_soon(self.answer, event, Approval.DENY if luck > 0.97 else Approval.ONCE)
        elif luck > 0.994:
            loop.call_soon(self.interrupt, talk)

    def answer(self, request, approval):
        if not request.reply.done():
            request.answer(approval)

    def interrupt(self, talk):
        if talk.runner.state is not State.IDLE:
            self.rng.choice([talk.runner.cancel, lambda: talk.send("And mind b.txt")])()


class Agent:
    """One Vivace with its own model. It notes the lines that its writes remove unseen."""

    def __init__(self, server, folder, user, rng):
        self.server, self.folder, self.user, self.rng = server, folder, user, rng
        self.model = Model(folder, random.Random(rng.random()))
        server.play(*[self.model] * 2_000)
        self.events, self.lost = [], []
        self.start(None)

    def start(self, opening):
        mode = self.rng.choice(["default", "yolo"])
        fields = {"mode": mode, "settings": SETTINGS, "can_ask": True, "opening": opening}
        self.talk = talk = Talk(self.server, self.folder.root, **fields)
        talk.session.listeners += [self.events.append, lambda e: self.user.on_event(talk, e)]
        files = talk.session.tool_context.files
        write_file = files.write

        def watched(path, data):
            before = self.folder.labels(path.name)
            write_file(path, data)
            self.lost += before - self.folder.labels(path.name) - self.model.knows

        files.write = watched

    async def work(self):
        for _ in range(TURNS):
            self.talk.send(self.rng.choice(["Go on", "Fix a.txt", "Tidy up"]))
            await self.talk.runner.idle()
            self.talk.runner.take_back()
            session, luck = self.talk.session, self.rng.random()
            if luck < 0.15:
                await session.context.compaction.compress("")
            elif luck < 0.25:
                await session.close()
                self.start(ResumeOptions(resume=session.conversation.id))
            elif luck < 0.45:
                self.rewind(session)
        await self.talk.session.close()

    def rewind(self, session):
        """Restores the files for which /rewind would ask no question."""
        for undo in rewind.undos_for(session, session.transcript.chat.prompts[-1]):
            if not undo.has_other_change and (undo.path.stat().st_nlink if undo.now else 1) == 1:
                own = set(re.findall(LABEL, self.all_calls()))
                before, self.model.knows = self.folder.labels(undo.path.name), own
                rewind.restore(session, undo)
                self.lost += before - self.folder.labels(undo.path.name) - own

    def all_calls(self):
        return "".join(e.call.arguments for e in self.events if isinstance(e, CallEnded))


@pytest.mark.parametrize("count", [1, 2], ids=["alone", "with a second Vivace"])
@pytest.mark.parametrize("seed", range(2 * SCALE))
async def test_no_line_is_lost_that_the_model_has_not_seen(project, record_property, seed, count):
    rng, folder = random.Random(seed), Folder(project)
    user = User(folder, random.Random(rng.random()))
    with ExitStack() as stack:
        servers = [stack.enter_context(ModelServer()) for _ in range(count)]
        agents = [Agent(server, folder, user, random.Random(rng.random())) for server in servers]
        await asyncio.gather(*(agent.work() for agent in agents))

    codes = Counter()
    for agent in agents:
        assert not agent.lost
        has_failed = False
        for event in agent.events:
            if isinstance(event, CallEnded):
                codes[event.result.error.code if event.result.error else event.call.name] += 1
                has_failed = bool(event.result.error)
            elif isinstance(event, TextDelta):
                assert not (has_failed and "All made." in event.text)
            elif isinstance(event, TurnEnded):
                assert event.error is None
        for request in agent.server.requests:
            assert_valid([request])
    assert codes["edit"] + codes["write_file"] and not codes["failed"]
    assert {path.name for path in project.iterdir()} <= set(NAMES)
    record_property("counts", dict(codes))


def test_processes_that_edit_one_file_lose_none_of_each_other_s_lines(project):
    write(project, {"log.txt": "start\n" * 5_000})

    def run(name):
        lines = [f"{name}{number}" for number in range(25)]
        adding = {"file_path": "log.txt", "old_string": "", "insert": "end"}
        replies = [call("edit", **adding, new_string=line) for line in lines]
        with ModelServer(*replies, say("ok")) as server:
            assert run_vivace(project, server.env, "--yolo", "Go", timeout=100).returncode == 0
        results = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]
        return [line for line, said in zip(lines, results, strict=True) if "Updated" in said]

    with ThreadPoolExecutor() as pool:
        made = [line for lines in pool.map(run, "abc") for line in lines]
    assert made and sorted((project / "log.txt").read_text().split()[5_000:]) == sorted(made)
