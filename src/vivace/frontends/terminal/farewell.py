"""The line that is left on the terminal at the end: what was used, and how to come back."""

import os
import shlex
import sys
from contextlib import suppress
from shutil import get_terminal_size, which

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
    words = [*_program(), *options.resume_flags, "--resume", short_id(options.folder, session.id)]
    blanks = " and ".join(word for word in ("URL", "KEY") if word in options.resume_flags)
    lead = f"To resume, fill in {blanks}" if blanks else "To resume"
    used, command = " · ".join(facts), printable(f"{lead}: {shlex.join(words)}")
    fits = len(f"{used} · {command}") <= get_terminal_size().columns
    with suppress(OSError):  # the terminal may have gone
        text = (" · " if fits else "\n").join(filter(None, [used, command]))
        os.write(1, f"\n{text}\n".encode())


def _program() -> list[str]:
    """The words that start Vivace, which may be in a virtual environment that is not active."""
    if which("vivace"):
        return ["vivace"]
    return [sys.executable, "-m", "vivace"] if sys.argv[0].endswith(".py") else [sys.argv[0]]
