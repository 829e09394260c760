"""Makes a run end in a value that fits the caller's JSON Schema."""

from pathlib import Path

import msgspec
from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from msgspec.structs import replace
from referencing import Registry

from vivace.core.errors import ConfigError, VivaceError
from vivace.core.gate import Verdict
from vivace.core.job import Job
from vivace.core.messages import Json
from vivace.core.text import ellipsized
from vivace.core.tool import Kind, Tool, ToolError, ToolResult
from vivace.core.turn import Batch, Plugin, Turn
from vivace.runtime.options import Options
from vivace.session.call_budget import FREE_TOOL as NAME
from vivace.workspace.reading import read_text

MAX_ERRORS = 10  # message to the model at once
MAX_ERROR_CHARS = 300


class StructuredOutput(Tool, Plugin):
    """The tool that takes the answer, and the plugin that ends the turn once it has."""

    name = NAME
    description = "Give the final answer. Call it last and alone; an answer in prose is a failure."
    main_only = True
    kind = Kind.READ  # it has no effects, so no mode asks about it

    def __init__(self, source: str) -> None:
        """`source` is the schema's JSON, or `@` and a file."""
        self.parameters = _schema(source)
        checker = validator_for(self.parameters, Draft202012Validator)
        try:
            checker.check_schema(self.parameters)
        except SchemaError as error:
            raise ConfigError(f"--json-schema: {error.json_path}: {error.message}.") from None
        # With a registry of its own, it fetches no $ref from the network.
        self._validator = checker(self.parameters, registry=Registry())
        self.value: Json | None = None

    def added_to(self, options: Options) -> Options:
        """Adds this tool to the options, and turns off shortcuts that could end the run early."""
        speed = options.settings.get("speed", {}) | {"skipRound": False, "experiment": ""}
        settings = options.settings | {"speed": speed | {"leanSummary": False, "finish": False}}
        return replace(options, tools=[*options.tools, self], settings=settings)

    async def run(self, arguments: Json) -> ToolResult:
        errors = self._validator.iter_errors(arguments)
        if problems := [f"{e.json_path}: {ellipsized(e.message, MAX_ERROR_CHARS)}" for e in errors]:
            if (more := len(problems) - MAX_ERRORS) > 0:
                problems[MAX_ERRORS:] = [f"[{more:,} more. Mend these to see them.]"]
            message = "\n".join(["That does not fit the schema:", *problems])
            raise ToolError("invalid_arguments", message)
        return ToolResult("Accepted.", details=arguments)

    async def before_call(self, batch: Batch, job: Job, verdict: Verdict) -> Verdict:
        if job.call.name != NAME and any(other.call.name == NAME for other in batch.jobs):
            raise ToolError("superseded", f"Not run: {NAME} must be called alone.")
        return verdict

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        for job in batch.jobs:
            if job.call.name == NAME and isinstance(job.result.details, dict):
                self.value = job.result.details
                turn.end("answered", msgspec.json.encode(self.value).decode())
                return

    def result(self) -> Json:
        if self.value is None:
            raise VivaceError(f"The run ended without the call to {NAME} that --json-schema needs.")
        return self.value


def _schema(source: str) -> Json:
    text = read_text(Path(source[1:]).expanduser()) if source.startswith("@") else source
    try:
        schema = msgspec.json.decode(text, type=Json)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise ConfigError(f"--json-schema takes a JSON object, or @ and a file. {error}.") from None
    types = schema.get("type", "object")
    if "object" not in (types if isinstance(types, list) else [types]):
        raise ConfigError("--json-schema must describe an object. Put other values inside one.")
    return schema
