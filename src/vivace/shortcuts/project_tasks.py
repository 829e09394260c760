"""Reads the tasks that a project defines for its task runners: npm, make, just, mise and so on."""

import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from vivace.core.tool import ToolError
from vivace.workspace.text_file import TextFile, read_bytes

MAX_MANIFEST_BYTES = 300_000
MAX_EXPANDED_CHARS, MAX_VALUE_CHARS = 10_000, 500  # beyond these, variables stay as they are
MISE_FOLDERS = ("mise-tasks", ".mise-tasks", "mise/tasks", ".mise/tasks", ".config/mise/tasks")

logger = logging.getLogger(__name__)


class Task(Struct, frozen=True):
    name: str
    script: str  # the shell lines that it runs
    needs: tuple[str, ...] = ()  # other tasks of the same runner that run with it


def read_tasks(folder: Path, runner: str) -> dict[str, tuple[Path, Task]]:
    """Returns the runner's tasks by name, each with its file. A broken file defines none."""
    tasks: dict[str, tuple[Path, Task]] = {}
    names, parse = RUNNERS[runner]
    for path in (folder / name for name in names):
        try:
            for task in parse(text) if (text := read_manifest(path)) else ():
                tasks.setdefault(task.name, (path, task))
        except (ValueError, TypeError, AttributeError, RecursionError):
            logger.debug("The tasks in %s cannot be read", path, exc_info=True)
    for top in (folder / name for name in MISE_FOLDERS if runner == "mise"):
        for path in sorted(filter(Path.is_file, top.rglob("*"))):
            name = ":".join(path.relative_to(top).with_suffix("").parts).removesuffix(":_default")
            tasks.setdefault(name, (path, _mise_file(name, read_manifest(path))))
    return tasks


def read_manifest(path: Path) -> str:
    """Returns the text of a small file, or nothing."""
    try:
        return TextFile(path, read_bytes(path, MAX_MANIFEST_BYTES)).text
    except ToolError:
        return ""


def _toml(text: str) -> Any:
    import tomllib

    return tomllib.loads(text)


def _json(text: str) -> Any:
    import jsonc  # type: ignore[import-untyped]

    return jsonc.loads(text)


def _json_scripts(text: str) -> Iterator[Task]:
    manifest = _json(text)
    scripts = manifest.get("scripts") or manifest.get("tasks") or {}
    for name, script in scripts.items():
        around = tuple(other for other in (f"pre{name}", f"post{name}") if other in scripts)
        yield Task(name, _script(script), around)


def _makefile(text: str) -> Iterator[Task]:
    text = text.replace("\\\n", " ")
    values = dict(re.findall(r"(?m)^(?:export )?(\w+)[ \t]*[:?]*=[ \t]*([^#\n]*)", text))
    values["MAKE"] = "make"

    def expanded(part: str) -> str:
        for _ in range(3):  # a value may hold variables too
            if len(part) <= MAX_EXPANDED_CHARS:
                part = re.sub(r"\$[({](\w+)[)}]", lambda m: _value(values, m[1], m[0]), part)
        return re.sub(r"\$\((\w+)\)", r"${\1}", part).replace("$$", "$")

    tasks: dict[str, Task] = {}
    body = r"(?:\n(?:\t.*|#.*|(?:ifn?eq|ifn?def|else|endif)\b.*|(?=\n)))*"
    rule = rf"(?m)^(\w[\w ./-]*)::?(?![:=])([^#;=\n]*)(?:;(.*)|#.*)?$({body})"
    for names, needs, inline, lines in re.findall(rule, text):
        script = expanded(_recipe([inline, *re.findall(r"(?m)^\t.*", lines)]))
        for name in names.split():  # a target may have several rules
            old = tasks.get(name, Task(name, ""))
            tasks[name] = Task(name, script or old.script, (*old.needs, *expanded(needs).split()))
    return iter(tasks.values())


def _justfile(text: str) -> Iterator[Task]:
    values = dict(re.findall(r"""(?m)^(?:export )?([\w-]+) *:= *["'](.*)["'] *$""", text))
    recipe = r"(?m)^@?([A-Za-z_][\w-]*)(?: [^:\n]*)?:(?!=)([^#\n]*).*((?:\n(?:[ \t].*|(?=\n)))*)"
    for name, needs, lines in re.findall(recipe, text.replace("\\\n", " ")):
        script = _without_templates(_recipe(lines.split("\n")), values)
        yield Task(name, script, tuple(re.findall(r"(?<![\w\"'-])[A-Za-z_][\w-]*", needs)))
    for alias, name in re.findall(r"(?m)^alias +([\w-]+) *:= *([\w-]+)", text):
        yield Task(alias, "", (name,))


def _mise(text: str) -> Iterator[Task]:
    for name, task in _toml(text).get("tasks", {}).items():
        table = task if isinstance(task, dict) else {"run": task}
        steps = _listed(table.get("run"))
        needs = [*_listed(table.get("depends")), *_listed(table.get("depends_post"))]
        for step in (step for step in steps if isinstance(step, dict)):
            needs += _listed(step.get("task") or step.get("tasks"))
        script = _script([step for step in steps if isinstance(step, str)] or table.get("file"))
        yield Task(name, _without_templates(script, {}), _names(needs))


