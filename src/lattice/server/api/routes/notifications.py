"""The state of the addresses that notifications go to."""

from fastapi import APIRouter

from lattice.server.api.shapes import View
from lattice.server.api.state import Server

router = APIRouter(prefix="/notifications", tags=["server"])


class Destination(View):
    """One address. It may be a secret, so it is named by its owner."""

    name: str
    waiting: int
    """How many things it has yet to be told of."""
    sent_at: float | None
    failures: int
    """How many attempts in a row have failed."""
    last_error: str | None
    last_error_at: float | None


@router.get("")
async def list_destinations(server: Server) -> list[Destination]:
    """List the addresses, each with what waits to be sent and its last error."""
    return [Destination.model_validate(each) for each in server.service.notifications.statuses()]
