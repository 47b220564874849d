"""Write a reply with a model, asking it only where there is a choice.

Text that has one way to go on is written without the model, and costs only its share of the next
prompt. Where there are several ways, each is weighed by all the tokens that lead into it, so no
way gains from how it is tokenised, and the weights are probabilities over what is allowed.
"""

from bisect import bisect_left
from codecs import getincrementaldecoder
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from os.path import commonprefix
from typing import NamedTuple, TypeAlias, TypeVar

from lattice.models.local.server import Forecast, VocabularyToken

T = TypeVar("T")
Tokenize: TypeAlias = Callable[[str], Awaitable[Sequence[VocabularyToken]]]
Foresee: TypeAlias = Callable[[Sequence[int]], Awaitable[Forecast]]
"""Given the tokens of the reply so far."""

LOOKAHEAD = 24
"""Bytes of an option that are worth comparing with a token."""

_WORTH_A_CALL = 0.05
_UNSEEN = 1e-9
_MAX_FORKS = 24
_SAMPLES = 3


class OutOfTokens(Exception):
    """The reply reached its limit before it was whole."""


class Unsupported(Exception):
    """The model mostly wants to write something that is not allowed."""


@dataclass(slots=True)
class Measurement:
    """The confidence and support of one part of a reply."""

    confidence: float = 1.0
    support: float = 1.0
    """The share of the model's probability that lay on what was allowed."""


class _Branch(NamedTuple):
    """One way to go on, with its probability."""

    probability: float
    support: float
    options: list[bytes]


