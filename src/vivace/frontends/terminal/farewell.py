"""The line that is left on the terminal at the end: what was used, and how to come back."""

import os
import shlex
from contextlib import suppress
from shutil import get_terminal_size

from vivace.core.spending import total
from vivace.core.text import counted, printable
from vivace.session.resume import short_id
from vivace.session.session import Session


def print_farewell(session: Session) -> None:
    transcript, options = session.transcript, session.options
    if not (transcript.is_on and transcript.chat.said and os.path.isfile(transcript.file.path)):
        return
    spent, facts = total(session.models.ledger.conversation.values()), []
    if tokens := spent.input_tokens + spent.output_tokens:
        facts.append(counted(tokens, "token"))
    if spent.has_price:
        facts.append(spent.text)
    words = ["vivace", *options.resume_flags, "--resume", short_id(options.folder, session.id)]
    used, command = " · ".join(facts), printable(f"To resume: {shlex.join(words)}")
    fits = len(f"{used} · {command}") <= get_terminal_size().columns
    with suppress(OSError):  # the terminal may have gone
        text = (" · " if fits else "\n").join(filter(None, [used, command]))
        os.write(1, f"\n{text}\n".encode())
