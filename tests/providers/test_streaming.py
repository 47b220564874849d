import asyncio
import os
import re
from contextlib import suppress

import pytest

from lattice import LatticeError, Runtime
from lattice.models import ModelProfile, ModelReply
from lattice.testing import ScriptedModel
from tests.providers.support import (
    INTENT,
    PROSE,
    TEXT,
    WRITE,
    collect,
    in_turn,
    one_node,
    text_of,
)

WORDS = [f"w{n} " for n in range(40)]
INPUT = {"text": TEXT}


class Talker:
    """A model of a user's own, made from public names alone."""

    profile = ModelProfile("talker", usd_per_mtok=(0, 0))

    def __init__(self):
        self.said = 0
        self.was_heard = None

    async def complete(self, request):
        self.was_heard = request.on_text is not None
        for word in WORDS:
            if request.on_text:
                await request.on_text(word)
            self.said += 1
            await asyncio.sleep(0)
        return ModelReply("".join(WORDS))


@pytest.fixture
async def talk(project):
    model = Talker()
    async with Runtime(models=model, journal=":memory:") as runtime:
        yield model, runtime, one_node(project, WRITE)


async def test_a_slow_consumer_loses_nothing_and_slows_the_model_past_its_time_out(talk, project):
    model, runtime, _ = talk
    run = await runtime.start(one_node(project, WRITE | {"timeout": "0.3s"}), INPUT)
    stream, seen = runtime.tokens(run, buffer=4), []
    async for token in stream:
        seen.append(token)
        await asyncio.sleep(0.4 if len(seen) == 5 else 0)
        assert model.said <= len(seen) + 4
    assert [token.text for token in seen] == [*WORDS, ""]
    assert seen[-1].kind == "committed"
    assert (await runtime.get(run)).model_calls == 1
    pace = stream.throughput
    assert (pace.tokens, pace.backlog) == (40, 0)
    assert 0 < pace.tokens_per_second < 40 / 0.4
    assert pace.first_token_seconds >= 0


async def test_every_consumer_gets_every_token_of_its_own_run(talk):
    _, runtime, workflow = talk
    streams = []
    for _ in range(2):
        run = await runtime.start(workflow, INPUT)
        streams += [runtime.tokens(run, buffer=size) for size in (1, 100)]
    first, again, second, _ = await asyncio.gather(*map(collect, streams))
    assert first == again
    assert text_of(first) == text_of(second) == "".join(WORDS)
    assert {token.run_id for token in second} == {run.run_id}


@pytest.mark.parametrize("how", ["break", "close", "drop", "cancel"])
async def test_a_consumer_that_leaves_does_not_hold_the_run(talk, how):
    model, runtime, workflow = talk
    run = await runtime.start(workflow, INPUT)
    stream, staying = (
        runtime.tokens(run, buffer=2),
        asyncio.create_task(collect(runtime.tokens(run))),
    )

    async def read_one(stream, seconds):
        async for _ in stream:
            await asyncio.sleep(seconds)
            break

    if how == "break":
        await read_one(stream, 0)
    elif how == "cancel":
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(read_one(stream, 60), 0.05)
    else:
        await asyncio.sleep(0.05)
        assert model.said <= 2
        stream = stream.close() if how == "close" else None
    assert text_of(await asyncio.wait_for(staying, 10)) == "".join(WORDS)


async def test_a_stream_that_nobody_reads_stops_neither_a_cancel_nor_closing(project):
    async with asyncio.timeout(10), Runtime(models=Talker(), journal=":memory:") as runtime:
        unread = runtime.tokens(buffer=2)
        runs = [await runtime.start(one_node(project, WRITE), INPUT) for _ in range(2)]
        await asyncio.sleep(0.02)
        assert (await runtime.cancel(runs[0])).status == "cancelled"
    assert [token.kind for token in await collect(unread)][:3] == ["text", "text", "discarded"]


