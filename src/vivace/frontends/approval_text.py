"""The text of a call that awaits approval: all that it would do, with nothing hidden."""

import msgspec

from vivace.core.events import Approval, ApprovalRequested
from vivace.core.text import well_formed


def choices(request: ApprovalRequested) -> dict[Approval, tuple[str, tuple[str, ...]]]:
    """The ways to say yes: for each, its label and the rules that it would allow."""
    rules, lasting = (tuple(map(unmasked, each)) for each in (request.rules, request.lasting_rules))
    offered: dict[Approval, tuple[str, tuple[str, ...]]] = {Approval.ONCE: ("Yes, once", ())}
    if rules:
        offered[Approval.ALWAYS] = "Yes, and allow until you leave this conversation:", rules
    if lasting:
        offered[Approval.IN_PROJECT] = "Yes, and always allow in this project:", lasting
    if request.is_plain_edit:
        offered[Approval.ALL_EDITS] = "Yes, and allow all edits in the workspace for this run", ()
    return offered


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
