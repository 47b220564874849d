"""The route that delivers events to WAIT steps."""

from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from lattice.lir.values import Json
from lattice.lir.waits import MAX_NAME
from lattice.server.api.run_views import Run, Wait, view_after
from lattice.server.api.shapes import Body, View
from lattice.server.api.state import Server

router = APIRouter(tags=["signals"])

_Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]


class Signal(Body):
    """An event, for the run that waits for it."""

    event: _Name
    key: _Name | int | float
    """Says which run is meant. A number and its digits are the same key."""
    data: Json = None
    delivery_id: _Name | None = None
    """Sent twice with this event and key, the signal counts once."""


class Delivery(View):
    """What became of a signal."""

    signal_id: str
    status: Literal["delivered", "kept", "repeat"]
    """A run took it; no run waits for it yet; or its `delivery_id` had been sent before."""
    run: Run | None
    """The run that took it."""


@router.post("/signals")
async def send_signal(server: Server, body: Signal, wait: Wait = 0) -> Delivery:
    """Deliver an event, or keep it until a run waits for it.

    Data that does not fit the waiting step is kept too, and answered with `invalid_event`.
    """
    signals, run = server.service.signals, None
    sent = signals.send(body.event, body.key, body.data, delivery_id=body.delivery_id)
    sent.require_valid()
    if sent.run_id:
        run = await view_after(server, sent.run_id, wait)
    return Delivery.model_validate({"signal_id": sent.signal_id, "status": sent.status, "run": run})