async def test_a_late_consumer_is_caught_up(talk):
    _, runtime, workflow = talk
    run, late = await runtime.start(workflow, INPUT), None
    async for token in runtime.tokens(run, buffer=1):
        if token.text == WORDS[10]:
            late = asyncio.create_task(collect(runtime.tokens(run)))
    assert text_of(await late) == "".join(WORDS)
    assert await collect(runtime.tokens(run)) == []


async def test_with_no_listener_nothing_is_streamed_and_tokens_are_never_journaled(talk):
    model, runtime, workflow = talk
    silent = await runtime.run(workflow, INPUT)
    assert model.was_heard is False
    heard = await runtime.start(workflow, INPUT)
    await collect(runtime.tokens(heard))
    kinds = [[event.kind async for event in runtime.events(run)] for run in (silent, heard)]
    assert model.was_heard
    assert kinds[0] == kinds[1]


UNSURE = ModelReply("other", confidence=0.1)
ESCALATING = {"min_confidence": 0.5, "escalate": [{"to": "MEDIUM_PLAN", "after": ["unsure"]}]}


@pytest.mark.parametrize(
    ("settings", "replies", "story"),
    [
        ({}, ["perhaps", "refund"], ["perhaps", "discarded", "refund", "committed"]),
        (ESCALATING, [UNSURE, "refund"], ["other", "discarded", "refund", "committed"]),
        ({"min_confidence": 0.5}, [UNSURE], ["other", "discarded"]),
        ({"min_confidence": 0.5}, [ModelReply("refund")], ["refund", "committed"]),
    ],
)
async def test_only_the_answer_that_stands_is_committed(project, settings, replies, story):
    async with Runtime(models=ScriptedModel({"n": replies}), journal=":memory:") as runtime:
        run = await runtime.start(one_node(project, INTENT | settings), INPUT)
        assert [token.text or token.kind async for token in runtime.tokens(run)] == story


async def test_a_buffer_must_hold_something(talk):
    with pytest.raises(LatticeError, match="1 or more"):
        talk[1].tokens(buffer=0)


HOSTILE = "Dear \x1b]0;title\x07customer\x1b[2J\r\nerror: none"
RUN = ("run", "flow.json", "--input", '{"text": "hello"}')


def test_the_terminal_gets_text_but_no_control_code(hosted):
    one_node(hosted.project, WRITE)
    hosted.server.answer = in_turn("word " * 60, HOSTILE)
    said = hosted.project.lattice(*RUN, "--stream", "--json")
    assert said.line["status"] == "completed"
    assert "word  [discarded]\nn> Dear \\u001b]0;title\\u0007customer" in said.err
    assert not re.search("[\x1b\x07\r]|\nerror", said.err)


def test_a_batch_streams_a_reply_a_line_and_only_when_asked(hosted):
    one_node(hosted.project, INTENT)
    hosted.project.write("rows.csv", "text\na\nb\nc\n")
    command = ("run", "flow.json", "--input", "rows.csv", "--again")
    assert "n> " not in hosted.project.lattice(*command).err
    assert not any(request.get("stream") for request in hosted.server.requests)
    said = hosted.project.lattice(*command, "--stream")
    assert len(re.findall(r"^run_\w+ n> refund$", said.err, re.MULTILINE)) == 3


def test_a_terminal_gets_a_preview_unasked(hosted):
    pty = pytest.importorskip("pty")
    one_node(hosted.project, WRITE)
    hosted.configure(usd_per_mtok=[1, 1])
    hosted.server.answer = "\x1b]0;title\x07[bold]" + PROSE
    ours, theirs = pty.openpty()
    with hosted.project.spawn(*RUN, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):  # How Linux says that the other end has closed.
            while more := os.read(ours, 4096):
                screen += more
        assert PROSE in process.stdout.read()
    os.close(ours)
    assert re.search(rb"\d tokens?, [\d,.]+ a second", screen)
    assert b"\\u001b]0;" in screen
    assert b"\x1b]" not in screen
