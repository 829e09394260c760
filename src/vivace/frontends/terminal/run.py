"""Runs the interactive front end: builds the screen and connects it to a session."""

import asyncio
import importlib
import signal

from vivace.commands.start import start
from vivace.core import events
from vivace.core.states import State
from vivace.frontends.dual import connect_dual_output
from vivace.frontends.terminal.controls import Controls
from vivace.frontends.terminal.early import EarlyKeys
from vivace.frontends.terminal.host import TerminalHost
from vivace.frontends.terminal.input.editor import SavedHistory
from vivace.frontends.terminal.screen import FRAME_S, Screen
from vivace.frontends.terminal.window.alerts import Alerts
from vivace.frontends.terminal.window.status import Status
from vivace.frontends.terminal.window.title import WindowTitle
from vivace.runtime.options import Options
from vivace.session.auto_turns import AutoTurnStarter
from vivace.session.session import Session
from vivace.store.prompts import PromptLog

TICK_S = 0.1
# The first paint does not wait for these, and a turn should not have to.
PRELOADED = ("frontends.terminal.text.highlighting", "permissions.shell_judge", "tools.draft")
STREAMED = (
    events.CallDelta,
    events.TextDelta,
    events.ReasoningDelta,
    events.CallOutput,
    events.SubagentEvent,
)


async def run(options: Options, prompt: str, early: EarlyKeys) -> int:
    screen = Screen()
    host = TerminalHost(screen)
    screen.editor.buffer.history = SavedHistory(PromptLog(options.folder))
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        asyncio.get_running_loop().add_signal_handler(number, host.quit)
    # Started first, so that the keys are bound before any is read, unless there is a question.
    running = asyncio.create_task(_run_session(options, prompt, host))
    running.add_done_callback(lambda _: host.quit())
    await asyncio.sleep(0)
    try:
        if not running.done():
            screen.press(early.stop())
            await screen.app.run_async(set_exception_handler=False)
    except EOFError:
        pass  # the terminal has gone
    finally:
        running.cancel()
        await asyncio.wait([running])
    if not running.cancelled():
        running.result()
    return 0


async def _run_session(options: Options, prompt: str, host: TerminalHost) -> None:
    session, screen = await start(options, host), host.screen
    title = WindowTitle(session, lambda: screen.focus.dialog is not None)
    if not session.config.settings.ui.hide_window_title:
        screen.app.before_render += lambda _: title.update()
    try:
        controls = _connect(session, host)
        connect_dual_output(session, host)
        controls.submit(prompt)
        await asyncio.sleep(FRAME_S)  # after the first paint
        for module in PRELOADED:
            await asyncio.to_thread(importlib.import_module, f"vivace.{module}")
        assert screen.status
        await screen.status.follow_branch(screen.redraw)  # until it is cancelled
    finally:
        title.restore()
        await session.close()
        if not screen.app.is_running:
            from vivace.frontends.terminal.farewell import print_farewell

            print_farewell(session)


def _connect(session: Session, host: TerminalHost) -> Controls:
    screen, controls, status = host.screen, Controls(session, host), Status(session)
    screen.keys, screen.status = controls.bindings(), status
    screen.view.tool_label = session.tool_set.label
    screen.view.turn_spending = lambda: session.models.ledger.last_turn
    screen.say(status.opening(screen.width()))
    buffer, general = screen.editor.buffer, session.config.settings.general
    buffer.on_text_changed += lambda _: session.runner.typed(buffer.text)
    host.editor_command = general.preferred_editor
    host.use_vim_keys(general.vim_mode)
    _connect_background(session, controls, screen)

    async def interrupt(event: events.ApprovalRequested | events.QuestionAsked) -> None:
        from vivace.frontends.terminal.dialogs.approvals import approve
        from vivace.frontends.terminal.dialogs.questions import answer

        await screen.focus.wait_to_interrupt()
        if event.reply.done():  # the turn was stopped meanwhile
            return
        if isinstance(event, events.ApprovalRequested):
            await approve(host, event, screen.app.output.get_size())
        else:
            await answer(host, event)

    def on_event(event: events.Event) -> None:
        screen.view.on_event(event)
        status.on_event(event)
        if isinstance(event, events.ApprovalRequested | events.QuestionAsked):
            screen.app.create_background_task(interrupt(event))
        elif isinstance(event, events.TurnEnded) and session.runner.holds_queue:
            controls.take_back()
        screen.redraw(FRAME_S if isinstance(event, STREAMED) else 0)

    def keep_ticking(_: object) -> None:
        if session.runner.state is not State.IDLE:
            screen.redraw(TICK_S)

    settings = session.config.settings
    if settings.ui.enable_followup_suggestions or settings.experimental.emit_tool_use_summaries:
        from vivace.frontends.terminal.suggestions import show_suggestions

        show_suggestions(session, screen)
    session.listeners.append(on_event)
    screen.app.after_render += keep_ticking
    return controls


def _connect_background(session: Session, controls: Controls, screen: Screen) -> None:
    AutoTurnStarter(session, controls.is_user_busy)
    alerts = Alerts(session.config.settings.general, screen.write)
    screen.app.key_processor.before_key_press += lambda _: alerts.on_key()
    session.listeners.append(alerts.on_event)
    session.tool_context.tasks.watchers.append(screen.redraw)
