"""What a tool is, what it is about to do, and what it gives back."""

from collections.abc import Awaitable, Callable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from vivace.core.messages import Image, Json, Seen

# The rules that cover a tool beside those that name it: Read(...), Edit(...) or Bash(...).
RuleGroup = Literal["read", "edit", "shell"]

MAX_RESULT_CHARS = 25_000
MAX_PAGED_CHARS = 240_000  # for a tool that keeps to limits of its own, such as `read_file`


class Kind(StrEnum):
    READ = "read"
    SEARCH = "search"
    FETCH = "fetch"
    EDIT = "edit"
    EXECUTE = "execute"
    THINK = "think"  # changes only the conversation's own state
    AGENT = "agent"  # several run at once, and each of their own calls is judged
    OTHER = "other"

    @property
    def is_safe(self) -> bool:
        """Whether a call of this kind changes nothing, and so may run beside others."""
        return self in (Kind.READ, Kind.SEARCH, Kind.FETCH)

    @property
    def needs_approval(self) -> bool:
        """Whether such a call does more than read files or change the conversation's state."""
        return self not in (Kind.READ, Kind.SEARCH, Kind.THINK, Kind.AGENT)


class ToolError(Exception):
    """A failure that the model should see. Raise it, or set it on a result."""

    def __init__(
        self, code: str, message: str, details: object = None, *, display: str | None = None
    ) -> None:
        super().__init__(message)
        self.display = display  # for the user, if the message speaks to the model alone
        self.code, self.message, self.details = code, message, details


DECLINED = "declined"  # the code of a ToolError with which the user stops the turn


class Lookup(NamedTuple):
    """A read, a search or a listing in a few words, which stand for its result on the screen."""

    verb: str
    subject: str  # such as "a.py:41-60" or "total (3 matches)"


class ToolResult(Struct, frozen=True):
    content: str  # for the model
    display: str | None = None  # for the user, where it differs
    error: ToolError | None = None
    skip_llm_round: bool = False  # this result is the answer
    result_is_terminal: bool = False  # the display is already in its final form
    is_partial: bool = False  # something that was asked for is left out
    syntax: str = ""  # how to colour the display: "diff", or a file name
    seen: tuple[Seen, ...] = ()
    details: object = None  # facts for shortcuts, of a type that the tool declares
    images: tuple[Image, ...] = ()  # for the model
    notices: tuple[str, ...] = ()  # warnings for the user, who is shown each one once
    lookup: Lookup | None = None
    line_count: int = 0  # of the real output, if the content and the display are cut

    @classmethod
    def failed(cls, error: ToolError) -> "ToolResult":
        return cls(error.message, error.display, error, details=error.details)

    @property
    def shown(self) -> str:
        return self.content if self.display is None else self.display


class Access(Struct, frozen=True):
    """One thing that a call does, as rules see it. A call on three files has three."""

    tool: str
    kind: Kind
    arguments: Json  # in Qwen Code's shape, as if this were a call of its own
    path: Path | None = None  # absolute, with links unresolved; for a command, its folder
    command: str | None = None
    subject: str | None = None  # what a rule such as Skill(name) names
    grants: tuple[str, ...] = ()  # further allow rules, for this command alone
    rule_group: RuleGroup | None = None


Progress = Callable[[str], None]


class Action(Struct, frozen=True):
    """A call that is ready to be judged and run. Making one has no effects."""

    title: str  # the call's object in a few words: a path, a command, a pattern
    accesses: Sequence[Access]
    run: Callable[[Progress], Awaitable[ToolResult]]
    diff: Callable[[], str] | None = None  # what it would change, for whoever approves it
    details: Callable[[], object] | None = None  # the same, as its result's details would say it
    plain_arguments: Json | None = None  # in Qwen Code's shape, if the call used a short form

    @property
    def is_safe(self) -> bool:
        return all(access.kind.is_safe for access in self.accesses)


class Tool:
    """Base of all tools. A simple one overrides `run`; one with files or commands, `prepare`."""

    name: str
    description: str
    parameters: Json = {"type": "object", "properties": {}}
    kind: Kind = Kind.OTHER
    is_deferred = False  # only its name is in the prompt, until the model asks for more
    group = ""  # deferred tools of one group, such as a server, are listed on one line
    rule_group: RuleGroup | None = None
    label: str = ""  # its name on the screen, where the capitalised name will not do
    main_only: bool = False  # subagents do not get it
    # The scheduler cuts a longer result. None stands for tools.maxCustomOutputChars.
    max_result_chars: int | None = MAX_RESULT_CHARS

    @property
    def accepted(self) -> Json:
        """The schema that arguments are checked against. It may ask less than is declared."""
        return self.parameters

    def prepare(self, arguments: Json) -> Action:
        access = Access(self.name, self.kind, arguments)
        return Action("", [access], lambda _: self.run(arguments))

    async def run(self, arguments: Json) -> ToolResult:
        raise NotImplementedError
