"""Shows a suggested prompt as ghost text in the empty input, and a turn's batch labels."""

from prompt_toolkit.auto_suggest import Suggestion
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, merge_key_bindings
from prompt_toolkit.layout.controls import BufferControl
from prompt_toolkit.layout.processors import AppendAutoSuggestion

from vivace.core.events import Event, HistoryReplaced, TurnStarted
from vivace.frontends.terminal.screen import Screen
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import DIM
from vivace.runtime.registry import Phase
from vivace.session.session import Session
from vivace.shortcuts.guard import Guard, GuardedPlugin
from vivace.shortcuts.suggest import BatchesLabelled, Suggest, Suggested


def show_suggestions(session: Session, screen: Screen) -> None:
    buffer, settings = screen.editor.buffer, session.config.settings
    suggest = Suggest(
        session.models,
        session.emit,
        suggests=settings.ui.enable_followup_suggestions,
        labels=settings.experimental.emit_tool_use_summaries,
    )
    # In the first phase, so that it sees a batch before a skip ends the turn.
    session.registry.plugin(Phase.CONTROL, GuardedPlugin(Guard("suggest", session.emit), suggest))
    screen.app.key_processor.before_key_press += lambda _: suggest.cancel()

    def on_event(event: Event) -> None:
        match event:
            case Suggested() if not buffer.text:
                buffer.suggestion = Suggestion(event.text)  # any typing removes it
            case TurnStarted() | HistoryReplaced():
                buffer.suggestion = None
            case BatchesLabelled():
                screen.say(lines.plain(" → ".join(event.labels), DIM))

    session.listeners.append(on_event)
    _draw_and_accept(screen)


def _draw_and_accept(screen: Screen) -> None:
    buffer, keys = screen.editor.buffer, KeyBindings()
    for control in screen.app.layout.find_all_controls():
        if isinstance(control, BufferControl) and control.buffer is buffer:
            control.input_processors = [
                *(control.input_processors or ()),
                AppendAutoSuggestion(DIM),
            ]

    @keys.add("tab", filter=Condition(lambda: buffer.suggestion is not None), eager=True)
    def _(_: object) -> None:
        assert buffer.suggestion
        buffer.insert_text(buffer.suggestion.text)

    assert screen.keys
    screen.keys = merge_key_bindings([screen.keys, keys])
