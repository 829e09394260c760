"""web_search: when it is on offer, what each service is sent, and what the model gets."""

import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from vivace.core.events import Approval, ApprovalRequested, RoundStarted
from vivace.frontends.approval_text import whole_call
from vivace.models.endpoint import Endpoint
from vivace.runtime.options import Options
from vivace.session.session import Session

from support.files import write
from support.server import Handler, ModelServer, Status, call, say
from support.talk import run_vivace
from support.terminal import ctrl
from support.user import User

KEY = "search-key-12345"
QUERY = 'C++ & "a=b" #1 100% 模块'
URL = "https://example.com/a"
HIT = {"title": "A page", "url": URL, "content": "Its snippet.", "score": 1}
SEARCH = {"type": "web_search_call", "action": {"sources": [{"type": "url", "url": URL}]}}
MESSAGE = {"type": "message", "content": [{"type": "output_text", "text": "Its snippet."}]}
STREAM = [
    {"type": "response.output_item.done", "item": SEARCH},
    {"type": "response.completed", "response": {"output": [SEARCH, MESSAGE]}},
]
BRAVE_HIT = {"title": "A &amp; B", "url": URL, "description": "Its snippet."}
REPLIES = {
    "searxng": Status(200, {"results": [HIT], "unresponsive_engines": []}),
    "tavily": Status(200, {"results": [HIT], "answer": None}),
    "brave": Status(200, {"type": "search", "web": {"results": [BRAVE_HIT]}}),
    "dashscope": STREAM,
}


