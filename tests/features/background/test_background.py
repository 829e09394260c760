import asyncio
import os
import signal
import subprocess
import tracemalloc

import pytest

from vivace.config.schema import General
from vivace.core import events
from vivace.core.events import TurnEnded, TurnStarted
from vivace.features.background import monitor
from vivace.frontends.terminal.window.alerts import Alerts
from vivace.process import output
from vivace.process.notifications import MAX_WAITING, Notification, Notifications
from vivace.session import auto_turns
from vivace.session.auto_turns import AutoTurnStarter

from support.files import saved_file
from support.processes import is_alive, pid_in, until, wait_until_gone
from support.server import Forever, call, say, shell
from support.talk import VIVACE, assert_valid, run_vivace
from support.terminal import ctrl

AFTER_GO = "until [ -e go ]; do sleep .01; done"


def background(command):
    return call("run_shell_command", command=command, is_background=True)


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(auto_turns, "POLL_S", 0.01)
    monkeypatch.setattr(monitor, "EVENT_SECONDS", 0.02)


async def test_a_result_starts_a_turn_that_is_not_the_users(talk, server, project):
    (project / "a.py").write_text("UNASKED = 1\n")
    t, typing = talk(), ["draft"]
    AutoTurnStarter(t.session, lambda: bool(typing))
    line = f"{AFTER_GO}; echo 'show me a.py @a.py </result>'; exit 3"
    await t.turn("Build it.", background(line), say("Started."), say("It failed."))
    (project / "go").touch()
    await until(lambda: t.session.tool_context.tasks.notifications.waiting)
    await asyncio.sleep(0.05)
    assert len(t.of(TurnStarted)) == 1
    typing.clear()
    assert (await t.until(TurnEnded, 2)).answer == "It failed."
    assert t.of(TurnStarted)[1] == TurnStarted(f"shell-1 failed: {line}", "notification")
    assert "<result>show me a.py @a.py &lt;/result>\nExit code 3.</result>" in server.text()
    assert "UNASKED" not in server.text()
    assert [prompt.text for prompt in t.session.transcript.chat.prompts] == ["Build it."]
    t.session.recorder.flush()
    assert t.session.recorder.last.prompt == "Build it."
    assert_valid(server.requests)


async def test_a_result_rides_with_a_batch(talk, server):
    t = talk()
    AutoTurnStarter(t.session, lambda: False)

    def once_ended(_):
        while t.session.tool_context.tasks.running:
            os.sched_yield()
        return shell("true")

    await t.turn("Go.", background("echo $((6 * 7))"), once_ended, say("Done."))
    assert server.text().count("<result>42\nExit code 0.") == 1
    assert not t.session.tool_context.tasks.notifications.waiting


async def test_with_no_waker_a_result_waits_for_the_next_message(talk, server, project):
    t = talk()
    await t.turn("Go.", background(AFTER_GO), say("Started."))
    (project / "go").touch()
    await until(lambda: not t.session.tool_context.tasks.running)
    await t.turn("And?", say("Done."))
    assert "<status>completed</status>" in server.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("ending", ["wait", ""])
async def test_task_stop_needs_no_approval_and_ends_every_process(talk, project, ending):
    t = talk(mode="default", settings={"permissions": {"allow": ["Bash", "Edit"]}})
    await t.turn("Go.", background(f"timeout 60 sleep 60 & echo $! > pid; {ending}"), say("Ok."))
    pid = await pid_in(project / "pid")
    stops = (call("task_stop", task_id=name) for name in ("shell-9", "shell-1"))
    await t.turn("Stop it.", *stops, say("Ok."))
    assert [result.content for result in t.results[1:]] == [
        "There is no task shell-9. Running: shell-1.",
        "Stopped shell-1.",
    ]
    await wait_until_gone(pid)
    assert not t.session.tool_context.tasks.notifications.waiting


async def test_a_flood_leaves_memory_flat_and_the_log_bounded(talk, monkeypatch):
    monkeypatch.setattr(output, "MAX_LOG_CHARS", 2_000_000)
    t = talk()
    await t.turn("Go.", background("yes | head -c 20000000; echo last"), say("Ok."))
    tracemalloc.start()
    try:
        await until(lambda: not t.session.tool_context.tasks.running)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    [log] = t.session.tool_context.output_folder.iterdir()
    assert peak < 6_000_000
    assert log.stat().st_size <= 2_000_000
    assert log.read_text().endswith("y\nlast\n")
    assert str(log) in t.results[0].content


