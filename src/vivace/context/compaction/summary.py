"""Asks the model for a summary of a history, even of one that is too long to send."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from vivace.context.compaction.size import Goal, tokens_of
from vivace.core.cut_replies import CONTINUE, MAX_CONTINUATIONS
from vivace.core.errors import ContextOverflowError, ModelError
from vivace.core.events import Emit, Notice, only_costs
from vivace.core.messages import AssistantMessage, Message, ToolMessage, UserMessage, paragraphs
from vivace.core.model import Model, Request
from vivace.core.text import estimate_tokens

ASK = """\
Stop here, and call no tool. Write a summary of this conversation, which will take its place in \
your memory. Give the user's requests and constraints in their own words, what was found and \
decided, the files that were changed, errors that remain, and what is left to do. Keep exact \
paths, names and commands. Leave out project instructions. Use at most {words} words."""
SYSTEM = "You summarize a coding agent's conversation, so that it can go on from the summary."
SUMMARY = "The conversation so far was too long to keep. This is a summary of it:"
CUT = "[The summary was cut off here. Ask the user, or look again, for what it lacks.]"
CUT_NOTICE = "The server cut the summary short, so the model may have forgotten some of the work."
WINDOW_PER_WORD = 30
MIN_WORDS, MAX_WORDS = 100, 1_000
TOKENS_PER_WORD = 2
MIN_TEXT_TOKENS = 200
HALVINGS = 4


async def summarize(
    model: Model, request: Request, shorter: Sequence[Message], room: int, goal: Goal, emit: Emit
) -> str:
    """Returns the model's summary. `room` is the tokens left for the messages and the reply."""
    words = min(max(goal.window // WINDOW_PER_WORD, MIN_WORDS), MAX_WORDS)
    ask = UserMessage(paragraphs(ASK.format(words=words), goal.instructions or "", goal.advice))
    room -= tokens_of([ask]) + words * TOKENS_PER_WORD
    failure = ModelError("The model wrote no summary.")
    for attempt in _requests(request, shorter, ask, room):
        try:
            reply = await model.reply(
                replace(attempt, may_think=False, may_call=False), only_costs(emit)
            )
        except ContextOverflowError as error:
            failure = error
        else:
            if not reply.calls:
                return await _completed(model, attempt, reply, emit)
            if not attempt.tools:
                break
    raise failure


async def _completed(model: Model, request: Request, reply: AssistantMessage, emit: Emit) -> str:
    """Returns a summary's text, continued past the output limit, or else marked as cut."""
    text, request = reply.text, replace(request, may_think=False, may_call=False)
    for _ in range(MAX_CONTINUATIONS):
        if reply.cut != "limit":
            break
        request = replace(request, messages=[*request.messages, reply, UserMessage(CONTINUE)])
        try:
            more = await model.reply(request, only_costs(emit))
        except ModelError:
            break
        if more.calls:
            break
        text, reply = text + more.text, more
    if not reply.cut:
        return text.strip()
    emit(Notice(CUT_NOTICE))
    return paragraphs(text.strip(), CUT)


def clipped(text: str, tokens: int) -> str:
    """Cuts out the middle of a text, to leave about this many tokens."""
    if (size := estimate_tokens(text)) <= tokens:
        return text
    half = max(len(text) * tokens // size // 2, 1)
    gap = f"[{len(text) - 2 * half:,} characters are left out here to save room]"
    return f"{text[:half]}\n{gap}\n{text[-half:]}"


def _requests(
    request: Request, shorter: Sequence[Message], ask: UserMessage, room: int
) -> Iterator[Request]:
    """Yields requests to try: the one that the server has cached, then ever shorter plain text."""
    if tokens_of(request.messages) <= room:
        yield replace(request, messages=[*request.messages, ask])
    text = paragraphs(*map(_as_text, shorter))
    room = min(room, estimate_tokens(text))
    for halving in range(HALVINGS):
        part = clipped(text, max(room >> halving, MIN_TEXT_TOKENS))
        message = replace(ask, notes=f"<conversation>\n{part}\n</conversation>")
        yield Request(SYSTEM, (), [message], is_side=True)


def _as_text(message: Message) -> str:
    match message:
        case UserMessage(text=""):  # a notification, or a scheduled prompt
            return paragraphs(message.summary, message.attachments)
        case UserMessage():
            return paragraphs(message.summary, f"User: {message.text}")
        case AssistantMessage():
            calls = (
                f"Call: {c.name} {clipped(c.arguments, MIN_TEXT_TOKENS)}" for c in message.calls
            )
            return paragraphs(message.text and f"Agent: {message.text}", *calls)
        case ToolMessage():
            return f"Result: {message.content}"
    return message.text