class TokenWriter:
    """Writes one reply, asking the model for probabilities wherever there is a choice."""

    def __init__(self, tokenize: Tokenize, forecast: Foresee, max_tokens: int) -> None:
        self.text = b""
        self.confidence = 1.0
        """The probability of the choices so far, each among those that were allowed."""
        self._support = 1.0
        self._least_support = 0.0
        self._tokenize = tokenize
        self._foresee = forecast
        self._max_tokens = max_tokens
        self._forecasts: dict[tuple[int, ...], dict[VocabularyToken, float]] = {}
        self._offered: dict[bytes, tuple[int, ...]] = {}
        """The tokens that would spell the reply with each of the latest continuations."""
        self._as_generated: dict[bytes, tuple[int, ...]] = {}
        """The model's own tokens, for a reply that no tokenizer can take: it is not whole text."""

    def write(self, text: bytes) -> None:
        self.text += text
        tokens, self._offered = self._offered.get(text), {}
        if tokens and not _is_text(self.text):
            self._as_generated[self.text] = tokens

    @contextmanager
    def trial(self, least_support: float = 0) -> Iterator[Measurement]:
        """Measure a part of the reply on its own, and give it up early on too little support."""
        trial, outer = Measurement(), (self.confidence, self._support, self._least_support)
        self.confidence, self._support, self._least_support = 1.0, 1.0, least_support
        try:
            yield trial
            trial.confidence, trial.support = self.confidence, self._support
        finally:
            self.confidence, self._support, self._least_support = outer

    async def choose(self, options: Mapping[bytes, T], bias: Mapping[bytes, float] = {}) -> T:
        """Write the likeliest of `options`, of which none may begin another, and give its meaning.

        The search is best first, since options that begin alike may be likely only in their sum.
        `bias` weighs some options in the choice, and leaves the confidence as the model has it.
        """
        start = self.text
        branches = [_Branch(1.0, self._support, list(options))]

        def promise(branch: _Branch) -> float:
            return branch.probability * max(bias.get(each, 1) for each in branch.options)

        for forks in count():
            best = max(branches, key=promise)
            shared = commonprefix(best.options) or b""  # noqa: RUF071 (these are not paths)
            self.text = start + shared
            if len(best.options) == 1:
                break
            branches = [each for each in branches if each is not best and forks < _MAX_FORKS]
            by_byte: defaultdict[int, list[bytes]] = defaultdict(list)
            for option in best.options:
                by_byte[option[len(shared)]].append(option)
            shares, support = await self._weigh([each[len(shared) :] for each in best.options])
            branches += [
                _Branch(best.probability * share, best.support * support, by_byte[byte])
                for byte, share in shares.items()
            ]
        # Other spellings of what was chosen are no doubt about it.
        alike = (e for e in branches if all(options[o] == options[shared] for o in e.options))
        self._account(min(1.0, sum(each.probability for each in alike)), best.support)
        return options[shared]

    async def chances(self, options: Sequence[bytes]) -> dict[bytes, float]:
        """Return the probability of each option, of which none may begin another. Write nothing."""
        if len(options) == 1:
            return {options[0]: 1.0}
        start, shared = self.text, commonprefix(options) or b""  # noqa: RUF071
        self.text = start + shared
        shares, _ = await self._weigh([each[len(shared) :] for each in options])
        self.text = start
        found: dict[bytes, float] = {}
        for byte, share in shares.items():
            branch = await self.chances([each for each in options if each[len(shared)] == byte])
            found |= {option: share * chance for option, chance in branch.items()}
        return found

    async def pick(self, ways: Collection[bytes]) -> int:
        """Return the first byte of the likeliest of these ways to go on, without writing it."""
        shares, support = await self._weigh(ways)
        best = max(shares, key=shares.__getitem__)
        self._account(shares[best], self._support * support)
        return best

    def _account(self, probability: float, support: float) -> None:
        self.confidence *= probability
        self._support = support
        if support < self._least_support:
            raise Unsupported

    async def _weigh(self, ways: Collection[bytes]) -> tuple[dict[int, float], float]:
        """Return each first byte's share of the allowed probability, and how much was allowed."""
        by_first = {way[0]: way for way in ways}
        if len(by_first) == 1:
            return dict.fromkeys(by_first, 1.0), 1
        index = _Ways(ways)
        weights = dict.fromkeys(by_first, _UNSEEN)
        continuations = await self.continuations(list(by_first.values())[:_SAMPLES])
        for text, probability in continuations.items():
            if (way := index.find(text)) is not None:
                weights[way[0]] += probability
        total = sum(weights.values())
        support = min(1, total / sum(continuations.values()))
        return {byte: weight / total for byte, weight in weights.items()}, support

    async def continuations(self, samples: Iterable[bytes] = (b"",)) -> dict[bytes, float]:
        """Return what the model would write next. An empty text ends its turn.

        A token may straddle the end of what is written, as `",` does after a string. `samples`
        of what may follow show where that token would begin, and the model is asked from there.
        """
        context, tail = max([await self._split(each) for each in samples], key=lambda s: len(s[1]))
        found: defaultdict[bytes, float] = defaultdict(float)
        self._offered = {}
        await self._follow(context, tail, 1, found)
        if not found:  # The model would not have written the tail at all.
            await self._follow((await self._split(b""))[0], b"", 1, found)
        return found

    async def _follow(
        self, context: tuple[int, ...], tail: bytes, weight: float, found: defaultdict[bytes, float]
    ) -> None:
        """Add what comes after `tail`, by each likely way of spelling the tail in tokens."""
        within = []
        for token, probability in (await self._forecast(context)).items():
            if token.text and tail.startswith(token.text):
                within.append((token, weight * probability))
            elif token.text.startswith(tail):
                found[token.text[len(tail) :]] += weight * probability
                self._offered.setdefault(token.text[len(tail) :], (*context, token.id))
        for token, share in within:
            if share > _WORTH_A_CALL * sum(found.values()):
                await self._follow((*context, token.id), tail[len(token.text) :], share, found)

    async def count_tokens(self) -> int:
        return len((await self._split(b""))[0])

    async def _split(self, sample: bytes) -> tuple[tuple[int, ...], bytes]:
        """Return the whole tokens written, were `sample` to follow, and the bytes left over."""
        if not sample and self.text in self._as_generated:
            return self._as_generated[self.text], b""
        characters = getincrementaldecoder("utf-8")(errors="ignore")
        whole = characters.decode(self.text)
        written = whole.encode() + characters.getstate()[0]
        whole += characters.decode(sample[:LOOKAHEAD])
        tokens, end = list(await self._tokenize(whole)), len(whole.encode())
        while end > len(written):
            end -= len(tokens.pop().text)
        return tuple(token.id for token in tokens), written[max(end, 0) :]

    async def _forecast(self, reply: tuple[int, ...]) -> dict[VocabularyToken, float]:
        if len(reply) > self._max_tokens:
            raise OutOfTokens
        if reply not in self._forecasts:
            self._forecasts[reply] = (await self._foresee(reply)).tokens
        return self._forecasts[reply]


def _is_text(spelling: bytes) -> bool:
    return spelling.decode(errors="ignore").encode() == spelling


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
