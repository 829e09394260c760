"""The result of one of the doctor's checks, and the report that lists them."""

from collections.abc import Sequence
from typing import Literal, get_args

from msgspec import Struct

from vivace.core.text import counted

Topic = Literal["Broken", "Not supported", "Not in use", "Setup", "Speed"]


class Finding(Struct, frozen=True):
    topic: Topic
    text: str


def count_broken(findings: Sequence[Finding]) -> int:
    return len({finding for finding in findings if finding.topic == "Broken"})


def as_text(findings: Sequence[Finding]) -> str:
    lines = []
    for topic in get_args(Topic):
        if texts := dict.fromkeys(f.text for f in findings if f.topic == topic):
            lines += [topic, *(f"  {text}" for text in texts), ""]
    return "\n".join([*lines, _verdict(findings)])


def _verdict(findings: Sequence[Finding]) -> str:
    if broken := count_broken(findings):
        return f"{counted(broken, 'thing')} to mend."
    if any(finding.topic == "Not in use" for finding in findings):
        return "Vivace works, but some of your setup for Claude Code or Codex is not in use."
    return "Nothing is broken."
