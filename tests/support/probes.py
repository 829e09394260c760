"""Tools that record when they run."""

import asyncio

from vivace.core.tool import Kind, Tool, ToolResult


class Probe(Tool):
    """Records when each of its calls starts and ends."""

    description = "A probe."
    parameters = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}

    def __init__(self, name, kind, log):
        self.name, self.kind, self.log = name, kind, log

    async def run(self, arguments):
        self.log.append(f"+{arguments['n']}")
        await asyncio.sleep(arguments.get("wait", 0.02))
        self.log.append(f"-{arguments['n']}")
        if arguments.get("fails"):
            raise RuntimeError("broken")
        return ToolResult(f"did {arguments['n']}", skip_llm_round=arguments.get("skips", False))


def probes(log):
    return [Probe("look", Kind.READ, log), Probe("change", Kind.EXECUTE, log)]
