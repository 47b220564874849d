"""Batches the replies that are under way, so that they share each pass through the model.

A pass reads all the weights from memory, which on a CPU takes as long as evaluating several tokens.
A reply mostly asks for a token or two at a time. So the next pass waits until every reply has
asked, and serves them all.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from lattice.models.local.prefix_cache import PrefixCache, TokenizedPrompt
from lattice.models.local.server import Forecast, LlamaServer

_LIKELY_REPLY_TOKENS = 384


@dataclass(slots=True)
class _Ask:
    """One reply's pending request for its next tokens."""

    tokens: list[int]
    forecast: asyncio.Future[Forecast]


class ForwardBatcher:
    """Collects replies' requests for next tokens, and serves them in one forward pass."""

    def __init__(self, server: LlamaServer, prefixes: PrefixCache, width: int) -> None:
        self._server = server
        self._prefixes = prefixes
        self._width = width
        self._asks: dict[TokenizedPrompt, _Ask | None] = {}
        """Every reply under way, oldest first. None while it works out what to ask next."""
        self._running: asyncio.Task[None] | None = None

    @contextmanager
    def joined(self, prompt: TokenizedPrompt) -> Iterator[None]:
        self._asks[prompt] = None
        try:
            yield
        finally:
            del self._asks[prompt]
            if self._running and not self._asks:
                self._running.cancel()  # Nobody is left to want its results.
            self._start_if_all_ask()

    async def forecast(self, prompt: TokenizedPrompt, reply: Sequence[int]) -> Forecast:
        ask = _Ask([*prompt.tokens, *reply], asyncio.get_running_loop().create_future())
        self._asks[prompt] = ask
        self._start_if_all_ask()
        return await ask.forecast

    def _start_if_all_ask(self) -> None:
        asks = {p: ask for p, ask in self._asks.items() if ask and not ask.forecast.done()}
        if asks and len(asks) == len(self._asks) and not self._running:
            self._running = asyncio.create_task(self._run(asks))
            self._running.add_done_callback(self._ended)

    def _ended(self, _: object) -> None:
        self._running = None
        self._start_if_all_ask()

    async def _run(self, asks: dict[TokenizedPrompt, _Ask]) -> None:
        sizes = dict(self._as_many_as_fit(asks))
        try:
            await self._prefixes.arrange(sizes)
            forecasts = await self._server.forecast([asks[prompt].tokens for prompt in sizes])
        except Exception as error:
            for prompt in sizes:
                if not asks[prompt].forecast.done():
                    asks[prompt].forecast.set_exception(error)
            return
        for prompt, forecast in zip(sizes, forecasts, strict=True):
            self._prefixes.note(prompt, forecast)
            if not asks[prompt].forecast.done():
                asks[prompt].forecast.set_result(forecast)

    def _as_many_as_fit(
        self, asks: dict[TokenizedPrompt, _Ask]
    ) -> Iterator[tuple[TokenizedPrompt, int]]:
        """Yield the oldest prompts that fit the context, each with the tokens to keep for it."""
        room = self._server.context_tokens
        for place, (prompt, ask) in enumerate(asks.items()):
            likely = len(prompt.tokens) + min(prompt.request.max_tokens, _LIKELY_REPLY_TOKENS)
            size = max(likely, len(ask.tokens) + 1)
            room -= size
            if place == self._width or (place and room < 0):
                return
            yield prompt, size
