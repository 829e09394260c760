"""Files whose edit needs approval even where other edits pass."""

from pathlib import Path, PurePath

from vivace.permissions.secrets import looks_secret
from vivace.store.files import home
from vivace.workspace.folders import real
from vivace.workspace.ignore import AGENT_IGNORES

CONFIG = (".qwen", ".vivace", ".agents", ".claude", ".mcp.json", ".git", ".gitconfig")
RUNS_CODE = (
    *(".github", ".circleci", ".buildkite", ".ci", ".gitlab-ci.yml", ".travis.yml", "jenkinsfile"),
    *("azure-pipelines.yml", "bitbucket-pipelines.yml", ".husky", ".githooks", "lefthook.yml"),
    *(
        ".pre-commit-config.yaml",
        ".vscode",
        ".codex",
        ".idea",
        ".devcontainer",
        ".cargo",
        ".yarnrc.yml",
    ),
    *("package.json", "makefile", "gnumakefile", "justfile", "taskfile.yml", "taskfile.yaml"),
    *("setup.py", "pyproject.toml", "tox.ini", "noxfile.py", "build.rs", "gradlew", "mvnw"),
    *(".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile"),
)


def is_config(relative: PurePath) -> bool:
    """Whether editing the file could change what an agent or git may do, or where keys go."""
    return _has_part(relative, (*CONFIG, *AGENT_IGNORES)) or looks_secret(relative)


def is_own_state(target: Path) -> bool:
    """Whether a real path is one of Vivace's own files, wherever VIVACE_HOME has put them."""
    own = real(home())
    return target.parent == own or target.is_relative_to(real(own / "projects"))


def runs_code(relative: PurePath) -> bool:
    """Whether CI, an editor, a shell or an everyday command runs what the file says."""
    return _has_part(relative, RUNS_CODE)


def _has_part(path: PurePath, names: tuple[str, ...]) -> bool:
    return any(part.lower() in names for part in path.parts)