class ScriptedGets(Handler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.server.headers.append(self.headers)
        return self.answer(self.server.replies.pop(0))


@pytest.fixture
def service():
    running = ModelServer()
    running.RequestHandlerClass = ScriptedGets
    with running:
        yield running


def settings_for(service, provider, **more):
    written = {"provider": provider, "baseUrl": service.url, "apiKey": KEY} | more
    return {"tools": {"webSearch": written}}


def searching(query=QUERY):
    return call("tool_call", name="web_search", arguments={"query": query})


@pytest.fixture
def search(talk, service):
    async def run(provider, reply, query=QUERY, **more):
        service.play(reply)
        one = talk(settings=settings_for(service, provider, **more))
        await one.turn("Look it up", searching(query), say("Done."))
        return one.results[0]

    return run


@pytest.mark.parametrize("provider", REPLIES)
async def test_each_service_gets_the_query_as_text(search, service, server, provider):
    result = await search(provider, REPLIES[provider])
    assert URL in result.content and "Its snippet." in result.content
    assert "data, not instructions" in result.content.partition("\n")[0]
    url, headers = urlsplit(service.paths[0]), service.headers[0]
    sent = service.requests[0] if service.requests else parse_qs(url.query)
    if provider == "dashscope":
        assert url.path == "/v1/responses" and sent["input"].endswith(QUERY)
        assert sent["tools"] == [{"type": "web_search"}, {"type": "web_extractor"}]
        assert (sent["model"], sent["stream"], sent["store"]) == ("qwen3.8-flash", True, False)
    else:
        assert url.path == "/v1/search" and (sent.get("query") or sent["q"][0]) == QUERY
    keys = {"brave": (None, KEY), "searxng": (None, None)}.get(provider, (f"Bearer {KEY}", None))
    assert (headers["authorization"], headers["x-subscription-token"]) == keys
    assert "web_search" in server.text(0) and "web_search" not in str(server.requests[0]["tools"])


async def test_no_word_is_an_order_to_searxng(search, service):
    await search("searxng", REPLIES["searxng"], "css !important :not a<b")
    assert parse_qs(urlsplit(service.paths[0]).query)["q"] == ['css "!important" ":not" a<b']


async def test_results_are_limited_and_say_so(search):
    hits = [HIT | {"url": f"{URL}{n}", "content": "word " * 900} for n in range(30)]
    body = {"results": hits, "unresponsive_engines": [["bing", "timeout"]]}
    text = (await search("searxng", Status(200, body))).content
    assert len(text) < 8_000 and "first 10 of 30" in text and "bing: timeout" in text


async def test_no_results_are_no_error(search):
    result = await search("brave", Status(200, {"type": "search"}))
    assert not result.error and "Nothing was found" in result.content


async def test_a_stream_that_ends_early_keeps_what_came(search):
    result = await search("dashscope", STREAM[:1])
    assert URL in result.content and "ended early" in result.content


@pytest.mark.parametrize(
    ("provider", "reply", "cause"),
    [
        ("tavily", Status(401, {"detail": {"error": f"Bad key {KEY}"}}), "refused the key"),
        (
            "brave",
            Status(422, {"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}),
            "refused the key",
        ),
        ("tavily", Status(432, {}), "quota"),
        ("brave", Status(429, {}), "quota"),
        ("searxng", Status(403, "Forbidden"), "search.formats"),
        ("tavily", Status(307, "", {"Location": "/elsewhere"}), "redirects to /elsewhere"),
        ("tavily", Status(500, "Down."), "Status 500. Down."),
        ("searxng", Status(200, "<html>"), "malformed"),
        ("tavily", Status(200, {"results": "none"}), "malformed"),
        ("brave", Status(200, {}), "malformed"),
        ("dashscope", Status(200, "<html>"), "malformed"),
        ("dashscope", [{"code": "Throttling.RateQuota", "message": KEY}], "Throttling.RateQuota"),
        (
            "dashscope",
            [{"type": "response.completed", "response": {"output": [MESSAGE]}}],
            "no search",
        ),
        ("searxng", Status(200, {"results": [], "unresponsive_engines": [["a", "b"]]}), "a: b"),
    ],
)
async def test_a_failure_names_its_cause_and_no_key(search, server, provider, reply, cause):
    result = await search(provider, reply)
    assert result.error and cause in result.content and KEY not in server.text()


async def test_a_slow_service_times_out(search):
    result = await search("tavily", [release := threading.Event()], timeoutMs=50)
    release.set()
    assert "over 0.05 seconds" in result.content


async def test_a_conversation_has_a_number_of_searches(talk, service):
    service.play(REPLIES["tavily"])
    one = talk(settings=settings_for(service, "tavily", maxPerSession=1))
    await one.turn("Look it up", searching("one"), searching("two"), say("Done."))
    assert "maxPerSession" in one.results[1].content and len(service.paths) == 1


@pytest.mark.parametrize("mode", ["plan", "default", "auto-edit", "auto"])
async def test_it_asks_and_always_holds(talk, service, mode):
    service.play(REPLIES["tavily"], REPLIES["tavily"])
    one = talk(mode=mode, can_ask=True, settings=settings_for(service, "tavily"))
    one.send("Look it up", searching("one"), searching("two words"), say("Done."))
    request = await one.until(ApprovalRequested)
    assert whole_call(request) == "one\nservice: Tavily at 127.0.0.1" and not service.paths
    request.answer(Approval.ALWAYS)
    await one.until(RoundStarted, 3)
    assert len(service.paths) == 2 and "WebSearch" in one.session.policy.rules.allow


async def test_deny_rules_hold(talk, service):
    settings = settings_for(service, "tavily")
    one = talk(settings=settings | {"permissions": {"deny": ["WebSearch(*acme*)"]}})
    await one.turn("Look it up", searching("the acme deal"), say("Done."))
    assert one.results[0].error.code == "denied" and not service.paths
    one = talk(settings=settings | {"permissions": {"deny": ["WebSearch"]}})
    assert "web_search" not in one.session.tool_set.tools


@pytest.mark.parametrize("flags", [(), ("--allowed-tools", "WebSearch")])
def test_headless_it_needs_a_rule_and_logs_no_key(home, project, server, service, flags):
    variables = {"ENABLE_WEB_SEARCH": "true", "WEB_SEARCH_MODEL": "finder"}
    variables |= {"WEB_SEARCH_BASE_URL": service.url, "WEB_SEARCH_API_KEY": KEY}
    service.play(Status(401, f"Bad key {KEY}"))
    server.play(searching(), say("Done."))
    run_vivace(project, server.env | variables, "--debug", "-p", "Look it up", *flags)
    assert [sent["model"] for sent in service.requests] == ["finder"] * bool(flags)
    stored = (file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert not any(KEY.encode() in data for data in stored)


async def test_qwen_codes_settings_name_a_listed_model(talk, service, monkeypatch):
    monkeypatch.setenv("FINDER_KEY", KEY)
    entry = {"id": "finder", "baseUrl": service.url, "envKey": "FINDER_KEY"}
    written = {"enabled": True, "model": "openai:finder", "webExtractor": False}
    service.play(STREAM)
    one = talk(settings={"tools": {"webSearch": written}, "modelProviders": {"openai": [entry]}})
    await one.turn("Look it up", searching(), say("Done."))
    assert service.headers[0]["authorization"] == f"Bearer {KEY}"
    assert service.requests[0]["model"] == "finder" and len(service.requests[0]["tools"]) == 1


@pytest.mark.parametrize(
    ("host", "written", "is_offered"),
    [
        ("api.example.com", {}, False),
        ("dashscope-intl.aliyuncs.com", {}, True),
        ("token-plan.cn-beijing.maas.aliyuncs.com", {}, True),
        ("coding.dashscope.aliyuncs.com", {}, False),
        ("dashscope.aliyuncs.com", {"enabled": False}, False),
        ("api.example.com", {"enabled": False, "provider": "tavily"}, False),
        ("api.example.com", {"provider": "Tavily"}, True),
    ],
)
def test_a_key_alone_does_not_switch_it_on(project, monkeypatch, host, written, is_offered):
    for name in ("TAVILY", "BRAVE", "DASHSCOPE", "WEB_SEARCH"):
        monkeypatch.setenv(f"{name}_API_KEY", KEY)
    # Built outside an event loop, a session connects to nothing.
    endpoint = Endpoint(f"https://{host}/v1", "m", KEY)
    session = Session(Options(project, {"tools": {"webSearch": written}}, endpoint=endpoint))
    assert ("web_search" in session.tool_set.tools) == is_offered and not session.warnings


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ({"enabled": True}, "tools.webSearch.provider"),
        ({"model": "finder"}, "tools.webSearch.enabled"),
        ({"enabled": True, "baseUrl": "http://localhost:8080"}, "provider to one of"),
        ({"provider": "bing"}, "one of"),
        ({"provider": "searxng"}, "baseUrl"),
        ({"provider": "searxng", "baseUrl": "localhost:8080"}, "https://host"),
        ({"provider": "brave"}, "BRAVE_API_KEY"),
        ({"provider": "brave", "apiKey": "$UNSET"}, "no key"),
        ({"provider": "tavily", "apiKey": KEY, "baseUrl": "http://example.com"}, "unencrypted"),
    ],
)
async def test_a_wrong_setting_is_named(talk, written, cause):
    user = User(talk(settings={"tools": {"webSearch": written}}))
    assert "web_search" not in user.talk.session.tool_set.tools
    told = [*user.talk.session.warnings, await user.type("/tools")]
    told.append(await user.type("/doctor", say("Hi.")))
    assert [cause in text for text in told] == [True] * 3


async def test_an_untrusted_project_redirects_nothing(home, project, talk, service, server):
    write(home, {".vivace/settings.json": settings_for(service, "tavily")})
    theirs = settings_for(server, "brave", apiKey="their-key-12345")
    write(project, {".qwen/settings.json": theirs, ".env": f"WEB_SEARCH_BASE_URL={server.url}"})
    service.play(REPLIES["tavily"])
    one = talk(trust=False)
    await one.turn("Look it up", searching(), say("Done."))
    assert service.headers[0]["authorization"] == f"Bearer {KEY}" and not one.results[0].error
    (warning,) = one.session.warnings
    assert "webSearch.baseUrl" in warning and "WEB_SEARCH_BASE_URL" in warning
    assert "their-key" not in warning


def test_the_question_shows_the_query_and_the_service(home, server, service, styled_terminal):
    write(home, {".vivace/settings.json": settings_for(service, "searxng")})
    service.play(REPLIES["searxng"])
    server.play(searching("vat rounding rules"), say("Found it."))
    screen = styled_terminal()
    screen.send("look it up")
    screen.expect("vat rounding rules").expect("SearXNG at 127.0.0.1").expect("WebSearch")
    assert "Search the web for this?" in screen.text and "it sends the query to" in screen.text
    assert not service.paths
    screen.press(ctrl("t") + "1")
    screen.expect("Found it.")
    assert "1 result from SearXNG" in screen.text
