"""The objects that build and shorten what one conversation's model is told."""

from msgspec import Struct

from vivace.context.compaction.plugin import Compaction
from vivace.context.files import ContextFile
from vivace.context.preamble import Preamble


class ModelContext(Struct, frozen=True):
    files: list[ContextFile]  # AGENTS.md and the like, as they were at the start
    preamble: Preamble
    compaction: Compaction
