"""Messages that need work just before they are sent, so that one that waited is not stale."""

from collections.abc import Awaitable, Callable, Iterable

from msgspec.structs import replace

from vivace.core.messages import Image, Seen, UserMessage, paragraphs
from vivace.core.turn import Plugin, Round, Turn

Step = Callable[[Turn, Round], Awaitable[None]]


class Prepared(UserMessage, frozen=True):
    """It only ever waits in a queue. The history gets a plain message."""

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
