"""Confines commands with Bubblewrap or Seatbelt, and holds the file tools to the same limits."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from vivace.config.places import user_folders
from vivace.core.tool import ToolError
from vivace.workspace.folders import Workspace, real
from vivace.workspace.ignore import AGENT_IGNORES

# Commands can neither change nor create these. Bubblewrap needs a placeholder for a missing one.
RESERVED = (".qwen", ".vivace", ".agents", ".mcp.json", ".git/hooks")
READ_ONLY = (".claude", ".env", ".git/config", ".git/config.worktree", *AGENT_IGNORES)
# Hidden, since they hold the sockets of Docker, D-Bus and tmux, which run commands outside.
PRIVATE = (Path("/tmp"), Path("/run"))
NEEDED_FROM_PRIVATE = ("/etc/resolv.conf", "/run/current-system")
# Apple's mktemp prefers the user's temporary folder to TMPDIR. Its names end in 8 or 10 random
# characters, such as tmp.Xq3f9ZkL0a. The rest of that folder belongs to other programs.
MKTEMP_PATHS = f"^/private/var/folders/[^/]+/[^/]+/T/[^/]+[.]{'[A-Za-z0-9]' * 8}[A-Za-z0-9]*(/.*)?$"
TMP_PATH = r"(?<![\w./-])(/private)?/tmp\b"


class Sandbox:
    """Limits where commands may write, and whether they may use the network.

    `scratch` is their temporary folder. The folders in `shown` stay readable wherever they are.
    """

    def __init__(
        self, scratch: Path, shown: Iterable[Path], *, may_write: bool, has_network: bool
    ) -> None:
        self.scratch, self.may_write, self.has_network = real(scratch), may_write, has_network
        self.shown = [real(folder) for folder in (Path.home(), *user_folders(), *shown)]
        self.program = "sandbox-exec" if sys.platform == "darwin" else "bwrap"
        self._placeholders: set[Path] = set()

    def wrap(
        self, program: str | None, words: list[str], workspace: Workspace, folder: Path
    ) -> list[str]:
        """Returns the command line that runs `words` in the sandbox.

        `program` is the path of `self.program`, or None if it is not installed.
        """
        if not program:
            message = f"Not run: the sandbox needs {self.program}, which is not installed."
            raise ToolError("sandbox", message)
        try:
            self.scratch.parent.mkdir(0o700, parents=True, exist_ok=True)
            self.scratch.mkdir(0o700, exist_ok=True)
            if self.program == "sandbox-exec":
                profile = self.seatbelt_profile(workspace)
                return [program, "-p", profile, "/usr/bin/env", f"TMPDIR={self.scratch}", *words]
            return [program, *self._bubblewrap_flags(workspace), "--chdir", str(folder), *words]
        except OSError as error:
            raise ToolError("sandbox", f"Not run: the sandbox cannot start: {error}.") from None

    def check_write(self, workspace: Workspace, path: Path) -> None:
        """Raises ToolError if the sandbox keeps this path read-only.

        The innermost listed path decides. Letter case is ignored where that is safer.
        """
        target = real(path)
        folded = Path(str(target).casefold())
        bounds = [
            (len(place.parts), not is_writable)
            for place, is_writable in self._writability(workspace).items()
            if target.is_relative_to(place)
            or (not is_writable and folded.is_relative_to(str(place).casefold()))
        ]
        if max(bounds, default=(0, True))[1]:
            message = f"The sandbox keeps {workspace.label(path)} read-only."
            raise ToolError("sandbox", message)

    def seatbelt_profile(self, workspace: Workspace) -> str:
        """Returns the profile for macOS, in which later rules win."""
        rules = [
            "(version 1) (allow default) (deny file-write*) (deny network*)",
            "(deny appleevent-send) (deny lsopen) (deny job-creation)",
            '(allow file-write* (regex #"^/dev/(null|zero|tty|stdout|stderr|fd/[0-9]+)$"))',
            # The extension marks the terminals that the command opened, and not the user's others.
            '(allow file-write* (literal "/dev/ptmx"))',
            '(allow file-write* (require-all (regex #"^/dev/ttys[0-9]+$")'
            ' (extension "com.apple.sandbox.pty")))',
            f'(allow file-write* (regex #"{MKTEMP_PATHS}"))',
        ]
        if self.has_network:
            rules += [
                '(allow network* (local ip "*:*") (remote ip "*:*"))',
                '(allow network-outbound (literal "/private/var/run/mDNSResponder"))',
            ]
        for place, is_writable in (self._writability(workspace) | {self.scratch: True}).items():
            verb = "allow" if is_writable else "deny"
            rules.append(f"({verb} file-write* (subpath {_quoted(place)}))")
            if is_writable:  # renaming it would free what it holds
                rules.append(f"(deny file-write-unlink (literal {_quoted(place)}))")
        return "\n".join(rules)

    def advice_on(self, output: str) -> str:
        """A note for a command whose write to /tmp was refused, as only Seatbelt does."""
        refusals = (line for line in output.splitlines() if "not permitted" in line)
        is_refused = self.program == "sandbox-exec" and re.search(TMP_PATH, "\n".join(refusals))
        return "[The sandbox keeps /tmp read-only. Use $TMPDIR.]" if is_refused else ""

    def close(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        for place in self._placeholders:
            with suppress(OSError):
                place.rmdir()

    def _writability(self, workspace: Workspace) -> dict[Path, bool]:
        """Returns paths, outermost first, and whether each may be written."""
        bounds = dict.fromkeys(workspace.folders, self.may_write)
        if self.may_write:
            for git in (folder / ".git" for folder in workspace.folders):
                if git.exists() and workspace.contains(git):
                    bounds[real(git)] = git.is_dir()  # a mount of its own cannot be renamed
            kept = (real(place) for place in _protected(workspace) if workspace.contains(place))
            bounds |= dict.fromkeys(kept, False)
        return dict(sorted(bounds.items()))

    def _bubblewrap_flags(self, workspace: Workspace) -> Iterator[str]:
        yield from ("--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL")
        yield from () if self.has_network else ["--unshare-net"]
        yield from ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run")
        yield from ("--bind", str(self.scratch), "/tmp", "--setenv", "TMPDIR", "/tmp")
        needed = (*self.shown, *map(Path, NEEDED_FROM_PRIVATE), real(Path(NEEDED_FROM_PRIVATE[0])))
        hidden = (p for p in needed if any(private in p.parents for private in PRIVATE))
        if self.may_write:
            self._make_placeholders(workspace)
        bounds = dict.fromkeys((p for p in hidden if not workspace.contains(p)), False)
        for place, is_writable in sorted((bounds | self._writability(workspace)).items()):
            if place.exists():
                yield from ("--bind" if is_writable else "--ro-bind", str(place), str(place))

    def _make_placeholders(self, workspace: Workspace) -> None:
        for place in (workspace.root / name for name in RESERVED):
            can_be_made = place.parent.is_dir() and os.access(place.parent, os.W_OK)
            if can_be_made and not os.path.lexists(place):
                place.mkdir(exist_ok=True)
                self._placeholders.add(place)


def _protected(workspace: Workspace) -> Iterator[Path]:
    yield from user_folders()
    for folder in workspace.folders:
        yield from (folder / name for name in (*RESERVED, *READ_ONLY))
        for name in ("config", "hooks"):
            yield from folder.glob(f".git/modules/*/{name}")


def _quoted(place: Path) -> str:
    return json.dumps(str(place), ensure_ascii=False)
