import asyncio

import pytest

from vivace.core.events import Retrying
from vivace.core.messages import ToolMessage, UserMessage
from vivace.core.model import Request
from vivace.models.endpoint import Network

from support.network import Relay, socket_beside, socket_server, tls_context
from support.server import CUT
from support.wires import KEY, Look, check_with_sdk, client_of, ignore, of, responses_reply

GO = UserMessage("go", "Notes.")


@pytest.fixture
async def socket(server):
    async with socket_beside(server) as running:
        yield running


def client_for(socket, **fields):
    return client_of(socket, "openai-responses", "openai", "gpt-6", **fields)


async def ask(client, *messages, emit=ignore, **wishes):
    return await client.reply(Request("s", [Look()], messages, **wishes), emit)


async def test_only_new_items_are_sent_through_warming_and_side_requests(socket, server):
    client, replies = client_for(socket), [responses_reply(), responses_reply("So.", [{}], "hm")]
    socket.play(*replies, responses_reply("Done."))
    server.play(responses_reply("Aside."))
    await client.warm(Request("s", [Look()], [UserMessage("", "Notes.")]))
    reply = await ask(client, GO)
    assert (await ask(client, UserMessage("sum up"), is_side=True)).text == "Aside."
    assert (await ask(client, GO, reply, ToolMessage(reply.calls[0].id, "seen"))).text == "Done."
    warming, first, second = socket.requests
    assert warming["generate"] is False and "generate" not in first
    assert [item["content"][0]["text"] for item in first["input"]] == ["go"]
    assert [item["output"] for item in second["input"]] == ["seen"]
    chain = [first["previous_response_id"], second["previous_response_id"]]
    assert chain == [events[-1]["response"]["id"] for events in replies]
    assert [c.request.headers["Authorization"] for c in socket.connections] == [f"Bearer {KEY}"]
    for message in socket.requests:
        check_with_sdk("websocket", message)
    await client.close()


async def test_a_history_that_has_changed_is_sent_whole(socket):
    client = client_for(socket)
    socket.play(responses_reply("One."), responses_reply("Two."))
    await ask(client, GO)
    await ask(client, UserMessage("rewound"))
    assert "previous_response_id" not in socket.requests[1]
    assert len(socket.requests[1]["input"]) == 2


@pytest.mark.parametrize(
    "lost", [[{"type": "error", "error": {"code": "previous_response_not_found"}}], [CUT]]
)
async def test_a_lost_chain_costs_one_round_by_http(socket, server, lost):
    client = client_for(socket)
    socket.play(responses_reply("One."), lost, responses_reply("Three."))
    server.play(responses_reply("Two."))
    history = [GO]
    for text in ("One.", "Two.", "Three."):
        history += [await ask(client, *history), UserMessage("more")]
        assert history[-2].text == text
    assert len(server.requests[0]["input"]) == 5
    assert (
        len(socket.requests[2]["input"]) == 7 and "previous_response_id" not in socket.requests[2]
    )


async def test_a_socket_that_keeps_breaking_gives_way_to_http(socket, server):
    socket.play(*[[*responses_reply("half")[:2], CUT]] * 2)
    server.play(responses_reply("whole"))
    events = []
    assert (await ask(client_for(socket), GO, emit=events.append)).text == "whole"
    assert len(of(events, Retrying)) == 2


async def test_a_redirect_is_not_followed_and_not_asked_for_again(server):
    handshakes = []

    def redirect(connection, request):
        handshakes.append(request.path)
        response = connection.respond(307, "")
        response.headers["Location"] = "/elsewhere"
        return response

    async with socket_beside(server, process_request=redirect) as socket:
        client = client_for(socket)
        server.play(responses_reply("One."), responses_reply("Two."))
        assert [(await ask(client, GO)).text for _ in range(2)] == ["One.", "Two."]
    assert handshakes == ["/v1/responses"]


async def test_a_busy_socket_delays_nothing_and_a_cancelled_reply_leaks_nowhere(socket, server):
    client, gate, begun = client_for(socket), asyncio.Event(), asyncio.Event()
    stale = responses_reply("Stale.")
    socket.play([*stale[:2], gate, *stale[2:]], responses_reply("Fresh."))
    server.play(responses_reply("Beside."))
    task = asyncio.create_task(ask(client, GO, emit=lambda _: begun.set()))
    await begun.wait()
    assert (await ask(client, GO)).text == "Beside."
    task.cancel()
    await asyncio.wait([task])
    gate.set()
    assert (await ask(client, GO)).text == "Fresh."
    assert len(socket.connections) == 2


async def test_the_socket_goes_through_the_proxy_and_trusts_the_custom_ca(tmp_path):
    async with (
        socket_server(ssl=tls_context(tmp_path / "ca.pem")) as socket,
        Relay(lambda _: socket.port) as proxy,
    ):
        socket.play(responses_reply("Safe."))
        network = Network(f"http://{proxy.address}", ca_files=(str(tmp_path / "ca.pem"),))
        client = client_for(socket, network=network)
        assert (await ask(client, GO)).text == "Safe."
        await client.close()
    assert proxy.heads[0].startswith("CONNECT") and KEY not in proxy.heads[0]


@pytest.mark.parametrize("error_type", [ValueError, TimeoutError, OSError])
async def test_a_listener_s_exception_is_not_blamed_on_the_socket(socket, server, error_type):
    def listener(_event):
        if not isinstance(_event, Retrying):
            raise error_type("from the listener")

    socket.play(responses_reply("One."))
    with pytest.raises(error_type, match="from the listener"):
        await ask(client_for(socket), GO, emit=listener)
    assert (len(socket.requests), len(server.requests)) == (1, 0)


async def test_a_frame_that_is_not_json_is_retried(socket):
    socket.play([b"{broken"], responses_reply("whole"))
    events = []
    assert (await ask(client_for(socket), GO, emit=events.append)).text == "whole"
    assert "cannot be read" in of(events, Retrying)[0].reason
