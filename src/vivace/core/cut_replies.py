"""Follows up a reply that the server has cut short, so that half of one never passes for all."""

from vivace.core.errors import CutReplyError, ModelError
from vivace.core.events import Notice
from vivace.core.messages import AssistantMessage
from vivace.core.tool import ToolError
from vivace.core.turn import Batch, Turn

MAX_CONTINUATIONS = 3  # in a row
CONTINUE = (
    "Your reply was cut off at the output limit. Continue from exactly where it stopped, with no "
    "preface and no repetition. If you were writing a call, send it anew, in smaller parts."
)
CUT = {
    "limit": "Your last reply was cut off at the output limit.",
    "filter": "Your last reply was cut off by the server's content filter.",
}
CALL_NOT_RUN = (
    "Not run: the reply was cut off in this call, so it may be incomplete. Send less at a time: "
    "write a long file in parts, with one reply for each."
)
CONTINUING = (
    "The reply reached the model's output limit, so the model is asked to go on "
    "(model.continueCutReplies)."
)
NOT_CONTINUED = "The reply is incomplete: the server cut it off (model.continueCutReplies is off)."
FILTERED = (
    "The reply is incomplete: it was refused, by the model or by the server's content filter."
)
STILL_CUT = (
    "The reply is incomplete: it reached the model's output limit {} times in a row. "
    "Ask for less, or raise model.generationConfig.samplingParams.max_tokens."
)


def refuse_last_call(reply: AssistantMessage, batch: Batch) -> None:
    """Keeps the call that was being written from running, even if it parses.

    Some servers close the JSON of half a call, which would then write half a file.
    """
    if not reply.held_calls:  # or else one of those came last
        batch.jobs[-1].refusal = ToolError("cut_short", CALL_NOT_RUN)
    batch.turn.needs_round = True
    batch.conversation.notes.append(CUT[reply.cut])


def not_continued(turn: Turn, cause: ModelError) -> CutReplyError:
    """The error for a continuation that failed. It keeps the answer so far."""
    message = f"The reply is incomplete: it reached the output limit, and going on failed. {cause}"
    return CutReplyError(message, turn.answer_so_far, cause.kind)


def follow_up(turn: Turn, reply: AssistantMessage) -> None:
    """Gives the model another round, or raises CutReplyError if that would not help."""
    conversation = turn.conversation
    if not (conversation.continues_cut_replies or reply.calls):
        conversation.emit(Notice(NOT_CONTINUED))
        conversation.notes.append(CUT[reply.cut])
        if not turn.inbox:
            turn.end("answered", reply.text)
        return
    turn.cut_replies += 1
    turn.answer_so_far = "" if reply.calls else turn.answer_so_far + reply.text
    if reply.cut == "filter" or turn.cut_replies > MAX_CONTINUATIONS:
        if not reply.calls:
            conversation.notes.append(CUT[reply.cut])
        message = FILTERED if reply.cut == "filter" else STILL_CUT.format(turn.cut_replies)
        raise CutReplyError(message, turn.answer_so_far)
    conversation.emit(Notice(CONTINUING))
    if not reply.calls:
        turn.reopen(CONTINUE)
