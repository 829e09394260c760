"""The project in which the first release wrote the files in fixtures/release-1."""

from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures/release-1"
FILES = {
    "AGENTS.md": "Use tabs.",
    "a.txt": "alpha\n",
    ".qwen/skills/lint/SKILL.md": "---\nname: lint\ndescription: Runs the linter.\n---\nRun it.",
    ".qwen/agents/critic.md": "---\nname: critic\ndescription: Finds fault.\n---\nBe harsh.",
}
