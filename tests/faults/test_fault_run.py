"""The whole agent between a server that fails in every way and a user who keeps meddling."""

import asyncio
import json
import random
import re
from itertools import count

import pytest

from vivace.core.events import Approval, ApprovalRequested, HistoryReplaced, TurnEnded, TurnStarted
from vivace.core.states import State
from vivace.models.endpoint import Endpoint, RetryPolicy
from vivace.permissions.modes import Mode
from vivace.runtime.options import ResumeOptions

from support.faults import APIS, SCALE, as_chat
from support.files import write
from support.probes import probes
from support.server import CUT, Forever, Status
from support.talk import assert_valid
from support.wires import REPLIES

TURNS = 25  # in one conversation
PROMPTS = ["What is deployed?", "Show me a.py", "Fix a.py", "Which tests are there?"]
PATIENCE = RetryPolicy(first_event_s=0.15, stall_s=0.1, retries=2, first_delay_s=0.001)
CLOSING_EVENTS = {"openai": 3, "anthropic": 2, "openai-responses": 1}
THROTTLED = {"error": {"type": "invalid_request_error", "message": "Too many requests"}}
REFUSALS = [
    Status(429, THROTTLED, {"Retry-After": "0"}),
    Status(500, "<html>oops</html>"),
    Status(400, "no"),
    Status(400, {"error": {"message": "Range of input length should be [1, 204800]"}}),
    Status(200, "{"),
]
BREAKS = [[], [CUT], [THROTTLED], [b"data: {broken\n\n"], [b"data: \xff\n\n"], [b"data: {", CUT]]


def same_ids(event):
    if isinstance(event, bytes):
        return event
    return json.loads(re.sub(r'"(c|call_|toolu_)\d+"', '"call_0"', json.dumps(event)))


class FaultyModel:
    def __init__(self, api, rng):
        self.api, self.rng = api, rng
        self.numbers = count()
        self.whole = set()  # the numbers of the calls whose reply was sent to its end

    def __call__(self, _body):
        rng = self.rng
        calls = [self.one_call() for _ in range(rng.choice([0, 0, 0, 1, 1, 2, 4]))]
        text = rng.choice(["", " ", "Next."] if calls else ["Done.", "Some words. " * 80])
        reply = REPLIES[self.api](text, calls, rng.choice(["", "hm"]))
        start = reply[: rng.randint(0, len(reply) - CLOSING_EVENTS[self.api])]
        if (luck := rng.random()) < 0.12:
            return start + rng.choice(BREAKS)
        if luck < 0.135:
            return [*start, Forever()]
        if luck < 0.22:
            return rng.choice([*REFUSALS, REPLIES[self.api]("")])
        if luck < 0.26:  # some servers give every call the same id
            reply = [same_ids(event) for event in reply]
            start = reply[: len(start)]
        self.whole |= {arguments.get("n") for _, arguments in calls}
        return [*start, 0.002, *reply[len(start) :]]

    def one_call(self):
        rng = self.rng
        flags = {key: True for key in ("fails", "skips") if rng.random() < 0.3}
        arguments = {"n": next(self.numbers), "wait": rng.choice([0, 0.003])} | flags
        return rng.choice(
            [
                *[("look", arguments), ("change", arguments)] * 4,
                ("read_file", {"file_path": rng.choice(["a.py", "gone.py"])}),
                ("write_file", {"file_path": "a.py", "content": f"print({arguments['n']})\n"}),
                ("run_shell_command", {"command": rng.choice(["cat a.py", "false"])}),
                ("missing", {}),
                ("look", {"n": "many"}),
            ]
        )


