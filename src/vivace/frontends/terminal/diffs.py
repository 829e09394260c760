"""Draws a diff with line numbers, syntax colours and its changed words marked."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise

from vivace.core.text import counted
from vivace.frontends.approval_text import unmasked
from vivace.frontends.terminal import lines
from vivace.frontends.terminal.diff_parsing import GAP, REMARK, FileDiff, Row
from vivace.frontends.terminal.items import Page
from vivace.frontends.terminal.lines import BAD, DIM, GOOD, INDENT, Line, Range

# Colours and marks cost time, so a huge diff has them only in its first rows.
MAX_STYLED_ROWS, MAX_STYLED_CHARS, MAX_STYLED_LINE_CHARS = 1_000, 40_000, 1_000
COLOURED_TOGETHER = 200  # rows
MAX_COMPARED_WORDS = 150  # of a line, once the start and end that it keeps are taken off
MAX_COMPARED_CHARS = 8_000
MAX_PAIRING_DISTANCE = 4
MIN_LIKENESS = 0.4
SIGN_STYLES = {"+": GOOD, "-": BAD, " ": DIM}
WORD = r"[A-Za-z0-9_\u00c0-\u052f]+|."  # each space, and each Chinese character, is a word


def summary(files: Sequence[FileDiff]) -> Line:
    """What follows the name in a heading: the counts, and notes such as "new file"."""
    added, removed = (sum(file.count(sign) for file in files) for sign in "+-")
    counts: Line = [(GOOD, f"  +{added:,}"), (BAD, f" -{removed:,}")] if added or removed else []
    notes = files[0].notes if len(files) == 1 else []
    return counts + [(DIM, lines.shown(f"  {note}")) for note in notes]


def draw(
    files: Sequence[FileDiff], page: Page, *, has_headings: bool, max_rows: int | None = None
) -> Iterator[Line]:
    """With `max_rows`, each file is folded after that many rows of the screen."""
    rows_left, chars_left = MAX_STYLED_ROWS, MAX_STYLED_CHARS
    for at, file in enumerate(files):
        if has_headings and at:
            yield []
        if has_headings and file.name:
            heading = [("bold", lines.shown(f"  {file.name}")), *summary([file])]
            yield from lines.hanging(heading, page.width)
        rows, styled = file.rows[:max_rows], 0
        while styled < len(rows) and rows_left > 0 and chars_left > 0:
            rows_left -= 1
            chars_left -= min(len(rows[styled].text), MAX_STYLED_LINE_CHARS)
            styled += 1
        codes = _styled(rows[:styled], file.name if page.is_coloured else "")
        yield from _draw_file(file, codes, page.width, max_rows)


def _draw_file(
    file: FileDiff, codes: list[Line], width: int, max_rows: int | None
) -> Iterator[Line]:
    digits = max(len(str(max((row.number for row in file.rows), default=0))), 2)
    margin, used = INDENT + " " * (digits + 4), 0
    for at, row in enumerate(file.rows):
        if max_rows is not None and used >= max_rows:
            yield [(DIM, f"{INDENT}… {counted(len(file.rows) - at, 'more line')} (Ctrl+O)")]
            return
        if row.sign == GAP:
            drawn: list[Line] = [[(DIM, f"{INDENT}{'⋮':>{digits}}")]]
        elif row.sign == REMARK:
            drawn = lines.plain(
                f"{margin}({row.text})" if file.name else row.text, DIM * bool(file.name)
            )
        else:
            style, room = SIGN_STYLES[row.sign], max(width - len(margin), 4)
            code: Line = codes[at] if at < len(codes) else [(style, _visible(row.text))]
            drawn = [
                [(style, f"{INDENT}{'' if wraps else row.number:>{digits}} {row.sign}  "), *part]
                for wraps, part in enumerate(lines.split(code, room))
            ]
        if max_rows is not None and len(drawn) > max_rows:
            drawn[max_rows:] = [[(DIM, f"{margin}… the line goes on (Ctrl+O)")]]
        used += len(drawn)
        yield from drawn


def _styled(rows: list[Row], name: str) -> list[Line]:
    """The code of each row. Removed code is all red, so that the eye goes to what is left."""
    texts = [_visible(row.text) for row in rows]
    codes: list[Line] = [[("", text)] for text in texts]
    for run in _new_runs(rows) if name else ():
        from vivace.frontends.terminal import rich_text

        coloured = rich_text.code("\n".join(texts[at] for at in run), name)
        for at, code in zip(run, coloured, strict=True):
            codes[at] = code
    for at, row in enumerate(rows):
        base = SIGN_STYLES.get(row.sign, "")
        codes[at] = [(f"{base} {style}", text) for style, text, *_ in codes[at]]
    for pair in _pairs(rows):
        old, new = (rows[at].text for at in pair)
        is_spacing = "".join(old.split()) == "".join(new.split())
        for at, ranges in zip(pair, _changes(old, new), strict=True):
            codes[at] = _marked(codes[at], rows[at], ranges, is_spacing=is_spacing)
    return codes


def _new_runs(rows: list[Row]) -> Iterator[list[int]]:
    """The rows that follow each other in the new file, which a lexer must read together."""
    for _, group in groupby(
        enumerate(rows), lambda one: (one[1].sign == GAP, one[0] // COLOURED_TOGETHER)
    ):
        if run := [
            at for at, row in group if row.sign in "+ " and len(row.text) <= MAX_STYLED_LINE_CHARS
        ]:
            yield run


def _visible(text: str) -> str:
    return lines.shown(unmasked(text.removesuffix("\r")))


def _marked(code: Line, row: Row, ranges: list[Range], *, is_spacing: bool) -> Line:
    """Marks ranges of the row's text. If only its spacing changed, that is written out."""
    style, text = f"{SIGN_STYLES[row.sign]} reverse", row.text.removesuffix("\r")
    places = [(len(_visible(text[:start])), len(_visible(text[:end]))) for start, end in ranges]
    code = lines.restyled(code, places, style)
    if is_spacing:
        spellings = iter(text[start:end] for start, end in ranges)
        code = [
            (own, _spelled(shown, next(spellings)) if own == style else shown)
            for own, shown, *_ in code
        ]
    is_end_changed = ranges and ranges[-1][1] > len(text)
    return [*code, (style, "\\r")] if is_end_changed else code


