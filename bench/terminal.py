#!/usr/bin/env python3
# /// script
# requires-python = ">=3.11"
# dependencies = ["aiohttp", "psutil", "pyte"]
# ///
"""Time the terminal itself, through a pseudo-terminal, against the simulated model."""

import argparse
import asyncio
import contextlib
import fcntl
import os
import random
import statistics
import struct
import subprocess
import tempfile
import termios
import time
from collections.abc import AsyncIterator
from pathlib import Path

import psutil
from agents import AGENTS
from script import Script
from server import CHARS_PER_TOKEN, Profile, Server

STREAMING, INSTANT = Profile(0, 1e12, 500, 64), Profile(0, 1e12, 1e12, 64)
PROBES = [chr(code) for code in range(0x100, 0x178)]  # letters that nothing else draws
# A terminal's answers about its cursor and its kind. Some agents wait for them as they start.
REPLIES = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}
LAUNCHES = 9
WORDS = ["cart", "total", "**tax**", "`round`", "price", "order", "the", "of", "and", "region"]


class Terminal:
    """Reads raw bytes and emulates no screen, so that measuring costs next to nothing."""

    def __init__(self, fd: int, pid: int) -> None:
        self.fd, self.pid = fd, pid
        self.wanted, self.tail = b"", b""
        self.found: asyncio.Future[float] = asyncio.Future()

    def on_output(self) -> None:
        new = os.read(self.fd, 1 << 20)
        for query, reply in REPLIES.items():
            if query in new:
                os.write(self.fd, reply)
        data = self.tail + new
        self.tail = data[-100:]
        if self.wanted in data and not self.found.done():
            self.found.set_result(time.monotonic())

    async def press(self, keys: str, until: str) -> float:
        """When the text was drawn."""
        self.wanted, self.tail, self.found = until.encode(), b"", asyncio.Future()
        os.write(self.fd, keys.encode())
        return await asyncio.wait_for(self.found, 120)

    async def echo_p95_ms(self, after_each: str = "\x7f") -> float:
        rng, delays = random.Random(1), []
        for probe in PROBES:
            await asyncio.sleep(rng.uniform(0.02, 0.08))
            pressed = time.monotonic()
            delays.append(await self.press(probe, probe) - pressed)
            await asyncio.sleep(0.02)
            os.write(self.fd, after_each.encode())
        return statistics.quantiles(delays, n=20)[-1] * 1000


class Bench:
    def __init__(self, agent: str, top: Path, server: Server, url: str) -> None:
        self.server, self.home, self.root = server, top / "home", top / "project"
        self.home.mkdir()
        (self.root / ".qwen/skills").mkdir(parents=True)
        self.launch = AGENTS.get(agent, AGENTS["vivace"])(url, self.home, self.root)
        if agent not in AGENTS:
            self.launch.interactive[0] = agent
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.env |= {"TERM": "xterm-256color"} | self.launch.env

    def answer(self, prompt: str, text: str, profile: Profile) -> None:
        self.server.profile, self.server.records = profile, []
        self.server.script = Script({"prompt": prompt, "answer": text}, self.root)

    @contextlib.asynccontextmanager
    async def terminal(self, *flags: str, settle_s: float = 3) -> AsyncIterator[Terminal]:
        ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 120, 0, 0))
        child = subprocess.Popen(
            [*self.launch.interactive, *flags],
            cwd=self.root,
            env=self.env,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        )
        terminal, loop = Terminal(ours, child.pid), asyncio.get_running_loop()
        loop.add_reader(ours, terminal.on_output)
        try:
            while child.poll() is None and termios.tcgetattr(ours)[3] & termios.ICANON:
                await asyncio.sleep(0.01)  # the agent has not taken the terminal yet
            await asyncio.sleep(settle_s)
            yield terminal
        finally:
            loop.remove_reader(ours)
            os.killpg(child.pid, 9)
            child.wait()
            os.close(ours)
            os.close(theirs)

    async def long_answer(self, terminal: Terminal, name: str) -> dict[str, float]:
        """10,000 tokens at 500 a second, with typing during the first half."""
        self.answer("Tell me all.", f"Alpha\n\n{markdown(10_000)}\n\nOmega", STREAMING)
        await terminal.press("Tell me all.", ".")
        await asyncio.sleep(0.3)
        await terminal.press("\r", "Alpha")
        echo_ms = await terminal.echo_p95_ms()
        drawn = await terminal.press("", "Omega")
        await asyncio.sleep(0.5)
        lag_ms = (drawn - self.server.records[-1].ended) * 1000
        return {f"echo P95, {name} (ms)": echo_ms, f"last delta to drawn, {name} (ms)": lag_ms}

    def add_files(self, count: int) -> None:
        rng, words = random.Random(1), [word.strip("*`") for word in WORDS]
        for number in range(count):
            folder = self.root / f"src/{words[number % 10]}/part{number % 1000}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{rng.choice(words)}_{number}.py").write_text(f"value_{number} = 1\n")


def markdown(tokens: int) -> str:
    rng, blocks = random.Random(1), list[str]()
    while sum(map(len, blocks)) < tokens * CHARS_PER_TOKEN:
        blocks.append(" ".join(rng.choices(WORDS, k=70)))
        blocks.append("\n".join("- " + " ".join(rng.choices(WORDS, k=9)) for _ in range(5)))
        code = "".join(f"def step_{n}(x):\n    return x * {n}  # twice\n" for n in range(10))
        blocks.append(f"```python\n{code}```")
    return "\n\n".join(blocks)