class Meddler:
    """A user who answers at random, and cancels, steers and changes the mode at any event."""

    def __init__(self, talk, rng, changes):
        self.talk, self.rng, self.changes = talk, rng, changes
        self.approved, self.unapproved = set(), []
        self.allows_always = self.was_in_yolo = self.has_left = False
        self.checked = len(changes)
        talk.session.listeners.append(self.on_event)

    def on_event(self, event):
        starts = {int(entry) for entry in self.changes[self.checked :] if entry[0] == "+"}
        self.checked = len(self.changes)
        if not (self.allows_always or self.was_in_yolo):
            self.unapproved += starts - self.approved
        loop, rng = asyncio.get_running_loop(), self.rng
        if isinstance(event, TurnStarted):
            self.was_in_yolo = self.talk.session.policy.mode is Mode.YOLO
        if isinstance(event, ApprovalRequested):
            loop.call_later(rng.choice([0, 0.002]), self.answer, event)
        if rng.random() < 0.03:
            loop.call_later(rng.choice([0, 0, 0.001, 0.004]), self.meddle)

    def answer(self, request):
        if request.reply.done():
            return
        (approval,) = self.rng.choices([Approval.ONCE, Approval.DENY, Approval.ALWAYS], [20, 5, 1])
        if approval is not Approval.DENY and request.call.name == "change":
            self.approved.add(json.loads(request.call.arguments)["n"])
            self.allows_always |= approval is Approval.ALWAYS
        request.answer(approval)

    def meddle(self):
        talk, move = self.talk, self.rng.choice(["cancel", "steer", "mode"])
        if talk.runner.state is State.IDLE or self.has_left:
            return
        if move == "cancel":
            talk.runner.cancel()
        elif move == "steer":
            talk.send(self.rng.choice(PROMPTS))
        else:
            talk.session.policy.set_mode(mode := self.rng.choice(list(Mode)))
            self.was_in_yolo |= mode is Mode.YOLO


def branches(requests):
    """How many histories there are that no other begins with."""
    texts = {json.dumps(r["messages"])[:-1] for r in requests}
    own = [text for text in texts if "Write a summary" not in text]
    return sum(not any(o != text and o.startswith(text) for o in own) for text in own)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("seed", range(2 * SCALE))
async def test_no_mix_of_faults_breaks_a_conversation(
    talk, server, project, caplog, record_property, api, seed
):
    write(project, {"a.py": "print(1)\n"})
    rng, looks, changes, users = random.Random(f"{api} {seed}"), [], [], []
    model = FaultyModel(api, random.Random(rng.random()))
    server.play(*[model] * 5_000)
    endpoint = Endpoint(server.url, "m", context_window=6_000, retry_policy=PATIENCE, api=api)
    tools = [probes(looks)[0], probes(changes)[1]]

    def start(opening=None):
        t = talk(mode="default", tools=tools, can_ask=True, endpoint=endpoint, opening=opening)
        users.append(Meddler(t, rng, changes))
        return t

    t = start()
    for _ in range(TURNS):
        async with asyncio.timeout(30):
            if rng.random() < 0.8 or not t.runner.continue_turn():
                t.send(rng.choice(PROMPTS))
            if (luck := rng.random()) < 0.04:
                await asyncio.sleep(rng.uniform(0, 0.02))  # and leave in the middle of the turn
                users[-1].has_left = True
            else:
                await t.runner.idle()
            t.runner.take_back()
            if luck > 0.96:
                await t.session.context.compaction.compress("")
            elif luck < 0.1:
                await t.session.close()
                before, t = t, start(ResumeOptions())
                assert (t.messages, t.session.warnings) == (before.messages, [])
    await t.session.close()

    ends = [end for user in users for end in user.talk.of(TurnEnded)]
    for end in ends:
        if "fault of its own" in str(end.error):
            raise end.error
    assert not [record for record in caplog.records if record.name == "asyncio"]
    started = [int(entry) for entry in looks + changes if entry[0] == "+"]
    assert len(started) == len(set(started)) > 0
    assert {int(entry) for entry in changes if entry[0] == "+"} <= model.whole
    assert not [number for user in users for number in user.unapproved]
    requests = [as_chat(body) for body in server.requests]
    for request in requests:
        assert_valid([request])
    replaced = [event.cause for user in users for event in user.talk.of(HistoryReplaced)]
    assert branches(requests) <= 1 + replaced.count("compaction")
    counts = {"turns": len(ends), "requests": len(requests), "calls": len(started)}
    record_property("counts", counts | {"compactions": len(replaced), "resumes": len(users) - 1})
