"""Draws saved turns: the latest at once, and the others only when the full view opens."""

import sys
from collections.abc import Sequence
from functools import cache

from vivace.core.text import counted
from vivace.frontends.terminal.text.lines import DIM
from vivace.frontends.terminal.transcript.item_log import Part
from vivace.frontends.terminal.transcript.items import Note
from vivace.frontends.terminal.transcript.scrollback import Scrollback
from vivace.frontends.terminal.transcript.view import View
from vivace.runtime.command import PastTurn

MAX_TURNS, MAX_BLOCKS = 10, 100  # in the scrollback
MAX_QUICK_TURNS = 50  # any more are built after the full view's first frame


def draw_past(view: View, turns: Sequence[PastTurn]) -> None:
    earlier, latest = turns[:-MAX_TURNS], _replayed(view, turns[-MAX_TURNS:])
    blocks, scrollback = latest.take_undrawn(), view.scrollback
    if len(blocks) > MAX_BLOCKS:
        scrollback.show(Note("… what came before is in the full view (Ctrl+O)", DIM))
    elif earlier:
        scrollback.show(Note(f"… {counted(len(earlier), 'earlier turn')} (Ctrl+O)", DIM))
    for block in blocks[-MAX_BLOCKS:]:
        scrollback.show(block)
    build = cache(lambda: _replayed(view, earlier).item_log)
    scrollback.item_log.add(Part("", build, is_slow=len(earlier) > MAX_QUICK_TURNS))
    scrollback.item_log.add(Part("", lambda: latest.item_log))


def _replayed(view: View, turns: Sequence[PastTurn]) -> Scrollback:
    scrollback = Scrollback(view.page)
    scrollback.item_log.max_output_chars = sys.maxsize  # the transcript holds the texts anyway
    for turn in turns:
        # A view for each, so that nothing of an interrupted turn stays open.
        own = View(view.width, scrollback=scrollback)
        own.tool_label, own.turn_spending = turn.tool_label, turn.spending
        for event in turn.replay():
            own.on_event(event)
    scrollback.end_lookups()
    return scrollback
