"""Applies edits to the text of one file, and refuses those that rest on text the model lacks."""

from vivace.core.messages import Json
from vivace.core.spans import Span
from vivace.core.tool import ToolError
from vivace.permissions.secrets import looks_secret
from vivace.tools import replacing
from vivace.tools.changes import Change, listed_lines
from vivace.tools.details import EditMiss
from vivace.tools.guarded_text import KNOWN, LOOSE, UnseenError, lines_of
from vivace.tools.indentation import reindenting
from vivace.tools.replacing import Range, Splice, as_read, find, line_starts
from vivace.tools.tool_context import ToolContext

MAX_SHOWN_PLACES = 8


class Draft:
    """A file's text as the edits of one call have left it so far."""

    def __init__(self, tool_context: ToolContext, change: Change) -> None:
        self.change, self.label, self._history = change, change.label, tool_context.history
        self._is_read = not change.source or str(change.path) in self._history.seen
        self._is_guarded = _is_guarded(tool_context, change)
        self._guarded = change.guarded

    def apply(self, edit: Json) -> Json:
        """Makes one edit, or raises ToolError. Returns it in ordinary old and new text."""
        if self._is_guarded and not self._is_read:
            raise self._not_read(edit["old_string"])
        try:
            return self._apply(edit)
        except UnseenError as error:
            spans = self._stored_lines(error.places)
            subject = "through" if edit.get("through") else "The edit"
            message = (
                f"{subject} reaches over {listed_lines(spans)} of {self.label}, and you have not "
                "seen all of that text as it is now. Look at it first."
            )
            raise ToolError("not_read", message, self._miss(edit["old_string"], spans)) from None

    def _apply(self, edit: Json) -> Json:
        text, old, new = self.change.text, edit["old_string"], edit["new_string"]
        insert, through = edit.get("insert"), edit.get("through")
        if not old and not through and not text:
            new = replacing.insertion_after("", (0, 0), new).text if insert else new
            self._guarded.splice([Splice(0, 0, new)])
            return _ordinary(edit, "", new)
        places, mark = self._places(edit)
        if not places:
            if (style := reindenting(text, old, new)) is None:
                raise self._no_match(f"old_string is not in {self.label}.", old)
            places, new = [style.place], style.apply(new, starts_line=bool(insert))
            old, through = style.apply(old), through and style.apply(through)
        if mark == LOOSE and not self._is_read:
            raise self._not_read(old)
        if not insert:
            self._guarded.admit_matches(places, is_exact=mark == KNOWN)
        if not insert and not through:
            splices = [replacing.replacement(text, place, old, new) for place in places]
            self._guarded.splice(splices, mark)
            return edit
        start, end = place = self._extended(places[0], old, through) if through else places[0]
        if insert == "before":
            splice = replacing.insertion_before(text, place, new)
        elif insert:
            splice = replacing.insertion_after(text, place, new)
        else:
            splice = replacing.replacement(text, place, as_read(text[start:end]), new)
        self._guarded.splice([splice], mark)
        start, end = min(start, splice.start), max(end, splice.end)
        written = text[start : splice.start] + splice.text + text[splice.end : end]
        return _ordinary(edit, as_read(text[start:end]), as_read(written))

    def finish(self) -> Change:
        """Returns the change, with what the model knows of its new text."""
        if not self.change.is_known:
            self.change.known_lines = self._guarded.known_lines()
        return self.change

    def _places(self, edit: Json) -> tuple[list[Range], bytes]:
        """Where the edit applies, if it is found, and the mark for the text that it writes."""
        text, old = self.change.text, edit["old_string"]
        if not text and not self.change.before:
            raise ToolError("not_found", f"{self.label} does not exist.")
        if edit.get("insert") == "end":
            if edit.get("through") or not as_read(text).rstrip().endswith(as_read(old).rstrip()):
                message = 'insert "end" adds to the end of the file, so it takes no old_string or '
                raise ToolError("invalid_arguments", f'{message}through. Did you mean "after"?')
            return [replacing.unique_tail(text)], KNOWN
        if not old:
            raise ToolError("exists", f"{self.label} exists, so old_string must not be empty.")
        if len(places := find(text, old)) > 1:
            self._check_several(edit, places)
        if places:
            return places, KNOWN
        places = find(text, old, is_loose=True)
        return places if len(places) == 1 else [], LOOSE

    def _check_several(self, edit: Json, places: list[Range]) -> None:
        old, is_plain = edit["old_string"], not (edit.get("insert") or edit.get("through"))
        if is_plain and edit.get("replace_all"):
            if not self._is_read:
                raise self._not_read(old, self._stored_lines(places))
            return
        spans = self._stored_lines(places)
        message = (
            f"old_string occurs {len(places)} times in {self.label}, on "
            f"{listed_lines((first, first) for first, _ in spans)}. Add nearby lines"
        )
        advice = (
            ", or set replace_all." if is_plain else ": with insert or through it must be unique."
        )
        raise ToolError("ambiguous", message + advice, self._miss(old, spans))

    def _extended(self, place: Range, old: str, through: str) -> Range:
        """The place of old_string, up to the end of the next `through`."""
        text, (start, old_end) = self.change.text, place
        later = find(text, through, start=old_end)[:1]
        # A model may quote the end twice, in old_string and again in `through`.
        overlapping = [
            (first, end)
            for first, end in find(text, through, start=start)
            if first < old_end <= end
        ]
        if overlapping and later:
            message = (
                f"through matches at the end of old_string, and again later in {self.label}. "
                "Shorten old_string, or leave out through."
            )
            raise ToolError("ambiguous", message)
        if not (found := overlapping or later):
            message = f"through is not in {self.label} after old_string."
            raise self._no_match(message, through)
        end = found[0][1]
        self._guarded.admit_matches(found[:1], is_exact=True)
        self._guarded.admit_if_shown((start, end))
        return start, end

    def _stored_lines(self, places: list[Range]) -> list[Span]:
        """The lines of these places in the file as it is, without this call's earlier edits."""
        from vivace.tools.diffs import Diff

        text = self.change.text
        diff, starts = Diff(self.change.source, text), line_starts(text.split("\n"))
        spans = (lines_of(starts, place) for place in places)
        return [(diff.old_line(first), diff.old_line(last)) for first, last in spans]

    def _miss(self, quoted: str, spans: list[Span] | None = None) -> tuple[EditMiss]:
        return (EditMiss(self.change.path, quoted, tuple(spans or ())[:MAX_SHOWN_PLACES]),)

    def _no_match(self, message: str, quoted: str) -> ToolError:
        if "\ufffd" in quoted:
            message += " Leave out each \ufffd: it stands for bytes that are not valid text."
        return ToolError("no_match", message, self._miss(quoted))

    def _not_read(self, old: str, spans: list[Span] | None = None) -> ToolError:
        message = f"You have not seen {self.label} yet. Read it first."
        return ToolError("not_read", message, self._miss(old, spans))


def _is_guarded(tool_context: ToolContext, change: Change) -> bool:
    """Whether a read may need approval. Then even "no match" would tell too much of the file."""
    return not tool_context.workspace.contains(change.path) or any(
        looks_secret(path) or tool_context.hides(path) for path in (change.named, change.path)
    )


def _ordinary(edit: Json, old: str, new: str) -> Json:
    if "insert" not in edit and "through" not in edit:
        return edit
    return {"file_path": edit["file_path"], "old_string": old, "new_string": new}
