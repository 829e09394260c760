"""Asks the user the model's question. They pick one or more options, or type an answer."""

import asyncio

from vivace.core.events import QuestionAsked
from vivace.runtime.command import Host

OTHER, DONE = "Something else…", "Done"


async def answer(host: Host, asked: QuestionAsked) -> None:
    if asked.text:
        host.say(asked.text, "markdown")
    picking = asyncio.create_task((_several if asked.allows_several else _one)(host, asked))
    asked.reply.add_done_callback(lambda _: picking.cancel())  # the turn may end first
    asked.answer(await picking)


async def _one(host: Host, asked: QuestionAsked) -> list[str]:
    while (chosen := await host.choose(asked.question, [*_rows(asked), OTHER])) is not None:
        if chosen < len(asked.options):
            return [asked.options[chosen].label]
        if typed := await host.ask(asked.question):
            return [typed]
    return []


async def _several(host: Host, asked: QuestionAsked) -> list[str]:
    rows, typed = _rows(asked), ""
    is_ticked = [False] * len(rows)
    while True:
        boxes = [f"[{'x' if is_ticked[at] else ' '}] {row}" for at, row in enumerate(rows)]
        extra = [f"[x] {typed}" if typed else OTHER, DONE]
        chosen = await host.choose(f"{asked.question} (one or more)", [*boxes, *extra])
        if chosen is None:
            return []
        if chosen < len(rows):
            is_ticked[chosen] = not is_ticked[chosen]
        elif chosen == len(rows):
            typed = await host.ask(asked.question) or ""
        else:
            labels = (option.label for at, option in enumerate(asked.options) if is_ticked[at])
            return [*labels, *filter(None, [typed])] or ["None of these"]


def _rows(asked: QuestionAsked) -> list[str]:
    return [": ".join(filter(None, (one.label, one.description))) for one in asked.options]
