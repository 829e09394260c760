"""What a subagent may do: its tools, its approval mode and the rules."""

from copy import copy
from pathlib import Path

from msgspec.structs import replace

from vivace.config.agents import AgentKind
from vivace.core.arguments import TOOL_CALL
from vivace.core.gate import Decision, Verdict, strictest
from vivace.core.tool import Access, Tool
from vivace.features.subagents.types import AGENT, FORKED, Caller
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.permissions.rules import Rules, names_tool
from vivace.tools.deferred import LazyTool, ToolSearch
from vivace.tools.tool_context import BuiltinTool, ToolContext
from vivace.workspace.folders import Workspace


class SubagentGate:
    """Judges a subagent's calls. `main` is the policy of the user's conversation."""

    def __init__(
        self,
        main: Policy,
        caller: Caller,
        kind: AgentKind,
        tool_context: ToolContext,
        max_depth: int,
    ) -> None:
        self.main, self.caller, self.kind = main, caller, kind
        self.withheld = caller.withheld | {
            name
            for name, tool in caller.conversation.tools.items()
            if tool.main_only or not _kind_allows(kind, name)
        }
        if kind is FORKED or caller.depth + 1 >= max_depth:
            self.withheld |= {AGENT}
        is_moved = tool_context.workspace is not caller.tool_context.workspace
        self.policy = _rerooted(caller.policy, tool_context) if is_moved else copy(caller.policy)
        # Only the deny and ask rules apply in this mode. They apply in a worktree too.
        self._restrictions = copy(main)
        self._restrictions.mode = Mode.YOLO

    def mode(self) -> Mode:
        outer = self.caller.mode()
        own = Mode(self.kind.approval_mode or outer)
        if self.kind.may_loosen and outer is not Mode.PLAN:
            return own
        return min(own, outer, key=list(Mode).index)

    def judge(self, access: Access) -> Verdict:
        if access.tool in self.withheld:
            return Verdict(Decision.DENY, f"this subagent cannot use {access.tool}")
        self.policy.mode = self.mode()
        book, allowed = self.policy.rules, self.main.rules.allow
        is_apart = book is not self.main.rules
        if is_apart and [*book.allow] != [*allowed]:  # a worktree's copy follows the user's rules
            book.allow = Rules(allowed, book.allow.root, is_restriction=False)
        verdict = strictest(
            [self.policy.judge(access), self._restrictions.judge(access) if is_apart else None]
        )
        follows_main = self.caller.depth == 0 and not self.kind.approval_mode
        return verdict if follows_main else replace(verdict, is_plain_edit=False)

    def targets(self, access: Access) -> set[Path]:
        return self.policy.targets(access)


class Checkout(Workspace):
    """A worktree's workspace. It hides what the original does, even by uncommitted ignore files."""

    def __init__(self, root: Path, original: Workspace) -> None:
        super().__init__(
            root,
            original.folders[1:],
            respects_git_ignore=original.respects_git_ignore,
            agent_ignores=original.agent_ignores,
        )
        self.original = original

    def is_hidden(self, path: Path) -> bool:
        twin = self.original.root / self.label(path)
        return super().is_hidden(path) or self.original.is_hidden(twin)


def with_tool_context(tool: Tool, tool_context: ToolContext) -> Tool:
    """Copies a tool for another conversation, which has its own read files and perhaps folder."""
    if isinstance(tool, LazyTool):
        return tool.with_context(tool_context)
    tool = copy(tool)
    if isinstance(tool, BuiltinTool):
        tool.tool_context, tool.workspace = tool_context, tool_context.workspace
    return tool


def _kind_allows(kind: AgentKind, tool: str) -> bool:
    if tool in (ToolSearch.name, TOOL_CALL):  # a list of tools is declared whole
        return "*" in kind.tools
    is_named = any(_matches(name, tool) for name in kind.tools)
    is_refused = any(_matches(name, tool) for name in kind.disallowed_tools)
    return is_named and not is_refused


def _matches(name: str, tool: str) -> bool:
    server = name.removesuffix("*").removesuffix("__")
    is_on_server = name.startswith("mcp__") and tool.startswith(f"{server}__")
    return name == "*" or is_on_server or names_tool(name, tool)


def _rerooted(policy: Policy, tool_context: ToolContext) -> Policy:
    """The same rules, with their paths counted from another root."""
    rules, skill_folders = policy.rules, [skill.folder for skill in tool_context.skills.values()]
    return Policy(
        tool_context.workspace,
        policy.mode,
        allow=rules.allow,
        ask=rules.ask,
        deny=rules.deny,
        readable=[tool_context.output_folder, *skill_folders],
    )
