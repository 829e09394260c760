"""The reasons for which an early answer is dropped. Each is a constant, for the decision log."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto

from vivace.core.job import Job
from vivace.core.tool import Kind
from vivace.permissions.shell.parsing import analyse
from vivace.permissions.shell.read_only import is_read_only
from vivace.shortcuts.checks import has_failed, is_check, runs_tests
from vivace.shortcuts.finish.runner_output import ran_nothing, reports_failure
from vivace.shortcuts.finish.shell_lines import Proof, Step, proof_for, steps_of
from vivace.tools.details import CommandDetails, EditDetails

# These change nothing, but nobody waits for their output: they prepare, or assert by exit code.
NOT_FOR_READING = (
    r"(?:cd|echo|printf|export|set|true|test|sleep)\b"
    r"|(?:[ef]?grep|rg|diff|git)\b.* (?:-q|--quiet|--check)(?:\s|$)"
)
# With one of these, a program only describes itself or what it would do.
DESCRIBING_FLAGS = ("--help", "--version", "--collect-only", "--co", "--list", "--dry-run")
EDITS_IN_PLACE = (
    r"(?:sed|perl)\b.* -\w*i|(?:patch|tee|mv)\s"
    r"|git (?:apply|checkout(?!(?: -q)? -b )|restore|stash|reset|mv)\b"
)


class Weight(IntEnum):
    """How much a command proves. Only one that proves as much can make up for its failure."""

    COMMAND = auto()
    CHECK = auto()
    TESTS = auto()


def objections(last: Sequence[Job], earlier: Sequence[Job]) -> Iterator[str]:
    """What the results of the last batch, and of the turn before it, fail to prove."""
    for job in last:
        if job.result.error:
            yield "a call failed"
        elif command := _command(job):
            yield from _against_command(job, command)
        elif not _is_edit(job):
            yield "a call's result is unread"
        elif job.result.is_partial:
            yield "some edits are still held"
    if _has_open_failure([*earlier, *last]):
        yield "a command that failed has not passed since"
    if _ends_unchecked(last, earlier):
        yield "an edit follows the last check"


def has_no_check(jobs: Sequence[Job]) -> bool:
    return not any(map(_command, jobs))


def _against_command(job: Job, command: CommandDetails) -> Iterator[str]:
    proof = proof_for(command.line)
    if proof is Proof.NONE or (proof is Proof.STATUSES and not command.statuses):
        yield "a command's exit code does not cover all its parts"
    elif any(command.statuses):
        yield "a part of a command failed"
    elif job.kind.is_safe or any(_only_reads(step, command) for step in steps_of(command.line)):
        yield "a command's output is unread"
    elif reports_failure(command.output):
        yield "a command's output reports a failure"
    elif ran_nothing(command.output):
        yield "a check ran no test"


def _only_reads(step: Step, command: CommandDetails) -> bool:
    is_own_text = step.command == "cat" and "<<" in step.redirects
    if step.is_saved or is_own_text or re.match(NOT_FOR_READING, step.command):
        return False
    words = (word for one in analyse(step.command).commands for word in one.words)
    describes = any(word in DESCRIBING_FLAGS for word in words)
    return describes or is_read_only(step.command, command.folder)


def _has_open_failure(jobs: Sequence[Job]) -> bool:
    """Whether a failure stands. Only tests can make up for failed tests; a linter cannot."""
    failures: list[Weight] = []
    for job in jobs:
        if not (command := _command(job)) or job.kind.is_safe:
            continue
        weight = _weight(command.line)
        if has_failed(job.result) or reports_failure(command.output) or any(command.statuses):
            failures.append(weight)
        elif not ran_nothing(command.output):
            failures = [failure for failure in failures if failure > weight]
    return bool(failures)


def _weight(line: str) -> Weight:
    if runs_tests(line):
        return Weight.TESTS
    return Weight.CHECK if _has_check(line) else Weight.COMMAND


def _has_check(line: str) -> bool:
    return any(is_check(step.command) for step in steps_of(line))


def _ends_unchecked(last: Sequence[Job], earlier: Sequence[Job]) -> bool:
    """Whether files changed after the last command, which then proves nothing about them."""
    if _is_edit(last[-1]):
        commands = filter(None, map(_command, earlier))
        return not has_no_check(last) or any(_has_check(one.line) for one in commands)
    has_check = is_stale = False
    for job in last:
        is_stale |= has_check and _is_edit(job)
        for step in steps_of(command.line) if (command := _command(job)) else ():
            if is_check(step.command):
                has_check, is_stale = True, False
            elif has_check and _edits(step):
                is_stale = True
    return is_stale


def _edits(step: Step) -> bool:
    writes_text = step.is_saved and re.match(r"(?:cat|echo|printf)\b", step.command)
    return bool(writes_text or re.match(EDITS_IN_PLACE, step.command))


def _command(job: Job) -> CommandDetails | None:
    """The details of a shell command that ran in the foreground."""
    details = job.result.details
    is_shell = job.call.name == "run_shell_command"
    return details if is_shell and isinstance(details, CommandDetails) else None


def _is_edit(job: Job) -> bool:
    details = job.result.details
    return (
        job.kind is Kind.EDIT
        and isinstance(details, tuple)
        and all(isinstance(one, EditDetails) for one in details)
    )
