"""What a feature's or a shortcut's `setup` function is given."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from vivace.config.load import Config
from vivace.context.model_context import ModelContext
from vivace.core.turn import Conversation
from vivace.permissions.policy import Policy
from vivace.providers.pool import ModelPool
from vivace.runtime.hooks import Hooks
from vivace.runtime.options import Options
from vivace.runtime.registry import Registry
from vivace.runtime.switches import Switches
from vivace.tools.tool_context import ToolContext
from vivace.tools.tool_set import ToolSet

if TYPE_CHECKING:
    from vivace.foreign.survey import Survey


class Child(Struct, frozen=True):
    """The objects in which a subagent differs from the user's conversation."""

    conversation: Conversation
    models: ModelPool
    tool_set: ToolSet
    tool_context: ToolContext
    max_rounds: int


# Gives a child its limits, shortcuts and compaction, and returns its registry.
NewChild = Callable[[Child], Registry]


class Services(Struct, frozen=True):
    """The shared objects of one conversation. A `setup` hands each class only those it uses."""

    options: Options
    config: Config
    conversation: Conversation
    policy: Policy
    models: ModelPool
    context: ModelContext
    tool_set: ToolSet
    tool_context: ToolContext
    switches: Switches
    hooks: Hooks
    new_child: NewChild
    main: Conversation  # the user's, also in a subagent
    foreign: "Survey | None" = None  # the files of Claude Code and Codex, if there are any
