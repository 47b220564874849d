"""Chooses among agents for the routed steps of a workflow."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from lattice.contracts.heads import Embedder
from lattice.contracts.routers import DecisionRecord
from lattice.lir.errors import needing_extra
from lattice.runtime.embedding import chosen_in
from lattice.runtime.routing.router_setup import RouterSettings, new_bandit, stored_name
from lattice.runtime.storage.stores import Stores

if TYPE_CHECKING:
    from lattice.routing.saved import SavedBandit
    from lattice.routing.tasks import TaskReader


class Routing:
    """One configuration's router, which all its runs share."""

    def __init__(
        self, settings: RouterSettings, stores: Stores, embedder: Callable[[], Embedder]
    ) -> None:
        self.settings = settings
        self.stores = stores
        self._embedder = partial(chosen_in, "router", settings.embedder, embedder)
        self._reader: TaskReader | None = None
        self._saved: SavedBandit | None = None

    async def decide(
        self, decision_id: str, task: str, offered: dict[str, tuple[str, ...]], *, explore: bool
    ) -> tuple[DecisionRecord, str | None]:
        """Choose among `offered` (agents' capabilities), and return the task's type too."""
        with needing_extra("vectors", "choosing among agents"):
            from lattice.routing import saved, tasks

        embedder = self._embedder()
        self._reader = self._reader or tasks.TaskReader(self.settings.task_types)
        features, kind = await self._reader.read_text(task, embedder)
        if self._saved is None:
            size = len(features) - tasks.EXTRA_FEATURES
            name = stored_name(self.settings, embedder.name, size)
            self._saved = saved.SavedBandit(new_bandit(self.settings, size), name)
        self._saved.catch_up(self.stores.journal.routers, may_write=not self.stores.is_read_only)
        suited = [agent for agent, capabilities in offered.items() if kind in capabilities]
        agent, estimates = self._saved.bandit.choose(features, list(offered), suited, explore)
        return self._saved.record(decision_id, agent, features, estimates), kind
