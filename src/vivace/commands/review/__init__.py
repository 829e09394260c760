"""`/review`: sends changes, with the code around them, and asks what is wrong with them."""

from collections.abc import Iterator
from functools import partial

from vivace.runtime.command import Command, Host
from vivace.runtime.prepared import Prepared
from vivace.session.session import Session


def commands(session: Session) -> Iterator[Command]:
    yield Command(
        "review",
        "Review uncommitted work, a commit or a branch",
        partial(_review, session),
        hint="[REVISION] [focus]",
        choices=partial(_branches, session),
        run_piped=partial(_review, session),
    )


async def _review(session: Session, host: Host, argument: str, piped: str = "") -> Prepared | None:
    from vivace.commands.review.request import Review

    return await Review(session, host, argument, piped).prepare()


def _branches(session: Session) -> list[str]:
    from vivace.commands.review.repository import recent_branches

    return recent_branches(session.tool_context.launcher)
