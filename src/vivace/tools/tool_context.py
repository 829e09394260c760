"""What the built-in tools share."""

from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from vivace.core.history import History
from vivace.core.messages import Json
from vivace.core.tool import MAX_PAGED_CHARS, Access, Tool, ToolError
from vivace.process.children import Launcher
from vivace.process.tasks import Tasks
from vivace.workspace.folders import Workspace
from vivace.workspace.text_file import Files

if TYPE_CHECKING:
    from vivace.config.skills import Skill
    from vivace.process.sandbox import Sandbox

STRING: Json = {"type": "string"}
INTEGER: Json = {"type": "integer"}
BOOLEAN: Json = {"type": "boolean"}


class ToolContext(Struct):
    """What the tools of one conversation work with. A subagent has its own."""

    workspace: Workspace
    history: History
    env: Mapping[str, str]  # the whole environment of a command
    hides: Callable[[Path], bool]  # is a file under a Read deny or ask rule? Called from threads.
    allow: Callable[[Iterable[str]], None]  # grants a skill's allowedTools
    skills: "Mapping[str, Skill]"
    output_folder: Path  # where long outputs are saved whole; made on first use
    tasks: Tasks
    shell_timeout_ms: int = 120_000
    before_write: Callable[[Path], None] = lambda path: None
    wants_statuses: Callable[[str], bool] = lambda line: False  # see CommandDetails.statuses
    sandbox: "Sandbox | None" = None
    files: Files = field(default_factory=Files)
    after_writes: Callable[[], None] = lambda: None

    @property
    def launcher(self) -> Launcher:
        return Launcher(self.workspace, self.env, self.sandbox)


class BuiltinTool(Tool):
    max_result_chars = MAX_PAGED_CHARS

    def __init__(self, tool_context: ToolContext) -> None:
        self.tool_context, self.workspace = tool_context, tool_context.workspace

    def locate(self, text: str) -> Path:
        if "\0" in text:
            raise ToolError("invalid_arguments", "A path cannot hold a NUL character.")
        return self.workspace.locate(text)

    def file_access(self, arguments: Json) -> Access:
        """The access of a call on the one file that its file_path names."""
        path = self.locate(arguments["file_path"])
        return Access(self.name, self.kind, {**arguments, "file_path": str(path)}, path)

    def folder_access(self, arguments: Json, path: Path) -> Access:
        return Access(self.name, self.kind, {**arguments, "path": str(path)}, path)

    def title_in(self, path: Path, title: str) -> str:
        return title if path == self.workspace.root else f"{title} in {self.workspace.label(path)}"


def schema(required: Json, **optional: Json) -> Json:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def at_least(least: int, arguments: Json, name: str, default: int) -> int:
    value: int = arguments.get(name, default)
    if value < least:
        raise ToolError("invalid_arguments", f"{name} must be {least} or more, not {value}.")
    return value


def at_most(most: int, arguments: Json, name: str) -> list[Any]:
    items: list[Any] = arguments.get(name, [])
    if len(items) > most:
        raise ToolError("invalid_arguments", f"{name} takes at most {most} items.")
    return items


def one_of(choices: Collection[str], arguments: Json, name: str) -> str:
    """An optional argument that must be one of the choices. Empty if it is not given."""
    if name in arguments and arguments[name] not in choices:
        raise ToolError("invalid_arguments", f"{name} must be one of {', '.join(choices)}.")
    return str(arguments.get(name, ""))


def refuse_hidden(workspace: Workspace, path: Path) -> None:
    if workspace.is_hidden(path):
        message = f"{workspace.label(path)} is kept from agents by .qwenignore or the like."
        raise ToolError("ignored", message)