def _spelled(shown: str, source: str) -> str:
    """Tabs as arrows and spaces as dots, at the width that they had."""
    if source and not source.strip("\t"):
        return ("→   " * len(source))[: len(shown)].ljust(len(shown))
    return shown.replace(" ", "·")


def _pairs(rows: list[Row]) -> Iterator[tuple[int, int]]:
    """Pairs each removed row with the most similar of the added rows that are near its place."""
    for is_change, group in groupby(
        range(len(rows)), lambda at: rows[at].sign in ("+", "-", REMARK)
    ):
        block = list(group) if is_change else []
        added = [at for at in block if rows[at].sign == "+"]
        for old in (at for at in block if rows[at].sign == "-"):
            likeness = {at: _likeness(rows[old], rows[at]) for at in added[:MAX_PAIRING_DISTANCE]}
            best = max(likeness, key=likeness.__getitem__, default=None)
            if best is not None and (likeness[best] >= MIN_LIKENESS or len(block) == 2):
                added = added[added.index(best) + 1 :]
                yield old, best


def _likeness(*rows: Row) -> float:
    old, new = (set(re.findall(r"\w+|\S", row.text[:MAX_STYLED_LINE_CHARS])) for row in rows)
    return 2 * len(old & new) / (len(old) + len(new)) if old or new else 1


def _changes(old: str, new: str) -> tuple[list[Range], list[Range]]:
    """The ranges of each line that the other lacks. There are none if no word is kept."""
    if max(len(old), len(new)) > MAX_COMPARED_CHARS:
        return [], []
    a, b = re.findall(WORD, old), re.findall(WORD, new)
    start = _shared(a, b)
    # Taking the end off could pair the wrong brackets, so it is done only where it saves time.
    is_long = max(len(a), len(b)) - start > MAX_COMPARED_WORDS
    end = _shared(a[start:][::-1], b[start:][::-1]) if is_long else 0
    middles = a[start : len(a) - end], b[start : len(b) - end]
    if max(map(len, middles)) > MAX_COMPARED_WORDS:
        blocks = []
    else:
        blocks = SequenceMatcher(None, *middles, autojunk=False).get_matching_blocks()
    # A space that two changed words have between them is not worth a break in the mark.
    kept = [
        (start + i, start + j, n)
        for i, j, n in blocks
        if "".join(middles[0][i : i + n]).strip() or (n and start + i + n == len(a))
    ]
    kept = [(0, 0, start), *kept, (len(a) - end, len(b) - end, end)]
    if old.strip() and new.strip() and not any("".join(a[i : i + n]).strip() for i, _, n in kept):
        return [], []
    return _between(a, [(i, n) for i, _, n in kept]), _between(b, [(j, n) for _, j, n in kept])


def _shared(a: list[str], b: list[str]) -> int:
    pairs = enumerate(zip(a, b, strict=False))
    return next((at for at, (x, y) in pairs if x != y), min(len(a), len(b)))


def _between(words: list[str], kept: list[tuple[int, int]]) -> list[Range]:
    """The ranges of characters between the runs of words that are kept."""
    gaps = ((at + size, end) for (at, size), (end, _) in pairwise(kept))
    return [(len("".join(words[:a])), len("".join(words[:b]))) for a, b in gaps if a < b]
