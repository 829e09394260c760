"""Programs such as `npx` and `uv run`, which find a command and start it.

Only deny and ask rules see through them. Their options are many and keep changing, so the word
after an unknown option is taken both as its value and as the command.
"""

import re
from collections.abc import Iterator, Sequence

from vivace.permissions.shell.words import Word
from vivace.permissions.shell.wrappers import Inner

# The words before the command. `_` is any one word, such as a container's name.
LAUNCHERS = (
    *("npx", "pnpx", "bunx", "uvx", "corepack", "yarn", "pnpm", "bun", "xcrun", "xvfb-run"),
    *("npm exec", "npm x", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "yarn run", "bun x"),
    *(f"{tool} run" for tool in ("uv", "poetry", "pipenv", "pipx", "pdm", "hatch", "rye", "pixi")),
    *(f"{tool} run" for tool in ("conda", "mamba", "micromamba", "devbox", "doppler", "op", "bun")),
    *(f"{tool} exec" for tool in ("bundle", "composer", "rbenv", "pyenv", "nodenv", "asdf", "fnm")),
    *(f"{tool} exec" for tool in ("mise", "stack", "cabal", "opam", "gem", "nvm")),
    *("uv tool run", "mise x", "volta run", "dotnet tool run", "go tool", "rustup run _"),
    *("dotenv", "dotenv run", "dotenvx run", "cross-env", "env-cmd", "direnv exec _"),
    *("nix develop", "nix shell _", "nix-shell", "coverage run", "chronic", "unbuffer", "parallel"),
    *(f"{tool} {job} _" for tool in ("docker", "podman") for job in ("exec", "run")),
    *(f"docker{gap}compose {job} _" for gap in " -" for job in ("exec", "run")),
    *("kubectl exec _", "aws-vault exec _"),
)
SWITCHES = "-q -y -it --yes --quiet --frozen --locked --no-sync --no-install --offline --rm"
LINE_OPTIONS = ("-c", "--call", "--run", "--command")  # their value may be a line for a shell
PYTHON = r"(?:python|pypy)[\d.]*|py"


def launched_by(words: Sequence[Word]) -> list[Inner]:
    """Returns each command that this one may launch."""
    name, rest = words[0].text.rpartition("/")[2], words[1:]
    if re.fullmatch(PYTHON, name):
        return _module(rest)
    found: list[Inner] = []
    for steps in (launcher.split() for launcher in LAUNCHERS if launcher.split()[0] == name):
        starts = {0}
        for step in steps[1:]:
            places = (at for start in starts for at in _operands(rest, start))
            starts = {at + 1 for at in places if step in ("_", rest[at].text)}
        places_found = {at for start in starts for at in _operands(rest, start)}
        found += [_command(rest, at) for at in sorted(places_found)]
    return found


def _operands(words: Sequence[Word], start: int) -> Iterator[int]:
    """Yields each position at which the next operand may be, and the one after a `--`."""
    may_be_value = False
    for position in range(start, len(words)):
        text = words[position].text
        if text.startswith("-"):
            may_be_value = text != "--" and "=" not in text and text not in SWITCHES.split()
            continue
        yield position
        is_tool_version = words[position + 1 :][:1] and words[position + 1].text == "--"
        if not (may_be_value or (is_tool_version and "@" in text)):  # `mise x node@22 -- npm`
            return
        may_be_value = False


def _command(words: Sequence[Word], position: int) -> Inner:
    name = words[position]
    if not name.is_literal:
        return words[position:]
    if position and words[position - 1].text in LINE_OPTIONS and " " in name.text:
        return name.text
    bare = re.sub(r"(?<=\w)(?:@|==)[^/]*$", "", name.text)  # without a package's version
    return [Word(bare, bare), *words[position + 1 :]]


def _module(words: Sequence[Word]) -> list[Inner]:
    """Returns what `python -m` runs."""
    rest = iter(words)
    for word in rest:
        if found := re.fullmatch(r"-[bBdEiIOPqsSuv]*m(.*)", word.text):
            inner = [Word(found[1], found[1]), *rest] if found[1] else list(rest)
            return [inner] if inner else []
        if word.text in ("-W", "-X"):
            next(rest, None)
        elif not word.text.startswith("-"):
            break
    return []
