"""Puts one question to the user at a time, however many agents have one."""

from collections import deque
from collections.abc import Callable

from vivace.core.events import Approval, ApprovalRequested, Emit, Event, QuestionAsked

Question = ApprovalRequested | QuestionAsked


class QuestionQueue:
    """Queues approvals and questions so that the user sees one at a time.

    With two on screen, an answer could go to the wrong one.
    """

    def __init__(self, emit: Emit, on_answer: Callable[[ApprovalRequested], None]) -> None:
        self._emit, self._on_answer = emit, on_answer
        self._open: Question | None = None
        self._waiting: deque[Question] = deque()

    @property
    def is_open(self) -> bool:
        return bool(self._open and not self._open.reply.done())

    def holds_back(self, event: Event) -> bool:
        """Whether the event must wait. If so, it is emitted again when its time comes."""
        if not isinstance(event, Question):
            return False
        if self.is_open:
            self._waiting.append(event)
            return True
        self._open = event
        if isinstance(event, ApprovalRequested):  # first, since its answer may settle the next
            event.reply.add_done_callback(lambda _: self._on_answer(event))
        event.reply.add_done_callback(lambda _: self._ask_next())
        return False

    def _ask_next(self) -> None:
        while self._waiting and not self.is_open:
            question = self._waiting.popleft()
            if isinstance(question, ApprovalRequested) and question.is_settled():
                question.answer(Approval.ONCE)
            if not question.reply.done():
                self._emit(question)