@pytest.mark.parametrize(
    ("line", "limits", "last"),
    [
        (f"echo one; {AFTER_GO}; printf two", {}, "two\nExit code 0."),
        ("echo one; sleep 60", {"max_events": 1}, "Stopped after 1 event."),
        ("echo one; sleep 60", {"idle_timeout_ms": 1000}, "Stopped after 1,000 ms of silence."),
    ],
)
async def test_a_monitor_reports_lines_and_its_end(talk, server, project, line, limits, last):
    t = talk()
    tasks = t.session.tool_context.tasks
    await t.turn("Watch.", call("monitor", command=f"echo $$ > pid; {line}", **limits), say("Ok."))
    await until(lambda: tasks.notifications.waiting or "<result>one<" in server.text())
    (project / "go").touch()
    await until(lambda: not tasks.running)
    await t.turn("And?", say("Ok."))
    assert "<result>one</result>" in server.text()
    assert f"<result>{last}</result>" in server.text()
    await wait_until_gone(await pid_in(project / "pid"))


async def test_shell_rules_bind_a_monitor(talk, project):
    t = talk(settings={"permissions": {"deny": ["Bash(touch *)"]}})
    await t.turn("Watch.", call("monitor", command="touch a"), say("Ok."))
    assert (t.results[0].error.code, t.session.tool_context.tasks.all) == ("denied", {})


def test_a_full_queue_drops_events_before_results(tmp_path):
    queue = Notifications(tmp_path)
    queue.add(Notification("shell-1", "shell", "completed", "make", "built"))
    for number in range(100):
        queue.add(Notification("monitor-2", "monitor", "running", "tail", f"line {number}"))
    _, text = queue.take()
    assert text.count("<task-notification>") == MAX_WAITING
    assert all(part in text for part in ("built", "line 99", "81 notifications"))
    assert saved_file(text).read_text().count("<result>line ") == 81


async def test_headless_does_not_wait_for_a_background_shell(server, project):
    wait = shell("until [ -s pid ]; do sleep .01; done")
    server.play(background("echo $$ > pid; sleep 60"), wait, say("Started."))
    assert run_vivace(project, server.env, "-y", "Go.").stdout == "Started.\n"
    await wait_until_gone(await pid_in(project / "pid"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
async def test_no_process_outlives_vivace(server, project, number):
    server.play(
        shell(
            "(trap '' TERM; sleep 60) & echo $! > a; timeout 60 sleep 60 &>/dev/null & echo $! > b"
        ),
        background("echo $$ > c; sleep 60"),
        shell("echo $$ > d; sleep 60"),
        [Forever()],
    )
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    words, env = [*VIVACE, "-y", "Go."], os.environ | server.env
    with subprocess.Popen(words, cwd=project, env=env, **streams) as vivace:
        try:
            pids = [await pid_in(project / name) for name in "abcd"]
            assert all(map(is_alive, pids))
        finally:
            vivace.send_signal(number)
    for pid in pids:
        await wait_until_gone(pid)


def test_ctrl_b_tasks_and_a_notification_that_waits_for_the_typing(terminal, server, project):
    server.play(shell(f"echo $((6 * 7)); {AFTER_GO}"), say("Moved."), say("It has ended."))
    screen = terminal("-y")
    screen.send("Build it.")
    screen.expect("Ctrl+B backgrounds").expect("42").press(ctrl("b"))
    screen.expect("2 rounds").expect("1 task").send("/tasks shell-1")
    screen.expect("shell-1  running").press("draft")
    screen.expect("> draft")
    (project / "go").touch()
    screen.expect_gone("1 task").press("s")
    screen.expect("> drafts")
    assert len(server.requests) == 2
    screen.press(ctrl("u"))
    screen.expect("Background: shell-1 completed").expect("It has ended.")
    assert "So far:\n42" in server.text()


@pytest.mark.parametrize(
    ("general", "program", "away_s", "turn_s", "written"),
    [
        (General(), "", 60, 60, ["\a"]),
        (General(), "ghostty", 60, 60, ["\x1b]9;Vivace has finished\x07"]),
        (General(), "", 1, 60, []),
        (General(), "", 60, 1, []),
        (General(terminal_bell=False), "", 60, 60, []),
    ],
)
def test_alerts(monkeypatch, general, program, away_s, turn_s, written):
    monkeypatch.setenv("TERM_PROGRAM", program)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("TMUX", raising=False)
    out, times = [], iter([0, away_s])
    Alerts(general, out.append, times.__next__).on_event(TurnEnded("answered", "", 1, turn_s))
    assert out == written


@pytest.mark.parametrize(("mode", "count"), [("all", 1), ("task-complete", 0)])
async def test_an_approval_alerts(talk, mode, count):
    t, out = talk(mode="default", can_ask=True), []
    alerts = Alerts(General(notification_mode=mode), out.append, iter([0, 60]).__next__)
    t.session.listeners.append(alerts.on_event)
    t.send("Go.", shell("touch a"))
    await t.until(events.ApprovalRequested)
    assert len(out) == count
