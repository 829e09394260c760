"""Sends finished turns to OpenTelemetry on a background thread, which only the exit waits for."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING

import msgspec

from vivace.config.load import Config
from vivace.config.schema import TelemetrySettings
from vivace.core.errors import ConfigError
from vivace.core.events import Emit, Notice

if TYPE_CHECKING:
    from vivace.measure.timeline import Trace

LOAD_WAIT_S = 10  # for importing the SDK, which a slow collector cannot delay
FLUSH_WAIT_S = 1
VARIABLES = {
    "enabled": "QWEN_TELEMETRY_ENABLED",
    "target": "QWEN_TELEMETRY_TARGET",
    "otlpEndpoint": "QWEN_TELEMETRY_OTLP_ENDPOINT",
    "otlpProtocol": "QWEN_TELEMETRY_OTLP_PROTOCOL",
    "logPrompts": "QWEN_TELEMETRY_LOG_PROMPTS",
    "outfile": "QWEN_TELEMETRY_OUTFILE",
}

log = logging.getLogger(__name__)


def telemetry_for(config: Config, by_flags: Mapping[str, object], emit: Emit) -> Telemetry | None:
    """Builds the Telemetry, if it is on. Flags override variables, which override settings."""
    values = msgspec.to_builtins(config.settings.telemetry)
    for key, variable in VARIABLES.items():
        if (text := config.env.get(variable, "").strip()) and key not in by_flags:
            values[key] = text.lower() in ("1", "true") if isinstance(values[key], bool) else text
    if not values["enabled"]:
        return None
    values["otlpProtocol"] = values["otlpProtocol"].lower()
    values["otlpEndpoint"] = values["otlpEndpoint"] or config.env.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    if values["outfile"]:
        values["outfile"] = str(config.folder / Path(values["outfile"]).expanduser())
    elif not values["otlpEndpoint"]:
        config.warnings.append("Telemetry is off: set telemetry.otlpEndpoint or telemetry.outfile.")
        return None
    try:
        return Telemetry(msgspec.convert(values, TelemetrySettings), emit)
    except msgspec.ValidationError:
        raise ConfigError(f"{VARIABLES['otlpProtocol']} has to be grpc or http.") from None


class Telemetry:
    """A queue of traces, and the thread that exports them."""

    def __init__(self, settings: TelemetrySettings, emit: Emit) -> None:
        self.settings, self.emit = settings, emit
        self._traces = SimpleQueue["Trace | None"]()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._is_loaded, self._is_done = asyncio.Event(), asyncio.Event()
        self._has_warned = False

    def send(self, trace: Trace) -> None:
        self._traces.put(trace)
        if not self._loop:
            self._loop = asyncio.get_running_loop()
            threading.Thread(target=self._work, name="telemetry", daemon=True).start()

    async def close(self) -> None:
        if not self._loop:
            return
        self._traces.put(None)
        try:
            await asyncio.wait_for(self._is_loaded.wait(), LOAD_WAIT_S)
            await asyncio.wait_for(self._is_done.wait(), FLUSH_WAIT_S)
        except TimeoutError:
            self._warn(f"the collector did not take it all within {FLUSH_WAIT_S} s")

    def _work(self) -> None:
        try:
            from vivace.measure.otel import Exporter

            exporter = Exporter(self.settings, self._report)
            self._on_loop(self._is_loaded.set)
            for trace in iter(self._traces.get, None):
                exporter.add(trace)
            exporter.close()
        except ImportError:
            self._report("it needs the extra: in Vivace's clone, pip install '.[telemetry]'")
        except Exception as error:  # the SDK can raise anything, and none may show as a traceback
            log.debug("Telemetry failed", exc_info=True)
            self._report(str(error))
        finally:
            self._on_loop(self._is_loaded.set)
            self._on_loop(self._is_done.set)

    def _report(self, problem: str) -> None:
        self._on_loop(lambda: self._warn(problem))

    def _on_loop(self, function: Callable[[], None]) -> None:
        assert self._loop
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(function)

    def _warn(self, problem: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            self.emit(Notice(f"Telemetry was not exported: {problem.rstrip('.')}."))
