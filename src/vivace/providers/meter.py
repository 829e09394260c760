"""Measures each model's real speed, so that no shortcut has to assume one."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from vivace.core.events import Event, HistoryReplaced, RoundEnded, TurnEnded, Usage
from vivace.core.turn import Plugin
from vivace.models.endpoint import Endpoint
from vivace.store.files import replace_file
from vivace.store.locks import locked

VERSION = 1
MAX_MODELS = 50
DECAY = 0.95  # multiplies the weight of older rounds at each new round
GUESS_WEIGHT = 0.02  # the weight of the default speed, where a measured round has 1
GUESS_TOKENS = 2_000
MAX_PREFILL = 50_000  # noise can make a prompt look free
ROUND_OUTPUT_TOKENS = 50  # a short call or answer


class Speed(Struct, frozen=True):
    """A model's fixed latency, and its prefill and decode rates."""

    fixed_s: float
    prefill: float  # tokens a second
    decode: float

    @property
    def round_s(self) -> float:
        return self.seconds(0, ROUND_OUTPUT_TOKENS)

    def seconds(self, uncached_tokens: int, output_tokens: int) -> float:
        return self.fixed_s + uncached_tokens / self.prefill + output_tokens / self.decode


HOSTED = Speed(2.4, 25_000, 85)
LOOPBACK = Speed(0.1, 500, 40)


class Sums(Struct):
    """Decaying sums over rounds, for fitting the line wait = fixed + tokens / prefill."""

    rounds: float = 0
    tokens: float = 0
    wait_s: float = 0
    tokens_squared: float = 0
    tokens_by_wait: float = 0
    output_tokens: float = 0
    decode_s: float = 0

    def plus(self, other: "Sums", weight: float) -> "Sums":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Sums(*(mine + weight * theirs for mine, theirs in pairs))


def _round(tokens: float, wait_s: float, output_tokens: float, decode_s: float) -> Sums:
    return Sums(1, tokens, wait_s, tokens * tokens, tokens * wait_s, output_tokens, decode_s)


class _Saved(Struct):
    version: int
    models: dict[str, Sums]


class Meter(Plugin):
    """Estimates speeds from finished rounds. Its file is only a cache, and may be lost."""

    def __init__(self, file: Path, endpoint: Endpoint) -> None:
        self.file = file
        self._sums = self._load()
        self._new: dict[str, Sums] = {}
        self._endpoints: dict[str, Endpoint] = {}  # by the name that a round gives
        self.follow(endpoint)

    def follow(self, endpoint: Endpoint) -> None:
        """Makes this endpoint the primary."""
        self.endpoint = endpoint
        self._last_input = 0
        self.know(endpoint)

    def know(self, endpoint: Endpoint) -> None:
        """Attributes later rounds of this endpoint's model to this endpoint."""
        self._endpoints[endpoint.model] = endpoint

    def warmed(self, usage: Usage) -> None:
        self._last_input = usage.input_tokens

    def uncached(self, tokens: int) -> int:
        """Estimates how many tokens of a request of this size the primary has not cached."""
        return max(tokens - self._last_input, 0)

    @property
    def speed(self) -> Speed:
        return self.speed_of(self.endpoint)

    def is_measured(self, endpoint: Endpoint) -> bool:
        return _key(endpoint) in self._sums

    def speed_of(self, endpoint: Endpoint) -> Speed:
        guess = LOOPBACK if endpoint.is_loopback else HOSTED
        sums = self._sums.get(_key(endpoint), Sums())
        for tokens in (0, GUESS_TOKENS):
            wait_s = guess.fixed_s + tokens / guess.prefill
            sums = sums.plus(_round(tokens, wait_s, guess.decode, 1), GUESS_WEIGHT)
        mean_tokens, mean_wait_s = sums.tokens / sums.rounds, sums.wait_s / sums.rounds
        spread = sums.tokens_squared - sums.tokens * mean_tokens
        slope = max((sums.tokens_by_wait - sums.tokens * mean_wait_s) / spread, 1 / MAX_PREFILL)
        fixed_s = max(mean_wait_s - slope * mean_tokens, 0)
        return Speed(fixed_s, 1 / slope, sums.output_tokens / sums.decode_s)

    def on_event(self, event: Event) -> None:
        if isinstance(event, RoundEnded):
            usual = replace(self.endpoint, model=event.model)
            self.record(self._endpoints.get(event.model, usual), event)
        elif isinstance(event, HistoryReplaced):
            self._last_input = 0
        elif isinstance(event, TurnEnded):
            self.save()

    def record(self, endpoint: Endpoint, event: RoundEnded) -> None:
        if event.usage:
            key = _key(endpoint)
            is_primary = key == _key(self.endpoint)  # only its cache is likely to be warm
            measured = self._measured(event, event.usage, self._last_input if is_primary else 0)
            self._sums[key] = self._new[key] = measured.plus(self._sums.get(key, Sums()), DECAY)
            if is_primary:
                self._last_input = event.usage.input_tokens

    def _measured(self, event: RoundEnded, usage: Usage, last_input: int) -> Sums:
        # If the server reports no cached tokens, assume that the previous request was cached.
        cached = last_input if usage.cached_tokens is None else usage.cached_tokens
        decode_s = event.seconds - event.first_token_s
        return _round(
            max(usage.input_tokens - cached, 0), event.first_token_s, usage.output_tokens, decode_s
        )

    def save(self) -> None:
        if self._new:
            with suppress(OSError), locked(self.file):
                others = {key: sums for key, sums in self._load().items() if key not in self._new}
                models = dict([*others.items(), *self._new.items()][-MAX_MODELS:])
                replace_file(self.file, msgspec.json.encode(_Saved(VERSION, models)), private=True)
            self._new = {}

    def _load(self) -> dict[str, Sums]:
        with suppress(OSError, msgspec.DecodeError):
            saved = msgspec.json.decode(self.file.read_bytes(), type=_Saved)
            if saved.version == VERSION:
                return saved.models
        return {}


def _key(endpoint: Endpoint) -> str:
    """Identifies a model without the port, which changes each time an embedded server starts."""
    return f"{endpoint.host} {endpoint.model}"
