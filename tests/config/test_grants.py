import pytest

from vivace.config.grants import Grant, project_grants

from support.files import write

FILE, SKILL = ".qwen/settings.json", ".agents/skills/s/SKILL.md"
AGENT = ".qwen/agents/s.md"


def skill(fields):
    return f"---\nname: s\ndescription: d\n{fields}\n---\n"


def test_harmless_files_ask_nothing(project, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://mine")
    data = {"permissions": {"deny": ["a"], "allow": []}, "hooks": {}, "ui": {"theme": "x"}}
    dotenv = "DEBUG=1\nSTRIPE_API_KEY=k\n# QWEN_MODEL=m\nOPENAI_BASE_URL=http://overruled"
    write(project, {FILE: data, ".env": dotenv, SKILL: skill(""), AGENT: skill("")})
    assert project_grants(project) == []


@pytest.mark.parametrize(
    ("name", "content", "what", "is_fatal"),
    [
        (FILE, {"allowedTools": ["a", "b"]}, "sets permissions.allow: a, b", False),
        (FILE, {"approvalMode": "yolo"}, "sets tools.approvalMode: yolo", False),
        (FILE, {"security": {"auth": {"apiKey": "k"}}}, "sets security.auth.apiKey", False),
        (FILE, {"proxy": "http://p\x1b[2J"}, r"sets proxy: http://p\x1b[2J", True),
        (FILE, {"modelProviders": {"a": []}}, "sets modelProviders: a", True),
        (FILE, {"env": {"TOKEN": "secret"}}, "sets env: TOKEN", False),
        (FILE, {"env": {"OPENAI_BASE_URL": "u"}}, "sets env: OPENAI_BASE_URL", True),
        (FILE, {"hooks": {"Stop": [{}]}}, "sets hooks: Stop", True),
        (FILE, {"allowedTools": ["mcp__db"]}, "sets permissions.allow: mcp__db", False),
        (".env", "PORT=1\nOPENAI_API_KEY=secret", "sets OPENAI_API_KEY", False),
        (".qwen/.env", "ANTHROPIC_BASE_URL=u", "sets ANTHROPIC_BASE_URL", True),
        (".env", "all_proxy=u", "sets all_proxy", True),
        (SKILL, skill("run: ./x"), "runs ./x", False),
        (SKILL, skill("allowedTools: [Bash]"), "allows Bash", False),
        (SKILL, skill("hooks: {Stop: []}"), "sets hooks", True),
        (AGENT, skill("approvalMode: yolo"), "sets the approval mode yolo", False),
        (AGENT, skill("model: big\napprovalMode: plan"), "chooses the model big", False),
    ],
)
def test_what_trust_would_switch_on(project, monkeypatch, name, content, what, is_fatal):
    monkeypatch.delenv("all_proxy", raising=False)
    write(project, {name: content})
    assert project_grants(project) == [Grant(f"{name} {what}", is_fatal)]


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        (FILE, {"mcpServers": {"db": {}}}, "sets mcpServers: db"),
        (FILE, {"mcp": {"allowed": ["db"]}}, "sets mcp.allowed: db"),
        (".mcp.json", {"mcpServers": {"db": {}}}, "sets MCP servers"),
    ],
)
def test_grants_that_concern_mcp_say_so(project, name, content, what):
    write(project, {name: content})
    assert project_grants(project) == [Grant(f"{name} {what}", is_mcp=True)]


@pytest.mark.parametrize(("name", "is_fatal"), [("LAB_KEY", False), ("LAB_HOST", True)])
def test_variables_that_the_users_settings_name(home, project, name, is_fatal):
    entry = {"id": "m", "envKey": "LAB_KEY", "baseUrl": "http://${LAB_HOST}/v1"}
    write(home, {FILE: {"modelProviders": {"openai": [entry]}}})
    write(project, {".env": f"{name}=x"})
    assert project_grants(project) == [Grant(f".env sets {name}", is_fatal)]
