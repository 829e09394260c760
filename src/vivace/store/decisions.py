"""The decision log: a line for each batch and each turn, with no text of a prompt or a file."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Final, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from vivace.core.events import Outcome
from vivace.store.files import append_line, home
from vivace.store.locks import locked

VERSION: Final = 1
FILE_BYTES = 16 << 20
OLD_FILES = 20  # with turns of about 2 kB, some 150,000 of them

Ms = Annotated[float, Meta(ge=0, le=1e12)]  # a length, or a moment since the start of the turn
Count = Annotated[int, Meta(ge=0, le=10**12)]
Dollars = Annotated[float, Meta(ge=0, le=1e12)]
Moment = Annotated[float, Meta(ge=0, le=1e11)]  # Unix time
Part = Literal["approval", "decoding", "waiting", "retry", "tools", "own"]
Tier = Literal["fast", "primary"]
Decision = Literal["skip", "fast", "primary"]
TokensSource = Literal["usage", "estimated"]


class RoundEntry(Struct, omit_defaults=True):
    model: str
    requested_model: str
    start_ms: Ms
    sent_ms: Ms  # when its last attempt began
    end_ms: Ms
    first_token_ms: Ms | None = None
    retries: Count = 0
    calls: Count = 0
    input_tokens: Count = 0
    output_tokens: Count = 0
    cached_tokens: Count | None = None
    tokens_source: TokensSource = "usage"
    after: str = ""  # what may have cost it the cached prefix
    is_routed: bool = False  # it went to the fast model first
    fallback_reason: str = ""
    wasted_tokens: Count = 0  # by the fast model, before a fallback
    is_finished: bool = True
    cost: Dollars | None = None  # None if the price was unknown
    is_cost_estimated: bool = False

    @property
    def ttft_ms(self) -> float | None:
        first = self.first_token_ms
        return None if first is None else round(max(first - self.sent_ms, 0), 1)

    @property
    def tier(self) -> Tier:
        return "fast" if self.is_routed and not self.fallback_reason else "primary"


class SideRound(Struct, omit_defaults=True):
    """A request made outside a turn's own rounds."""

    model: str
    input_tokens: Count = 0
    output_tokens: Count = 0
    cached_tokens: Count = 0
    cost: Dollars | None = None
    is_cost_estimated: bool = False


class CallEntry(Struct, omit_defaults=True):
    tool: str
    start_ms: Ms
    end_ms: Ms
    error: str = ""  # its code


class ShortcutEntry(Struct, omit_defaults=True):
    """One decision of a shortcut, with what it saved and what its attachments cost."""

    name: str
    at_ms: Ms
    is_taken: bool
    reason: str = ""
    saved_ms_est: Ms = 0  # without `saved_round`, an unproven claim in an older log
    saved_round: bool = False  # a round provably did not happen
    tokens: Count = 0
    prefill_ms_est: Ms = 0
    files: Count = 0
    files_used: Count = 0
    files_read_again: Count = 0


class SkillEntry(Struct, omit_defaults=True):
    name: str
    command_hash: str = ""  # of the command with which the next round began


class TurnRecord(Struct, tag="turn"):
    """The timings, rounds, calls and shortcuts of one turn."""

    version: Literal[1]
    time: Moment
    turn_id: str
    prompt_id: str
    conversation_id: str
    api: str
    primary_model: str
    user_prompt_classification: str
    asks_for_more: bool
    experiment: str | None = None
    arm: Literal["on", "off"] | None = None
    outcome: Outcome = "answered"
    ending: Decision | None = None  # how results became the answer, if they did
    has_directive: bool = False
    total_ms: Ms = 0
    first_token_ms: Ms | None = None
    first_result_ms: Ms | None = None
    ready_ms: Ms = 0  # when the user could type a new prompt
    parts_ms: dict[Part, Ms] = {}
    rounds: list[RoundEntry] = []
    calls: list[CallEntry] = []
    approvals_ms: list[tuple[Ms, Ms]] = []
    shortcuts: list[ShortcutEntry] = []
    skills: list[SkillEntry] = []
    attached_tokens: Count = 0
    attached_files: Count = 0
    files_read_again: Count = 0
    side_rounds: list[SideRound] | UnsetType = UNSET  # since the turn before ended

    @property
    def without_approvals_ms(self) -> float:
        return max(self.total_ms - self.parts_ms.get("approval", 0), 0)


class BatchRecord(Struct, tag="batch"):
    """A batch, and the round that followed it."""

    version: Literal[1]
    time: Moment
    turn_id: str
    prompt_id: str
    user_prompt_classification: str
    signal_skip: bool = msgspec.field(name="signal_skipLlmRound")
    signal_terminal: bool = msgspec.field(name="signal_resultIsTerminal")
    tool_count: Count
    distinct_tool_count: Count
    has_write_tool: bool
    has_error: bool
    has_cancel: bool
    output_tokens_est: Count
    decision: Decision = "primary"
    tier_requested: Tier | None = None
    tier_actual: Tier | None = None
    user_strategy: str | None = None
    veto_reason: str | None = None
    fast_ttft_ms: Ms | None = None
    primary_ttft_ms: Ms | None = None
    fast_tokens_consumed: Count = 0
    total_rt_ms: Ms = 0
    fallback_triggered: bool = False
    fallback_reason: str | None = None
    tokens_source: TokensSource | None = None


Record = TurnRecord | BatchRecord


class DecisionLog:
    """Appends to and reads the log, which is rotated by size."""

    def __init__(self) -> None:
        self.file = home() / "log" / "decisions.jsonl"
        self.skipped = 0
        self.first_skipped = ""  # its file and line

    def add(self, records: Iterable[Record]) -> None:
        with locked(self.file):
            if self.file.exists() and self.file.stat().st_size >= FILE_BYTES:
                self._rotate()
            append_line(self.file, b"\n".join(map(msgspec.json.encode, records)))

    def read(self, since: float = 0) -> Iterator[Record]:
        """Yields records, oldest first. Counts lines that are damaged or of another version."""
        decoder = msgspec.json.Decoder[Record](Record)
        for file in [*self._old_files(), self.file]:
            with suppress(FileNotFoundError), file.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    try:
                        if not line.isspace() and (record := decoder.decode(line)).time >= since:
                            yield record
                    except (ValueError, RecursionError):
                        self.skipped += 1
                        self.first_skipped = self.first_skipped or f"{file}:{number}"

    def _rotate(self) -> None:
        self.file.rename(self.file.with_name(f"decisions-{time.time_ns()}.jsonl"))
        for file in self._old_files()[:-OLD_FILES]:
            file.unlink()

    def _old_files(self) -> list[Path]:
        return sorted(self.file.parent.glob("decisions-*.jsonl"))
