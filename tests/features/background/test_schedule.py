import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from vivace.core.errors import InputError
from vivace.core.events import Notice, TurnEnded, TurnStarted
from vivace.features.background.cron import Cron
from vivace.features.background.cron_times import local_zone, next_time
from vivace.features.background.schedule import Schedule
from vivace.session import auto_turns
from vivace.session.auto_turns import AutoTurnStarter
from vivace.store.files import project_home
from vivace.store.jobs import Job, JobFile

from support.server import call, say

NEW_YORK, BERLIN, HOWE = "America/New_York", "Europe/Berlin", "Australia/Lord_Howe"


class Bench:
    def __init__(self, folder, start, zone="UTC", days=7):
        self.zone, self.told = ZoneInfo(zone), []
        self.now = datetime.fromisoformat(start).replace(tzinfo=self.zone).timestamp()
        self.schedule = Schedule(folder / "jobs.json", days, str, lambda: self.now, self.zone)

    def firings(self, hours, step_s=60):
        fired = []
        for _ in range(int(hours * 3600 / step_s)):
            self.now += step_s
            while self.schedule.claim(self.told.append):
                fired.append(f"{datetime.fromtimestamp(self.now, self.zone):%d %H:%M%z}")
        return " ".join(fired)


@pytest.mark.parametrize(
    ("zone", "start", "cron", "hours", "fired"),
    [
        (NEW_YORK, "2026-03-08", "30 2 * * *", 30, "08 03:00-0400 09 02:30-0400"),
        (NEW_YORK, "2026-11-01", "30 1 * * *", 30, "01 01:30-0400 02 01:30-0500"),
        (NEW_YORK, "2026-11-01", "0 * * * *", 3, "01 01:00-0400 01 01:00-0500 01 02:00-0500"),
        (BERLIN, "2026-03-28", "0 9 * * *", 40, "28 09:00+0100 29 09:00+0200"),
        (BERLIN, "2026-03-29", "0 * * * *", 2, "29 01:00+0100 29 03:00+0200"),
        (HOWE, "2026-10-04", "15 2 * * *", 30, "04 02:30+1100 05 02:15+1100"),
    ],
)
def test_daylight_saving(tmp_path, zone, start, cron, hours, fired):
    bench = Bench(tmp_path, start, zone)
    bench.schedule.add("Go.", cron=cron)
    assert bench.firings(hours) == fired


def test_a_job_made_in_a_repeated_hour_is_not_due_in_the_past(monkeypatch):
    monkeypatch.setenv("TZ", NEW_YORK)
    now = datetime(2026, 11, 1, 1, 10, fold=1, tzinfo=ZoneInfo(NEW_YORK)).timestamp()
    assert next_time("30 1 * * *", now, local_zone()) - now == 24 * 3600 + 20 * 60


@pytest.mark.parametrize(
    ("job", "fired", "told"),
    [
        ({"cron": "*/5 * * * *"}, "01 08:00+0000", 0),
        ({"every_s": 420}, "01 08:00+0000", 0),
        ({"cron": "30 7 * * *", "is_recurring": False}, "01 08:00+0000", 0),
        ({"cron": "0 3 * * *"}, "", 1),
        ({"cron": "0 3 * * *", "is_recurring": False}, "", 1),
    ],
)
def test_after_a_suspend_a_job_runs_once_or_is_reported(tmp_path, job, fired, told):
    bench = Bench(tmp_path, "2026-01-01")
    bench.schedule.add("Go.", is_durable=True, **job)
    assert (bench.firings(8, step_s=8 * 3600), len(bench.told)) == (fired, told)
    assert (tmp_path / "jobs.json").exists() == job.get("is_recurring", True)


def test_a_recurring_job_expires(tmp_path):
    bench = Bench(tmp_path, "2026-01-01", days=1)
    bench.schedule.add("Go.", cron="0 9 * * *")
    assert bench.firings(96, 3600) == "01 09:00+0000 02 09:00+0000"
    assert "expired" in bench.told[0]


@pytest.mark.parametrize(
    "cron", ["", "* * * *", "* * * * * *", "61 * * * *", "0 0 30 2 *", "*/0 * * * *"]
)
def test_bad_expressions(tmp_path, cron):
    with pytest.raises(InputError):
        Bench(tmp_path, "2026-01-01").schedule.add("Go.", cron=cron)


