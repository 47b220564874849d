"""`Router`: learns from rewards which agent does best at which task."""

import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError

from lattice.contracts.agents import BaseAgent
from lattice.contracts.heads import Embedder
from lattice.lir.errors import UsageError, needing_extra, suggest
from lattice.lir.values import preview
from lattice.runtime.embedding import DEFAULT_DIMENSIONS, Embedding
from lattice.runtime.routing.router_setup import Learning, new_bandit, stored_name
from lattice.runtime.storage.stores import Stores

if TYPE_CHECKING:
    from lattice.util.vectors import Vectors

MAX_DIMENSIONS = 4096
MAX_REWARD = 1000

_USUAL = Learning()


@dataclass(slots=True, eq=False)
class Decision:
    """The agent that `route` chose. Give it back to `feedback`."""

    decision_id: str
    agent_id: str
    estimates: dict[str, float]
    """The reward that was expected of each eligible agent."""
    task_type: str | None
    """None where the task was a vector."""
    _router: str = field(repr=False)
    _features: "Vectors | None" = field(repr=False)
    """None once it has been rewarded."""


class Router:
    """Chooses an agent for each task, and learns from rewards which does best at what.

    With a `journal`, decisions and what is learned are kept there, and shared by `name`.
    """

    def __init__(
        self,
        agents: Iterable[BaseAgent] | Mapping[str, BaseAgent] = (),
        embedding_dim: int = DEFAULT_DIMENSIONS,
        *,
        policy: str = _USUAL.policy,
        reward_model: str = _USUAL.reward_model,
        exploration: float = _USUAL.exploration,
        regularisation: float = _USUAL.regularisation,
        embedder: Embedder | str | None = None,
        task_types: Mapping[str, str | Sequence[str]] | None = None,
        journal: str | os.PathLike[str] | None = None,
        name: str = _USUAL.name,
        seed: int | None = None,
    ) -> None:
        with needing_extra("vectors", "`Router`"):
            from lattice.routing.saved import SavedBandit
            from lattice.routing.tasks import TaskReader

        if (
            isinstance(embedding_dim, bool)
            or not isinstance(embedding_dim, int | Integral)
            or not 0 < embedding_dim <= MAX_DIMENSIONS
        ):
            fix = f"give a whole number from 1 to {MAX_DIMENSIONS:,}"
            raise UsageError(f"`embedding_dim` cannot be {preview(embedding_dim)}", fix=fix)
        settings = _checked_settings(
            policy=policy,
            reward_model=reward_model,
            exploration=exploration,
            regularisation=regularisation,
            task_types=task_types,
            name=name,
            seed=seed,
        )
        size = int(embedding_dim)
        self._embedding = Embedding(embedder, size)
        self._reader = TaskReader(settings.task_types, size)
        self._bandit = new_bandit(settings, size)
        self._stores = Stores.at(journal)
        self._saved: SavedBandit | None = None
        if journal is not None:
            kept_as = stored_name(settings, self._embedding.embedder.name, size)
            self._saved = SavedBandit(self._bandit, kept_as)
        self._id = f"route_{secrets.token_hex(8)}"
        self._numbers = count(1)
        self._capabilities: dict[str, frozenset[str]] = {}
        if isinstance(agents, Mapping):
            for agent_id, agent in agents.items():
                self._add(agent_id, agent)
        else:
            for agent in _several(agents):
                self.add_agent(agent)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def add_agent(self, agent: BaseAgent) -> None:
        """Add an agent. It is tried at the next task that it is eligible for."""
        self._add(getattr(agent, "agent_id", ""), agent)

    def remove_agent(self, agent_id: str | BaseAgent) -> None:
        """Stop choosing an agent. What was learned of it is kept, in case it comes back."""
        del self._capabilities[self._known(agent_id)]

    async def route(
        self,
        task: object,
        *,
        needs: Iterable[str] = (),
        among: Iterable[str | BaseAgent] | None = None,
        explore: bool = True,
    ) -> Decision:
        """Choose an agent with every capability in `needs`, for a text or for its embedding."""
        agents = self._eligible(needs, among)
        kind: str | None = None
        suited: Sequence[str] = ()
        if isinstance(task, str):
            features, kind = await self._reader.read_text(task, self._embedding.embedder)
            suited = [each for each in agents if kind in self._capabilities.get(each, ())]
        else:
            features = self._reader.read_vector(task)
        if self._saved:
            self._saved.catch_up(self._stores.journal.routers, may_write=True)
        chosen, estimates = self._bandit.choose(features, agents, suited, explore)
        return self._decide(chosen, features, estimates, kind)

    async def feedback(self, decision: Decision | str, reward: float) -> None:
        """Say how a decision turned out, once: from 0, for useless, to 1.

        With a journal, its `decision_id` will do, from any process.
        """
        reward = _checked_reward(reward)
        if self._saved and isinstance(decision, Decision | str):
            decision_id = decision if isinstance(decision, str) else decision.decision_id
            routers = self._stores.journal.routers
            if not routers.reward(decision_id, reward, self._saved.name):
                raise _not_open(decision_id)
            self._saved.catch_up(routers, may_write=True)
        elif not isinstance(decision, Decision):
            problem = f"feedback is for a decision, not for {preview(decision)}"
            fix = "pass what `route` returned; its id will do only where the router has a `journal`"
            raise UsageError(problem, fix=fix, code="bad_decision")
        elif decision._features is None or decision._router != self._id:
            raise _not_open(decision.decision_id)
        else:
            self._bandit.learn(decision._features, decision.agent_id, reward)
            decision._features = None

    async def learn(self, task: object, agent_id: str | BaseAgent, reward: float) -> None:
        """Learn from a task that this router did not route, such as one in last year's records."""
        reward = _checked_reward(reward)
        await self.feedback(await self.route(task, among=[agent_id], explore=False), reward)

    async def aclose(self) -> None:
        await self._stores.aclose()
        await self._embedding.aclose()

    def _decide(
        self, agent: str, features: "Vectors", estimates: dict[str, float], kind: str | None
    ) -> Decision:
        decision_id = f"{self._id}_{next(self._numbers)}"
        if self._saved:
            record = self._saved.record(decision_id, agent, features, estimates)
            self._stores.journal.routers.add(record)
        return Decision(decision_id, agent, estimates, kind, self._id, features)

    def _add(self, agent_id: str, agent: object) -> None:
        if not isinstance(agent, BaseAgent):
            raise UsageError(f"{preview(agent)} is not an agent", fix="pass instances of BaseAgent")
        if not isinstance(agent_id, str):
            raise UsageError(f"an agent's id is text, not {agent_id!r}", fix="put it in quotes")
        if agent_id in self._capabilities:
            raise UsageError(f"the router has an agent `{agent_id}` already", fix="use another id")
        self._capabilities[agent_id] = frozenset(_several(agent.capabilities))

    def _known(self, agent: object) -> str:
        agent_id = agent.agent_id if isinstance(agent, BaseAgent) else agent
        if not isinstance(agent_id, str) or agent_id not in self._capabilities:
            fix = suggest(str(agent_id), self._capabilities)
            raise UsageError(f"the router has no agent `{agent_id}`", fix=fix, code="unknown_agent")
        return agent_id

    def _eligible(self, needs: Iterable[str], among: object) -> list[str]:
        has = self._capabilities
        offered = list(has if among is None else dict.fromkeys(map(self._known, _several(among))))
        wanted = _checked_needs(needs) if needs else ()
        able = [each for each in offered if has[each].issuperset(wanted)] if wanted else offered
        if able:
            return able
        problem, fix = "there is no agent to route to", "add one with `add_agent`, or to `among`"
        if offered:
            problem = f"no agent has all of these capabilities: {', '.join(wanted)}"
            known = sorted(frozenset().union(*(has[each] for each in offered)))
            hints = (suggest(each, known) for each in wanted if each not in known)
            fix = next(filter(None, hints), "add an agent that has, or ask for fewer")
        raise UsageError(problem, fix=fix, code="no_eligible_agent")


