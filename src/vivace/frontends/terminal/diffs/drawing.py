"""Draws a diff with line numbers, syntax colours and its changed words marked."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from vivace.core.text import counted
from vivace.frontends.approval_text import unmasked
from vivace.frontends.terminal.diffs.changed_words import changed_ranges, similar_rows
from vivace.frontends.terminal.diffs.parsing import GAP, REMARK, FileDiff, Row
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import BAD, DIM, GOOD, INDENT, Line, Range

# Colours and marks cost time, so a huge diff has them only in its first rows.
MAX_STYLED_ROWS, MAX_STYLED_CHARS, MAX_STYLED_LINE_CHARS = 1_000, 40_000, 1_000
COLOURED_TOGETHER = 200  # rows
SIGN_STYLES = {"+": GOOD, "-": BAD, " ": DIM}


def summary(files: Sequence[FileDiff]) -> Line:
    """What follows the name in a heading: the counts, and notes such as "new file"."""
    added, removed = (sum(file.count(sign) for file in files) for sign in "+-")
    counts: Line = [(GOOD, f"  +{added:,}"), (BAD, f" -{removed:,}")] if added or removed else []
    notes = files[0].notes if len(files) == 1 else []
    return counts + [(DIM, lines.shown(f"  {note}")) for note in notes]


def draw(
    files: Sequence[FileDiff],
    width: int,
    *,
    is_coloured: bool,
    has_headings: bool,
    max_rows: int | None = None,
) -> Iterator[Line]:
    """With `max_rows`, each file is folded after that many rows of the screen."""
    rows_left, chars_left = MAX_STYLED_ROWS, MAX_STYLED_CHARS
    for at, file in enumerate(files):
        if has_headings and at:
            yield []
        if has_headings and file.name:
            heading = [("bold", lines.shown(f"  {file.name}")), *summary([file])]
            yield from lines.hanging(heading, width)
        rows, styled = file.rows[:max_rows], 0
        if max_rows is not None:  # no more of a line could be drawn
            rows = [row._replace(text=row.text[: 2 * max_rows * width]) for row in rows]
        while styled < len(rows) and rows_left > 0 and chars_left > 0:
            rows_left -= 1
            chars_left -= min(len(rows[styled].text), MAX_STYLED_LINE_CHARS)
            styled += 1
        codes = _styled(rows[:styled], file.name if is_coloured else "")
        yield from _draw_file(file, codes, width, max_rows)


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
                [
                    (style, f"{INDENT}{'' if wraps else row.number or '':>{digits}} {row.sign}  "),
                    *part,
                ]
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
        from vivace.frontends.terminal.text import highlighting

        coloured = highlighting.code("\n".join(texts[at] for at in run), name)
        for at, code in zip(run, coloured, strict=True):
            codes[at] = code
    for at, row in enumerate(rows):
        base = SIGN_STYLES.get(row.sign, "")
        # A colour that is dimmed as well would be lost on white.
        codes[at] = [(style or base, text) for style, text, *_ in codes[at]]
    for pair in similar_rows(rows):
        old, new = (rows[at].text for at in pair)
        is_spacing = "".join(old.split()) == "".join(new.split())
        for at, ranges in zip(pair, changed_ranges(old, new), strict=True):
            codes[at] = _marked(codes[at], rows[at], ranges, is_spacing=is_spacing)
    return codes


def _new_runs(rows: list[Row]) -> Iterator[list[int]]:
    """The rows that follow each other in the new file, which a lexer must read together."""
    parts = groupby(range(len(rows)), lambda at: (rows[at].sign == GAP, at // COLOURED_TOGETHER))
    for _, part in parts:
        new = (at for at in part if rows[at].sign in ("+", " "))
        if run := [at for at in new if len(rows[at].text) <= MAX_STYLED_LINE_CHARS]:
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
