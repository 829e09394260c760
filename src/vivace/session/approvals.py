"""Carries out what an answer to an approval says beyond its own call."""

from pathlib import Path

from vivace.config.places import project_root
from vivace.config.project_rules import anchored
from vivace.core.errors import ConfigError
from vivace.core.events import Approval, ApprovalRequested, Notice, Refusal
from vivace.core.turn import Conversation
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy


class Approvals:
    """Keeps what the user has allowed, for as long as they chose. Subagents share it."""

    def __init__(self, policy: Policy, conversation: Conversation, folder: Path) -> None:
        self._policy, self._conversation, self._folder = policy, conversation, folder
        self.conversation_rules: set[str] = set()  # the allow rules that end with it

    def on_answer(self, request: ApprovalRequested) -> None:
        if request.reply.cancelled() or request.reply.exception():
            return
        match request.reply.result():
            case Approval.ALWAYS:
                self.conversation_rules |= {*request.rules} - {*self._policy.rules.allow}
                self._policy.allow(request.rules)
            case Approval.IN_PROJECT if request.lasting_rules:
                self._save(request.lasting_rules)
            case Approval.ALL_EDITS if request.is_plain_edit and self._policy.mode is Mode.DEFAULT:
                # Not auto-edit, which would also allow the files that run code.
                self._policy.set_mode(Mode.AUTO)
                text = "The mode is auto for this run. /approval-mode default takes that back."
                self._conversation.emit(Notice(text, is_warning=False))
            case Refusal(words):
                # Like any prompt, they may ban a file, and they outlast a compaction or a run.
                self._conversation.prompts.append(words)
                self._conversation.refusals.append(words)

    def leave_conversation(self) -> None:
        self._conversation.refusals.clear()
        while self.conversation_rules:
            self._policy.rules.allow.remove(self.conversation_rules.pop())

    def _save(self, rules: tuple[str, ...]) -> None:
        from vivace.permissions.saved_rules import RuleFile

        if (root := project_root(self._folder)) != self._folder:
            rules = tuple(anchored(rule, self._folder) for rule in rules)
        self.conversation_rules -= {*rules}
        self._policy.allow(rules)
        file = RuleFile.personal(root)
        try:
            file.add("allow", rules)
            notice = Notice(
                f"Saved in {file}. /permissions remove takes it back.", is_warning=False
            )
        except ConfigError as error:
            notice = Notice(f"{error} It is allowed for this run only.")
        self._conversation.emit(notice)