def _several(given: object) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _checked_needs(needs: object) -> list[str]:
    names = _several(needs)
    if not all(isinstance(each, str) for each in names):
        raise UsageError(f"`needs` cannot be {preview(names)}", fix="list capabilities by name")
    return names


def _checked_settings(**given: object) -> Learning:
    try:
        return Learning.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"`{first['loc'][0]}` cannot be {preview(first['input'])}"
        raise UsageError(problem, fix=first["msg"].replace("Input", "it")) from None


def _checked_reward(reward: Any) -> float:
    if getattr(reward, "size", None) == 1 and hasattr(reward, "item"):  # One of NumPy's numbers.
        reward = reward.item()
    if isinstance(reward, Decimal) and reward.is_finite():
        reward = float(reward)
    if isinstance(reward, int | float) and -MAX_REWARD <= reward <= MAX_REWARD:
        return float(reward)
    fix = f"give a number from 0, for useless, to 1; at the very most, ±{MAX_REWARD:,}"
    raise UsageError(f"a reward cannot be {preview(reward)}", fix=fix, code="bad_reward")


def _not_open(decision_id: str) -> UsageError:
    problem = f"decision {preview(decision_id)} has had its reward, or is not this router's"
    return UsageError(problem, fix="give feedback once for each decision", code="bad_decision")
