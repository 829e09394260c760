"""Judges a shell line: each of its commands, and the files and hosts that it names."""

from collections.abc import Iterator

from vivace.core.gate import Decision, Verdict, strictest
from vivace.permissions.file_judge import FileJudge
from vivace.permissions.judge import ALLOWED, RuleBook, ask
from vivace.permissions.modes import Mode
from vivace.permissions.rules import FETCH, READ, SHELL, WRITE, ToolRef, host_of
from vivace.permissions.shell.parsing import Command
from vivace.permissions.shell.programs import Use
from vivace.permissions.shell.read_only import ShellAnalysis, Step, Touch
from vivace.permissions.shell.rule_forms import (
    allowed_forms,
    guarded_forms,
    known_start,
    rule_for,
    steers,
)
from vivace.permissions.shell.words import Word

BASH, READER, WRITER, FETCHER = map(ToolRef, (SHELL, READ, WRITE, FETCH))
# The tool whose rules apply when a command does this to a path.
TOOLS = {
    Use.LIST: ToolRef("list_directory"),
    Use.READ: READER,
    Use.SEARCH: READER,
    Use.WRITE: WRITER,
}
MAX_SHOWN = 60  # characters of a command, in a reason


class ShellJudge:
    def __init__(self, book: RuleBook, files: FileJudge) -> None:
        self.book, self.files = book, files

    def guards(self, tool: ToolRef, text: str, analysis: ShellAnalysis) -> Iterator[Verdict | None]:
        """What deny and ask rules say, in any mode."""
        yield self.book.guard(tool, lambda rule: rule.covers_command(text.strip()))
        if (doubt := _doubt(analysis)) and any(map(self.book.guards, (tool, READER, WRITER))):
            yield doubt
        touches = dict.fromkeys(analysis.redirects)
        for step in analysis.steps:
            yield from self._guard_command(tool, step.command)
            yield from map(self._guard_url, step.urls)
            touches |= dict.fromkeys(step.touches)
        yield from map(self._guard_touch, touches)

    def needs(self, analysis: ShellAnalysis, mode: Mode) -> Iterator[Verdict | None]:
        """What holds where no guard does, short of yolo."""
        yield _doubt(analysis)
        yield from (self._need_of(step, mode) for step in analysis.steps)
        yield from (self._need_of_touch(touch, mode) for touch in analysis.redirects)
        if not analysis.line.is_plain and not any(step.command.parts for step in analysis.steps):
            yield ask("it is not known to be read-only")

    def _guard_command(self, tool: ToolRef, command: Command) -> Iterator[Verdict | None]:
        forms = guarded_forms(command)
        yield self.book.guard(tool, lambda rule: any(map(rule.covers_command, forms)))
        if any(part.is_computed for part in command.parts):
            start = known_start(command)
            yield self.book.suspect(tool, lambda rule: rule.may_cover_command(start))

    def _guard_url(self, url: Word) -> Verdict | None:
        if url.is_computed:
            return self.book.suspect(FETCHER, lambda _: True)
        return self.book.guard(FETCHER, lambda rule: rule.covers_host(host_of(url.text)))

    def _guard_touch(self, touch: Touch) -> Verdict:
        use, path = touch
        tool = TOOLS[use]
        if path is None:
            return self.book.suspect(tool, lambda _: True) or ALLOWED
        below = self.files.guard_below(tool, path) if use in (Use.SEARCH, Use.WRITE) else None
        return strictest([self.files.guard(tool, path), below])

    def _need_of(self, step: Step, mode: Mode) -> Verdict:
        command = step.command
        forms = allowed_forms(command)
        if command.is_transparent or not (command.parts or steers(command)):
            return ALLOWED
        if self.book.allows(BASH, lambda rule: any(map(rule.covers_command, forms))):
            return ALLOWED
        if not step.is_read_only:
            shown = " ".join(forms[0].split())
            shown = shown if len(shown) <= MAX_SHOWN else f"{shown[:MAX_SHOWN]}…"
            return ask(f"it runs `{shown}`", rule_for(command))
        verdict = strictest(self._need_of_touch(touch, mode) for touch in step.touches)
        is_unsettled = verdict.decision is Decision.ASK and not verdict.rules
        return ask(verdict.reason, rule_for(command)) if is_unsettled else verdict

    def _need_of_touch(self, touch: Touch, mode: Mode) -> Verdict:
        use, path = touch
        if use is Use.SEARCH:
            return ALLOWED  # the folder itself is judged as a read
        if path is None:
            return ask(f"what it {'changes' if use is Use.WRITE else 'reads'} is not known yet")
        if use is Use.WRITE:
            return self.files.writing(WRITER, path, mode)
        return self.files.reading(TOOLS[use], path, shows_content=use is Use.READ)


def _doubt(analysis: ShellAnalysis) -> Verdict | None:
    if not analysis.line.is_parsed:
        return ask("the line could not be analysed")
    if any(command.has_computed_name for command in analysis.line.commands):
        return ask("the name of a command is not known until it runs")
    return None
