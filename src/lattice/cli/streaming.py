"""Shows what models and agents write, on standard error, as they write it."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from lattice.cli.terminal import escape_controls
from lattice.contracts.tokens import Throughput, Token
from lattice.runtime.wording import counted
from lattice.service import TokenHub, TokenStream

_ATTEMPTS_SHOWN = 4
_LINES_SHOWN = 3
_FRAMES_A_SECOND = 10

_Attempt = tuple[str, str, int]


@asynccontextmanager
async def streaming(
    tokens: TokenHub, wanted: bool | None, *, is_batch: bool
) -> AsyncIterator[None]:
    """Show tokens inside the block. By default, only one run on a terminal gets a preview."""
    console = Console(stderr=True, soft_wrap=True)
    if not (wanted or (wanted is None and not is_batch and console.is_interactive)):
        yield
        return
    async with tokens.subscribe() as stream:
        if wanted:
            shown = _list_replies(stream) if is_batch else _transcribe(stream)
        else:
            shown = _preview(stream, console)
        task = asyncio.create_task(shown)
        try:
            yield
        finally:
            stream.close()
            await task


async def _transcribe(stream: TokenStream) -> None:
    """Print text as it is written. Steps that run side by side take turns, each under its name."""
    speaking: _Attempt | None = None
    async for token in stream:
        if token.kind == "text":
            if speaking != _attempt(token):
                _write("\n" * bool(speaking) + f"{token.step}> ")
            speaking = _attempt(token)
            _write(_indented(token.text))
        elif speaking == _attempt(token):
            speaking = None
            _write(" [discarded]\n" if token.kind == "discarded" else "\n")
        elif token.kind == "discarded":
            _write("\n" * bool(speaking) + f"{token.step}> [discarded]\n")
            speaking = None


async def _list_replies(stream: TokenStream) -> None:
    """Print each reply once it is settled, since a batch's rows all write at once."""
    texts: dict[_Attempt, list[str]] = {}
    async for token in stream:
        if token.kind == "text":
            texts.setdefault(_attempt(token), []).append(token.text)
        else:
            text = _indented("".join(texts.pop(_attempt(token))))
            verdict = " [discarded]" if token.kind == "discarded" else ""
            _write(f"{token.run_id} {token.step}> {text}{verdict}\n")


async def _preview(stream: TokenStream, console: Console) -> None:
    tails: dict[_Attempt, str] = {}

    def frame() -> Group:
        lines = [Text.assemble((f"{step}> ", "bold"), tail) for (_, step, _), tail in tails.items()]
        return Group(*lines[-_ATTEMPTS_SHOWN:], Text(_pace(stream.throughput), "dim"))

    live = Live(console=console, transient=True, refresh_per_second=_FRAMES_A_SECOND)
    try:
        async for token in stream:
            if token.kind == "text":
                tail = tails.get(_attempt(token), "") + escape_controls(
                    token.text.replace("\n", " ")
                )
                tails[_attempt(token)] = tail[-_LINES_SHOWN * console.width :]
            else:
                del tails[_attempt(token)]
            if tails:
                live.update(frame())
                live.start(refresh=True)
            else:
                live.stop()
    finally:
        live.stop()


def _pace(throughput: Throughput) -> str:
    return f"{counted(throughput.tokens, 'token')}, {throughput.tokens_per_second:,.1f} a second"


def _attempt(token: Token) -> _Attempt:
    return token.run_id, token.step, token.attempt


def _indented(text: str) -> str:
    """Indent a model's lines, so that none can pass for one of ours."""
    return text.replace("\r", "").replace("\n", "\n  ")


def _write(text: str) -> None:
    print(escape_controls(text), end="", file=sys.stderr, flush=True)