def _mise_file(name: str, text: str) -> Task:
    needs = "".join(re.findall(r"(?m)^# ?\[?MISE\]? depends(?:_post)? *=(.*)", text))
    return Task(name, text, tuple(re.findall(r"[\w:*-]+", needs)))


def _taskfile(text: str) -> Iterator[Task]:
    import yaml

    try:
        manifest = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(error) from None
    values = {f".{k}": v for k, v in (manifest.get("vars") or {}).items() if isinstance(v, str)}
    for name, task in manifest.get("tasks", {}).items():
        table = task if isinstance(task, dict) else {"cmds": task}
        steps = _listed(table.get("cmds") or table.get("cmd"))
        calls = [step for step in steps if isinstance(step, dict) and "task" in step]
        script = _without_templates(_script([s for s in steps if s not in calls]), values)
        yield Task(str(name), script, _names([*_listed(table.get("deps")), *calls]))


def _tox(text: str) -> Iterator[Task]:
    if not re.search(r"(?m)^\[testenv", text):
        manifest = _toml(text) if "env" in text else {}
        tox = manifest.get("tool", {}).get("tox", manifest)
        for name, table in {"py": tox.get("env_run_base", {}), **tox.get("env", {})}.items():
            lines = [
                " ".join(word for word in words if isinstance(word, str))
                for words in table.get("commands", [])
            ]
            if lines:
                yield Task(name, _without_templates("\n".join(lines), {}))
        return
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error) from None
    for section in parser.sections():
        kind, _, name = section.partition(":")
        if kind == "testenv" and (script := parser[section].get("commands")):
            script = re.sub(r"(?m)^[\w!,{}-]+: |\\\n", " ", script.strip())  # "py312: pytest"
            yield Task(name or "py", _without_templates(script, {}))


def _pyproject(tool: str, key: str) -> Callable[[str], Iterator[Task]]:
    def parse(text: str) -> Iterator[Task]:
        tasks = _toml(text).get("tool", {}).get(tool, {}).get(key, {}) if tool in text else {}
        for name, task in tasks.items():
            table = task if isinstance(task, dict) else {}
            steps = _listed(table.get("sequence") or table.get("composite") or task)
            needs = [step for step in steps if isinstance(step, str) and step in tasks]
            needs = [step for step in needs if step != name]
            script = _script([step for step in steps if step not in needs])
            yield Task(name, _without_templates(script, {}), tuple(needs))

    return parse


def _recipe(lines: list[str]) -> str:
    """Joins the lines of a make or just recipe, without the marks that silence them."""
    return "\n".join(filter(None, (" ".join(line.split()).lstrip("@+-") for line in lines)))


def _without_templates(script: str, values: dict[str, str]) -> str:
    """Fills in the known {{variables}}, and drops the places for the caller's arguments."""
    script = re.sub(r"\{\{ *([^{}\n]*?) *\}\}", lambda m: _value(values, m[1], ""), script)
    return re.sub(r" ?\{(?:pos)?args(?::[^{}\n]*)?\}", "", script).strip()


def _value(values: dict[str, str], name: str, default: str) -> str:
    value = values.get(name, default).strip()
    return value if len(value) <= MAX_VALUE_CHARS else default


def _script(steps: Any) -> str:
    """Joins a command, a list of them, or tables that hold one."""
    lines = []
    for step in _listed(steps):
        if isinstance(step, dict):
            step = step.get("cmd") or step.get("shell") or step.get("command")
        lines.append(" ".join(word for word in _listed(step) if isinstance(word, str)))
    return "\n".join(lines)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _names(needs: list[Any]) -> tuple[str, ...]:
    names = (need.get("task") if isinstance(need, dict) else need for need in needs)
    return tuple(name for name in names if isinstance(name, str))


# For each runner, the files that it reads and their parser. npm stands for pnpm, yarn and bun too.
RUNNERS: dict[str, tuple[tuple[str, ...], Callable[[str], Iterator[Task]]]] = {
    "mise": (("mise.toml", ".mise.toml", ".config/mise.toml", ".config/mise/config.toml"), _mise),
    "just": (("justfile", "Justfile", ".justfile"), _justfile),
    "task": (("Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml"), _taskfile),
    "npm": (("package.json",), _json_scripts),
    "deno": (("deno.json", "deno.jsonc"), _json_scripts),
    "composer": (("composer.json",), _json_scripts),
    "make": (("GNUmakefile", "makefile", "Makefile"), _makefile),
    "poe": (("pyproject.toml",), _pyproject("poe", "tasks")),
    "pdm": (("pyproject.toml",), _pyproject("pdm", "scripts")),
    "tox": (("tox.ini", "tox.toml", "pyproject.toml"), _tox),
}
