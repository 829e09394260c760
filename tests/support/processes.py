"""Waiting for what real processes do."""

import asyncio
import subprocess


def is_alive(pid):
    ps = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return ps.stdout.strip()[:1] not in ("", "Z")


async def until(holds):
    async with asyncio.timeout(20):
        while not holds():
            await asyncio.sleep(0.01)


async def wait_until_gone(pid):
    await until(lambda: not is_alive(pid))


async def pid_in(file):
    await until(lambda: file.exists() and file.read_text().endswith("\n"))
    return int(file.read_text())
