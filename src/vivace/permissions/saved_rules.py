"""Adds rules to one of Vivace's own settings files, and takes them out again."""

from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct

from vivace.config import places
from vivace.config.layers import Layer, is_for_project
from vivace.config.save import change_setting


class RuleFile(Struct, frozen=True):
    """A settings file. The `name` that its methods take is allow, ask or deny."""

    path: Path
    project: Path | None = None  # the folder whose personal settings it holds, if it does

    @classmethod
    def personal(cls, folder: Path) -> "RuleFile":
        return cls(places.personal_settings(folder), folder)

    def __str__(self) -> str:
        is_at_home = self.path.is_relative_to(Path.home())
        return str("~" / self.path.relative_to(Path.home()) if is_at_home else self.path)

    def rules(self, name: str) -> list[str]:
        """Returns one list, as it is written."""
        data = Layer.read(self.path).data
        if self.project and not is_for_project(data, self.project):
            return []
        rules = (data.get("permissions") or {}).get(name) or []
        return [*rules] if isinstance(rules, list) else [rules]

    def add(self, name: str, rules: Iterable[str]) -> None:
        def extended() -> list[str]:
            saved = self.rules(name)
            return saved + [rule for rule in rules if rule not in saved]

        self._change(name, extended)

    def remove(self, name: str, rule: str) -> None:
        def others() -> list[str]:
            return [other for other in self.rules(name) if other.strip() != rule]

        if others() != self.rules(name):
            self._change(name, others)

    def _change(self, name: str, new_rules: Callable[[], list[str]]) -> None:
        change_setting(self.path, f"permissions.{name}", new_rules, project=self.project)
