"""Stands in for a named file that is too large: its outline, and what best matches the prompt."""

import math
from collections import Counter
from collections.abc import Sequence

from vivace.core.spans import Span
from vivace.core.text import estimate_tokens
from vivace.shortcuts.attach.structure import Structure, add_within
from vivace.shortcuts.index.words import stems, terms
from vivace.shortcuts.outbox.bundle import NAMED, Bundle
from vivace.workspace.definitions import Definition, outline
from vivace.workspace.text_file import TextFile

MAX_OUTLINE_TOKENS = 3_000
MAX_DEFINITION_TOKENS = 4_000
MAX_DEFINITIONS = 8
NAME_WEIGHT = 3  # a word in a name counts for this many in a body
MIN_SHARE = 0.5  # of the best score


async def add_parts(bundle: Bundle, file: TextFile, prompt: str, line: int | None) -> None:
    structure, label = await Structure.of(file), bundle.workspace.label(file.path)
    if line:
        bundle.add_spans(file, [structure.span_at(line)], NAMED)
    _add_outline(bundle, f"outline of {label}", structure.definitions)
    if not line:
        best = _best(structure, prompt.replace(label, "").replace(file.path.name, ""))
        add_within(bundle, ((file, span) for span in best), MAX_DEFINITION_TOKENS, NAMED)


def _add_outline(bundle: Bundle, label: str, found: Sequence[Definition]) -> None:
    """Adds the whole outline, or else its top level, in at most half of the room."""
    most = min(MAX_OUTLINE_TOKENS, bundle.room(NAMED) // 2)
    for text in (outline(found), outline(one for one in found if not one.parent)):
        if text and estimate_tokens(text) <= most:
            if not bundle.was_sent(label, text):
                bundle.add(label, text, NAMED, is_complete=False)
            return


def _best(structure: Structure, prompt: str) -> list[Span]:
    """The definitions that share the rarest words with the prompt, the best first."""
    wanted, lines = set(terms(prompt)), structure.file.lines
    leaves = [one for one in structure.definitions if not one.has_children]
    bodies = [wanted & set(stems("\n".join(lines[d.first - 1 : d.last]))) for d in leaves]
    counts = Counter(word for body in bodies for word in body)
    rarity = {word: math.log((len(leaves) + 1) / count) for word, count in counts.items()}
    scores = {
        structure.span_at(one.head): sum(rarity[word] for word in body)
        + NAME_WEIGHT * sum(rarity.get(word, 0) for word in set(stems(f"{one.parent} {one.name}")))
        for one, body in zip(leaves, bodies, strict=True)
    }
    least = MIN_SHARE * max(scores.values(), default=0)
    good = [span for span, score in scores.items() if score > least]
    return sorted(good, key=lambda span: -scores[span])[:MAX_DEFINITIONS]
