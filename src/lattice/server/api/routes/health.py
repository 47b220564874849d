"""Whether the server works, and who the caller is."""

from importlib.metadata import version
from typing import Literal

from fastapi import APIRouter, Response

from lattice.lir.errors import LatticeError
from lattice.server.api.access import Role
from lattice.server.api.guard import PROBE
from lattice.server.api.shapes import View
from lattice.server.api.state import Caller, Server

VERSION = version("lattice-lre")

router = APIRouter(tags=["server"])
probe = APIRouter(include_in_schema=False)


class Health(View):
    status: Literal["ok"] = "ok"


class Session(View):
    role: Role
    person: str | None
    """The token's holder under `[people]`, or null for a shared token."""
    project: str
    """The name of the project's folder."""
    version: str


@router.get("/health")
async def get_health(server: Server) -> Health:
    """Check the journal. Answers 503, with the cause, if it cannot be read."""
    server.service.storage.require_readable()
    return Health()


@router.get("/session")
async def get_session(server: Server, caller: Caller) -> Session:
    """Get the token's role and holder, the project's name and the version."""
    project = server.project.root.name
    return Session(role=caller.role, person=caller.person, project=project, version=VERSION)


@probe.api_route(PROBE, methods=["GET", "HEAD"])
async def answer_probe(server: Server) -> Response:
    """Answer a health probe. It needs no token, so it gives no cause."""
    try:
        await get_health(server)
    except LatticeError:
        return Response("unavailable\n", 503, media_type="text/plain")
    return Response("ok\n", media_type="text/plain")