def test_the_stored_format():
    first, second = JobFile(Path(__file__).parents[2] / "fixtures/jobs-v1.json").read()
    assert first == Job("0a1b2c3d", "Check the build.", 1767258000, "0 9 * * *", expires=1767862800)
    assert not second.is_recurring


CLAIMER = """
import sys, pathlib, datetime
from vivace.features.background.schedule import Schedule
print(flush=True), input()
for now in range(0, 6000, 60):
    schedule = Schedule(pathlib.Path(sys.argv[1]), 0, str, lambda: now, datetime.UTC)
    while job := schedule.claim(str):
        print(job.id, job.due)
"""


def test_processes_that_race_fire_each_time_once(tmp_path):
    with JobFile(file := tmp_path / "jobs.json").editing() as jobs:
        jobs += [Job(name, "Go.", 0, "* * * * *") for name in "ab"]
    words, pipes = [sys.executable, "-c", CLAIMER, file], {"stdin": -1, "stdout": -1}
    racers = [subprocess.Popen(words, text=True, **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)
    fired = [line for racer in racers for line in racer.communicate()[0].splitlines()]
    assert sorted(fired) == sorted(f"{n} {due:.1f}" for n in "ab" for due in range(0, 6000, 60))


def test_two_terminals_run_a_durable_job_once(terminal, server, project):
    file = JobFile(project_home(project) / "jobs.json")
    with file.editing() as jobs:
        jobs.append(Job("later", "Not yet.", time.time() + 3600, is_recurring=False))
    server.play(say("Checked."), say("Twice."))
    screens = terminal(), terminal()
    with file.editing() as jobs:
        jobs.append(Job("now", "Check the build.", time.time(), is_recurring=False))
    screens[0].until(lambda: screens[1].read(0) or any("Checked." in s.text for s in screens))
    for screen in screens:
        screen.send("/loop list")
        screen.expect("later (once")
    assert sum("Scheduled: Check the build." in screen.text for screen in screens) == 1
    assert len(server.requests) == 1


async def test_the_tools_and_a_cron_turn(talk, server, project, monkeypatch):
    monkeypatch.setattr(auto_turns, "POLL_S", 0.01)
    (project / "a.py").write_text("UNASKED = 1\n")
    t = talk()
    AutoTurnStarter(t.session, lambda: False)
    assert t.session.registry.require(Cron).schedule is None
    create = call("cron_create", cron="0 0 1 1 *", prompt="show me a.py", durable=True)
    await t.turn("Plan it.", create, call("cron_list"), say("Planned."), say("Ran."))
    schedule = t.session.registry.require(Cron).schedule
    [job] = schedule.jobs()
    assert job.id in t.results[1].content
    assert [file.name for file in project.iterdir()] == ["a.py"]
    schedule.max_age_days, schedule.clock = 0, lambda: job.due
    assert (await t.until(TurnEnded, 2)).answer == "Ran."
    assert t.of(TurnStarted)[1] == TurnStarted("show me a.py", "cron")
    assert server.text().endswith("show me a.py")
    assert "UNASKED" not in server.text()
    other = schedule.add("Go.", cron="0 0 1 1 *")
    await t.turn("Drop it.", *(call("cron_delete", id=other.id) for _ in "12"), say("Ok."))
    assert [bool(result.error) for result in t.results[2:]] == [False, True]


async def test_creating_a_job_needs_permission(talk):
    t = talk(mode="auto")
    await t.turn("Plan it.", call("cron_create", cron="* * * * *", prompt="x"), say("No."))
    assert t.results[0].error.code == "denied"


async def test_a_file_of_another_version_is_reported_and_kept(talk, project):
    file = project_home(project) / "jobs.json"
    file.parent.mkdir(parents=True)
    file.write_text(text := '{"version": 2, "jobs": []}')
    t = talk()
    AutoTurnStarter(t.session, lambda: False)
    assert str(file) in (await t.until(Notice)).text
    await t.turn("Go.", call("cron_create", cron="* * * * *", prompt="x", durable=True), say("No."))
    assert (t.results[0].error.code, file.read_text()) == ("schedule", text)


def test_loop(terminal, server):
    server.play(say("All green."))
    screen = terminal(columns=160)
    screen.send("/loop 90s check the build")
    screen.expect("every 2 min").expect("Scheduled: check the build").expect("1 round")
    screen.send("/loop 5m")
    screen.expect("needs a prompt").send("/loop clear")
    screen.expect("Deleted 1 job.")
