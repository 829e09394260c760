"""Decides each access: deny rules, then ask rules, then allow rules, then the mode."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from vivace.core.gate import Decision, Verdict, strictest
from vivace.core.tool import Access, Kind, RuleGroup, Tool
from vivace.permissions.file_judge import FileJudge
from vivace.permissions.judge import ALLOWED, RuleBook, ask
from vivace.permissions.modes import Mode
from vivace.permissions.rules import EDIT_TOOLS, READ, Rule, Rules, ToolRef, host_of
from vivace.workspace.folders import Workspace, real

DENIED_IN_PLAN_MODE = Verdict(Decision.DENY, "plan mode only reads")


class Policy:
    """A conversation's permission check.

    `readable` lists folders outside the workspace that may be read without asking.
    """

    def __init__(
        self,
        workspace: Workspace,
        mode: Mode,
        *,
        allow: Iterable[str] = (),
        ask: Iterable[str] = (),
        deny: Iterable[str] = (),
        readable: Iterable[Path] = (),
    ) -> None:
        self.workspace, self.mode = workspace, Mode(mode)
        self.mode_before_plan = Mode.DEFAULT
        self.mode_listeners: list[Callable[[Mode, Mode], None]] = []  # given the old and the new
        self.rules = RuleBook(
            Rules(allow, workspace.root, is_restriction=False),
            Rules(ask, workspace.root, is_restriction=True),
            Rules(deny, workspace.root, is_restriction=True),
        )
        self.tools: Mapping[str, Tool] = {}  # the conversation's, once it has them
        self._files = FileJudge(workspace, self.rules, readable)
        self.readable = self._files.readable  # real paths; more may be added

    def judge(self, access: Access) -> Verdict:
        if self.mode == Mode.PLAN and access.kind.needs_approval and not access.kind.is_safe:
            return DENIED_IN_PLAN_MODE
        if access.command is not None:
            return self._judge_line(access, access.command)
        works_on_files = access.rule_group in ("read", "edit") or access.subject is None
        if access.path is not None and works_on_files:
            return self._judge_file(access, access.path)
        return self._judge_call(access)

    def set_mode(self, mode: Mode) -> None:
        old, self.mode = self.mode, mode
        if old is not Mode.PLAN:
            self.mode_before_plan = old
        for listener in self.mode_listeners:
            listener(old, mode)

    def allow(self, rules: Iterable[str]) -> None:
        self.rules.allow.add(rules)

    def denies_tool(self, name: str, group: RuleGroup | None = None) -> bool:
        """Whether a rule denies the whole tool, so that it need not be offered."""
        return any(not rule.specifier for rule in self.rules.deny.on(name, group))

    def hides(self, path: Path) -> bool:
        """Whether a deny or ask rule keeps this file out of the results of searches."""
        if not (self.rules.deny.parsed() or self.rules.ask.parsed()):
            return False
        tools = list(self.tools.values())  # a copy, since searches call this from threads
        return self._files.hides(path, (ToolRef(t.name) for t in tools if t.rule_group == "read"))

    def targets(self, access: Access) -> set[Path]:
        paths = [access.path]
        if access.command is not None:
            from vivace.permissions.shell.read_only import analyse_effects

            found = analyse_effects(access.command, access.path or self.workspace.root)
            paths += [path for _, path in found.redirects]
            for step in (*found.steps, *found.launched):
                paths += [path for _, path in (*step.file_uses, *step.named_paths(access.command))]
        return {real(path) for path in paths if path}

    def _judge_line(self, access: Access, text: str) -> Verdict:
        from vivace.permissions.shell.read_only import analyse_effects
        from vivace.permissions.shell_judge import BASH, ShellJudge

        found = analyse_effects(text, access.path or self.workspace.root)
        if self.mode == Mode.PLAN and not found.is_read_only:
            return DENIED_IN_PLAN_MODE
        tool = _tool_of(access)
        own = self.rules.restriction(tool, lambda rule: not rule.specifier)
        shell = ShellJudge(*self._with_grants(access.grants))
        requirements = () if self.mode == Mode.YOLO else shell.requirements(found, self.mode)
        restrictions = shell.restrictions(tool if tool.group == "shell" else BASH, text, found)
        return strictest([own, *restrictions, *requirements])

    def _with_grants(self, grants: Sequence[str]) -> tuple[RuleBook, FileJudge]:
        if not grants:
            return self.rules, self._files
        allow = Rules([*self.rules.allow, *grants], self.workspace.root, is_restriction=False)
        book = RuleBook(allow, self.rules.ask, self.rules.deny)
        return book, FileJudge(self.workspace, book, self._files.readable)

    def _judge_file(self, access: Access, path: Path) -> Verdict:
        tool = _tool_of(access)
        restrictions = [self._files.restriction(tool, path)]
        # `edit` shows the model lines of the file, as a new tool of its group may do.
        may_show = tool.name == "edit" or (tool.group == "edit" and tool.name not in EDIT_TOOLS)
        if may_show and (self.hides(path) or self.workspace.is_hidden(path)):
            restrictions.append(self._files.restriction(ToolRef(READ), path))
        if access.subject is not None:
            restrictions.append(
                self.rules.restriction(tool, lambda rule: _covers_call(rule, access))
            )
        restriction = strictest(restrictions)
        if restriction.decision is Decision.ASK:  # the rule alone would not say which file
            return ask(f"{restriction.reason} for {self.workspace.label(path)}")
        if restriction.decision is Decision.DENY or self.mode == Mode.YOLO:
            return restriction
        if access.kind in (Kind.READ, Kind.SEARCH):
            return self._files.reading(tool, path)
        if access.kind is Kind.EDIT:
            return self._files.writing(tool, path, self.mode)
        if tool.group and self.rules.allows(tool, lambda rule: rule.covers_path(real(path))):
            return ALLOWED
        return self._judge_call(access)

    def _judge_call(self, access: Access) -> Verdict:
        tool, host = _tool_of(access), _host_of(access)
        if restriction := self.rules.restriction(tool, lambda rule: _covers_call(rule, access)):
            return restriction
        is_free = self.mode == Mode.YOLO or not access.kind.needs_approval
        if is_free or self.rules.allows(tool, lambda rule: _covers_call(rule, access)):
            return ALLOWED
        if tool.name == "web_search":  # a rule for one query would be of no use
            service = access.arguments.get("service", "a search service")
            return ask(f"it sends the query to {service}", "WebSearch")
        reason = f"it fetches from {host}" if host else f"it calls {tool.name}"
        return ask(reason, _rule_for(tool.name, host or access.subject or ""))


def _covers_call(rule: Rule, access: Access) -> bool:
    """Compares a rule's specifier with the call's host or subject."""
    if not rule.names(access.tool):  # a group's specifier is a path or a command
        return not rule.specifier
    host = _host_of(access)
    return rule.covers_host(host) if host else rule.covers_subject(access.subject or "")


def _host_of(access: Access) -> str:
    url = access.arguments.get("url")
    return host_of(url) if access.kind is Kind.FETCH and isinstance(url, str) else ""


def _tool_of(access: Access) -> ToolRef:
    return ToolRef(access.tool, access.rule_group)


def _rule_for(tool: str, subject: str) -> str | None:
    """Returns the allow rule to offer for a call, or None if no rule can name it."""
    if not all(character.isalnum() or character in "_-./" for character in tool + subject):
        return None
    name = {"web_fetch": "WebFetch", "skill": "Skill", "agent": "Agent"}.get(tool, tool)
    return f"{name}({subject})" if subject else name
