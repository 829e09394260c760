import asyncio
import json
import os
import socket

import pytest

from vivace.frontends.dual.event_writer import MAX_WAITING_BYTES, EventWriter

from support.files import write
from support.messages import checked, outline
from support.server import Forever, call, chunk, say, shell


class Follower:
    def __init__(self, folder):
        self.events, self.input = folder / "events", folder / "input"
        self.flags = ("--json-file", str(self.events), "--input-file", str(self.input))

    def wait(self, screen, text):
        screen.until(lambda: self.events.exists() and text in self.events.read_text())
        return json.loads(self.events.read_text().splitlines()[-1])

    def send(self, kind, **fields):
        with self.input.open("a") as file:
            print("not JSON", json.dumps({"type": kind, **fields}), sep="\n", file=file)

    def finish(self, screen):
        self.send("submit", text="/quit")
        assert screen.exit_code() == 0
        return checked(self.events.read_text())


@pytest.mark.parametrize("words", [[], ["--screen-reader"]])
def test_a_program_submits_and_approves(terminal, server, project, tmp_path, words):
    follower = Follower(tmp_path)
    follower.send("submit", text="Left over")
    server.play(shell("touch made"), say("Made it."))
    screen = terminal(*follower.flags, *words, "--approval-mode=default", ready="")
    follower.wait(screen, "session_start")
    follower.send("submit", text="Make it")
    request = follower.wait(screen, "can_use_tool")
    follower.send("confirmation_response", request_id=request["request_id"], allowed=True)
    screen.expect("Made it.")
    assert outline(follower.finish(screen)) == [
        *("session_start", "Make it", "run_shell_command", "control_request", "control_response"),
        *("tool_result", "Made it.", "success", "session_end"),
    ]
    assert (project / "made").exists()


def test_a_cancelled_summary_is_marked_before_the_new_message(terminal, server, project, tmp_path):
    write(project, {"a.cfg": "size = 3\n"})
    follower = Follower(tmp_path)
    server.play(call("read_file", file_path="a.cfg"), [chunk(content="Half"), Forever()], say("ok"))
    screen = terminal(*follower.flags)
    screen.send("What is the size setting?")
    screen.expect("Half").send("Next")
    follower.wait(screen, '"success"')
    assert outline(follower.finish(screen))[4:-2] == [
        *("message_aborted", "error_during_execution", "Next", "ok")
    ]


def test_a_fifo_that_nobody_opens_stalls_nothing(terminal, server, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    server.play(say("Still here."))
    screen = terminal("--json-file", str(fifo), "-i", "Go").expect("Still here.")
    screen.send("/quit")
    assert screen.exit_code() == 0


@pytest.mark.parametrize(("vanishes", "said"), [(False, "MiB behind"), (True, "Broken pipe")])
async def test_a_slow_or_vanished_reader_is_cut_off(vanishes, said):
    (ours, theirs), warnings = socket.socketpair(), asyncio.Queue()
    ours.set_inheritable(True)
    outlet = EventWriter(f"/dev/fd/{ours.detach()}", warnings.put_nowait)
    if vanishes:
        theirs.close()
    for _ in range(1 if vanishes else (MAX_WAITING_BYTES >> 20) * 2):
        outlet.write(bytes(1 << 20))
    assert said in await warnings.get()
    theirs.close()
    await outlet.close()
    assert warnings.empty()


async def test_a_descriptor_of_vivaces_own_is_never_written_to(tmp_path):
    with (tmp_path / "own").open("wb") as own:
        EventWriter(f"/dev/fd/{own.fileno()}", (warnings := asyncio.Queue()).put_nowait).write(b"x")
        assert "started with" in await warnings.get()
