"""Starts and stops the process that serves the embedded model."""

import re
import secrets
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from vivace.core.errors import VivaceError
from vivace.models.endpoint import Network
from vivace.models.local.child import ServerSettings
from vivace.models.local.choice import model_file
from vivace.models.local.header import context_length
from vivace.models.progress import ProgressLine

MAX_WINDOW = 32_768
LOG_LINES_SHOWN = 3


class LocalModel(msgspec.Struct, frozen=True):
    """How to reach a model that is being served."""

    base_url: str
    api_key: str
    model: str
    context_window: int


@contextmanager
def serve(
    choice: str | None, cache: Path, network: Network | None = None, *, is_quiet: bool = False
) -> Iterator[LocalModel]:
    """Serves a .gguf file, a Hugging Face repository or, for None, the best default model.

    With `is_quiet`, the time spent loading is not shown on standard error.
    """
    log = cache / f"server-{secrets.token_hex(4)}.log"
    try:
        name, path = model_file(choice, cache, network)
        settings = ServerSettings(
            str(path), name, min(context_length(path), MAX_WINDOW), secrets.token_hex(24)
        )
        process = _start(log)
    except OSError as error:
        raise VivaceError(f"Cannot start the local model: {error}") from error
    try:
        address = _wait_for_address(process, settings, is_quiet)
        if not address:
            raise VivaceError(_failure_message(path, process.wait(), log))
        yield LocalModel(f"{address}/v1", settings.api_key, name, settings.window)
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
            [sys.executable, "-P", "-c", f"from {ServerSettings.__module__} import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=file,
            start_new_session=True,  # out of reach of the terminal's Ctrl+C
        )


def _wait_for_address(
    process: subprocess.Popen[bytes], settings: ServerSettings, is_quiet: bool
) -> str:
    """Sends the settings and waits for the model to load. Returns "" if the server died."""
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError):
        process.stdin.write(msgspec.json.encode(settings) + b"\n")
        process.stdin.flush()
    started = time.monotonic()
    with ProgressLine() as line:
        while not is_quiet and not select.select([process.stdout], [], [], 1)[0]:
            line.show(f"Loading {settings.name}: {time.monotonic() - started:.0f} s")
    return process.stdout.readline().decode().strip()


def _failure_message(model: Path, status: int, log: Path) -> str:
    ending = f"signal {-status}" if status < 0 else f"exit code {status}"
    text = log.read_text("utf-8", "replace")
    # llama.cpp's first errors give the cause; the rest only pass it on.
    errors = re.findall(r"(?m)^[\d.]+ E (.+)", text)[:LOG_LINES_SHOWN]
    lines = errors or text.strip().splitlines()[-LOG_LINES_SHOWN:]
    return "\n".join([f"The local server could not load {model} ({ending}). From {log}:", *lines])
