"""Judges a shell line: each of its commands, and the files and hosts that it names."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from vivace.config.places import project_root
from vivace.core.gate import Decision, Verdict, strictest
from vivace.permissions.file_judge import FileJudge
from vivace.permissions.judge import ALLOWED, RuleBook, ask
from vivace.permissions.modes import Mode
from vivace.permissions.rules import FETCH, READ, SHELL, WRITE, ToolRef, host_of
from vivace.permissions.shell.parsing import Command
from vivace.permissions.shell.programs import Use
from vivace.permissions.shell.read_only import FileUse, ShellAnalysis, Step
from vivace.permissions.shell.rule_forms import (
    allowed_forms,
    allows,
    changes_what_runs,
    discards_files,
    known_start,
    restricted_forms,
    rule_for,
)
from vivace.permissions.shell.words import Word

if TYPE_CHECKING:
    from vivace.permissions.shell.git_files import GitQuery

BASH, READER, WRITER, FETCHER = map(ToolRef, (SHELL, READ, WRITE, FETCH))
# The tool whose rules apply when a command does this to a path.
TOOLS = {
    Use.LIST: ToolRef("list_directory"),
    Use.READ: READER,
    Use.SEARCH: READER,
    Use.WRITE: WRITER,
    Use.MAY_READ: READER,
    Use.MAY_WRITE: WRITER,
}


class ShellJudge:
    """Applies rules and the approval mode to an analysed shell line."""

    def __init__(self, book: RuleBook, files: FileJudge) -> None:
        self.book, self.files = book, files

    def restrictions(
        self, tool: ToolRef, text: str, analysis: ShellAnalysis
    ) -> Iterator[Verdict | None]:
        """Yields the verdicts of deny and ask rules, which hold in every mode."""
        yield self.book.restriction(tool, lambda rule: rule.covers_command(text.strip()))
        if (unclear := _ask_if_unclear(analysis)) and any(
            map(self.book.restrictions, (tool, READER, WRITER))
        ):
            yield unclear
        for command in (*analysis.line.commands, *analysis.line.launched):
            yield from self._command_restrictions(tool, command)
        if any(command.has_computed_name for command in analysis.line.launched):
            yield self.book.ask_if_restricted(tool, lambda _: True)
        file_uses = dict.fromkeys(analysis.redirects)
        steps = [*analysis.steps, *analysis.launched]
        may_stage = any(s.unknown_in and s.command.words[:1] == ("git",) for s in steps)
        for step in steps:
            yield from map(self._url_restriction, step.urls)
            file_uses |= dict.fromkeys(step.file_uses)
            for top, query in step.repositories:
                yield self._git_restriction(
                    top, query and replace(query, is_after_change=may_stage)
                )
            if step.unknown_in and self.files.restricts_paths():
                file_uses |= dict.fromkeys(step.named_paths(text))
        yield from map(self._file_restriction, file_uses)

    def requirements(self, analysis: ShellAnalysis, mode: Mode) -> Iterator[Verdict | None]:
        """Yields the verdicts of allow rules and the mode. Not used in yolo mode."""
        yield _ask_if_unclear(analysis)
        yield from (self._step_requirement(step, mode) for step in analysis.steps)
        yield from (self._file_requirement(file_use, mode) for file_use in analysis.redirects)
        if not analysis.line.is_plain and not any(step.command.parts for step in analysis.steps):
            yield ask("it is not known to be read-only")

    def _command_restrictions(self, tool: ToolRef, command: Command) -> Iterator[Verdict | None]:
        forms = restricted_forms(command)
        yield self.book.restriction(tool, lambda rule: any(map(rule.covers_command, forms)))
        if any(part.is_computed for part in command.parts):
            start = known_start(command)
            yield self.book.ask_if_restricted(tool, lambda rule: rule.may_cover_command(start))

    def _url_restriction(self, url: Word) -> Verdict | None:
        if url.is_computed:
            return self.book.ask_if_restricted(FETCHER, lambda _: True)
        return self.book.restriction(FETCHER, lambda rule: rule.covers_host(host_of(url.text)))

    def _file_restriction(self, file_use: FileUse) -> Verdict | None:
        use, path = file_use
        tool = TOOLS[use]
        if path is None:
            return self.book.ask_if_restricted(tool, lambda _: True)
        if use in (Use.MAY_READ, Use.MAY_WRITE):
            return self.files.restriction(tool, path, by_path_only=True)
        verdicts = [self.files.restriction(tool, path)]
        if use is Use.SEARCH:
            verdicts.append(self.files.search_restriction(path))
        elif use is Use.WRITE:
            verdicts.append(self.files.restriction_below(tool, path))
        return strictest(verdicts)

    def _git_restriction(self, top: Path | None, query: "GitQuery | None") -> Verdict | None:
        """Judges a command such as `git diff` by the files that it would print."""
        if top is None:
            return self.book.ask_if_restricted(READER, lambda _: True)
        if whole := self.files.restriction(READER, top):
            return whole
        if not self.files.restricts_paths():
            return None
        if query and (shown := query.files()) is not None:
            return self.files.first_restricted(shown, top)
        # Its history may hold a covered file that is no longer there.
        return self.files.restriction_below(READER, top) or self.files.search_restriction(top)

    def _step_requirement(self, step: Step, mode: Mode) -> Verdict:
        command = step.command
        if command.is_transparent or not (command.parts or changes_what_runs(command)):
            return ALLOWED
        if self.book.allows(BASH, lambda rule: allows(rule, command)):
            return ALLOWED
        if not step.is_read_only:
            shown = " ".join(allowed_forms(command)[0].split())
            # A rule holds in any folder, so `cd tmp && rm -r src` must not be saved for good.
            root = self.files.workspace.root
            may_last = not discards_files(command) or step.unknown_in == {project_root(root)}
            verdict = ask(f"it runs `{shown}`", rule_for(command), may_last=may_last)
            return replace(verdict, subject=command.source)
        verdict = strictest(self._file_requirement(file_use, mode) for file_use in step.file_uses)
        if verdict.decision is Decision.ASK and not verdict.rules and (rule := rule_for(command)):
            return replace(verdict, rules=(rule,), lasting_rules=(rule,))
        return verdict

    def _file_requirement(self, file_use: FileUse, mode: Mode) -> Verdict:
        use, path = file_use
        if use is Use.SEARCH:
            return ALLOWED  # the folder itself is judged as a read
        if path is None:
            return ask(f"what it {'changes' if use is Use.WRITE else 'reads'} is not known yet")
        if use is Use.WRITE:
            return self.files.writing(WRITER, path, mode)
        return self.files.reading(TOOLS[use], path, shows_content=use is Use.READ)


def _ask_if_unclear(analysis: ShellAnalysis) -> Verdict | None:
    if not analysis.line.is_parsed:
        return ask("the line could not be analysed")
    if any(command.has_computed_name for command in analysis.line.commands):
        return ask("the name of a command is not known until it runs")
    return None
