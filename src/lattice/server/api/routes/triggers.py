"""Triggers: their status and arrivals, and the address at which a webhook's requests come."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from lattice.contracts.arrivals import HELD, ArrivalState
from lattice.lir.errors import ConfigError, JournalError
from lattice.server.api import limits
from lattice.server.api.errors import Refusal
from lattice.server.api.shapes import View
from lattice.server.api.state import Server

router = APIRouter(prefix="/triggers", tags=["triggers"])
hooks = APIRouter(prefix="/hooks", include_in_schema=False)
"""It is outside the API, and takes no token: a request's signature is its right."""


class Arrival(View):
    """Something that came to a trigger, and what became of it."""

    key: str
    at: float
    label: str
    """A file's name, a mail's subject, a time or a request's id. Empty once it is pruned."""
    state: ArrivalState
    run_id: str | None
    batch_id: str | None
    note: str | None
    """Why it was held or skipped, or what reading it warned of."""


class Trigger(View):
    """A trigger of lattice.toml, with its health and its arrivals."""

    name: str
    kind: str
    workflow: str
    description: str
    health: Literal["working", "failing", "stopped"]
    failures: int
    """How many times in a row it has failed."""
    failing_since: float | None
    last_error: str | None
    last_error_at: float | None
    latest: list[Arrival]
    """The last 20 arrivals, newest first."""
    held: list[Arrival]
    """The oldest 20 of those that have yet to start."""
    held_count: int


class Receipt(View):
    """What a webhook's sender is told."""

    state: ArrivalState
    run_id: str | None
    batch_id: str | None
    note: str | None
    """Why it has not started, or what reading it warned of."""


@router.get("")
async def list_triggers(server: Server) -> list[Trigger]:
    """List the triggers, each with its last arrivals and its last error."""
    return [Trigger.model_validate(each.to_json()) for each in server.service.triggers.statuses()]


@router.post("/{name}/arrivals/{key}/dismiss")
async def dismiss_arrival(server: Server, name: str, key: str) -> Arrival:
    """Give up on an arrival that could not start. One that has started is left as it is."""
    return Arrival.model_validate(server.service.triggers.dismiss(name, key))


@hooks.post("/{name}")
async def receive_webhook(
    server: Server, name: str, request: Request, response: Response
) -> Receipt:
    triggers = server.service.triggers
    triggers.require_webhook(name)
    body = b"".join([piece async for piece in limits.pieces_of(request, limits.MAX_JSON_BYTES)])
    try:
        arrival = await triggers.receive(name, request.headers, body)
    except (ConfigError, JournalError, OSError):  # The cause is for the owner, not the sender.
        problem, fix = "this webhook cannot take requests now", "send it again later"
        raise Refusal(503, "not_ready", problem, fix=fix) from None
    response.status_code = 202 if arrival.state in HELD else 200
    return Receipt.model_validate(arrival)
