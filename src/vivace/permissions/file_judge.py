"""Decides whether one path may be read or written."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from vivace.core.gate import Decision, Verdict
from vivace.permissions import protected
from vivace.permissions.judge import ALLOWED, RuleBook, ask
from vivace.permissions.modes import Mode
from vivace.permissions.rules import READ, READ_TOOLS, WRITE, Rule, ToolRef
from vivace.permissions.secrets import COMMON_NAMES, looks_secret
from vivace.permissions.shell.walking import entries_below
from vivace.workspace.folders import Workspace, real
from vivace.workspace.globs import escape
from vivace.workspace.ignore import IgnoreMatcher

READER = ToolRef(READ)
READERS = tuple(map(ToolRef, READ_TOOLS))


class FileJudge:
    """Applies rules, ignore files and the approval mode to one path."""

    def __init__(self, workspace: Workspace, book: RuleBook, readable: Iterable[Path]) -> None:
        self.workspace, self.book = workspace, book
        self.readable = [real(folder) for folder in readable]

    def restriction(
        self, tool: ToolRef, path: Path, *, by_path_only: bool = False
    ) -> Verdict | None:
        """Applies deny rules, ask rules and ignore files, which hold in every mode.

        `by_path_only` leaves out the rules for a whole tool.
        """
        reads = tool.group == "read" or tool.name in READ_TOOLS
        if reads and self.workspace.is_hidden(path):
            return Verdict(Decision.DENY, f"an ignore file hides {self._label(path)}")
        forms = _forms(path)
        return self.book.restriction(
            tool,
            lambda rule: (
                bool(rule.pattern or not by_path_only) and any(map(rule.covers_path, forms))
            ),
        )

    def restricts_paths(self) -> bool:
        """Whether any rule or ignore file could restrict a path."""
        has_rules = any(map(self.book.restrictions, (READER, ToolRef(WRITE))))
        return has_rules or self._has_ignore_file(self.workspace.root)

    def restriction_below(self, tool: ToolRef, folder: Path) -> Verdict | None:
        """Asks if a recursive command could reach a restricted path here, even a new one."""
        if not os.path.isdir(folder):
            return None
        forms = _forms(folder)
        return self.book.ask_if_restricted(
            tool, lambda rule: not rule.pattern or any(map(rule.pattern.may_match_below, forms))
        )

    def search_restriction(self, folder: Path) -> Verdict | None:
        """Asks if the folder holds a file that may not be read freely."""
        possible = self.restriction_below(READER, folder)
        if not possible and not (os.path.isdir(folder) and self._has_ignore_file(real(folder))):
            return None
        if (entries := entries_below(folder)) is None:
            return possible or ask("it may read files that an ignore file hides")
        return self.first_restricted(entries, folder)

    def first_restricted(self, paths: Iterable[Path | str], folder: Path) -> Verdict | None:
        """Asks if one of these paths, all below `folder`, may not be read freely."""
        actual = real(folder)
        top = self.workspace.ignore_root(actual) or actual
        matchers = [IgnoreMatcher(top, name) for name in self.workspace.agent_ignores]
        rules = [rule for rule in self.book.restrictions(READER) if rule.pattern]
        # The folder's links are resolved once, since there may be many paths.
        bases, start = _forms(folder), len(str(folder).rstrip("/")) + 1
        for name in (str(path)[start:] for path in paths):
            forms = [base / name for base in bases] if rules else []
            if rule := next((r for r in rules if any(map(r.covers_path, forms))), None):
                return ask(f"it may read {self._label(folder / name)}, under the rule {rule.text}")
            if any(matcher.matches(f"{actual}/{name}") for matcher in matchers):
                return ask(f"it may read {self._label(folder / name)}, which an ignore file hides")
        return None

    def hides(self, path: Path, readers: Iterable[ToolRef] = ()) -> bool:
        """Whether a path rule restricts this file, for Qwen Code's read tools or these others."""
        tools = (*READERS, *readers)
        patterns = {r.pattern for tool in tools for r in self.book.restrictions(tool) if r.pattern}
        forms = _forms(path) if patterns else ()
        return any(pattern.matches(form) for form in forms for pattern in patterns)

    def reading(self, tool: ToolRef, path: Path, *, shows_content: bool = True) -> Verdict:
        """Judges a read that nothing restricts. Not used in yolo mode."""
        target = real(path)
        if self.book.allows(tool, lambda rule: rule.covers_path(target)):
            return ALLOWED
        if not (self.workspace.contains(target) or any(map(target.is_relative_to, self.readable))):
            reason = f"it reads {target}, outside the workspace"
        elif shows_content and any(map(looks_secret, _forms(path))):
            reason = f"it reads {self._label(path)}, which may hold secrets"
        else:
            return ALLOWED
        if not os.path.isdir(target):
            return ask(reason, self._rule_to_offer("Read", target))
        # One listing of `..`, `~` or `~/.ssh` must not open the keys in it.
        is_private = real(Path.home()).is_relative_to(target) or "/." in str(target)
        may_hold_keys = is_private or self.workspace.root.is_relative_to(target)
        may_hold_keys = may_hold_keys or any(os.path.lexists(target / n) for n in COMMON_NAMES)
        rule = self._rule_to_offer("Read", target, with_content=not may_hold_keys)
        return ask(reason, rule, may_last=not is_private)

    def writing(self, tool: ToolRef, path: Path, mode: Mode) -> Verdict:
        """Judges a write that nothing restricts. Not used in yolo mode."""
        target = real(path)
        if self.book.allows(tool, lambda rule: rule.covers_path(target)):
            return ALLOWED
        exact, label = self._rule_to_offer("Edit", target), self._label(path)
        inside = [
            form.relative_to(folder)
            for form in _forms(path)
            for folder in self.workspace.folders
            if form.is_relative_to(folder)
        ]
        is_config = any(map(protected.is_config, inside)) or protected.is_own_state(target)
        if not self.workspace.contains(target):
            is_protected = is_config or protected.is_config(target) or protected.runs_code(target)
            reason = f"it changes {target}, outside the workspace"
            return ask(reason, exact, may_last=not is_protected)
        if is_config:
            reason = f"it changes {label}, which holds settings or secrets"
            return ask(reason, exact, may_last=False)
        if mode is not Mode.AUTO_EDIT and any(map(protected.runs_code, inside)):
            return ask(f"it changes {label}, which can run code", exact, may_last=False)
        if mode in (Mode.AUTO, Mode.AUTO_EDIT):
            return ALLOWED
        # Never a rule for the folder, which would also cover the protected files in it.
        return replace(ask(f"it changes {label}", exact), is_plain_edit=True, subject=label)

    def _has_ignore_file(self, folder: Path) -> bool:
        """Whether there is an ignore file in the workspace's root, in the folder or above it."""
        ups = {*self.workspace.folders, folder, *folder.parents}
        return any(os.path.isfile(up / name) for up in ups for name in self.workspace.agent_ignores)

    def _rule_to_offer(self, tool: str, path: Path, *, with_content: bool = False) -> str | None:
        """Returns the allow rule to offer for this path, or None if no rule can name it."""
        root = self.workspace.root
        place = f"/{path.relative_to(root)}" if path.is_relative_to(root) else f"/{path}"
        text = f"{tool}({escape(place)}{'/**' if with_content else ''})"
        # A rule drops blanks at its end, so it cannot name every file.
        is_exact = Rule(text, root, is_restriction=False).covers_path(path)
        return text if is_exact and path != path.parent else None

    def _label(self, path: Path) -> str:
        return self.workspace.label(Path(os.path.normpath(path)))


def _forms(path: Path) -> set[Path]:
    """Returns the path as written, as a name in its real folder, and with every link resolved."""
    return {
        Path(os.path.normpath(path)),
        Path(os.path.normpath(real(path.parent) / path.name)),
        real(path),
    }
