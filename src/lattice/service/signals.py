"""Delivering events to the runs that wait for them."""

from collections.abc import Iterator

from lattice.contracts.signals import SignalRecord
from lattice.lir.values import Json
from lattice.runtime.driving import signals
from lattice.runtime.driving.engine import Engine
from lattice.runtime.driving.signals import Delivery
from lattice.runtime.reading.waits import PendingWait, pending_waits

__all__ = ["Delivery", "Signals"]


class Signals:
    """Every interface and trigger sends its signals through this class."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def send(
        self, event: str, key: Json, data: Json = None, *, delivery_id: str | None = None
    ) -> Delivery:
        """Store a signal durably, and resume in the background the run that takes it, if any.

        A `delivery_id` that was sent before, with this event and key, does nothing. Call this on
        the event loop, outside any transaction.
        """
        delivery = signals.send(self._engine.journal, event, key, data, delivery_id)
        if delivery.status == "delivered" and delivery.run_id:
            self._engine.wake(delivery.run_id)
        return delivery

    def kept(self) -> Iterator[SignalRecord]:
        """Yield the signals that no wait has taken yet, oldest first."""
        return self._engine.journal.signals.kept()

    def drop(self, signal_id: str) -> None:
        """Discard a kept signal, so that no run takes it."""
        signals.drop(self._engine.journal, signal_id)

    def waits_of(self, whole_id: str, limit: int = 20) -> list[PendingWait]:
        """Return what a run's WAIT steps are waiting for, oldest first."""
        return pending_waits(self._engine.journal, whole_id, limit)
