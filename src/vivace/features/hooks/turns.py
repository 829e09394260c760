"""The hooks at the two ends of a turn: on the prompt, and on the answer."""

from msgspec.structs import replace

from vivace.context.compaction.size import TokenCounter
from vivace.core.events import Event, TurnStarted
from vivace.core.messages import AssistantMessage, UserMessage
from vivace.core.text import counted
from vivace.core.turn import Plugin, Round, Turn, joined
from vivace.features.hooks.runner import HookRunner


class TurnHooks(Plugin):
    def __init__(self, runner: HookRunner, size: TokenCounter) -> None:
        self.runner, self._size = runner, size
        self._turns = self._blocks = 0

    def on_event(self, event: Event) -> None:
        if isinstance(event, TurnStarted):
            self.runner.prompt_id = f"{self.runner.conversation.id}########{self._turns}"
            self._turns, self._blocks = self._turns + 1, 0

    async def before_round(self, turn: Turn, round: Round) -> None:
        round.must_finish |= any(not hook.is_async for hook in self.runner.matching("Stop"))
        is_users = turn.origin == "user" or turn.rounds
        if not (round.message and is_users and self.runner.matching("UserPromptSubmit")):
            return
        # Set aside, so that a cancel cannot store a message that no hook has passed.
        pending, round.message = round.message, None
        turn.taken = [m for m in turn.taken if not m.text or await self._passes(turn, m)]
        if passed := joined(turn.taken):
            round.message = replace(pending, text=passed.text, images=passed.images)
        elif not turn.rounds or isinstance(
            turn.conversation.history.messages[-1], AssistantMessage
        ):
            turn.end("declined")

    async def at_answer(self, turn: Turn) -> None:
        if turn.outcome == "answered" and not turn.rounds:  # the user's own shell line
            return
        if not self.runner.matching("Stop"):
            return
        tokens, window = self._size.tokens, self.runner.models.primary.endpoint.context_window
        fields = {
            "stop_hook_active": self._blocks > 0,
            "last_assistant_message": turn.answer,
            "context_usage": tokens / window,
            "context_limit": window,
            "input_tokens": tokens,
        }
        outcome = await self.runner.fire("Stop", "", fields)
        if not outcome.is_blocked or outcome.ends_turn:
            return
        if self._blocks >= self.runner.config.settings.stop_hook_blocking_cap:
            times = counted(self._blocks, "time")
            self.runner.tell(f"A Stop hook kept the turn going {times} (stopHookBlockingCap).")
            return
        self._blocks += 1
        self.runner.tell(f"A Stop hook keeps the turn going: {outcome.reason}")
        turn.reopen(
            f"A hook says that you are not done: {outcome.reason}\n{outcome.context}".strip()
        )

    async def _passes(self, turn: Turn, message: UserMessage) -> bool:
        fields = {"prompt": message.text, "submitted_prompt": message.text}
        outcome = await self.runner.fire("UserPromptSubmit", "", fields)
        if outcome.is_blocked:
            self.runner.tell(f"A hook blocked the prompt: {outcome.reason}")
        elif outcome.context:
            turn.conversation.notes.append(outcome.context)
        return not outcome.is_blocked
