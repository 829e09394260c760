"""Declares MCP servers, and reads what they have done."""

import subprocess
import sys
from pathlib import Path

import msgspec

from vivace.config.schema import McpServer
from vivace.features.mcp.manifest import (
    VERSION,
    McpManifest,
    ToolEntry,
    manifest_file,
    write_manifest,
)

from support.files import write

SERVER = [sys.executable, "-P", str(Path(__file__).with_name("mcp_server.py"))]


class Log:
    def __init__(self, folder):
        self.path = folder / "mcp.log"
        self.path.touch()
        self.env = {"MCP_LOG": str(self.path)}

    def stdio(self, **fields):
        return {"command": SERVER[0], "args": SERVER[1:], "env": self.env} | fields

    @property
    def lines(self):
        return self.path.read_text().splitlines()

    @property
    def pids(self):
        return [line.split()[1] for line in self.lines if line.startswith("pid ")]

    def living(self):
        words = ["ps", "-o", "stat=", "-p", ",".join(self.pids)]
        states = subprocess.run(words, capture_output=True, text=True).stdout.split()
        return [state for state in states if not state.startswith("Z")]


def cache(declared, project, tools):
    file = manifest_file(msgspec.convert(declared, McpServer), project)
    write_manifest(file, McpManifest(VERSION, tuple(tools)))
    return file


def crowd(home, project):
    """Ten servers of twenty tools each, all in the cache, and fifty skills."""
    servers = {f"server{n}": {"command": f"never-started-{n}"} for n in range(10)}
    field = {"type": "string", "description": "What this field means, at some length. " * 3}
    schema = {"type": "object", "properties": {f"field{n}": field for n in range(8)}}
    raw, about = msgspec.Raw(msgspec.json.encode(schema)), "Does one thing to a record. " * 10
    for declared in servers.values():
        cache(declared, project, (ToolEntry(f"update_record_{n}", about, raw) for n in range(20)))
    skill = "---\nname: skill-{0}\ndescription: Prepares report {0} from the records of the team.\n"
    skill += "---\nRead the records, and write the report.\n"
    skills = {f".vivace/skills/skill-{n}/SKILL.md": skill.format(n) for n in range(50)}
    write(home, skills | {".vivace/settings.json": {"mcpServers": servers}})
