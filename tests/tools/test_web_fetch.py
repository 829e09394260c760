import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from vivace.tools.web_fetch import tool as web_fetch
from vivace.tools.web_fetch.guard import is_public

from support.network import tls_context
from support.server import call, say

HTML = {"content-type": "text/html; charset=gbk"}
PAGE = "<h1>标题</h1><script>hidden()</script><p>See <a href='b'>a_b</a>.</p>".encode("gbk")


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), SiteHandler)
        self.pages, self.requests, self.connections = {"/a": (200, HTML, PAGE)}, [], 0
        self.released = threading.Event()

    def url(self, path="/a", host="docs.test"):
        return f"http://{host}:{self.server_port}{path}"

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, *_):
        pass


class SiteHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        code, headers, body = self.server.pages[self.path]
        self.send_response(code)
        for header in headers.items():
            self.send_header(*header)
        self.send_header("content-length", 1 if body is None else len(body))
        self.end_headers()
        self.server.released.wait() if body is None else self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with Site() as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.released.set()
        running.shutdown()


@pytest.fixture
def fetch(talk, monkeypatch):
    """Every name stands for the test's own server, which only the pinned address can reach."""

    async def resolve(host):
        return [] if host == "unknown.test" else ["127.0.0.1"]

    async def fetch(url, allow=("WebFetch(docs.test)",), mode="default", deny=(), **arguments):
        one = talk(mode=mode, settings={"permissions": {"allow": [*allow], "deny": [*deny]}})
        await one.turn("go", call("web_fetch", url=url, prompt="x", **arguments), say("ok"))
        return one.results[0]

    monkeypatch.setattr(web_fetch, "resolve", resolve)
    return fetch


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1"),
        *("100.64.0.1", "224.0.0.1", "::", "::1", "fe80::1%eth0", "fd00::1", "fec0::1", "ff02::1"),
        *("::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::", "::127.0.0.1"),
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


def test_public_addresses():
    assert all(map(is_public, ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]))


async def test_a_page_comes_as_markdown_with_no_model_call_and_no_key(fetch, site, server):
    result = await fetch(site.url())
    assert result.content.endswith(f"# 标题\n\nSee [a_b]({site.url('/b')}).")
    assert len(server.requests) == 2
    assert "test-key" not in str(site.requests[0])


@pytest.mark.parametrize(("format", "text"), [("html", "<h1>标题</h1>"), ("text", "See a_b.")])
async def test_other_formats(fetch, site, format, text):
    assert text in (await fetch(site.url(), format=format)).content


@pytest.mark.parametrize("allow", [[], ["WebFetch"], ["WebFetch(*)"], ["WebFetch(test)"]])
@pytest.mark.parametrize("host", ["docs.test", "0x7f.1"])
async def test_a_private_address_needs_a_rule_for_that_host(fetch, site, allow, host):
    result = await fetch(site.url(host=host), allow, "yolo")
    assert result.error.code == "private_address"
    assert site.connections == 0


async def test_a_host_needs_permission(fetch, site):
    assert "it fetches from docs.test" in (await fetch(site.url(), [])).error.message
    assert site.connections == 0


async def test_each_host_of_a_redirect_is_judged(fetch, site):
    target, both = site.url(host="other.test"), ["WebFetch(docs.test)", "WebFetch(other.test)"]
    site.pages["/near"] = (301, {"location": "far"}, b"")
    site.pages["/far"] = (302, {"location": target}, b"")
    start = site.url("/near")
    assert (await fetch(start)).content.endswith(f"fetch {target}")
    assert (await fetch(start, both, deny=both[1:])).content.endswith(f"fetch {target}")
    assert (await fetch(start, mode="yolo")).error.code == "private_address"
    assert site.connections == 6
    assert "# 标题" in (await fetch(start, both)).content


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((302, {"location": "/a"}, b""), "redirects more than"),
        ((302, {"location": "file:///a"}, b""), "only http and https"),
        ((404, {}, b"gone"), "status 404. gone"),
        ((200, {"content-type": "image/png"}, b"\x89PNG"), "not text but image/png"),
        ((200, {"content-encoding": "gzip"}, gzip.compress(bytes(6_000_000))), "over the limit"),
    ],
    ids=["loop", "scheme", "status", "image", "size"],
)
async def test_failures_name_their_cause(fetch, site, page, cause):
    site.pages["/a"] = page
    assert cause in (await fetch(site.url())).error.message


@pytest.mark.parametrize("url", ["docs.test", "ftp://docs.test", "http://a:b@docs.test", ""])
async def test_a_bad_url(fetch, url):
    assert (await fetch(url)).error.code == "invalid_arguments"


async def test_a_page_that_never_ends(fetch, site, monkeypatch):
    monkeypatch.setattr(web_fetch, "MAX_SECONDS", 0.2)
    site.pages["/a"] = (200, {}, None)
    assert (await fetch(site.url())).error.code == "timeout"


async def test_a_long_and_deep_page_is_cut_and_saved(fetch, site, home):
    site.pages["/a"] = (200, HTML, b"<b>twenty characters..." * 3_000 + b"END")
    result = await fetch(site.url())
    assert result.is_partial and result.content.endswith("END") and len(result.content) < 41_000
    assert next(home.glob(".vivace/output/*/*")).read_text().endswith("END")


async def test_a_name_that_only_the_proxy_knows_needs_a_rule(fetch, site, monkeypatch):
    url = site.url(host="unknown.test")
    assert "has no address" in (await fetch(url, mode="yolo")).error.message
    monkeypatch.setenv("http_proxy", site.url("", "127.0.0.1"))
    site.pages[url] = (200, {}, b"by proxy")
    assert (await fetch(url, mode="yolo")).error.code == "denied"
    assert site.connections == 0
    assert "by proxy" in (await fetch(url, ["WebFetch(unknown.test)"])).content


async def test_https_with_the_users_ca(fetch, tmp_path, monkeypatch, site):
    site.socket = tls_context(tmp_path / "ca.pem").wrap_socket(site.socket, server_side=True)
    url, allow = site.url(host="127.0.0.1").replace("http", "https"), ["WebFetch(127.0.0.1)"]
    assert "certificate" in (await fetch(url, allow)).error.message
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "ca.pem"))
    assert "# 标题" in (await fetch(url, allow)).content
