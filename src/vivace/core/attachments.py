"""Formats attached text for the model."""

from collections.abc import Iterable, Mapping

from vivace.core.messages import paragraphs

HEAD = "Attached for you:"
COMPLETE = "Complete and current, so answer from the text above and call no tool to read: {}."
PARTIAL = "Only in part: {}."
HELD_BACK = "Something else was held back as private."


def block(label: str, text: str) -> str:
    return f"{opening(label)}{text.rstrip()}\n</attachment>"


def opening(label: str) -> str:
    return f'<attachment name="{label}">\n'


def framed(blocks: Iterable[str], labels: Mapping[str, bool], *, has_gaps: bool = False) -> str:
    """Joins blocks between a heading and a closing note. `labels` says which are complete."""
    complete = ", ".join(label for label, is_whole in labels.items() if is_whole)
    partial = ", ".join(label for label, is_whole in labels.items() if not is_whole)
    closing = [complete and COMPLETE.format(complete), partial and PARTIAL.format(partial)]
    closing += [HELD_BACK] * has_gaps
    return paragraphs(HEAD, *blocks, " ".join(filter(None, closing)))
