"""The hooks at the two ends of a turn: on the prompt, and on the answer."""

from msgspec.structs import replace

from vivace.core.events import Event, TurnStarted
from vivace.core.messages import AssistantMessage, UserMessage
from vivace.core.text import counted
from vivace.core.turn import Plugin, Round, Turn, joined
from vivace.features.hooks.runner import HookRunner


class TurnHooks(Plugin):
    def __init__(self, hooks: HookRunner) -> None:
        self.hooks = hooks
        self._turns = self._blocks = 0

    def on_event(self, event: Event) -> None:
        if isinstance(event, TurnStarted):
            self.hooks.prompt_id = f"{self.hooks.parts.id}########{self._turns}"
            self._turns, self._blocks = self._turns + 1, 0

    async def before_round(self, turn: Turn, round: Round) -> None:
        round.must_finish |= any(not hook.is_async for hook in self.hooks.matching("Stop"))
        is_users = turn.origin == "user" or turn.rounds
        if not (round.message and is_users and self.hooks.matching("UserPromptSubmit")):
            return
        # Held back, so that a cancel cannot put in the history what no hook has passed.
        held, round.message = round.message, None
        turn.taken = [m for m in turn.taken if not m.text or await self._passes(turn, m)]
        if passed := joined(turn.taken):
            round.message = replace(held, text=passed.text, images=passed.images)
        elif not turn.rounds or isinstance(
            turn.conversation.history.messages[-1], AssistantMessage
        ):
            turn.end("declined")

    async def at_answer(self, turn: Turn) -> None:
        if turn.outcome == "answered" and not turn.rounds:  # the user's own shell line
            return
        parts = self.hooks.parts
        if not self.hooks.matching("Stop"):
            return
        tokens, window = parts.compaction.size.tokens, parts.meter.endpoint.context_window
        fields = {
            "stop_hook_active": self._blocks > 0,
            "last_assistant_message": turn.answer,
            "context_usage": tokens / window,
            "context_limit": window,
            "input_tokens": tokens,
        }
        outcome = await self.hooks.fire("Stop", "", fields)
        if not outcome.is_blocked or outcome.ends_turn:
            return
        if self._blocks >= parts.settings.stop_hook_blocking_cap:
            times = counted(self._blocks, "time")
            self.hooks.tell(f"A Stop hook kept the turn going {times} (stopHookBlockingCap).")
            return
        self._blocks += 1
        self.hooks.tell(f"A Stop hook keeps the turn going: {outcome.reason}")
        turn.reopen(
            f"A hook says that you are not done: {outcome.reason}\n{outcome.context}".strip()
        )

    async def _passes(self, turn: Turn, message: UserMessage) -> bool:
        fields = {"prompt": message.text, "submitted_prompt": message.text}
        outcome = await self.hooks.fire("UserPromptSubmit", "", fields)
        if outcome.is_blocked:
            self.hooks.tell(f"A hook blocked the prompt: {outcome.reason}")
        elif outcome.context:
            turn.conversation.notes.append(outcome.context)
        return not outcome.is_blocked
