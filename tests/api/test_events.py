import asyncio
import socket
import threading

from lattice.contracts.effects import Address
from lattice.runtime.driving.streaming import TokenHub
from lattice.server.api.routes import events
from tests.api.desk import act, await_calls, frames, open_gate, refusal, settled, start
from tests.api.serving import TOKEN

WRITE = """
nodes:
  reply: {op: LLM_WRITE, input: Hello, instruction: Thank them., max_words: 6, out: $vars.reply}
output: $vars.reply
"""


def follow(desk, run_id, **options):
    return desk.api.stream("GET", f"/runs/{run_id}/events", **options)


def test_a_dropped_stream_resumes_with_no_gap_and_no_repeat(desk):
    run_id = start(desk, "hold.yaml", gate="dropped")
    await_calls(desk, "dropped")
    with follow(desk, run_id) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        first = next(frames(reply))
    with follow(desk, run_id, headers={"last-event-id": str(first[0])}) as reply:
        open_gate(desk, "dropped")
        *rest, end = frames(reply)
    assert [number for number, _ in (first, *rest)] == list(range(len(rest) + 1))
    assert (first[1]["kind"], rest[-1][1]["kind"]) == ("run_started", "run_status")
    assert end == ("end", {"status": "completed"})


def test_a_stream_ends_when_its_run_must_wait_and_can_be_picked_up(desk):
    run_id = start(desk, "ask.yaml")
    with follow(desk, run_id) as reply:
        *before, end = frames(reply)
    assert end == ("end", {"status": "waiting"})
    act(desk, run_id, "cancel")
    with follow(desk, run_id, params={"after": before[-1][0]}) as reply:
        first, *_, end = frames(reply)
    assert (first[0], end[1]) == (len(before), {"status": "cancelled"})


def test_a_long_run_is_sent_whole(desk):
    body = "{nodes: {d: {op: TOOL_CALL, tool: double, args: {n: $tmp.item}, out: $tmp.d}}"
    each = f"{{op: MAP, over: {list(range(90))}, body: {body}, output: $tmp.d}}, out: $vars.all}}"
    desk.project.workflow(f"nodes:\n  each: {each}\noutput: $vars.all", "long")
    with follow(desk, desk.run("long.yaml")["run_id"]) as reply:
        *sent, _ = frames(reply)
    assert [number for number, _ in sent] == list(range(len(sent)))
    assert len(sent) > 200
    assert sent[-1][1]["data"] == {"status": "completed"}


def test_tokens_are_provisional_until_their_verdict(desk, desk_model):
    wordy, brief = "Thank you so very much for writing to us.", "Thanks!\n\ndata: kindly"
    replies, is_followed = iter([wordy, brief]), threading.Event()
    desk_model.answer = lambda _: is_followed.wait(50) and next(replies)
    desk.project.workflow(WRITE, "write")
    attempts, verdicts = {}, []
    with follow(desk, start(desk, "write.yaml"), params={"only": "tokens"}) as reply:
        is_followed.set()
        *tokens, end = frames(reply)
    for name, token in tokens:
        assert (name, token["step"]) == ("token", "reply")
        attempts[token["attempt"]] = attempts.get(token["attempt"], "") + token["text"]
        verdicts += [token["kind"]] if token["kind"] != "text" else []
    assert list(attempts.values()) == [wordy, brief]
    assert (verdicts, end[1]["status"]) == (["discarded", "committed"], "completed")


def test_a_client_that_reads_nothing_does_not_hold_up_its_run(desk, desk_model):
    is_followed = threading.Event()
    desk_model.answer = lambda _: is_followed.wait(50) and "word " * 600
    desk.project.workflow(WRITE.replace("max_words: 6", "max_words: 1000"), "wordy")
    run_id = start(desk, "wordy.yaml")
    request = f"GET /api/runs/{run_id}/events HTTP/1.1\r\nHost: localhost\r\n"
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        deaf.connect(("127.0.0.1", desk.api.base_url.port))
        deaf.sendall(f"{request}Authorization: Bearer {TOKEN}\r\n\r\n".encode())
        assert deaf.recv(12) == b"HTTP/1.1 200"
        is_followed.set()
        assert settled(desk, run_id)["status"] == "completed"


async def test_tokens_that_are_never_sent_neither_stall_the_model_nor_pile_up():
    """A socket's own buffers would hide this from a test of the server."""
    hub = TokenHub()
    tokens = events._Tokens(hub, "run")
    tokens.listen()
    await asyncio.sleep(0)
    draft = hub.open_reply("run", Address("reply", 0))
    async with asyncio.timeout(50):
        for _ in range(10_000):
            await draft.write("x" * 1000)
    assert tokens.has_overflowed
    assert len(tokens.frames()) < 5_000
    assert not hub.is_wanted("run")


def test_a_bad_place_or_run_is_refused_before_the_stream_begins(desk):
    assert refusal(desk.api.get("/runs/run_x/events")) == (404, "unknown_run")
    for place in ("x", "9" * 30):
        reply = desk.api.get("/runs/run_x/events", headers={"last-event-id": place})
        assert refusal(reply) == (422, "bad_request")
