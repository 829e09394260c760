"""Formats what the shortcuts did: the "Attached" line, and part of a turn's closing line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from prompt_toolkit.utils import get_cwidth

from vivace.core.events import Attached, TurnEnded
from vivace.frontends.terminal import lines

NOTABLE_SAVING_S = 0.1
SHORT_NAMES = {"skipRound": "skip"}


def attached_line(attachments: Iterable[Attached], width: int) -> str:
    """Names as many of one request's attachments as fit, files first, and counts the others."""
    labels = defaultdict[str, list[str]](list)
    for one in sorted(attachments, key=lambda one: not one.file):
        labels[one.file or one.label].append(one.label)
    names = [own[0] if len(own) == 1 else f"{f}, {len(own)} parts" for f, own in labels.items()]
    for count in range(min(len(names), max(width, 1)), 0, -1):
        start = f"  Attached {'; '.join(names[:count])}"
        end = f"; and {len(names) - count:,} more" if count < len(names) else ""
        if get_cwidth(start + end) < width:
            break
    return lines.one_line(start, max(width - len(end), 1)) + end


def closing_facts(end: TurnEnded, attached_tokens: int) -> Iterator[str]:
    if end.saved_s >= NOTABLE_SAVING_S:
        names = dict.fromkeys(SHORT_NAMES.get(claim.name, claim.name) for claim in end.savings)
        yield f"about {lines.duration(end.saved_s)} saved ({', '.join(names)})"
    if attached_tokens:
        yield f"{attached_tokens:,} tokens attached"
