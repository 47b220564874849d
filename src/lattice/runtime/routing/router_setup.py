"""`[router]`: how routing learns, and what a step's reward is."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from lattice.lir.values import compact
from lattice.runtime.settings import Settings, Strings

if TYPE_CHECKING:
    from lattice.routing.bandit import Bandit

_Share = Annotated[float, Field(ge=0, le=1)]
_Scale = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Learning(Settings):
    """The settings that `Router` and `[router]` have in common."""

    name: Annotated[str, Field(min_length=1, max_length=200)] = "default"
    policy: Literal["ucb", "thompson", "epsilon_greedy"] = "ucb"
    reward_model: Literal["auto", "mlp", "linear"] = "auto"
    exploration: Annotated[float, Field(ge=0, le=100)] = 1.0
    regularisation: Annotated[float, Field(ge=0.001, le=1000)] = 1.0
    task_types: dict[str, Strings] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None


class RouterSettings(Learning):
    """The `[router]` section of lattice.toml."""

    embedder: Literal["words"] | None = None
    cost_weight: _Share = 0.2
    typical_usd: _Scale = 0.01
    latency_weight: _Share = 0.1
    typical_seconds: _Scale = 30.0

    def reward(self, ending: str, score: float | None, usd: float, seconds: float) -> float:
        """Return a reward from 0 to 1.

        Cost and time only scale it, so failing fast earns nothing.
        """
        if ending == "failed":
            return 0.0
        quality = 1.0 if score is None else min(max(score, 0.0), 1.0)
        if ending == "unsure":
            quality = 0.0 if score is None else quality / 2
        thrift = 1 - self.cost_weight * usd / (usd + self.typical_usd)
        speed = 1 - self.latency_weight * seconds / (seconds + self.typical_seconds)
        return quality * thrift * speed


def new_bandit(settings: Learning, dimensions: int) -> "Bandit":
    from lattice.routing import auto  # NumPy is slow to load.
    from lattice.routing.bandit import Bandit
    from lattice.routing.tasks import EXTRA_FEATURES

    is_too_wide = settings.reward_model == "auto" and dimensions > auto.MAX_DIMENSIONS
    return Bandit(
        dimensions + EXTRA_FEATURES,
        reward_model="mlp" if is_too_wide else settings.reward_model,
        policy=settings.policy,
        exploration=settings.exploration,
        regularisation=settings.regularisation,
        seed=settings.seed,
    )


def stored_name(settings: Learning, embedder: str, dimensions: int) -> str:
    """Return a router's name in the journal, with each setting that its numbers depend on."""
    model = [settings.reward_model, settings.regularisation]
    return compact([settings.name, embedder, dimensions, *model])
