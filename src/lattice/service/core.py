"""`Service`: owns an engine, and offers what can be done with it in parts."""

import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, aclosing, asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Self, Unpack

from lattice.contracts.events import Event
from lattice.runtime.driving.engine import Engine
from lattice.runtime.driving.resources import Options
from lattice.runtime.driving.streaming import TokenHub
from lattice.runtime.setup.bindings import Agents, Models, Provided, Tools
from lattice.service.runs import Runs
from lattice.service.storage import Storage
from lattice.service.workflows import Workflows

if TYPE_CHECKING:
    from lattice.service.arrivals import Arrivals
    from lattice.service.background import Background
    from lattice.service.backups import Backups
    from lattice.service.batches import Batches
    from lattice.service.cluster import Cluster
    from lattice.service.debugging import Debugging
    from lattice.service.forgetting import Forgetting
    from lattice.service.inbox import Inbox
    from lattice.service.notifications import Notifications
    from lattice.service.originals import Originals
    from lattice.service.people import Directory
    from lattice.service.recovery import Recovery
    from lattice.service.reports import Reports
    from lattice.service.signals import Signals
    from lattice.service.trials import Trials
    from lattice.service.triggers import Triggers
    from lattice.service.unsure import UnsureRows


class Service:
    """The entry point to all that Lattice can do, against one journal, on one event loop.

    The parts that a quick command such as `lattice runs` has no use for load on first use.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.workflows = Workflows(engine)
        self.runs = Runs(engine)
        self.storage = Storage(engine)

    @classmethod
    def open(
        cls,
        config: str | os.PathLike[str] | None = None,
        *,
        journal: str | os.PathLike[str] | None = None,
        models: Models | None = None,
        tools: Tools = (),
        agents: Agents = (),
        **options: Unpack[Options],
    ) -> Self:
        """Create a service. It connects to nothing, and loads no model, until that is needed."""
        return cls(Engine(Provided.of(models, tools, agents), config, journal, **options))

    async def aclose(self) -> None:
        """Wait for the tool calls under way, and leave other runs to be resumed."""
        if background := vars(self).get("background"):
            await background.aclose()
        if notifications := vars(self).get("notifications"):
            await notifications.aclose()
        await self._engine.aclose()

    @asynccontextmanager
    async def dry_run(self, wanted: bool = True) -> AsyncIterator["Service"]:
        """Yield a service with the same set-up that calls only `read` tools and keeps no run."""
        if self._engine.is_dry_run or not wanted:
            yield self
        else:
            async with aclosing(Service(self._engine.for_dry_run())) as service:
                yield service

    @cached_property
    def batches(self) -> "Batches":
        from lattice.service.batches import Batches

        return Batches(self._engine, self.runs)

    @cached_property
    def inbox(self) -> "Inbox":
        from lattice.service.inbox import Inbox

        return Inbox(self._engine, self.runs)

    @cached_property
    def signals(self) -> "Signals":
        from lattice.service.signals import Signals

        return Signals(self._engine)

    @cached_property
    def people(self) -> "Directory":
        from lattice.service.people import Directory

        return Directory(self._engine)

    @cached_property
    def unsure(self) -> "UnsureRows":
        from lattice.service.unsure import UnsureRows

        return UnsureRows(self._engine, self.runs, self.inbox)

    @cached_property
    def originals(self) -> "Originals":
        from lattice.service.originals import Originals

        return Originals(self._engine)

    @cached_property
    def recovery(self) -> "Recovery":
        from lattice.service.recovery import Recovery

        return Recovery(self._engine, self.runs, self.batches)

    @cached_property
    def debugging(self) -> "Debugging":
        from lattice.service.debugging import Debugging

        return Debugging(self._engine, self.runs)

    @cached_property
    def reports(self) -> "Reports":
        from lattice.service.reports import Reports

        return Reports(self._engine)

    @cached_property
    def backups(self) -> "Backups":
        from lattice.service.backups import Backups

        return Backups(self._engine)

    @cached_property
    def forgetting(self) -> "Forgetting":
        from lattice.service.forgetting import Forgetting

        return Forgetting(self._engine, self.recovery)

    @cached_property
    def trials(self) -> "Trials":
        from lattice.service.trials import Trials

        return Trials(self._engine, self.runs)

    @cached_property
    def background(self) -> "Background":
        from lattice.service.background import Background

        return Background(self._engine, self.batches, self.unsure)

    @cached_property
    def notifications(self) -> "Notifications":
        from lattice.service.notifications import Notifications

        return Notifications(self._engine)

    @cached_property
    def triggers(self) -> "Triggers":
        from lattice.service.triggers import Triggers

        return Triggers(self._engine, self.background)

    @cached_property
    def arrivals(self) -> "Arrivals":
        from lattice.service.arrivals import Arrivals

        return Arrivals(self._engine)

    @cached_property
    def cluster(self) -> "Cluster":
        """Return a worker's side of the cluster. Raise if lattice.toml names none."""
        from lattice.service.cluster import Cluster

        return Cluster(self._engine)

    @property
    def tokens(self) -> TokenHub:
        """Return the hub that streams what models and agents write."""
        return self._engine.tokens

    def listen(self, on_event: Callable[[Event], None], on_notice: Callable[[str], None]) -> None:
        """Hear each event that this process records, and of trouble that it is waiting out."""
        self._engine.listeners.append(on_event)
        self._engine.tell = on_notice

    def span(self, name: str) -> AbstractContextManager[object]:
        """Group what happens inside the block under one telemetry span."""
        return self._engine.telemetry.span(name)

    def start_clock(self, *, takes_over: bool = False) -> None:
        """From now on, fire timers as they fall due.

        With `takes_over`, also resume the runs that stopped elsewhere for want of what is here.
        """
        self._engine.start_clock(takes_over=takes_over)

    async def catch_up(self) -> None:
        """Let the timers that are due take effect, so that what is read next is current."""
        now = time.time()
        await self.idle()
        while self._engine.fire_timers(now):
            await self.idle()

    async def idle(self) -> None:
        """Wait until this process is driving no run."""
        await self._engine.idle()