async def starting(bench: Bench) -> dict[str, float]:
    """Types a letter every 20 ms from the launch on, since an agent may drop the first ones."""
    waits = []
    for _ in range(LAUNCHES + 1):
        started = time.monotonic()
        async with bench.terminal(settle_s=0) as terminal:
            drawn = asyncio.create_task(terminal.press(PROBES[0], PROBES[0]))
            while not (await asyncio.wait([drawn], timeout=0.02))[0]:
                os.write(terminal.fd, PROBES[0].encode())
            waits.append(drawn.result() - started)
            await asyncio.sleep(1)
    return {"launch until typed text is drawn, median (ms)": statistics.median(waits[1:]) * 1000}


async def idle(bench: Bench) -> dict[str, float]:
    async with bench.terminal(settle_s=8) as terminal:
        echo_ms = await terminal.echo_p95_ms()
        top = psutil.Process(terminal.pid)
        rss = sum(one.memory_info().rss for one in (top, *top.children(recursive=True)))
    return {"echo P95, before the first turn (ms)": echo_ms, "memory then (MiB)": rss / 2**20}


async def streaming(bench: Bench) -> dict[str, float]:
    async with bench.terminal() as terminal:
        return await bench.long_answer(terminal, "first turn")


async def long_conversation(bench: Bench) -> dict[str, float]:
    figures = {}
    async with bench.terminal() as terminal:
        for number in range(1, 1001):
            bench.answer(f"Turn {number}.", "Fine.", INSTANT)
            await terminal.press(f"Turn {number}.\r", "1 round")
            if number in (100, 1000):
                rss = psutil.Process(terminal.pid).memory_info().rss
                figures[f"memory after {number:,} turns (MiB)"] = rss / 2**20
        return figures | await bench.long_answer(terminal, "after 1,000 turns")


async def many_files(bench: Bench) -> dict[str, float]:
    bench.add_files(100_000)
    # Of one length, so that handling their keys takes the same time.
    waits = {"Hello there, and good day to you.": [], "Explain value_77777 in cart_5.py.": []}
    async with bench.terminal() as terminal:
        for prompt in [*waits] * 5:
            bench.answer(prompt, "Fine.", INSTANT)
            pressed = time.monotonic()  # pasted with its Enter, so that nothing is found early
            await terminal.press(f"{prompt}\r", "1 round")
            waits[prompt].append(
                next(r for r in bench.server.records if r.is_round).started - pressed
            )
            await asyncio.sleep(0.5)
        await terminal.press("@crt", "/cart/")
        echo_ms = await terminal.echo_p95_ms("\x7f\x7ft")  # each retyped letter ranks all again
    plain_s, attaching_s = map(statistics.median, waits.values())
    return {
        "echo P95, completing @ among 100,000 files (ms)": echo_ms,
        "attaching after Enter, 100,000 files (ms)": (attaching_s - plain_s) * 1000,
    }


async def resuming(bench: Bench) -> dict[str, float]:
    """Makes a transcript of one turn, and repeats that turn's records up to the size."""
    async with bench.terminal() as terminal:
        bench.answer("Go.", f"{markdown(2_000)}\n\nOmega", INSTANT)
        await terminal.press("Go.\r", "1 round")
        await asyncio.sleep(0.3)
    (file,) = bench.home.glob(".vivace/projects/*/chats/*.jsonl")
    head, turn = file.read_bytes().split(b"\n", 1)
    figures = {}
    for megabytes in (5, 50):
        file.write_bytes(head + b"\n" + turn * (megabytes * 10**6 // len(turn)))
        started = time.monotonic()
        async with bench.terminal("--continue", settle_s=0) as terminal:
            figures[f"resuming {megabytes} MB (s)"] = await terminal.press("", "Omega") - started
            figures[f"resuming {megabytes} MB, peak memory (MiB)"] = peak_mib(terminal.pid)
    return figures


async def background_flood(bench: Bench) -> dict[str, float]:
    """A command prints 1 GB after Ctrl+B, with typing meanwhile."""
    bench.answer("flood", "Omega", INSTANT)
    async with bench.terminal() as terminal:
        quiet_ms = await terminal.echo_p95_ms()
        line = "until [ -e go ]; do sleep 0.1; done; yes a flood of text | head -c 1000000000"
        await terminal.press(f"!{line}\r", "backgrounds")
        await terminal.press("\x02", "shell-1")
        await asyncio.sleep(0.5)
        before_mib = psutil.Process(terminal.pid).memory_info().rss / 2**20
        (bench.root / "go").touch()
        flooded_ms = await terminal.echo_p95_ms()
        await terminal.press("", "completed")
        peak = peak_mib(terminal.pid)
    saved = sum(file.stat().st_size for file in bench.home.glob(".vivace/output/*/*"))
    return {
        "echo P95, idle (ms)": quiet_ms,
        "echo P95, 1 GB in the background (ms)": flooded_ms,
        "memory before the 1 GB (MiB)": before_mib,
        "peak memory after the 1 GB (MiB)": peak,
        "left on disk of the 1 GB (MiB)": saved / 2**20,
    }


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


FOR_ANY_AGENT = (starting, idle, streaming)
CASES = {
    case.__name__: case
    for case in (*FOR_ANY_AGENT, long_conversation, many_files, resuming, background_flood)
}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "agents", nargs="+", help=f"{', '.join(AGENTS)}, or the path of another build of Vivace"
    )
    parser.add_argument("--only", choices=CASES, nargs="+")
    options = parser.parse_args()
    for name in options.only or CASES:
        for agent in options.agents:
            if Path(agent).name == "vivace" or CASES[name] in FOR_ANY_AGENT:
                server = Server(INSTANT)
                with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as top:
                    figures = await CASES[name](
                        Bench(agent, Path(top), server, await server.start())
                    )
                await server.runner.cleanup()
                for figure, value in figures.items():
                    print(f"{figure:58}{value:9.2f}  {agent}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
