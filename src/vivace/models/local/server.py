"""Starts and stops the process that serves the embedded model."""

import re
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from vivace.core.errors import VivaceError
from vivace.models.local.child import Order
from vivace.models.local.choice import model_file
from vivace.models.local.header import context_length

MAX_WINDOW = 32_768
LOG_LINES_SHOWN = 3


class LocalModel(msgspec.Struct, frozen=True):
    base_url: str
    api_key: str
    model: str
    context_window: int


@contextmanager
def serve(choice: str | None, cache: Path) -> Iterator[LocalModel]:
    """Serves a .gguf file, a Hugging Face repository or, for None, the default model."""
    log = cache / f"server-{secrets.token_hex(4)}.log"
    try:
        name, path = model_file(choice, cache)
        order = Order(str(path), name, min(context_length(path), MAX_WINDOW), secrets.token_hex(24))
        process = _start(log)
    except OSError as error:
        raise VivaceError(f"Cannot start the local model: {error}") from error
    try:
        address = _hand_over(process, order)
        if not address:
            raise VivaceError(_failure(path, process.wait(), log))
        yield LocalModel(f"{address}/v1", order.api_key, name, order.window)
    finally:
        if process.poll() is None:  # only the log of a server that died is worth keeping
            log.unlink(missing_ok=True)
        process.kill()
        with suppress(BrokenPipeError), process:  # closes its pipes, and waits
            pass


def _start(log: Path) -> subprocess.Popen[bytes]:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as file:
        return subprocess.Popen(
            # -P: a module in the user's project must not stand in for one of ours.
            [sys.executable, "-P", "-c", f"from {Order.__module__} import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=file,
            start_new_session=True,  # out of reach of the terminal's Ctrl+C
        )


def _hand_over(process: subprocess.Popen[bytes], order: Order) -> str:
    """Waits for the model to load. Gives the server's address, or nothing if it died."""
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError):
        process.stdin.write(msgspec.json.encode(order) + b"\n")
        process.stdin.flush()
    return process.stdout.readline().decode().strip()


def _failure(model: Path, status: int, log: Path) -> str:
    ending = f"signal {-status}" if status < 0 else f"exit code {status}"
    text = log.read_text("utf-8", "replace")
    # llama.cpp's first errors give the cause; the rest only pass it on.
    errors = re.findall(r"(?m)^[\d.]+ E (.+)", text)[:LOG_LINES_SHOWN]
    lines = errors or text.strip().splitlines()[-LOG_LINES_SHOWN:]
    return "\n".join([f"The local server could not load {model} ({ending}). From {log}:", *lines])
