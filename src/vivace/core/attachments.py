"""How attached text is put before the model."""

from collections.abc import Iterable, Mapping

from vivace.core.messages import paragraphs

HEAD = "Attached for you:"
COMPLETE = "Complete and current, so answer from the text above and call no tool to read: {}."
PARTIAL = "Only in part: {}."


def block(label: str, text: str) -> str:
    return f"{opening(label)}{text.rstrip()}\n</attachment>"


def opening(label: str) -> str:
    return f'<attachment name="{label}">\n'


def framed(blocks: Iterable[str], labels: Mapping[str, bool]) -> str:
    """`labels` tells of each block whether it is complete."""
    complete = ", ".join(label for label, is_whole in labels.items() if is_whole)
    partial = ", ".join(label for label, is_whole in labels.items() if not is_whole)
    closing = [complete and COMPLETE.format(complete), partial and PARTIAL.format(partial)]
    return paragraphs(HEAD, *blocks, " ".join(filter(None, closing)))
