"""Asks the user to approve a tool call."""

import asyncio
import math
import os

from prompt_toolkit.data_structures import Size

from vivace.core.events import Approval, ApprovalRequested, Refusal
from vivace.core.text import counted
from vivace.core.tool import Kind
from vivace.frontends.approval_text import choices, unmasked, whole_call, whole_diff
from vivace.frontends.terminal.dialogs.dialog import OPTION_INDENT, Dialog
from vivace.runtime.command import Host

NO = "No, and say what to do instead"
INSTEAD = "What should be done instead?\nLeave it empty to stop the turn."
LONG_LINES, LONG_CHARS = 12, 800  # more may have scrolled off a small screen
MAX_TITLE_CHARS = 50  # in the question
SPARE_ROWS = 3  # of the window, for the end of the call above the dialog


async def approve(host: Host, request: ApprovalRequested, window: Size | None = None) -> None:
    """`window` is the room for the dialog, where it is redrawn and so cannot scroll."""
    asking = asyncio.create_task(_ask(host, request, window))
    request.reply.add_done_callback(lambda _: asking.cancel())  # the turn may end first
    request.answer(await asking)


async def _ask(host: Host, request: ApprovalRequested, window: Size | None) -> Approval | Refusal:
    offered = choices(request)
    answers = sorted(offered, key=lambda one: one not in (Approval.ONCE, Approval.ALL_EDITS))
    chosen = await host.choose(*_fitted(host, request, [offered[one] for one in answers], window))
    if chosen is None:
        return Approval.DENY
    if chosen < len(answers):
        return answers[chosen]
    return Refusal(words) if (words := await host.ask(INSTEAD)) else Approval.DENY


def _fitted(
    host: Host,
    request: ApprovalRequested,
    yeses: list[tuple[str, tuple[str, ...]]],
    window: Size | None,
) -> tuple[str, list[str]]:
    """Returns the question and its options. What does not fit is first printed above them."""
    width = window.columns - OPTION_INDENT if window else math.inf
    head = [_question(request), *_size_note(request)]
    reasons = [f"  • {unmasked(reason)}" for reason in request.reasons]
    options = [*(_with_rules(label, rules, width) for label, rules in yeses), NO]

    def is_too_tall() -> bool:
        if not window:
            return False
        rows = Dialog("\n".join(head + reasons), options).draw(window.columns, has_keys=True)
        return len(rows) > window.rows - SPARE_ROWS

    if reasons and is_too_tall():
        host.say("\n".join(["It needs approval, because:", *reasons]))
        head[0], reasons = f"{head[0]} See the {counted(len(reasons), 'reason')} above.", []
    if is_too_tall():
        numbers = {rules: n for n, rules in enumerate(dict.fromkeys(r for _, r in yeses if r), 1)}
        for rules, number in numbers.items():
            host.say("\n  ".join([f"List {number}:", *rules]))
        for at, (label, rules) in enumerate(yeses):
            if rules:
                options[at] = f"{label} list {numbers[rules]} above"
    return "\n".join(head + reasons), options


def _question(request: ApprovalRequested) -> str:
    accesses, title = request.accesses, unmasked(request.title)
    if any(access.command is not None for access in accesses):
        return "Run this command?"
    kinds, files = {access.kind for access in accesses}, {access.path for access in accesses}
    if kinds in ({Kind.EDIT}, {Kind.READ}) and None not in files:
        is_new = not any(file and os.path.lexists(file) for file in files)
        verb = "Read" if Kind.READ in kinds else "Create" if is_new else "Edit"
        if 0 < len(title) <= MAX_TITLE_CHARS and title.isprintable():
            return f"{verb} {title}?"
        return f"{verb} {'this file' if len(files) == 1 else f'these {len(files)} files'}?"
    if {access.tool for access in accesses} == {"web_search"}:
        return "Search the web for this?"
    is_page = kinds == {Kind.FETCH} and all("url" in access.arguments for access in accesses)
    return "Fetch this page?" if is_page else "Allow this call?"


def _size_note(request: ApprovalRequested) -> list[str]:
    shown = f"{whole_call(request)}\n{whole_diff(request)}".strip()
    if (rows := shown.count("\n") + 1) <= LONG_LINES and len(shown) <= LONG_CHARS:
        return []
    size = counted(rows, "line") if rows > LONG_LINES else counted(len(shown), "character")
    return [f"All of it is above ({size}). You may need to scroll."]


def _with_rules(label: str, rules: tuple[str, ...], width: float) -> str:
    """Lists the rules after the label, and breaks a row only between two of them."""
    rows = [label]
    for number, rule in enumerate(rules, 1):
        piece = rule + "," * (number < len(rules))
        if len(rows[-1]) + 1 + len(piece) <= width:
            rows[-1] += f" {piece}"
        else:
            rows.append(piece)
    return "\n".join(rows)
