import pytest

from vivace.core.errors import ConfigError
from vivace.core.events import ModelChanged
from vivace.shortcuts.guard import GuardedPlugin

from support.files import write
from support.server import ModelServer, say
from support.user import User


async def test_the_order_of_the_plugins(talk, project):
    rule = "---\npaths: src/**\n---\nUse tabs."
    write(project, {".lsp.json": {"python": {"command": "pylsp"}}, ".qwen/rules/a.md": rule})
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}
    plugins = talk(settings={"lsp": {"enabled": True}, "hooks": hooks}).session.conversation.plugins
    names = (
        f"({type(p.shortcut).__name__})" if isinstance(p, GuardedPlugin) else type(p).__name__
        for p in plugins
    )
    assert " ".join(names) == (
        "Recorder TranscriptWriter Meter ShortcutLogger "
        "ToolSet CallIdTracker TodoList LanguageServers McpServers "
        "StopOnDecline RoundLimit RepeatGuard FolderCheck "
        "SessionHooks TurnHooks CallHooks "
        "Preparer SkillRun SkillModel "
        "(RunAhead) (Trim) (Skip) (Diagnostics) (Recheck) (Briefing) (Attach) (Summarizing) "
        "(Warm) (BatchTracker) (LeanSummary) (Route) "
        "(Outbox) PathNotes Tasks FolderNotes (Finish) Compaction"
    )


async def test_a_change_of_model_that_fails_changes_nothing(talk, server):
    """The OpenAI key is only a flag's, so that an Anthropic primary has no key for its fallback."""
    with ModelServer() as other:
        entry = {"id": "claude", "baseUrl": other.url, "envKey": "KEY"}
        settings = {"modelProviders": {"anthropic": [entry]}, "env": {"KEY": "other-key"}}
        t = talk(settings=settings | {"modelFallbacks": "openai:spare"})
        with pytest.raises(ConfigError, match="OPENAI_API_KEY is not set"):
            await User(t).type("/model claude")
        assert "Model          m\n" in await User(t).type("/status")
        assert t.session.models.meter.endpoint.model == "m" and not t.of(ModelChanged)
        assert (await t.turn("Hello", say("Hi."))).answer == "Hi."
        assert server.requests[-1]["model"] == "m" and not other.requests
