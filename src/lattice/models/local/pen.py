"""Write a reply with a model, asking it only where there is a choice.

Text that has one way to go on is written without the model, and costs only its share of the next
prompt. Where there are several ways, each is weighed by all the tokens that lead into it, so no
way gains from how it happens to be tokenised, and the weights are probabilities over what is allowed.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os.path import commonprefix
from typing import TypeVar

from lattice.models.local.server import Server, Token

T = TypeVar("T")

LOOKAHEAD = 24
"""Bytes of an option that are worth comparing with a token."""

_WORTH_A_CALL = 0.05
_UNSEEN = 1e-9


class OutOfTokens(Exception):
    """The reply reached its limit before it was whole."""


class Unsupported(Exception):
    """The model mostly wants to write something that is not allowed."""


class Pen:
    def __init__(self, server: Server, slot: int, prompt: list[int], max_tokens: int) -> None:
        self.text = b""
        self.confidence = 1.0
        """The probability of the choices so far, each among those that were allowed."""
        self.support = 1.0
        """The share of the model's probability that those allowed choices held."""
        self.cached_tokens: int | None = None
        self._least_support = 0.0
        self._server = server
        self._slot = slot
        self._prompt = prompt
        self._max_tokens = max_tokens
        self._forecasts: dict[tuple[int, ...], dict[Token, float]] = {}

    def write(self, text: bytes) -> None:
        self.text += text

    @contextmanager
    def trial(self, least_support: float) -> Iterator[None]:
        """Measure `confidence` and `support` afresh, and give up early on too little support."""
        self.confidence = self.support = 1.0
        self._least_support = least_support
        try:
            yield
        finally:
            self._least_support = 0

    async def choose(self, options: Mapping[bytes, T], bias: Mapping[bytes, float] = {}) -> T:
        """Write one of `options`, of which none may begin another, and give its meaning."""
        start, live = len(self.text), list(options)
        while True:
            shared = commonprefix(live)
            self.text = self.text[:start] + shared
            if len(live) == 1:
                return options[shared]
            at = len(shared)
            favour = {each[at]: bias[each] for each in live if each in bias}
            byte = await self.pick([each[at:] for each in live], favour)
            live = [each for each in live if each[at] == byte]

    async def pick(self, ways: Collection[bytes], bias: Mapping[int, float] = {}) -> int:
        """The first byte of the likeliest of these ways to go on. It is not written."""
        by_first = {way[0]: way for way in ways}
        if len(by_first) == 1:
            return next(iter(by_first))
        index = _Ways(ways)
        weights = dict.fromkeys(by_first, _UNSEEN)
        continuations = await self.continuations(list(by_first.values())[:4])
        for text, probability in continuations.items():
            if (way := index.find(text)) is not None:
                weights[way[0]] += probability
        self.support *= min(1, sum(weights.values()) / (sum(continuations.values()) or 1))
        if self.support < self._least_support:
            raise Unsupported
        weights = {byte: weight * bias.get(byte, 1) for byte, weight in weights.items()}
        best = max(weights, key=weights.__getitem__)
        self.confidence *= weights[best] / sum(weights.values())
        return best

    async def continuations(self, samples: Iterable[bytes] = (b"",)) -> dict[bytes, float]:
        """What the model would write next. An empty text ends its turn.

        A token may straddle the end of what is written, as `",` does after a string. `samples`
        of what may follow show where that token would begin, and the model is asked from there.
        """
        context, tail = max([await self._split(each) for each in samples], key=lambda s: len(s[1]))
        found: defaultdict[bytes, float] = defaultdict(float)
        exact = None
        for token, probability in (await self._forecast(context)).items():
            if tail and token.text == tail:
                exact = token, probability
            elif token.text.startswith(tail):
                found[token.text[len(tail) :]] += probability
        if exact and exact[1] > _WORTH_A_CALL * sum(found.values()):
            for token, probability in (await self._forecast((*context, exact[0].id))).items():
                found[token.text] += exact[1] * probability
        if not found:  # The model would not have written the tail at all.
            for token, probability in (await self._forecast((await self._split(b""))[0])).items():
                found[token.text] += probability
        return found

    async def count_tokens(self) -> int:
        return len((await self._split(b""))[0])

    async def _split(self, sample: bytes) -> tuple[tuple[int, ...], bytes]:
        """The whole tokens of what is written, were `sample` to follow, and the bytes left over."""
        whole = (self.text + sample[:LOOKAHEAD]).decode(errors="ignore")
        tokens = await self._server.tokenize(whole)
        end = len(whole.encode())
        while end > len(self.text):
            end -= len(tokens.pop().text)
        return tuple(token.id for token in tokens), self.text[max(end, 0) :]

    async def _forecast(self, reply: Sequence[int]) -> dict[Token, float]:
        if len(reply) >= self._max_tokens:
            raise OutOfTokens
        key = tuple(reply)
        if key not in self._forecasts:
            forecast = await self._server.forecast([*self._prompt, *reply], self._slot)
            self._forecasts[key] = forecast.tokens
            if self.cached_tokens is None:
                self.cached_tokens = min(forecast.cached_tokens, len(self._prompt))
        return self._forecasts[key]


class _Ways:
    """Finds the way that a token leads into: as spelt if there is one, else in another case."""

    def __init__(self, ways: Collection[bytes]) -> None:
        exact = {way[:LOOKAHEAD]: way for way in ways}
        folded = {key.lower(): way for key, way in exact.items()}
        self._exact = exact, sorted(exact)
        self._folded = folded, sorted(folded)

    def find(self, text: bytes) -> bytes | None:
        if not text:
            return None
        return self._search(text, *self._exact) or self._search(text.lower(), *self._folded)

    @staticmethod
    def _search(text: bytes, ways: dict[bytes, bytes], ordered: list[bytes]) -> bytes | None:
        at = bisect_left(ordered, text)
        if at < len(ordered) and ordered[at].startswith(text):
            return ways[ordered[at]]
        return next((ways[text[:n]] for n in range(len(text), 0, -1) if text[:n] in ways), None)
