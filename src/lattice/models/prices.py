"""Prices hosted models, by the configuration or by the list that genai-prices bundles."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Protocol

from lattice.contracts.models import ModelReply
from lattice.lir.values import exact

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

Rates = tuple[float, float]
"""Dollars per million tokens."""

_INPUT_RATES = ("input_mtok", "cache_read_mtok", "cache_write_mtok")
_OUTPUT_RATES = ("output_mtok", "output_reasoning_mtok")


@dataclass(frozen=True, slots=True)
class TokenCounts:
    """A reply's token counts, clamped so that no part is larger than its whole."""

    input: int
    cache_read: int
    cache_write: int
    output: int
    reasoning: int

    @classmethod
    def of(cls, reply: ModelReply) -> "TokenCounts | None":
        if reply.input_tokens is None or reply.output_tokens is None:
            return None
        write = min(reply.cache_write_tokens, reply.input_tokens)
        read = min(reply.cached_tokens, reply.input_tokens - write)
        reasoning = min(reply.reasoning_tokens, reply.output_tokens)
        return cls(reply.input_tokens, read, write, reply.output_tokens, reasoning)


class Tariff(Protocol):
    """The protocol of a model's prices."""

    @property
    def highest(self) -> Rates:
        """Return the highest price of an input token, and of an output token."""

    @property
    def prices_cache_writes(self) -> bool: ...

    def usd(self, usage: TokenCounts) -> float: ...


@dataclass(frozen=True)
class ConfiguredTariff:
    """Prices that lattice.toml gives."""

    rates: Rates
    cache_rates: Rates | None = None
    """Reads and writes. Without them, cached tokens cost what other input does."""

    @property
    def highest(self) -> Rates:
        return max((self.rates[0], *(self.cache_rates or ()))), self.rates[1]

    @property
    def prices_cache_writes(self) -> bool:
        return self.cache_rates is not None

    def usd(self, usage: TokenCounts) -> float:
        fresh = usage.input - usage.cache_read - usage.cache_write
        counts = (fresh, usage.output, usage.cache_read, usage.cache_write)
        rates = (*self.rates, *(self.cache_rates or self.rates[:1] * 2))
        return float(sum(n * exact(rate) for n, rate in zip(counts, rates, strict=True)) / 10**6)


@dataclass(frozen=True)
class ListedTariff:
    """Prices from the bundled list."""

    model: "ModelInfo"

    @property
    def highest(self) -> Rates:
        prices = _still_to_apply(self.model)
        return _dearest(prices, _INPUT_RATES), _dearest(prices, _OUTPUT_RATES)

    @property
    def prices_cache_writes(self) -> bool:
        return all(each.cache_write_mtok is not None for each in _still_to_apply(self.model))

    def usd(self, usage: TokenCounts) -> float:
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=usage.input,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            output_tokens=usage.output,
            output_reasoning_tokens=usage.reasoning,
        )
        return float(self.model.get_prices(datetime.now(UTC)).calc_price(counts)["total_price"])


def listed_tariff(provider: str, model: str, base_url: str | None) -> ListedTariff | None:
    """Look up a model's prices. An unknown host is taken for a gateway to the provider."""
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    with suppress(LookupError):
        provider = snapshot.find_provider(None, None, base_url).id
    try:
        info = snapshot.find_provider_model(model, None, provider, None)[1]
    except LookupError:
        return None
    # A price that is not by the token alone cannot be bounded by counting tokens.
    is_by_token = all(
        each.input_mtok is not None and each.output_mtok is not None and not each.requests_kcount
        for each in _still_to_apply(info)
    )
    return ListedTariff(info) if is_by_token else None


def _still_to_apply(model: "ModelInfo") -> list["ModelPrice"]:
    """List today's prices at every hour, and those announced for later."""
    from genai_prices.types import ModelPrice, StartDateConstraint

    if isinstance(model.prices, ModelPrice):
        return [model.prices]
    prices: list[ModelPrice] = []
    for each in model.prices:
        since = each.constraint
        if isinstance(since, StartDateConstraint) and since.active(datetime.now(UTC)):
            prices.clear()
        prices.append(each.prices)
    return prices or [ModelPrice()]


def _dearest(prices: list["ModelPrice"], keys: tuple[str, ...]) -> float:
    from genai_prices.types import TieredPrices

    rates = []
    for rate in (getattr(each, key) for each in prices for key in keys):
        if isinstance(rate, TieredPrices):
            rates += [rate.base, *(tier.price for tier in rate.tiers)]
        elif rate is not None:
            rates.append(rate)
    return float(max(rates))
