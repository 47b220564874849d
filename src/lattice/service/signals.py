"""Delivering events to the runs that wait for them."""

from collections.abc import Iterator
from contextlib import suppress

from lattice.contracts.signals import SignalRecord
from lattice.lir.errors import LatticeError
from lattice.lir.values import Json
from lattice.runtime.driving import signals
from lattice.runtime.driving.engine import Engine
from lattice.runtime.driving.signals import Delivery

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
            with suppress(LatticeError):  # The signal is safe, and the run shows why it stopped.
                self._engine.take_up(delivery.run_id)
        return delivery

    def kept(self) -> Iterator[SignalRecord]:
        """Yield the signals that no wait has taken yet, oldest first."""
        return self._engine.journal.signals.kept()
