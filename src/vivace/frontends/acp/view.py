"""Sends a conversation's events to the editor."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any

from acp import schema

from vivace.core import events
from vivace.core.messages import Image, UserMessage
from vivace.core.spending import total
from vivace.frontends.acp import choices
from vivace.frontends.acp.calls import Calls, fenced
from vivace.frontends.acp.editor import Editor, text_block
from vivace.frontends.approval_text import unmasked
from vivace.runtime.command import PastTurn
from vivace.session.session import Session


class View:
    def __init__(self, editor: Editor, session: Session) -> None:
        self.editor, self.session = editor, session
        self.calls = Calls(editor, session.conversation.tools)
        self._choices = choices.menus(session)
        self._usages: list[events.Usage] = []  # of this turn
        self._held: list[str] | None = None  # a fast model's text, which a fallback would discard
        self._is_mid_paragraph = False
        self._dialogues: set[asyncio.Task[None]] = set()

    def _cost(self) -> schema.Cost | None:
        spent = total(self.session.models.ledger.conversation.values())
        return None if spent.unpriced else schema.Cost(amount=spent.cost, currency="USD")

    @property
    def usage(self) -> schema.Usage:
        sent = sum(usage.input_tokens for usage in self._usages)
        received = sum(usage.output_tokens for usage in self._usages)
        return schema.Usage(
            total_tokens=sent + received,
            input_tokens=sent,
            output_tokens=received,
            cached_read_tokens=sum(usage.cached_tokens or 0 for usage in self._usages),
        )

    def show(self, event: events.Event) -> None:
        self._show_text(event)
        self._show_notice(event)
        self._show_call(event)
        match event:
            case events.TurnStarted():
                self._usages = []
            case events.RoundEnded() if event.usage:
                self._usages.append(event.usage)
                used = event.usage.input_tokens + event.usage.output_tokens
                size = self.session.models.primary.endpoint.context_window
                self.editor.update(schema.UsageUpdate(used=used, size=size, cost=self._cost()))
            case events.TodosChanged():
                entries = [
                    schema.PlanEntry(content=t.content, priority="medium", status=t.status)
                    for t in event.todos
                ]
                self.editor.update(schema.AgentPlanUpdate(entries=entries))
            case events.QuestionAsked():
                self._start_dialogue(self._ask(event), event.reply)
            case events.TurnEnded():
                if event.outcome == "skipped":
                    self.paragraph(fenced(event.answer))
                self._held, self._is_mid_paragraph = None, False
                self.calls.end_all()

    def paragraph(self, text: str) -> None:
        self._say("\n\n" * self._is_mid_paragraph + text + "\n\n")
        self._is_mid_paragraph = False

    def show_choices(self, *, force: bool = False) -> None:
        """Sends the menus if a command or a tool has changed the mode or the model."""
        if (now := choices.menus(self.session)) != self._choices or force:
            self._choices = now
            self.editor.update(schema.CurrentModeUpdate(current_mode_id=self.session.policy.mode))
            self.editor.update(schema.ConfigOptionUpdate(config_options=[*now]))

    def replay(self, turns: Sequence[PastTurn]) -> None:
        for turn in turns:
            has_round = False
            for event in turn.replay():
                has_round |= isinstance(event, events.RoundStarted)
                match event:
                    case events.TurnStarted(prompt, "user"):
                        self._say_as_user(prompt)
                    case events.MessageAdded(UserMessage() as message):
                        self._say_as_user(message.text if has_round else "", message.images)
                    case events.TextDelta() | events.ReasoningDelta() | events.Notice():
                        self.show(event)
                    case (events.CallEnded() as end) | events.SubagentEvent(
                        event=events.CallEnded() as end
                    ):
                        self.calls.replay(end)
            self._is_mid_paragraph = False

    def _say_as_user(self, text: str, images: Sequence[Image] = ()) -> None:
        blocks: list[Any] = [text_block(text)] if text else []
        blocks += (schema.ImageContentBlock(data=i.base64, mime_type=i.media_type) for i in images)
        for block in blocks:
            self.editor.update(schema.UserMessageChunk(content=block))

    def _show_text(self, event: events.Event) -> None:
        """Sends text. A fast model's is held until its round ends, as it may be discarded."""
        match event:
            case events.RouteDecided():
                self._held = [] if event.tier_requested == "fast" else None
            case events.RouteFellBack():
                self._held = None
            case events.TextDelta() if self._held is not None:
                self._held.append(event.text)
            case events.TextDelta():
                self._say(event.text)
            case events.ReasoningDelta():
                self.editor.update(schema.AgentThoughtChunk(content=text_block(event.text)))
            case events.RoundEnded():
                self._say("".join(self._held or ()))
                self._held = None
            case events.Retrying():
                self._held = None if self._held is None else []
                if event.reason:
                    self.paragraph(f"{event.reason} Trying again in {event.wait_s:.1f} s.")

    def _show_notice(self, event: events.Event) -> None:
        match event:
            case events.Notice():
                self.paragraph(event.text)
            case (events.HeldBack() as held) | events.SubagentEvent(
                event=events.HeldBack() as held
            ):
                self.paragraph(fenced(unmasked(held.text)))

    def _show_call(self, event: events.Event) -> None:
        match event:
            case events.ApprovalRequested():
                self._start_dialogue(self.calls.approve(event), event.reply)
            case events.CallStarted():
                self.calls.start(event)
            case events.CallOutput():
                self.calls.add_output(event.call_id, event.text)
            case events.CallEnded():
                self.calls.end(event)
                self.show_choices()
            case events.SubagentEvent(owner, event=events.CallArrived(call)):
                self.calls.owners[call.id] = owner
            case events.SubagentEvent(owner, event=events.TurnEnded()):
                self.calls.end_all(owner)
            case events.SubagentEvent():
                self._show_call(event.event)

    def _say(self, text: str) -> None:
        if text:
            self.editor.update(schema.AgentMessageChunk(content=text_block(text)))
            self._is_mid_paragraph = True

    def _start_dialogue(
        self, dialogue: Coroutine[None, None, None], reply: asyncio.Future[Any]
    ) -> None:
        self._dialogues.add(task := asyncio.create_task(dialogue))
        task.add_done_callback(self._dialogues.discard)
        task.add_done_callback(lambda _: reply.cancel())  # if it failed, nobody else will answer
        reply.add_done_callback(lambda _: task.cancel())  # the turn may end first

    async def _ask(self, event: events.QuestionAsked) -> None:
        labels = [": ".join(filter(None, [o.label, o.description])) for o in event.options]
        chosen = await self.editor.choose(event.question, labels, event.text)
        event.answer([] if chosen is None else [event.options[chosen].label])
