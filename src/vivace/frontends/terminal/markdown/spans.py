"""Styles the code, emphasis and links within a line of Markdown.

The rules are stricter than CommonMark's, which would turn `__init__.py` into a bold `init.py` and
drop the backslashes of a path. A mark counts only around whole words, and all else is drawn as
written: backslashes, entities, HTML, images and references.
"""

import re

from vivace.frontends.terminal.text.lines import ACCENT, Line

MAX_SPAN_CHARS = 600
STYLES = {"*": "italic", "**": "bold", "***": "bold italic", "~~": "strike"}
# Any character beyond ASCII may stand beside a mark, since Chinese has no spaces.
BEYOND_ASCII = r"[^\x00-\x7f]"
WORD_START = rf"""(?=[*_~\[])(?:^|(?<=[\s(\["'-]|{BEYOND_ASCII})|(?<=\w\*\*/))"""
WORD_END = rf"(?:(?![A-Za-z0-9_*~\\]|[./][A-Za-z0-9])|(?<=(?::|{BEYOND_ASCII})\*\*)(?!\*))"
CODE = rf"(?<!`)(?P<ticks>`+)(?!`)(?P<code>.{{1,{MAX_SPAN_CHARS}}}?)(?<!`)(?P=ticks)(?!`)"
GLOB = r"\*[./,)]|\*\*/(?:\*|[^\s*]*/\*)"
STARS = (
    rf"(?!{GLOB})(?P<mark>\*{{1,3}}|~~)(?![\s*~])"
    # A mark within code, or one of another length, closes nothing.
    rf"(?P<marked>(?>`[^`]*+`|(?!(?<![*~])(?P=mark)(?![*~])).){{1,{MAX_SPAN_CHARS}}}?)"
    r"(?<![\s\\(])(?!(?<=[^*]\*)\*(?!\*))(?P=mark)"
)
# One word between underscores is a name.
UNDERSCORES = r"(?P<bars>__?)(?P<words>[^\s_]++(?: [^\s_]++){1,60})(?P=bars)"
# The target must look like an address, since `[a-z](x|y)` is a pattern.
LINK = (
    r"\[(?P<label>[^\[\]]{1,200})\]"
    r"""\((?=[^\s)]*[./#:]\w)"""
    r"""(?P<target>(?:[^\s()|*\\]|\(\w+\)){1,400}(?: "[^"]*")?)\)"""
)
SPAN = rf"{CODE}|{WORD_START}(?:(?:{STARS}|{UNDERSCORES}){WORD_END}|{LINK})"
OPENING = rf"`|{WORD_START}[*_~\[](?!\s)"
UNCLOSED = rf"`|{WORD_START}(?!{GLOB})(?:\*{{1,3}}|~~)(?![\s*~])"
# Stray marks of two lines of code or globs must not pair up.
SURE = r"(?:\*\*[^\s/].*[^/]\*\*|~~.*~~|\*[\w ,.:'!?-]+\*|`\S.*\S`)[^A-Za-z0-9]?$"


def styled(text: str, style: str = "") -> Line:
    line: Line = []
    at = 0
    for span in re.finditer(SPAN, text):
        line += [(style, text[at : span.start()]), *_span(span, style)]
        at = span.end()
    return [fragment for fragment in (*line, (style, text[at:])) if fragment[1]]


def settled_length(text: str) -> int:
    """How much of an unfinished line will look the same, whatever follows it."""
    text = text[: _last_break(text)]
    text = re.sub(SPAN, lambda span: "x" * len(span[0]), text)
    opening = re.compile(OPENING).search(text, max(len(text) - MAX_SPAN_CHARS, 0))
    return _last_break(text[: opening.start()] if opening else text)


def has_open_span(text: str) -> bool:
    """Whether emphasis or code begins in this text, and does not end in it."""
    has_marks = any(mark in text for mark in "*`~")
    return has_marks and bool(re.search(UNCLOSED, re.sub(SPAN, "x", text)[-MAX_SPAN_CHARS:]))


def is_within_span(text: str, at: int) -> bool:
    """Whether a span surely runs over this place, where two lines were joined."""
    spans = (span for span in re.finditer(SPAN, text) if span.start() < at < span.end())
    return any(re.match(SURE, text[span.start() : span.end() + 1]) for span in spans)


def _last_break(text: str) -> int:
    found = re.match(f".*(?: |{BEYOND_ASCII})", text)
    return found.end() if found else 0


def _span(span: re.Match[str], style: str) -> Line:
    if code := span["code"]:
        is_padded = code[0] == code[-1] == " " and code.strip()
        return [(f"{style} {ACCENT}", code[1:-1] if is_padded else code)]
    if label := span["label"]:
        target: Line = [] if span["target"] == label.strip("`") else [("", f" ({span['target']})")]
        return [*styled(label, f"{style} underline"), *target]
    mark = span["mark"] or span["bars"].replace("_", "*")
    return styled(span["marked"] or span["words"], f"{style} {STYLES[mark]}")
