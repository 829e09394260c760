"""The text of a call that awaits approval: all that it would do, with nothing hidden."""

import msgspec

from vivace.core.events import ApprovalRequested
from vivace.core.text import well_formed


def whole_call(request: ApprovalRequested) -> str:
    """The call's title, and each argument that neither it nor the diff states. It is never cut."""
    title = request.title or request.call.arguments
    rows = [title]
    for access in request.accesses if request.title and not request.diff else ():
        if _as_text(access.arguments) != title:
            given = access.arguments.items()
            rows += (f"{name}: {_as_text(value)}" for name, value in given if value != title)
    return unmasked("\n".join(rows))


def whole_diff(request: ApprovalRequested) -> str:
    return unmasked(request.diff.replace("\r\n", "\n").rstrip("\n"))


def unmasked(text: str) -> str:
    """Escapes every character that is invisible or passes for a space, such as U+200B or CR."""
    hidden = (c for c in set(text) if not c.isprintable() and c not in "\n\t")
    return well_formed(text.translate({ord(c): ascii(c)[1:-1] for c in hidden}))


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
