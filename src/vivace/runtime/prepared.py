"""Messages that are completed just before they are sent, so that a queued one is not stale."""

from collections.abc import Awaitable, Callable, Iterable

from msgspec.structs import replace

from vivace.core.messages import Image, Seen, UserMessage, paragraphs
from vivace.core.turn import Plugin, Round, Turn

Step = Callable[[Turn, Round], Awaitable[None]]


class Prepared(UserMessage, frozen=True):
    """A queued message with steps to run just before it is sent. The history gets a plain one."""

    steps: tuple[Step, ...] = ()


class Preparer(Plugin):
    async def before_round(self, turn: Turn, round: Round) -> None:
        for message in turn.taken:
            for step in message.steps if isinstance(message, Prepared) else ():
                if round.message:  # an earlier step may have withdrawn it
                    await step(turn, round)


def attach(
    round: Round, text: str, seen: Iterable[Seen] = (), images: Iterable[Image] = ()
) -> None:
    message = round.message
    assert message
    round.message = replace(
        message,
        attachments=paragraphs(message.attachments, text),
        seen=(*message.seen, *seen),
        images=(*message.images, *images),
    )
