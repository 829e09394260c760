"""Decides whether one path may be read or written."""

import os
from collections.abc import Iterable
from pathlib import Path

from vivace.core.gate import Decision, Verdict
from vivace.permissions import protected
from vivace.permissions.judge import ALLOWED, RuleBook, ask
from vivace.permissions.modes import Mode
from vivace.permissions.rules import READ, READ_TOOLS, Rule, ToolRef
from vivace.permissions.secrets import looks_secret
from vivace.permissions.shell.read_only import entries_below
from vivace.workspace.folders import Workspace, real
from vivace.workspace.globs import escape

READERS = tuple(map(ToolRef, READ_TOOLS))


class FileJudge:
    """Applies rules, ignore files and the approval mode to one path."""

    def __init__(self, workspace: Workspace, book: RuleBook, readable: Iterable[Path]) -> None:
        self.workspace, self.book = workspace, book
        self.readable = [real(folder) for folder in readable]

    def restriction(self, tool: ToolRef, path: Path) -> Verdict | None:
        """Applies deny rules, ask rules and ignore files, which hold in every mode."""
        reads = tool.group == "read" or tool.name in READ_TOOLS
        if reads and self.workspace.is_hidden(path):
            return Verdict(Decision.DENY, f"an ignore file hides {self._label(path)}")
        forms = _forms(path)
        return self.book.restriction(tool, lambda rule: any(map(rule.covers_path, forms)))

    def restriction_below(self, tool: ToolRef, folder: Path) -> Verdict | None:
        """Asks if a recursive command could reach a restricted file in this folder."""
        if not os.path.isdir(folder):
            return None
        forms = _forms(folder)
        if tool.name == READ and self._holds_hidden(real(folder)):
            return ask("it may read files that an ignore file hides")
        return self.book.ask_if_restricted(
            tool, lambda rule: not rule.pattern or any(map(rule.pattern.may_match_below, forms))
        )

    def hides(self, path: Path) -> bool:
        patterns = {
            r.pattern for tool in READERS for r in self.book.restrictions(tool) if r.pattern
        }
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
        return ask(reason, self._rule_to_offer("Read", target, is_folder=os.path.isdir(target)))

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
        if not self.workspace.contains(target):
            return ask(f"it changes {target}, outside the workspace", exact)
        if any(map(protected.is_config, inside)):
            return ask(f"it changes {label}, which holds settings or secrets", exact)
        if mode is not Mode.AUTO_EDIT and any(map(protected.runs_code, inside)):
            return ask(f"it changes {label}, which can run code", exact)
        if mode in (Mode.AUTO, Mode.AUTO_EDIT):
            return ALLOWED
        is_at_top = target in self.workspace.folders or target.parent in self.workspace.folders
        wider = exact if is_at_top else self._rule_to_offer("Edit", target.parent, is_folder=True)
        return ask(f"it changes {label}", wider)

    def _holds_hidden(self, folder: Path) -> bool:
        """Whether an ignore file may hide something in the folder.

        The folder is only walked if there is an ignore file in it or above it.
        """
        names, ups = self.workspace.agent_ignores, (self.workspace.root, folder, *folder.parents)
        if not any(os.path.isfile(up / name) for up in ups for name in names):
            return False
        entries = entries_below(folder)
        return entries is None or any(map(self.workspace.is_hidden, entries))

    def _rule_to_offer(self, tool: str, path: Path, *, is_folder: bool = False) -> str | None:
        """Returns the allow rule to offer for this path, or None if no rule can name it."""
        root = self.workspace.root
        place = f"/{path.relative_to(root)}" if path.is_relative_to(root) else f"/{path}"
        text = f"{tool}({escape(place)}{'/**' if is_folder else ''})"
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
