"""Lists the other agents' files for a folder, and loads those that may be used."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from vivace.config.agents import AgentKind, load_agents
from vivace.config.load import Config
from vivace.config.notices import first_time
from vivace.config.places import project_root
from vivace.config.skills import Skill, load_skills
from vivace.context.files import ContextFile, Hides, PathRule, load_context
from vivace.core.errors import ConfigError
from vivace.core.text import first_few, printable
from vivace.foreign.agents import read_agents
from vivace.foreign.consent import stored_answers
from vivace.foreign.context import ContextReader
from vivace.foreign.screening import Entry, Screening
from vivace.foreign.skills import read_skills

MAX_PROBLEMS_SHOWN = 5


class Survey(Struct, frozen=True):
    """What Claude Code and Codex keep for a folder. `entries` says what became of each file."""

    folder: Path
    answers: dict[str, bool]  # by consent; one that is missing has not been answered
    entries: list[Entry]
    context: list[ContextFile]
    path_rules: list[PathRule]
    skills: dict[str, Skill]  # commands too
    agents: dict[str, AgentKind]
    store_problem: str = ""  # why the saved answers cannot be read

    def missing(self, entry: Entry) -> list[str]:
        """The consents that the file needs, and that are refused or not yet given."""
        return [key for key in entry.needs if not self.answers.get(key)]

    @property
    def waiting(self) -> list[Entry]:
        """The files for which a question is still open, and none has been answered with no."""
        answered = self.answers.keys()
        return [e for e in self.entries if (keys := self.missing(e)) and answered.isdisjoint(keys)]

    @property
    def problems(self) -> list[str]:
        return [
            f"{'Used in part' if entry.is_used else 'Passed over'}: {entry.problem}"
            for entry in self.entries
            if entry.problem
        ]

    def notices(self, *, is_script: bool) -> list[str]:
        """Says what waits for an answer, and which problems no start has named yet."""
        lines = [self.store_problem] if self.store_problem else []
        if waiting := self.waiting:
            lines.append(f"Needs your consent (vivace consent): {first_few(self.names(waiting))}.")
        problems = first_time(self.problems, is_script=is_script)
        lines += map(self.shorten, problems[:MAX_PROBLEMS_SHOWN])
        if (more := len(problems) - MAX_PROBLEMS_SHOWN) > 0:
            lines.append(f"vivace doctor names {more} more.")
        return lines

    def why_missing(self, command: str) -> str:
        """Explains a slash command that is left out for lack of consent. Any other gives ""."""
        for entry in self.entries:
            if not entry.is_used and entry.command.casefold() == command.casefold():
                file = self.shorten(str(entry.path))
                return f"/{command} is in {file}, which needs your consent. /consent asks for it."
        return ""

    def names(self, entries: Iterable[Entry]) -> list[str]:
        return list(dict.fromkeys(self.shorten(str(entry.path)) for entry in entries))

    def shorten(self, text: str) -> str:
        """Makes a text fit to show: on one line, with its paths as the user would write them."""
        home = Path.home()
        for start, short in (self.folder, "~/" if self.folder == home else ""), (home, "~/"):
            text = re.sub(rf"(?<![\w/@]){re.escape(str(start))}/", short, text)
        return printable(text.replace("\n", "; "))


def survey(
    config: Config,
    hides: Hides = lambda _: False,
    own_context: Sequence[ContextFile] | None = None,
    *,
    supposing: Mapping[str, bool] = {},
    is_thorough: bool = False,
    is_for_questions: bool = False,
) -> Survey:
    """Looks at their files. `supposing` gives the answers to assume in place of the saved ones.

    With `is_thorough`, it also lists those of a repository's subfolders, which takes a walk.
    With `is_for_questions`, it skips the home folders that have an answer, to save a start's time.
    """
    try:
        stored, problem = stored_answers(config.folder), ""
    except ConfigError as error:
        stored, problem = {}, f"{error} No consent counts until it is mended."
    answers = {**stored, **supposing}
    own_context = load_context(config, hides) if own_context is None else own_context
    skipped = stored if is_for_questions else ()
    with closing(Screening(config, answers, hides, skipped)) as screening:
        reader = ContextReader(screening, own_context)
        context, rules = reader.read()
        if is_thorough and os.path.exists(project_root(config.folder) / ".git"):
            reader.look_below()
        skills = read_skills(screening, load_skills(config))
        agents = read_agents(screening, load_agents(config))
    entries = screening.entries
    return Survey(config.folder, answers, entries, context, rules, skills, agents, problem)
